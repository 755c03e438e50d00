"""Contracts against their definition: seeded histories, and a brute-force search.

EARMARK_TEST_SEEDS multiplies the number of seeds.
"""

import itertools
import json
import os
import random
import re
from collections import Counter

import pytest

from harness import DAY, EPOCH, HOUR, Site, real_data, seconds, seeds, utc

MORE = int(os.environ.get("EARMARK_TEST_SEEDS", 1))
MODES = ["all", "any", "order", "order_no_gap"]
PREFERENCES = ["flat", "early", "late"]
STEP = 600
PERIOD = 4 * HOUR
STRAND = re.compile(r'["/ ]/\d+\.\d+')
SLOTS = [{"cores": 1, "memory": "1G"}, {"cores": 2, "memory": "2G"}, {"cores": 1, "memory": "3G"},
         {"cores": 3, "memory": "2G"}]


def ask(site, op, **fields):
    reply = site.ask(op, **fields)
    assert not STRAND.search(json.dumps(reply)), reply
    return reply


def count_of(size):
    return size.get("nodes") or size["slots"]


def waves_of(window):
    return [(seconds(wave["start"]), seconds(wave["end"]), wave["count"], wave["stage"])
            for wave in window["plan"]]


def has_gap(spans):
    spans = sorted(spans)
    ends = itertools.accumulate((span[1] for span in spans), max)
    return any(span[0] > end for span, end in zip(spans[1:], ends))


def check_plan(terms, arrival, deadline, waves):
    """The plan is whole, inside its window and in order."""
    stages, mode = terms["stages"], terms.get("mode", "all")
    assert waves and waves == sorted(waves, key=lambda wave: wave[0])
    done = Counter()
    for start, end, count, index in waves:
        stage = stages[index]
        assert arrival <= start and end <= deadline and end - start == stage["duration"]
        assert count > 0 and count % stage.get("gang", count_of(stage)) == 0
        done[index] += count
    wanted = [waves[0][3]] if mode == "any" else range(len(stages))
    assert done == {index: count_of(stages[index]) for index in wanted}
    if mode.startswith("order"):
        assert all(a[3] == b[3] or (a[3] < b[3] and a[1] <= b[0])
                   for a, b in zip(waves, waves[1:]))
    assert mode != "order_no_gap" or not has_gap(waves)


def peak(spans, start, end):
    times = [start] + [span[0] for span in spans if start < span[0] < end]
    return max(sum(span[2] for span in spans if span[0] <= at < span[1]) for at in times)


