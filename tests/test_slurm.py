"""The follower against a real Slurm, with real jobs."""

import contextlib
import json
import re
import shlex
import time

import pytest

from harness import DAY, HOUR, ROOT, seconds
from serving import Server
from slurm import (NODES, assert_matches_plan, enforced, following, name_of, numbers, own, reserve,
                   step, until, wrapping)


def test_a_dry_run_and_then_the_first_step(sandbox, site):
    sandbox.reset()
    sandbox.site(site)
    job = sandbox.start("man", "-A", "bio", "-w", "n01,n02", "-n", 12)
    plan = site.run("follow", "slurm", "--dry-run").stdout
    assert "would add n[01-04] to the pool n" in plan and "would record in n: 1 job" in plan
    assert not site.db.exists()
    assert site.ok("pool.list")["pools"] == []
    assert site.run("follow", "slurm", "--dry-run").stdout == plan
    assert step(site).stdout == plan.replace("would ", "")
    assert [(pool["pool"], pool["hosts"], pool["cores"], pool["cluster"])
            for pool in site.ok("pool.list")["pools"]] == [
        ("n", "n[01-04]", 8, "sandbox"), ("uv", "uv1", 256, "sandbox")]
    lease = site.ok("show", id=f"bio/job-{job}")
    assert (lease["per_node"], lease["core_ids"]) == ("n01:8,n02:4", {"n01": "0-7", "n02": "0-3"})
    assert seconds(lease["end"]) == int(sandbox.jobs()[job]["end"])
    assert step(site).stdout == "nothing to change\n"

    reserve(site, "n", "lab", nodes=2)
    assert "would create" in site.run("follow", "slurm", "--dry-run").stdout
    assert not sandbox.reservations() and not site.ok("show", id="class/lab")["enforced"]
    refusal = site.ask("lease", pool="n", project="a", nodes=1, duration="1h")
    assert refusal["reason"] == "followed" and "'reserve'" in refusal["message"]
    site.ok("project.set", project="bio", members=["man"])
    assert site.ask("release", id=lease["id"], **{"as": "man"})["error"] == "denied"
    sandbox.cancel(job)
    step(site)
    assert site.ok("show", id=lease["id"])["state"] == "ended"


def test_first_available_cores_then_growing_and_shrinking(slurm, site):
    sizes = [6, 8, 6, 12, 220]
    busy = [slurm.start("man", "-N1", "-w", "uv1", "-n", size) for size in sizes]
    waiting = [slurm.submit("daemon", "-N1", "-w", "uv1", "-n", 5, "-t", limit)
               for limit in (1, 30, 1)]
    freed = set(range(256)).difference(*map(slurm.cores_of, busy))
    step(site)
    assert site.ask("reserve", pool="uv", project="class", cores=24, duration="2h")["reason"]

    def holds(cores):
        until(lambda: own(slurm).get(name, {}).get("CoreCnt") == str(cores)
              and not any("~" in other and "fence" not in other for other in own(slurm)),
              f"holding {cores} cores")

    with following(site):
        reserve(site, "uv", "ticket", cores=24, first_available=True)
        until(lambda: "reservation" in site.ok("show", id="class/ticket")["enforcement"])
        name = name_of(site, "class/ticket")
        holds(4)
        first = slurm.start("games", "--reservation", name, "-n", 3)
        wide = slurm.submit("games", "--reservation", name, "-n", 21)
        for job, size in zip(busy[:3], sizes):
            assert not site.ok("show", id="class/ticket")["enforced"]
            assert not slurm.running() & set(waiting)
            freed |= slurm.cores_of(job)
            slurm.cancel(job)
            holds(len(freed))
        assert enforced(site, "class/ticket") == name
        slurm.await_running(first, wide)
        assert slurm.cores_of(first) | slurm.cores_of(wide) == freed and len(freed) == 24
        until(lambda: list(own(slurm)) == [name], "the fence's end")
        shown = site.ok("show", id="class/ticket")
        ids = numbers(shown["core_ids"]["uv1"]) if "core_ids" in shown else set()
        assert ids <= freed and (ids == freed) != ("core_ids_unverified" in shown)

        site.ok("update", id="class/ticket", cores=30)
        until(lambda: any("fence" in other for other in own(slurm)))
        slurm.cancel(busy[3])
        holds(30)
        until(lambda: len(slurm.running() & set(waiting)) == 1, "an outsider on the other six")
        last = slurm.start("games", "--reservation", name, "-n", 6)

        slurm.cancel(wide)
        site.ok("update", id="class/ticket", cores=9)
        holds(9)
        until(lambda: all(job["state"] != "PENDING" for job in slurm.jobs().values()))
        assert {slurm.jobs()[job]["reservation"] for job in (first, last)} == {name}
        # It gave up only idle cores, so it is full.
        assert slurm.attempt("srun", "--reservation", name, "-I", "true", user="games").returncode


