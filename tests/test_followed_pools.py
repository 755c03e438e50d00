"""What a followed pool admits, by what its scheduler can hold; and how its nodes change pools."""

import json
import random
import sys

import pytest

from harness import HOUR

SHAPE = {"cores": 8, "memory": "64G", "gpus": 4}


def follow(site, pool="g", cluster="hpc", nodes="g[1-4]", **scheduler):
    site.ok("pool.add", pool=pool, nodes=nodes, **SHAPE)
    site.ok("pool.set", pool=pool, cluster=cluster)
    site.ok("follower.pool", pool=pool, **scheduler)


def ask(site, name="x", op="reserve", **fields):
    return site.ask(op, **{"pool": "g", "project": "bio", "name": name, "duration": "2h", **fields})


@pytest.mark.parametrize("size, nodes", [
    ({"gpus": 1}, 1), ({"gpus": 6, "spread": True}, 2), ({"gpus": 2, "on": "g3"}, 1),
    ({"slots": 3, "slot": {"gpus": 3}}, 3), ({"per_node": "g1:1,g2:1", "slot": {"gpus": 1}}, 2),
    ({"slots": 3, "slot": {"memory": "30G"}}, 2), ({"cores": 3}, None)])
def test_whole_nodes_are_promised_for_what_cannot_be_held(site, size, nodes):
    follow(site, whole_nodes_for=["gpus", "memory"])
    reply = ask(site, **size)
    assert reply.get("nodes") == nodes
    assert ("takes whole nodes" in "".join(reply.get("warnings", []))) == bool(nodes)
    assert site.ok("pool.list")["pools"][0]["free"] == 4 - (nodes or 1)
    site.run("verify")


def test_each_gang_of_a_contract_gets_whole_nodes(site):
    follow(site, whole_nodes_for=["gpus"])
    reply = ask(site, op="contract", slots=6, gang=2, slot={"gpus": 1}, deadline="+1d")
    assert sum(wave["count"] for wave in reply["plan"]) == 3 and reply["stages"][0]["gang"] == 1


def test_cores_stand_for_memory_where_jobs_have_a_limit_for_each(site):
    follow(site, max_memory_per_core="8G")
    assert ask(site, slots=1, slot={"cores": 2, "memory": "20G"})["slot"]["cores"] == 3
    assert "warnings" not in ask(site, "y", slots=1, slot={"cores": 2, "memory": "16G"})


def test_partitions_say_who_may_book_and_for_how_long(site):
    follow(site, partitions=[{"name": "debug", "max_time": "30m", "accounts": ["*", "-guests"]},
                             {"name": "own", "max_time": "1d", "accounts": ["geo"]}])
    site.ok("project.set", project="geo", members=["di"])
    for number, (fields, partition) in enumerate([
            ({"duration": "30m"}, "debug"), ({}, None), ({"project": "geo"}, "own"),
            ({"project": "geo", "duration": "9d"}, "own"), ({"users": ["di"]}, "own"),
            ({"project": "geo", "accounts": ["geo", "bio"]}, None),
            ({"project": "guests", "duration": "5m"}, None)]):
        reply = ask(site, f"r{number}", cores=1, **fields)
        assert reply.get("reason") == (None if partition else "partition"), fields
        plan = site.ok("follower.plan", cluster="hpc")["promises"]
        assert [item["partition"] for item in plan if item["name"] == f"r{number}"] == (
            [partition] if partition else [])
    assert site.ask("update", id="bio/r0", duration="2h")["reason"] == "partition"
    site.ok("update", id="bio/r0", duration="10m")


