/* Keeping contracts' children in step with their plans. Private to this folder. */
#ifndef EARMARK_ADMIT_REPLAN_CHILDREN_H
#define EARMARK_ADMIT_REPLAN_CHILDREN_H

#include "contracts/planner.h"
#include "ledger/ledger.h"

/* Why a child found no nodes, and its slot. */
struct unplaced_child {
    struct placement_result result;
    struct shape slot;
};

/* Takes from the contract's children what the plan in these terms no longer has. */
void children_retract(struct ledger *ledger, struct promise_ref contract, const struct terms *terms,
                      const struct cause *cause);

/* Adds to the children what the plan has and they lack. If that finds no nodes it fails, halfway,
 * and fills `failed`. Given NULL, it goes on regardless. */
bool children_extend(struct ledger *ledger, struct promise_ref contract,
                     struct unplaced_child *failed, const struct cause *cause);

/* Gives each contract in planner_moves() its new plan, and children to match. `first`, if it is not
 * NULL, is extended before them. It may fail halfway too. */
bool children_follow(struct ledger *ledger, struct pool *pool, const GArray *moves,
                     const struct promise *first, struct unplaced_child *failed,
                     const struct cause *cause);

#endif