def test_two_exclusive_standing_reservations(slurm, site):
    def standing(user):
        return site.run("reserve", "n", "--project", user, "--name", "mine", "--nodes", "1", "--on",
                        "n[01-02]", "--end", "never", "--users", user, "--wait", "2m",
                        status=int(user == "daemon")).stdout

    with following(site):
        options = {user: re.search(r"To use: +sbatch (--reservation=\S+)\n", standing(user))[1]
                   for user in ("games", "man")}
        assert standing("daemon").startswith("Refused")
    jobs = {user: slurm.start(user, option) for user, option in options.items()}
    assert [slurm.jobs()[job]["nodes"] for job in jobs.values()] == ["n01", "n02"]
    assert "Access denied" in slurm.offer("man", options["games"]).stderr
    inside, outside = (slurm.submit("daemon", "-w", node) for node in ("n01", "n03"))
    slurm.await_running(outside)
    assert inside not in slurm.running()
    step(site)
    assert site.ok("show", id=f"games/job-{jobs['games']}")["reservation"] == "games/mine"


def test_a_calendar_on_which_node_counts_fail(slurm, site):
    noon = int(time.time()) + 10 * HOUR
    calendar = [(1, 0, 1), (1, 4, 5), (1, 0, 3), (1, 2, 5), (2, 0, 5)]
    calendar = [(nodes, noon + start * HOUR, noon + end * HOUR) for nodes, start, end in calendar]
    slurm.run("scontrol", "create", "res", "ReservationName=big", "Nodes=uv1", "Users=root",
              "StartTime=now", "Duration=3-0")
    for number, (nodes, start, end) in enumerate(calendar):
        slurm.attempt("scontrol", "create", "res", f"ReservationName=r{number}", "Users=games",
                      f"NodeCnt={nodes}", f"StartTime=uts{start}", f"EndTime=uts{end}")
    granted = sum(int(fields["NodeCnt"]) for fields in slurm.reservations().values()) - 1
    assert granted < sum(nodes for nodes, _, _ in calendar)
    slurm.reset()
    # One at a time, so that the earlier ones are in Slurm when they have to move.
    for number, (nodes, start, end) in enumerate(calendar):
        site.ok("reserve", pool="n", project="p", name=f"r{number}", nodes=nodes, start=start,
                end=end)
        step(site)
        assert_matches_plan(slurm, site)


def test_exchanging_nodes_opens_none(slurm, site):
    reserve(site, "n", "a", on="n01")
    reserve(site, "n", "b", on="n02", user="man")
    step(site)
    names = [name_of(site, f"class/{name}") for name in "ab"]
    outsiders = [slurm.submit("daemon", "-w", node, "-t", 1) for node in NODES[:2]]
    inside = [slurm.submit(user, "--reservation", name, "--begin=now+1hour")
              for user, name in zip(("games", "man"), names)]
    for name, node in ("a", "n03"), ("b", "n01"), ("a", "n02"):
        site.ok("update", id=f"class/{name}", on=node)
    # Each of Slurm's commands is followed by a look at what is covered.
    log = site.folder / "seen"
    step(site, env=wrapping(site, "scontrol", f"""scontrol "$@" || exit
echo $(scontrol -o show res | grep -o ' Nodes=[^ ]*') >>{log}"""))
    seen = log.read_text().splitlines()
    assert len(seen) > 8
    assert all("n[01-02]" in line or ("n01" in line and "n02" in line) for line in seen)
    assert_matches_plan(slurm, site)
    assert [slurm.jobs()[job]["reservation"] for job in inside] == names
    assert not slurm.running() & set(outsiders)


