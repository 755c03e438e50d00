"""Seeded histories against the hour-by-hour model, on tiers, limits and usage."""

import random
from collections import Counter
from fractions import Fraction

import pytest

from harness import EPOCH, HOUR, seconds, seeds
from policy_model import NODES, Model, Promise, Shape

POOLS = [*NODES, "gpu"]  # that one twice as often
BILLED = "used", "idle", "charged", "gpu_hours", "cost"


def at(hour):
    return EPOCH + hour * HOUR


def random_policy(rng):
    policy = {"pool": rng.choice([None, None, *POOLS])}
    if rng.random() < 0.8:
        policy["owns_cores"] = rng.randint(4, 16)
        if rng.random() < 0.5:
            policy["window"] = rng.randint(2, 24)
    if rng.random() < 0.6:
        policy["max_nodes"] = rng.randint(4, 9)
    if rng.random() < 0.5:
        policy["max_gpus"] = rng.randint(6, 20)
    if rng.random() < 0.7:
        window = rng.randint(6, 30)
        limits = [("core_hours", window * rng.randint(5, 14)),
                  ("gpu_hours", window * rng.randint(2, 5))]
        policy["quota"] = {"window": window, **dict(rng.sample(limits, rng.randint(1, 2)))}
    return policy


def set_up(site, rng):
    model = Model({project: random_policy(rng) for project in "ab"})
    for pool, node in NODES.items():
        more = {"memory": f"{node.memory}G", "gpus": node.gpus, "gpu_rate": 2} if node.gpus else {}
        site.ok("pool.add", pool=pool, nodes=1000, cores=node.cores, rate=0.25, **more)
        model.rates[pool][0] = Fraction(1, 4), 2
    for project, policy in model.policies.items():
        site.ok("project.set", project=project, members=["ann", "bob"])
        fields = dict(policy)
        if "window" in policy:
            fields["window"] *= HOUR
        if "quota" in policy:
            fields["quota"] = {**policy["quota"], "window": policy["quota"]["window"] * HOUR}
        site.ok("policy.set", project=project, **fields)
    return model


def block(start, end, slots):
    return dict.fromkeys(range(start, end), slots)


def random_size(rng, pool):
    """The request's fields, its slot, and how many. Any resource may be a slot's dominant one."""
    count, node = rng.randint(1, 5), NODES[pool]
    if rng.random() < (0.3 if node.gpus else 0.67):
        return {"nodes": count}, node, count
    if not node.gpus:
        return {"cores": count}, Shape(1), count
    slot = Shape(rng.choice([1, 1, 3]), rng.choice([4, 12, 16]), rng.choice([0, 0, 1, 2]))
    return {"slots": count, "slot": {**slot._asdict(), "memory": f"{slot.memory}G"}}, slot, count


def unit_of(reply):
    return reply.get("unit", "nodes")


def random_booking(model, rng, name):
    pool, project, user = rng.choice(POOLS), rng.choice("ab"), rng.choice(["ann", "bob"])
    start = model.now + rng.choice([0, 0, 1, 5, 14])
    length = rng.randint(1, 9)
    op = rng.choice(["lease", "lease", "reserve"])
    size, slot, count = random_size(rng, pool)
    request = {"op": op, "pool": pool, "project": project, "name": name, "as": user, **size,
               "start": at(start), "duration": length * HOUR}
    promise = Promise(name, pool, project, project, op == "lease", slot, {}, user, spans=[start])
    hosts = [other for other in model.unfinished() if "/" in other.holder and not other.leased
             and (other.pool, other.project) == (pool, project)]
    if op == "lease" and hosts and rng.random() < 0.6:
        promise.holder = request["reservation"] = rng.choice(hosts).holder
    if op == "reserve" and "nodes" not in size:
        promise.holder = f"{project}/{name}"
    if op == "reserve" and rng.random() < 0.25:
        request.update(repeat="FREQ=HOURLY;INTERVAL=12;COUNT=3", tz="UTC")
        promise.spans = [start, start + 12, start + 24]
    for first in promise.spans:
        promise.slots.update(block(first, first + length, count))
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
    request[unit_of(site.ok("show", id=request["id"]))] = count
    return model.changed(old, dict.fromkeys(old.to_come(model.now), count))


def check_offers(site, request, reply):
    """Each is granted, and one step further is not."""
    size = unit_of(reply["asked"])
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
    first, pool = rng.randint(0, model.now), rng.choice([None, *NODES])
    stop = first + rng.randint(1, 60)
    by = rng.choice(["project", "user", "promise"])
    reply = site.ok("usage", pool=pool, start=at(first), end=at(stop), by=by,
                    per=rng.choice([None, "day"]))
    expected = model.usage(first, stop, pool)
    assert {row["project"]: +Counter({key: row.get(key, 0) for key in BILLED})
            for row in reply["projects"]} == expected
    assert sum(row["idle"] for row in reply["rows"]) == sum(row["idle"]
                                                            for row in expected.values())
    label = {"project": "project", "user": "user", "promise": "id"}[by]
    used, wanted = Counter(), Counter()
    for row in reply["rows"]:
        used[row[label]] += row["used"]
    for lease in model.promises:
        key = {"project": lease.project, "user": lease.user, "id": f"{lease.project}/{lease.name}"}
        wanted[key[label]] += sum(slots * lease.slot.cores for hour, slots in lease.slots.items()
                                  if lease.leased and first <= hour < min(stop, model.now)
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
        pool, rate = rng.choice(POOLS), Fraction(rng.randint(0, 8), 4)
        site.ok("pool.set", pool=pool, rate=float(rate))
        model.rates[pool][model.now] = rate, 2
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
