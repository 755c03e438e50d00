"""Random requests for a small pool, with their times in hours."""

import random
from collections import namedtuple

from placement_model import NEVER, hostlist

# From `pins` to `reshape`, each is how often a request has that feature. `most` limits the number
# of promises, and `scale` multiplies their sizes.
Mix = namedtuple("Mix", "nodes shape pins parts flexible series first_available facts reshape "
                 "most scale", defaults=[0] * 7 + [9, 1])
SLOTS = [{"cores": 2}, {"cores": 3}, {"cores": 1, "memory": "2G"}, {"cores": 1, "gpus": 1}]


class Requests:
    def __init__(self, mix, seed, named=True):
        self.mix, self.random, self.has_names, self.made = mix, random.Random(seed), named, 0
        self.pool, self.promises = None, {}

    def chance(self, odds):
        return self.random.random() < odds

    def up_to(self, most):
        return self.random.randint(1, most * self.mix.scale)

    def some_nodes(self, most=2):
        nodes = sorted(self.pool.nodes)
        return self.random.sample(nodes, self.random.randint(1, min(most, len(nodes))))

    def times(self):
        start = self.pool.now + self.random.choice([0, self.random.randrange(7)])
        return {"start": start,
                "end": NEVER if self.chance(0.03) else start + self.random.randint(1, 6)}

    def per_node(self):
        return ",".join(f"n{node}:{self.random.randint(1, 3)}" for node in self.some_nodes())

    def size(self):
        size = {"nodes": self.up_to(self.random.choice([1, 2, 2]))}
        if self.chance(self.mix.parts):
            size = {"cores": self.up_to(4)} if self.chance(0.5) else {
                "slots": self.up_to(2), "slot": self.random.choice(SLOTS)}
        if not self.chance(self.mix.pins):
            return size
        if "cores" in size and self.chance(0.3):
            return {"per_node": self.per_node()}
        on = self.some_nodes(3)
        if "nodes" in size:
            size["nodes"] = self.random.randint(1, min(len(on), 2))
        return {**size, "on": hostlist(on)}

    def named(self, op):
        self.made += 1
        owner = {} if op == "outage" else {"project": self.random.choice("aabc")}
        return {"op": op, **owner, "name": f"x{self.made}"}

    def pick(self, wanted=lambda promise: True):
        promises = list(filter(wanted, self.promises.values()))
        return self.random.choice(promises) if promises else None

    def forced(self):
        return {"force": True} if self.chance(self.mix.facts / 2) else {}

    def lease(self):
        request = {**self.named("lease"), **self.times(), **self.size(), **self.forced()}
        reservation = self.pick(lambda p: p.kind == "reservation")
        if reservation and self.chance(0.5):
            request.update(project=reservation.id.split("/")[0], reservation=reservation.id)
            if self.chance(0.7):
                start, end, _ = self.random.choice(reservation.spans)
                start = max(start, self.pool.now)
                start = self.random.randrange(start, min(end, start + 3))
                request.update(start=start, end=min(end, start + self.random.randint(1, 4)))
        return request

    def rule(self):
        rule = f"FREQ=HOURLY;INTERVAL={self.random.randint(2, 4)};COUNT={self.random.randint(2, 3)}"
        return {"repeat": rule, **({"skip_conflicts": True} if self.chance(0.3) else {})}

    def reserve(self):
        request = {**self.named("reserve"), **self.times(), **self.size(), **self.forced()}
        if self.chance(self.mix.first_available) and "per_node" not in request:
            return {**request, "first_available": True}
        if self.chance(self.mix.flexible):
            request["flexible"] = True
        if self.chance(self.mix.series):
            request["end"] = request["start"] + self.random.randint(1, 2)
            request.update(self.rule())
        return request

    def outage(self):
        size = {"nodes": 1}
        if self.has_names and self.chance(0.7):
            size = {"on": hostlist(self.some_nodes())}
        return {**self.named("outage"), **self.times(), **size}

    def reshaping(self, promise):
        node = hostlist(self.some_nodes(1))
        choices = [{"add": node}, {"remove": node}, {"on": hostlist(self.some_nodes())}]
        if promise.slot:
            choices += [{"on": node, "slots": self.random.randint(0, 3)},
                        {"per_node": self.per_node()}]
        return self.random.choice(choices)

    def update(self):
        promise = self.pick()
        request = {"op": "update", "id": promise.id, **self.forced()}
        if self.chance(self.mix.reshape):
            return {**request, **self.reshaping(promise)}
        start, end, _ = self.random.choice(promise.spans)
        start = start if promise.series else promise.start
        if promise.series and self.chance(0.7):
            request["occurrence"] = start
        elif promise.series:
            return {**request, **self.random.choice([
                self.count(promise), self.count(promise), {"end": self.pool.now + self.up_to(9)},
                {"duration": f"{self.random.randint(1, 2)}h"}, self.rule()])}
        if self.chance(0.5):
            request.update(self.count(promise))
            if self.chance(0.7):
                return request
        if start > self.pool.now and self.chance(0.5):
            return {**request, **self.times()}
        return {**request, "end": max(start, self.pool.now) + self.random.randint(1, 7)}

    def count(self, promise):
        return {"slots" if promise.slot else "nodes": self.up_to(3)}

    def release(self):
        promise = self.pick()
        one = promise.series and self.chance(0.7)
        return {"op": "release", "id": promise.id,
                **({"occurrence": self.random.choice(promise.spans)[0]} if one else {})}

    def fit(self):
        find = self.random.choice(["size", "end", "start", None])
        promise = self.pick(lambda p: p.kind != "outage")
        if promise and self.chance(0.25):
            return {"op": "fit", "id": promise.id, "find": "end"} if self.chance(0.5) else {
                "op": "fit", "id": promise.id, "find": "size", **self.count(promise)}
        question = {**(self.lease() if self.chance(0.5) else self.reserve()), "op": "fit"}
        question = {key: value for key, value in question.items() if key in (
            "op", "project", "start", "end", "nodes", "cores", "slots", "slot", "on",
            "reservation")}
        if "on" not in question and not question.keys() & {"nodes", "cores", "slots"}:
            question["nodes"] = 1
        if find in ("end", None):
            del question["end"]
        kind = "lease" if "reservation" in question or self.chance(0.5) else "reservation"
        return {**question, "kind": kind, **({"find": find} if find else {})}

    def as_running(self, lease):
        """How a scheduler would report it: mostly as it is."""
        size = {"on": hostlist(lease.has)} if lease.has and not lease.slot else {"nodes": 1}
        if lease.has and lease.slot in ((1, 0, 0), (1, 1, 0)):
            size = {"per_node": ",".join(f"n{node}:{n}" for node, n in lease.has.items())}
        end = lease.end if self.chance(0.8) else self.pool.now + self.random.randint(1, 4)
        return {**dict(zip(["project", "name"], lease.id.split("/"))), "end": end,
                **(size if self.chance(0.8) else self.size())}

    def sync(self):
        leases = [self.as_running(p) for p in self.promises.values()
                  if p.kind == "lease" and p.has is not None and self.chance(0.8)]
        if self.chance(0.6):
            name = self.named("lease")
            leases.append({"project": name["project"], "name": name["name"], **self.size(),
                           "end": self.pool.now + self.random.randint(1, 4)})
        down = self.random.randrange(2)
        if self.has_names and self.chance(0.4):
            down = hostlist(self.some_nodes(1))
        return {"op": "sync", "leases": leases, **({"down": down} if self.chance(0.5) else {})}

    def resize_pool(self):
        if not self.has_names:
            return {"op": "pool.set", "nodes": self.random.randint(2, 4), **self.forced()}
        absent = set(range(1, self.mix.nodes + 2)) - self.pool.nodes
        if len(self.pool.nodes) < 3 or len(absent) > 1 and self.chance(0.7):
            return {"op": "pool.set", "add": hostlist([self.random.choice(sorted(absent))])}
        return {"op": "pool.set", "remove": hostlist(self.some_nodes(1)), **self.forced()}

    def wait(self):
        return {"op": "wait", "hours": self.random.choice([1, 1, 2])}

    def draw(self, pool, promises, troubled=False):
        self.pool, self.promises = pool, promises
        if troubled and self.chance(0.2):
            return {"op": "drop"}
        room, any_ = len(promises) < self.mix.most, bool(promises)
        odds = {self.lease: 5 * room, self.reserve: 5 * room, self.update: 5 * any_,
                self.release: any_, self.fit: 2, self.wait: 2.5,
                self.outage: 10 * self.mix.facts * room, self.sync: 3 * self.mix.facts,
                self.resize_pool: 4 * self.mix.facts}
        return self.random.choices(list(odds), list(odds.values()))[0]()