def test_facts_are_recorded_whatever_they_break(slurm, site):
    reserve(site, "n", "pinned", on="n03")
    site.ok("reserve", pool="n", project="bio", name="any", nodes=1, start="+1h", duration="1h")
    for settings in (("theirs", "Nodes=n01", "Accounts=phys"),
                     ("nightly", "Nodes=uv1", "CoreCnt=5", "Users=daemon", "Flags=DAILY")):
        slurm.run("scontrol", "create", "res", f"ReservationName={settings[0]}", *settings[1:],
                  "StartTime=now", "Duration=180")
    slurm.run("scontrol", "update", "NodeName=n03", "State=DRAIN", "Reason=fan\nNodeName=")
    forged = "x\nJobId=1  Nodes=uv1 CPU_IDs=0-99 \n1|2|RUNNING|"
    job = slurm.start("man", "-A", forged, "-J", forged, "-N1", "-w", "uv1", "-n", 2)
    site.env["SQUEUE_USERS"] = "games"
    step(site)
    assert site.ok("show", id="phys/theirs")["on"] == "n01"
    nightly = site.ok("show", id="nightly/nightly")
    assert (nightly["cores"], nightly["repeat"]) == (5, "FREQ=DAILY")
    assert site.ok("show", id=f"man/job-{job}")["cores"] == 2
    assert site.ok("show", id="bio/any")["placement"] == "n02"
    assert site.ok("show", id="site/sync-down")["on"] == "n03"
    assert not site.ok("show", id="class/pinned")["whole"]
    assert step(site).stdout == "nothing to change\n"

    slurm.run("scontrol", "update", "ReservationName=theirs", "Nodes=n04")
    slurm.run("scontrol", "delete", "ReservationName=nightly")
    slurm.run("scontrol", "update", "NodeName=n03", "State=RESUME")
    step(site)
    assert site.ok("show", id="phys/theirs")["on"] == "n04"
    assert site.ok("show", id="nightly/nightly")["state"] == "ended"
    assert site.ok("show", id="class/pinned")["whole"]
    assert_matches_plan(slurm, site)


def test_series_contracts_outages_and_several_pools(slurm, site):
    reserve(site, "n", "weekly", nodes=1, start="+1h", repeat="FREQ=WEEKLY")
    site.ok("contract", pool="n", project="bi", name="etl", nodes=6, gang=3, duration="1h",
            arrival="+1d", deadline="+26h")
    site.ok("outage", pool="n", name="rack", on="n04", start="+3d", duration="1h")
    reserve(site, "n", "both", nodes=1)
    reserve(site, "uv", "both", cores=3, duration="1h")
    reserve(site, "n", "odd, Users=root Flags=MAINT", nodes=1, project="-x @y")
    reserve(site, "n", "mixed", cores=2, user="daemon", groups=["games"])
    reserve(site, "n", "unknown", cores=1, user="no-such-user")
    reserve(site, "n", "most", cores=1, users=["no-such-user", "games", "daemon,man"])
    reserve(site, "n", "sly", cores=1, user="-games,man")
    assert "class/unknown is not enforced: Slurm doesn't know the user" in step(site).stderr
    found = {name.split(".", 1)[1]: fields for name, fields in own(slurm).items()}
    weekly = sorted(int(fields["StartTime"]) for name, fields in found.items() if "weekly" in name)
    assert weekly[:2] == [seconds(occurrence["start"]) for occurrence in
                          site.ok("show", id="class/weekly", duration="14d")["occurrences"]]
    assert sorted((int(fields["StartTime"]), int(fields["NodeCnt"]))
                  for name, fields in found.items() if name.startswith("bi.etl")) == [
        (seconds(wave["start"]), wave["count"]) for wave in site.ok("show", id="bi/etl")["plan"]]
    assert "MAINT" in found["site.rack"]["Flags"]
    assert (found["class.both"]["NodeCnt"], found["class.both"]["CoreCnt"]) == ("2", "11")
    assert found["class.mixed"]["Users"] == "daemon,games"
    odd = own(slurm)[name_of(site, "-x @y/odd, Users=root Flags=MAINT")]
    assert odd["Users"] == "games" and "MAINT" not in odd["Flags"]
    for name, users, reason in (("most", "games", "know the user 'daemon,man' and 1 more"),
                                ("unknown", "root", "know the user 'no-such-user'"),
                                ("sly", "root", "can't be among the users")):
        shown = site.ok("show", id=f"class/{name}")
        assert found[f"class.{name}"]["Users"] == users and reason in shown["enforcement"]["reason"]
        assert shown["enforced"] == ("submit" in shown["enforcement"]) == (name == "most")
    assert step(site).stdout == "nothing to change\n"
    for promise in {promise["id"] for promise in site.ok("list")["promises"]}:
        site.ok("release", id=promise)
    step(site)
    assert not slurm.reservations()


