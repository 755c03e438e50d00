"""Reports of what is in use, and what they take back."""

import random
import subprocess

import pytest

from harness import EPOCH, HOUR, ROOT, seconds

STEP = 300


@pytest.fixture
def lab(site):
    site.ok("pool.add", pool="g", nodes="g[1-2]", gpus=4, idle_after="2h")
    site.ok("project.set", project="lab", members=["ann", "bo"], leads=["cy"])
    return site


def book(site, name, op="lease", **size):
    return site.ok(op, pool="g", project="lab", name=name, duration="9d", **size, **{"as": "ann"})


def report(site, hours, **nodes):
    """Every five minutes."""
    for _ in range(int(hours * HOUR / STEP)):
        for node, busy in nodes.items():
            site.ok("checkin", pool="g", node=node, busy_gpus=busy, **{"as": "cy"})
        site.now += STEP


def told(site):
    return [(notice["event"], notice["id"], (seconds(notice["time"]) - EPOCH) / HOUR)
            for notice in site.ok("notices", after=0, **{"as": "ann"})["notices"]]


def test_forgotten_gpus_are_freed_after_a_warning(lab):
    assert book(lab, "used", gpus=2, on="g1")["gpu_ids"] == {"g1": "0-1"}
    book(lab, "forgotten", gpus=2, on="g1")
    report(lab, 3, g1="1")
    assert told(lab) == [("reclaiming", "lab/forgotten", 1), ("reclaimed", "lab/forgotten", 2)]
    assert lab.ok("show", id="lab/forgotten")["reclaimed"]
    assert book(lab, "next", gpus=2, on="g1")["gpu_ids"] == {"g1": "2-3"}


def test_a_lease_is_idle_only_if_all_its_nodes_say_so(lab):
    book(lab, "x", nodes=2)
    report(lab, 3, g1="none")
    report(lab, 3, g1="none", g2="3")
    assert told(lab) == []
    report(lab, 3, g1="none", g2="")
    assert told(lab) == [("reclaiming", "lab/x", 7), ("reclaimed", "lab/x", 8)]


@pytest.mark.parametrize("last_word, reclaimed", [(None, False), ("0", False), ("none", True)])
def test_every_node_has_its_say_once_the_warning_has_run_out(lab, last_word, reclaimed):
    book(lab, "x", nodes=2)
    report(lab, 2, g1="none", g2="none")
    lab.ok("checkin", pool="g", node="g1", busy_gpus="none")
    if last_word:
        lab.ok("checkin", pool="g", node="g2", busy_gpus=last_word)
    report(lab, 1, g1="none")
    assert [event for event, _, _ in told(lab)] == ["reclaiming"] + ["reclaimed"] * reclaimed


def test_a_report_by_id_neither_repeats_nor_puts_off_the_nodes_warning(lab):
    book(lab, "x", gpus=1, on="g1")
    report(lab, 1.5, g1="none")
    for _ in range(12):
        lab.ok("checkin", id="lab/x", busy=False)
        if lab.ok("checkin", pool="g", node="g1", busy=False)["promises"][0]["reclaimed"]:
            break
        lab.now += STEP
    assert told(lab) == [("reclaiming", "lab/x", 1), ("reclaimed", "lab/x", 2)]


def test_a_forgotten_loan_is_freed_too(lab):
    lab.ok("pool.set", pool="g", lending=True)
    book(lab, "x", gpus=1, preemptible=True)
    report(lab, 3, g1="none", g2="none")
    assert told(lab) == [("reclaiming", "lab/x", 1), ("reclaimed", "lab/x", 2)]
    assert lab.ok("verify")["ok"]


@pytest.mark.parametrize("op", ["lease", "reserve"])
def test_nothing_goes_because_reports_have_stopped(lab, op):
    book(lab, "x", op, on="g1")
    report(lab, 0.5, g1="0")
    report(lab, 1.5, g1="none")
    lab.now += 48 * HOUR
    assert lab.ok("show", id="lab/x")["state"] == "active"
    report(lab, 3, g1="none")
    assert told(lab) == [("reclaiming", "lab/x", 1.5), ("reclaiming", "lab/x", 51),
                         ("reclaimed", "lab/x", 52)]


@pytest.mark.parametrize("seed", range(6))
def test_whatever_the_reports_a_full_warning_and_unbroken_idleness_come_first(lab, seed):
    draw, idle_since, last = random.Random(seed), None, 0
    idle_after = draw.choice([600, HOUR, 2 * HOUR])
    lab.ok("pool.set", pool="g", idle_after=idle_after)
    book(lab, "x", gpus=1)
    for _ in range(3000):
        lab.now += draw.choices([1, 299, 900, 901], [4, 12, 4, 1])[0]
        busy = draw.random() < 0.04
        if busy or idle_since is None or lab.now - last > 900:
            idle_since = None if busy else lab.now
        last = lab.now
        if lab.ok("checkin", id="lab/x", busy=busy)["promises"][0]["reclaimed"]:
            break
        assert busy or lab.now - idle_since < idle_after + 900
    (warning, _, warned), (event, _, ended) = told(lab)[-2:]
    assert (warning, event) == ("reclaiming", "reclaimed") and lab.now - idle_since >= idle_after
    assert round((ended - warned) * HOUR) >= min(idle_after, HOUR)


def test_only_those_who_could_release_it_can_report_it_idle(lab):
    book(lab, "x", on="g1")
    assert lab.ask("checkin", id="lab/x", busy=False, **{"as": "bo"})["error"] == "denied"
    assert lab.ok("checkin", pool="g", node="g1", busy=False, **{"as": "bo"})["promises"] == []


@pytest.mark.parametrize("fields, words", [
    ({"node": "g9", "busy": True}, "no node named"),
    ({"node": "g1", "busy_gpus": "4"}, "from 0 to 3"),
    ({"node": "g1"}, "say what is in use"),
    ({"busy": True}, "give a pool and a node"),
])
def test_a_bad_report_is_turned_down(lab, fields, words):
    assert words in lab.ask("checkin", pool="g", **fields)["message"]


def test_the_example_reports_what_nvidia_smi_shows_and_nothing_if_that_fails(site):
    def run(apps):
        tool = site.folder / "nvidia-smi"
        tool.write_text(f"""#!/bin/sh
case $1 in
--query-gpu=index,uuid) printf '0, GPU-aa\\n1, GPU-bb\\n2, GPU-cc\\n' ;;
--query-compute-apps=gpu_uuid) {apps} ;;
esac
""")
        tool.chmod(0o755)
        done = subprocess.run([ROOT / "examples/checkin-gpus", "g", "g1"], capture_output=True,
                              env={**site.env, "PATH": f"{site.folder}:{site.env['PATH']}"},
                              encoding="utf-8")
        return done.returncode, [line.split(" is ")[1] for line in done.stdout.splitlines()]

    site.now = None
    site.ok("pool.add", pool="g", nodes="g1", gpus=3, idle_after="2h")
    for _ in range(3):
        site.ok("lease", pool="g", project="lab", gpus=1, duration="1d")
    assert run("printf 'GPU-cc\\nGPU-aa\\nGPU-cc\\n'") == (0, ["in use.", "idle.", "in use."])
    assert run("true") == (0, ["idle."] * 3)
    assert run("exit 9") == (9, [])
