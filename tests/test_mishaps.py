"""Outages, overdue work, changed series, stale screens and greedy members."""

import random

import pytest

from harness import DAY, EPOCH, HOUR, OPTIMISED, Site, utc


@pytest.mark.parametrize("share", [{"pool": "p"}, {}], ids=["in the pool", "site-wide"])
@pytest.mark.parametrize("repeat", [{}, {"repeat": "FREQ=DAILY;COUNT=9"}], ids=["once", "series"])
def test_the_tier_after_reclaiming_does_not_depend_on_who_looked(tmp_path, share, repeat):
    """The lease fits the share once the reservation is reclaimed, and has ended when next seen."""
    tiers = []
    for looks in ([], range(1, 30)):
        site = Site(tmp_path, f"{len(looks)}.db")
        site.ok("pool.add", pool="p", nodes=9, idle_after="2h")
        site.ok("pool.add", pool="q", nodes=9)
        site.ok("policy.set", project="a", owns_cores=4, **share)
        site.ok("reserve", pool="p", project="a", users=["ann"], nodes=4, duration="20h",
                **repeat)
        late = site.ok("lease", pool=share.get("pool", "q"), project="a", name="x", nodes=4,
                       start="+3h", duration="2h")
        assert late["tier"] == "normal"
        for hour in looks:
            site.now = EPOCH + hour * HOUR
            site.ok("project.set", project="b", members=[f"u{hour}"])
            site.ok("list")
        site.restart()
        site.now = EPOCH + 30 * HOUR
        tiers.append(site.ok("show", id="a/x")["tier"])
        site.restart()
    assert tiers == ["priority", "priority"]


def starts(site, name):
    return [one["start"] for one in site.ok("show", id=name)["occurrences"]]


def refused(site, op, **fields):
    reply = site.ask(op, **fields)
    assert reply.get("error") == "refused", reply
    return reply


def test_a_revision_rises_with_the_terms_and_the_pending_change_only(site):
    site.ok("pool.add", pool="p", nodes="n[1-4]", approval_above=100)
    site.ok("project.set", project="a", members=["ann"])
    ann = {"as": "ann", "id": "a/r"}
    site.ok("reserve", pool="p", project="a", name="r", nodes=1, start="+1d", duration="1h",
            **{"as": "ann"})

    def revision():
        site.restart()
        return site.ok("show", id="a/r")["revision"]

    site.ok("lease", pool="p", project="b", on="n1", duration="9d")
    assert site.ok("show", id="a/r")["placement"] == "n2" and revision() == 1
    assert site.ok("update", note="why", if_revision=1, **ann)["revision"] == 2
    asked = site.ok("update", duration="9d", if_revision=2, **ann)
    assert (asked["state"], asked["revision"], revision()) == ("pending", 3, 3)
    site.ok("update", duration="20d", **ann)
    for op, more in [("approve", {}), ("reject", {}), ("release", {}),
                     ("release", {"pending_change": True}), ("update", {"end": "now"})]:
        assert refused(site, op, id="a/r", if_revision=3, **more)["reason"] == "changed"
    seen = revision()
    site.ok("reject", id="a/r", if_revision=seen)
    assert revision() > seen
    site.ok("update", duration="9d", if_revision=revision(), **ann)
    seen = revision()
    approved = site.ok("approve", id="a/r", if_revision=seen)
    assert approved["revision"] > seen and (approved["user"], approved["note"]) == ("ann", "why")


def test_a_request_that_was_swapped_for_another_is_not_approved_unread(site):
    site.ok("pool.add", pool="p", nodes=9, approval_above=1)
    site.ok("project.set", project="a", members=["ann"])
    request = {"pool": "p", "project": "a", "name": "r", "duration": "1d", "as": "ann"}
    seen = site.ok("reserve", nodes=1, **request)["revision"]
    gone = site.ok("release", id="a/r", reason="too small", **{"as": "ann"})
    assert (gone["approval"]["status"], gone["reason"]) == ("withdrawn", "too small")
    site.ok("reserve", nodes=9, **request)
    assert refused(site, "approve", id="a/r", if_revision=seen)["reason"] == "changed"