def test_later_cores_make_way(slurm, site):
    """Slurm gives the later one the idle cores, which are the only ones that the other can have."""
    first, second = (slurm.start("man", "-N1", "-w", "n01", "-n", 4) for _ in range(2))
    slurm.cancel(first)
    step(site)
    reserve(site, "n", "later", on="n01", cores=4, start=int(slurm.jobs()[second]["end"]))
    step(site)
    reserve(site, "n", "sooner", on="n01", cores=4)
    step(site)
    assert_matches_plan(slurm, site)
    slurm.start("games", "--reservation", name_of(site, "class/sooner"), "-n", 4)
    cores = until(lambda: [numbers(fields["CoreIDs"]) for fields in own(slurm).values()]
                  if all("CoreIDs" in fields for fields in own(slurm).values()) else None)
    assert not cores[0] & cores[1]


def test_two_promises_never_get_the_same_cores(slurm, site):
    """Slurm gives x and y different halves of the node, so c finds no half that both leave."""
    start = int(time.time()) + 12
    for name, first, last in ("x", 0, 1), ("z", 1, 2), ("y", 1, 2):
        reserve(site, "n", name, on="n01", cores=4, start=start + first * HOUR,
                duration=(last - first) * HOUR)
        step(site)
    site.ok("release", id="class/z")
    reserve(site, "n", "c", on="n01", cores=4, start=start)
    with following(site):
        names = {name: enforced(site, f"class/{name}") for name in "xyc"}
        outsider = slurm.submit("daemon", "-w", "n01")
        jobs = [slurm.submit("games", "--reservation", names[name], "-n", 4) for name in "xc"]
        slurm.await_running(*jobs)
    assert not slurm.cores_of(jobs[0]) & slurm.cores_of(jobs[1])
    slurm.assert_waits(outsider)
    assert_matches_plan(slurm, site)


def test_cores_that_were_given_twice_are_picked_again(slurm, site):
    """As a follower that didn't read them back could have left them."""
    for name in "ab":
        reserve(site, "n", name, on="n01", cores=4)
    step(site)
    name = name_of(site, "class/b")
    end = own(slurm)[name]["EndTime"]
    slurm.run("scontrol", "delete", f"ReservationName={name}")
    slurm.run("scontrol", "create", f"ReservationName={name}", "Nodes=n01", "CoreCnt=4",
              "Users=games", "StartTime=now+2days", "Duration=5", "Flags=NO_HOLD_JOBS_AFTER_END")
    slurm.run("scontrol", "update", f"ReservationName={name}", "Flags+=IGNORE_JOBS,OVERLAP",
              "StartTime=now", f"EndTime=uts{end}")
    until(lambda: [fields.get("CoreIDs") for fields in own(slurm).values()] == ["0-3", "0-3"])
    step(site)
    slurm.await_running(*(slurm.submit("games", "--reservation", each, "-n", 4)
                          for each in own(slurm)))
    assert_matches_plan(slurm, site)


@pytest.mark.parametrize("shares", ["n01:3,n02:5", "n01:8,n02:4", "n01:2,n02:2"])
def test_cores_on_several_nodes(slurm, site, shares):
    counts = [int(share.split(":")[1]) for share in shares.split(",")]
    reserve(site, "n", "wide", per_node=shares)
    step(site)
    assert_matches_plan(slurm, site)
    outsider = slurm.submit("daemon", "-w", "n02", "-N1", "-n", 9 - counts[1])
    job = slurm.start("games", "--reservation", name_of(site, "class/wide"), "-n", sum(counts))
    slurm.assert_waits(outsider)
    step(site)
    lease = site.ok("show", id=f"games/job-{job}")
    assert [len(numbers(ids)) for ids in lease["core_ids"].values()] == counts


