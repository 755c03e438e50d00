/* The notices that no one change causes: of what is about to happen, and of conflicts.
 *
 * `starting`, `ending` and `overdue` fall due at times that the calendar shows. Being in a
 * conflict, or about to be reclaimed, is a state: it is reviewed after each write and at each
 * instant at which time could change it, and what differs from the last review is told. */
#ifndef EARMARK_ADMIT_REPAIR_REMINDERS_H
#define EARMARK_ADMIT_REPAIR_REMINDERS_H

#include "ledger/ledger.h"

/* Call it once a write is granted, and nothing more of it will be undone. */
void notices_after_request(struct ledger *ledger, const struct cause *cause);

/* Call it when the pool's `notice` has changed. A longer one makes reminders due that were still to
 * come, and those are given at once. */
void reminders_catch_up(struct ledger *ledger, struct pool *pool, int64_t old_notice,
                        const struct cause *cause);

/* Call it before a pool is brought to that time. */
void reminders_resume(struct ledger *ledger, struct pool *pool, int64_t time);

/* Sets the time of the pool's calendar, and ends what is over. */
typedef void clock_setter(struct ledger *ledger, struct pool *pool, int64_t time);

/* Brings the pool to that time, in as many steps as its notices need. */
void reminders_pass_time(struct ledger *ledger, struct pool *pool, int64_t time,
                         clock_setter *set_clock);

/* Call it once all that time does at the pool's present instant is done. */
void reminders_review(struct ledger *ledger, struct pool *pool);

#endif
