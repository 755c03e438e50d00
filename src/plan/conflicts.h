/* Where a calendar is oversubscribed, and what to withdraw so that the rest can be kept. */
#ifndef EARMARK_PLAN_CONFLICTS_H
#define EARMARK_PLAN_CONFLICTS_H

#include "plan/calendar.h"

/* A maximal interval in which demand exceeds the capacity. */
struct conflict {
    int64_t start;
    int64_t end;
    int64_t short_by; /* at its worst */
};

/* Finds the first conflict from `from` on, which must not be before now. */
bool conflicts_next(const struct calendar *calendar, int64_t from, struct conflict *conflict);

/* The promises to withdraw, most junior first: newer before older, running leases last. The set is
 * minimal, in that none of them could stay. Outages are facts, and never in it. The caller unrefs
 * the array. */
GPtrArray *conflicts_to_withdraw(const struct calendar *calendar);

#endif
