"""A pool of named nodes under test: each request's reply, and the calendar that it leaves, are held
against placement_model.py.

The calendar is seen as a user sees it. A read doesn't move the clock, so `list` at each later hour
shows where everything would run.
"""

from collections import Counter
from dataclasses import replace

from harness import EPOCH, HOUR
from placement_model import (NEVER, Pool, Promise, hostlist, hosts, hour, instant, shares_of,
                             slot_asked, slot_of, stays, stays_or_yields)

KINDS = {"lease": "lease", "reserve": "reservation", "outage": "outage"}
UNITS = ("nodes", "cores", "slots")


def on_the_wire(fields):
    wire = dict(fields)
    for key in wire.keys() & {"now", "start", "end", "occurrence"}:
        wire[key] = "never" if wire[key] == NEVER else EPOCH + int(wire[key] * HOUR)
    for key in wire.keys() & {"changes", "leases"}:
        wire[key] = [on_the_wire(item) for item in wire[key]]
    return wire


def moved_end(start, end, new_start):
    return NEVER if end == NEVER else new_start + end - start


def size_of(fields):
    return next((fields[unit] for unit in reversed(UNITS) if unit in fields), None)


def unit_of(promise):
    return "slots" if promise.slot else "nodes"


def cores_of(row):
    return {(int(node[1:]), core) for node, ids in row.get("core_ids", {}).items()
            for core in hosts(ids)}


