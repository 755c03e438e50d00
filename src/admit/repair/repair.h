/* What follows from a change, or from time passing, without anyone asking for it. Private to
 * src/ledger. */
#ifndef EARMARK_ADMIT_REPAIR_REPAIR_H
#define EARMARK_ADMIT_REPAIR_REPAIR_H

#include "ledger/journal.h"

/* The action of an effect that takes back an idle reservation. */
#define RECLAIMING "reclaim"

/* Finds other nodes, where it can, for what has lost its own in [start, end). */
void repair_placements(struct ledger *ledger, struct pool *pool, int64_t start, int64_t end,
                       enum effort effort, const struct cause *cause);

/* Gives IDs to the cores that have arrived. */
void bind_core_ids(struct ledger *ledger, struct pool *pool, const struct cause *cause);

/* passing.c: brings a loaded pool up to the request's time: ends what is over, binds cores as they
 * arrive, moves what an overdue lease is in the way of, and extends series as the horizon moves. */
void advance_pool(struct ledger *ledger, struct pool *pool);

/* The same, to an earlier time that becomes the ledger's, and without reclaiming or extending. */
void advance_pool_to(struct ledger *ledger, struct pool *pool, int64_t time);

/* reclaim.c: ends each reservation that has been idle too long by `now`, when that fell due. */
void reclaim_idle(struct ledger *ledger, struct pool *pool, int64_t now);

/* reclaim.c: restarts the idle timers of the reservations that a finished lease was in. */
void reclaim_note_use(struct ledger *ledger, struct pool *pool, const struct promise_row *lease,
                      const struct cause *cause);

/* tiering.c: sets the tiers that the journal's latest effects bear on, or all of a project's. */
void tiers_update(struct ledger *ledger, const struct cause *cause);
void tiers_update_project(struct ledger *ledger, const char *project, const struct cause *cause);

/* tiering.c: gives priority to what fits in the shares that reclaiming has freed since `mark`. It
 * may load other pools, so this one must be up to date. */
void tiers_promote(struct ledger *ledger, size_t mark);

/* uncover.c: marks as booked ahead the leases that an effect has left outside their reservation. */
void mark_uncovered_leases(struct ledger *ledger, const struct effect *effect);

/* renewal.c: gives each series the occurrences that the horizon has come near. */
void series_renew(struct ledger *ledger, struct pool *pool);

/* replanning.c: moves the contracts that are in a conflict out of it, where it can. */
void replan_out_of_conflicts(struct ledger *ledger, struct pool *pool, const struct cause *cause);

#endif
