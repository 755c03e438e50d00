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

/* due.c: reclaims what has been idle too long by `until`, and hands on the room that this or time
 * alone makes, each at the instant that it fell due. */
void do_what_is_due(struct ledger *ledger, const GPtrArray *pools, int64_t until);

/* reclaim.c: takes all that an idle reservation forfeits by `until` at once, since changing a
 * series takes time by its length. */
void reclaim(struct ledger *ledger, struct promise_ref part, int64_t until);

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

/* advance.c: whether it can end a shortage, as when a lease starts on a node that is to go down and
 * so no longer wants another's. */
bool shortage_may_end(const struct calendar *calendar);

/* advance.c: the set of the instants in (since, until] at which a promise, or a piece of one,
 * starts or ends. */
GArray *edges_between(const struct calendar *calendar, int64_t since, int64_t until);

/* advance.c: the instant after which time is still to be gone through. */
int64_t passed_until(struct ledger *ledger, const struct pool *pool, int64_t now);

/* advance.c: the later of `time` and the pool's last stored change, unless that is after `now`. No
 * earlier instant may be gone through again: what has ended since is no longer in the calendar, and
 * its nodes would seem to have been free. */
int64_t after_last_change(struct ledger *ledger, const struct pool *pool, int64_t time,
                          int64_t now);

#endif
