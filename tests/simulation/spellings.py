"""Other ways to ask for the same thing, which must be answered alike."""

from .view import NEVER

BOOKINGS = ("lease", "reserve")
VERDICT = ("ok", "error", "reason", "pool", "state", "start", "end", "cores", "gpus", "placement")


def without(request, *keys):
    return {key: value for key, value in request.items() if key not in keys}


def in_gpus(request, view):
    pool = view.pools.get(request.get("pool"))
    if request["op"] not in BOOKINGS or not pool or not pool.shape[2] or "reservation" in request:
        return None
    if "nodes" in request:
        return {**without(request, "nodes"), "gpus": request["nodes"] * pool.shape[2]}
    cores, memory, gpus = pool.slot(request)
    if "slots" not in request or not gpus:
        return None
    rest = without(request, "slots", "slot")
    if (cores * pool.shape[2], memory * pool.shape[2], gpus) == (*pool.shape[:2], 1):
        return pool.shape[2] > 1 and {**rest, "gpus": request["slots"], "spread": True}
    return request["slots"] == 1 and {**rest, "gpus": gpus, "cores": cores,
                                      "memory": f"{memory or cores}G"}


def by_needs(request, view):
    return (request["op"] in BOOKINGS and request.get("pool") == "named"
            and not request.keys() & {"on", "per_node", "reservation"}
            and {**without(request, "pool"), "needs": ["a100"]})


def only_part(request, view):
    parts = [p for p in view.promises.values() if p.id == request.get("id")]
    waits = any(row["id"] == request.get("id") for row in view.pending)
    return parts[0] if len(parts) == 1 and not waits else None


def by_extending(request, view):
    old = only_part(request, view)
    return (old and "end" in request and "start" not in request
            and not old.row.keys() & {"repeat", "overdue"}
            and request["end"] != "never" and old.end < request["end"] < NEVER
            and {**without(request, "end"), "extend": request["end"] - old.end})


def with_revision(request, view):
    old = only_part(request, view)
    return (old and request["op"] in ("update", "release")
            and {**request, "if_revision": old.row["revision"]})


def spellings_of(request, view):
    return [other for spell in (in_gpus, by_needs, by_extending, with_revision)
            if (other := spell(request, view))]


def verdict_of(reply):
    return [reply.get(key) for key in VERDICT[:None if reply["ok"] else 3]]
