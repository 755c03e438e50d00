"""What holds from one moment to the next: across a request that was granted, or as time passes."""

import copy

from harness import HOUR

from .limits import Change, area, rises_above
from .turns import moved_up, served
from .view import NEVER, SIGHT, by_holder, edges, instant, size_of

TERMS = ("serial", "kind", "nodes", "cores", "slots", "slot", "on", "per_node", "reservation",
         "users", "accounts", "flexible", "qos", "repeat", "stages", "mode", "fixed",
         "skipped")
BOOKINGS = ("lease", "reserve", "contract", "outage")


def id_of(request):
    return request.get("id") or f"{request.get('project', 'site')}/{request.get('name')}"


def is_target(request, promise):
    """Whether the request may make, change or end the promise."""
    if request.get("pool") not in (None, promise.pool.name):
        return False
    if request["op"] == "sync":
        listed = {id_of(lease) for lease in request.get("leases", [])}
        return promise.id == "site/sync-down" or promise.kind == "lease" and (
            promise.row["state"] == "active" or promise.id in listed)
    if request["op"] == "pool.set":
        return "overdue" in promise.row or promise.kind == "outage" and "remove" in request
    if request["op"] == "reject" or "pending_change" in request:
        return False
    return request["op"] == "pool.remove" or id_of(request) == promise.id


def is_fact(request, pool, view):
    """Whether the request may break promises in the pool."""
    if "overdue_grace" in request:  # an overdue lease is then expected to stay longer
        return (request["pool"] == pool.name and view.has_overdue(pool.name)
                and request["overdue_grace"] > pool.row["overdue_grace"])
    is_outage = request["op"] in ("outage", "update") and id_of(request).startswith("site/")
    return request.get("pool") in (None, pool.name) and (
        is_outage or request["op"] == "sync" or "force" in request or pool.row["advisory"])


def may_be_replanned(before, after, contract, window, shaken):
    if window.waves[0].start < before.now:
        return False
    booked = all(any(lease.kind == "lease" and lease.start < window.deadline
                     and lease.spans[0].end > window.arrival for lease in view.of_holder(contract))
                 for view in (before, after))
    return shaken or not (contract.row["fixed"] or booked)


def check_terms(old, new):
    changed = [term for term in TERMS if old.row.get(term) != new.row.get(term)]
    if old.row.get("mode") == "any":  # its size is that of the stage that is chosen
        changed = [term for term in changed if term not in ("nodes", "cores", "slots", "slot")]
    assert not changed, f"{old.id} has another {changed}"


def check_windows(before, after, old, new, shaken):
    now = after.now
    was, windows = ([w for w in p.windows if w.deadline > now] for p in (old, new))
    left_before, left = ([(max(w.arrival, now), w.deadline) for w in each]
                         for each in (was, windows))
    assert left_before == left, f"{old.id} has other windows"
    for window, fresh in zip(was, windows):
        assert window == fresh or may_be_replanned(before, after, old, window, shaken), (
            f"{old.id} was planned anew")


def check_stays(before, old, new):
    """A running lease keeps its nodes and cores."""
    if old.kind == "lease" and old.start <= before.now and old.key not in before.troubled:
        assert old.row["placement"] == new.row["placement"], f"{old.id} was moved while running"
        assert old.ids() <= new.ids(), f"{old.id} was given other cores or GPUs"


def check_kept(before, after, old, shaken):
    """The promise is as good as it was. `shaken` says that a fact may have broken it."""
    new, now = after.promises.get(old.key), after.now
    assert new, f"{old.id} is lost"
    check_terms(old, new)
    if old.windows:
        check_windows(before, after, old, new, shaken)
    elif moved_up(old, new, before.now):
        assert old.spans[0].cores == new.spans[0].cores, f"{old.id} has another size"
    elif "overdue" not in new.row:
        assert old.to_come(now) == new.to_come(now), f"{old.id} has other times or sizes"
    if "held" in old.row and not (shaken or after.is_troubled(old.pool.name)):
        assert new.row["held"] >= old.row["held"], f"{old.id} holds less"
        assert instant(new.row["full_at"]) <= max(now, instant(old.row["full_at"])), "full later"
    if old.pool.hosts:
        check_stays(before, old, new)


def check_no_worse(before, after, name, headroom):
    pool = after.pools[name]
    old, new = ([p.assured for p in view.of_pool(name)] for view in (before, after))
    if before.is_troubled(name):
        if any("held" in p.row or p.windows for p in old + new):
            return
    else:
        assert not after.is_troubled(name), "a conflict was made"
    if any("held" in p.row or p.windows for p in old + new):
        headroom = 0
    assert not rises_above(pool.demand, old, new, after.now, pool.capacity - headroom), (
        "demand rose above the limit")
    assert not rises_above(pool.in_use, old, new, after.now, pool.capacity), "too much is leased"


