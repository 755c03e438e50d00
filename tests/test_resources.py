"""Memory and GPUs: seeded histories against plain sums, and what a GPU lab would assume."""

import random
import shutil
from collections import Counter
from fractions import Fraction

import pytest

from harness import DAY, EPOCH, HOUR, ROOT, seconds, utc
from serving import Server

NODES = 4
NODE = {"cores": 12, "memory": 48 * 1024, "gpus": 4}
HOURS = 12


@pytest.fixture
def lab(site):
    site.ok("pool.add", pool="g", nodes=f"g[1-{NODES}]", cores=12, memory="48G", gpus=4, rate=1,
            gpu_rate=10)
    return site


def mebibytes(text):
    return int(text[:-1]) * {"M": 1, "G": 1024}[text[-1]] if text else 0


def amounts(promise):
    """What it takes in all."""
    if "slot" not in promise:
        return {name: promise["nodes"] * amount for name, amount in NODE.items()}
    slot, count = promise["slot"], promise["slots"]
    return {"cores": count * slot["cores"], "memory": count * mebibytes(slot.get("memory")),
            "gpus": count * slot.get("gpus", 0)}


def weight(promise):
    return max(Fraction(amount, NODE[name]) for name, amount in amounts(promise).items()) * 12


def draw_size(rng):
    return rng.choice([
        {"nodes": 1}, {"cores": rng.randint(1, 14)}, {"gpus": rng.choice([1, 2, 3, 4, 8])},
        {"gpus": rng.randint(1, 7), "spread": True},
        {"gpus": rng.randint(1, 4), "cores": rng.randint(1, 3), "memory": "2G"},
        {"slots": rng.randint(1, 3), "slot": {"memory": f"{rng.choice([12, 24, 48])}G"}},
        {"slots": rng.randint(1, 5), "slot": {"cores": rng.randint(1, 4), "gpus": 1}},
    ])


def book(site, rng, project):
    """Asks for something, and sends back any smaller size that is offered."""
    size = draw_size(rng)
    request = {"pool": "g", "project": project, "start": EPOCH + rng.randrange(6) * HOUR,
               "duration": rng.randint(1, 6) * HOUR, **size}
    op = rng.choice(["lease", "lease", "reserve"]) if "nodes" not in size else "lease"
    if size.get("gpus") in (4, 8) and len(size) == 1:
        op = "lease"  # a reservation of whole nodes would offset the project's leases
    reply = site.ask(op, **request)
    assert reply["ok"] or reply["error"] == "refused", reply
    if not reply["ok"] and reply["offers"]["size"] and op == "lease":
        site.ok(op, **{**request, next(iter(size)): reply["offers"]["size"]})


def held_at(promises, time):
    total = Counter()
    for promise in promises:
        if seconds(promise["start"]) <= time < seconds(promise["end"]):
            total.update(amounts(promise))
    return total


def ids(text):
    return [n for run in text.split(",") for first, _, last in [run.partition("-")]
            for n in range(int(first), int(last or first) + 1)]


def booking_of(unit, free):
    return {"gpus": {"gpus": free, "spread": True},
            "memory": {"slots": 1, "slot": {"memory": "1M"}}}.get(unit, {unit: free})


