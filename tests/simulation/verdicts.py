"""What a refusal must be right about. Where it takes a search to tell, nothing is claimed."""

import getpass

from harness import utc
from placement_model import slot_asked, slot_of

from .limits import Change, rises_above
from .measures import WORTHS, measured
from .steps import id_of
from .view import NEVER, Promise, Span, size_of

COUNTED_RULES = {"max_duration", "max_nodes", "max_gpus", "quota"}
SHORTAGES = {"capacity", "headroom", "nodes_taken", "no_placement"}


def wanted(view, request):
    """The plain lease or reservation that the request is for, or None."""
    if request["op"] not in ("lease", "reserve") or request.keys() & {
            "repeat", "first_available", "per_node"} or not size_of(request):
        return None
    pool, leases = view.pools[request["pool"]], request["op"] == "lease"
    holder = request["project"]
    tied = any(policy["qos"] and key[0] == holder for key, policy in view.policies.items())
    if "reservation" in request:
        holder = view.promises[pool.name, request["reservation"]].holder
    elif not leases and tied:
        return None
    elif not leases and request.keys() & {"on", "cores", "slots", "users", "accounts", "qos"}:
        holder = id_of(request)
    row = {**request, "id": id_of(request), "kind": "lease" if leases else "reservation",
           "start": utc(request["start"]), "end": None,
           "user": request.get("as", getpass.getuser())}
    if slot_of(request) and pool.shape[1]:
        host = view.promises.get((pool.name, request.get("reservation")))
        cores, memory, gpus = slot_asked(
            request, host and min(host.slots, key=lambda slot: slot[1] / slot[0]))
        row["slot"] = {"cores": cores, "memory": f"{memory}G", "gpus": gpus}
    end = NEVER if request["end"] == "never" else request["end"]
    return Promise(row, pool, holder,
                   [Span(request["start"], end, size_of(request) * pool.slot(request)[0])])


def count_refuses(view, promise, headroom):
    return any(resource_refuses(view, promise, headroom, measure) for measure in WORTHS)


def resource_refuses(view, promise, headroom, measure):
    """What a reservation is still waiting for counts, but is no room for a new lease in it."""
    pool, before = promise.pool, measured(view.of_pool(promise.pool.name), measure)
    after = [*before, *measured([promise], measure)]

    def owed(promises, time):
        return pool.demand([p.assured for p in promises], time)

    def demand(promises, time):
        return pool.demand(before, time) + owed(promises, time) - owed(before, time)

    return (rises_above(demand, before, after, view.now, pool.capacity - headroom * pool.cores)
            or rises_above(pool.in_use, before, after, view.now, pool.capacity))


def is_honoured(view, request, lease):
    """Whether the lease is alone in one steady stretch of its reservation, and of its shape."""
    host = view.promises[lease.pool.name, request["reservation"]]
    span, own = lease.spans[0], view.of_holder(host)
    if (view.is_troubled(lease.pool.name) or lease.on or "flexible" in host.row or len(own) > 1
            or set(host.slots) != set(lease.slots)):
        return False
    return any(run.start <= span.start and span.end <= run.end and span.cores <= run.cores
               for run in host.assured.spans)


def only_shrinks(view, request):
    """Whether it is an update that asks for nothing but less."""
    given = request.keys() - {"op", "id", "pool", "as", "unprivileged", "key"}
    parts = [p for p in view.promises.values()
             if p.id == request.get("id") and request.get("pool") in (None, p.pool.name)]
    if request["op"] != "update" or len(given) != 1 or len(parts) != 1 or parts[0].windows:
        return False
    old, = parts
    if "end" in given:
        return "repeat" not in old.row and request["end"] != "never" and request["end"] <= old.end
    cores = (size_of(request) or NEVER) * old.pool.slot(old.row)[0]
    return all(cores <= span.cores for span in old.spans)


def check_free_can_be_booked(pool, unit, ask, try_out):
    """Returns whether there was anything to check."""
    forecast, = ask({"op": "forecast", "pool": pool.name, "unit": unit, "duration": 1})
    free = forecast["steps"][0]["free"]
    if free > 0:
        reply = try_out({"op": "lease", "pool": pool.name, "project": "z", unit: free,
                         "duration": 1, **({"spread": True} if unit == "gpus" else {})})
        assert reply["ok"] or "policy" in reply, f"{free} {unit} are free, but {reply}"
    return free > 0


def check_refusal(view, request, reason, meter):
    """Returns whether there was anything to check."""
    if only_shrinks(view, request):
        assert reason in ("reservations_per_year", "qos"), "a shrink is refused"
        return True
    promise = wanted(view, request)
    if not promise:
        return False
    pool, others = promise.pool, view.of_pool(promise.pool.name)
    if "reservation" in request and reason in SHORTAGES:
        assert not is_honoured(view, request, promise), "a lease within its reservation is refused"
    if reason == "headroom":
        assert count_refuses(view, promise, pool.row["headroom"]), "it is clear of the headroom"
    elif reason in SHORTAGES and not any(p.is_constrained() or "held" in p.row
                                         for p in [promise, *others]):
        assert count_refuses(view, promise, 0), "it fits"
    elif reason in COUNTED_RULES and promise.account not in meter.unsure and not any(
            p.windows and p.account == promise.account for p in others):
        change = Change(view, [*view.promises.values(), promise], meter)
        assert reason in change.broken_rules(), f"it keeps to {reason}"
    else:
        return False
    return True