def test_a_shorter_list_holds_up_nothing(slurm, site):
    reserve(site, "n", "lab", on="n01", users=["games", "daemon"])
    step(site)
    name = name_of(site, "class/lab")
    job = slurm.start("daemon", "--reservation", name)
    site.ok("update", id="class/lab", on="n[01-02]", users=["games"])
    step(site)
    assert (own(slurm)[name]["Nodes"], own(slurm)[name]["Users"]) == ("n[01-02]", "games")
    assert job in slurm.running() and slurm.offer("daemon", "--reservation", name).returncode


def test_what_only_newer_versions_have(slurm, site):
    if slurm.version < "23.02":
        pytest.skip("skipped: this Slurm has no comments")
    slurm.run("scontrol", "create", "res", "ReservationName=theirs", "Nodes=n04", "Users=man",
              "StartTime=now", "Duration=60", "Comment=fan Users=x\nticket 12\nReservationName=")
    reserve(site, "n", "lab", nodes=1, users=["games", "nobody"])
    step(site)
    assert site.ok("show", id="theirs/theirs")["users"] == ["man"]
    assert_matches_plan(slurm, site)
    made = own(slurm)
    if slurm.version >= "25.11":
        assert "'nobody'" in site.ok("show", id="class/lab")["enforcement"]["reason"]
        slurm.run("scontrol", "update", f"ReservationName={name_of(site, 'class/lab')}",
                  "AllowedPartitions=all")
        assert "change" in step(site).stdout
        assert [fields["AllowedPartitions"] for fields in own(slurm).values()] == ["(null)"]
        assert own(slurm).keys() == made.keys()


def test_a_promise_is_not_enforced_while_something_is_in_its_way(slurm, site):
    def state(name):
        step(site)
        shown = site.ok("show", id=f"class/{name}")
        return shown["enforced"], shown["enforcement"].get("reason")

    job = slurm.start("man", "-w", "n01")
    reserve(site, "n", "busy", on="n01", force=True)
    reserve(site, "n", "down", on="n02", cores=2)
    held, reason = state("busy")
    assert not held and reason.startswith(f"job {job} is on its nodes until")
    slurm.cancel(job)
    slurm.run("scontrol", "update", "NodeName=n02", "State=DRAIN", "Reason=fan")
    assert state("busy") == (True, None)
    assert state("down") == (False, "n02 is out of service")
    reserve(site, "n", "starved", on="n03", cores=2)
    assert state("starved") == (True, None)
    slurm.start("man", "-w", "n03", "--mem=8000")
    assert state("starved") == (False, "other jobs have some of its memory on n03")
    slurm.run("scontrol", "create", "res", "ReservationName=power", "Nodes=n01", "Users=root",
              "StartTime=now+1hour", "Duration=10", "Flags=MAINT")
    assert state("busy") == (False, "power has some of its nodes for maintenance")


def test_a_job_without_a_limit_is_given_one(slurm, site):
    job = slurm.start("man", "-N1", "-w", "n01", "-t", "UNLIMITED")
    step(site)
    assert 0 <= seconds(site.ok("show", id=f"man/job-{job}")["end"]) - time.time() - 7 * DAY <= HOUR
    reserve(site, "n", "far", on="n01", start="+9d")
    step(site)
    shown = site.ok("show", id="class/far")
    assert shown["enforced"] and "has no time limit" in shown["enforcement"]["reason"]
    assert "class/far is not enforced" in step(site, "--assume-limit", "10d").stderr
    assert not site.ok("show", id="class/far")["enforced"] and site.ok("conflicts")["conflicts"]


def test_an_outage_of_a_whole_pool(slurm, site):
    site.ok("outage", pool="n", name="power", nodes=4, start="+10m", duration="1h")
    step(site)
    assert own(slurm)[enforced(site, "site/power")]["Nodes"] == "n[01-04]"
    slurm.assert_waits(*(slurm.submit("man", "-w", node) for node in NODES))


def test_a_weekly_class_has_one_command(slurm, site):
    reserve(site, "n", "weekly", on="n01", repeat="FREQ=WEEKLY")
    step(site)
    words = site.run("use", "class/weekly").stdout.split()
    job = slurm.run(*words, "--parsable", "-o", "/dev/null", "--wrap", "sleep 900", user="games")
    slurm.await_running(job.strip())