@pytest.mark.parametrize("seed", range(6))
def test_what_is_shown_as_free_can_be_booked(lab, seed):
    rng = random.Random(seed)
    for _ in range(25):
        book(lab, rng, rng.choice("abc"))
    promises = lab.ok("list")["promises"]
    for time in range(EPOCH, EPOCH + HOURS * HOUR, HOUR):
        for unit in ("nodes", *NODE):
            step, = lab.ok("forecast", pool="g", unit=unit, start=time, duration=1)["steps"]
            if unit in NODE:
                taken = held_at(promises, time)[unit]
                assert step["leased"] + step["reserved"] == taken <= NODES * NODE[unit]
                assert step["free"] + step.get("stranded", 0) == NODES * NODE[unit] - taken
            else:  # `fit` may also move what has not started, to empty a node
                size = lab.ok("fit", pool="g", find="size", start=time, duration=1)["size"]
                assert size == step["free"] or (size > step["free"] and time > EPOCH)
            if step["free"] > 0:
                lab.ok("lease", pool="g", project="z", start=time, duration=1, dry_run=True,
                       **booking_of(unit, step["free"]))
    devices = [(node, gpu) for promise in promises
               for node, text in promise.get("gpu_ids", {}).items() for gpu in ids(text)]
    assert len(set(devices)) == len(devices) == held_at(promises, EPOCH)["gpus"]
    assert lab.ok("verify")["disagreements"] == []


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("scope", [{"pool": "g"}, {}])
def test_no_choice_of_slot_gets_round_a_limit(lab, scope, seed):
    rng = random.Random(seed)
    lab.ok("policy.set", project="nodes", max_nodes=1, **scope)
    lab.ok("policy.set", project="gpus", max_gpus=3, **scope)
    lab.ok("policy.set", project="quota", quota={"core_hours": 40, "window": "1d"}, **scope)
    lab.ok("policy.set", project="hours", quota={"gpu_hours": 9, "window": "1d"}, **scope)
    held = {}
    for project in ("nodes", "gpus", "quota", "hours"):
        for _ in range(15):
            book(lab, rng, project)
        held[project] = lab.ok("list", project=project)["promises"]
        assert held[project]
        for promise in held[project]:
            lab.ok("release", id=promise["id"])
    for time in range(EPOCH, EPOCH + HOURS * HOUR, HOUR):
        assert all(amount <= NODE[name] for name, amount in held_at(held["nodes"], time).items())
        assert held_at(held["gpus"], time)["gpus"] <= 3
    assert sum(weight(each) * hours_of(each) for each in held["quota"]) <= 40
    assert sum(amounts(each)["gpus"] * hours_of(each) for each in held["hours"]) <= 9


def hours_of(promise):
    return (seconds(promise["end"]) - seconds(promise["start"])) // HOUR


@pytest.mark.parametrize("seed", range(3))
def test_bills_go_by_weight_and_gpus(lab, seed):
    rng = random.Random(seed)
    for _ in range(15):
        book(lab, rng, "a")
    promises = lab.ok("list")["promises"]
    charged = sum(weight(each) * hours_of(each) for each in promises)
    gpu_hours = sum(amounts(each)["gpus"] * hours_of(each) for each in promises)
    lab.now += DAY
    total = lab.ok("usage")["total"]
    assert total["charged"] == pytest.approx(float(charged), abs=0.01)
    assert total["gpu_hours"] == gpu_hours
    assert total["cost"] == pytest.approx(float(charged) + 10 * gpu_hours, abs=0.02)
    lab.ok("pool.set", pool="g", gpu_rate=99, charge="cores", cores=24)
    lab.restart()
    assert lab.ok("usage")["total"] == total


def test_nodes_that_change_leave_the_past_and_running_gpus_alone(lab):
    lab.ok("policy.set", pool="g", project="a", owns=2)
    lab.ok("lease", pool="g", project="a", name="whole", nodes=1, duration="4h")
    lab.ok("lease", pool="g", project="a", name="first", gpus=1, duration="4h")
    part = lab.ok("lease", pool="g", project="a", name="part", gpus=2, duration="4h")
    lab.now += HOUR
    before = lab.ok("usage")["total"]
    lab.ok("pool.set", pool="g", cores=24, gpus=8)
    lab.restart()
    assert lab.ok("usage")["total"] == before
    assert lab.ok("show", id="a/part")["gpu_ids"] == part["gpu_ids"] == {"g2": "1-2"}
    assert lab.ok("policy.list")["policies"][0]["owns"] == 2
    assert lab.ask("pool.set", pool="g", gpus=2)["error"] == "refused"
    lab.ok("pool.set", pool="g", gpus=3)
    lab.now += DAY
    lab.ok("pool.set", pool="g", headroom=1)
    assert lab.ok("usage")["total"]["gpu_hours"] == 4 + 3 * 3 + 3 * 4
    assert lab.ok("verify")["disagreements"] == []


