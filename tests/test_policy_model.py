"""Seeded histories against the hour-by-hour model, on tiers, limits and usage."""

import random
from collections import Counter
from fractions import Fraction

import pytest

from harness import EPOCH, HOUR, seconds, seeds
from policy_model import CORES, Model, Promise


def at(hour):
    return EPOCH + hour * HOUR


def random_policy(rng):
    policy = {"pool": rng.choice([None, *CORES])}
    if rng.random() < 0.8:
        policy["owns_cores"] = rng.randint(4, 16)
        if rng.random() < 0.5:
            policy["window"] = rng.randint(2, 24)
    if rng.random() < 0.5:
        policy["max_nodes"] = rng.randint(5, 12)
    if rng.random() < 0.6:
        window = rng.randint(6, 30)
        policy["quota"] = (window, window * rng.randint(5, 14))
    return policy


def set_up(site, rng):
    model = Model({project: random_policy(rng) for project in "ab"})
    for pool, cores in CORES.items():
        site.ok("pool.add", pool=pool, nodes=1000, cores=cores, rate=0.25)
        model.rates[pool][0] = Fraction(1, 4)
    for project, policy in model.policies.items():
        site.ok("project.set", project=project, members=["ann", "bob"])
        fields = dict(policy)
        if "window" in policy:
            fields["window"] *= HOUR
        if "quota" in policy:
            window, limit = policy["quota"]
            fields["quota"] = {"window": window * HOUR, "core_hours": limit}
        site.ok("policy.set", project=project, **fields)
    return model


def block(start, end, cores):
    return dict.fromkeys(range(start, end), cores)


def random_booking(model, rng, name):
    pool, project, user = rng.choice(list(CORES)), rng.choice("ab"), rng.choice(["ann", "bob"])
    start = model.now + rng.choice([0, 0, 1, 5, 14])
    length, count = rng.randint(1, 9), rng.randint(1, 5)
    op = rng.choice(["lease", "lease", "reserve"])
    unit = rng.choice(["nodes", "nodes", "cores"])
    request = {"op": op, "pool": pool, "project": project, "name": name, "as": user, unit: count,
               "start": at(start), "duration": length * HOUR}
    cores = count * (CORES[pool] if unit == "nodes" else 1)
    promise = Promise(name, pool, project, project, op == "lease", {}, user, spans=[start])
    hosts = [other for other in model.unfinished() if "/" in other.holder and not other.leased
             and (other.pool, other.project) == (pool, project)]
    if op == "lease" and hosts and rng.random() < 0.6:
        promise.holder = request["reservation"] = rng.choice(hosts).holder
    if op == "reserve" and unit == "cores":
        promise.holder = f"{project}/{name}"
    if op == "reserve" and rng.random() < 0.25:
        request.update(repeat="FREQ=HOURLY;INTERVAL=12;COUNT=3", tz="UTC")
        promise.spans = [start, start + 12, start + 24]
    for first in promise.spans:
        promise.cores.update(block(first, first + length, cores))
    return request, promise


def random_update(model, rng, old):
    hours, count = old.to_come(model.now), rng.randint(1, 6)
    request = {"op": "update", "id": f"{old.project}/{old.name}", "as": "ann"}
    if len(old.spans) == 1 and rng.random() < 0.5:
        end = min(hours) + rng.randint(1, 12)
        return {**request, "end": at(end)}, model.changed(old, block(min(hours), end,
                                                                     hours[min(hours)]))
    return {**request, "size": count}, None


def resize(site, model, request, old):
    count = request.pop("size")
    in_nodes = "nodes" in site.ok("show", id=request["id"])
    request["nodes" if in_nodes else "cores"] = count
    cores = count * (CORES[old.pool] if in_nodes else 1)
    return model.changed(old, dict.fromkeys(old.to_come(model.now), cores))


