"""A site under test. Two processes share its database and take turns at random. A twin with a
database of its own hears only what was granted, and is often restarted: it must answer alike."""

import json
import random
from collections import Counter

from harness import DAY, EPOCH, HOUR, OPTIMISED, Site
from placement_model import hostlist, hosts

from .draw import MEMBERS, Draw
from .limits import Meter
from .notices import Listener, questions
from .reports import LONGEST_SILENCE, Reports
from .reshaping import QUESTIONS, check_reshaped, reshaping
from .spellings import spellings_of, verdict_of, without
from .states import check_state, check_usage
from .steps import check_requests, check_rights, check_time_passing, id_of
from .turns import Turns, as_granted, check_turns, in_pool, with_end
from .verdicts import check_free_can_be_booked, check_refusal
from .view import NEVER, View, edges, instant

NEW_YEAR = EPOCH + 306 * DAY
ITEMISED = {"op": "usage", "by": "promise"}
UNITS = ("gpus", "nodes", "cores", "slots")
FEATURES = ("on", "per_node", "cores", "slots", "reservation", "repeat", "occurrence", "flexible",
            "first_available", "skip_conflicts", "users", "accounts", "force", "key", "pools",
            "asap", "waitlist", "preemptible", "lend", "gpus", "spread", "needs", "extend",
            "if_revision", "except", "restore", "all_pools", "each_user", "owns_gpus", "leads")
NO_OFFERS = ("covers", "skips", "full_at", "need_approval")


def as_dry_run(request):
    return {**request, "dry_run": True, "key": None}


def differences(ours, theirs, path=""):
    if isinstance(ours, dict) and isinstance(theirs, dict):
        for key in ours | theirs:
            yield from differences(ours.get(key), theirs.get(key),
                                   f"{path} {ours.get('id', '')} {key}")
    elif isinstance(ours, list) and isinstance(theirs, list) and len(ours) == len(theirs):
        for one, other in zip(ours, theirs):
            yield from differences(one, other, path)
    elif ours != theirs:
        yield f"{path}: {ours} against {theirs}"


def assert_alike(ours, theirs, fault):
    assert ours == theirs, "\n".join([fault, *differences(ours, theirs)])


def with_offer(request, refusal, what, value):
    """The request as it would be sent back."""
    if request["op"] == "atomic":
        covered = refusal["offers"].get("covers") if what in ("start", "end") else None
        return {**request, "requests": [
            with_offer(inner, refusal, what, value)
            if index in (covered or [refusal["index"]]) else inner
            for index, inner in enumerate(request["requests"])]}
    if what in ("start", "end"):
        request = without(with_end(request), "asap", "extend")
    if what == "size":
        asked = refusal.get("asked", {})
        return {**request, next((unit for unit in UNITS if unit in request),
                                asked.get("unit", "nodes")): value}
    if what == "start":
        length = instant(refusal["asked"]["end"]) - instant(refusal["asked"]["start"])
        return {**request, "start": value,
                "end": "never" if length == NEVER else instant(value) + length}
    return {**request, what: value}


