/* What the files of this folder share. */
#ifndef EARMARK_ADMIT_REPAIR_PRIVATE_H
#define EARMARK_ADMIT_REPAIR_PRIVATE_H

#include "admit/limits/limits.h"
#include "admit/repair/repair.h"
#include "ledger/journal.h"

/* Finds other nodes, where it can, for what has lost its own in [start, end). */
void repair_placements(struct ledger *ledger, struct pool *pool, int64_t start, int64_t end,
                       enum effort effort, const struct cause *cause);

/* Gives IDs to the cores that have arrived. */
void bind_core_ids(struct ledger *ledger, struct pool *pool, const struct cause *cause);

/* As advance_pool(), to an earlier time that becomes the ledger's, and without reclaiming or
 * extending. */
void advance_pool_to(struct ledger *ledger, struct pool *pool, int64_t time);

/* reclaim.c: ends each reservation of these pools that has been idle too long by `now`, when that
 * fell due, and hands on its share at that instant. */
void reclaim_idle(struct ledger *ledger, const GPtrArray *pools, int64_t now);

/* reclaim.c: restarts the idle timers of the reservations that a finished lease was in. */
void reclaim_note_use(struct ledger *ledger, struct pool *pool, const struct promise_row *lease,
                      const struct cause *cause);

/* tiers.c: sets the tiers that the journal's latest effects bear on, or all of a project's. */
void tiers_update(struct ledger *ledger, const struct cause *cause);
void tiers_update_project(struct ledger *ledger, const char *project, const struct cause *cause);

/* tiers.c: follows what has been reclaimed since `mark`, or handed on from that. */
void tiers_after_reclaiming(struct ledger *ledger, size_t mark);

/* tiers.c: whether freeing some of the promise's share could give another priority. */
bool tiers_may_promote(struct ledger *ledger, struct promise_ref part);

/* shortages.c: notes in each reservation what outages leave it short of from now on. */
void note_shortages(struct ledger *ledger, struct pool *pool, const struct cause *cause);

/* renewal.c: gives each series the occurrences that the horizon has come near. */
void series_renew(struct ledger *ledger, struct pool *pool);

/* advance.c: whether time alone can move a promise by `now`. */
bool time_may_move(const struct calendar *calendar, int64_t now);

#endif
