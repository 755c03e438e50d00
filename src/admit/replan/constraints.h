/* What the plans that were tried for a contract have shown, and how that steers the next. Private
 * to this folder. */
#ifndef EARMARK_ADMIT_REPLAN_CONSTRAINTS_H
#define EARMARK_ADMIT_REPLAN_CONSTRAINTS_H

#include "admit/replan/contracts.h"
#include "contracts/planner.h"

struct replan_constraints {
    bool overdue_stay; /* overdue leases are taken never to end */
    /* From plans that found no nodes: */
    GArray *avoided;     /* struct span: cores that the count has, and it can't have */
    struct shape packed; /* for planner_pack(), until that gives no plan; or all 0 */
    bool tried_packing;
    /* From plans that broke a limit: */
    GArray *confined;      /* struct span: the most cores that it may have then */
    struct details *steer; /* the contract as the planner is to take it, or NULL */
    bool knows_allowance;
    bool holds_limited; /* contracts that have limits of their own stay where they are */
};

/* Keeps the contracts that have limits from moving. */
void hold_limited_contracts(struct ledger *ledger, struct pool *pool, struct planner *planner);

/* Whether the planner's moves keep to the limits, together with `own` if that is not NULL. */
bool moves_keep_limits(struct ledger *ledger, struct pool *pool, const GArray *moves,
                       const struct usage_change *own, struct violation *violation);

/* How long the contract whose move broke a limit might wait, so as to keep to it. Its `contract` is
 * NULL if waiting can't help. */
struct delay delay_for_limit(const struct ledger *ledger, const struct pool *pool,
                             const GArray *moves, const struct violation *violation);

/* Learns from a plan that broke a limit. Returns whether another is worth trying. */
bool constrain_by_limit(struct ledger *ledger, struct replan_constraints *constraints,
                        struct planner *planner, const struct usage_change *own,
                        const struct violation *violation);

#endif
