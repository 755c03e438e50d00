"""Policy by its definitions, an hour at a time. Nothing here is clever."""

import copy
from collections import Counter
from dataclasses import dataclass, field
from fractions import Fraction
from typing import NamedTuple


class Shape(NamedTuple):
    cores: int
    memory: int = 0  # in GiB
    gpus: int = 0


NODES = {"small": Shape(2), "big": Shape(4), "gpu": Shape(4, 16, 2)}
HOURS = 400  # nothing ends later, even with a window after it


@dataclass
class Promise:
    name: str
    pool: str
    project: str
    holder: str
    leased: bool
    slot: Shape
    slots: dict  # by hour, past hours included
    user: str
    priority: bool = False
    spans: list = field(default_factory=list)

    def to_come(self, now):
        return {hour: slots for hour, slots in self.slots.items() if hour >= now}


# A measure says what one slot of a promise counts for.

def amount_of(resource):
    return lambda promise: getattr(promise.slot, resource)


def nodes_worth_of(resource):
    return lambda promise: Fraction(getattr(promise.slot, resource),
                                    getattr(NODES[promise.pool], resource) or 1)


def cores_worth_of(resource):
    """The shapes are such that it is a whole number."""
    return lambda promise: int(nodes_worth_of(resource)(promise) * NODES[promise.pool].cores)


def weight(promise):
    return max(cores_worth_of(resource)(promise) for resource in Shape._fields)


def footprint(promises, measure, first=0, stop=HOURS):
    leased, reserved, total = Counter(), Counter(), Counter()
    for promise in promises:
        each = measure(promise)
        for hour, slots in promise.slots.items():
            if first <= hour < stop:
                side = leased if promise.leased else reserved
                side[promise.pool, promise.holder, hour] += slots * each
    for (_, _, hour), amount in (leased | reserved).items():
        total[hour] += amount
    return total


def window_sums(curve, window):
    """By first hour. With whole hours, a window that starts between two is never the fullest."""
    sums, running = {}, 0
    for last in range(HOURS):
        running += curve[last] - curve[last - window]
        sums[last - window + 1] = running
    return sums


def gets_worse(before, after, window, limit):
    old, new = window_sums(before, window), window_sums(after, window)
    for start in list(new)[:-1]:
        # Between two whole hours both sums are straight lines, and each condition is a half-line.
        low, high = Fraction(0), Fraction(1)
        for here, there in ((new[start] - limit, new[start + 1] - limit),
                            (new[start] - old[start], new[start + 1] - old[start + 1])):
            if here <= 0 and there <= 0:
                high = -1
            elif here <= 0:
                low = max(low, Fraction(here) / (here - there))
            elif there <= 0:
                high = min(high, Fraction(here) / (here - there))
        if low < high:
            return True
    return False


