"""Several pools, asap, the waiting list and loans: how they are asked for, and what holds."""

import random

from harness import HOUR

from .view import instant

RIGHTS = ("as", "unprivileged", "force")


def with_end(request):
    """The same request, with an end in place of its duration."""
    if request["op"] not in ("lease", "reserve") or "duration" not in request:
        return request
    rest = {key: value for key, value in request.items() if key != "duration"}
    return {**rest, "end": request["start"] + request["duration"]}


def in_pool(request, pool):
    return {**{key: value for key, value in request.items() if key != "pools"}, "pool": pool}


def as_granted(request, reply):
    """The plain request that would have had this reply."""
    if "pools" in request:
        request = in_pool(request, reply["pool"])
    if request.get("asap") and "id" not in request:
        assert instant(reply["start"]) >= request["start"], "it starts sooner than was asked"
        request = {**request, "start": instant(reply["start"])}
    return with_end(request)


def moved_up(old, new, now):
    return (new is not None and "asap" in old.row and now <= new.start < old.start
            and new.end - new.start == old.end - old.start)


def served(before, after):
    """The keys of the promises that have been handed room."""
    granted = {key for key, row in before.waiting.items()
               if key in after.promises and after.promises[key].row["serial"] == row["serial"]}
    return granted | {key for key, old in before.promises.items()
                      if moved_up(old, after.promises.get(key), before.now)}


class Turns:
    """Varies the requests of a history, by a generator of its own, and remembers who waits."""

    def __init__(self, seed):
        self.random, self.asked = random.Random(f"turns {seed}"), {}

    def vary(self, request, view):
        choice = self.random.random()
        if request["op"] == "pool.add":
            return {**request, "lending": True}
        if request["op"] == "sync":
            kept = [row for (pool, _), row in view.loans.items()
                    if pool == request["pool"] and choice < 0.7]
            return {**request, "leases": request["leases"] + [
                {"project": row["project"], "name": row["name"], "nodes": 1} for row in kept]}
        if request["op"] in ("lease", "reserve", "contract"):
            return self.vary_booking(request, view)
        return self.instead(view) or request if choice < 0.3 else request

    def vary_booking(self, request, view):
        manner = self.random.choice(["plain", "asap", "waitlist", "waitlist", "preemptible"])
        if self.random.random() < 0.2 and not request.keys() & {"on", "per_node", "reservation"}:
            request = {**{key: value for key, value in request.items() if key != "pool"},
                       "pools": self.random.sample(sorted(view.pools), len(view.pools))}
        if request["op"] == "contract" or request["end"] == "never" or manner == "plain":
            return request
        if manner != "preemptible" and "nodes" in request and "on" not in request:
            request = {**request, "nodes": max(request["nodes"], self.random.randint(1, 4))}
        if manner == "waitlist":
            request = {**request, **{key: request[key] + HOUR for key in ("start", "end")}}
            if "except" in request:
                request["except"] = [str(request["start"])]
            return {**request, "waitlist": True}
        if request.keys() & {"repeat", "first_available"}:
            return request
        timed = {key: value for key, value in request.items() if key != "end"}
        timed["duration"] = request["end"] - request["start"]
        if manner == "asap":
            return {**timed, "asap": True}
        if request["op"] == "reserve":
            return {**timed, "lend": False}
        return {**{key: value for key, value in timed.items() if key != "reservation"},
                "start": view.now, "preemptible": True}

    def instead(self, view):
        """Something to do about what is there, or None."""
        def about(op, key, **fields):
            return {"op": op, "pool": key[0], "id": key[1], **fields}
        choices = [about("release", key) for key in view.loans]
        choices += [about("update", key, end=view.now + self.random.randint(1, 9) * HOUR)
                    for key in view.loans]
        choices += [about("release", key) for key in list(view.waiting)[:1]]
        queue = [(row["pool"], instant(row["start"]), instant(row["end"]))
                 for row in view.waiting.values()]
        queue += [(p.pool.name, view.now, p.start) for p in view.promises.values()
                  if "asap" in p.row and p.start > view.now]
        choices += [about("release", key) for key, p in view.promises.items()
                    for pool, start, end in queue
                    if pool == key[0] and p.start < end and p.end > start]
        choices += [about("update", key, asap=self.random.random() < 0.5)
                    for key, p in view.promises.items() if "asap" in p.row]
        return self.random.choice(choices) if choices else None

    def note(self, request, reply):
        if request.get("waitlist") and reply["ok"]:
            self.asked[reply["pool"], reply["id"]] = in_pool(request, reply["pool"])

    @staticmethod
    def check_loans_sway_nothing(request, view, try_out):
        """Returns whether there was anything to check. A member can't release others' loans."""
        if (not view.loans or request["op"] not in ("lease", "reserve", "contract", "update")
                or request.keys() & {"as", "preemptible"}
                or any(request.get("id") == id_ for _, id_ in view.loans)):
            return False
        rights = {key: request[key] for key in RIGHTS if key in request}
        inner = {key: value for key, value in request.items() if key not in (*RIGHTS, "key")}
        ends = [{"op": "release", "pool": pool, "id": id_} for pool, id_ in view.loans]
        beside, alone = (try_out({"op": "atomic", "requests": [*first, inner], **rights})
                         for first in ([], ends))

        def verdict(reply):
            last = reply["replies"][-1] if reply["ok"] else reply
            return [last.get(key) for key in ("error", "reason", "pool", "state", "start", "end")]
        assert verdict(beside) == verdict(alone), f"a borrower sways it: {beside} {alone}"
        return True

    def check_waiting(self, view, try_out):
        """The list doesn't count on an overdue lease's ending, as a request may."""
        for (pool, id_), row in view.waiting.items():
            line = sorted(r["serial"] for key, r in view.waiting.items() if key[0] == pool)
            assert row["position"] == 1 + line.index(row["serial"]), f"{id_} is out of line"
            if not view.has_overdue(pool):
                reply = try_out({**self.asked[pool, id_], "name": "again", "waitlist": False})
                only_advised = view.pools[pool].row["advisory"] and "conflict" in reply
                assert not reply["ok"] or only_advised, f"{id_} waits, but would get: {reply}"


def check_turns(before, after, targets=()):
    """Across a request about those ids, or as time passes. Returns what was met."""
    met = []
    for key, row in before.waiting.items():
        if key in served(before, after):
            new = after.promises[key].row
            times = () if new.get("skipped") != row.get("skipped") else ("start", "end")
            assert all(new.get(term) == row.get(term) for term in (
                *times, "nodes", "cores", "slots", "slot", "user")), f"{key} has changed"
            met.append("granted in its turn")
        elif key not in after.waiting and key[0] in after.pools and key[1] not in targets:
            assert instant(row["start"]) <= after.now, f"{key} has left the list"
            met.append("waited in vain")
    for key, old in before.promises.items():
        new = after.promises.get(key)
        if "asap" in old.row and new and new.row["serial"] == old.row["serial"] and (
                key[1] not in targets):
            assert new.start <= old.start, f"{old.id} starts later"
            met += ["moved up"] * (new.start < old.start)
    met += ["preempted" for key, row in before.loans.items() if key not in after.loans
            and instant(row["end"]) > after.now and key[1] not in targets]
    return met
