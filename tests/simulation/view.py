"""The site at one moment, from the replies to questions. Times are seconds, and amounts cores."""

import functools
import math
from collections import Counter, defaultdict, namedtuple
from dataclasses import dataclass

from harness import DAY, seconds
from placement_model import hosts, shares_of, slot_asked, slot_of

NEVER = math.inf
SIGHT = 5 * DAY  # all that ends does so sooner than this
Span = namedtuple("Span", "start end cores")
Window = namedtuple("Window", "arrival deadline waves")
Wave = namedtuple("Wave", "start end count stage")
Bar = namedtuple("Bar", "node start end cores")


@functools.lru_cache(maxsize=4096)
def instant(text):
    return NEVER if text is None else seconds(text)


def size_of(fields):
    return next((fields[unit] for unit in ("slots", "cores", "nodes") if unit in fields), None)


def cores_at(spans, time):
    return sum([cores for start, end, cores in spans if start <= time < end])


def edges(promises, now):
    """Now, and each later instant at which any of them changes."""
    times = {time for promise in promises for span in promise.spans for time in span[:2]}
    return sorted({now} | {time for time in times if now < time < NEVER})


def by_holder(promises, time):
    """What is leased, and what is reserved, by pool and holder."""
    leased, reserved = Counter(), Counter()
    for promise in promises:
        if promise.start <= time and promise.kind != "outage":
            side = leased if promise.kind == "lease" else reserved
            side[promise.pool.name, promise.holder] += cores_at(promise.spans, time)
    return leased, reserved


def footprint(promises, time):
    leased, reserved = by_holder(promises, time)
    return leased | reserved


