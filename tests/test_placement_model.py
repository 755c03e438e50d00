"""Seeded random histories of named nodes, pins, slots and series.

EARMARK_TEST_SCALE multiplies the number of seeds, for a longer run.
"""

import os
import random
from collections import Counter

import pytest

from harness import DAY, EPOCH, HOUR, Site, seconds, utc
from placement_history import History, on_the_wire
from placement_model import Pool, hostlist, hosts, stays
from placement_requests import Mix, Requests

SCALE = int(os.environ.get("EARMARK_TEST_SCALE", 1))
WHOLE, SHARED = (1, 0, 0), (4, 4, 1)
EVERYTHING = Mix(3, SHARED, pins=0.2, parts=0.4, flexible=0.15, series=0.15, first_available=0.15,
                 facts=0.12, reshape=0.15)
# With each, what a run must have met to mean anything.
MIXES = {
    "plain": (Mix(4, WHOLE, flexible=0.15, series=0.15), ["capacity", "candidates", "inside"]),
    "pins": (Mix(4, WHOLE, pins=0.3, reshape=0.15), ["nodes_taken", "offered start", "verdicts"]),
    "series": (Mix(3, WHOLE, pins=0.3, flexible=0.3, series=0.3, reshape=0.1),
               ["nodes_taken", "offered end", "verdicts"]),
    "parts": (Mix(3, SHARED, pins=0.2, parts=0.7, reshape=0.2),
              ["offered size", "fit size", "verdicts"]),
    "first available": (Mix(3, SHARED, pins=0.15, parts=0.5, first_available=0.4, reshape=0.1),
                        ["waiting", "checked", "verdicts"]),
    "facts": (Mix(4, WHOLE, pins=0.25, flexible=0.1, facts=0.15, reshape=0.1),
              ["broken", "drop", "sync", "pool.set", "verdicts"]),
    "everything": (EVERYTHING, ["broken", "drop", "verdicts"]),
    "until released": (EVERYTHING._replace(first_available=0), ["broken", "drop"]),
}


def live(folder, name, seed, steps=50):
    mix = MIXES[name][0]
    site, requests = Site(folder, f"{seed}.db"), Requests(mix, seed)
    history = History(site, mix.nodes, mix.shape, until_released=name == "until released")
    for step in range(steps):
        calendar = history.calendar
        request = requests.draw(history.pool, calendar.promises, calendar.troubled)
        print(f"seed {seed}, step {step}, hour {history.pool.now}: {request}")
        history.step(request)
    site.restart()
    return history


@pytest.mark.parametrize("name", MIXES)
def test_histories(tmp_path, name):
    seen = sum((live(tmp_path, name, seed).seen for seed in range(7 * SCALE)), Counter())
    assert all(seen[key] for key in MIXES[name][1]), seen


def is_write(request, reply):
    return reply["ok"] and not request.get("dry_run") and request["op"] not in (
        "list", "show", "conflicts", "check", "fit")


@pytest.mark.parametrize("name", ["everything", "until released"])
@pytest.mark.parametrize("seed", range(100, 100 + 2 * SCALE))
def test_two_processes_taking_turns_reply_alike(tmp_path, name, seed):
    """They skip most questions and refusals, which therefore must have changed nothing."""
    choose = random.Random(seed)
    sites = [Site(tmp_path), Site(tmp_path)]
    for request, reply in live(tmp_path, name, seed).transcript:
        if is_write(request, reply) or choose.random() < 0.3:
            assert choose.choice(sites).ask(**request) == reply, request
    for site in sites:
        site.restart()


@pytest.mark.parametrize("name", ["everything", "until released"])
@pytest.mark.parametrize("seed", range(200, 200 + SCALE))
def test_a_process_for_each_request_replies_alike(site, name, seed):
    choose = random.Random(seed)
    for request, reply in live(site.folder, name, seed).transcript:
        if is_write(request, reply) or choose.random() < 0.1:
            assert site.ask(**request) == reply, request
            site.restart()


def without_nodes(reply):
    """The reply, as a pool given by count would give it."""
    if isinstance(reply, list):
        return list(map(without_nodes, reply))
    if isinstance(reply, dict):
        return {key: without_nodes(value) for key, value in reply.items()
                if key not in ("placement", "candidates")}
    return reply