def test_a_running_lease_gains_gpus_only_on_its_own_node(lab):
    lab.ok("lease", pool="g", project="a", name="x", gpus=2, duration="1d")
    lab.ok("lease", pool="g", project="b", name="y", gpus=1, on="g1", duration="1d")
    refusal = lab.ask("update", id="a/x", gpus=4)
    assert (refusal["error"], refusal["offers"]["size"]) == ("refused", 3)
    assert lab.ok("update", id="a/x", gpus=3)["gpu_ids"] == {"g1": "0-1,3"}
    assert lab.ok("update", id="a/x", gpus=1)["gpu_ids"] == {"g1": "0"}
    lab.ok("lease", pool="g", project="c", name="z", gpus=4, duration="1d")
    assert lab.ok("update", id="c/z", gpus=2)["gpu_ids"] == {"g2": "0-1"}
    assert lab.ok("verify")["disagreements"] == []


def test_a_core_takes_memory_from_its_pool_or_its_reservation(lab):
    def memory(op, **fields):
        return lab.ok(op, pool="g", project="a", duration="1h", **fields)["slot"].get("memory")

    assert memory("lease", cores=2) == "1G"
    assert memory("reserve", name="r", slots=2, slot={"cores": 2, "memory": "1G"}) == "1G"
    assert memory("lease", cores=4, reservation="a/r") == "512M"
    lab.ok("pool.set", pool="g", memory_per_core="3G")
    assert memory("lease", slots=1, slot={"cores": 2}) == "6G"
    lab.ok("sync", pool="g", leases=[{"project": "s", "name": "j", "cores": 2, "end": "+1h"}])
    assert "memory" not in lab.ok("show", id="s/j")["slot"]


def test_sync_leaves_alone_what_it_is_told_as_it_was_booked(lab):
    leases = [{"project": "a", "name": f"x{number}", "end": utc(EPOCH + DAY), **size}
              for number, size in enumerate([{"cores": 3}, {"gpus": 2}, {"gpus": 4},
                                             {"slots": 2, "slot": {"cores": 2}}])]
    for lease in leases:
        lab.ok("lease", pool="g", **lease)
    reply = lab.ok("sync", pool="g", leases=leases)
    assert reply["added"] == reply["changed"] == reply["ended"] == []


def test_a_job_that_is_told_of_without_its_gpu_gives_up_the_id(lab):
    job = {"project": "a", "name": "j", "end": "+1h", "slots": 1}
    lab.ok("sync", pool="g", leases=[{**job, "slot": {"gpus": 1}}])
    lab.ok("sync", pool="g", leases=[{**job, "slot": {"cores": 1}}])
    assert lab.ok("lease", pool="g", project="b", gpus=1, duration="1h")["gpu_ids"] == {"g1": "0"}
    assert lab.ok("verify")["disagreements"] == []


def test_metrics_count_gpus(lab):
    lab.ok("lease", pool="g", project="a", gpus=3, end="never")
    lab.ok("lease", pool="g", project="b", cores=12, on="g2", end="never")
    with Server(lab) as server:
        text = server.request("GET", "/metrics").body.decode()
    for state, count in {"leased": 3, "free": 9, "stranded": 4}.items():
        assert f'earmark_pool_gpus{{pool="g",state="{state}"}} {count}\n' in text


def test_a_share_binds_each_resource_apart(lab):
    lab.ok("policy.set", pool="g", project="a", owns_gpus=4)
    tiers = [lab.ok("lease", pool="g", project="a", duration="1h", **size)["tier"]
             for size in ({"cores": 8}, {"gpus": 4, "cores": 1, "memory": "1G"},
                          {"gpus": 1, "cores": 1, "memory": "1G"})]
    assert tiers == ["priority", "priority", "normal"]


def test_conflicts_and_check_count_gpus(lab):
    size = {"slots": 4, "slot": {"gpus": 3}, "start": utc(EPOCH + DAY), "duration": "1h"}
    lab.ok("lease", pool="g", project="a", **size)
    assert not lab.ok("check", pool="g", project="b", name="x", **size)["feasible"]
    lab.ok("lease", pool="g", project="b", name="x", force=True, **size)
    reply = lab.ok("conflicts")
    assert [(each["short_by"], each["unit"]) for each in reply["conflicts"]] == [(8, "gpus")]
    assert reply["drop"] == ["b/x"]


