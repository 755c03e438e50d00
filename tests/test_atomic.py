"""An atomic's offers are for the whole of it."""

import random

import pytest

from harness import DAY, EPOCH, HOUR, OPTIMISED, seconds, seeds, utc


def lease(pool, nodes, **more):
    times = {} if "end" in more else {"duration": HOUR}
    return {"op": "lease", "pool": pool, "project": "a", "nodes": nodes, **times, **more}


def block(site, pool, nodes, start, end):
    site.ok("reserve", pool=pool, project="b", nodes=nodes, start=EPOCH + start, end=EPOCH + end)


def offers_for(site, *requests):
    before = site.ok("list", all=True)
    reply = site.ask("atomic", requests=requests)
    assert reply["error"] == "refused" and site.ok("list", all=True) == before
    return reply["offers"]


@pytest.fixture
def two(pool):
    pool.ok("pool.add", pool="q", nodes=10)
    return pool


def test_a_size_that_a_later_request_spoils_is_not_offered(two):
    block(two, "p", 8, 0, DAY)
    block(two, "q", 8, 0, DAY)
    assert offers_for(two, lease("p", 5), lease("q", 5)) == {
        "size": None, "end": None, "start": utc(EPOCH + DAY), "covers": [0, 1]}
    assert offers_for(two, lease("p", 5), lease("q", 2))["size"] == 2
    assert offers_for(two, lease("p", 5), lease("missing", 1)) == dict.fromkeys(
        ["size", "end", "start"])


def test_the_same_times_move_together_however_they_are_spelled(two):
    block(two, "p", 8, 3 * HOUR, DAY)
    block(two, "q", 8, 2 * HOUR, 2 * DAY)
    block(two, "p", 8, 2 * DAY + HOUR, 3 * DAY)
    assert offers_for(two, lease("p", 5, duration="4h"), lease("q", 1), {"op": "pool.list"},
                      lease("q", 5, op="reserve", end="2027-03-01 05:00", tz="+01:00")) == {
        "size": None, "end": utc(EPOCH + 2 * HOUR), "start": utc(EPOCH + 3 * DAY),
        "covers": [0, 3]}


def test_requests_in_one_pool_do_not_chase_each_other(pool):
    block(pool, "p", 3, 0, 300 * DAY)
    both = [lease("p", 5, unprivileged=True)] * 2
    assert offers_for(pool, *both)["start"] == utc(EPOCH + 300 * DAY)
    assert offers_for(pool, lease("p", 6), lease("p", 6)) == {"size": 1, "end": None, "start": None}


def test_an_update_moves_alone_and_may_have_no_size(two):
    two.ok(**lease("p", 5, name="x", start="+1h"))
    block(two, "p", 8, 3 * HOUR, DAY)
    assert offers_for(two, lease("q", 1, start="+1h", end="+4h"),
                      {"op": "update", "id": "a/x", "end": "+4h"}) == {
        "size": None, "end": utc(EPOCH + 3 * HOUR), "start": utc(EPOCH + DAY)}


def test_the_largest_atomic(site):
    for number in range(20):
        site.ok("pool.add", pool=f"p{number}", nodes=500)
        block(site, f"p{number}", 1, 20 * HOUR - number * 60, (number + 1) * DAY)
    requests = [lease(f"p{number // 500}", 1, duration="1d") for number in range(10_000)]
    assert offers_for(site, *requests) == {
        "size": None, "end": utc(EPOCH + 20 * HOUR - 19 * 60), "start": utc(EPOCH + 20 * DAY),
        "covers": list(range(10_000))}


@pytest.mark.parametrize("seed", seeds(2, 4))
def test_offers_are_the_nearest_that_are_granted(two, seed):
    def granted(requests):
        return two.ask("atomic", requests=requests, dry_run=True)["ok"]

    draw = random.Random(seed)
    for _ in range(25):
        start = EPOCH + draw.randrange(50)
        two.ask("reserve", pool=draw.choice("pq"), project=draw.choice("abc"), start=start,
                duration=draw.randint(1, 10), nodes=draw.randint(1, 6))
    for _ in range(40):
        start, length = EPOCH + draw.randrange(30), draw.randint(1, 12)
        requests = [lease(draw.choice("pq"), draw.randint(1, 5), start=start, duration=length,
                          op=draw.choice(["lease", "reserve"]), project=draw.choice("ad"))
                    for _ in range(draw.randint(2, 4))]
        reply = two.ask("atomic", requests=requests, dry_run=True)
        if reply["ok"]:
            continue
        offers, index = reply["offers"], reply["index"]
        starts = (time for time in range(start, EPOCH + 61)
                  if granted([{**request, "start": time} for request in requests]))
        ends = (start + shorter for shorter in range(length, 0, -1)
                if granted([{**request, "duration": shorter} for request in requests]))
        assert seconds(offers["start"]) == next(starts, None)
        assert seconds(offers["end"]) == next(ends, None)
        if offers["size"]:
            requests[index]["nodes"] = offers["size"]
            assert granted(requests)


def test_questions_can_ask_for_only_so_much(site):
    site.program = OPTIMISED
    site.ok("pool.add", pool="p", nodes=100)
    reply = site.ask("atomic", requests=[lease("p", 1)] * 100 + [{"op": "list"}] * 9900)
    assert reply["error"] == "invalid" and "1000000 values" in reply["message"]
    assert 500 < reply["index"] < 1500 and site.ok("list")["promises"] == []