@pytest.mark.parametrize("seed", range(3 * SCALE))
def test_names_alone_change_no_verdict(tmp_path, seed):
    """The pool is too large to search, but counting is exact."""
    mix = Mix(5 + seed % 3 * 3, WHOLE, flexible=0.1, series=0.1, most=30, scale=1 + seed % 3)
    named, counted = Site(tmp_path, "named.db"), Site(tmp_path, "counted.db")
    history, requests = History(named, mix.nodes, mix.shape, searches=False), Requests(mix, seed)
    counted.ok("pool.add", pool="p", nodes=mix.nodes)
    for _ in range(150):
        history.step(requests.draw(history.pool, history.calendar.promises))
    for request, reply in history.transcript[1:]:
        if "on" not in request:
            assert counted.ask(**request) == without_nodes(reply), request
    assert history.seen["capacity"] and not history.seen["broken"]
    named.restart()
    counted.restart()


@pytest.mark.parametrize("seed", range(2 * SCALE))
def test_a_larger_pool_stays_sound(site, seed):
    mix = EVERYTHING._replace(nodes=12, most=30, scale=2, facts=0.05)
    history, requests = History(site, mix.nodes, mix.shape, searches=False), Requests(mix, seed)
    for _ in range(120):
        calendar = history.calendar
        history.step(requests.draw(history.pool, calendar.promises, calendar.troubled))
    assert history.seen["reserve"] and history.seen["checked"]


@pytest.mark.parametrize("seed", range(6 * SCALE))
def test_slots_on_nodes_without_names(site, seed):
    """Nothing here starts, so the verdicts don't depend on places that can't be seen."""
    mix = Mix(3, SHARED, parts=0.6, flexible=0.1, series=0.1)
    site.ok("pool.add", pool="p", nodes=mix.nodes, cores=4, memory="4G", gpus=1)
    pool = Pool(frozenset(range(mix.nodes)), mix.shape, 1)
    requests, promises, verdicts = Requests(mix, seed), {}, Counter()
    requests.pool = pool
    for _ in range(30):
        request = requests.random.choice([requests.lease, requests.reserve])()
        request.pop("skip_conflicts", None)
        promise = History.promise_for(request, {})
        before, after = list(promises.values()), [*promises.values(), promise]
        fits = pool.count_admits(before, after) and pool.can_place(after, stays)
        granted = site.ask(pool="p", **on_the_wire(request))["ok"]
        assert granted == fits or not any(p.slot for p in after), request
        verdicts[granted] += 1
        if granted:
            promises[promise.id] = promise
        if len(promises) > 7:
            site.ok("release", id=promises.pop(requests.random.choice(list(promises))).id)
    assert verdicts[True] and verdicts[False]


@pytest.mark.parametrize("seed", range(6 * SCALE))
def test_a_pool_given_by_count_is_sound_when_its_nodes_get_names(site, seed):
    mix = EVERYTHING._replace(pins=0, reshape=0, facts=0.08, parts=[0.1, 0.5][seed % 2])
    history = History(site, mix.nodes, mix.shape, searches=False, named=False)
    requests = Requests(mix, seed, named=False)
    for _ in range(40):
        calendar = history.calendar
        history.step(requests.draw(history.pool, calendar.promises, calendar.troubled))
    history.name_nodes()


@pytest.mark.parametrize("seed", range(2 * SCALE))
def test_endless_series_keep_their_nodes_as_years_pass(site, seed):
    """Each Monday is either an occurrence, on nodes of its own, or skipped for lack of them."""
    choose, series = random.Random(seed), {}
    site.ok("pool.add", pool="p", nodes="n[1-3]")
    for number, weeks in enumerate([2, 3, 5, 7]):
        size = {"on": hostlist([choose.randint(1, 3)])} if choose.random() < 0.5 else {
            "nodes": choose.randint(1, 2)}
        start = EPOCH + (number + 1) * 7 * DAY
        site.ok("reserve", pool="p", project="a", name=f"s{number}", start=start, duration="2h",
                repeat=f"FREQ=WEEKLY;INTERVAL={weeks}", skip_conflicts=True, **size)
        series[f"a/s{number}"] = start, weeks * 7 * DAY
    for _ in range(5):
        site.now += choose.randint(100, 1500) * DAY + HOUR
        if choose.random() < 0.5:
            site.restart()
        if choose.random() < 0.5:
            site.ok("lease", pool="p", project="b", nodes=1, duration=1)
        assert not site.ok("conflicts")["conflicts"]
        taken, until = {}, site.now + 3600 * DAY
        for name, (start, period) in series.items():
            shown = site.ok("show", id=name, end=until)
            held = {one["start"]: hosts(one["placement"]) for one in shown["occurrences"]}
            for time in (utc(t) for t in range(start, until, period) if t >= site.now):
                assert (time in held) != (time in shown["skipped"]), (name, time)
                others = taken.setdefault(time, set())
                if time in held:
                    assert len(held[time]) == shown["nodes"] and not held[time] & others
                    others |= held[time]
                else:
                    assert others, f"{name} skips {time} for nothing"
            assert max(map(seconds, held)) > until - 2 * 365 * DAY
