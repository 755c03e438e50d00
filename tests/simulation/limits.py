"""Policy by its definitions: which limits a change breaks, and what has been used."""

import math
import time
from collections import Counter, defaultdict
from dataclasses import replace
from fractions import Fraction

from harness import HOUR

from .measures import WORTHS, gpus, measured, weight
from .view import NEVER, SIGHT, Span, by_holder, cores_at, edges, footprint


class Meter:
    """The past, as it was lived through."""

    def __init__(self):
        self.spans = defaultdict(list)  # by account, pool and measure
        self.used, self.charged, self.gpu_hours = Counter(), Counter(), Counter()  # in seconds
        self.starts = set()  # account, pool, time and name
        self.unsure = set()  # accounts whose reservations may have been short of slots

    def note_starts(self, view):
        self.starts |= starts_of(view.promises.values(), view.now, view.now + 1)

    def record(self, view, until):
        """Nothing changes between the view's time and `until`."""
        self.unsure |= {p.account for p in view.promises.values() if "held" in p.row and (
            view.is_troubled(p.pool.name) or view.has_overdue(p.pool.name))}
        down = {p.pool.name for p in view.promises.values()
                if p.kind == "outage" and cores_at(p.spans, view.now)}
        self.unsure |= {p.account for p in view.promises.values()
                        if p.kind == "reservation" and p.key in view.troubled
                        and p.pool.name in down and cores_at(p.spans, view.now)}
        held = [p.assured for p in view.promises.values()]
        for (_, holder), cores in by_holder(held, view.now)[0].items():
            self.used[holder.split("/")[0]] += cores * (until - view.now)
        for measure, sums in ((weight, self.charged), (gpus, self.gpu_hours)):
            for (pool, holder), amount in footprint(measured(held, measure), view.now).items():
                account = holder.split("/")[0]
                self.spans[account, pool, measure].append(Span(view.now, until, amount))
                sums[account] += amount * (until - view.now)

    def past(self, account, scope, measure=weight):
        return [span for (owner, pool, its), spans in self.spans.items() for span in spans
                if owner == account and scope in (None, pool) and its == measure]


def starts_of(promises, first, stop=NEVER):
    """Those of reservations and contracts. Some leases count too, which makes this a floor."""
    starts = set()
    for p in promises:
        if p.kind in ("reservation", "contract"):
            runs = [window.waves[0] for window in p.windows if window.waves] if p.windows \
                else p.spans
            starts |= {(p.account, p.pool.name, run.start, p.id) for run in runs
                       if first <= run.start < stop}
    return starts


def governors(policies, account, pool):
    for project in (account, None):
        found = [policies[key] for key in [(project, pool), (project, None)] if key in policies]
        if found:
            return found
    return []


def share_of(view, account, pool):
    return next((policy for policy in governors(view.policies, account, pool)
                 if policy["owns_cores"]), None)


def total(promises, time):
    return footprint(promises, time).total()


def curve(promises, now):
    times = [*edges(promises, now), now + SIGHT]
    return [Span(start, end, total(promises, start))
            for start, end in zip(times, times[1:])]


def area(spans, start, end):
    return sum(span.cores * (min(span.end, end) - max(span.start, start))
               for span in spans if span.start < end and span.end > start)


def overruns_window(before, after, window, limit):
    """Whether some window is both over the limit and fuller than it was."""
    starts = sorted({edge - shift for span in before + after for edge in span[:2]
                     for shift in (0, window)})
    margins = [(area(after, start, start + window) - limit,
                area(after, start, start + window) - area(before, start, start + window))
               for start in starts]
    # Between two of those starts each margin is a straight line. Windows start on whole seconds.
    for start, stop, these, those in zip(starts, starts[1:], margins, margins[1:]):
        length = stop - start
        low, high = 0, length
        for here, there in zip(these, those):
            if here <= 0 and there <= 0:
                high = -1
            elif here <= 0:
                low = max(low, math.floor(Fraction(length * here, here - there)) + 1)
            elif there <= 0:
                high = min(high, math.ceil(Fraction(length * here, here - there)) - 1)
        if low <= high:
            return True
    return False


def rises_above(measure, before, after, now, limit):
    had = {(p.key, span) for p in before for span in p.spans}
    gained = [span for p in after for span in p.spans if (p.key, span) not in had]
    return any(limit < (level := measure(after, time)) and level > measure(before, time)
               for time in edges(before + after, now) if cores_at(gained, time))