def check_offers(site, request, reply):
    """Each is granted, and one step further is not."""
    size = "nodes" if "nodes" in reply["asked"] else "cores"
    offers = reply["offers"]
    changes = []
    if offers["size"]:
        changes.append(({size: offers["size"]}, {size: offers["size"] + 1}))
    if offers["end"]:
        changes.append([{"end": seconds(offers["end"]) + more, "duration": None}
                        for more in (0, 1)])
    if offers["start"]:
        length = seconds(reply["asked"]["end"]) - seconds(reply["asked"]["start"])
        changes.append([{"start": seconds(offers["start"]) - less, "duration": length, "end": None}
                        for less in (0, 1)])
    for offered, further in changes:
        assert site.ask(**{**request, **offered}, dry_run=True)["ok"], (request, reply)
        assert not site.ask(**{**request, **further}, dry_run=True)["ok"], (request, reply)
    return len(changes)


def check_usage(site, model, rng):
    first, pool = rng.randint(0, model.now), rng.choice([None, *CORES])
    stop = first + rng.randint(1, 60)
    by = rng.choice(["project", "user", "promise"])
    reply = site.ok("usage", pool=pool, start=at(first), end=at(stop), by=by,
                    per=rng.choice([None, "day"]))
    expected = model.usage(first, stop, pool)
    assert {row["project"]: [row["used"], row["idle"], row["cost"]]
            for row in reply["projects"]} == expected
    assert sum(row["idle"] for row in reply["rows"]) == sum(row[1] for row in expected.values())
    label = {"project": "project", "user": "user", "promise": "id"}[by]
    used, wanted = Counter(), Counter()
    for row in reply["rows"]:
        used[row[label]] += row["used"]
    for lease in model.promises:
        key = {"project": lease.project, "user": lease.user, "id": f"{lease.project}/{lease.name}"}
        wanted[key[label]] += sum(cores for hour, cores in lease.cores.items() if lease.leased
                                  and first <= hour < min(stop, model.now)
                                  and pool in (None, lease.pool))
    assert +used == +wanted


def check_tiers(site, model):
    expected = {}
    for promise in model.unfinished():
        owns = "owns_cores" in model.policies[promise.project]
        tier = "priority" if promise.priority else "normal"
        is_tiered = owns and promise in model.in_scope(promise.project)
        expected[promise.name] = tier if is_tiered else None
    assert {row["name"]: row.get("tier") for row in site.ok("list")["promises"]} == expected


def take_step(site, model, rng, step, seen):
    roll, unfinished = rng.random(), model.unfinished()
    if roll < 0.2:
        model.now += rng.choice([1, 1, 3, 8])
        site.now = at(model.now)
    elif roll < 0.23:
        pool, rate = rng.choice(list(CORES)), Fraction(rng.randint(0, 8), 4)
        site.ok("pool.set", pool=pool, rate=float(rate))
        model.rates[pool][model.now] = rate
    elif roll < 0.36 and unfinished:
        old = rng.choice(unfinished)
        site.ok("release", id=f"{old.project}/{old.name}")
        model.record(model.changed(old, {}))
    else:
        if roll < 0.55 and unfinished:
            old = rng.choice(unfinished)
            request, new = random_update(model, rng, old)
            new = new or resize(site, model, request, old)
        else:
            request, new = random_booking(model, rng, f"n{step}")
        reply = site.ask(**request)
        assert reply.get("reason") == model.broken_rule(new), (request, reply)
        seen[reply.get("reason") or reply.get("tier")] += 1
        if reply["ok"]:
            model.record(new)
        else:
            seen["offers"] += check_offers(site, request, reply)


def run_history(site, seed):
    rng = random.Random(seed)
    model, seen = set_up(site, rng), Counter()
    for step in range(110):
        take_step(site, model, rng, step, seen)
        check_tiers(site, model)
        if step % 6 == 0:
            check_usage(site, model, rng)
        if rng.random() < 0.03:
            site.restart()
    return seen


@pytest.mark.parametrize("seed", seeds(4, 8))
def test_histories_agree_with_the_model(site, seed):
    assert len(run_history(site, seed)) > 1


def test_so_does_one_on_each_store(either):
    assert {"priority", "normal", "quota", "offers"} <= set(run_history(either, 101))
