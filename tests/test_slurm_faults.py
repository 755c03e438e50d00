"""The follower against a real Slurm, when either is killed, is slow or is edited by hand."""

import itertools
import random
import re
import signal
import subprocess

from harness import OPTIMISED
from slurm import (NODES, assert_matches_plan, enforced, following, name_of, own, reserve, step,
                   until, wrapping)


def is_converged(slurm, site):
    try:
        assert_matches_plan(slurm, site)
    except (AssertionError, KeyError):
        return False
    return True


def dies_in_a_step(site, writes, counted="."):
    """Kills the follower after so many writes that match the pattern, if it makes that many."""
    log = site.folder / "writes"
    log.write_text("")
    env = wrapping(site, "scontrol", f"""scontrol "$@" || exit
case $1 in create | update | delete)
    echo "$2" >>{log}
    [ "$(grep -cE '{counted}' {log})" -lt {writes} ] || kill -9 "$PPID" ;;
esac""")
    status = subprocess.run(site.command(["follow", "slurm", "--once"]), env=env).returncode
    assert status in (0, -signal.SIGKILL)
    return status != 0


def test_one_step_mends_a_resize_that_is_killed_at_any_write(slurm, site):
    site.program = OPTIMISED
    reserve(site, "uv", "first", cores=40)
    reserve(site, "uv", "lab", cores=4)
    step(site)
    name = name_of(site, "class/lab")
    job = slurm.start("games", "--reservation", name)
    for writes in itertools.count(1):
        site.ok("update", id="class/lab", cores=4 + writes % 2)
        if not dies_in_a_step(site, writes, r"\.lab|JobId"):
            break
        # This one is seen to first, and needs the workshop.
        site.ok("update", id="class/first", cores=40 - writes)
        step(site)
        assert_matches_plan(slurm, site)
        assert slurm.jobs()[job]["reservation"] == name
    assert writes > 12


def test_a_slow_step_leaves_a_reservation_alone(slurm, site):
    """The database is kept locked between the look at Slurm and the reading of the plan."""
    reserve(site, "n", "lab", nodes=1)
    step(site)
    slurm.start("games", "--reservation", name_of(site, "class/lab"))
    locked = site.folder / "locked"
    lock = (f"import sqlite3, time; db = sqlite3.connect('{site.db}'); "
            f"db.execute('BEGIN IMMEDIATE'); open('{locked}', 'w'); time.sleep(3.1)")
    env = wrapping(site, "squeue", f"""[ -e {locked} ] || python3 -c "{lock}" >/dev/null 2>&1 &
until [ -e {locked} ]; do sleep 0.05; done
squeue "$@" """)
    assert step(site, env=env).stdout == "record in n: 1 job started, 0 changed, 0 ended\n"


def test_a_fence_lapses_and_the_next_follower_picks_up(slurm, site):
    big, small = (slurm.start("man", "-N1", "-w", "n01", "-n", size) for size in (4, 3))
    step(site)
    reserve(site, "n", "slow", on="n01", cores=4, first_available=True)
    assert "fence n01" in step(site, "--dry-run").stdout
    step(site, "--interval", "1s", "--lapse", "4s")
    assert site.ok("show", id="class/slow")["enforcement"]["state"] == "collecting"
    slurm.cancel(small)
    outsider = slurm.start("daemon", "-N1", "-w", "n01", "-n", 3)
    slurm.cancel(big)
    step(site)
    assert outsider in slurm.running()
    assert_matches_plan(slurm, site)


