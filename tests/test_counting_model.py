"""Seeded random histories against the definitions, worked out second by second.

Two processes take turns on one database, and are restarted now and then.
"""

import contextlib
import random
from collections import Counter, namedtuple

import pytest

from harness import EPOCH, Site, seconds, seeds, utc

NEVER = 10 ** 12
LOOKAHEAD = 60  # nothing but an endless promise reaches this far past now
Promise = namedtuple("Promise", "kind start end nodes")


GRACE = 4


class Model:
    def __init__(self, nodes, headroom, until_released):
        self.nodes, self.headroom, self.until_released = nodes, headroom, until_released
        self.now = EPOCH
        self.promises = {}  # by id, oldest first
        self.staying = []  # the overdue leases that are taken never to end

    def held_until(self, promise):
        if not (self.until_released and promise.kind == "lease" and promise.end <= self.now):
            return promise.end
        return NEVER if any(promise is other for other in self.staying) else self.now + GRACE

    @contextlib.contextmanager
    def offering(self, name, kind):
        """No offer counts on the end of an overdue lease, unless that only makes it smaller."""
        self.staying = [p for i, p in self.promises.items() if i != name and not (
            kind == "reservation" and i.split("/")[0] == name.split("/")[0])]
        yield
        self.staying = []

    def advance(self, step):
        self.now += step
        self.promises = {i: p for i, p in self.promises.items() if self.held_until(p) > self.now}

    def instants(self):
        return range(self.now, self.now + 2 * LOOKAHEAD)

    def in_force(self, promises, time):
        return sorted(i for i, p in promises.items() if p.start <= time < self.held_until(p))

    def step(self, promises, time):
        held = {"lease": Counter(), "reservation": Counter(), "outage": Counter()}
        for i in self.in_force(promises, time):
            held[promises[i].kind][i.split("/")[0]] += promises[i].nodes
        leased, down = held["lease"].total(), held["outage"].total()
        idle = (held["reservation"] - held["lease"]).total()
        return {"leased": leased, "reserved": idle, "down": down,
                "free": self.nodes - leased - idle - down}

    def first_worse(self, after, headroom, instants=None):
        for time in instants or self.instants():
            was, now = self.step(self.promises, time), self.step(after, time)
            if now["free"] < min(was["free"], headroom):
                return time, headroom - now["free"]
            if now["leased"] > was["leased"] and now["leased"] + now["down"] > self.nodes:
                return time, now["leased"] + now["down"] - self.nodes
        return None

    def obstacle(self, name, promise, headroom):
        start = max(promise.start, self.now)
        span = range(start, min(self.held_until(promise), start + 2 * LOOKAHEAD))
        return self.first_worse({**self.promises, name: promise}, headroom, span)

    def best(self, name, promise, headroom):
        """The most nodes, the latest end and the earliest start that would be admitted."""
        def fits(**change):
            return not self.obstacle(name, promise._replace(**change), headroom)
        with self.offering(name, promise.kind):
            size = 0
            while fits(nodes=size + 1):
                size += 1
            end = self.obstacle(name, promise._replace(end=NEVER), headroom)
            starts = (s for s in range(max(promise.start, self.now), self.now + LOOKAHEAD + 1)
                      if fits(**moved(promise, s)))
            return size, end and end[0], next(starts, None)


def moved(promise, start):
    return {"start": start,
            "end": NEVER if promise.end == NEVER else start + promise.end - promise.start}


def terms(promise):
    return {"start": promise.start, "end": "never" if promise.end == NEVER else promise.end,
            "nodes": promise.nodes}