def test_idle_nodes_are_lent_and_taken_back(slurm, site):
    site.ok("pool.set", pool="n", lending=True)
    reserve(site, "n", "lab", on="n[01-02]")
    reserve(site, "n", "private", on="n03", lend=False)
    with following(site):
        name = enforced(site, "class/lab")
        enforced(site, "class/private")
        borrowers = [slurm.submit("man", "--comment=preemptible", "-w", node, "-n", 8, *options)
                     for node, *options in (["n01"], ["n02", "--no-requeue"])]
        slurm.await_running(*borrowers)
        others = [slurm.submit("man", "--comment=preemptible", "-w", "n03"),
                  slurm.submit("daemon", "-w", "n01")]
        slurm.assert_waits(*others)
        assert site.ok("conflicts")["conflicts"] == [] and enforced(site, "class/lab")
        slurm.start("games", "--reservation", name, "-n", 16)
    assert slurm.jobs()[borrowers[0]]["state"] == "PENDING" and borrowers[1] not in slurm.jobs()
    assert not slurm.running() & set(others)
    assert_matches_plan(slurm, site)


def test_jobs_at_the_end(slurm, site):
    names, jobs = {}, {}
    for name in "moved", "left", "due":
        reserve(site, "n", name, nodes=1)
    step(site)
    for name in "moved", "left", "due":
        names[name] = name_of(site, f"class/{name}")
        jobs[name] = [slurm.submit("games", "--reservation", names[name], "-n", 8) for _ in "12"]
    slurm.await_running(*(pair[0] for pair in jobs.values()))
    site.ok("release", id="class/moved")
    site.ok("update", id="class/due", end="+20m")
    step(site, "--interval", "30m")
    site.ok("release", id="class/left")
    step(site, "--on-end", "leave")
    assert names["moved"] not in own(slurm)
    assert int(own(slurm).get(names["left"], {"EndTime": 0})["EndTime"]) <= time.time() + 1
    slurm.await_running(*jobs["moved"], *jobs["due"], jobs["left"][1])
    now = slurm.jobs()
    left = now.pop(jobs["left"][0], {})
    assert left.get("state") != "RUNNING" or left["reservation"] == names["left"]
    assert {job["reservation"] for job in now.values()} == {"(null)"}


def test_extending_a_job(slurm, site):
    job = slurm.start("man", "-N1", "-w", "n01", "-n", 8)
    end = int(slurm.jobs()[job]["end"])
    reserve(site, "n", "next", on="n01", start=end + HOUR)
    refusal = site.run("extend-job", job, "61m", status=1).stdout
    assert "class/next" in refusal and f"extend-job {job} 1h\n" in refusal
    site.run("extend-job", job, "1h", "--dry-run")
    assert int(slurm.jobs()[job]["end"]) == end
    reply = json.loads(site.run("extend-job", job, "1h", "--json").stdout)
    assert seconds(reply["end"]) == int(slurm.jobs()[job]["end"]) == end + HOUR
    assert "no running job" in site.run("extend-job", f"{job} TimeLimit=9", "1h", status=2).stderr


def test_cores_step_aside_for_a_job_that_is_extended(slurm, site):
    job = slurm.start("man", "-N1", "-w", "n01", "-n", 4)
    step(site)
    reserve(site, "n", "next", on="n01", cores=4, start=int(slurm.jobs()[job]["end"]))
    step(site)
    site.run("extend-job", job, "1h")
    assert "change" in step(site).stdout
    assert_matches_plan(slurm, site)
    ids = until(lambda: own(slurm)[name_of(site, "class/next")].get("CoreIDs"))
    assert not numbers(ids) & slurm.cores_of(job)


def test_a_name_that_is_used_again_later_gets_the_same_cores(slurm, site):
    reserve(site, "n", "again", on="n01", cores=6)
    step(site)
    site.ok("release", id="class/again")
    reserve(site, "n", "again", on="n01", cores=6, start="+1h")
    step(site)
    assert_matches_plan(slurm, site)


