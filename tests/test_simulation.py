"""The simulation, briefly. tests/simulate.py runs it at length."""

from collections import Counter

import pytest

from harness import PROGRAM
from openapi import checker_for
from simulation.history import live

SEEDS, STEPS = [1, 1187, 1468, 2326, 2440, 2541], 120
# Histories that reach meetings of features which few others do.
RARE_MEETINGS = [1478, 1500, 2481, 3065, 3076, 3157, 3312, 3642, 3722, 3801, 4380, 4625,
                 5101, 5104, 5204, 5227, 5283, 3056, 3467, 3644, 3884, 4080,
                 6112]
# What the histories must have met for their passing to mean anything.
BOTH_WAYS = ["lease", "reserve", "contract", "update", "atomic", "pool.set", "on", "cores", "slots",
             "reservation", "repeat", "first_available", "users", "key", "pools", "asap",
             "waitlist", "gpus", "spread", "needs", "except", "if_revision"]
GRANTED = ["outage", "sync", "release", "occurrence", "flexible", "force", "policy.set",
           "preemptible", "lend", "each_user", "leads", "extend"]
OTHERS = ["capacity", "nodes_taken", "no_plan", "access", "max_nodes", "quota", "priority",
          "normal", "pending", "reclaimed", "overdue", "in conflict", "drop", "restart", "verdict",
          "candidates", "offered size", "offered end", "offered start", "offered deadline",
          "offered asap", "offered waitlist", "beside loans", "moved up", "granted in its turn",
          "waited in vain", "preempted", "free", "max_gpus", "max_booked",
          *(f"told {event}" for event in ("starting", "ending", "overdue", "reclaiming",
                                          "reclaimed", "withdrawn", "changed", "broken", "mended"))]


def test_every_invariant_holds_where_features_meet(tmp_path):
    checker = checker_for(PROGRAM)
    seen = sum((live(tmp_path, seed, STEPS, PROGRAM, checker) for seed in SEEDS), Counter())
    wanted = [*OTHERS, *(f"{what} granted" for what in BOTH_WAYS + GRANTED),
              *(f"{what} refused" for what in BOTH_WAYS)]
    assert [what for what in wanted if not seen[what]] == []


@pytest.mark.exhaustive
@pytest.mark.parametrize("seed", RARE_MEETINGS)
def test_every_invariant_holds_in_rare_meetings(seed, tmp_path):
    assert live(tmp_path, seed, 150, PROGRAM)["steps"] == 150
