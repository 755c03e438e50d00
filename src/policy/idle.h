/* When a reservation that nobody uses is taken back. */
#ifndef EARMARK_POLICY_IDLE_H
#define EARMARK_POLICY_IDLE_H

#include "count/calendar.h"
#include "policy/policy.h"

/* Whether the rule applies to such a promise at all. */
bool idle_applies(const struct terms *terms);

/* When it would have been idle for the pool's `idle_after`, going by the leases that are in the
 * calendar: a range from then to its end, or to that of each occurrence that starts by `until` or
 * closely follows one with no break.
 * Overdue leases are taken to run until `now`. The caller unrefs the array. */
GArray *idle_forfeits(const struct calendar *calendar, const struct pool_rules *rules,
                      const struct promise *reservation, int64_t now, int64_t until);

/* When the first of those starts, or NEVER. */
int64_t idle_due(const struct calendar *calendar, const struct pool_rules *rules,
                 const struct promise *reservation, int64_t now, int64_t until);

#endif
