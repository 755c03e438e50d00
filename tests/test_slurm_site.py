"""The follower on a Slurm like a university's: with accounting, GPUs, partitions and licences."""

import json

import pytest

from slurm import Slurm, enforced, following, name_of, own, step, until

PARTITIONS = """PartitionName=gpu Nodes=n[01-03] Default=YES MaxTime=2-0
PartitionName=debug Nodes=n04 MaxTime=15
PartitionName=theirs Nodes=uv1 AllowAccounts=users MaxTime=2-0 MaxMemPerCPU=1000"""
CONF = """AccountingStorageTRES=gres/gpu,gres/gpu:a100,gres/gpu:v100
Licenses=matlab:10
PriorityType=priority/basic
"""
A100, V100, DEBUG = "n-a100", "n-v100", "n-debug"


@pytest.fixture(scope="module")
def sandbox(slurm_release):
    slurm = Slurm(slurm_release, "--accounting", conf=CONF, SANDBOX_GPUS="1",
                  SANDBOX_PARTITIONS=PARTITIONS)
    yield slurm
    slurm.close()


def book(site, pool, name, project="class", **fields):
    return site.ok("reserve", pool=pool, project=project, name=name, **{"duration": "2h", **fields})


def to_use(site, promise):
    """The options of its "To use" line."""
    shown = site.ok("show", id=promise)
    assert shown["enforced"], shown
    return shown["enforcement"]["submit"].split()[1:]


def gpus(count):
    return {"slots": count, "slot": {"cores": 1, "gpus": 1}}


def qos_table(slurm):
    rows = slurm.run("sacctmgr", "-nP", "show", "qos", "format=name,grptres").split()
    return dict(row.split("|") for row in rows)


def test_pools_follow_the_kinds_of_node(slurm, site):
    pools = {pool["pool"]: pool for pool in site.ok("pool.list")["pools"]}
    assert {name: (pool.get("hosts"), pool.get("gpu_model"),
                   [each["name"] for each in pool["scheduler"].get("partitions", [])])
            for name, pool in pools.items()} == {
        A100: ("n[01-02]", "a100", ["gpu"]), V100: ("n03", "v100", ["gpu"]),
        DEBUG: ("n04", "v100", ["debug"]), "uv": ("uv1", None, ["theirs"]),
        "matlab": (None, None, [])}
    assert step(site).stdout == "nothing to change\n"
    assert {item["project"]: item["members"] for item in site.ok("project.list")["projects"]} == {
        "class": ["games"], "users": ["daemon", "man"]}


def test_a_project_gets_only_nodes_that_it_can_use(slurm, site):
    for pool, words in (DEBUG, "ends them after 15m"), ("uv", "no partition that class may use"):
        refusal = site.ask("reserve", pool=pool, project="class", nodes=1, duration="2h")
        assert refusal["reason"] == "partition" and words in refusal["message"]
    book(site, DEBUG, "brief", nodes=1, duration="10m")
    book(site, "uv", "own", project="users", cores=4)
    book(site, "uv", "forced", cores=4, force=True)
    step(site)
    assert not site.ok("show", id="class/forced")["enforced"]
    slurm.start("games", *to_use(site, "class/brief"), "-t", 5)
    slurm.start("man", *to_use(site, "users/own"), "-n", 4)


def test_only_some_partitions_are_followed(sandbox, site):
    sandbox.reset()
    sandbox.site(site)
    sandbox.start("man", "-p", "theirs")
    assert "no partition 'gpo'" in step(site, "--partition", "gpo", status=3).stderr
    step(site, "--partition", "gpu")
    assert [pool["pool"] for pool in site.ok("pool.list")["pools"]] == ["matlab", A100, V100]
    assert site.ok("list")["promises"] == []