def test_what_is_short_is_told_in_gpus(lab):
    lab.ok("lease", pool="g", project="a", gpus=4, duration="1h")
    lab.ok("lease", pool="g", project="a", gpus=12, start=EPOCH + HOUR, duration="1h")
    ask = {"pool": "g", "project": "b", "duration": "2h"}
    conflict = lab.ask("lease", gpus=16, **ask)["conflict"]
    assert (conflict["short_by"], conflict["unit"]) == (4, "gpus")
    assert conflict["worst"]["short_by"] == 12
    lab.ok("lease", pool="g", project="a", gpus=3, start=EPOCH + HOUR, duration="1h")
    for size, short in [({"gpus": 16}, 4), ({"gpus": 6, "spread": True}, 5), ({"gpus": 3}, 2)]:
        for reply in lab.ok("check", **size, **ask), lab.ask("lease", **size, **ask):
            assert (reply["conflict"]["short_by"], reply["conflict"]["unit"]) == (short, "gpus")


def test_fit_says_why_no_node_could_hold_it(lab):
    lab.ok("pool.add", pool="cpu", nodes=2)
    assert lab.ok("fit", pool="cpu", gpus=1)["warnings"] == ["cpu has no GPUs"]
    assert lab.ok("fit", pool="cpu", unit="gpus")["warnings"] == ["cpu has no GPUs"]
    assert "a node has 48G" in lab.ok("fit", pool="g", gpus=1, memory="49G")["warnings"][0]
    assert "warnings" not in lab.ok("fit", pool="g", gpus=1)


@pytest.mark.parametrize("cores", [1, 3, 4])
def test_gpus_are_free_on_nodes_with_fewer_cores(site, cores):
    site.ok("pool.add", pool="g", nodes="g[1-2]", cores=cores, memory="100G", gpus=8)

    def free():
        return site.ok("forecast", pool="g", unit="gpus", duration=1)["steps"][0]["free"]

    def most_on(node):
        ask = {"pool": "g", "project": "z", "on": node, "duration": 1, "dry_run": True}
        return max((n for n in range(1, 9) if site.ask("lease", gpus=n, **ask)["ok"]), default=0)

    assert free() == 16
    for size in [{"gpus": 1}, {"cores": 1}, {"gpus": 2, "memory": "60G"}, {"gpus": 3}]:
        site.ask("lease", pool="g", project="a", duration="1h", **size)
        assert free() == most_on("g1") + most_on("g2")
        groups = site.ok("nodes", pool="g")["groups"]
        assert free() == sum(group["nodes"] * group["free_gpus"] for group in groups)


def test_a_refusal_of_free_gpus_names_what_is_lacking(site):
    site.ok("pool.add", pool="g", nodes="g[1-2]", cores=2, memory="80G", gpus=8)
    ask = {"pool": "g", "project": "a", "duration": "1h"}

    def why(**size):
        return site.ask("reserve", **ask, **size)["message"]

    assert "g has 16 GPUs, but cores for only 4 of them" in why(gpus=10, spread=True)
    assert "one node at a time" in why(gpus=10, spread=True)
    assert "one node at a time" in why(gpus=10) and "spread" not in why(gpus=10)
    assert "g has 16 GPUs, but memory for only 2" in why(gpus=3, spread=True, memory="150G")
    site.ok("lease", gpus=1, **ask)
    assert "run out of cores" in why(gpus=4, spread=True)
    assert "one node at a time" in why(gpus=4, spread=True)
    assert site.ok("forecast", pool="g", unit="gpus")["steps"][0]["free"] == 15
    site.ok("atomic", requests=[{"op": "lease", "gpus": gpus, **ask} for gpus in (7, 8)])


@pytest.mark.parametrize("how", [{"gpus": 8, "first_available": True}, {"gpus": 4, "on": "g2"},
                                 {"gpus": 3, "first_available": True}, {"on": "g[1-2]"},
                                 {"gpus": 8, "accounts": ["a"]}])