def exists_plan(capacity, taken, contracts):
    """Tries every start for every gang. Sliding a plan early leaves each start at an arrival or the
    end of something else, give or take the lengths of some gangs, so only those are tried."""
    choices = [[[stage] for stage in terms["stages"]] if terms["mode"] == "any"
               else [terms["stages"]] for terms in contracts]
    signs = (-1, 0, 1) if any(terms["mode"] == "order_no_gap" for terms in contracts) else (0, 1)

    def search(gangs, times, placed):
        if len(placed) == len(gangs):
            return True
        terms, index, stage = gangs[len(placed)]
        own = [wave for wave, gang in zip(placed, gangs) if gang[0] is terms]
        earliest = max([terms["arrival"]] + [wave[0] for wave in own if wave[3] == index]
                       + [wave[1] for wave in own
                          if wave[3] < index and terms["mode"].startswith("order")])
        for start in times:
            wave = (start, start + stage["duration"], stage["gang"], index)
            if wave[1] > terms["deadline"] or (terms["mode"] == "order_no_gap"
                                               and start >= earliest and has_gap(own + [wave])):
                break
            if (start >= earliest and peak(taken + placed, start, wave[1]) + wave[2] <= capacity
                    and search(gangs, times, placed + [wave])):
                return True
        return False

    for chosen in itertools.product(*choices):
        gangs = [(terms, index, stage) for terms, stages in zip(contracts, chosen)
                 for index, stage in enumerate(stages)
                 for _ in range(stage["nodes"] // stage["gang"])]
        times = {terms["arrival"] for terms in contracts} | {span[1] for span in taken}
        for gang in gangs:
            times = {at + sign * gang[2]["duration"] for at in times for sign in signs}
        if search(gangs, sorted(times), []):
            return True
    return False


class History:
    """What was asked for and granted, beside a twin that gets only the writes, and restarts."""

    def __init__(self, site, twin, seed, kind):
        self.site, self.twin, self.random = site, twin, random.Random(f"{kind} {seed}")
        self.named, self.parts = "named" in kind, "slots" in kind
        self.nodes, self.advisory, self.headroom = 6, False, 0
        self.contracts = {}  # id: its terms
        self.plans = {}  # (id, deadline): waves
        self.others = {}  # id: its request
        self.listed, self.conflicts, self.over = [], [], []
        self.names = (f"x{number}" for number in itertools.count())
        self.seq = 0
        self.seen = Counter()
        self.write("pool.add", pool="p", nodes="n[1-6]" if self.named else 6, cores=4, memory="8G")

    def ask(self, op, **fields):
        return ask(self.site, op, **fields)

    def write(self, op, **fields):
        trial = self.ask(op, dry_run=True, **fields)
        print(json.dumps({"op": op, "now": utc(self.site.now), **fields}))
        reply = self.ask(op, **fields)
        trial.pop("dry_run", None)
        assert trial == reply
        self.twin.now = self.site.now
        if self.random.random() < 0.15:
            self.twin.restart()
        assert self.twin.ask(op, **fields) == reply
        self.seen[op, reply.get("error")] += 1
        offers = reply.get("offers", {}) if op != "pool.set" else {}
        for key in ("deadline", "size", "end", "start"):
            if offers.get(key):
                self.send_back(op, fields, key, offers[key])
        return reply

    def send_back(self, op, fields, key, value):
        fields = dict(fields)
        if key == "start":
            fields["end"] += seconds(value) - fields["start"]
        fields[key if key != "size" else "slots" if "slots" in fields else "nodes"] = value
        reply = self.ask(op, dry_run=True, **fields)
        assert reply["ok"] and (self.advisory or "conflict" not in reply), (key, value, reply)

    def length(self, most):
        return self.random.randint(1, most) * STEP + self.random.choice([0] * 9 + [-71])

    def size(self, most):
        if self.parts and self.random.random() < 0.6:
            return {"slots": self.random.randint(1, 2 * most), "slot": self.random.choice(SLOTS)}
        return {"nodes": self.random.randint(1, most)}

    def stages(self):
        stages = []
        for _ in range(self.random.choice([1, 1, 2, 3])):
            stage = {**self.size(4), "duration": self.length(3)}
            gang = stage["gang"] = count_of(stage)
            unit = "nodes" if "nodes" in stage else "slots"
            stage[unit] = gang * self.random.choice([1, 1, 2, 3])
            stages.append(stage)
        return stages

    def manner(self):
        return self.random.choice([{}] * 16 + [{"unprivileged": True}] * 5 + [{"force": True}])

    def times(self):
        start = self.site.now + self.random.choice([0, self.length(12), self.length(30)])
        return {"start": start, "end": start + self.length(6)}

    def pin(self):
        first = self.random.randint(1, self.nodes - 1)
        return {"on": f"n[{first}-{first + 1}]", "nodes": self.random.randint(1, 2)}

    def add_contract(self):
        arrival = self.site.now + self.random.choice([0, self.length(6), self.length(18)])
        terms = {"stages": self.stages(), "mode": self.random.choice(MODES), "arrival": arrival,
                 "deadline": arrival + 4 * STEP + self.length(18),
                 "prefer": self.random.choice(PREFERENCES), "fixed": self.random.random() < 0.15}
        repeats = self.random.choice([1, 1, 1, 1, 3])
        rule = {"repeat": "FREQ=HOURLY;INTERVAL=4;COUNT=3", "tz": "UTC",
                "skip_conflicts": self.random.random() < 0.5} if repeats > 1 else {}
        reply = self.write("contract", pool="p", project=self.random.choice("ab"),
                           name=next(self.names), **terms, **rule, **self.manner())
        if reply["ok"]:
            skipped = {seconds(start) for start in reply.get("skipped", [])}
            assert not skipped or rule["skip_conflicts"]
            self.contracts[reply["id"]] = {
                **terms, "recurs": repeats > 1,
                "windows": [(arrival + i * PERIOD, terms["deadline"] + i * PERIOD)
                            for i in range(repeats) if arrival + i * PERIOD not in skipped]}
        else:
            assert reply["error"] == "refused" or "deadline" in reply["message"]
        return reply

    def update_contract(self):
        name = self.random.choice(sorted(self.contracts))
        terms, now = self.contracts[name], self.site.now
        changes = [{"stages": self.stages()}, {"mode": self.random.choice(MODES)},
                   {"prefer": self.random.choice(PREFERENCES)}, {"fixed": not terms["fixed"]}]
        if not terms["recurs"]:
            changes += [{"deadline": now + self.length(30)}, {"arrival": now + self.length(6)}]
        change = self.random.choice(changes)
        reply = self.write("update", id=name, **change, **self.manner())
        if not reply["ok"]:
            return reply
        reworked = any(terms[key] != change.get(key, terms[key]) for key in ("stages", "mode"))
        terms.update(change)
        if not terms["recurs"]:
            terms["windows"] = [(terms["arrival"], terms["deadline"])]
        for key, waves in list(self.plans.items()):
            if key[0] != name or ("fixed" in change and terms["recurs"]):
                continue
            del self.plans[key]
            if "fixed" in change or (waves[0][0] < now and not reworked):
                self.plans[name, key[1] if terms["recurs"] else terms["deadline"]] = waves
            elif waves[0][0] < now and terms["recurs"]:
                terms["windows"] = [window for window in terms["windows"] if window[1] != key[1]]
        return reply

    def book(self):
        op = self.random.choice(["lease", "reserve"])
        size = self.pin() if self.named and self.random.random() < 0.4 else self.size(4)
        fields = {"project": self.random.choice("ac"), "name": next(self.names), **self.times(),
                  **size}
        manner = self.manner()
        kind = "lease" if op == "lease" else "reservation"
        verdict = self.ask("check", pool="p", changes=[{**fields, "kind": kind}])
        self.try_fit(op, kind, fields)
        reply = self.write(op, pool="p", **fields, **manner)
        if not manner and not self.advisory:
            assert verdict["admissible"] == reply["ok"], (verdict, reply)
        if reply["ok"]:
            own = op == "reserve" and ("on" in size or "slot" in size)
            self.others[reply["id"]] = {**fields, "op": op,
                                        "holder": reply["id"] if own else fields["project"]}
        return reply

    def try_fit(self, op, kind, fields):
        find = self.random.choice(["size", "end", "start"])
        asked = {key: value for key, value in fields.items() if key != "name"}
        if find == "size":
            del asked["slots" if "slots" in asked else "nodes"]
        if "on" in asked and find == "size":
            return
        answer = self.ask("fit", pool="p", kind=kind, find=find, **asked)[find]
        if find == "end" and answer is None:
            answer = "never"
        if answer and answer != (utc(fields["start"]) if find == "end" else None):
            self.send_back(op, {"pool": "p", **fields}, find, answer)

    def lease_in_plan(self):
        """All that other leases have left of one wave, or part of that."""
        (name, _), waves = self.random.choice(sorted(self.plans.items()))
        start, end, count, index = self.random.choice(waves)
        start = max(start, self.site.now)
        slot = self.contracts[name]["stages"][index].get("slot")
        beside = [other for other in self.others.values()
                  if other["holder"] == name and other["start"] < end and other["end"] > start]
        count -= sum(map(count_of, beside))
        if start >= end or count <= 0 or any(
                other.get("slot") != slot or other["end"] != end for other in beside):
            return None
        count = self.random.choice([count, self.random.randint(1, count)])
        fields = {"project": name.split("/")[0], "name": next(self.names), "start": start,
                  "end": end, **({"slots": count, "slot": slot} if slot else {"nodes": count})}
        reply = self.write("lease", pool="p", reservation=name, **fields)
        assert reply["ok"] or self.conflicts, reply
        if reply["ok"]:
            self.others[reply["id"]] = {**fields, "op": "lease", "holder": name}
        return reply

    def outage(self):
        size = {"nodes": self.random.randint(1, 3)}
        if self.named:
            size = {"on": f"n{self.random.randint(1, self.nodes)}"}
        fields = {"name": next(self.names), **self.times(), **size}
        reply = self.write("outage", pool="p", **fields)
        self.others[reply["id"]] = {"nodes": 1, **fields, "op": "outage", "holder": "site"}
        return reply

    def set_pool(self):
        change = self.random.choice([{"advisory": not self.advisory and self.random.random() < 0.4},
                                     {"headroom": self.random.randint(0, 2)}, {}, {}])
        nodes = self.nodes if change else 11 - self.nodes
        if not change and self.named:
            change = {"add" if nodes == 6 else "remove": "n6"}
        reply = self.write("pool.set", pool="p", **(change or {"nodes": nodes}),
                           force=self.random.random() < 0.3)
        if reply["ok"]:
            self.nodes, self.advisory = nodes, change.get("advisory", self.advisory)
            if "remove" in change:
                self.others = {name: other for name, other in self.others.items()
                               if other["op"] != "outage" or other["on"] != "n6"}
        return reply

    def forget(self, name):
        self.others.pop(name, None)
        self.contracts.pop(name, None)
        self.plans = {key: waves for key, waves in self.plans.items() if key[0] != name}

    def release(self):
        name = self.random.choice(sorted({**self.contracts, **self.others}))
        terms = self.contracts.get(name)
        if terms and terms["recurs"] and self.random.random() < 0.7:
            window = self.random.choice(terms["windows"])
            reply = self.write("release", id=name, occurrence=window[0])
            terms["windows"].remove(window)
            del self.plans[name, window[1]]
        else:
            reply = self.write("release", id=name)
            self.forget(name)
        assert reply["ok"], reply
        return reply

    def drop(self):
        for name in self.ask("conflicts", pool="p")["drop"]:
            assert self.write("release", id=name)["ok"]
            if name.count("/") == 1:
                self.forget(name)
                continue
            name, _, start = name.rpartition("/")
            windows = self.contracts[name]["windows"]
            window = next(window for window in windows if seconds(start) < window[1])
            windows.remove(window)
            del self.plans[name, window[1]]
        left = self.ask("conflicts", pool="p")["conflicts"]
        assert all(name.startswith("site/") for item in left for name in item["with"]), left
        return {"ok": True}

    def pass_time(self):
        self.site.now += self.length(4)
        return self.write("project.set", project="a", members=[next(self.names)])

    def expire(self):
        now = self.site.now
        self.others = {name: other for name, other in self.others.items() if other["end"] > now}
        for name, terms in list(self.contracts.items()):
            for window in list(terms["windows"]):
                waves = self.plans.get((name, window[1]))
                if window[1] <= now or (waves and max(wave[1] for wave in waves) <= now):
                    terms["windows"].remove(window)
                    self.plans.pop((name, window[1]), None)
            if not terms["windows"]:
                self.forget(name)

    def read_plans(self, listed):
        plans = {}
        for promise in listed:
            terms = self.contracts.get(promise["id"])
            if not terms:
                continue
            shown = [promise]
            if terms["recurs"]:
                shown = self.ask("show", id=promise["id"])["occurrences"]
            found = {seconds(window["deadline"]): waves_of(window) for window in shown}
            for arrival, deadline in terms["windows"]:
                check_plan(terms, arrival, deadline, found[deadline])
                plans[promise["id"], deadline] = found.pop(deadline)
            assert all(wave[1] <= self.site.now for waves in found.values() for wave in waves)
        return plans

    def holdings(self, resource):
        """Each as start, end, amount, op, holder, and the node of an outage."""
        def amount(size, count):
            slot = size.get("slot", {"cores": 4, "memory": "8G"})
            return count * int(str(slot[resource]).rstrip("G"))

        return [(start, end, amount(self.contracts[name]["stages"][index], count), "reserve", name,
                 None) for (name, _), waves in self.plans.items()
                for start, end, count, index in waves] + [
                    (other["start"], other["end"], amount(other, count_of(other)), other["op"],
                     other["holder"], other.get("on")) for other in self.others.values()]

    def demand(self, resource):
        """A list of start, end and amount."""
        holdings = self.holdings(resource)
        edges = sorted({max(at, self.site.now) for item in holdings for at in item[:2]})
        steps = []
        for at, until in zip(edges, edges[1:]):
            sums = {"lease": Counter(), "reserve": Counter(), "outage": Counter()}
            for start, end, amount, op, holder, node in holdings:
                if start <= at < end and op == "outage" and node:
                    sums[op][node] = amount
                elif start <= at < end:
                    sums[op][holder] += amount
            steps.append((at, until, (sums["lease"] | sums["reserve"] | sums["outage"]).total()))
        return steps

    def check_capacity(self, may_break):
        demand = self.demand("cores")
        steps = self.ask("forecast", pool="p", unit="cores")["steps"]
        steps = [(seconds(step["start"]), step["free"] + step.get("stranded", 0)) for step in steps]
        for at in {step[0] for step in steps + demand}:
            free = [free for start, free in steps if start <= at][-1]
            # What can't leave a down node counts once. Which those are is for the placement model.
            down = {other["on"] for other in self.others.values() if self.named
                    and other["op"] == "outage" and other["start"] <= at < other["end"]}
            assert 0 <= free - 4 * self.nodes + peak(demand, at, at + 1) <= 4 * len(down), utc(at)
        conflicts = self.ask("conflicts", pool="p")["conflicts"]
        over = [(start, end, cores - 4 * self.nodes) for start, end, cores in demand
                if cores > 4 * self.nodes]
        for start, end, excess in over:
            assert any(item["start"] <= utc(start) and utc(end) <= (item["end"] or "never")
                       for item in conflicts)
            assert may_break or excess <= peak(self.over, start, start + 1)
        assert may_break or self.conflicts or not conflicts, conflicts
        leased = any(other["holder"] in self.contracts for other in self.others.values())
        assert conflicts or leased or all(step[2] <= 8 * self.nodes
                                          for step in self.demand("memory"))
        self.conflicts, self.over = conflicts, over
        return demand

    def check_rescue(self, demand):
        """No contract is left in a conflict that it could leave by moving alone."""
        for (name, deadline), waves in self.plans.items():
            terms = self.contracts[name]
            arrival = next(start for start, end in terms["windows"] if end == deadline)
            if (terms["fixed"] or waves[0][0] <= self.site.now
                    or sum(stage["nodes"] // stage["gang"] for stage in terms["stages"]) > 3
                    or any(other["holder"] == name for other in self.others.values())
                    or not any(peak(self.over, *wave[:2]) for wave in waves)):
                continue
            taken = [(start, end, cores // 4) for start, end, cores in demand]
            taken += [(start, end, -count) for start, end, count, _ in waves]
            taken += [(end, end + 1, 0) for _, end, _, _ in waves]
            assert not exists_plan(self.nodes, taken, [
                {**terms, "arrival": max(arrival, self.site.now), "deadline": deadline}]), name

    def step(self):
        actions = [self.add_contract] * 6 + [self.book] * 4 + [self.pass_time] * 3
        actions += [self.outage, self.set_pool] + [self.drop] * 3 * bool(self.conflicts)
        actions += ([self.update_contract, self.lease_in_plan] * 2 + [self.release] * 2
                    ) * bool(self.contracts)
        action = self.random.choice(actions)
        was_advisory = self.advisory
        reply = action() or {"ok": False}
        self.expire()
        listed = self.ask("list", pool="p")["promises"]
        log = self.ask("log", after=self.seq)["entries"]
        assert reply["ok"] or (listed == self.listed and not log)
        assert self.twin.ok("list", pool="p")["promises"] == listed
        assert {promise["id"] for promise in listed} == {*self.contracts, *self.others}
        plans = self.read_plans(listed)
        for key, waves in plans.items():
            before = self.plans.get(key)
            assert waves == before or waves[0][0] >= self.site.now, key
            if before and waves != before:
                self.seen["move"] += 1
                assert not self.contracts[key[0]]["fixed"] and before[0][0] > self.site.now, key
                assert any(entry["action"] in ("replan", "move_up") and entry["id"] == key[0]
                           for entry in log)
        self.plans, self.listed = plans, listed
        self.seq = log[-1]["seq"] if log else self.seq
        demand = self.check_capacity(
            action in (self.outage, self.set_pool) or was_advisory
            or any(entry.get("forced") for entry in log))
        if not self.named and not self.parts and action == self.outage:
            self.check_rescue(demand)


@pytest.mark.parametrize("seed", seeds(MORE, 2 * MORE))
@pytest.mark.parametrize("kind", ["count", "count-slots", "named", "named-slots"])
def test_history(site, tmp_path, kind, seed):
    twin = Site(tmp_path, "twin.db")
    try:
        history = History(site, twin, seed, kind)
        history.seq = site.ok("log")["entries"][-1]["seq"]
        for _ in range(60):
            history.step()
        assert history.seen["contract", None] > 0
    finally:
        twin.restart()


def small_contract(chance, start, unit, most_gangs):
    """Times are multiples of the unit or, if that is 1, anything."""
    def length(least, most):
        return chance.randint(least, most) * unit if unit > 1 else chance.randint(
            least * 97, most * 97)

    stages = []
    while most_gangs > 0 and (not stages or chance.random() < 0.7):
        gang, gangs = chance.randint(1, 4), chance.randint(1, min(2, most_gangs))
        stages.append({"nodes": gang * gangs, "gang": gang, "duration": length(1, 3)})
        most_gangs -= gangs
    arrival = start + length(0, 3)
    return {"stages": stages, "mode": chance.choice(MODES), "prefer": chance.choice(PREFERENCES),
            "arrival": arrival, "deadline": arrival + length(3, 9)}


def small_pool(site, chance, pool, start, unit):
    """A pool of 4 nodes, and what its reservations take."""
    site.ok("pool.add", pool=pool, nodes=4)
    taken = []
    for _ in range(chance.randint(0, 4)):
        span = small_span(chance, start, unit)
        start_at, end_at, nodes = span
        if site.ask("reserve", pool=pool, project="x", start=start_at, end=end_at,
                    nodes=nodes)["ok"]:
            taken.append(span)
    return taken


def small_span(chance, start, unit):
    scale = 97 if unit == 1 else 1
    start += chance.randint(0, 9 * scale) * unit
    return start, start + chance.randint(scale, 3 * scale) * unit, chance.randint(1, 3)


def check_plans(site, pool, capacity, taken, contracts):
    spans = list(taken)
    for name, terms in contracts.items():
        waves = waves_of(site.ok("show", pool=pool, id=name))
        check_plan(terms, terms["arrival"], terms["deadline"], waves)
        spans += waves
    assert peak(spans, 0, EPOCH + 9 * DAY) <= capacity


@pytest.mark.parametrize("seed", range(MORE))
@pytest.mark.parametrize("unit", [1, 60])
@pytest.mark.parametrize("count, most_gangs", [(1, 4), (3, 2)])
def test_verdicts_equal_a_brute_force_search(site, count, most_gangs, unit, seed):
    chance = random.Random(f"{count} {unit} {seed}")
    verdicts = Counter()
    count = min(count, 2) if unit == 1 else count
    for pool in map("p{}".format, range(60)):
        taken, contracts = small_pool(site, chance, pool, EPOCH + HOUR, unit), {}
        for _ in range(count):
            terms = small_contract(chance, EPOCH + HOUR, unit, most_gangs)
            others = list(contracts.values())
            reply = ask(site, "contract", pool=pool, project="a", **terms)
            assert reply["ok"] == exists_plan(4, taken, [terms] + others), (taken, others, terms)
            verdicts[reply["ok"]] += 1
            if reply["ok"]:
                contracts[reply["id"]] = terms
            elif reply["error"] == "refused":
                deadline = seconds(reply["offers"]["deadline"])
                site.ok("contract", pool=pool, project="a", dry_run=True,
                        **{**terms, "deadline": deadline})
                assert not exists_plan(4, taken, [{**terms, "deadline": deadline - 1}] + others), (
                    taken, others, terms, deadline)
        span = small_span(chance, EPOCH + HOUR, unit)
        fields = {"pool": pool, "project": "b", "start": span[0], "end": span[1], "nodes": span[2]}
        fits = (peak(taken, *span[:2]) + span[2] <= 4
                and exists_plan(4, taken + [span], list(contracts.values())))
        assert site.ok("check", **fields)["feasible"] == fits, (taken, contracts, span)
        assert ask(site, chance.choice(["lease", "reserve"]), **fields)["ok"] == fits
        check_plans(site, pool, 4, taken + [span] * fits, contracts)
    assert min(verdicts[True], verdicts[False]) >= 5


@pytest.mark.parametrize("name", ["small", "yarn-tests"])
def test_verdicts_on_real_data(site, name):
    cases = [json.loads(line) for line in real_data(f"contracts/{name}.jsonl").open()]
    assert cases
    for number, case in enumerate(cases):
        pool, given = f"p{number}", case["contract"]
        site.ok("pool.add", pool=pool, nodes=case["capacity"])
        taken = [(EPOCH + item["start"], EPOCH + item["end"], item["count"])
                 for item in case["existing"]]
        for start, end, count in taken:
            site.ok("reserve", pool=pool, project="x", start=start, end=end, nodes=count)
        terms = {"arrival": EPOCH + given["arrival"], "deadline": EPOCH + given["deadline"],
                 "mode": given["mode"],
                 "stages": [{"nodes": stage["count"], "gang": stage["gang"],
                             "duration": stage["duration"]} for stage in given["stages"]]}
        reply = ask(site, "contract", pool=pool, project="a", **terms)
        assert reply["ok"] == case["exact_accepts"], case["name"]
        if reply["ok"]:
            check_plans(site, pool, case["capacity"], taken, {reply["id"]: terms})


@pytest.mark.parametrize("nodes", [4, "n[1-4]"])
def test_an_endless_contract_is_renewed_as_years_pass(site, nodes):
    site.ok("pool.add", pool="p", nodes=nodes)
    terms = {"mode": "order", "stages": [{"nodes": 4, "duration": HOUR},
                                         {"nodes": 4, "gang": 2, "duration": HOUR}]}
    for name in "ab":
        site.ok("contract", pool="p", project=name, name="monthly", arrival=EPOCH + HOUR,
                deadline=EPOCH + 5 * HOUR, repeat="FREQ=MONTHLY", tz="UTC", **terms)
    for years in (1, 4, 12, 30):
        site.now = EPOCH + years * 365 * DAY
        for _ in range(2):
            shown = [ask(site, "show", id=f"{name}/monthly") for name in "ab"]
            for windows in zip(*(promise["occurrences"] for promise in shown)):
                for window in windows:
                    check_plan(terms, seconds(window["arrival"]), seconds(window["deadline"]),
                               waves_of(window))
                assert peak(waves_of(windows[0]) + waves_of(windows[1]), 0, 1 << 40) <= 4
            assert all(len(promise["occurrences"]) == 120 for promise in shown)
            assert not ask(site, "conflicts")["conflicts"]
            site.ok("lease", pool="p", project="c", nodes=1, duration=60)
            site.restart()
    assert ask(site, "list", all=True)["ok"] and ask(site, "log")["ok"]


@pytest.mark.parametrize("mode, prefer", list(zip(MODES, ["flat", "early", "late", "flat"])))
def test_a_hundred_stages_and_100000_gangs_in_ten_years(site, mode, prefer):
    site.ok("pool.add", pool="p", nodes=100)
    site.ok("reserve", pool="p", project="x", nodes=60, start=EPOCH + DAY, duration="1d",
            repeat="FREQ=WEEKLY", tz="UTC")
    terms = {"mode": mode, "stages": [{"nodes": 1000 * (1 + i % 3), "gang": 1 + i % 3,
                                       "duration": 600 + i} for i in range(100)]}
    deadline = EPOCH + 3650 * DAY
    reply = ask(site, "contract", pool="p", project="a", deadline=deadline, prefer=prefer,
                count_work=True, **terms)
    assert reply["work"] < 1000 * 100_000  # so much for each gang
    check_plan(terms, EPOCH, deadline, waves_of(reply))
    assert not site.ok("conflicts")["conflicts"]


ONE = {"nodes": 1, "duration": HOUR}


@pytest.mark.parametrize("fields, words", [
    ({"nodes": 10, "gang": 4, "duration": HOUR}, "no multiple"),
    ({"nodes": 2, "gang": 4, "duration": HOUR}, "no multiple"),
    ({**ONE, "gang": 0}, "gang"),
    ({"nodes": 1}, "duration"),
    ({"duration": HOUR}, "nodes"),
    ({"nodes": 1, "duration": 0}, "duration"),
    ({"nodes": 1, "duration": "never"}, "duration"),
    ({"nodes": 10 ** 6, "gang": 1, "duration": 1}, "limit of 200000"),
    ({"stages": [ONE] * 1001}, "1000"),
    ({"stages": [ONE] * 25, "mode": "order"}, "too short"),
    ({"stages": [ONE, {"nodes": 1}]}, "item 2"),
    ({"stages": [ONE, 3]}, "stages"),
    ({"stages": [ONE], "nodes": 1}, "not both"),
    ({**ONE, "mode": "some"}, "order_no_gap"),
    ({**ONE, "arrival": EPOCH + 2 * DAY}, "not after the arrival"),
    ({**ONE, "deadline": EPOCH - 1}, "not after now"),
    ({**ONE, "deadline": "never"}, "deadline"),
    ({**ONE, "arrival": "never"}, "arrival"),
    ({**ONE, "deadline": EPOCH + 4000 * DAY}, "horizon"),
    ({**ONE, "skip_conflicts": True}, "repeat"),
    ({**ONE, "repeat": "FREQ=HOURLY"}, "overlap"),
    ({**ONE, "repeat": "FREQ=DAILY", "deadline": "never"}, "deadline"),
    ({"nodes": 11, "duration": HOUR}, "all of p could hold"),
    ({"nodes": 10 ** 7, "duration": DAY}, "all of p could hold"),
    ({"slots": 1, "slot": {"cores": 2}, "duration": HOUR}, "a node has 1 core"),
])
def test_bad_input_gets_a_clear_error(pool, fields, words):
    reply = ask(pool, "contract", **{"pool": "p", "project": "a", "deadline": EPOCH + DAY,
                                     **fields})
    assert not reply["ok"] and words in reply["message"], reply
    assert pool.ok("list", all=True)["promises"] == []
