"""Random requests for a small site, drawn with an eye on what it holds."""

import random

from harness import HOUR
from placement_model import hostlist, hosts, slot_of

from .view import NEVER, size_of

MEMBERS = {"a": ["ann"], "b": ["bob"], "c": ["cat", "ann"], "d": ["dan"]}
SLOTS = [{"cores": 2}, {"cores": 3}, {"cores": 1, "memory": "2G"}, {"cores": 1, "gpus": 1},
         {"cores": 2, "memory": "2G", "gpus": 1}]
POOLS = {"counted": {"nodes": 6, "cores": 2},
         "named": {"nodes": "n[1-5]", "cores": 4, "memory": "4G", "gpu_model": "a100"}}
# Each history has its own mix of these: some never, and some far more often than usual.
FEATURES = {"pins": 0.2, "parts": 0.25, "series": 0.15, "flexible": 0.1, "first_available": 0.1,
            "lists": 0.2, "force": 0.04, "facts": 1, "contracts": 1, "policy": 1, "settings": 1,
            "reports": 1}
MOST_PROMISES = 16


class Draw:
    def __init__(self, seed):
        self.random = random.Random(seed)
        self.odds = {feature: usual * self.one_of(0, 1, 1, 1, 2.5)
                     for feature, usual in FEATURES.items()}
        self.pools = self.one_of(["counted", "named"], ["counted", "named", "named"], ["named"])
        self.gpus = self.one_of(1, 2, 2)
        self.view, self.made = None, 0

    def one_of(self, *choices):
        return self.random.choice(choices)

    def chance(self, odds):
        return self.random.random() < self.odds.get(odds, odds)

    def perhaps(self, odds, **fields):
        return fields if self.chance(odds) else {}

    def up_to(self, most):
        return self.random.randint(1, most)

    def hours(self, most):
        return self.up_to(most) * HOUR

    def pool(self):
        return self.view.pools[self.one_of(*self.pools)]

    def pick(self, *kinds):
        found = [p for p in self.view.promises.values() if not kinds or p.kind in kinds]
        return self.one_of(*found) if found else None

    def manner(self, project):
        """Who asks."""
        if self.chance("force"):
            return {"force": True}
        user = self.one_of(*MEMBERS.get(project, ["ann"]))
        return self.one_of({}, {}, {"unprivileged": True}, {"as": user}, {"as": user})

    def name(self):
        self.made += 1
        return f"x{self.made}"

    def booking(self, op, pool):
        project, name = self.one_of(*"aabbcd"), self.name()
        if self.view.pending and self.chance(0.05):
            project, name = self.one_of(*self.view.pending)["id"].split("/")
        return {"op": op, "pool": pool.name, "project": project, "name": name,
                **self.manner(project)}

    def times(self, most=6):
        start = self.view.now + self.one_of(0, self.hours(3), self.hours(8))
        return {"start": start, "end": "never" if self.chance(0.02) else start + self.hours(most)}

    def nodes(self, pool, most):
        nodes = sorted(pool.hosts)
        return self.random.sample(nodes, self.up_to(min(most, len(nodes))))

    def per_node(self, pool):
        return ",".join(f"n{node}:{self.up_to(3)}" for node in self.nodes(pool, 2))

    def floating_size(self, pool):
        if not self.chance("parts") or not pool.hosts and self.chance(0.7):
            return {"nodes": self.up_to(self.one_of(1, 2, 4))}
        if not pool.hosts or self.chance(0.5):
            return {"cores": self.up_to(6)}
        return {"slots": self.up_to(3), "slot": self.one_of(*SLOTS)}

    def size(self, pool):
        size = self.floating_size(pool)
        if not pool.hosts or not self.chance("pins"):
            return size
        if "cores" in size and self.chance(0.3):
            return {"per_node": self.per_node(pool)}
        on = self.nodes(pool, 3)
        return {**size, "on": hostlist(on),
                **self.perhaps("nodes" in size, nodes=self.up_to(len(on)))}

    def rule(self, least):
        rule = f"FREQ=HOURLY;INTERVAL={least + self.one_of(0, 1, 3)};COUNT={1 + self.up_to(3)}"
        return {"repeat": rule, **self.perhaps(0.3, skip_conflicts=True)}

    def lease(self):
        pool = self.pool()
        return {**self.booking("lease", pool), **self.times(), **self.size(pool)}

    def lease_inside(self):
        """Mostly within the reservation, and sometimes by a guest."""
        host = self.pick("reservation", "contract")
        if not host:
            return self.lease()
        request = {**self.booking("lease", host.pool), "reservation": host.id, **self.times(),
                   **self.size(host.pool)}
        if not (host.row.keys() & {"users", "accounts"} and self.chance(0.5)):
            request = {key: value for key, value in request.items()
                       if key not in ("as", "force", "unprivileged")}
            request.update(project=host.row["project"], **self.manner(host.row["project"]))
        if "users" in host.row and self.chance(0.5):
            request = {**request, "as": self.one_of(*host.row["users"]).lstrip("-"), "force": None}
        if "qos" in host.row and self.chance(0.8):
            request["qos"] = host.row["qos"]
        if self.chance(0.75):
            span = self.one_of(*host.to_come(self.view.now))
            shape = self.one_of(*host.row.get("stages", [host.row]))
            count = self.up_to(max(1, span.cores // host.pool.slot(shape)[0]))
            for key in ("nodes", "cores", "slots", "slot", "on", "per_node"):
                request.pop(key, None)
            request.update(start=span.start, end=min(span.end, span.start + self.hours(4)),
                           **self.resized(shape, count), slot=shape.get("slot"))
        return {key: value for key, value in request.items() if value is not None}

    @staticmethod
    def resized(size, count):
        return {"slots" if slot_of(size) else "nodes": count}

    def lists(self):
        return self.one_of({"users": [self.one_of("ann", "bob", "dan", "eve")]},
                           {"users": ["eve", "ann", "bob"]}, {"users": ["-bob"]},
                           {"accounts": self.random.sample(sorted(MEMBERS), 2)})

    def reserve(self):
        pool = self.pool()
        request = {**self.booking("reserve", pool), **self.times(8), **self.size(pool)}
        request.update(self.lists() if self.chance("lists") else {})
        if self.chance("first_available") and "per_node" not in request:
            return {**request, "first_available": True}
        if self.chance("series"):
            hours = self.up_to(2)
            request.update(end=request["start"] + hours * HOUR, **self.rule(hours))
            request.update(self.perhaps(0.15, **{"except": [str(request["start"])]}))
        return {**request, **self.perhaps("flexible", flexible=True)}

    def stages(self, pool):
        stages = []
        for _ in range(self.one_of(1, 1, 2, 3)):
            size = self.floating_size(pool)
            unit = next(unit for unit in ("nodes", "cores", "slots") if unit in size)
            stages.append({**size, unit: size[unit] * self.one_of(1, 1, 2), "gang": size[unit],
                           "duration": self.hours(2)})
        return stages

    def mode(self):
        return self.one_of("all", "any", "order", "order_no_gap")

    def contract(self):
        pool, hours = self.pool(), 2 + self.up_to(9)
        arrival = self.view.now + self.one_of(0, self.hours(4))
        return {**self.booking("contract", pool), "stages": self.stages(pool), "mode": self.mode(),
                "arrival": arrival, "deadline": arrival + hours * HOUR,
                "prefer": self.one_of("flat", "early", "late"), **self.perhaps(0.15, fixed=True),
                **(self.rule(hours) if self.chance("series") else {})}

    def outage(self):
        pool = self.pool()
        size = {"nodes": self.up_to(2)}
        if pool.hosts and self.chance(0.7):
            size = {"on": hostlist(self.nodes(pool, 2))}
        request = {"op": "outage", "name": self.name(), **self.times(4),
                   **({"all_pools": True} if self.chance(0.05) else {"pool": pool.name, **size})}
        if self.chance("series"):
            request.update(end=request["start"] + HOUR, repeat=self.rule(1)["repeat"])
        return request

    def contract_change(self, contract):
        now = self.view.now
        return self.one_of({"stages": self.stages(contract.pool)}, {"mode": self.mode()},
                           {"prefer": self.one_of("flat", "early", "late")},
                           {"fixed": not contract.row["fixed"]},
                           {"deadline": now + self.hours(14)}, {"arrival": now + self.hours(3)})

    def series_change(self, series):
        span, size = self.one_of(*series.spans), self.resized(series.row, self.up_to(3))
        if series.row["skipped"] and self.chance(0.4):
            return {"occurrence": self.one_of(*series.row["skipped"]), "restore": True}
        one = self.one_of(size, {"start": self.view.now + self.hours(8)},
                          {"end": max(span.start, self.view.now) + self.hours(3)})
        return self.one_of({"occurrence": span.start, **one}, {"occurrence": span.start, **one},
                           size, {"end": self.view.now + self.hours(9)},
                           {"duration": self.hours(2)}, self.rule(2), {"except": [str(span.start)]})

    def reshaping(self, promise):
        node = hostlist(self.nodes(promise.pool, 1))
        choices = [{"add": node}, {"remove": node}, {"on": hostlist(self.nodes(promise.pool, 3))}]
        if slot_of(promise.row):
            choices += [{"on": node, "slots": self.up_to(4) - 1},
                        {"per_node": self.per_node(promise.pool)}]
        return self.one_of(*choices)

    def change(self, promise):
        if promise.windows:
            return self.contract_change(promise)
        if promise.pool.hosts and self.chance("pins"):
            return self.reshaping(promise)
        if promise.kind == "reservation" and self.chance(0.08):
            return self.lists() if "by_name" in promise.row else {"exempt": self.chance(0.5)}
        if "repeat" in promise.row:
            return self.series_change(promise)
        size = self.resized(promise.row, self.up_to(size_of(promise.row) + 2))
        end = {"end": max(promise.start, self.view.now) + self.hours(9)}
        return self.one_of(size, size, end, end, {**size, **end},
                           self.times() if promise.start > self.view.now else end)

    def about(self, op, promise):
        manner = {} if promise.kind == "outage" else self.manner(promise.row["project"])
        return {"op": op, "id": promise.id, **self.perhaps(0.5, pool=promise.pool.name), **manner}

    def update(self):
        promise = self.pick()
        return {**self.about("update", promise), **self.change(promise)}

    def release(self):
        promise = self.pick()
        request = self.about("release", promise)
        if "repeat" in promise.row and self.chance(0.7):
            request["occurrence"] = self.one_of(*promise.windows or promise.spans)[0]
        return request

    def decide(self):
        row = self.one_of(*self.view.pending)
        op = self.one_of("approve", "approve", "approve", "reject", "release")
        return {"op": op, "id": row["id"],
                **self.perhaps(op == "release" and row["approval"]["change"],
                               pending_change=True)}

    def as_running(self, lease):
        """How a scheduler would report it: mostly as it is."""
        size = self.resized(lease.row, size_of(lease.row))
        if "slot" in lease.row:
            size["slot"] = lease.row["slot"]
        elif "placement" in lease.row and self.chance(0.5):
            size = {"on": lease.row["placement"]}
        end = self.view.now + self.hours(4) - HOUR if self.chance(0.2) else lease.end
        return {"project": lease.row["project"], "name": lease.row["name"],
                "end": "never" if end == NEVER else end,
                **(self.size(lease.pool) if self.chance(0.15) else size)}

    def sync(self):
        pool = self.pool()
        leases = [self.as_running(p) for p in self.view.of_pool(pool.name)
                  if p.kind == "lease" and self.chance(0.85 if p.start <= self.view.now else 0.1)]
        if self.chance(0.6):
            leases.append({"project": self.one_of(*MEMBERS), "name": self.name(),
                           "end": self.view.now + self.hours(4), **self.size(pool)})
        down = hostlist(self.nodes(pool, 1)) if pool.hosts and self.chance(0.3) \
            else self.one_of(0, 0, 1)
        return {"op": "sync", "pool": pool.name, "leases": leases, **self.perhaps(0.4, down=down)}

    def resize_pool(self):
        pool = self.pool()
        if self.chance(0.05):
            return {"op": "pool.remove", "pool": pool.name, **self.perhaps(0.5, force=True)}
        change = {"nodes": 3 + self.up_to(4)}
        if pool.hosts:
            absent = sorted(set(range(1, 7)) - pool.hosts)
            change = {"remove": hostlist(self.nodes(pool, 1))} if len(absent) < self.up_to(3) \
                else {"add": hostlist(absent[:1])}
        return {"op": "pool.set", "pool": pool.name, **change, **self.perhaps(0.3, force=True)}

    def set_pool(self):
        change = self.one_of(
            {"headroom": self.one_of(0, 1, 2)}, {"advisory": self.chance(0.25)},
            {"until_released": self.chance(0.5)}, {"public_share": self.one_of(0, 0.25, 0.5, 0.5)},
            {"approval_above": self.one_of(8, 20)}, {"approval_above": self.one_of(8, 20)},
            {"idle_after": self.hours(3)}, {"idle_after": self.hours(3)},
            {"idle_after": HOUR // 2}, {"rate": self.one_of(0.25, 1)},
            {"overdue_grace": self.hours(2)}, {"approval_longer": self.hours(6)},
            {"max_booked": self.hours(12)},
            {"unset": [self.one_of("approval_above", "idle_after", "approval_longer",
                                   "max_booked")]})
        return {"op": "pool.set", "pool": self.pool().name, **change}

    def set_leads(self):
        return {"op": "project.set", "project": "c", "leads": self.one_of([], ["cat"], ["ann"])}

    def set_policy(self):
        if self.view.user_policies and self.chance(0.1):
            project, pool = self.one_of(*self.view.user_policies)
            return {"op": "policy.remove", "project": project, "pool": pool, "each_user": True}
        if self.view.policies and self.chance(0.15):
            project, pool = self.one_of(*self.view.policies)
            return {"op": "policy.remove", "project": project, "pool": pool}
        project, window = self.one_of(*"aabbc", None), 3 + self.up_to(9)
        limits = [{"max_nodes": 1 + self.up_to(4)}, {"max_duration": HOUR + self.hours(6)},
                  {"reservations_per_year": 1 + self.up_to(8)}, {"max_gpus": self.up_to(3)},
                  {"quota": {"window": window * HOUR, "gpu_hours": window * self.up_to(2)}},
                  {"quota": {"window": window * HOUR, "core_hours": window * (2 + self.up_to(8))}}]
        if self.chance(0.2):
            return {"op": "policy.set", "project": project, "each_user": True,
                    "pool": self.one_of(None, self.pool().name),
                    **self.one_of(*limits[:2], limits[3])}
        if project and self.chance(0.08):
            return {"op": "policy.set", "project": project, "pool": "named",
                    "owns_gpus": self.up_to(3)}
        if project:
            share = {"owns_cores": 2 * self.up_to(3), **self.perhaps(0.4, window=window * HOUR)}
            limits += [share] * 3
            limits += [{"qos": "high"}] * self.chance(0.4)
        return {"op": "policy.set", "project": project,
                "pool": self.one_of(None, self.pool().name), **self.one_of(*limits)}

    def atomic(self):
        """One lease in both pools, or any few requests."""
        if self.chance(0.4):
            shared = {"op": "lease", "project": self.one_of(*MEMBERS), "name": self.name(),
                      **self.times()}
            requests = [{**shared, "pool": pool.name, **self.size(pool)}
                        for pool in self.view.pools.values()]
        else:
            makers = [self.lease, self.reserve, self.contract, self.lease_inside]
            makers += [self.update, self.release] * 2 * bool(self.view.promises)
            requests = [{key: value for key, value in self.one_of(*makers)().items()
                         if key not in ("as", "unprivileged", "force")}
                        for _ in range(1 + self.up_to(2))]
        return {"op": "atomic", "requests": requests, **self.perhaps(0.4, unprivileged=True)}

    def fit(self):
        request = self.one_of(self.lease, self.lease_inside, self.reserve)()
        question = {key: value for key, value in request.items() if key in (
            "pool", "project", "start", "end", "nodes", "cores", "slots", "slot", "reservation",
            "as", "unprivileged")}
        return {"op": "fit", "kind": "lease" if request["op"] == "lease" else "reservation",
                "find": self.one_of("size", "end", "start"),
                **({} if size_of(question) else {"nodes": 1}), **question}

    def running(self):
        return [p for p in self.view.promises.values() if p.kind in ("lease", "reservation")
                and p.start <= self.view.now and p.pool.row["idle_after"]]

    def report(self):
        """Reports of one promise or of one of its nodes, every quarter of an hour."""
        promise = self.one_of(*self.running())
        subject = {"id": promise.id}
        if promise.row.get("placement") and self.chance(0.5):
            subject = {"node": f"n{min(hosts(promise.row['placement']))}"}
        return {"op": "report", "reports": [
            {"op": "checkin", "pool": promise.pool.name, **subject,
             **({"busy_gpus": self.one_of("none", "none", "none", "0")} if "node" in subject
                else {"busy": self.chance(0.15)})}
            for _ in range(self.one_of(1, 3, 5))]}

    def wait(self):
        return {"op": "wait", "until": self.view.now + self.one_of(1, 1, 1, 2, 4) * HOUR}

    def next(self, view):
        self.view, odds = view, self.odds
        if missing := sorted(POOLS.keys() - view.pools.keys()):
            return {"op": "pool.add", "pool": missing[0], **POOLS[missing[0]],
                    **({"gpus": self.gpus} if missing[0] == "named" else {}),
                    "notice": self.one_of(HOUR, HOUR, HOUR // 4, 2 * HOUR)}
        if view.troubled and self.chance(0.15):
            return {"op": "drop"}
        room, any_ = len(view.promises) < MOST_PROMISES, bool(view.promises)
        weights = {
            self.lease: 3 * room, self.lease_inside: 3 * room, self.reserve: 5 * room,
            self.contract: 3 * room * odds["contracts"], self.atomic: 1.5 * room,
            self.update: 5 * any_, self.release: 1.2 * any_, self.fit: 1.5, self.wait: 3,
            self.decide: 2 * bool(view.pending), self.outage: 0.7 * odds["facts"],
            self.sync: 0.5 * odds["facts"], self.resize_pool: 0.6 * odds["facts"],
            self.set_pool: 1.6 * odds["settings"], self.set_policy: 1.2 * odds["policy"],
            self.set_leads: 0.2 * odds["settings"],
            self.report: 0.8 * odds["reports"] * bool(self.running())}
        request = self.random.choices(list(weights), list(weights.values()))[0]()
        if request["op"] not in ("wait", "fit", "report") and self.chance(0.05):
            request["key"] = self.name()
        return request