def test_time_ends_a_promise_in_nobodys_name(pool):
    pool.ok("lease", pool="p", project="a", name="x", nodes=1, duration="1h")
    pool.now += DAY
    assert pool.ok("show", id="a/x")["ended_by"] is None


def test_a_series_keeps_its_exceptions_over_a_clock_change(pool):
    zone = {"tz": "America/Denver", "id": "a/s"}
    pool.ok("reserve", pool="p", project="a", name="s", nodes=1, start="2027-03-02 09:00",
            duration="2h", repeat="FREQ=WEEKLY;COUNT=5", tz=zone["tz"],
            **{"except": ["2027-03-16", "2027-03-17"]})
    pool.ok("update", occurrence="2027-03-09 09:00", start="2027-03-10 15:00", **zone)
    pool.ok("update", id="a/s/2027-03-23T15:00:00Z", nodes=3)
    assert pool.ok("update", start="2027-03-02 14:00", duration="3h", **zone)["skipped"] == [
        "2027-03-16T20:00:00Z"]
    assert [(one["start"], one["end"][11:13], one["nodes"])
            for one in pool.ok("show", id="a/s")["occurrences"]] == [
        ("2027-03-02T21:00:00Z", "00", 1), ("2027-03-10T22:00:00Z", "01", 1),
        ("2027-03-23T20:00:00Z", "23", 3), ("2027-03-30T20:00:00Z", "23", 1)]
    skipped = "a/s/2027-03-16T20:00:00Z"
    pool.ok("lease", pool="p", project="b", name="x", nodes=10, start="2027-03-16", duration="1d")
    refused(pool, "update", id=skipped, restore=True)
    pool.ok("release", id="b/x")
    assert pool.ok("update", id=skipped, restore=True)["skipped"] == []
    assert pool.ask("update", id=skipped, restore=True)["error"] == "not_found"
    assert pool.ok("show", id=skipped)["occurrence"]["end"] == "2027-03-16T23:00:00Z"
    assert pool.ok("verify")["disagreements"] == []


def test_a_contract_that_recurs_keeps_its_exceptions_too(pool):
    pool.ok("contract", pool="p", project="a", name="k", nodes=1, duration="1h", arrival="+9h",
            deadline="+12h", repeat="FREQ=DAILY;COUNT=3", **{"except": ["2027-03-02"]})
    assert pool.ok("update", id="a/k", arrival="+10h", deadline="+13h")["skipped"] == [
        "2027-03-02T10:00:00Z"]
    assert pool.ok("update", id="a/k/2027-03-02T10:00:00Z", restore=True)["skipped"] == []
    assert len(pool.ok("show", id="a/k")["occurrences"]) == 3
    pool.ok("outage", pool="p", nodes=10, start="2027-03-03", duration="1d")
    assert pool.ok("conflicts")["drop"] == ["a/k/2027-03-03T10:00:00Z"]


def test_a_running_reservation_can_be_made_to_repeat(site):
    site.ok("pool.add", pool="p", nodes="n[1-2]")
    site.ok("reserve", pool="p", project="a", name="r", on="n2", duration="2h")
    site.now += HOUR
    assert site.ok("update", id="a/r", repeat="FREQ=DAILY;COUNT=2")["state"] == "active"
    assert starts(site, "a/r") == [utc(EPOCH), utc(EPOCH + DAY)]
    refused(site, "lease", pool="p", project="b", on="n2", start=EPOCH + DAY, duration=1)
    assert site.ok("verify")["disagreements"] == []


def test_an_outage_that_repeats_is_down_once_beside_another_and_is_never_skipped(site):
    site.program = OPTIMISED
    site.ok("pool.add", pool="p", nodes="n[1-4]")
    site.ok("outage", pool="p", name="psu", on="n1", duration="36h")
    site.ok("outage", pool="p", name="patch", on="n[1-2]", start="+1h", duration="1h",
            repeat="FREQ=DAILY")

    def down():
        return [step["down"] for step in site.ok("forecast", pool="p", duration="3d")["steps"]]

    assert down() == [1, 2, 1, 2, 1, 0, 2, 0]
    site.ok("pool.set", pool="p", remove="n2")
    assert down() == [1, 0, 1, 0]
    site.ok("reserve", pool="p", project="a", nodes=3, start="+3d", end="never", force=True)
    site.now += 900 * DAY
    assert site.ok("show", id="site/patch", duration="1d")["skipped"] == []
    assert site.ok("verify")["disagreements"] == []