def test_outsiders_get_no_reserved_gpus(slurm, site):
    reply = book(site, A100, "train", **gpus(6))
    in_part = slurm.version >= "26.05"
    assert ("whole nodes" in " ".join(reply.get("warnings", []))) != in_part
    assert reply.get("nodes") == (None if in_part else 2)
    step(site)
    outsiders = [slurm.submit("man", "-w", node, gres) for node in ("n01", "n02")
                 for gres in ("--gres=gpu:3", "--gres=gpu:a100:3")]
    slurm.assert_waits(*outsiders)
    if in_part:
        slurm.start("man", "--gres=gpu:a100:2")
    options = to_use(site, "class/train")
    slurm.await_running(*(slurm.submit("games", *options, "--gres=gpu:1") for _ in range(6)))
    slurm.assert_waits(*outsiders)
    step(site)
    assert site.ok("conflicts")["conflicts"] == [] and to_use(site, "class/train")


def test_gpus_grow_and_shrink_under_their_jobs(slurm, site):
    if slurm.version < "26.05":
        pytest.skip("skipped: this Slurm holds GPUs only as whole nodes")
    outsider = slurm.start("man", "-w", "n01", "--gres=gpu:1")
    step(site)
    book(site, A100, "a", on="n01", **gpus(1))
    book(site, A100, "b", on="n01", **gpus(1))
    step(site)
    jobs = [slurm.start("games", *to_use(site, f"class/{name}"), "--gres=gpu:1") for name in "ab"]
    site.ok("update", id="class/a", slots=2)
    step(site)
    second = slurm.start("games", *to_use(site, "class/a"), "--gres=gpu:1")
    slurm.cancel(outsider, jobs[0])
    slurm.assert_waits(waiting := slurm.submit("man", "-w", "n01", "--gres=gpu:2"))
    site.ok("update", id="class/a", slots=1)
    step(site)
    slurm.await_running(waiting, second, jobs[1])
    # It gave up the GPU that was idle, so it is full.
    slurm.assert_waits(slurm.submit("games", *to_use(site, "class/a"), "--gres=gpu:1"))


def test_the_gpus_and_memory_of_jobs_are_not_promised(slurm, site):
    job = slurm.start("man", "-w", "n03", "--gres=gpu:3", "--mem=1500")
    slurm.start("man", "-p", "theirs", "-n", 200, "--mem-per-cpu=1000")
    step(site)
    assert site.ok("show", id=f"users/job-{job}")["slot"] == {"cores": 1, "memory": "1500M",
                                                              "gpus": 3}
    assert not site.ask("reserve", pool=V100, project="class", duration="1h", **gpus(2))["ok"]
    if slurm.version >= "26.05":
        slurm.run("scontrol", "create", "res", "ReservationName=theirs", "Nodes=n01", "CoreCnt=1",
                  "TRES=gres/gpu=3,gres/gpu:a100=3", "Users=man", "StartTime=now", "Duration=60")
        step(site)
        assert site.ok("show", id="theirs/theirs")["slot"]["gpus"] == 3


def test_memory_is_held_by_cores_or_by_whole_nodes(slurm, site):
    big = {"slots": 1, "slot": {"cores": 1, "memory": "6000M"}}
    assert book(site, V100, "whole", **big)["nodes"] == 1
    assert book(site, "uv", "part", project="users", **big)["slot"]["cores"] == 6
    step(site)
    slurm.assert_waits(slurm.submit("man", "-w", "n03", "--mem=4000"),
                       slurm.submit("daemon", "-p", "theirs", "--mem=251000"))
    slurm.start("games", *to_use(site, "class/whole"), "--mem=6000")
    slurm.start("man", *to_use(site, "users/part"), "--mem=6000")


def test_licences_are_booked_with_nodes(slurm, site):
    job = slurm.start("man", "-w", "n01", "-L", "matlab:3")
    step(site)
    assert not site.ask("reserve", pool="matlab", project="class", nodes=8, duration="1h")["ok"]
    site.ok("atomic", requests=[
        {"op": "reserve", "pool": pool, "project": "class", "name": "sim", "duration": "2h", **size}
        for pool, size in ((V100, {"cores": 2}), ("matlab", {"nodes": 4}))])
    book(site, "matlab", "alone", nodes=2)
    step(site)
    assert sorted(fields["Licenses"] for fields in own(slurm).values()) == ["matlab:2", "matlab:4"]
    slurm.assert_waits(outsider := slurm.submit("man", "-w", "n02", "-L", "matlab:2"))
    slurm.start("games", *to_use(site, "class/sim"), "-L", "matlab:4")
    alone = slurm.submit("games", *to_use(site, "class/alone"))
    with following(site):
        slurm.await_running(alone)
        enforced(site, "class/alone")
    slurm.assert_waits(outsider)
    step(site)
    assert site.ok("conflicts")["conflicts"] == []
    site.ok("update", id="class/sim", pool=V100, cores=3)
    step(site)
    assert own(slurm)[enforced(site, "class/sim")]["Licenses"] == "matlab:4"
    assert job in slurm.running()