def check_as_asked(request, promise, now):
    """A new promise is the one that was asked for."""
    row = promise.row
    if request["op"] == "contract":
        assert row["mode"] == request["mode"]
        assert list(map(size_of, row["stages"])) == list(map(size_of, request["stages"]))
        assert "repeat" in request or promise.windows[0][:2] == (
            request["arrival"], request["deadline"])
        return
    assert size_of(request) in (None, size_of(row)), "it has another size"
    assert row.get("reservation") == request.get("reservation")
    if "repeat" not in request:
        end = NEVER if request["end"] == "never" else request["end"]
        assert (promise.start, promise.end) == (max(request["start"], now), end)
    elif "skip_conflicts" not in request:
        count = int(request["repeat"].rpartition("=")[2])
        assert len(promise.spans) == count - len(request.get("except", []))


def check_guest(after, lease):
    """One who is no member stays within the reservation."""
    own = after.of_holder(lease)
    for time in edges(own, max(lease.start, after.now)):
        leased, reserved = by_holder(own, time)
        assert time >= lease.end or leased <= reserved, f"the guest {lease.id} oversteps"


def check_approval(request, promise, now):
    above = promise.pool.row.get("approval_above")
    if above is not None and promise.kind in ("reservation", "contract") and (
            "as" in request or "unprivileged" in request):
        assert area(promise.spans, now, now + SIGHT) <= above * HOUR, "it didn't wait"


def check_new(request, after, promise, members):
    check_as_asked(request, promise, after.now)
    check_approval(request, promise, after.now)
    if "as" in request and request["as"] not in members[promise.row["project"]]:
        check_guest(after, promise)


def check_rights(request, before, leads):
    """Where a project has leads, its other members change only what they made."""
    for old in before.promises.values():
        if request["op"] in ("update", "release") and "as" in request and is_target(request, old):
            led_by = leads.get(old.row["project"])
            assert not led_by or request["as"] in (*led_by, old.row.get("user")), "it is another's"


def check_requests(requests, before, after, meter, members):
    """Across one granted request, or those of an atomic."""
    shaken = {name: any(is_fact(request, pool, before) for request in requests)
              for name, pool in before.pools.items()}
    for old in before.promises.values():
        if not any(is_target(request, old) for request in requests):
            name = old.pool.name
            check_kept(before, after, old, shaken[name] or before.is_troubled(name)
                       or requests[0]["op"] == "pool.set")
    handed = served(before, after)
    for key in after.promises.keys() - before.promises.keys() - handed:
        promise = after.promises[key]
        makers = [request for request in requests if is_target(request, promise)]
        assert makers, f"nobody asked for {promise.id}"
        if len(requests) == 1 and makers[0]["op"] in BOOKINGS:
            check_new(makers[0], after, promise, members)
    limited = all("as" in r or "unprivileged" in r or r["op"] == "approve" for r in requests)
    limited &= not handed  # which is done under its askers' limits
    for name in before.pools.keys() & after.pools.keys():
        if not shaken[name] and after.differs(before, name):
            pool = after.pools[name]
            check_no_worse(before, after, name, limited * pool.row["headroom"] * pool.cores)
    if not any(request.get("force") or request["op"] == "sync" for request in requests):
        rules = copy.copy(before)
        if handed or requests[0]["op"].startswith(("policy.", "pool.")):
            rules.policies, rules.user_policies = after.policies, after.user_policies
            rules.pools = {**before.pools, **after.pools}
        broken = Change(rules, after.promises.values(), meter).broken_rules()
        assert not broken, f"{broken} was broken"


def check_reclaimed(before, old, now, last_use):
    """It has had no lease for as long as the pool allows."""
    idle_after = old.pool.row.get("idle_after")
    assert idle_after and old.kind == "reservation" and "exempt" not in old.row, f"{old.id} is lost"
    assert instant(old.row.get("reclaim_at")) == now, f"{old.id} is reclaimed unannounced"
    assert now - max(old.start, last_use.get((old.pool.name, old.holder), 0)) >= idle_after, (
        f"{old.id} is reclaimed too soon")


def check_time_passing(before, after, last_use):
    """Nothing starts or ends between the two views. Returns how many were reclaimed."""
    now, reclaimed = after.now, 0
    assert after.promises.keys() <= before.promises.keys() | served(before, after), (
        "time made a promise")
    overdue = {name for name in before.pools if before.has_overdue(name) or after.has_overdue(name)}
    for old in before.promises.values():
        new, name = after.promises.get(old.key), old.pool.name
        if not old.to_come(now) and not (new and "overdue" in new.row):
            assert not new and not (old.kind == "lease" and old.pool.row["until_released"])
        elif moved_up(old, new, before.now):
            check_kept(before, after, old, False)
        elif not new or "reclaim_at" in old.row and old.to_come(now) != new.to_come(now):
            check_reclaimed(before, old, now, last_use)
            assert (new.to_come(now) if new else []) == old.to_come(now)[1:], "too much is taken"
            reclaimed += 1
        else:
            # A shortage stops its timer, and lasts for as long as a lease stays overdue.
            still_short = name in overdue and before.is_short(old, now - 1) and (
                instant(new.row.get("reclaim_at")) > now)
            assert instant(old.row.get("reclaim_at")) > now or still_short or any(
                "overdue" in p.row or p.kind == "lease" and p.start == now
                for p in after.of_holder(new)), f"{old.id} is not reclaimed"
            check_kept(before, after, old, name in overdue or before.is_troubled(name))
    for name in before.pools.keys() - overdue:
        assert before.is_troubled(name) or not after.is_troubled(name), "time made a conflict"
    return reclaimed