def spread_of(row):
    """The slots that a running promise has on each node."""
    if "slot" not in row:
        return Counter(hosts(row.get("placement", "")))
    cores = Counter(node for node, _ in cores_of(row))
    return Counter({node: -(-count // row["slot"]["cores"]) for node, count in cores.items()})


class Calendar:
    """What a pool shows at one moment."""

    def __init__(self, history):
        self.pool = history.pool
        self.rows = {self.pool.now: history.rows_at(self.pool.now)}
        self.conflicts = history.ask("conflicts")
        self.troubled = {i for conflict in self.conflicts["conflicts"] for i in conflict["with"]}
        self.promises = {i: self.read(history, row) for i, row in self.rows[self.pool.now].items()}
        if history.until_released:
            return
        for time in self.pool.instants(self.promises.values())[1:]:
            self.rows[time] = history.rows_at(time)
        for i, promise in self.promises.items():
            if promise.awaits_from is not None:
                self.promises[i] = replace(promise, spans=self.arrivals(promise))

    def read(self, history, row):
        now = self.pool.now
        start, end = hour(row["start"]), max(hour(row["end"]), now + bool(row.get("overdue")))
        spans = ((start, end, size_of(row)),)
        if "repeat" in row:
            spans = tuple((hour(one["start"]), hour(one["end"]), size_of(one))
                          for one in history.ask("show", id=row["id"])["occurrences"])
        if "held" in row:
            spans = tuple(span for span in [(start, end, row["held"]),
                                            (hour(row["full_at"]), end, size_of(row) - row["held"])]
                          if span[2])
        holder = row["id"] if row.get("by_name") else row["project"]
        return Promise(
            row["id"], row["kind"], history.holders.get(row["id"], holder), slot_of(row), spans,
            on=hosts(row["on"]) if "on" in row else None, shares=shares_of(row.get("per_node")),
            fluid=row.get("flexible", row["kind"] == "outage" and "on" not in row),
            series="repeat" in row, awaits_from=start if "held" in row else None,
            has=spread_of(row) if row["state"] == "active" else None)

    def arrivals(self, promise):
        spans, held = [], 0
        for time, rows in self.rows.items():
            if row := rows.get(promise.id):
                has, full = row["held"], time >= hour(row["full_at"])
                if promise.id in self.troubled:  # it shows less by what the pool is short of
                    has = size_of(row) if full else max(has, held)
                assert has >= held, f"{promise.id} holds less at {time}"
                assert (has == size_of(row)) == full, row
                spans += [(time, promise.end, has - held)] * (has > held)
                held = has
        return tuple(spans)

    def running(self, time):
        return [(p, spread_of(self.rows[time][p.id])) for p in self.promises.values()
                if p.count(time)]

    def broken(self, excused=()):
        """The promises that lack a slot at some hour, or have one where it doesn't fit."""
        broken = set()
        for time in self.rows:
            running = [(p, spread) for p, spread in self.running(time) if p.id not in excused]
            overfull = self.pool.overfull(running)
            broken |= {p.id for p, spread in running if p.kind != "outage" and (
                overfull & spread.keys() or spread.total() != p.count(time))}
        return broken

    def check_soundness(self):
        assert not self.broken(self.troubled) or self.oversubscribed(), "broken, and unreported"
        for time in self.rows:
            sound = [(p, spread) for p, spread in self.running(time) if p.id not in self.troubled]
            for p, spread in sound:
                assert not p.on or spread.keys() <= p.on, f"{p.id} is off its pin at {time}"
                assert p.series or Counter(p.shares) <= spread, f"{p.id} lacks its shares at {time}"
            self.check_cores(time, [p for p, _ in sound if p.slot])
            if not self.troubled:
                taken = {node for _, spread in sound for node in spread}
                down = sum(p.count(time) for p, spread in sound if p.kind == "outage" and p.fluid)
                assert len(self.pool.nodes - taken) >= down, f"no nodes are left down at {time}"
        assert self.troubled or not self.oversubscribed(), "oversubscribed, and unreported"

    def oversubscribed(self):
        promises = [replace(p, awaits_from=None) for p in self.promises.values()]
        return any(self.pool.counted(promises, time)[0] > len(self.pool.nodes) * self.pool.shape[0]
                   for time in self.rows)

    def check_cores(self, time, promises):
        owners = {}
        for p in promises:
            cores = cores_of(self.rows[time][p.id])
            if not self.troubled:
                assert len(cores) == p.count(time) * p.slot[0], f"{p.id}'s cores at {time}"
            for core in cores:
                for other in owners.setdefault(core, []):
                    assert other.holder == p.holder and other.kind != p.kind, (
                        f"{p.id} and {other.id} share a core at {time}")
                owners[core].append(p)

    def unsteady(self, until=NEVER):
        """The promises, fluid ones aside, that leave a node before both their end and `until`."""
        unsteady = set()
        for time in (time for time in list(self.rows)[1:] if time < until):
            for p, spread in self.running(time):
                if p.fluid or not p.count(time - 1) or p.series and any(
                        start == time for start, _, _ in p.spans):
                    continue
                before, row = self.rows[time - 1][p.id], self.rows[time][p.id]
                if not spread_of(before) <= spread or p.kind == "lease" and (
                        not cores_of(before) <= cores_of(row)):
                    unsteady.add(p.id)
        return unsteady - self.troubled

    def check_nothing_is_withheld(self):
        """No slot lies free, from some hour to its end, that a first-available one waits for."""
        waiting = [p for p in self.promises.values() if p.awaits_from is not None]
        if len(waiting) != 1 or any(p.fluid for p in self.promises.values()):
            return
        promise = waiting[0]
        for node in self.pool.nodes & (promise.on or self.pool.nodes):
            for time in reversed([t for t in self.rows if promise.start <= t < promise.end]):
                lacks = any(self.pool.counted(self.promises.values(), time, resource)[0]
                            + (1 - promise.awaited(time)) * amount
                            > len(self.pool.nodes) * self.pool.shape[resource]
                            for resource, amount in enumerate(promise.slot or self.pool.shape))
                if lacks or self.pool.overfull([*self.running(time), (promise, Counter([node]))]):
                    break
                assert not promise.awaited(time), f"n{node} is free from {time}"

    def has_cut_occurrence(self):
        """An occurrence that shrinks keeps some of the nodes that its series named, for good."""
        return any(p.series and p.on and count != size_of(self.rows[self.pool.now][p.id])
                   for p in self.promises.values() for _, _, count in p.spans)

    def constrained(self):
        return any(p.on or p.slot for p in self.promises.values())


def constrained_until(promises):
    """When the last pin or part of a node is over, of those beside a reservation whose holder has
    leases. From then on, such reservations may change nodes."""
    leasing = {p.holder for p in promises if p.kind == "lease"}
    last = max((p.end for p in promises if p.kind == "reservation" and p.holder in leasing
                and not (p.on or p.slot)), default=NEVER)
    return max((p.end for p in promises if (p.on or p.slot) and p.start < last), default=0)


class History:
    def __init__(self, site, nodes, shape, until_released=False, searches=True, named=True):
        self.site, self.until_released = site, until_released
        self.searches, self.named = searches, named
        self.pool = Pool(frozenset(range(1, nodes + 1)), shape, 0)
        self.holders = {}  # of the leases that named a reservation
        self.within = {}  # the pins that such leases take from it
        self.handed_over = set()
        self.transcript, self.seen = [], Counter()
        memory = {"memory": f"{shape[1]}G"} if shape[1] else {}
        self.ask("pool.add", nodes=hostlist(self.pool.nodes) if named else nodes, cores=shape[0],
                 gpus=shape[2], until_released=until_released, overdue_grace=1, **memory)
        self.calendar = Calendar(self)

    def ask(self, op, **fields):
        request = {"op": op, "pool": "p", **on_the_wire({"now": self.pool.now, **fields})}
        reply = self.site.ask(**request)
        self.transcript.append((request, reply))
        return reply

    def rows_at(self, time):
        return {row["id"]: row for row in self.ask("list", now=time)["promises"]}

    def granted(self, request, **change):
        return self.ask(**{**request, **change}, dry_run=True)["ok"]

    # What the model makes of a request.

    def new_promise(self, request):
        return self.promise_for(request, self.calendar.promises)

    @staticmethod
    def promise_for(request, promises):
        kind = KINDS[request["op"]]
        name = f"{request.get('project', 'site')}/{request['name']}"
        shares = shares_of(request.get("per_node"))
        on = hosts(request["on"]) if "on" in request else frozenset(shares) or None
        own = kind == "reservation" and (on or slot_of(request) or request.keys() & {
            "first_available", "accounts"})
        holder = name if own else name.split("/")[0]
        host = promises[request["reservation"]] if "reservation" in request else None
        holder = host.holder if host else holder
        start, end = request["start"], request["end"]
        size = size_of(request) or sum(shares.values()) or len(on)
        spans = ((start, end, size),)
        if "repeat" in request:
            rule = dict(part.split("=") for part in request["repeat"].split(";"))
            steps = (i * int(rule["INTERVAL"]) for i in range(int(rule["COUNT"])))
            spans = tuple((start + step, end + step, size) for step in steps)
        return Promise(name, kind, holder, slot_asked(request, host and host.slot), spans, on,
                       shares, request.get("flexible", kind == "outage" and not on),
                       "repeat" in request)

    def changed_promise(self, request):
        old = self.calendar.promises[request["id"]]
        size = size_of(request)
        if request.keys() & {"on", "per_node", "add", "remove"} or old.awaits_from is not None:
            return None
        if (size and old.on) or (old.series and request.keys() & {"end", "duration", "repeat"}
                                 and "occurrence" not in request):
            return None
        spans = [(request.get("start", start), request.get("end", end), size or count)
                 if request.get("occurrence", start) == start else (start, end, count)
                 for start, end, count in old.spans]
        return replace(old, spans=tuple(sorted(spans)))

    def wanted(self, request):
        """The promise that the request is for, or None if that is for earmark to work out."""
        if request["op"] == "update":
            return self.changed_promise(request)
        if request["op"] not in KINDS or request.keys() & {"first_available", "skip_conflicts"}:
            return None
        return self.new_promise(request)

    def beside(self, promise):
        return list({**self.calendar.promises, promise.id: promise}.values())

    def covers(self, reservation, lease):
        """Whether the holder's leases, with this one, are within what it has reserved."""
        own = [p for p in self.beside(lease) if p.holder == reservation.holder]
        reserved = [replace(p, awaits_from=None) for p in own if p.kind == "reservation"]
        return all(self.pool.counted(own, time)[1] <= self.pool.counted(reserved, time)[0]
                   for time in self.pool.instants(own) if lease.count(time))

    def pin_taken(self, request, lease):
        """The pin that a lease takes from its reservation."""
        row = self.calendar.rows[self.pool.now].get(lease.id, request)
        reservation = self.calendar.promises.get(row.get("reservation"))
        return reservation.on if reservation and self.covers(reservation, lease) else None

    def has_verdicts(self):
        return self.searches and not (self.calendar.troubled or self.until_released
                                      or self.handed_over or self.calendar.has_cut_occurrence())

    def must_grant(self, request):
        promise = self.wanted(request)
        after = self.beside(promise)
        if not self.pool.count_admits(self.calendar.promises.values(), after):
            return False
        old = self.calendar.promises.get(promise.id)
        if old and old.has and promise.size < old.size and promise.end > old.end:
            # Which of its slots it keeps is settled before the search, and not by it.
            promise = replace(promise, has=None, on=None, shares=None)
            return all(self.pool.can_place(self.beside(replace(promise, shares=kept)), stays)
                       for kept in self.pool.spreads(promise, promise.size) if kept <= old.has
                       ) and not self.within
        within = {**self.within, promise.id: self.pin_taken(request, promise)}
        after = [replace(p, on=p.on or within.get(p.id)) for p in after]
        return not any(p.on or p.slot for p in after) or self.pool.can_place(after, stays)

    def may_grant(self, request):
        after = self.beside(self.wanted(request))
        until = constrained_until(after)
        steady = [replace(p, spans=tuple((start, min(end, until), count)
                                         for start, end, count in p.spans if start < until))
                  for p in after if p.start < until]
        return self.pool.count_admits(self.calendar.promises.values(), after) and (
            not until or self.pool.can_place(steady, stays_or_yields(steady, self.pool.now)))

    # Questions.

    def variants(self, request, promise):
        """For each of size, end and start, the request with it changed, by value, best first."""
        unit = next((unit for unit in UNITS if unit in request), unit_of(promise))
        start, end = max(promise.start, self.pool.now), promise.end
        last = self.pool.instants(self.beside(promise)).stop
        return {
            "size": {n: {**request, unit: n} for n in range(promise.size - 1, 0, -1)},
            "end": {t: {**request, "end": t} for t in range(min(end, last) - 1, start, -1)},
            "start": {t: {**request, "start": t, "end": moved_end(start, end, t)}
                      for t in range(start + 1, last + 1) if not promise.has}}

    def check_offers(self, request, offers, promise):
        old = self.calendar.promises.get(request.get("id"))
        start = request.get("start", old and max(old.start, self.pool.now))
        end = request.get("end", old and old.end)
        if size := offers["size"]:
            unit = next((u for u in UNITS if u in request), unit_of(old) if old else "nodes")
            assert self.granted(request, **{unit: size}), "the size offered is refused"
        if offers["end"]:
            assert self.granted(request, end=instant(offers["end"])), "the end offered is refused"
        if offers["start"]:
            later = instant(offers["start"])
            assert self.granted(request, start=later, end=moved_end(start, end, later)), (
                "the start offered is refused")
        if "reservation" in offers:
            assert self.granted(request, reservation=offers["reservation"])
        self.seen.update(f"offered {what}" for what in offers if offers[what])
        if not (promise and promise.plain and self.has_verdicts()) or "per_node" in request:
            return
        for what, variants in self.variants(request, promise).items():
            offered = offers[what] if what == "size" else offers[what] and hour(offers[what])
            for value, variant in variants.items():
                if offered and (value >= offered if what == "start" else value <= offered):
                    break
                assert not (self.wanted(variant) and self.must_grant(variant)), (
                    f"a better {what} than {offered} fits: {value}")

    def check_agrees(self, request, reply):
        if request.keys() & {"add", "remove", "occurrence", "repeat", "flexible", "accounts",
                             "first_available"}:
            return
        change = {key: value for key, value in request.items() if key not in ("op", "id")}
        if "id" in request:
            change["project"], change["name"] = request["id"].split("/")
        else:
            change["kind"] = KINDS[request["op"]]
        answer = self.ask("check", changes=[change])
        assert answer.get("admissible") == reply["ok"], ("check differs", answer)
        awaited = any(p.awaits_from is not None for p in self.calendar.promises.values())
        if not self.calendar.troubled and (reply["ok"] or not awaited):
            assert answer["feasible"] == reply["ok"], ("check differs", answer)
        self.seen["checked"] += 1

    def fit(self, question):
        reply = self.ask(**question)
        if not reply["ok"]:
            assert reply["error"] in ("invalid", "not_found"), reply
            return
        request = {key: value for key, value in question.items() if key not in ("find", "kind")}
        request.update({"op": "update"} if "id" in question else {
            "op": "lease" if question["kind"] == "lease" else "reserve", "name": "new"})
        unit = next((unit for unit in UNITS if unit in question), "nodes")
        find, start = reply["find"], hour(reply["asked"]["start"])
        answers = [{unit: one["size"], "end": instant(one["end"])}
                   for one in reply.get("options", [])]
        if find == "size" and reply["size"]:
            answers.insert(0, {unit: reply["size"]})
        elif find == "end" and instant(reply["end"]) > max(start, self.pool.now):
            answers.insert(0, {"end": instant(reply["end"])})
        elif find == "start" and reply["start"]:
            later = instant(reply["start"])
            answers.insert(0, {"start": later, "end": moved_end(start, question["end"], later)})
        elif find:
            assert not reply.get("candidates"), "candidates for what doesn't fit"
        for answer in answers:
            assert self.granted(request, **answer), f"fit's {answer} is refused"
            self.seen[f"fit {find}"] += 1
        if answers and "id" not in question and reply.get("candidates"):
            self.check_candidates({**request, **answers[0]}, hosts(reply["candidates"]))

    def check_candidates(self, request, candidates):
        choices = [candidates]
        if "nodes" in request:
            ring = sorted(candidates) * 2
            assert len(candidates) >= request["nodes"], "too few candidates"
            choices = [ring[i:i + request["nodes"]] for i in range(len(candidates))]
        for choice in choices:
            assert self.granted(request, on=hostlist(choice)), f"candidates {choice} are refused"
            self.seen["candidates"] += 1

    # Changes.

    def judge(self, request, reply, promise):
        if not reply["ok"]:
            self.seen[reply["reason"]] += 1
            self.check_offers(request, reply["offers"], promise)
        self.check_agrees(request, reply)
        if promise and not self.until_released and reply["ok"]:
            assert self.pool.count_admits(self.calendar.promises.values(), self.beside(promise))
        if self.shrinks(request, promise):
            assert reply["ok"], "a shrink is refused"
        if promise and self.has_verdicts():
            assert self.may_grant(request) if reply["ok"] else not self.must_grant(request), (
                f"the search disagrees with {reply.get('reason', 'the grant')}")
            self.seen["verdicts"] += 1
        if "reservation" in request and self.is_inside(request, promise):
            assert reply["ok"], "a lease within its reservation is refused"
            self.seen["inside"] += 1
        if "first_available" in request and self.has_verdicts():
            self.judge_first_available(request, reply)

    def is_inside(self, request, lease):
        """Whether all of the holder's leases, none pinned, are within one steady reservation."""
        reservation = self.calendar.promises[request["reservation"]]
        own = [p for p in self.beside(lease) if p.holder == lease.holder and p.kind == "lease"]
        unsure = self.calendar.troubled or self.until_released or reservation.id in self.handed_over
        return self.named and not (unsure or reservation.fluid or reservation.series) and all(
            p.slot == reservation.slot and not p.on and p.start >= reservation.start
            and (not p.has or p.has <= (reservation.has or Counter()))
            and self.within.get(p.id) in (None, reservation.on) for p in own
        ) and all(sum(p.count(time) for p in own) <= reservation.count(time)
                  for time in self.pool.instants([reservation, *own]))

    def judge_first_available(self, request, reply):
        plain = {key: value for key, value in request.items() if key != "first_available"}
        last = self.pool.instants(self.beside(self.new_promise(request))).stop
        full_at = hour(reply["full_at"]) if reply["ok"] else min(request["end"], last)
        sooner = {**plain, "start": full_at - 1, "accounts": [request["project"]]}
        assert full_at == request["start"] or not self.must_grant(sooner), "it fits sooner"

    def shrinks(self, request, promise):
        old = self.calendar.promises.get(request.get("id"))
        if not old:
            return False
        if promise:
            return not self.until_released and promise.start >= old.start and all(
                promise.count(t) <= old.count(t) for t in self.pool.instants([old, promise])
            ) and not (old.series and "start" in request)
        given = request.keys() - {"op", "id", *UNITS}
        return given == {"remove"} or not given and size_of(request) <= min(
            count for _, _, count in old.spans)

    def step(self, request):
        """Takes a request with its times in hours. {"op": "wait"} lets time pass."""
        named = request.get("id", request.get("reservation"))
        if named and named not in self.calendar.promises or request.get(
                "start", NEVER) < self.pool.now:
            return
        if request["op"] == "fit":
            self.fit(request)
        elif request["op"] == "wait":
            self.pool = replace(self.pool, now=self.pool.now + request["hours"])
            self.look(request, harmless=not self.until_released)
        elif request["op"] == "drop":
            self.drop()
        else:
            self.change(request)

    def change(self, request):
        promise = self.wanted(request)
        trial = self.ask(**request, dry_run=True)
        if trial.get("error") in ("invalid", "not_found"):
            self.seen["invalid"] += 1
            return
        old = self.calendar.promises.get(request.get("id"))
        fact = request.get("force") or request["op"] in ("outage", "sync") or (
            request["op"] == "update" and old.kind == "outage")
        assert trial["ok"] or not fact, trial
        if not fact and request["op"] in ("lease", "reserve", "update"):
            self.judge(request, trial, promise)
        reply = self.ask(**request)
        assert reply == {key: value for key, value in trial.items() if key != "dry_run"}
        if not reply["ok"]:
            assert self.rows_at(self.pool.now) == self.calendar.rows[self.pool.now]
            return
        self.seen[request["op"]] += 1
        if promise and promise.kind == "lease":
            self.holders[promise.id] = promise.holder
        if request["op"] == "sync":
            self.check_sync(request)
        if request["op"] == "pool.set":
            nodes = self.pool.nodes - hosts(request.get("remove", ""))
            nodes = range(1, request["nodes"] + 1) if "nodes" in request else nodes
            self.pool = replace(self.pool, nodes=hosts(request.get("add", "")).union(nodes))
        if promise and promise.kind == "lease":
            self.within[promise.id] = self.pin_taken(request, promise)
        # Where there is too little, a holder's credit comes at the cost of another's reservation.
        harmless = not (fact or self.calendar.oversubscribed()) or request["op"] == "release"
        self.look(request, harmless=harmless or self.shrinks(request, promise))
        if promise and not self.until_released:
            got = self.calendar.promises[promise.id]
            assert (got.spans, got.on, got.holder) == (promise.spans, promise.on, promise.holder)

    def name_nodes(self):
        """Shows where everything in a pool given by count has been all along."""
        assert self.ask("pool.set", nodes=hostlist(self.pool.nodes))["ok"]
        self.named, troubled = True, self.calendar.troubled
        self.calendar = Calendar(self)
        self.calendar.check_soundness()
        assert troubled or not self.calendar.troubled, "naming the nodes made a conflict"

    def check_sync(self, request):
        running = {name: row for name, row in self.rows_at(self.pool.now).items()
                   if row["kind"] == "lease" and row["state"] == "active"}
        for lease in request["leases"]:
            row = running.pop(f"{lease['project']}/{lease['name']}")
            assert hour(row["end"]) == lease["end"]
            assert slot_of(row) in (slot_of(lease), slot_asked(lease), slot_asked(lease, (1, 2)))
            if "reservation" not in row:
                self.holders.pop(row["id"], None)
                self.within.pop(row["id"], None)
            named = hosts(lease.get("on", "")) | shares_of(lease.get("per_node")).keys()
            placed = hosts(row.get("placement", ""))
            assert not named or (placed <= named if size_of(lease) else placed == named), row
        assert not running

    def drop(self):
        withdrawn = self.calendar.conflicts["drop"]
        for name in withdrawn:
            self.change({"op": "release", "id": name})
        self.seen["drop"] += len(withdrawn)
        outages = [p for p in self.calendar.promises.values() if p.kind == "outage"]
        assert not self.calendar.troubled or not self.pool.count_admits([], outages), (
            "a conflict outlasts its drop")

    def look(self, request, harmless):
        before, self.calendar = self.calendar, Calendar(self)
        after = self.calendar
        assert not harmless or before.troubled or not after.troubled, "it made a conflict"
        self.seen["broken"] += bool(after.troubled)
        if not self.named:
            return
        after.check_soundness()
        self.follow_pins(before)
        if harmless:
            assert after.broken() <= before.broken() | before.troubled, "it broke a promise"
        unsteady = after.unsteady()
        until = constrained_until(after.promises.values()) if before.constrained() else 0
        self.handed_over |= {i for i in unsteady - after.unsteady(until)
                             if after.promises[i].kind == "reservation"}
        self.handed_over &= unsteady | after.troubled
        for name in unsteady - self.handed_over:
            assert after.troubled and after.promises[name].kind == "reservation", (
                f"{name} would move while running")
        if self.has_verdicts():
            after.check_nothing_is_withheld()
        for name, promise in after.promises.items():
            if name in before.promises and promise.has is not None:
                self.check_kept(request, before, promise)
        if request["op"] == "wait" and not self.until_released:
            assert after.rows[self.pool.now] == before.rows.get(
                self.pool.now, after.rows[self.pool.now]), "the present is not as it was foreseen"
        if self.searches and after.troubled and not (self.until_released or after.oversubscribed()):
            promises = [replace(p, on=p.on or self.within.get(p.id))
                        for p in after.promises.values()]
            assert not self.pool.can_place(promises, stays), "the conflict is needless"
        self.seen["waiting"] += any(p.awaited(self.pool.now) for p in after.promises.values())

    def follow_pins(self, before):
        """A lease that took its reservation's pin takes the new one if it is there, or floats."""
        rows = self.calendar.rows[self.pool.now]
        for name in rows.keys() & {name for name, pin in self.within.items() if pin}:
            old, new = (calendar.promises.get(rows[name]["reservation"])
                        for calendar in (before, self.calendar))
            if not (old and new and old.on == new.on):
                inside = new and new.on and hosts(rows[name].get("placement", "")) <= new.on
                self.within[name] = new.on if inside else None

    def check_kept(self, request, before, promise):
        old, name = before.promises[promise.id], promise.id
        if old.has is None or promise.fluid or promise.kind == "outage":
            return
        old_row, row = before.rows[before.pool.now][name], self.calendar.rows[self.pool.now][name]
        edited = request.get("id") == name
        if not edited and name not in self.calendar.troubled:
            assert row.get("held", 0) >= old_row.get("held", 0), f"{name} holds less"
        if request["op"] == "sync" or edited and request.keys() & {
                "on", "per_node", "add", "remove"}:
            return
        if promise.kind == "lease":
            had, has = cores_of(old_row), cores_of(row)
            kept = old.has <= promise.has and had <= has
            excused = self.until_released or name in before.troubled and promise.slot
            assert kept or excused or edited and promise.has <= old.has and has <= had, (
                f"{name} was moved from {old.has}")
        elif request["op"] != "wait" and old.awaits_from is None:
            free_to_move = (before.troubled or request.get("force") or not before.constrained()
                            or request["op"] in ("outage", "pool.set") or self.until_released
                            or request.get("id", "").startswith("site/"))
            yields = stays_or_yields(self.calendar.promises.values(), self.pool.now)
            assert free_to_move or yields(old, promise.has), f"{name} was moved"