def test_a_share_of_the_site_is_divided_among_clusters(site):
    follow(site, "a", "east", "a[1-6]")
    follow(site, "b", "west", "b[1-2]")
    site.ok("policy.set", project="bio", owns_cores=16, qos="prio")
    site.ok("policy.set", project="geo", pool="b", owns=1, qos="geo")

    def shares(cluster):
        return {share["project"]: share["priority_cores"]
                for share in site.ok("shares", cluster=cluster)["shares"]}

    assert (shares("east"), shares("west")) == ({"bio": 12}, {"bio": 4, "geo": 8})
    site.ok("reserve", pool="b", project="bio", nodes=1, duration="1h")
    assert shares("east")["bio"] + shares("west")["bio"] == 8


def test_licences_are_no_nodes_to_the_sites_policies(site):
    follow(site)
    site.ok("pool.add", pool="matlab", nodes=50)
    site.ok("pool.set", pool="matlab", cluster="hpc")
    site.ok("follower.pool", pool="matlab", licences=True)
    site.ok("policy.set", project="bio", max_nodes=2, quota={"core_hours": 64, "window": "7d"})
    assert ask(site, pool="matlab", nodes=40)["ok"] and ask(site, nodes=2)["ok"]
    site.now = "2027-03-02T00:00:00Z"
    assert ask(site, "y", nodes=2)["ok"]
    assert ask(site, "z", nodes=1, start="+3h")["reason"] == "quota"
    assert site.ask("policy.set", project="geo", owns_cores=33)["reason"] == "public_share"


def places(site):
    """For each promise, how many cores it has and on which nodes, now or next."""
    found = {}
    for promise in site.ok("follower.plan", cluster="hpc")["promises"]:
        first = promise["pieces"][0]["start"]
        for piece in promise["pieces"]:
            if piece["start"] == first:
                ends = [int(end) for end in piece["nodes"].strip("g[]").split("-")]
                found.setdefault(promise["id"], set()).update(
                    (node, piece["cores"], first, piece["end"])
                    for node in range(ends[0], ends[-1] + 1))
    return found


@pytest.mark.parametrize("seed", range(6))
def test_a_split_keeps_every_promise_on_its_nodes(site, seed):
    generator = random.Random(seed)
    follow(site, nodes="g[1-6]")
    site.ok("policy.set", project="geo", pool="g", max_nodes=1)
    for number in range(14):
        size = generator.choice([{"nodes": 1}, {"nodes": 3}, {"cores": 11}, {"gpus": 2},
                                 {"nodes": 1, "on": "g[3-5]"}, {"on": "g[2-5]"}])
        ask(site, f"r{number}", start=f"+{generator.randrange(9)}h", **size,
            **generator.choice([{}, {}, {"repeat": "FREQ=WEEKLY"}]))
    site.ok("sync", pool="g", leases=[])
    site.now = "2027-03-01T03:30:00Z"
    before = places(site)
    site.ok("pool.split", pool="g", on="g[4-6]", into="h")
    assert places(site) == before and len(before) > 3
    assert site.ok("conflicts")["conflicts"] == []
    assert site.ask("reserve", pool="h", project="geo", nodes=2, start="+100d",
                    duration="1h")["reason"] == "max_nodes"
    site.run("verify")


@pytest.mark.parametrize("exists", [False, True], ids=["into a new pool", "into an old one"])
def test_a_split_bills_no_job_twice(site, exists):
    follow(site)
    if exists:
        follow(site, "h", nodes="h1")
    jobs = [{"project": "bio", "name": name, "start": "2027-03-01T00:00:00Z"} for name in "ab"]
    leases = [{**job, "on": node, "end": "2027-03-02T00:00:00Z"}
              for job, node in zip(jobs, ("g3", "g4"))]
    site.now = jobs[0]["start"]
    site.ok("sync", pool="g", leases=leases)
    site.now = "2027-03-01T01:00:00Z"
    site.ok("sync", pool="g", leases=leases[1:])
    site.ok("pool.split", pool="g", on="g[3-4]", into="h")
    site.ok("sync", pool="h", leases=leases[1:])
    site.now = "2027-03-01T02:00:00Z"
    site.ok("sync", pool="h", leases=[])
    cores = site.ok("pool.list")["pools"][0]["cores"]
    ran = [{**job, "cores": cores, "end": f"2027-03-01T0{hours}:00:00Z"}
           for job, hours in zip(jobs, (1, 2))]
    assert site.ok("usage.add", pool="h", jobs=ran)["added"] == []
    assert site.ok("usage", project="bio")["projects"][0]["used"] == 3 * cores
    # One that ran in both pools counts in both.
    for pool in "gh":
        assert site.ok("usage.add", pool=pool, jobs=[{**ran[0], "name": "c"}])["added"] == ["bio/c"]


