"""The simulation, briefly. tests/simulate.py runs it at length."""

from collections import Counter

from harness import PROGRAM
from simulation.history import live

SEEDS, STEPS = [*range(6), 2326], 120
# What the histories must have met for their passing to mean anything.
BOTH_WAYS = ["lease", "reserve", "contract", "update", "atomic", "pool.set", "on", "cores", "slots",
             "reservation", "repeat", "first_available", "users", "key", "pools", "asap",
             "waitlist"]
GRANTED = ["outage", "sync", "release", "occurrence", "flexible", "force", "policy.set",
           "preemptible", "lend"]
OTHERS = ["capacity", "nodes_taken", "no_plan", "access", "max_nodes", "quota", "priority",
          "normal", "pending", "reclaimed", "overdue", "in conflict", "drop", "restart", "verdict",
          "candidates", "offered size", "offered end", "offered start", "offered deadline",
          "offered asap", "offered waitlist", "beside loans", "moved up", "granted in its turn",
          "waited in vain", "preempted",
          *(f"told {event}" for event in ("starting", "ending", "overdue", "reclaiming",
                                          "reclaimed", "withdrawn", "changed", "broken", "mended"))]


def test_every_invariant_holds_where_features_meet(tmp_path):
    seen = sum((live(tmp_path, seed, STEPS, PROGRAM) for seed in SEEDS), Counter())
    wanted = [*OTHERS, *(f"{what} granted" for what in BOTH_WAYS + GRANTED),
              *(f"{what} refused" for what in BOTH_WAYS)]
    assert [what for what in wanted if not seen[what]] == []
