"""The last request of a history changes what its nodes are, or which pool they are in. The other
checks can't follow a promise through that, so these ask only that all is kept and adds up."""

from placement_model import hostlist, hosts

QUESTIONS = [{"op": "list"}, {"op": "conflicts"}, {"op": "usage"}, {"op": "verify"}]


def reshaping(random, pool):
    nodes = random.sample(sorted(pool.hosts), random.randint(1, max(1, len(pool.hosts) - 1)))
    split = {"op": "pool.split", "on": hostlist(nodes), "into": "other"}
    change = random.choice([{"cores": random.choice([2, 8])}, {"gpus": random.randint(0, 4)},
                            {"memory": random.choice(["2G", "8G"])}])
    return {"pool": pool.name, **random.choice([split, {"op": "pool.set", **change}])}


def firm(listed):
    return {row["id"] for row in listed["promises"]
            if row["kind"] != "outage" and "preemptible" not in row and "overdue" not in row}


def running(listed):
    """What each running lease has: its nodes, and its IDs on each."""
    found = {}
    for row in listed["promises"]:
        if row["kind"] == "lease" and row["state"] == "active" and "placement" in row:
            held = found.setdefault(row["id"], set())
            held.update(hosts(row["placement"]))
            held.update((key, *ids) for key in ("core_ids", "gpu_ids")
                        for ids in row.get(key, {}).items())
    return found


def waiting(listed):
    return {row["id"] for row in listed["promises"] if row["state"] == "waiting"}


def exposed_loans(listed):
    """An outage that names no nodes stays in its pool, where it may come to need a loan's."""
    short = {row["pool"] for row in listed["promises"]
             if row["kind"] == "outage" and row["state"] == "active" and "on" not in row}
    return {row["id"] for row in listed["promises"]
            if "preemptible" in row and row["pool"] in short}


def check_split(before, after):
    is_ = running(after)
    for name, held in running(before).items():
        assert is_.get(name) == held or name in exposed_loans(before) - is_.keys(), (
            f"{name} had {held}, and has {is_.get(name)}")
    for name in waiting(before):
        was, now = ([row["pool"] for row in listed["promises"] if row["id"] == name]
                    for listed in (before, after))
        assert len(now) == len(was), f"{name} was waiting in {was}, and is now in {now}"


def check_reshaped(before, after, request, advisory):
    """Each is the replies to the questions."""
    assert firm(before[0]) <= firm(after[0]), f"{firm(before[0]) - firm(after[0])} are lost"
    assert (advisory or request["op"] == "pool.split" or before[1]["conflicts"]
            or not after[1]["conflicts"]), "a conflict was made"
    if request["op"] == "pool.split":
        check_split(before[0], after[0])
    was, is_ = ({row["project"]: (row["used"], row["charged"]) for row in replies[2]["projects"]}
                for replies in (before, after))
    assert was == is_, f"the past has changed: {was} {is_}"