@pytest.mark.parametrize("reserved, shares", [
    (None, {"g": 12, "h": 4}), ("g4", {"g": 8, "h": 8}), ("g[1-2]", {"g": 16}),
    ("g[3-4]", {"g": 8, "h": 8})])
def test_a_split_divides_a_share_so_that_it_covers_what_it_did(site, reserved, shares):
    follow(site)
    site.ok("policy.set", project="bio", pool="g", owns=2, qos="prio")
    assert not reserved or ask(site, on=reserved)["tier"] == "priority"
    site.ok("pool.split", pool="g", on="g4", into="h")
    assert {share["pool"]: (share["priority_cores"] + share["reserved_cores"], share["qos"])
            for share in site.ok("shares")["shares"]} == {
        pool: (cores, "prio") for pool, cores in shares.items()}
    assert all(promise["tier"] == "priority" for promise in site.ok("list")["promises"])


def test_a_split_adds_to_a_share_that_is_there(site):
    follow(site)
    follow(site, "h", nodes="h1")
    site.ok("policy.set", project="bio", pool="g", owns=1)
    site.ok("policy.set", project="bio", pool="h", owns=1, max_nodes=2)
    ask(site, on="g4")
    site.ok("pool.split", pool="g", on="g4", into="h")
    assert [(policy["pool"], policy["owns_cores"], policy["max_nodes"])
            for policy in site.ok("policy.list")["policies"]] == [("g", None, None), ("h", 16, 2)]


def test_a_promise_that_changes_pools_is_still_its_makers(site):
    follow(site)
    site.ok("project.set", project="bio", members=["ann"])
    ask(site, on="g4", **{"as": "ann"})
    site.ok("pool.split", pool="g", on="g4", into="h")
    assert site.ok("show", id="bio/x")["user"] == "ann"
    assert site.ok("list", user="ann")["promises"][0]["pool"] == "h"
    assert "ann" not in site.run("log", "--pool", "h").stdout
    site.run("verify")


def ids_of(site, name):
    return {(key, node): ids for row in site.ok("list")["promises"] if row["name"] == name
            for key in ("core_ids", "gpu_ids") for node, ids in row.get(key, {}).items()}


@pytest.mark.parametrize("op, fields", [
    ("pool.split", {"on": "n2", "into": "h"}), ("pool.split", {"on": "n[2-3]", "into": "h"}),
    ("pool.split", {"on": "n1", "into": "h"}), ("pool.set", {"cores": 16}),
    ("pool.set", {"cores": 6}), ("pool.set", {"gpus": 8}), ("pool.set", {"memory": "60G"}),
    ("pool.set", {"add": "n0"}), ("pool.set", {"remove": "n1"})])
def test_a_running_lease_keeps_its_ids_when_its_pool_changes(site, op, fields):
    site.ok("pool.add", pool="g", nodes="n[1-3]", **SHAPE)
    size = {"per_node": "n2:1,n3:1", "slot": {"cores": 2, "gpus": 2, "memory": "1G"}}
    assert ask(site, "brief", "lease", duration="1h", **size)["ok"]
    assert ask(site, "long", "lease", duration="2d", **size)["ok"]
    site.now = "2027-03-01T02:00:00Z"
    before = ids_of(site, "long")
    assert len(before) == 4 and not any(ids.startswith("0") for ids in before.values())
    site.ok(op, pool="g", **fields)
    assert ids_of(site, "long") == before
    site.run("verify")


