"""Each event is told exactly once in `notices`."""

from collections import Counter

from .draw import MEMBERS
from .steps import id_of
from .turns import served
from .view import instant

BY_THE_CLOCK = ("starting", "ending", "overdue")
BY_REQUEST = {"release": "withdrawn", "update": "changed", "approve": "approved",
              "reject": "rejected"}


def questions(cursors=None):
    return [{"op": "notices", "project": project, "after": cursors[project] if cursors else 0,
             "limit": 10000} for project in MEMBERS]


def key_of(notice):
    return notice["pool"], notice["id"]


def due_between(before, now):
    """What the clock brings to promises other than contracts, and the part that may be left out:
    an occurrence that is to be reclaimed has that warning in place of `ending`."""
    due, optional = Counter(), set()
    for p in before.promises.values():
        if p.kind in ("outage", "contract"):
            continue
        rules = p.pool.row
        for start, end, *_ in p.spans if "repeat" in p.row else [(p.start, p.end)]:
            times = {"starting": start - rules["notice"], "ending": end - rules["notice"]}
            if "repeat" in p.row and rules["idle_after"]:
                optional.add((p.key, "ending", times["ending"]))
            due.update((p.key, event, time) for event, time in times.items()
                       if before.now < time <= now)
    for key, row in before.loans.items():
        time = instant(row["end"]) - before.pools[key[0]].row["notice"]
        due.update([(key, "ending", time)] * (before.now < time <= now))
    return due, optional


class Listener:
    """Reads on from its last `seq` after every step, as a program would."""

    def __init__(self):
        self.cursors, self.heard = dict.fromkeys(MEMBERS, 0), {name: [] for name in MEMBERS}
        self.broken, self.warned = set(), set()

    def read(self, ask):
        news = []
        for project, reply in zip(MEMBERS, ask(*questions(self.cursors))):
            self.cursors[project] = reply["seq"]
            self.heard[project] += reply["notices"]
            news += reply["notices"]
        assert len({notice["seq"] for notice in news}) == len(news), "two have one seq"
        return sorted(news, key=lambda notice: notice["seq"])

    def check(self, ask, before, view, request=None):
        news = self.read(ask)
        assert all(before.now <= instant(notice["time"]) <= view.now for notice in news), news
        self.check_clock(news, before, view)
        self.check_states(news, before, view)
        listed = {id_of(lease) for lease in (request or {}).get("leases", [])}
        self.check_turns(news, before, view, listed)
        if request and request["op"] in BY_REQUEST and not request["id"].startswith("site/"):
            told = Counter(notice["pool"] for notice in news if notice["id"] == request["id"]
                           and notice["event"] in BY_REQUEST.values())
            changed = {p.pool.name for p in before.promises.values() if p.id == request["id"]
                       and (p.key not in view.promises
                            or (p.start, p.end) != (view.promises[p.key].start,
                                                    view.promises[p.key].end))}
            if request["op"] == "approve" and told:  # one request, though it is for several pools
                changed &= set(told)
            assert changed <= set(told) and set(told.values()) <= {1}, (request, news)
        return [notice["event"] for notice in news]

    def check_clock(self, news, before, view):
        due, optional = due_between(before, view.now)
        due.update((p.key, "overdue", p.end) for p in view.promises.values()
                   if "overdue" in p.row and p.key in before.promises
                   and before.now < p.end <= view.now)
        contracts = {p.key for p in before.promises.values() if p.kind == "contract"}
        told = Counter((key_of(notice), notice["event"], instant(notice["time"]))
                       for notice in news
                       if notice["event"] in BY_THE_CLOCK and key_of(notice) not in contracts)
        assert not told - due and set(due - told) <= optional, f"told {told}, but due {due}"

    @staticmethod
    def check_turns(news, before, view, listed):
        """A lease that `sync` lists has started of itself."""
        told = Counter((key_of(notice), notice["event"]) for notice in news)
        for key in served(before, view):
            event = "granted" if key in before.waiting else "moved"
            asked_for = told[key, "changed"] or key[1] in listed
            assert told[key, event] == 1 or asked_for, f"{key} is {event}, but told {told}"

    def check_states(self, news, before, view):
        self.broken -= {p.key for p in before.promises.values() if p.key in view.promises
                        and p.row["serial"] != view.promises[p.key].row["serial"]}
        for notice in news:
            key, event = key_of(notice), notice["event"]
            if event in ("broken", "mended"):
                assert (key in self.broken) == (event == "mended"), f"told again: {notice}"
                self.broken ^= {key}
            elif event == "reclaiming":
                self.warned.add(key)
            elif event == "reclaimed":
                assert key in self.warned, f"reclaimed without a warning: {notice}"
        self.broken &= view.promises.keys()
        troubled = {key for key in view.troubled if not key[1].startswith("site/")}
        assert self.broken == troubled, f"told of {self.broken}, but {troubled} are in conflict"

    def check_whole(self, replies):
        """Another process, or a site that nobody looked at, tells the same from the start."""
        for project, reply in zip(MEMBERS, replies):
            ours, theirs = self.heard[project], reply["notices"]
            assert ours == theirs, ("the notices depend on who looked",
                                    [notice for notice in ours if notice not in theirs][:3],
                                    [notice for notice in theirs if notice not in ours][:3])
