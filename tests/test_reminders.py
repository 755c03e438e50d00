"""Each reminder comes once, however a pool's `notice` changes and whenever anybody looks."""

import random
from collections import Counter

import pytest

from harness import DAY, EPOCH, HOUR, Site, seconds, seeds

MINUTE = 60
SERIES = {"pool": "p", "project": "a", "name": "x", "nodes": 1, "start": EPOCH + DAY,
          "duration": HOUR, "repeat": "FREQ=HOURLY;INTERVAL=2;COUNT=4", "tz": "UTC"}


def told(site, after=0):
    return site.ok("notices", project="a", after=after)


def times(site):
    """In minutes after the first start."""
    site.now = EPOCH + 3 * DAY
    return [(notice["event"], (seconds(notice["time"]) - EPOCH - DAY) // MINUTE)
            for notice in told(site)["notices"]]


def test_a_shorter_notice_repeats_nothing_and_reminds_of_what_was_booked_late(either):
    once = {**SERIES, "repeat": None, "tz": None}
    either.ok("pool.add", pool="p", nodes=2, notice="4h")
    either.ok("reserve", **once)
    either.now = EPOCH + DAY - 2 * HOUR
    either.ok("reserve", **{**once, "name": "late"})
    either.ok("pool.set", pool="p", notice="10m")
    seq = told(either)["seq"]
    assert times(either) == [("starting", -240), ("ending", -180), ("starting", -10),
                             ("ending", 50)]
    assert [notice["id"] for notice in told(either, seq)["notices"]] == ["a/late"] * 2


def test_a_longer_notice_skips_no_occurrence(either):
    either.ok("pool.add", pool="p", nodes=1)
    either.ok("reserve", **SERIES)
    either.now = EPOCH + DAY - 2 * HOUR
    either.ok("pool.set", pool="p", notice="7h")
    assert times(either) == [("starting", -120)] * 3 + [("ending", -120)] * 3 + [
        ("starting", -60), ("ending", 0)]


@pytest.mark.parametrize("seed", seeds(4, 40))
@pytest.mark.parametrize("idle_after", [None, "20m"])
def test_one_who_reads_on_hears_what_a_restarted_twin_tells(site, seed, idle_after):
    choose, twin, heard, seq = random.Random(seed), Site(site.folder, "twin.db"), [], 0

    def both(op, **fields):
        twin.now = site.now
        site.ok(op, **fields)
        twin.ok(op, **fields)

    both("pool.add", pool="p", nodes=2, idle_after=idle_after)
    both("reserve", **SERIES)
    both("reserve", **{**SERIES, "name": "y", "repeat": None, "tz": None})
    site.now = EPOCH + DAY - 6 * HOUR
    while site.now < EPOCH + DAY + 8 * HOUR:
        if choose.random() < 0.2:
            both("pool.set", pool="p", notice=choose.choice(["5m", "30m", "3h", "12h"]))
        site.now += choose.choice([10, 25, 45]) * MINUTE
        reply = told(site, seq)
        heard, seq = heard + reply["notices"], reply["seq"]
    twin.restart()
    twin.now = site.now
    assert told(twin)["notices"] == heard
    twin.restart()
    events = Counter(notice["event"] for notice in heard if notice["id"] == "a/x")
    assert events == dict.fromkeys(
        ["starting", "reclaiming", "reclaimed"] if idle_after else ["starting", "ending"], 4)
    assert max(Counter(notice["event"] for notice in heard if notice["id"] == "a/y").values()) == 1