@pytest.mark.parametrize("busy", [False, True])
def test_a_reservation_by_name_can_be_cut_to_part_of_a_node(lab, how, busy):
    if busy:
        lab.ok("lease", pool="g", project="b", nodes=NODES, duration="1h")
    start = EPOCH + HOUR * (busy and "first_available" not in how)
    lab.ok("reserve", pool="g", project="a", name="r", start=start, duration="1d", **how)
    cut = lab.ok("update", id="a/r", gpus=2)
    assert (cut["gpus"], cut["cores"]) == (2, 6)
    lab.now += HOUR
    lab.ok("lease", pool="g", project="b", gpus=4 * NODES - 2, spread=True, duration="1h")
    inside = lab.ok("lease", pool="g", project="a", reservation="a/r", gpus=2, duration="1h")
    assert inside["gpu_ids"] == lab.ok("show", id="a/r")["gpu_ids"]
    assert lab.ok("conflicts")["conflicts"] == lab.ok("verify")["disagreements"] == []


def test_a_running_contract_says_which_gpus_it_has(lab):
    work = {"pool": "g", "project": "a", "duration": "1h", "deadline": EPOCH + HOUR}
    assert lab.ok("contract", gpus=4, **work)["gpu_ids"] == {"g1": "0-3"}
    assert lab.ok("contract", stages=[{"gpus": 1, "duration": "1h"}, {"gpus": 2, "duration": "1h"}],
                  pool="g", project="a", deadline=EPOCH + HOUR)["gpu_ids"] == {"g2": "0-2"}
    later = {**work, "arrival": EPOCH + HOUR, "deadline": EPOCH + DAY}
    assert "gpu_ids" not in lab.ok("contract", gpus=1, **later)


def test_an_outage_of_any_node_drops_only_what_frees_one(lab):
    for node in range(NODES):
        lab.ok("lease", pool="g", project="a", name=f"l{node}", gpus=3 if node else 2,
               duration="1d")
    lab.ok("reserve", pool="g", project="f", gpus=4, duration="9d", first_available=True)
    lab.ok("outage", pool="g", nodes=1, duration="1d")
    assert lab.ok("conflicts")["drop"] == [f"a/l{NODES - 1}"]
    lab.ok("release", id=f"a/l{NODES - 1}")
    assert lab.ok("conflicts")["conflicts"] == []


def test_the_configuration_file_keeps_all_of_it(lab):
    lab.ok("pool.set", pool="g", gpu_model="RTX 4090", features=["nvme", "ib"], charge="cores",
           memory_per_core="2G")
    lab.ok("policy.set", project="a", max_gpus=3, quota={"gpu_hours": 5, "window": "7d"})
    text = lab.ok("config.export")["text"]
    assert lab.ok("config.apply", text=text)["changes"] == []
    lab.ok("config.apply", text="[pool g]\nnodes = g[1-4]\ngpus = 2\n")
    pool, = lab.ok("pool.list")["pools"]
    assert (pool["cores"], pool["gpus"], pool["gpu_model"], pool["features"]) == (12, 2, None, [])
    lab.ok("config.apply", text=text)
    assert lab.ok("config.export")["text"] == text


def test_the_upgrade_keeps_bills_and_counts_past_gpus(site):
    shutil.copy(ROOT / "tests/samples/format-4.db", site.db)
    site.now = EPOCH + 3 * DAY + 12 * HOUR
    charges = {pool["pool"]: pool["charge"] for pool in site.ok("pool.list")["pools"]}
    assert charges == {"batch": "weight", "bed": "weight", "hpc": "weight", "lab": "cores"}
    rows = site.ok("usage", pool="lab", by="promise")["rows"]
    grown, = (row for row in rows if row["id"] == "bio/grown")
    assert grown["gpu_hours"] == grown["used"] / 4 > 0
    assert all(row["charged"] == row["used"] + row["idle"] for row in rows)


