"""What placing means, by brute force. Times are whole hours since the harness's EPOCH."""

import functools
import itertools
from collections import Counter, defaultdict
from dataclasses import dataclass, replace
from fractions import Fraction

from harness import EPOCH, HOUR, seconds

NEVER = 10 ** 6


def hour(text):
    return NEVER if text is None else (seconds(text) - EPOCH) // HOUR


def instant(text):
    """The same, unrounded: an overdue lease holds its nodes through the current second."""
    return NEVER if text is None else Fraction(seconds(text) - EPOCH, HOUR)


@functools.lru_cache(maxsize=4096)
def hosts(hostlist):
    """The numbers of the nodes of a hostlist such as n[1-2,4], or of core IDs such as 0-1,3."""
    numbers = set()
    for part in filter(None, hostlist.translate(str.maketrans("", "", "n[]")).split(",")):
        first, _, last = part.partition("-")
        numbers.update(range(int(first), int(last or first) + 1))
    return frozenset(numbers)


def hostlist(nodes):
    return ",".join(f"n{node}" for node in sorted(nodes))


def slot_of(fields):
    """Cores, gibibytes and GPUs, or None for whole nodes."""
    if not fields.keys() & {"cores", "slots", "per_node"}:
        return None
    slot = fields.get("slot", {})
    return slot.get("cores", 1), int(slot.get("memory", "0G")[:-1]), slot.get("gpus", 0)


