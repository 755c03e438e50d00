"""Shares, ties and metering, against a real Slurm with accounting."""

import itertools
import re

import pytest

from slurm import Slurm, name_of, own, step, until

NUMBERS = itertools.count()


@pytest.fixture(scope="module")
def sandbox(slurm_release):
    slurm = Slurm(slurm_release, "--accounting")
    yield slurm
    slurm.close()


def limit_of(slurm, qos):
    return slurm.run("sacctmgr", "-n", "-P", "show", "qos", qos, "format=grptres").strip()


def await_qos(slurm, user, qos):
    """slurmctld hears of a change to accounting a moment later."""
    until(lambda: slurm.offer(user, "--test-only", "--qos", qos).returncode == 0)


def await_limit(slurm, qos, cpus):
    assert limit_of(slurm, qos) == f"cpu={cpus}"
    until(lambda: f"GrpTRES=cpu={cpus}(" in
          slurm.run("scontrol", "-o", "show", "assoc_mgr", "flags=qos", f"qos={qos}"))


@pytest.fixture
def qos(slurm, site):
    """A name that no other test has used, for the QoS of class's share of one node."""
    name = f"prio{next(NUMBERS)}"
    site.ok("policy.set", pool="n", project="class", owns=1, qos=name, normal_qos="normal")
    return name


def await_share(slurm, site, qos):
    step(site)
    await_qos(slurm, "games", qos)
    await_limit(slurm, qos, 8)


def test_jobs_between_steps_are_metered(slurm, site):
    seen = slurm.start("man", "-n", 2)
    step(site)
    brief = slurm.submit("man", "-n", 5, "-N1", "-w", "uv1", "--wrap", "sleep 1")
    until(lambda: brief not in slurm.jobs())
    slurm.cancel(seen)
    # Accounting may have a job's end before the rest of it.
    until(lambda: re.fullmatch(r"(\d+\|\d+\|[1-9]\d*\n){2}", slurm.run(
        "sacct", "-aXnP", "-j", f"{seen},{brief}", "-o", "Start,End,AllocCPUS")))
    step(site)
    step(site)
    # The cluster's accounting has the jobs of earlier tests too.
    past = [job for job in site.ok("list", project="users", all=True)["promises"]
            if int(job["name"].split("-")[1]) >= int(seen)]
    assert sorted((job["name"], job["cores"], job["state"]) for job in past) == [
        (f"job-{seen}", 2, "ended"), (f"job-{brief}", 5, "ended")]


def test_a_share_is_a_limit(slurm, site, qos):
    assert f"would add the QoS {qos}" in site.run("follow", "slurm", "--dry-run").stdout
    assert limit_of(slurm, qos) == ""
    await_share(slurm, site, qos)
    slurm.start("games", "--qos", qos, "-N1", "-w", "n04", "-n", 8)
    beyond = slurm.submit("games", "--qos", qos)
    until(lambda: slurm.jobs()[beyond]["reason"] == "QOSGrpCpuLimit")
    step(site)
    slurm.await_running(beyond)
    assert slurm.jobs()[beyond]["qos"] == "normal"


def test_a_reservation_is_tied(slurm, site, qos):
    await_share(slurm, site, qos)
    outside = slurm.start("games", "--qos", qos, "-N1", "-w", "n04", "-n", 8)
    step(site)
    site.ok("reserve", pool="n", project="class", name="lab", on="n01", duration="2h")
    assert "class runs 8 CPUs at priority beyond" in step(site).stderr
    name = name_of(site, "class/lab")
    options = site.ok("show", id="class/lab")["enforcement"]["submit"].split()[1:]
    assert options == [f"--reservation={name}", "--account=class", f"--qos={qos}"]
    for wrong in [], ["--qos=normal"]:
        assert f"needs --qos={qos}" in slurm.offer("games", options[0], *wrong).stderr
    assert "only for its reservations" in slurm.offer("games", f"--qos={qos}-reserved").stderr

    # The whole share runs outside, and that doesn't keep the owner out.
    inside = slurm.start("games", *options, "-n", 8)
    assert outside in slurm.running()
    waiting = slurm.submit("games", *options, "-n", 8)
    stranger = slurm.submit("games", "--hold")
    for job, change in ((inside, "ReservationName="), (waiting, "QOS=normal"),
                        (stranger, f"ReservationName={name}")):
        assert slurm.attempt("scontrol", "update", f"JobId={job}", change, user="games").returncode

    # The reservation uses up the share, so nothing new runs at priority beside it.
    slurm.cancel(outside, stranger)
    await_limit(slurm, qos, 0)
    both = slurm.submit("games", "--qos", qos)
    until(lambda: slurm.jobs()[both]["reason"] == "QOSGrpCpuLimit")
    step(site)
    slurm.await_running(both)
    assert slurm.jobs()[both]["qos"] == "normal"

    # A job that outlives the reservation goes on using the share.
    site.ok("release", id="class/lab")
    step(site)
    step(site)
    slurm.await_running(waiting)
    assert (slurm.jobs()[waiting]["qos"], limit_of(slurm, qos)) == ("normal", "cpu=0")
    slurm.cancel(inside, waiting, both)
    step(site)
    assert limit_of(slurm, qos) == "cpu=8"