@pytest.mark.parametrize("nodes", [2, "n[1-2]"])
def test_conflicts_takes_from_each_series_only_what_it_must(site, nodes):
    site.ok("pool.add", pool="p", nodes=nodes)
    daily = {"pool": "p", "nodes": 1, "start": "+9h", "duration": "2h"}
    site.ok("reserve", project="old", name="s", repeat="FREQ=DAILY", **daily)
    site.ok("reserve", project="new", name="s", repeat="FREQ=DAILY;COUNT=9", **daily)
    site.ok("outage", pool="p", nodes=1, start="2027-03-03", duration="1d")
    site.ok("outage", pool="p", nodes=2, start="2027-03-05", duration="1d")
    drop = site.ok("conflicts")["drop"]
    assert drop == ["new/s/2027-03-05T09:00:00Z", "new/s/2027-03-03T09:00:00Z",
                    "old/s/2027-03-05T09:00:00Z"]
    for one in drop:
        site.ok("release", id=one)
    assert site.ok("conflicts")["conflicts"] == []
    site.ok("outage", pool="p", nodes=2, start="2027-04-01")
    assert site.ok("conflicts")["drop"] == ["old/s"]


def test_a_refusal_gives_the_worst_shortage_and_which_offers_need_approval(site):
    site.ok("pool.add", pool="p", nodes=60, approval_above=2000)
    site.ok("lease", pool="p", project="b", nodes=16, start="+1d", duration="4d")
    site.ok("lease", pool="p", project="b", nodes=24, start="+2d", duration="1d")
    reply = refused(site, "reserve", pool="p", project="a", nodes=60, duration="4d",
                    unprivileged=True)
    assert (reply["conflict"]["short_by"], reply["offers"]["size"]) == (16, 20)
    assert reply["conflict"]["worst"] == {"at": utc(EPOCH + 2 * DAY), "short_by": 40}
    assert reply["offers"]["need_approval"] == ["start", "asap"]
    said = site.run("reserve", "p", "--project=a", "--nodes=60", "--duration=4d", "--unprivileged",
                    status=1)
    text = said.stdout + said.stderr
    assert "at worst it is 40 short" in text and text.count("wait for an admin's approval") == 2


@pytest.mark.parametrize("op, times", [("lease", {}), ("reserve", {}),
                                       ("contract", {"deadline": "+3h"})])
def test_a_projects_contract_moves_to_make_room_under_its_own_limit(pool, op, times):
    pool.ok("policy.set", project="a", max_nodes=4)
    work = {"pool": "p", "project": "a", "nodes": 4, "duration": "2h"}
    pool.ok("contract", name="k", arrival="+1h", deadline="+5h", prefer="early", **work)
    first = {"arrival" if op == "contract" else "start": "+1h", **times}
    assert pool.ok(op, **first, **work)["start"] == utc(EPOCH + HOUR)
    assert pool.ok("show", id="a/k")["start"] == utc(EPOCH + 3 * HOUR)
    assert refused(pool, "lease", start="+3h", **work)["reason"] == "max_nodes"
    assert pool.ok("verify")["disagreements"] == []


def free_now(site):
    return site.ok("forecast", pool="p", duration=1)["steps"][0]["free"]


@pytest.mark.parametrize("stuck", [
    [("lease", {"on": "n1"})],
    [("lease", {"cores": 1})],
    [("reserve", {"on": "n1"})],
    [("reserve", {"nodes": 1}), ("lease", {"nodes": 1})],
    [("reserve", {"on": "n1", "start": EPOCH + 1, "repeat": "FREQ=DAILY", "duration": "20h"})],
    [("lease", {"on": "n1", "start": "+1h"})],
], ids=["lease", "part", "pin", "busy reservation", "series", "booked ahead"])
def test_a_node_that_is_down_counts_once(site, stuck):
    site.ok("pool.add", pool="p", nodes="n[1-2]", cores=2)
    for op, fields in stuck:
        site.ok(op, **{"pool": "p", "project": "a", "duration": "1d", **fields})
    site.now += 1
    site.ok("outage", pool="p", name="drain", on="n1", duration="3d")
    for _ in range(2):
        site.now += HOUR
        assert free_now(site) == 1 and site.ok("conflicts")["conflicts"]
        assert site.ok("lease", pool="p", project="b", nodes=1, duration="1h")["placement"] == "n2"
        assert free_now(site) == 0 and site.ok("verify")["disagreements"] == []
        site.restart()
    site.ok("release", id="site/drain")
    assert site.ok("conflicts")["conflicts"] == site.ok("verify")["disagreements"] == []


