"""Policy by its definitions, an hour at a time. Nothing here is clever."""

import copy
from collections import Counter
from dataclasses import dataclass, field
from fractions import Fraction

CORES = {"small": 2, "big": 4}
HOURS = 400  # nothing ends later, even with a window after it


@dataclass
class Promise:
    name: str
    pool: str
    project: str
    holder: str
    leased: bool
    cores: dict  # by hour, past hours included
    user: str
    priority: bool = False
    spans: list = field(default_factory=list)

    def to_come(self, now):
        return {hour: cores for hour, cores in self.cores.items() if hour >= now}


def footprint(promises, first=0, stop=HOURS, weigh=lambda pool: 1):
    leased, reserved, total = Counter(), Counter(), Counter()
    for promise in promises:
        for hour, cores in promise.cores.items():
            if first <= hour < stop:
                side = leased if promise.leased else reserved
                side[promise.pool, promise.holder, hour] += cores
    for (pool, _, hour), cores in (leased | reserved).items():
        total[hour] += cores * weigh(pool)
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
        self.rates = {pool: {} for pool in CORES}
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
        if "max_nodes" in policy:
            old, fresh = (footprint(promises, self.now, weigh=lambda pool: Fraction(1, CORES[pool]))
                          for promises in (before, after))
            if any(fresh[hour] > max(old[hour], policy["max_nodes"]) for hour in fresh):
                return "max_nodes"
        if "quota" in policy and gets_worse(footprint(before), footprint(after), *policy["quota"]):
            return "quota"
        return None

    def fits_share(self, promise, counted, near=None):
        """`counted` hold their future, beside the whole past."""
        policy = self.policies[promise.project]
        curve = footprint(self.in_scope(promise.project), stop=self.now)
        curve.update(footprint(counted, first=self.now))
        window = policy.get("window", 1)
        hours = set(promise.to_come(self.now))
        reach = 1 if window > 1 else 0  # a window that has only the edge of an hour touches it

        def touches(start, some):
            return any(start - reach <= hour < start + window + reach for hour in some)

        sums = window_sums(curve, window)
        return not any(total > policy["owns_cores"] * window and touches(start, hours) and (
            near is None or touches(start, near)) for start, total in sums.items())

    def is_covered(self, lease, counted):
        spare = Counter()
        for other in counted:
            if (other.pool, other.holder) == (lease.pool, lease.holder) and (
                    other.leased or other.priority):
                spare.update({hour: -cores if other.leased else cores
                              for hour, cores in other.to_come(self.now).items()})
        return all(spare[hour] >= 0 for hour in lease.to_come(self.now))

    def retier(self, project, tested, freed):
        if "owns_cores" not in self.policies[project]:
            return
        window = self.policies[project].get("window", 1)
        rivals = [promise for promise in self.in_scope(project) if promise.to_come(self.now)]
        rivals.sort(key=lambda rival: (rival.leased, 2 if rival is tested else not rival.priority))
        pushed = hull(tested.to_come(self.now)) if tested and not tested.leased else range(0)

        def is_near(rival, hours):
            own = hull(rival.to_come(self.now))
            slack = window if window > 1 else 0
            return bool(hours) and own.start - slack < hours.stop and hours.start - slack < own.stop

        for place, rival in enumerate(rivals):
            counted = rivals[:place + 1]
            covered = rival.leased and self.is_covered(rival, counted)
            if rival is tested or (not rival.priority and is_near(rival, hull(freed))):
                rival.priority = covered or self.fits_share(rival, counted)
                if rival.priority and not rival.leased:
                    pushed = hull([*pushed, *rival.to_come(self.now)])
            elif rival.leased and is_near(rival, pushed):
                rival.priority = covered or (rival.priority
                                             and self.fits_share(rival, counted, pushed))

    def record(self, new):
        old = next((other for other in self.promises if other.name == new.name), None)
        had, has = Counter(old.to_come(self.now) if old else {}), Counter(new.to_come(self.now))
        self.promises = self.with_change(new)
        if new in self.in_scope(new.project):
            self.retier(new.project, new if has - had else None, had - has)

    def changed(self, old, cores):
        """The promise with its past, and these cores from now on."""
        new = copy.copy(old)
        new.cores = {**{hour: had for hour, had in old.cores.items() if hour < self.now}, **cores}
        return new

    def usage(self, first, stop, pool):
        """By project: used, idle and cost."""
        totals = {}
        for project in self.policies:
            for name in [pool] if pool else CORES:
                own = [promise for promise in self.promises
                       if (promise.project, promise.pool) == (project, name)]
                held = footprint(own, first, min(stop, self.now))
                used = footprint([promise for promise in own if promise.leased], first,
                                 min(stop, self.now))
                total = totals.setdefault(project, [0, 0, 0])
                for hour, cores in held.items():
                    rate = self.rates[name][max(at for at in self.rates[name] if at <= hour)]
                    total[:] = (total[0] + used[hour], total[1] + cores - used[hour],
                                total[2] + cores * rate)
        return {project: total for project, total in totals.items() if total[0] or total[1]}


def hull(hours):
    return range(min(hours), max(hours) + 1) if hours else range(0)
