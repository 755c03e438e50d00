"""A pool so full of parts of nodes that offers, repair and conflicts take their quicker ways."""

import random

import pytest

from harness import DAY, EPOCH, HOUR, seconds

NODES, HOURS = 24, 48
GPU = {"cores": 8, "memory": "32G", "gpus": 1}
SHAPES = [GPU, {"cores": 12, "memory": "48G", "gpus": 1}, {"cores": 4, "memory": "6G", "gpus": 1}]


def fill(site, percent):
    """Each GPU is booked end to end, and so much of that is kept, in any order."""
    draw = random.Random(percent)
    site.ok("pool.add", pool="p", nodes=f"n[1-{NODES}]", cores=96, memory="384G", gpus=8)
    leases = []
    for _ in range(NODES * 8):
        hour = 1
        while hour < HOURS:
            end = min(hour + draw.randint(2, 16), HOURS)
            leases.append({"op": "lease", "pool": "p", "project": f"lab-{draw.randrange(9)}",
                           "slots": 1, "slot": draw.choice(SHAPES), "start": EPOCH + hour * HOUR,
                           "end": EPOCH + end * HOUR})
            hour = end
    return [reply["id"] for reply in site.ok("atomic", requests=draw.sample(
        leases, len(leases) * percent // 100))["replies"]]


def is_granted(site, **request):
    return site.ask("lease", pool="p", project="new", dry_run=True, **request)["ok"]


@pytest.mark.parametrize("unit, size", [("nodes", 12), ("slots", 100)])
def test_offers_and_options_are_granted(site, unit, size):
    fill(site, 70)
    start, slot = EPOCH + 6 * HOUR, {"slot": GPU} if unit == "slots" else {}
    asked = {**slot, unit: size, "start": start - 5 * HOUR - 60, "duration": 9 * HOUR}
    offers = site.ask("lease", pool="p", project="new", **asked)["offers"]
    assert is_granted(site, **{**asked, unit: offers["size"]})
    assert is_granted(site, **{**asked, "duration": seconds(offers["end"]) - asked["start"]})
    assert is_granted(site, **{**asked, "start": offers["start"]})
    assert seconds(offers["start"]) <= EPOCH + HOURS * HOUR
    options = site.ok("fit", pool="p", project="new", start=start, **slot)["options"]
    assert options[-1]["end"] is None
    for option in options:
        assert is_granted(site, **slot, **{unit: option["size"]}, start=start,
                          end=option["end"] or "never")


def test_fit_finds_the_whole_nodes_that_moving_would_free(site):
    ids = fill(site, 90)
    site.ok("atomic", requests=[{"op": "release", "id": id} for id in ids[::2]])
    times = {"start": EPOCH + 6 * HOUR, "duration": 24 * HOUR}
    size = site.ok("fit", pool="p", project="new", find="size", **times)["size"]
    assert size >= NODES // 3 and is_granted(site, nodes=size, **times)


def test_half_the_pool_is_granted_as_first_available(site):
    fill(site, 70)
    reply = site.ok("reserve", pool="p", project="new", nodes=NODES // 2, start=EPOCH + 2 * HOUR,
                    duration=30 * DAY, first_available=True)
    assert EPOCH + 2 * HOUR < seconds(reply["full_at"]) <= EPOCH + HOURS * HOUR
    assert not site.ok("verify")["found"]


def test_releasing_what_conflicts_drops_leaves_none(site):
    ids = fill(site, 80)
    site.ok("outage", pool="p", on=f"n[1-{NODES // 4}]", duration=3 * DAY)
    drop = site.ok("conflicts", pool="p")["drop"]
    assert 0 < len(drop) < len(ids) // 6
    for id in drop:
        site.ok("release", id=id)
    assert site.ok("conflicts", pool="p")["conflicts"] == []
    assert not site.ok("verify")["found"]