def test_a_reservation_that_waits_on_a_pin_keeps_others_off_it(site):
    site.ok("pool.add", pool="p", nodes="n[1-2]")
    site.ok("lease", pool="p", project="a", name="x", on="n1", start="+1d", duration="1d")
    site.ok("reserve", pool="p", project="b", name="r", on="n1", first_available=True,
            duration="9d")
    hour = {"pool": "p", "project": "c", "duration": "1h"}
    assert free_now(site) == 1
    assert refused(site, "lease", on="n1", **hour)["conflict"]["with"] == ["b/r"]
    assert site.ok("lease", nodes=1, **hour)["placement"] == "n2"
    assert free_now(site) == 0
    refused(site, "lease", nodes=1, **hour)
    site.ok("release", id="a/x")
    assert site.ok("show", id="b/r")["held"] == 1 and site.ok("verify")["disagreements"] == []


@pytest.mark.parametrize("nodes", [2, "n[1-2]"])
def test_nothing_counts_on_the_end_of_an_overdue_lease(site, nodes):
    site.ok("pool.add", pool="p", nodes=nodes, until_released=True, overdue_grace="2h")
    site.ok("lease", pool="p", project="a", name="late", nodes=2, duration="1h")
    site.now += DAY
    job = {"pool": "p", "project": "b", "nodes": 1, "duration": "1h"}
    assert refused(site, "lease", start=site.now + 2 * HOUR - 1, **job)["offers"]["start"] is None
    assert site.ok("fit", find="start", **job)["start"] is None
    site.ok("lease", start="+2h", **job)
    assert site.ok("fit", id="a/late", find="end")["end"] == utc(site.now + 2 * HOUR)
    site.now += 1
    assert site.ok("conflicts")["drop"] == ["a/late"]


def test_what_an_overdue_lease_is_about_to_block_moves_in_time(site):
    site.ok("pool.add", pool="p", nodes="n[1-2]", until_released=True)
    site.ok("lease", pool="p", project="a", nodes=1, duration="1h")
    assert site.ok("reserve", pool="p", project="b", name="r", nodes=1, start="+5h",
                   duration="1h")["placement"] == "n1"
    site.now += 4 * HOUR + 1
    assert site.ok("conflicts")["conflicts"] == []
    assert site.ok("show", id="b/r")["placement"] == "n2"


@pytest.mark.parametrize("nodes, outage", [(4, {"nodes": 1}), ("n[1-4]", {"nodes": 1}),
                                           ("n[1-4]", {"on": "n4"})])
def test_an_outage_stops_the_bill_and_the_timer_of_what_it_leaves_short(site, nodes, outage):
    """The newer reservation lacks one of its two nodes from hour 2 to hour 5."""
    site.ok("pool.add", pool="p", nodes=nodes, idle_after="6h")
    for project in ("old", "young"):
        site.ok("reserve", pool="p", project=project, name="r", nodes=2, duration="1d")
    site.now += 2 * HOUR
    site.ok("outage", pool="p", name="x", duration="9h", **outage)
    site.now += 3 * HOUR
    site.ok("release", id="site/x")
    site.restart()
    site.now += DAY
    assert [site.ok("show", id=f"{project}/r")["end"] for project in ("old", "young")] == [
        utc(EPOCH + 6 * HOUR), utc(EPOCH + 9 * HOUR)]
    assert [row["charged"] for row in site.ok("usage")["projects"]] in ([12, 15], [15, 12])
    site.ok("project.set", project="b", members=["bo"])
    assert site.ok("usage", project="young")["total"]["charged"] == 15
    assert site.ok("verify")["disagreements"] == []