def test_a_gpu_lab_reads_in_gpus(site):
    def text(line, status=0):
        return site.run(*line.split(), status=status).stdout

    assert "8 h100 GPUs" in text("pool add h100 --nodes gpu[01-02] --gpus 8 --gpu-model h100")
    leased = text("lease h100 --project vision --gpus 4 --duration 2d")
    assert "4 GPUs of h100" in leased and "gpu01, CUDA_VISIBLE_DEVICES=0,1,2,3" in leased
    assert "h100, 16 GPUs" in text("forecast h100")
    assert "room for 8 GPUs" in text("fit h100 --duration 1d")
    assert "--gpus 8" in text("lease h100 --project nlp --gpus 16 --duration 1d", status=1)
    policy = text("policy set --max-gpus 16 --quota gpu_hours=2000,window=30d")
    assert "16 GPUs at once" in policy and "2000 GPU-hours in 30d" in policy
    assert "GPU-hours left" in text("report vision")


@pytest.mark.parametrize("change, words", [
    ({"gpus": 2}, "1 GPU short"), ({"gpus": 0}, "3 GPUs short"),
    ({"memory": "50G"}, "10G of memory short")])
def test_smaller_nodes_are_short_of_what_they_would_lose(site, change, words):
    site.ok("pool.add", pool="g", nodes="g[1-4]", cores=8, memory="64G", gpus=4)
    site.ok("reserve", pool="g", project="a", gpus=3, on="g1", duration="2h")
    for memory in "40G", "20G":
        site.ok("lease", pool="g", project="b", slots=1, slot={"cores": 1, "memory": memory},
                on="g4", duration="2h")
    assert words in site.ask("pool.set", pool="g", **change)["message"]


@pytest.mark.parametrize("slot", [{"cores": 3}, {"memory": "12G", "cores": 1},
                                  {"gpus": 1, "memory": "1G", "cores": 1}], ids=lambda s: [*s][0])
def test_check_admits_nothing_that_is_waited_for(lab, slot):
    """It is free for now, so there is a place for it."""
    def size(slots):
        return {"pool": "g", "slots": slots, "slot": slot}

    lab.ok("lease", project="a", start="+1d", duration="1d", **size(16))
    lab.ok("reserve", project="b", first_available=True, duration="9d", **size(15))
    for slots in 1, 2:
        asked = {"project": "c", "duration": "1h", **size(slots)}
        assert lab.ok("check", **asked)["admissible"] == (slots == 1)
        assert lab.ask("lease", dry_run=True, **asked)["ok"] == (slots == 1)


LIMITED = pytest.mark.parametrize("limit", [{"max_gpus": 4}, {"max_nodes": 1}],
                                  ids=lambda limit: [*limit][0])


@LIMITED
def test_a_contract_is_planned_within_a_limit(lab, limit):
    lab.ok("policy.set", project="a", **limit)
    plan = lab.ok("contract", pool="g", project="a", slots=8, slot={"gpus": 1}, gang=1,
                  duration="1h", deadline="+2h", prefer="early")["plan"]
    assert [(seconds(wave["start"]), wave["count"]) for wave in plan] == [
        (EPOCH, 4), (EPOCH + HOUR, 4)]


@LIMITED
def test_a_series_skips_what_would_pass_a_limit(lab, limit):
    lab.ok("policy.set", project="a", **limit)
    terms = {"pool": "g", "project": "a", "duration": "1h"}
    lab.ok("reserve", gpus=2, start="+25h", **terms)
    series = lab.ok("reserve", gpus=3, start="+1h", repeat="FREQ=DAILY;COUNT=3",
                    skip_conflicts=True, **terms)
    assert series["skipped"] == [utc(EPOCH + 25 * HOUR)]


def test_stages_that_differ_only_in_gpus_each_hold_their_own(lab):
    stages = [{"slots": NODES, "slot": {"cores": 1, "gpus": gpus}, "duration": "1h"}
              for gpus in (1, 4)]
    lab.ok("contract", pool="g", project="a", stages=stages, mode="order", arrival="+1h",
           deadline="+3h")
    assert [lab.ask("lease", pool="g", project="b", gpus=1, start=start, duration="1h")["ok"]
            for start in ("+1h", "+2h")] == [True, False]