def longest(promise):
    runs = promise.spans
    if promise.windows:
        runs = [Span(window.waves[0].start, max(wave.end for wave in window.waves), 0)
                for window in promise.windows if window.waves]
    most, start, end = 0, None, None
    for run in runs:
        start, end = start if run.start == end else run.start, run.end
        most = max(most, end - start)
    return most


def without_grace(promise, now):
    """Limits count an overdue lease only through the current second."""
    if "overdue" not in promise.row:
        return promise
    return replace(promise, spans=[span._replace(end=now + 1) for span in promise.spans])


class Change:
    """From a view's promises to others, under its policies."""

    def __init__(self, view, promises, meter):
        self.view, self.meter, self.now = view, meter, view.now
        self.before, self.after = ([without_grace(p, self.now) for p in each]
                                   for each in (view.promises.values(), promises))
        self.old = {p.key: p for p in self.before}

    def broken_rules(self):
        gainers = [p for p in self.after if p.kind != "outage" and (
            p.key not in self.old or p.to_come(self.now) != self.old[p.key].to_come(self.now))]
        return {rule for promise in gainers for rule in self.broken_by(promise)}

    def policies_of(self, promise):
        return [policy for policies in (self.view.policies, self.view.user_policies)
                for policy in governors(policies, promise.account, promise.pool.name)]

    def governs(self, policy, promise):
        """What is gained where a default doesn't govern can't break it."""
        return any(policy is each for each in self.policies_of(promise))

    def broken_by(self, promise):
        for policy in self.policies_of(promise):
            before, after = ([p for p in promises if p.account == promise.account
                              and policy["pool"] in (None, p.pool.name)
                              and ("each_user" not in policy
                                   or p.row.get("user") == promise.row.get("user"))]
                             for promises in (self.before, self.after))
            after = [p for p in after if self.governs(policy, p)] + [
                p for p in before if not self.governs(policy, p)]
            for rule in ("max_duration", "max_nodes", "max_gpus", "reservations_per_year", "quota"):
                if policy[rule] is not None and getattr(self, rule)(policy, promise, before, after):
                    yield rule
        if self.public_share(promise):
            yield "public_share"

    def max_duration(self, policy, promise, before, after):
        had = longest(self.old[promise.key]) if promise.key in self.old else 0
        return longest(promise) > max(had, policy["max_duration"])

    def max_nodes(self, policy, promise, before, after):
        def nodes(promises, time):
            return sum(Fraction(cores, self.view.pools[pool].cores)
                       for (pool, _), cores in footprint(promises, time).items())
        return any(rises_above(nodes, measured(before, measure), measured(after, measure), self.now,
                               policy["max_nodes"]) for measure in WORTHS)

    def max_gpus(self, policy, promise, before, after):
        return rises_above(total, measured(before, gpus), measured(after, gpus), self.now,
                           policy["max_gpus"])

    def reservations_per_year(self, policy, promise, before, after):
        past = {start for start in self.meter.starts
                if start[0] == promise.account and policy["pool"] in (None, start[1])}
        old, new = (Counter(time.gmtime(start).tm_year for start, _ in {
            start[2:] for start in past | starts_of(promises, self.now)})
            for promises in (before, after))
        return any(new[year] > max(old[year], policy["reservations_per_year"]) for year in new)

    def quota(self, policy, promise, before, after):
        def overruns(measure, hours):
            past = self.meter.past(promise.account, policy["pool"], measure)
            return hours is not None and overruns_window(
                *(past + curve(measured(each, measure), self.now) for each in (before, after)),
                policy["quota"]["window"], hours * HOUR)
        return promise.account not in self.meter.unsure and (
            overruns(weight, policy["quota"]["core_hours"])
            or overruns(gpus, policy["quota"]["gpu_hours"]))

    def public_share(self, promise):
        pool = promise.pool
        before, after = ([p for p in promises if p.pool.name == pool.name and p.kind != "lease"
                          and share_of(self.view, p.account, pool.name)]
                         for promises in (self.before, self.after))
        return pool.row.get("public_share") and any(
            rises_above(total, measured(before, measure), measured(after, measure), self.now,
                        pool.capacity * (1 - pool.row["public_share"])) for measure in WORTHS)
