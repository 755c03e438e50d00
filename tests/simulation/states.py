"""What holds at every moment, whatever led to it."""

import itertools
from collections import Counter, defaultdict

from harness import HOUR
from placement_model import shares_of

from .limits import share_of
from .measures import WORTHS, measured
from .view import NEVER, SIGHT, cores_at, edges, footprint, instant, size_of


def check_count(view, pool):
    """Wherever the pool is oversubscribed, `conflicts` says so."""
    promises = [promise.assured for promise in view.of_pool(pool.name)]
    told = [(instant(conflict["start"]), instant(conflict["end"]))
            for conflict in view.conflicts["conflicts"] if conflict["pool"] == pool.name]
    by_resource = [measured(promises, measure) for measure in WORTHS]
    starts = {max(span.start, view.now) for promise in promises for span in promise.spans}
    for time in starts if not told else edges(promises, view.now):
        assert all(pool.demand(each, time) <= pool.capacity for each in by_resource) or any(
            start <= time < end for start, end in told), f"oversubscribed in silence at {time}"
    if not any(p.is_constrained() or "held" in p.row for p in promises) and not pool.hosts:
        for start, end in told:
            assert any(pool.demand(promises, time) > pool.capacity
                       for time in edges(promises, start) if time < end), "a needless conflict"


def claim_of(promise, cores):
    """Cores, memory and GPUs. Of a contract's stages, it takes the one that needs least."""
    return [min([cores * slot[i] // slot[0] for slot in promise.slots]) for i in range(3)]


def check_node(pool, node, claims, time):
    """A holder's leases and reservations overlap, and so do outages."""
    if len(claims) == 1 and claims[0][0].slots == [pool.shape] and claims[0][1] <= pool.cores:
        return
    claims = [(promise, claim_of(promise, cores)) for promise, cores in claims]
    for resource, have in enumerate(pool.shape):
        sides = defaultdict(lambda: defaultdict(int))
        for promise, claim in claims:
            side = promise.id if promise.kind == "outage" else promise.kind == "lease"
            sides[promise.holder][side] += claim[resource]
        taken = sum(max(amounts.values()) for amounts in sides.values())
        assert taken <= have, f"n{node} is overfull at {time}"


def check_places(view, pool):
    """All that is in no conflict has its slots, within its pin, on nodes that can hold them."""
    sound = [p for p in view.of_pool(pool.name)
             if p.key not in view.troubled and (p.kind != "outage" or p.on)]
    times = {bar.start for p in sound for bar in p.bars}.union(edges(sound, view.now))
    checked = {}
    for time in sorted(time for time in times if time < view.now + SIGHT):
        claims = defaultdict(list)
        for p in (p for p in sound if p.start <= time and (time < p.end or p.spread(time))):
            spread = p.spread(time)
            least, most = cores_at(p.assured.spans, time), cores_at(p.spans, time)
            assert least <= sum(spread.values()) <= most, f"{p.id} has {spread} at {time}"
            assert spread.keys() <= (p.on or pool.hosts) & pool.hosts, f"{p.id} is off its pin"
            if most and "per_node" in p.row and "repeat" not in p.row:
                assert all(spread[node] >= slots * pool.slot(p.row)[0] for node, slots
                           in shares_of(p.row["per_node"]).items()), f"{p.id} lacks its shares"
            for node, cores in spread.items():
                claims[node].append((p, cores))
        for node, its in claims.items():
            if its != checked.get(node):
                check_node(pool, node, its, time)
        checked = claims
    for (one, ours), (other, theirs) in itertools.combinations(
            [(p, ids) for p in sound if p.kind != "outage" and (ids := p.ids())], 2):
        assert not ours & theirs or one.holder == other.holder and one.kind != other.kind, (
            f"{one.id} and {other.id} share {ours & theirs}")


def check_plan(row, window):
    """The plan is whole, inside its window and in order."""
    stages, mode, waves = row["stages"], row["mode"], window.waves
    assert waves, "a window has no plan"
    done = Counter()
    for wave in waves:
        stage = stages[wave.stage]
        assert window.arrival <= wave.start and wave.end <= window.deadline, "outside its window"
        assert wave.end - wave.start == stage["duration"], "a gang is cut short"
        assert wave.count % stage["gang"] == 0, "a gang is split"
        done[wave.stage] += wave.count
    wanted = [waves[0].stage] if mode == "any" else range(len(stages))
    assert done == {index: size_of(stages[index]) for index in wanted}, "the plan is not whole"
    if mode.startswith("order"):
        assert all(a.end <= b.start for a in waves for b in waves if a.stage < b.stage), "disorder"
    if mode == "order_no_gap":
        ends = itertools.accumulate((wave.end for wave in waves), max)
        assert all(wave.start <= end for wave, end in zip(waves[1:], ends)), "the plan has a gap"


def check_tiers(view):
    """Only owners have tiers. Priority reservations are within a share that has no window."""
    favoured = defaultdict(list)
    for p in view.promises.values():
        share = p.kind != "outage" and share_of(view, p.account, p.pool.name)
        assert bool(share) == ("tier" in p.row), f"{p.id} is tiered wrongly"
        if share and not share["window"] and p.row["tier"] == "priority" and p.kind != "lease":
            favoured[share["project"], share["pool"]].append(p)
    for key, promises in favoured.items():
        assert all(footprint(each, time).total() <= view.policies[key]["owns_cores"]
                   for each in (measured(promises, measure) for measure in WORTHS)
                   for time in edges(each, view.now)), f"{key} has priority beyond its share"


def check_names(view):
    """A request that waits keeps its name."""
    waiting = Counter((row["pool"], row["id"]) for row in view.pending)
    assert max(waiting.values(), default=1) == 1, "two requests wait under one name"
    for row in view.pending:
        assert ((row["pool"], row["id"]) in view.promises) == row["approval"]["change"], row["id"]


def check_usage(usage, meter):
    rows = {row["project"]: row for row in usage["projects"]}
    for account in (rows.keys() | meter.charged.keys()) - meter.unsure:
        for name, amounts in (("used", meter.used), ("charged", meter.charged),
                              ("gpu_hours", meter.gpu_hours)):
            told, lived = rows.get(account, {}).get(name, 0), amounts[account] / HOUR
            assert abs(told - lived) < 0.01, f"{account} has {told} {name}, and not {lived}"


def check_state(view, before):
    """`before` has been checked."""
    for pool in (pool for pool in view.pools.values() if view.differs(before, pool.name)):
        check_count(view, pool)
        if pool.hosts:
            check_places(view, pool)
    for promise in view.promises.values():
        assert promise.to_come(view.now) or promise.end == NEVER, f"{promise.id} is over"
        for window in promise.windows or []:
            check_plan(promise.row, window)
    check_tiers(view)
    check_names(view)