def slot_asked(request, host=None):
    """A core that names no memory takes a gibibyte, or what its reservation's slot has for one."""
    slot = slot_of(request)
    return slot and (slot[0], slot[1] or (slot[0] * host[1] // host[0] if host else slot[0]),
                     slot[2])


def shares_of(per_node):
    shares = {}
    while per_node:
        nodes, _, rest = per_node.partition(":")
        count, _, per_node = rest.partition(",")
        shares.update(dict.fromkeys(hosts(nodes), int(count)))
    return shares


@dataclass(frozen=True)
class Promise:
    id: str
    kind: str
    holder: str
    slot: tuple
    spans: tuple  # (start, end, count): the one, a series' occurrences, or slots as they arrive
    on: frozenset = None
    shares: dict = None  # the slots that it must have on each node
    fluid: bool = False
    series: bool = False
    awaits_from: int = None  # a first-available reservation counts in full from its start
    has: Counter = None  # the slots on each node, if it is running

    @property
    def start(self):
        return self.spans[0][0] if self.awaits_from is None else self.awaits_from

    @property
    def end(self):
        return self.spans[-1][1]

    @property
    def size(self):
        return self.count(self.end - 1)

    @property
    def plain(self):
        return not self.series and self.awaits_from is None

    def count(self, time):
        return sum(count for start, end, count in self.spans if start <= time < end)

    def awaited(self, time):
        waits = self.awaits_from is not None and self.awaits_from <= time < self.end
        return self.size - self.count(time) if waits else 0

    def timed(self, start, end, size=None):
        return replace(self, spans=((start, end, size or self.size),))


@dataclass(frozen=True)
class Pool:
    nodes: frozenset
    shape: tuple
    now: int

    def instants(self, promises):
        """Nothing changes after the last of these."""
        edges = [edge for p in promises for span in p.spans for edge in span[:2] if edge != NEVER]
        return range(self.now, max([self.now, *edges]) + 1)

    def stuck(self, p, promises, time, down):
        """How many of its slots can't leave the nodes that are down."""
        if p.kind == "outage" or p.awaits_from is not None or not (down and p.count(time)):
            return 0
        each = min(have // want for have, want in zip(self.shape, p.slot or self.shape) if want)
        pin = p.on or frozenset()
        pinned = (sum(p.shares.get(node, 0) for node in down) if p.shares
                  else min(p.count(time) - each * len(pin - down), each * len(pin & down)))
        busy = {node for q in promises if q.kind == "lease" and q.holder == p.holder
                and q.count(time) for node in q.has or ()}
        stays = sum(slots for node, slots in (p.has or {}).items() if node in down & busy)
        return min(p.count(time), max(0, pinned, stays))

    def counted(self, promises, time, resource=0):
        """Demand, and what is leased, and down: in cores, or the resource of that index."""
        held = {"lease": Counter(), "reservation": Counter(), "outage": Counter()}
        named = set().union(*(p.on for p in promises
                              if p.kind == "outage" and p.on and p.count(time)))
        for p in promises:
            if p.kind != "outage" or not p.on:
                awaited = 0 if p.on and len(p.on) < len(self.nodes) else p.awaited(time)
                slots = p.count(time) + awaited - self.stuck(p, promises, time, named)
                held[p.kind][p.holder] += slots * (p.slot or self.shape)[resource]
        down = held["outage"].total() + len(named) * self.shape[resource]
        demand = down + (held["lease"] | held["reservation"]).total()
        return demand, held["lease"].total(), down

    def owed(self, promises, time, resource=0):
        """Demand, less what first-available reservations are waiting for."""
        return self.counted([replace(p, awaits_from=None) for p in promises], time, resource)[0]

    def count_admits(self, before, after):
        return all(self.resource_admits(before, after, resource)
                   for resource, amount in enumerate(self.shape) if amount)

    def resource_admits(self, before, after, resource):
        """What a reservation is still waiting for is no room for its leases."""
        capacity = len(self.nodes) * self.shape[resource]
        for time in self.instants([*before, *after]):
            (old_demand, old_leased, _), (demand, leased, down) = (
                self.counted(promises, time, resource) for promises in (before, after))
            if leased > old_leased and any(p.awaited(time) for p in after):
                demand = (old_demand + self.owed(after, time, resource)
                          - self.owed(before, time, resource))
            if demand > max(old_demand, capacity) or leased > max(old_leased, capacity - down):
                return False
        return True

    def node_holds(self, claims):
        """The rule for one node, given (promise, slots). Outages that name it count once."""
        sums = defaultdict(lambda: [0, 0, 0])
        for p, slots in claims:
            side = sums[p.holder, p.id if p.kind == "outage" and p.on else p.kind]
            for i, amount in enumerate(p.slot or self.shape):
                side[i] += slots * amount
        most = {}
        for (holder, kind), side in sums.items():
            key = holder, kind == "outage"
            most[key] = list(map(max, most.get(key, side), side))
        return all(sum(side[i] for side in most.values()) <= self.shape[i] for i in range(3))

    def overfull(self, placed):
        """The nodes that can't hold what these (promise, slots on each node) put on them."""
        claims = defaultdict(list)
        for p, spread in placed:
            for node, slots in spread.items():
                claims[node].append((p, slots))
        return {node for node in claims
                if node not in self.nodes or not self.node_holds(claims[node])}

    def slots_a_node(self, promise):
        return min(have // need for have, need in zip(self.shape, promise.slot or self.shape)
                   if need)

    def spreads(self, promise, count):
        """Every way to put so many of its slots on nodes."""
        if promise.shares and sum(promise.shares.values()) == count:
            return [Counter(promise.shares)]
        nodes = sorted(self.nodes & promise.on if promise.on else self.nodes)
        every = map(Counter, itertools.combinations_with_replacement(nodes, count))
        return [spread for spread in every if max(spread.values()) <= self.slots_a_node(promise)]

    def completions(self, placed, choices):
        """Every way to go on from `placed` with one (promise, spread) out of each choice."""
        if not choices:
            yield placed
            return
        for choice in choices[0]:
            if not self.overfull([*placed, choice]):
                yield from self.completions([*placed, choice], choices[1:])

    def can_place(self, promises, may_have):
        """An exhaustive search. `may_have(promise, spread)` limits what is running.

        It sweeps through time with every arrangement of the steady spans that are in force.
        """
        arrangements = [[]]
        for time in self.instants(promises):
            starting, fluid = [], []
            for p in promises:
                for span in (span for span in p.spans if span[0] <= time < span[1]):
                    one = replace(p, spans=(span,))
                    if p.fluid:
                        fluid.append([(one, spread) for spread in self.spreads(p, span[2])])
                    elif max(span[0], self.now) == time:
                        starting.append([(one, spread) for spread in self.spreads(p, span[2])
                                         if time > self.now or may_have(p, spread)])
            survivors = {}
            for arrangement in arrangements:
                for placed in self.completions(arrangement, sorted(starting, key=len)):
                    going_on = [(p, spread) for p, spread in placed if p.end > time + 1]
                    key = frozenset((p.id, p.spans, frozenset(s.items())) for p, s in going_on)
                    if key not in survivors and any(
                            True for _ in self.completions(placed, sorted(fluid, key=len))):
                        survivors[key] = going_on
            arrangements = list(survivors.values())
        return bool(arrangements)


def stays(promise, spread):
    """What is running keeps its nodes, as far as its size lets it."""
    return not promise.has or spread <= promise.has or promise.has <= spread


def stays_or_yields(promises, now):
    """The same, but a reservation's slots may go under a running lease of its holder."""
    leases = [p for p in promises if p.kind == "lease" and p.start <= now]

    def may_have(promise, spread):
        if promise.kind != "reservation" or not promise.has:
            return stays(promise, spread)
        own = [p for p in leases if p.holder == promise.holder]
        if any(not p.has or p.has.total() != p.size for p in own):
            return True
        moved = spread - promise.has
        elsewhere = sum(n for node, n in moved.items() if not any(node in p.has for p in own))
        return elsewhere <= max(0, spread.total() - promise.has.total())
    return may_have