def test_a_mixed_pool_is_sorted_out(sandbox, site):
    """As one is that was made when only the nodes' sizes told them apart."""
    sandbox.reset()
    sandbox.site(site)
    site.ok("pool.add", pool="n", nodes="n[01-04]", cores=8, memory="8000M", gpus=4)
    for name, nodes in ("first", 1), ("both", 2):
        book(site, "n", name, nodes=nodes)
    book(site, "n", "weekly", on="n03", start="+1d", repeat="FREQ=WEEKLY", note="kept")
    step(site)
    assert sorted((promise["id"], promise["pool"], promise["placement"], promise["enforced"])
                  for promise in site.ok("list")["promises"]) == [
        ("class/both", "n", "n02", True), ("class/both", V100, "n03", True),
        ("class/first", "n", "n01", True), ("class/weekly", V100, "n03", True)]
    assert own(sandbox)[name_of(site, "class/both")]["Nodes"] == "n[02-03]"
    assert step(site).stdout == "nothing to change\n"
    site.run("verify")


def test_a_share_binds_gpus_and_leaves_nothing_behind(slurm, site):
    before = qos_table(slurm)
    site.ok("policy.set", pool=A100, project="class", owns=1, qos="prio")
    refusal = site.ask("policy.set", pool=A100, project="users", owns=1, qos="prio")
    assert "class has the QoS prio" in refusal["message"]
    assert "under priority/basic" in step(site).stderr
    assert qos_table(slurm)["prio"] == "cpu=8,gres/gpu=4"
    until(lambda: "gres/gpu=4(" in slurm.run("scontrol", "-o", "show", "assoc_mgr", "qos=prio")
          and slurm.offer("games", "--test-only", "--qos", "prio").returncode == 0)
    within = slurm.start("games", "--qos", "prio", "-w", "n01", "--gres=gpu:4")
    beyond = slurm.submit("games", "--qos", "prio", "--gres=gpu:1")
    slurm.assert_waits(beyond)
    step(site)
    slurm.await_running(beyond)
    assert slurm.jobs()[beyond]["qos"] == "normal"

    site.ok("policy.remove", pool=A100, project="class")
    step(site)
    assert qos_table(slurm)["prio"] == "cpu=0" and within in slurm.running()
    slurm.cancel(within)
    until(lambda: step(site) and qos_table(slurm) == before, "the QoS's removal")


def test_a_qos_that_others_have_stays_theirs(slurm, site):
    slurm.run("sacctmgr", "-i", "add", "qos", "high", "GrpTRES=cpu=99")
    slurm.run("sacctmgr", "-i", "modify", "account", "users", "set", "qos+=high")
    site.ok("policy.set", pool=A100, project="class", owns=1, qos="high")
    step(site)
    until(lambda: slurm.offer("games", "--test-only", "--qos", "high").returncode == 0)
    owners = slurm.start("games", "--qos", "high")
    theirs = slurm.submit("man", "--qos", "high", "--hold")
    site.ok("policy.remove", pool=A100, project="class")
    step(site)
    assert (qos_table(slurm)["high"], slurm.jobs()[theirs]["qos"]) == ("cpu=99", "high")
    slurm.cancel(owners)
    until(lambda: step(site) and "high-reserved" not in qos_table(slurm), "the companion's removal")
    assert slurm.jobs()[theirs]["qos"] == "high"
    slurm.cancel(theirs)
    slurm.run("sacctmgr", "-i", "delete", "qos", "high")


