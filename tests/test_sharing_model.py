"""Seeded histories of asap, the waiting list and loans, against what each of them promises."""

import random
from collections import Counter

import pytest

from harness import HOUR, OPTIMISED, Site, seconds
from placement_model import hosts

POOLS = {"counted": {"nodes": 4, "cores": 4},
         "named": {"nodes": "n[1-4]", "cores": 4, "gpus": 2}}


class History:
    """A twin hears only the writes, is often restarted, and must end up the same."""

    def __init__(self, folder, seed):
        self.random, self.seen = random.Random(seed), Counter()
        self.site, self.twin = Site(folder, f"{seed}.db"), Site(folder, f"{seed}-2.db", OPTIMISED)
        self.asked, self.starts, self.open = {}, {}, []
        for name, shape in POOLS.items():
            self.write({"op": "pool.add", "pool": name, **shape, "lending": True,
                        "headroom": seed % 2, "idle_after": "3h" if seed % 3 == 0 else None})
        if seed % 4 == 1:
            self.write({"op": "policy.set", "max_nodes": 5})

    def write(self, request):
        if self.random.random() < 0.2:
            self.twin.restart()
        self.twin.now = self.site.now
        reply = self.site.ask(**request)
        assert reply == self.twin.ask(**request), request
        return reply

    def size(self, pool):
        sizes = [{"nodes": self.random.randint(1, 4)}] * 3 + [{"cores": self.random.randint(1, 6)}]
        if pool == "named":
            sizes += [{"gpus": self.random.randint(1, 2)}, {"on": f"n{self.random.randint(1, 4)}"}]
        return self.random.choice(sizes)

    def booking(self, name):
        pool = self.random.choice(sorted(POOLS))
        manner = self.random.choice([
            "firm", "firm", "asap", "waitlist", "waitlist", "preemptible"])
        op = "lease" if manner == "preemptible" else self.random.choice(["lease", "reserve"])
        delay = 0 if manner == "preemptible" else self.random.choice([0, 0, 1, 2, 5])
        request = {"op": op, "pool": pool, "project": self.random.choice("ab"), "name": name,
                   "start": self.site.now + (delay + 3 * (manner == "waitlist")) * HOUR,
                   "duration": self.random.randint(1, 8) * HOUR, **self.size(pool),
                   "unprivileged": self.random.random() < 0.5}
        if op == "reserve" and self.random.random() < 0.2:
            request["lend"] = False
        return request if manner == "firm" else {**request, manner: True}

    def check_verdict_ignores_loans(self, request):
        loans = [{"op": "release", "id": p["id"]} for p in self.open if p.get("preemptible")]
        if loans and not request.get("preemptible"):
            beside = self.site.ask(**request, dry_run=True)
            alone = self.site.ask("atomic", requests=[*loans, request], dry_run=True)
            assert (beside["ok"], beside.get("reason")) == (alone["ok"], alone.get("reason"))
            assert not beside["ok"] or beside["start"] == alone["replies"][-1]["start"]
            self.seen["beside loans"] += 1

    def act(self, name):
        choice = self.random.random()
        if choice < 0.27 and self.open:
            self.write({"op": "release", "id": self.random.choice(self.open)["id"]})
        elif choice < 0.3:
            self.write({"op": "outage", "pool": self.random.choice(sorted(POOLS)), "nodes": 1,
                        "start": self.site.now + self.random.choice([0, HOUR]), "duration": HOUR})
        elif choice < 0.42:
            self.site.now += self.random.choice([1, 1, 3]) * HOUR
        else:
            request = self.asked[name] = self.booking(name)
            self.check_verdict_ignores_loans(request)
            reply = self.write(request)
            self.seen["preempted"] += len(reply.get("preempted", []))
            for offer in {"asap", "waitlist", "preemptible"} & reply.get("offers", {}).keys():
                assert self.site.ask(**request, **{offer: True}, dry_run=True)["ok"], request
                self.seen[f"offered {offer}"] += 1

    def check_queue(self, promise, was_waiting):
        name, start = promise["name"], seconds(promise["start"])
        if promise["state"] == "waiting":
            again = {**self.asked[name], "name": "again", "waitlist": False, "dry_run": True}
            assert not self.site.ask(**again)["ok"], f"{promise} waits, but would be granted"
        self.seen["granted"] += name in was_waiting and promise["state"] != "waiting"
        if promise.get("asap"):
            assert self.asked[name]["start"] <= start <= self.starts.get(name, start), promise
            assert seconds(promise["end"]) - start == self.asked[name]["duration"]
            self.seen["moved up"] += start < self.starts.get(name, start)
            self.starts[name] = start

    def check_nodes_are_not_shared(self):
        whole = [p for p in self.open if p["pool"] == "named" and p["state"] == "active"
                 and p["kind"] == "lease" and "nodes" in p]
        firm = {node for p in whole if not p.get("preemptible")
                for node in hosts(p.get("placement", ""))}
        lent = [node for p in whole if p.get("preemptible") for node in hosts(p["placement"])]
        assert len(lent) == len(set(lent) - firm), whole

    def step(self, number):
        was_waiting = {p["name"] for p in self.open if p["state"] == "waiting"}
        self.act(f"x{number}")
        self.open = self.site.ok("list")["promises"]
        for promise in self.open:
            self.check_queue(promise, was_waiting)
        for pool in POOLS:
            line = sorted((p["serial"], p["position"]) for p in self.open
                          if p["pool"] == pool and p["state"] == "waiting")
            assert [position for _, position in line] == list(range(1, len(line) + 1))
        self.check_nodes_are_not_shared()
        assert self.site.ok("verify")["disagreements"] == []

    def finish(self):
        self.twin.restart()
        self.twin.now = self.site.now
        everything = self.site.ok("list", all=True)
        assert everything == self.twin.ok("list", all=True)
        self.seen["ended by time"] += sum(
            "preempted_by" in p and p["ended_by"] is None for p in everything["promises"])
        self.site.restart()
        self.twin.restart()


def live(folder, seeds):
    seen = Counter()
    for seed in seeds:
        history = History(folder, seed)
        for number in range(80):
            history.step(number)
        history.finish()
        seen += history.seen
    return seen


@pytest.mark.parametrize("seeds", [range(6), pytest.param(range(6, 120),
                                                          marks=pytest.mark.exhaustive)], ids=str)
def test_turns_and_loans_keep_their_promises(tmp_path, seeds):
    seen = live(tmp_path, seeds)
    wanted = ["beside loans", "preempted", "granted", "moved up", "ended by time", "offered asap",
              "offered waitlist", "offered preemptible"]
    assert [what for what in wanted if not seen[what]] == []
