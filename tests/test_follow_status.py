"""What a follower tells of its cluster, and what is shown when it falls silent."""

import pytest

from harness import seconds
from serving import Server

START = "2027-03-01T09:00:00Z"


@pytest.fixture
def followed(site):
    site.now = START
    site.ok("pool.add", pool="g", nodes="g[1-2]", cores=8, memory="64G", gpus=4)
    site.ok("pool.set", pool="g", cluster="hpc")
    site.ok("follower.claim", cluster="hpc", follower="head:1")
    return site


def later(site, minutes):
    site.now = f"2027-03-01T09:{minutes:02}:00Z"


def test_a_promise_is_unknown_after_five_minutes_of_silence(followed):
    site = followed
    site.ok("reserve", pool="g", project="a", name="x", nodes=1, duration="1d")
    site.ok("follower.report", marks=[{"id": "a/x", "pool": "g",
                                       "enforcement": {"state": "enforced"}}])
    later(site, 5)
    shown = site.ok("show", id="a/x")
    assert shown["enforced"] and shown["enforcement"]["seen"] == START
    assert "Seen:     Mon 2027-03-01 09:00 UTC" in site.run("show", "a/x").stdout
    later(site, 6)
    # One that still claims the cluster, but finishes no step, has seen nothing.
    site.ok("follower.claim", cluster="hpc", follower="head:1", seen=START)
    shown = site.ok("show", id="a/x")
    assert (shown["enforced"], shown["enforcement"]["state"]) == (False, "unknown")
    assert "Enforced: unknown: the follower has not seen hpc" in site.run("show", "a/x").stdout
    assert site.ok("pool.list")["pools"][0]["follower"] == {"seen": START, "silent": True}
    assert "the follower of hpc is silent since" in site.run("pool", "list").stdout
    site.ok("follower.claim", cluster="hpc", follower="head:1")
    assert site.ok("show", id="a/x")["enforced"]
    assert "enforced on hpc" in site.run("pool", "list").stdout


def test_metrics_tell_of_a_silent_follower(site):
    site.now = None
    site.ok("pool.add", pool="g", nodes=1)
    site.ok("pool.set", pool="g", cluster="hpc")
    with Server(site) as server:
        def metrics():
            return server.request("GET", "/metrics").body.decode()
        assert 'earmark_follower_up{cluster="hpc"} 0\n' in metrics()
        site.ok("follower.claim", cluster="hpc", follower="head:1")
        seen = seconds(site.ok("pool.list")["pools"][0]["follower"]["seen"])
        assert 'earmark_follower_up{cluster="hpc"} 1\n' in metrics()
        assert f'earmark_follower_seen_timestamp_seconds{{cluster="hpc"}} {seen}\n' in metrics()


def test_members_follow_the_accounts_and_those_added_by_hand_stay(followed):
    site = followed

    def tell(**accounts):
        site.ok("follower.users", cluster="hpc",
                projects=[{"project": name, "members": users} for name, users in accounts.items()])
        return {item["project"]: item["members"] for item in site.ok("project.list")["projects"]}

    site.ok("project.set", project="bio", members=["guest"])
    assert tell(bio=["ann", "bo"], geo=["cy"]) == {"bio": ["ann", "bo", "guest"], "geo": ["cy"]}
    assert tell(bio=["bo"]) == {"bio": ["bo", "guest"]}


@pytest.mark.parametrize("ids, is_unverified", [(None, False), ("g1:0", True), ("g1:0-1", False)])
def test_core_ids_are_unverified_only_where_the_scheduler_has_them(followed, ids, is_unverified):
    job = {"project": "a", "name": "x", "per_node": "g1:2", "duration": "1h"}
    followed.ok("sync", pool="g", leases=[{**job, **({"core_ids": ids} if ids else {})}])
    assert ("core_ids_unverified" in followed.ok("show", id="a/x")) == is_unverified
    assert ("unverified" in followed.run("show", "a/x").stdout) == is_unverified