def test_it_changes_nothing_when_slurm_makes_no_sense(slurm, site):
    job = slurm.start("man", "-w", "n01")
    reserve(site, "n", "kept", nodes=1)
    step(site)
    before = site.ok("log")["entries"]
    for command, script in [
            ("squeue", "echo 'slurm_load_jobs error: Socket timed out' >&2; exit 1"),
            ("squeue", "echo 'slurm_load_jobs error: Socket timed out' >&2"),
            ("squeue", 'squeue "$@" | sed s/RUNNING/RUNNNG/'),
            ("squeue", "echo 'JOBID PARTITION'"),
            ("squeue", 'squeue "$@" | head -c 60'),
            ("squeue", "kill -9 $$"),
            ("scontrol", 'case "$*" in *reservation) ;; *) scontrol "$@" ;; esac'),
            ("scontrol", 'case "$*" in *node) ;; *) scontrol "$@" ;; esac')]:
        env = wrapping(site, command, script)
        assert "earmark: Slurm: " in step(site, env=env, status=3).stderr
    assert site.ok("log")["entries"] == before
    assert site.ok("show", id=f"man/job-{job}")["state"] == "active"


def test_edits_by_hand_are_undone(slurm, site):
    reserve(site, "n", "lab", nodes=1, start="+1h")
    step(site)
    name = name_of(site, "class/lab")
    made = own(slurm)
    for verb, *settings in (["delete"], ["update", "Users=man", "Duration=5"],
                            ["update", "Flags+=MAGNETIC"], ["update", "MaxStartDelay=60"]):
        slurm.run("scontrol", verb, f"ReservationName={name}", *settings)
        step(site)
        assert own(slurm) == made


def edit_at_random(site, generator):
    name = f"r{generator.randrange(6)}"
    by_cores = name < "r3"
    size = {"cores": generator.randint(1, 20)} if by_cores else {"on": generator.choice(NODES[:3])}
    if site.ask("show", id=f"class/{name}").get("state") not in ("active", "scheduled"):
        site.ask("reserve", pool="uv" if by_cores else "n", project="class", name=name,
                 users=["games"], start=generator.choice(["now", "+1h"]), duration="2h", **size)
    elif name == "r0" or generator.random() < 0.8:
        site.ask("update", id=f"class/{name}", **size)
    else:
        site.ok("release", id=f"class/{name}")


def shake(slurm, site, generator, turns):
    """Kills the follower in most turns, and the controller too in each eighth."""
    kills = 0
    for turn in range(1, turns + 1):
        edit_at_random(site, generator)
        site.ask("update", id="class/r0", cores=generator.randint(1, 20))
        kills += dies_in_a_step(site, generator.randint(1, 24))
        if turn % 8 == 0:
            slurm.kill_controller()
            slurm.revive_controller()
        if turn % 4 == 0:
            until(lambda: step(site) and is_converged(slurm, site), "convergence")
    return kills


def test_it_converges_after_kills(slurm, site):
    reserve(site, "uv", "r0", cores=4)
    step(site)
    job = slurm.start("games", "--reservation", name_of(site, "class/r0"))
    slurm.run("scontrol", "update", f"JobId={job}", "Comment=has-started")
    for name, *size in ("whole", "Nodes=n04"), ("part", "Nodes=uv1", "CoreCnt=7"):
        slurm.run("scontrol", "create", f"ReservationName=their-{name}", *size, "Users=daemon",
                  "StartTime=now", "Duration=600")
    slurm.await_saved("job_state", "has-started")
    slurm.await_saved("resv_state", "their-part")

    def theirs():
        return [slurm.reservations()[f"their-{name}"] for name in ("whole", "part")]

    before = theirs()
    assert shake(slurm, site, random.Random(8), 8) > 2

    # A follower that stays outlasts the controller. This one soon gives up on a call.
    impatient = site.folder / "slurm.conf"
    impatient.write_text(re.sub(r"MessageTimeout=\d+", "MessageTimeout=2",
                                (slurm.folder / "slurm.conf").read_text()))
    site.env["SLURM_CONF"] = str(impatient)
    slurm.kill_controller()
    reserve(site, "n", "last", nodes=1, start="+1d")
    with following(site):
        until(lambda: "trying again" in (site.folder / "follower.log").read_text())
        assert site.ok("show", id=f"games/job-{job}")["state"] == "active"
        slurm.revive_controller()
        enforced(site, "class/last")
        until(lambda: is_converged(slurm, site), "convergence")
    until(lambda: theirs() == before, "their reservations being as they were")
    assert job in slurm.running()