def test_gpus_that_are_not_held_are_not_enforced_beside_licences(slurm, site):
    if slurm.version >= "26.05":
        pytest.skip("skipped: this Slurm holds GPUs on part of a node")
    book(site, "matlab", "sim", nodes=1)
    book(site, A100, "sim", start="+1h", force=True, **gpus(1))
    step(site)
    assert {promise["pool"]: promise["enforced"] for promise in site.ok("list")["promises"]} == {
        "matlab": True, A100: False}


def test_borrowers_are_metered_apart(slurm, site):
    site.ok("pool.set", pool=V100, lending=True)
    book(site, V100, "lab", nodes=1)
    with following(site):
        name = enforced(site, "class/lab")
        options = "--comment=preemptible", "-w", "n03"
        licensed = slurm.submit("man", *options, "-L", "matlab:1")
        done, requeued = (slurm.start("man", *options, "--gres=gpu:2") for _ in "12")
        slurm.assert_waits(licensed)
        until(lambda: slurm.run("squeue", "-hj", requeued, "-o", "%M").strip() > "0:01")
        slurm.cancel(done)
        slurm.start("games", "--reservation", name, "-n", 8)
    until(lambda: "REQUEUED" in slurm.run("sacct", "-XDnj", requeued, "-o", "State"))
    step(site)
    rows = site.ok("usage", project="users", by="promise")["rows"]
    # The cluster's accounting has the jobs of earlier tests too.
    rows = [row for row in rows if row["pool"] == V100
            and int(row["id"].split("-")[1]) >= int(licensed)]
    assert sorted(row["id"] for row in rows) == sorted(
        f"users/job-{job}" for job in (done, requeued))
    for row in rows:
        assert row["charged"] == 0 and row["borrowed_gpu_hours"] > row["borrowed"] > 0


def test_checking_and_undoing(slurm, site):
    slurm.run("sacctmgr", "-i", "add", "qos", "old", "Priority=7", "GrpTRES=cpu=99")

    def state():
        return qos_table(slurm), slurm.run("sacctmgr", "-nP", "show", "assoc", "format=user,qos")

    before = state()
    site.ok("policy.set", pool=V100, project="class", owns=1, qos="old")
    findings = [json.loads(line)["message"] for line in
                site.run("follow", "slurm", "--check", "--json", status=1).stdout.splitlines()]
    for line in "PriorityType=priority/multifactor", "PartitionName=gpu ... MaxMemPerCPU=1000":
        assert [finding for finding in findings if f"set {line}" in finding]
    assert not [finding for finding in findings if "theirs" in finding or "MaxTime" in finding]
    assert state() == before
    book(site, V100, "tied", nodes=1)
    book(site, A100, "plain", cores=2)
    warnings = step(site).stderr
    assert all(finding in warnings for finding in findings)
    until(lambda: slurm.offer("games", "--test-only", *to_use(site, "class/tied")).returncode == 0)
    tied = slurm.start("games", *to_use(site, "class/tied"))
    step(site)
    site.run("extend-job", tied, "10m")
    plain = [slurm.submit("games", *to_use(site, "class/plain"), "-n", 2) for _ in "12"]
    slurm.await_running(plain[0])
    slurm.run("scontrol", "create", "res", "ReservationName=theirs", "Nodes=n04", "Users=man",
              "StartTime=now", "Duration=60")

    def holds():
        return {name: (fields["Nodes"], fields["EndTime"], fields["Accounts"])
                for name, fields in slurm.reservations().items()}

    made = holds(), state()
    assert "would remove" in site.run("follow", "slurm", "--undo", "--dry-run").stdout
    assert (holds(), state()) == made and to_use(site, "class/plain")
    assert "undo again" in site.run("follow", "slurm", "--undo").stderr
    slurm.await_running(tied, *plain)
    assert not own(slurm) and "theirs" in slurm.reservations()
    assert not site.ok("show", id="class/plain")["enforced"]
    slurm.cancel(tied)
    until(lambda: site.run("follow", "slurm", "--undo") and state() == before, "undoing the QoS")
    assert list(slurm.reservations()) == ["theirs"]
    slurm.run("sacctmgr", "-i", "delete", "qos", "old")