class Model:
    """Each project has at most one policy, with its durations in hours."""

    def __init__(self, policies):
        self.policies = policies
        self.promises = []
        self.rates = {pool: {} for pool in NODES}
        self.now = 0

    def in_scope(self, project, promises=None):
        pool = self.policies[project].get("pool")
        return [promise for promise in (self.promises if promises is None else promises)
                if promise.project == project and pool in (None, promise.pool)]

    def unfinished(self):
        return [promise for promise in self.promises if promise.to_come(self.now)]

    def with_change(self, new):
        return [new if old.name == new.name else old for old in self.promises] + (
            [] if any(old.name == new.name for old in self.promises) else [new])

    def broken_rule(self, new):
        policy = self.policies[new.project]
        before = self.in_scope(new.project)
        after = self.in_scope(new.project, self.with_change(new))
        if new not in after:
            return None
        for rule, measure in [*(("max_nodes", nodes_worth_of(name)) for name in Shape._fields),
                              ("max_gpus", amount_of("gpus"))]:
            old, fresh = (footprint(promises, measure, self.now) for promises in (before, after))
            if rule in policy and any(fresh[hour] > max(old[hour], policy[rule]) for hour in fresh):
                return rule
        for hours, measure in ("core_hours", weight), ("gpu_hours", amount_of("gpus")):
            quota = policy.get("quota", {})
            if hours in quota and gets_worse(footprint(before, measure), footprint(after, measure),
                                             quota["window"], quota[hours]):
                return "quota"
        return None

    def fits_share(self, promise, counted, measure, near=None):
        """`counted` hold their future, beside the whole past."""
        policy = self.policies[promise.project]
        curve = footprint(self.in_scope(promise.project), measure, stop=self.now)
        curve.update(footprint(counted, measure, first=self.now))
        window = policy.get("window", 1)
        hours = set(promise.to_come(self.now))
        reach = 1 if window > 1 else 0  # a window that has only the edge of an hour touches it

        def touches(start, some):
            return any(start - reach <= hour < start + window + reach for hour in some)

        sums = window_sums(curve, window)
        return not any(total > policy["owns_cores"] * window and touches(start, hours) and (
            near is None or touches(start, near)) for start, total in sums.items())

    def is_covered(self, lease, counted, measure):
        spare = Counter()
        for other in counted:
            if (other.pool, other.holder) == (lease.pool, lease.holder) and (
                    other.leased or other.priority):
                spare.update({hour: (-slots if other.leased else slots) * measure(other)
                              for hour, slots in other.to_come(self.now).items()})
        return all(spare[hour] >= 0 for hour in lease.to_come(self.now))

    def retier(self, project, tested, freed):
        """A share over a window goes by weight, and one at every instant binds each resource."""
        policy = self.policies[project]
        if "owns_cores" not in policy:
            return
        promises = [promise for promise in self.in_scope(project) if promise.to_come(self.now)]
        outranked = set()
        for measure in [weight] if "window" in policy else map(cores_worth_of, Shape._fields):
            rivals = [copy.copy(promise) for promise in promises if measure(promise)]
            own = next((rival for rival in rivals if tested and rival.name == tested.name), None)
            self.retier_by(measure, policy.get("window", 1), rivals, own, freed)
            outranked |= {rival.name for rival in rivals if not rival.priority}
        for promise in promises:
            promise.priority = promise.name not in outranked

    def retier_by(self, measure, window, rivals, tested, freed):
        rivals.sort(key=lambda rival: (rival.leased, 2 if rival is tested else not rival.priority))
        pushed = hull(tested.to_come(self.now)) if tested and not tested.leased else range(0)

        def is_near(rival, hours):
            own = hull(rival.to_come(self.now))
            slack = window if window > 1 else 0
            return bool(hours) and own.start - slack < hours.stop and hours.start - slack < own.stop

        for place, rival in enumerate(rivals):
            counted = rivals[:place + 1]
            covered = rival.leased and self.is_covered(rival, counted, measure)
            if rival is tested or (not rival.priority and is_near(rival, hull(freed))):
                rival.priority = covered or self.fits_share(rival, counted, measure)
                if rival.priority and not rival.leased:
                    pushed = hull([*pushed, *rival.to_come(self.now)])
            elif rival.leased and is_near(rival, pushed):
                rival.priority = covered or (rival.priority
                                             and self.fits_share(rival, counted, measure, pushed))

    def record(self, new):
        old = next((other for other in self.promises if other.name == new.name), None)
        had, has = Counter(old.to_come(self.now) if old else {}), Counter(new.to_come(self.now))
        self.promises = self.with_change(new)
        if new in self.in_scope(new.project):
            self.retier(new.project, new if has - had else None, had - has)

    def changed(self, old, slots):
        """The promise with its past, and these slots from now on."""
        new = copy.copy(old)
        new.slots = {**{hour: had for hour, had in old.slots.items() if hour < self.now}, **slots}
        return new

    def usage(self, first, stop, pool):
        """By project: used, idle, charged, gpu_hours and cost."""
        totals, stop = {}, min(stop, self.now)
        for project in self.policies:
            total = totals[project] = Counter()
            for name in [pool] if pool else NODES:
                own = [promise for promise in self.promises
                       if (promise.project, promise.pool) == (project, name)]
                held, charged, gpus = (footprint(own, measure, first, stop) for measure
                                       in (amount_of("cores"), weight, amount_of("gpus")))
                used = footprint([promise for promise in own if promise.leased],
                                 amount_of("cores"), first, stop)
                for hour, cores in held.items():
                    rates = self.rates[name]
                    rate, gpu_rate = rates[max(at for at in rates if at <= hour)]
                    total.update(used=used[hour], idle=cores - used[hour], charged=charged[hour],
                                 gpu_hours=gpus[hour],
                                 cost=charged[hour] * rate + gpus[hour] * gpu_rate)
        return {project: +total for project, total in totals.items() if total}


def hull(hours):
    return range(min(hours), max(hours) + 1) if hours else range(0)
