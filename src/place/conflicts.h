/* Where a calendar's promises can't all be kept, and what to withdraw so that the rest can. */
#ifndef EARMARK_PLACE_CONFLICTS_H
#define EARMARK_PLACE_CONFLICTS_H

#include "count/calendar.h"

/* A maximal interval in which more is owed than the pool has, or in which the witness fails. */
struct conflict {
    int64_t start;
    int64_t end;
    int64_t short_by; /* of the resource, at its worst */
    /* Where only the witness fails, those concerned; else NULL, for all that are in force. */
    GPtrArray *with;
    enum resource resource;
};

/* Those that touch [start, end), which must not begin before now, in order. The caller unrefs the
 * array. */
GArray *conflicts_find(const struct calendar *calendar, int64_t start, int64_t end);

/* Those concerned: all that hold anything then, unless it is a clash of places. The caller unrefs
 * the array. */
GPtrArray *conflict_promises(const struct calendar *calendar, const struct conflict *conflict);

/* Whether the promise, or a child of it, is one of those concerned. */
bool conflict_involves(const struct calendar *calendar, const struct conflict *conflict,
                       const struct promise *promise);

/* The promises to withdraw, most junior first: overdue leases, then newer before older, running
 * leases last. The set is minimal, in that none of them could stay. Outages are facts, and never in
 * it. The caller unrefs the array. */
GPtrArray *conflicts_to_withdraw(const struct calendar *calendar);

#endif