def test_max_booked_binds_only_what_members_book(site):
    site.ok("pool.add", pool="p", nodes=10, cores=8, gpus=8, max_booked="1d")
    site.ok("project.set", project="a", members=["ann"])
    ann = {"pool": "p", "project": "a", "as": "ann"}
    gpus = {"slots": 10, "slot": {"cores": 1, "gpus": 8}}
    assert refused(site, "reserve", duration="25h", **gpus, **ann)["offers"]["end"] == utc(
        EPOCH + DAY)
    assert refused(site, "contract", nodes=10, duration="25h", deadline="+9d",
                   **ann)["reason"] == "max_booked"
    site.ok("reserve", pool="p", project="a", name="big", nodes=5, duration="100d")
    site.ok("lease", nodes=5, duration="90d", **ann)
    site.ok("update", id="a/big", duration="101d", **{"as": "ann"})
    site.restart()
    reply = refused(site, "update", id="a/big", duration="103d", **{"as": "ann"})
    assert (reply["reason"], reply["offers"]["end"]) == ("max_booked", utc(EPOCH + 102 * DAY))
    more = {"nodes": 1, "users": ["ann"], "duration": "50d", "dry_run": True}
    refused(site, "reserve", **more, **ann)
    site.ok("reserve", pool="p", project="a", unprivileged=True, **more)
    for lifts in ({"op": "policy.set", "project": "a", "owns": 1},
                  {"op": "policy.set", "project": "a",
                   "quota": {"core_hours": 999999, "window": "30d"}},
                  {"op": "pool.set", "approval_above": 9},
                  {"op": "pool.set", "max_booked": "never"}):
        config = site.ok("config.export")["text"]
        site.ok(pool="p", **lifts)
        site.ok("reserve", **more, **ann)
        site.ok("config.apply", text=config)
        refused(site, "reserve", **more, **ann)


@pytest.mark.parametrize("op, start, times", [("reserve", "start", {"duration": "4h"}), (
    "contract", "arrival", {"duration": "3h", "deadline": "+4h", "prefer": "early"})])
def test_an_occurrence_that_the_running_one_overlaps_is_noted_as_skipped(pool, op, start, times):
    pool.ok(op, pool="p", project="a", name="s", nodes=1, repeat="FREQ=DAILY;COUNT=3", **times)
    pool.now += HOUR
    assert pool.ok("update", id="a/s", **{start: "+1h"})["skipped"] == [utc(EPOCH + 2 * HOUR)]
    pool.ok("release", id=f"a/s/{utc(EPOCH)}")
    assert pool.ok("verify")["disagreements"] == []


@pytest.mark.parametrize("nodes", [2, "n[1-2]"])
def test_a_contracts_run_is_skipped_or_restored_though_another_is_in_conflict(site, nodes):
    def starts():
        return [run["start"][:10] for run in site.ok("show", id="a/k")["occurrences"]]

    site.ok("pool.add", pool="p", nodes=nodes)
    site.ok("contract", pool="p", project="a", name="k", nodes=1, duration="1h", arrival="+9h",
            deadline="+12h", repeat="FREQ=DAILY;COUNT=4")
    site.ok("outage", pool="p", nodes=2, start="2027-03-04", duration="1d")
    withdrawn, = site.ok("conflicts")["withdraw"]
    assert withdrawn["deadline"] == "2027-03-04T12:00:00Z"
    site.ok("update", id="a/k", **{"except": ["2027-03-02"]})
    assert starts() == ["2027-03-01", "2027-03-03", "2027-03-04"]
    site.ok("reserve", pool="p", project="b", name="all", nodes=2, start="2027-03-02",
            duration="1d")
    assert site.ask("update", id="a/k/2027-03-02T09:00:00Z", restore=True)["reason"] == "no_plan"
    site.ok("release", id="b/all")
    site.ok("update", id="a/k/2027-03-02T09:00:00Z", restore=True)
    assert starts() == ["2027-03-01", "2027-03-02", "2027-03-03", "2027-03-04"]
    assert site.ok("conflicts")["drop"] == [withdrawn["id"]]
    assert site.ok("verify")["disagreements"] == []