def test_only_jobs_that_end_before_a_reservation_have_priority(slurm, site, qos):
    await_share(slurm, site, qos)
    site.ok("reserve", pool="n", project="class", name="soon", on="n01", cores=6, start="+1h",
            duration="1h", users=["games", "bin"])
    step(site)
    shown = site.ok("show", id="class/soon")
    assert shown["enforced"] and "know the user 'bin'" in shown["enforcement"]["reason"]
    assert [fields["Users"] for fields in own(slurm).values()] == ["games"]
    await_limit(slurm, qos, 2)
    jobs = [slurm.submit("games", "--qos", qos, "-N1", "-w", "uv1", "-n", cores, "-t", minutes)
            for cores, minutes in ((3, 90), (5, 30), (2, 90))]
    slurm.await_running(jobs[2])
    assert slurm.running() == {jobs[2]}
    step(site)
    slurm.await_running(*jobs)
    assert [slurm.jobs()[job]["qos"] for job in jobs] == ["normal", qos, qos]


def test_a_windowed_share_is_counted_in_hours(slurm, site):
    site.ok("policy.set", pool="uv", project="users", owns_cores=2, window="10h", qos="burst")
    site.ok("outage", pool="uv", name="pause", on="uv1")
    step(site)
    await_qos(slurm, "man", "burst")
    jobs = [slurm.submit("man", "--qos", "burst", "-N1", "-w", "uv1", "-n", cores, "-t", 60)
            for cores in (12, 12, 6)]
    step(site)
    assert [slurm.jobs()[job]["qos"] for job in jobs] == ["burst", "normal", "burst"]
    assert not slurm.running()
    assert step(site).stdout == "nothing to change\n"


def manage(slurm, *commands):
    for command in commands:
        slurm.run("sacctmgr", "-i", *command.split())


def qos_names(slurm):
    return set(slurm.run("sacctmgr", "-nP", "show", "qos", "format=name").split())


def test_a_sites_own_qos_may_be_named_like_a_companion(slurm, site, qos):
    manage(slurm, "add qos night-reserved",
           "modify account set qos+=night-reserved where name=class")
    await_share(slurm, site, qos)
    await_qos(slurm, "games", "night-reserved")
    running = slurm.start("games", "--qos=night-reserved")
    held = slurm.submit("games", "--qos=night-reserved", "--hold")
    slurm.run("scontrol", "update", f"JobId={held}", "ReservationName=", user="games")
    step(site)
    assert slurm.jobs()[held]["qos"] == "night-reserved"
    assert site.ok("show", id=f"class/job-{running}")["qos"] == "night-reserved"
    # The follower's is refused, though the owner has no reservation.
    for asked in f"{qos}-reserved", f"normal,{qos}-reserved":
        assert "only for its reservations" in slurm.offer("games", "--qos", asked).stderr
    site.run("follow", "slurm", "--undo")
    assert "night-reserved" in qos_names(slurm) and not slurm.reservations()


def test_an_owners_qos_may_be_named_like_a_companion(slurm, site):
    before = qos_names(slurm)
    site.ok("policy.set", pool="n", project="class", owns=2, qos="day-reserved")
    site.ok("reserve", pool="n", project="class", name="lab", nodes=1, duration="2h")
    step(site)
    options = site.ok("show", id="class/lab")["enforcement"]["submit"].split()[1:]
    assert "--qos=day-reserved" in options
    await_qos(slurm, "games", "day-reserved")
    until(lambda: slurm.offer("games", "--test-only", *options).returncode == 0)
    site.run("follow", "slurm", "--undo")
    assert qos_names(slurm) == before


def test_undoing_tells_the_last_releases_qos_from_the_sites(slurm, site):
    before = qos_names(slurm)
    # The first three are as 0.1.0 ran them.
    manage(slurm, "add qos name=old Priority=1000", "modify qos where name=old set GrpTRES=cpu=8",
           "add qos name=old-reserved Priority=1000",
           "modify account set qos+=old,old-reserved where name=class",
           "add qos ours Priority=1000 GrpTRES=cpu=8", "add qos ours-reserved Priority=1000",
           "modify account set qos+=ours,ours-reserved where name=users")
    site.ok("policy.set", pool="n", project="class", owns=1, qos="old")
    site.ok("policy.set", pool="n", project="users", owns=1, qos="ours")
    site.run("follow", "slurm", "--undo")
    assert qos_names(slurm) == before | {"ours", "ours-reserved"}
    assert limit_of(slurm, "ours") == "cpu=8"