def test_uneven_cores_keep_their_jobs_as_they_grow(slurm, site):
    """Each step is a new process, and comes before Slurm has listed the cores."""
    reserve(site, "n", "uneven", per_node="n01:7,n02:1")
    step(site)
    job = slurm.submit("games", "--reservation", name_of(site, "class/uneven"), "-N1", "-n", 7)
    for shares in "n01:7,n02:2", "n01:7,n02:3,n03:1":
        site.ok("update", id="class/uneven", per_node=shares)
        step(site)
        assert_matches_plan(slurm, site)
    slurm.await_running(job)
    assert slurm.jobs()[job]["nodes"] == "n01"


def test_through_a_server(slurm, site):
    with Server(site) as server:
        client = slurm.site(server.client(server.admin))
        with following(client):
            reply = client.run("reserve", "n", "--project", "class", "--nodes", "2", "--duration",
                               "1h", "--wait", "2m", "--json")
            assert "already has a follower" in client.run("follow", "slurm", status=2).stderr
        assert json.loads(reply.stdout)["enforcement"]["submit"].endswith(" --account=class")
        member = slurm.site(server.client(server.token("games")))
        assert "only an admin" in member.run("follow", "slurm", status=2).stderr
    assert_matches_plan(slurm, site)


@pytest.mark.parametrize("settings, outsiders, kept", [
    ("DefMemPerNode=8000", 1, False),
    ("DefMemPerCPU=1000", 6, True),
    ("DefMemPerCPU=1200", 6, False),
    ("DefMemPerCPU=1000 OverSubscribe=FORCE:2", 8, False),
    ("DefMemPerNode=2000 MaxMemPerCPU=1000", 3, True),
])
def test_cores_are_enforced_only_where_default_memory_leaves_them_usable(slurm, site, settings,
                                                                         outsiders, kept):
    """The outsiders' jobs are as many as start on the node, which has 8 cores and 8000M."""
    reserve(site, "n", "part", on="n01", cores=2)
    reserve(site, "n", "whole", on="n02", nodes=1)
    slurm.run("scontrol", "update", "PartitionName=all", *settings.split())
    try:
        step(site)
        shown = site.ok("show", id="class/part")
        assert shown["enforced"] == kept and site.ok("show", id="class/whole")["enforced"]
        assert kept or "by default" in shown["enforcement"]["reason"]
        slurm.await_running(*(slurm.submit("man", "-w", "n01") for _ in range(outsiders)))
        job = slurm.submit("games", "--reservation", name_of(site, "class/part"))
        (slurm.await_running if kept else slurm.assert_waits)(job)
        slurm.cancel(*slurm.jobs())
    finally:
        slurm.run("scontrol", "update", "PartitionName=all", "DefMemPerNode=0", "MaxMemPerNode=0",
                  "OverSubscribe=NO")
    step(site)
    assert site.ok("show", id="class/part")["enforced"]


def test_the_commands_of_the_guide(sandbox, site):
    guide = (ROOT / "docs" / "guides" / "slurm.md").read_text()
    shown = re.search(r"```text\n(.*?)```", guide, re.S)[1]
    sandbox.reset()
    sandbox.site(site)
    script = site.folder / "job.sh"
    script.write_text("#!/bin/sh\n#SBATCH -o /dev/null\nexec sleep 900\n")
    real = {"job.sh": str(script)}
    with contextlib.ExitStack() as stack:
        for line in "".join(re.findall(r"```sh\n(.*?)```", guide, re.S)).splitlines():
            for example, value in real.items():
                line = line.replace(example, value)
            program, *words = shlex.split(line, comments=True)
            if words == ["follow", "slurm"]:
                stack.enter_context(following(site))
                until(lambda: [pool for pool in site.ok("pool.list")["pools"] if "cluster" in pool])
            elif "--check" in words:
                assert "MaxTime" in site.run(*words, status=1).stderr
            elif program == "sbatch":
                real["4711"] = sandbox.run(program, *words).split()[-1]
                sandbox.await_running(real["4711"])
            elif (output := site.run(*words).stdout).startswith("Reserved"):
                real["em4f2a1"] = re.search(r"em[0-9a-f]{5}", output)[0]
                assert output.split("\n")[1:] == shown.replace("hpc", "sandbox").replace(
                    "em4f2a1", real["em4f2a1"]).split("\n")[1:]
    assert sandbox.run("squeue", "-h", "-o", "%v %l") == f"{real['em4f2a1']}.class.lab 1:30:00\n"