@pytest.mark.parametrize("defaults, limits", [
    ([], (None, None)), ([{"pool": "h", "max_nodes": 1}], (1, None)),
    ([{"pool": "h", "max_nodes": 2}, {"max_nodes": 3, "max_gpus": 5}], (2, 5)),
    ([{"pool": "h", "max_nodes": 1}, {"project": "bio", "max_gpus": 5}], (None, None))])
def test_a_split_leaves_an_owner_the_limits_that_it_had_in_the_other_pool(site, defaults, limits):
    follow(site)
    follow(site, "h", nodes="h1")
    site.ok("policy.set", project="bio", pool="g", owns=4, max_nodes=4, max_gpus=16)
    for policy in defaults:
        site.ok("policy.set", **policy)
    site.ok("pool.split", pool="g", on="g4", into="h")
    assert [(policy["owns_cores"], policy["max_nodes"], policy["max_gpus"])
            for policy in site.ok("policy.list")["policies"]
            if (policy["project"], policy["pool"]) == ("bio", "h")] == [(8, *limits)]


@pytest.mark.parametrize("size, pool", [
    ({"on": "n3"}, "h"), ({"on": "n1"}, "g"), ({"on": "n[1-2]", "nodes": 1}, "g"),
    ({"on": "n[1-3]", "nodes": 2}, "h"), ({"nodes": 2}, "h"), ({"gpus": 1, "on": "n2"}, "h"),
    ({"on": "n[1-2]"}, None), ({"nodes": 3}, None)])
def test_a_waiting_request_goes_where_it_can_be_granted(site, size, pool):
    site.ok("pool.add", pool="g", nodes="n[1-3]", **SHAPE)
    assert ask(site, "all", project="geo", nodes=3, start="+1d")["ok"]
    ask(site, start="+1d", waitlist=True, **size)
    reply = site.ask("pool.split", pool="g", on="n[2-3]", into="h")
    assert reply["ok"] if pool else "bio/x" in reply["message"]
    assert site.ok("show", id="bio/x")["state"] == "waiting"
    site.ok("release", id="geo/all")
    shown = site.ok("show", id="bio/x")
    assert (shown["state"], shown["pool"]) == ("scheduled", pool or "g")
    site.run("verify")


def test_a_loan_goes_with_its_nodes(site):
    site.ok("pool.add", pool="g", nodes="n[1-2]", lending=True, **SHAPE)
    assert ask(site, "all", project="geo", nodes=2)["ok"]
    assert ask(site, op="lease", gpus=2, on="n2", preemptible=True)["ok"]
    site.now = "2027-03-01T01:00:00Z"
    before = ids_of(site, "x")
    site.ok("pool.split", pool="g", on="n2", into="h")
    shown = site.ok("show", id="bio/x")
    assert (shown["state"], shown["pool"]) == ("active", "h")
    assert before and ids_of(site, "x") == before
    assert ask(site, "job", "lease", pool="h", project="geo", nodes=1, duration="1h")["ok"]
    assert not ids_of(site, "x")
    site.run("verify")


@pytest.mark.parametrize("nodes", ["n1", "n2", "n3", "n[1-2]", "n[2-3]"])
@pytest.mark.parametrize("host", [
    {"op": "contract", "arrival": "+1d", "deadline": "+26h"},
    {"start": "+0h", "repeat": "FREQ=DAILY;COUNT=2"}], ids=["contract", "series"])
def test_a_split_keeps_a_booked_lease_with_its_reservation(site, host, nodes):
    site.ok("pool.add", pool="g", nodes="n[1-3]")
    ask(site, "first", project="geo", on="n1")
    assert ask(site, "host", nodes=1, **host)["ok"]
    assert ask(site, "job", "lease", nodes=1, start="+1d", reservation="bio/host")["ok"]
    site.ok("pool.split", pool="g", on=nodes, into="h")
    assert site.ok("show", id="bio/job")["pool"] == site.ok("show", id="bio/host")["pool"]
    assert site.ok("conflicts")["conflicts"] == site.ok("verify")["disagreements"] == []