def test_all_the_parts_that_are_stuck_on_down_nodes_are_short(site):
    site.ok("pool.add", pool="p", nodes="n[1-4]", cores=8)
    site.ok("reserve", pool="p", project="a", name="r", on="n1", cores=3, duration="1d")
    site.ok("lease", pool="p", project="a", reservation="a/r", cores=2, duration="1d")
    for project, node in ("b", "n1"), ("b", "n2"), ("c", "n2"):
        site.ok("lease", pool="p", project=project, on=node, cores=2, duration="1d")
    for nodes in "n[1-2]", "n1":
        site.ok("outage", pool="p", on=nodes, duration="5h")
    conflict, = site.ok("conflicts")["conflicts"]
    assert (conflict["short_by"], conflict["unit"]) == (9, "cores")


@pytest.mark.parametrize("seed", range(3))
def test_a_node_is_down_once_however_outages_overlap(site, seed):
    def down():
        steps = site.ok("forecast", pool="p", duration=12 * HOUR)["steps"]
        return [next(step["down"] for step in reversed(steps) if step["start"] <= utc(time))
                for time in range(EPOCH, EPOCH + 12 * HOUR, HOUR)]

    choose, outages = random.Random(seed), {}
    site.ok("pool.add", pool="p", nodes="n[0-3]")
    for turn in range(16):
        if turn % 4 == 3:
            site.ok("release", id=(name := choose.choice(sorted(outages))))
            del outages[name]
        else:
            first, stop = sorted(choose.sample(range(13), 2))
            nodes = choose.sample(["n0", "n1", "n2", "n3"], 2)
            outages[site.ok("outage", pool="p", on=",".join(nodes), start=EPOCH + first * HOUR,
                            end=EPOCH + stop * HOUR)["id"]] = nodes, range(first, stop)
        assert down() == [len({node for nodes, hours in outages.values() if hour in hours
                               for node in nodes}) for hour in range(12)], turn


@pytest.mark.parametrize("nodes", [5, "n[1-5]"])
def test_a_reservation_that_waits_does_not_take_what_a_junior_ones_lease_has(site, nodes):
    site.ok("pool.add", pool="p", nodes=nodes)
    site.ok("lease", pool="p", project="a", nodes=2, duration="3h")
    site.ok("lease", pool="p", project="a", name="wall", nodes=5, start="+5h", duration="1h")
    for project in "senior", "junior":
        site.ok("reserve", pool="p", project=project, name="r", nodes=1, first_available=True,
                duration="9d")
    site.ok("lease", pool="p", project="junior", reservation="junior/r", nodes=1, duration="3h")
    site.ok("update", id="senior/r", nodes=3)
    site.ok("release", id="a/wall")
    senior = site.ok("show", id="senior/r")
    assert (senior["held"], senior["full_at"]) == (2, utc(EPOCH + 3 * HOUR))
    assert site.ok("conflicts")["conflicts"] == site.ok("verify")["disagreements"] == []


def test_a_contracts_run_that_is_given_up_goes_to_a_reservation_that_waits(site):
    site.ok("pool.add", pool="p", nodes=2)
    site.ok("contract", pool="p", project="a", name="c", nodes=2, duration="2h", arrival="+1h",
            deadline="+3h", repeat="FREQ=DAILY;COUNT=3")
    waiting = site.ok("reserve", pool="p", project="b", nodes=2, first_available=True,
                      duration="9h")
    assert waiting["full_at"] == utc(EPOCH + 3 * HOUR)
    site.ok("release", id="a/c", occurrence=EPOCH + HOUR)
    assert site.ok("show", id=waiting["id"])["held"] == 2


def test_a_lease_that_never_ran_does_not_put_off_reclaiming(site):
    site.ok("pool.add", pool="p", nodes=2, idle_after="2h")
    terms = {"pool": "p", "project": "a", "nodes": 1}
    site.ok("reserve", name="r", duration="1d", **terms)
    site.ok("lease", name="x", start="+90m", duration="5h", **terms)
    site.now += HOUR
    site.ok("release", id="a/x")
    assert site.ok("show", id="a/r")["reclaim_at"] == utc(EPOCH + 2 * HOUR)