class History:
    def __init__(self, folder, seed):
        self.random = random.Random(seed)
        self.model = Model(12, seed % 3, seed % 2 == 1)
        self.sites = [Site(folder), Site(folder)]
        self.seen = Counter()
        self.ask("pool.add", nodes=12, headroom=seed % 3, until_released=seed % 2 == 1,
                 overdue_grace=GRACE)

    def ask(self, op, **fields):
        site = self.random.choice(self.sites)
        site.now = self.model.now
        if self.random.random() < 0.01:
            site.restart()
        return site.ask(op, pool="p", **fields)

    def draw(self, kind):
        start = self.model.now + self.random.choice([0, self.random.randrange(30)])
        end = NEVER if self.random.random() < 0.04 else start + self.random.randint(1, 25)
        return Promise(kind, start, end, self.random.randint(1, 3 if kind == "outage" else 7))

    def propose(self):
        """An id, the promise that it would be, and how to ask for it."""
        if self.model.promises and self.random.random() < 0.35:
            name = self.random.choice(list(self.model.promises))
            old = self.model.promises[name]
            promise = self.draw(old.kind)
            if old.start <= self.model.now:
                promise = promise._replace(start=old.start)
            return name, promise, {"op": "update", "id": name}
        op = self.random.choice(["lease"] * 5 + ["reserve"] * 5 + ["outage"])
        self.seen["names"] += 1
        request = {"op": op, "name": f"n{self.seen['names']}"}
        if op != "outage":
            request["project"] = self.random.choice("abc")
        name = f"{request.get('project', 'site')}/{request['name']}"
        return name, self.draw("reservation" if op == "reserve" else op), request

    def conflict(self, obstacle, left_out):
        if not obstacle:
            return None
        ids = self.model.in_force(self.model.promises, obstacle[0])
        overdue = [i for i in ids if self.model.promises[i].end <= self.model.now]
        return {"at": utc(obstacle[0]), "short_by": obstacle[1],
                "with": [i for i in ids if i not in left_out],
                **({"overdue": overdue} if overdue else {})}

    def book(self):
        name, promise, request = self.propose()
        fact = promise.kind == "outage"
        mode = "admin" if fact else self.random.choices(["admin", "user", "force"], [8, 8, 2])[0]
        request.update(unprivileged=mode == "user", force=mode == "force")
        headroom = self.model.headroom if mode == "user" else 0
        obstacle = self.model.obstacle(name, promise, headroom)
        reply = self.ask(**request, **terms(promise))
        worst = (reply.get("conflict") or {}).pop("worst", None)
        assert reply.get("conflict") == self.conflict(obstacle, [name])
        if worst:
            after = {**self.model.promises, name: promise}
            at = seconds(worst["at"])
            assert self.model.first_worse(after, headroom, [at]) == (at, worst["short_by"])
        assert reply["ok"] == (not obstacle or fact or mode == "force"), reply
        if reply["ok"]:
            self.model.promises[name] = promise
            return
        self.seen[reply["reason"]] += 1
        assert reply["reason"] == ("capacity" if self.model.obstacle(name, promise, 0)
                                   else "headroom")
        self.try_offers(name, promise, request, headroom, reply["offers"])

    def try_offers(self, name, promise, request, headroom, offers):
        def granted(**change):
            reply = self.ask(**request, **terms(promise._replace(**change)), dry_run=True)
            assert reply["ok"] or reply["error"] == "refused", reply
            return reply["ok"]
        size, end, start = self.model.best(name, promise, headroom)
        old = self.model.promises.get(name)
        start = None if old and old.start <= self.model.now else start
        end = None if end <= max(promise.start, self.model.now) else end
        assert [offers["size"], offers["end"], offers["start"]] == [
            size or None, utc(end), utc(start)]
        exact = all(p.end > self.model.now for p in self.model.promises.values())
        assert not size or granted(nodes=size) and not (exact and granted(nodes=size + 1))
        assert not end or granted(end=end) and not (exact and granted(end=end + 1))
        assert not start or (granted(**moved(promise, start))
                             and not (exact and granted(**moved(promise, start - 1))))
        self.seen.update(size=bool(size), end=bool(end), start=bool(start))

    def release(self):
        if self.model.promises:
            name = self.random.choice(list(self.model.promises))
            started = self.model.promises.pop(name).start <= self.model.now
            assert self.ask("release", id=name)["state"] == ("ended" if started else "cancelled")

    def check(self):
        after, changes, edited = dict(self.model.promises), [], []
        for _ in range(self.random.randrange(4)):
            name, promise, _ = self.propose()
            if name in edited:
                continue
            edited.append(name)
            after[name] = promise._replace(nodes=promise.nodes * (self.random.random() > 0.2))
            changes.append({**dict(zip(["project", "name"], name.split("/"))),
                            "kind": promise.kind, **terms(after[name])})
        short = ((t, -self.model.step(after, t)["free"]) for t in self.model.instants())
        first = next((pair for pair in short if pair[1] > 0), None)
        reply = self.ask("check", changes=changes)
        assert reply["feasible"] == (not first)
        assert reply.get("conflict") == self.conflict(first, edited)
        assert reply["admissible"] == (not self.model.first_worse(after, 0))

    def fit(self):
        promise = self.draw(self.random.choice(["lease", "reservation"]))
        request = {"project": self.random.choice("abcd"), "kind": promise.kind}
        name = request["project"] + "/new"
        size, end, start = self.model.best(name, promise, 0)
        for find, answer in ("size", size), ("end", utc(end)), ("start", utc(start)):
            assert self.ask("fit", find=find, **request, **terms(promise))[find] == answer
        ends = {}
        for nodes in range(1, 4 * self.model.nodes):  # forced leases can exceed the pool
            with self.model.offering(name, promise.kind):
                lack = self.model.obstacle(name, promise._replace(nodes=nodes, end=NEVER), 0)
            if not lack or lack[0] > promise.start:
                ends[lack and lack[0]] = nodes
        assert self.ask("fit", start=promise.start, **request)["options"] == [
            {"size": nodes, "end": utc(end)} for end, nodes in reversed(ends.items())]

    def forecast(self):
        steps, last = [], None
        for time in self.model.instants():
            if (step := self.model.step(self.model.promises, time)) != last:
                steps.append({"start": utc(time), **step})
            last = step
        assert self.ask("forecast")["steps"] == steps

    def conflicts(self):
        model, reply = self.model, self.ask("conflicts")
        short = {t: -model.step(model.promises, t)["free"] for t in model.instants()}
        covered = []
        for conflict in reply["conflicts"]:
            span = range(seconds(conflict["start"]), seconds(conflict["end"]) or max(short) + 1)
            assert span.start - 1 not in covered
            covered += span
            assert conflict["short_by"] == max(short[t] for t in span)
            assert conflict["with"] == sorted(
                {i for t in span for i in model.in_force(model.promises, t)})
        assert covered == [t for t in short if short[t] > 0]

        def keeps(dropped):
            kept = {i: p for i, p in model.promises.items() if i not in dropped}
            steps = [model.step(kept, t) for t in covered]
            return all(s["free"] >= 0 or s["leased"] + s["reserved"] == 0 for s in steps)
        drop = set(reply["drop"])
        assert keeps(drop) and not any(keeps(drop - {one}) for one in drop)
        self.seen["drop"] += len(drop)


@pytest.mark.parametrize("seed", seeds(3, 6))
def test_history(tmp_path, seed):
    history = History(tmp_path, seed)
    moves = [history.book] * 8 + [history.release, history.release, history.check, history.fit,
                                  history.forecast, history.conflicts]
    for _ in range(500):
        history.model.advance(history.random.choice([0, 0, 1, 2]))
        history.random.choice(moves)()
    for site in history.sites:
        site.restart()
    assert all(history.seen[key] for key in ("capacity", "size", "end", "start", "drop"))