def test_a_split_waits_for_a_contract_that_needs_the_nodes(site):
    follow(site)
    ask(site, op="contract", nodes=4, arrival="+1d", deadline="+2d")
    before = site.ok("list")
    assert "bio/x" in site.ask("pool.split", pool="g", on="g4", into="h")["message"]
    assert site.ok("list") == before and len(site.ok("pool.list")["pools"]) == 1


PROGRAM = f"""#!{sys.executable}
import json, pathlib, sys
path = pathlib.Path(sys.argv[0]).with_suffix(".json")
for line in sys.stdin:
    request, state = json.loads(line), json.loads(path.read_text())
    if request.pop("verb") != "observe":
        state["reservations"] = [each for each in state["reservations"]
                                 if each["name"] != request["name"]]
        state["reservations"] += [request] * ("cores" in request)
        path.write_text(json.dumps(state))
    print(json.dumps({{"ok": True, **state}}), flush=True)
"""


@pytest.mark.parametrize("holds", [["gpus", "memory"], []])
def test_a_program_is_told_of_gpus_and_memory_if_it_holds_them(site, holds):
    site.now = None
    program = site.folder / "scheduler"
    program.write_text(PROGRAM)
    program.chmod(0o755)
    node = {"cores": 8, "memory_mib": 8192, "gpus": 4, "gpu_model": "h100", "features": ["ib"]}
    program.with_suffix(".json").write_text(json.dumps({
        "cluster": "bed", "ahead": True, "holds": holds, "reservations": [],
        "nodes": [{"name": f"g{number}", **node} for number in (1, 2, 3)],
        "jobs": [{"id": "7", "project": "geo", "cores": {"g1": 2, "g2": 1},
                  "gpus": {"g1": 4, "g2": 3}, "memory_mib": {"g1": 512, "g2": 512}}]}))
    site.run("follow", "exec", program, "--once")
    pool, = site.ok("pool.list")["pools"]
    assert (pool["gpu_model"], pool["features"]) == ("h100", ["ib"])
    assert [site.ok("show", id=f"geo/{name}")["gpus"] for name in ("7", "7~2")] == [4, 3]
    assert ask(site, gpus=2, memory="3G", duration=HOUR)["placement"] == "g3"
    site.run("follow", "exec", program, "--once")
    made, = json.loads(program.with_suffix(".json").read_text())["reservations"]
    assert [made.get(key) for key in ("cores", "gpus", "memory_mib")] == (
        [{"g3": 4}, {"g3": 2}, {"g3": 3072}] if holds else [{"g3": 8}, None, None])
    assert site.ok("show", id="bio/x")["enforced"]
    assert site.run("follow", "exec", program, "--once").stdout == "nothing to change\n"
    site.run("follow", "exec", program, "--undo")
    assert json.loads(program.with_suffix(".json").read_text())["reservations"] == []


@pytest.mark.parametrize("nodes, pools", [
    (["gpu-1", "gpu-2", "gpu-3"], {"gpu": "gpu-1", "gpu-pool2": "gpu-2", "gpu-pool3": "gpu-3"}),
    (["login1", "login"], {"login-2": "login1", "login": "login"})])
def test_no_pool_is_named_like_a_node_of_another(site, nodes, pools):
    site.now = None
    program = site.folder / "scheduler"
    program.write_text(PROGRAM)
    program.chmod(0o755)
    program.with_suffix(".json").write_text(json.dumps({
        "cluster": "bed", "reservations": [], "jobs": [],
        "nodes": [{"name": name, "cores": cores} for cores, name in enumerate(nodes, 1)]}))
    site.run("follow", "exec", program, "--once")
    assert {pool["pool"]: pool["hosts"] for pool in site.ok("pool.list")["pools"]} == pools