class Pool:
    def __init__(self, row):
        self.row, self.name, self.cores = row, row["pool"], row["cores"]
        self.shape = (self.cores, int((row["memory"] or "0G")[:-1]), row["gpus"])
        self.hosts = hosts(row["hosts"]) if "hosts" in row else None
        self.capacity = row["nodes"] * self.cores

    def slot(self, size):
        """A contract's stage of cores doesn't show the memory that comes with them."""
        return (slot_asked if self.shape[1] and "slot" not in size else slot_of)(size) or self.shape

    def down(self, promises, time):
        outages = [p for p in promises if p.kind == "outage" and cores_at(p.spans, time)]
        named = set().union(*(p.on for p in outages if p.on))
        return len(named) * self.cores + sum(cores_at(p.spans, time) for p in outages if not p.on)

    def stuck(self, promises, time):
        """By promise, its cores that can't leave a node that is down."""
        down = set().union(*(p.on for p in promises
                             if p.kind == "outage" and p.on and cores_at(p.spans, time)))
        stuck = {}
        for p in promises if down else []:
            cores = cores_at(p.spans, time)
            if p.kind == "outage" or "held" in p.row or not cores:
                continue
            busy = {node for q in promises if q.holder == p.holder and q.kind == "lease"
                    and q.row.get("state") == "active" and cores_at(q.spans, time)
                    and (p.kind != "lease" or q is p)
                    for node in hosts(q.row.get("placement", ""))}
            spread = p.spread(p.bars[0].start if p.kind == "lease" and p.bars else time)
            slot = p.slots[0]
            each = slot[0] * min(have // want for have, want in zip(self.shape, slot) if want)
            pin = p.on or p.within or set()
            pinned = min(cores - each * len(pin - down), each * len(pin & down))
            if "per_node" in p.row:
                pinned = slot[0] * sum(slots for node, slots
                                       in shares_of(p.row["per_node"]).items() if node in down)
            stuck[p] = min(cores, max(0, pinned, sum(spread[node] for node in busy & down)))
        return stuck

    def counted(self, promises, time):
        """What is leased, and what is reserved, less what is stuck or is awaited on a pin."""
        leased, reserved = by_holder(
            [p.assured if p.on and len(p.on) < self.row["nodes"] else p for p in promises], time)
        for p, cores in self.stuck(promises, time).items():
            (leased if p.kind == "lease" else reserved)[self.name, p.holder] -= cores
        return leased, reserved

    def demand(self, promises, time):
        leased, reserved = self.counted(promises, time)
        return self.down(promises, time) + (leased | reserved).total()

    def in_use(self, promises, time):
        return self.down(promises, time) + self.counted(promises, time)[0].total()


@dataclass(eq=False)
class Promise:
    row: dict
    pool: Pool
    holder: str
    spans: list  # what it counts for, from its start
    windows: list = None  # of a contract
    bars: list = ()  # where it is from now on, in a pool of named nodes
    within: set = None  # the pin that a lease has from its reservation

    def __post_init__(self):
        self.id, self.kind = self.row["id"], self.row["kind"]
        self.key = self.pool.name, self.id
        self.account = self.holder.split("/")[0]
        self.on = hosts(self.row["on"]) if "on" in self.row else None
        self.start, self.end = instant(self.row["start"]), instant(self.row["end"])
        self.slots = [self.pool.slot(size) for size in self.row.get("stages", [self.row])]

    def to_come(self, now):
        return [span._replace(start=max(span.start, now)) for span in self.spans if span.end > now]

    @functools.cached_property
    def assured(self):
        """Itself, less what it is still waiting for."""
        if "held" not in self.row:
            return self
        held = self.row["held"] * self.pool.slot(self.row)[0]
        full_at = instant(self.row["full_at"])
        spans = [Span(self.start, full_at, held), self.spans[0]._replace(start=full_at)]
        return Promise(self.row, self.pool, self.holder, spans)

    def spread(self, time):
        """Its cores on each node."""
        spread = defaultdict(int)
        for node, start, end, cores in self.bars:
            if start <= time < end:
                spread[node] += cores
        return spread

    def ids(self):
        """Of its cores and GPUs."""
        return {(kind, node, number) for kind in ("core_ids", "gpu_ids")
                for node, ids in self.row.get(kind, {}).items() for number in hosts(ids)}

    def is_constrained(self):
        return bool(self.on) or any(map(slot_of, self.row.get("stages", [self.row])))


def window_of(row):
    waves = [Wave(instant(wave["start"]), instant(wave["end"]), wave["count"], wave["stage"])
             for wave in row["plan"]]
    return Window(instant(row["arrival"]), instant(row["deadline"]), waves)


class View:
    """`ask` answers several questions. `holders` remembers those of the promises that have been."""

    def __init__(self, ask, now, holders):
        self.now, self.questions, self.replies = now, [], []

        def read(*questions):
            self.questions += questions
            self.replies += (replies := ask(*questions))
            return replies

        pools, policies, listed, self.conflicts = read(
            *({"op": op} for op in ("pool.list", "policy.list", "list", "conflicts")))
        self.pools = {row["pool"]: Pool(row) for row in pools["pools"]}
        self.policies, self.user_policies = (
            {(row["project"], row["pool"]): row for row in policies["policies"]
             if ("each_user" in row) == each_user} for each_user in (False, True))
        self.troubled = {(conflict["pool"], name) for conflict in self.conflicts["conflicts"]
                         for name in conflict["with"]}
        self.pending = [row for row in listed["promises"] if row["state"] == "pending"]
        rows = [row for row in listed["promises"] if row["state"] != "pending"]
        self.waiting = {(row["pool"], row["id"]): row for row in rows if row["state"] == "waiting"}
        self.loans = {(row["pool"], row["id"]): row for row in rows if "preemptible" in row}
        rows = [row for row in rows if row["state"] != "waiting" and "preemptible" not in row]
        rows.sort(key=lambda row: row["kind"] == "lease")
        named = [pool for pool in self.pools.values() if pool.hosts]
        details = iter(read(
            *({"op": "show", "id": row["id"], "pool": row["pool"]}
              for row in rows if "repeat" in row),
            *({"op": "gantt", "pool": pool.name, "duration": SIGHT} for pool in named)))
        self.promises = {}
        for row in rows:
            runs = next(details)["occurrences"] if "repeat" in row else [row]
            self.promises[row["pool"], row["id"]] = self.promise_of(row, runs, holders)
        for pool, chart in zip(named, details):
            self.add_bars(pool, chart["rows"])

    def promise_of(self, row, runs, holders):
        pool = self.pools[row["pool"]]
        holder = row["id"] if row.get("by_name") else row["project"]
        if "reservation" in row:
            holder = holders[pool.name, row["reservation"]]
        holders[pool.name, row["id"]] = holder
        if row["kind"] == "contract":
            windows = list(map(window_of, runs))
            spans = [Span(wave.start, wave.end,
                          wave.count * pool.slot(row["stages"][wave.stage])[0])
                     for window in windows for wave in window.waves]
            return Promise(row, pool, holder, spans, windows)
        graced = self.now + pool.row["overdue_grace"]
        spans = [Span(instant(run["start"]), graced if "overdue" in run
                      else instant(run["end"]), size_of(run) * pool.slot(row)[0]) for run in runs]
        host = self.promises.get((pool.name, row.get("reservation")))
        # One that reaches beyond its reservation need not keep to the pin.
        pinned = host and host.on and (hosts(row.get("placement", "")) <= host.on or any(
            run.start <= span.start and span.end <= run.end and span.cores <= run.cores
            for run in host.spans for span in spans))
        return Promise(row, pool, holder, spans, within=host.on if pinned else None)

    def add_bars(self, pool, rows):
        for row in rows:
            for node in hosts(row.get("hosts", "")):
                for bar in row["bars"]:
                    promise = self.promises[pool.name, bar["id"]]
                    promise.bars = [*promise.bars, Bar(node, instant(bar["start"]), instant(
                        bar["end"]), bar.get("cores", pool.cores))]

    def of_pool(self, name):
        return [promise for promise in self.promises.values() if promise.pool.name == name]

    def of_holder(self, promise):
        return [other for other in self.of_pool(promise.pool.name)
                if other.holder == promise.holder]

    def differs(self, other, pool):
        def seen(view):
            return (view.now, view.conflicts, pool in view.pools and view.pools[pool].row,
                    [(p.row, p.spans, p.bars) for p in view.of_pool(pool)])
        return seen(self) != seen(other)

    def has_overdue(self, pool):
        return any("overdue" in promise.row for promise in self.of_pool(pool))

    def is_short(self, promise, by):
        """Whether it is in a conflict that has begun by then."""
        return any(conflict["pool"] == promise.pool.name and promise.id in conflict["with"]
                   and instant(conflict["start"]) <= by for conflict in self.conflicts["conflicts"])

    def is_troubled(self, pool):
        return any(conflict["pool"] == pool for conflict in self.conflicts["conflicts"])
