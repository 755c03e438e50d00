"""Outages, overdue work, changed series, stale screens and greedy members."""

import pytest

from harness import EPOCH, HOUR, Site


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
