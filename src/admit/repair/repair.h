/* What follows from a change, or from time passing, without anyone asking for it. A pool that is
 * given must be loaded. */
#ifndef EARMARK_ADMIT_REPAIR_REPAIR_H
#define EARMARK_ADMIT_REPAIR_REPAIR_H

#include "ledger/ledger.h"

/* Ends what is over, binds cores as they arrive, moves what an overdue lease is in the way of,
 * reclaims what is idle, and extends series as the horizon moves. */
pool_advance advance_pool;

/* Call it after changing a pool's promises. Where that has freed or broken anything, in [start,
 * end), what is broken is placed or planned anew, and first-available reservations are filled.
 * Cores are then bound, and tiers set. */
void repair_after_change(struct ledger *ledger, struct pool *pool, int64_t start, int64_t end,
                         const struct cause *cause);

/* Gives the pool a witness, if it has been going by the count alone. */
void place_all_promises(struct ledger *ledger, struct pool *pool, const struct cause *cause);

/* The occurrences of the series in `details` that start after `after` and are not over, as spans of
 * `count` slots, to well beyond the horizon. Sets `expanded_until`. The caller unrefs the array. */
GArray *series_expand(struct ledger *ledger, struct details *details, int64_t after, int64_t count,
                      struct failure *failure);

/* Sets back a clock that ran ahead, as the request's only change. Promises that expired after
 * `now` are open again, under a longer name if theirs was taken, and are shown to `on_revival`. */
bool clock_reset(struct ledger *ledger, int64_t now, const struct cause *cause,
                 promise_visitor *on_revival, void *context, struct failure *failure);

/* As ledger_release_promise(), and a lease restarts its reservations' idle timers. */
struct promise_row end_promise(struct ledger *ledger, struct promise_ref part,
                               const struct cause *cause);

/* As ledger_put_pool(). Turning `until_released` off releases the leases that it alone kept. */
struct pool *record_pool(struct ledger *ledger, const struct pool_row *row,
                         const struct cause *cause);

/* Each gives the project's promises their tiers afresh, if what it owns has changed. */
void record_policy(struct ledger *ledger, const struct policy *policy, const struct cause *cause);
void record_policy_removal(struct ledger *ledger, const struct policy *policy,
                           const struct cause *cause);

#endif