class History:
    def __init__(self, folder, seed, program, checker=None):
        self.checker = checker
        self.draw, self.random = Draw(seed), random.Random(f"processes {seed}")
        self.sites = [Site(folder, f"{seed}.db", program) for _ in range(2)]
        self.twin = Site(folder, f"{seed}-twin.db", OPTIMISED)
        self.now = NEW_YEAR - self.random.choice([12 * HOUR, 100 * DAY])
        self.meter, self.holders, self.last_use, self.past_usage = Meter(), {}, {}, []
        self.seen, self.transcript = Counter(), []
        self.site, self.view = self.sites[0], None
        self.listener, self.turns, self.takes_turns = Listener(), Turns(seed), seed % 2 == 1
        self.reports, self.leads = Reports(), {}

    def __enter__(self):
        for project, members in MEMBERS.items():
            request = {"op": "project.set", "project": project, "members": members}
            self.transcript.append({"now": self.now, **request})
            assert self.ask(request) == self.send(self.twin, request)
        self.view = self.look()
        self.note_usage()
        return self

    def __exit__(self, *exception):
        for site in (*self.sites, self.twin):
            site.restart()

    def send(self, site, *requests):
        """All at once, since waiting for each answer is slow on a busy machine."""
        site.process = site.process or site.start("batch")
        site.process.stdin.writelines(json.dumps({"now": self.now, **request}) + "\n"
                                      for request in requests)
        site.process.stdin.flush()
        replies = [json.loads(site.process.stdout.readline()) for _ in requests]
        assert all(reply.get("error") != "unavailable" for reply in replies), replies
        for request, reply in zip(requests, replies if self.checker else []):
            self.checker.check(request, reply)
        return replies

    def ask(self, *questions):
        replies = self.send(self.site, *questions)
        assert all(reply["ok"] for reply in replies), replies
        return replies

    def try_out(self, request):
        return self.send(self.site, as_dry_run(request))[0]

    def look(self):
        return View(self.ask, self.now, self.holders)

    def assert_unchanged(self, site, fault):
        assert_alike(self.view.replies, self.send(site, *self.view.questions), fault)

    def check_view(self, before, request=None):
        view = self.view
        end, past = self.random.choice(self.past_usage)
        verified, usage, past_again, *checks = self.ask(
            {"op": "verify"}, {"op": "usage"}, {**ITEMISED, "end": end},
            *({"op": "check", "pool": name} for name in view.pools))
        check_state(view, before)
        for name, check in zip(view.pools, checks):
            assert check["feasible"] != view.is_troubled(name), "check and conflicts differ"
        check_usage(usage, self.meter)
        assert past_again.get("rows") == past, "the past has changed"
        assert not verified["disagreements"], verified["disagreements"]
        self.seen.update(f"told {event}"
                         for event in self.listener.check(self.ask, before, view, request))
        targets = [id_of(one) for one in request.get("requests", [request])] if request else []
        self.seen.update(check_turns(before, view, targets))
        self.turns.check_waiting(view, self.try_out)
        self.meter.note_starts(view)
        if view.pools and self.random.random() < 0.15:
            pool = self.random.choice(list(view.pools.values()))
            unit = self.random.choice(["nodes", "cores", "gpus"][:3 if pool.shape[2] else 2])
            self.seen["free"] += check_free_can_be_booked(pool, unit, self.ask, self.try_out)
        self.seen["in conflict"] += bool(view.troubled)
        self.seen["overdue"] += any(map(view.has_overdue, view.pools))

    def note_usage(self):
        self.past_usage.append((self.now, self.ask({**ITEMISED, "end": self.now})[0].get("rows")))

    def change_processes(self):
        self.site = self.random.choice(self.sites)
        if self.random.random() < 0.03:
            self.site.restart()
        if self.random.random() < 0.15:
            self.twin.restart()
            self.assert_unchanged(self.twin, "a restarted process answers otherwise")
            records = {"op": "list", "all": True}, ITEMISED
            assert_alike(self.ask(*records), self.send(self.twin, *records), "it has another past")
            for site in self.twin, self.site:
                self.listener.check_whole(self.send(site, *questions()))
            self.seen["restart"] += 1

    def take_offers(self, request, refusal):
        for what, value in refusal.get("offers", {}).items():
            if value and what not in NO_OFFERS and request["op"] != "approve":
                taken = with_offer(request, refusal, what, value)
                reply = self.try_out(taken)
                assert reply["ok"], f"the {what} offered is refused: {taken} {reply}"
                if request["op"] != "atomic" and what not in ("reservation", "qos"):
                    assert (reply.get("state") == "pending") == (
                        what in refusal["offers"].get("need_approval", [])), f"{what} may wait"
                self.seen[f"offered {what}"] += 1

    def refused(self, request, sent, reply):
        self.assert_unchanged(self.site, "a refusal changed something")
        if reply["error"] != "refused":
            return
        for refusal in reply["alternatives"] if "pools" in request else [reply]:
            one, as_sent = (in_pool(each, refusal["pool"]) if "pools" in request else each
                            for each in (request, sent))
            if refusal["error"] != "refused":
                continue
            self.seen[refusal.get("reason", "no reason")] += 1
            self.take_offers(as_sent, refusal)
            if "preemptible" not in one:
                self.seen["verdict"] += check_refusal(self.view, with_end(one),
                                                      refusal.get("reason"), self.meter)

    def granted(self, request, sent, reply):
        assert_alike([reply], self.send(self.twin, sent), "the twin answers otherwise")
        before, self.view = self.view, self.look()
        self.turns.note(request, reply)
        requests = [as_granted(request, reply)]
        if request["op"] == "atomic":
            rights = {key: request[key] for key in request.keys() & {"unprivileged"}}
            requests = [{**inner, **rights} for inner in request["requests"]]
        if request["op"] == "checkin":
            requests = [{**request, "id": "none"}, *self.reports.released_by(reply, before)]
            self.seen["taken back"] += len(requests) - 1
        if request["op"] == "project.set":
            self.leads[request["project"]] = request["leads"]
        check_rights(request, before, self.leads)
        if reply.get("state") == "pending":
            was, is_ = ([{**p.row, "revision": 0} for p in view.promises.values()]
                        for view in (before, self.view))
            assert was == is_, "a request that waits changed something"
            self.seen["pending"] += 1
        check_requests(requests, before, self.view, self.meter, MEMBERS)
        self.check_view(before, request)
        self.seen["replanned"] += any(
            p.windows and p.id != request.get("id") and p.key in before.promises
            and p.windows != before.promises[p.key].windows for p in self.view.promises.values())
        self.seen[reply.get("tier", "no tier")] += 1

    def write(self, request):
        """The checks go by the plain request, however it is sent."""
        sent = self.random.choice([request, *spellings_of(request, self.view)])
        self.transcript.append({"now": self.now, **sent})
        if sent != request:
            plain, other = map(verdict_of, self.send(self.site, *map(as_dry_run, (request, sent))))
            assert plain == other, f"{request} has {plain}, but {sent} has {other}"
        self.seen["beside loans"] += self.turns.check_loans_sway_nothing(
            request, self.view, self.try_out)
        looks = self.view.questions if self.random.random() < 0.2 else []
        trial, *seen, reply = self.send(self.site, as_dry_run(sent), *looks, sent)
        assert_alike(self.view.replies if looks else [], seen, "a dry run changed something")
        trial.pop("dry_run", None)
        assert reply == trial, f"the dry run said otherwise: {trial} {reply}"
        outcome = "granted" if reply["ok"] else reply["error"]
        self.seen.update(f"{feature} {outcome}"
                         for feature in (request["op"], *sent.keys() & FEATURES))
        if "key" in request and outcome in ("granted", "refused"):
            again, = self.send(self.random.choice(self.sites), sent)
            assert again == reply, f"a repeat of a key is answered otherwise: {again}"
        (self.granted if reply["ok"] else self.refused)(request, sent, reply)
        return reply

    def fit(self, question):
        self.transcript.append({"now": self.now, **question})
        reply, find = self.send(self.site, question)[0], question["find"]
        if not reply["ok"] or find != "end" and not reply[find] or (
                find == "end" and instant(reply["end"]) <= question["start"]):
            return
        request = {key: value for key, value in question.items() if key not in ("find", "kind")}
        request.update(op="lease" if question["kind"] == "lease" else "reserve", name="found")
        request = with_offer(request, reply, find, reply[find] or "never")
        answer = self.try_out(request)
        if answer.get("error") == "denied" or answer.get("reason") == "qos":  # fit takes neither
            return
        assert answer["ok"], f"what fit found is refused: {request} {answer}"
        self.seen[f"fit {find}"] += 1
        if candidates := sorted(hosts(reply.get("candidates", ""))):
            chosen = self.random.sample(candidates, request.get("nodes", len(candidates)))
            answer = self.try_out({**request, "on": hostlist(chosen)})
            assert answer["ok"], f"fit's candidates {chosen} are refused: {request} {answer}"
            self.seen["candidates"] += 1

    def wait(self, until):
        """It stops wherever anything falls due, but only to look."""
        while self.now < until:
            before, promises = self.view, self.view.promises.values()
            due = [instant(p.row.get(key)) for p in promises for key in ("reclaim_at", "full_at")]
            due += edges([p for p in promises if "overdue" not in p.row], self.now)
            due += [instant(row["start"]) for row in before.waiting.values()]
            due += [instant(row["end"]) for row in before.loans.values()]
            self.now = min(time for time in [until, *due] if time > self.now)
            self.transcript.append({"now": self.now, "op": "list"})
            self.meter.record(before, self.now)
            self.last_use.update({(p.pool.name, p.holder): self.now for p in promises
                                  if p.kind == "lease" and p.start <= before.now})
            self.view = self.look()
            self.seen["reclaimed"] += check_time_passing(before, self.view, self.last_use)
            self.check_view(before)
        self.note_usage()

    def drop(self):
        """Withdrawing what `conflicts` suggests leaves nothing but outages in conflict."""
        for row in self.view.conflicts["withdraw"]:
            request = {"op": "release", "id": row["id"], "pool": row["pool"], "force": True}
            if "occurrence" in row:
                request.update(id=row["id"].rsplit("/", 1)[0], occurrence=instant(row["start"]))
            assert self.write(request)["ok"]
        left = [name for _, name in self.view.troubled if not name.startswith("site/")]
        assert not left, f"{left} are in conflict after the drop"
        self.seen["drop"] += 1

    def report(self, reports):
        for request in reports:
            self.write(request)
            self.wait(self.now + LONGEST_SILENCE)

    def reshape(self):
        """No step can follow this."""
        pool = self.view.pools.get("named")
        if not pool:
            return
        request, before = reshaping(self.random, pool), self.ask(*QUESTIONS)
        self.transcript.append({"now": self.now, **request})
        trial, reply = self.send(self.site, as_dry_run(request), request)
        assert reply == without(trial, "dry_run"), f"the dry run said otherwise: {trial} {reply}"
        assert_alike([reply], self.send(self.twin, request), "the twin answers otherwise")
        check_reshaped(before, self.ask(*QUESTIONS), request, pool.row["advisory"])
        self.seen[f"reshaped by {request['op']}"] += reply["ok"]
        self.twin.restart()
        for hours in 0, 1, 4, 24:
            self.now += hours * HOUR
            self.transcript.append({"now": self.now, "op": "verify"})
            replies = self.ask(*QUESTIONS)
            assert not replies[-1]["disagreements"], replies[-1]["disagreements"]
            assert_alike(replies[:-1], self.send(self.twin, *QUESTIONS[:-1]),
                         "a restarted process answers otherwise")

    def step(self):
        request = self.draw.next(self.view)
        if self.takes_turns:
            request = self.turns.vary(request, self.view)
        if request["op"] == "wait":
            self.wait(request["until"])
        elif request["op"] == "drop":
            self.drop()
        elif request["op"] == "report":
            self.report(request["reports"])
        elif request["op"] == "fit":
            self.fit(request)
        else:
            self.write(request)
        self.change_processes()
        self.seen["steps"] += 1


def live(folder, seed, steps, program, checker=None):
    """Counts what the history met. A failure leaves its requests in SEED.jsonl, for `batch`.
    A `checker` holds each reply to the OpenAPI document."""
    with History(folder, seed, program, checker) as history:
        try:
            for _ in range(steps):
                history.step()
            history.reshape()
        except Exception as error:
            script = folder / f"{seed}.jsonl"
            script.write_text("".join(json.dumps(line) + "\n" for line in history.transcript))
            error.add_note(f"seed {seed}, step {history.seen['steps']}; see {script}")
            raise
    return history.seen
