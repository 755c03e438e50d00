/* What one promise holds, as policy and metering count it.
 *
 * A curve is cores over time, as ranges (base/ranges.h). A contract holds its plan, so its children
 * hold nothing, and nor does an outage. A first-available reservation has held its slots since each
 * arrived, and counts in full from now on. */
#ifndef EARMARK_POLICY_HOLDINGS_H
#define EARMARK_POLICY_HOLDINGS_H

#include "model/promise.h"

/* A promise that is unfinished at `now`, in a pool whose nodes have so many cores. */
struct held {
    const struct terms *terms;
    int64_t node_cores;
    int64_t now;
};

/* Appends what it holds in [start, end), times `factor`, as runs for ranges_tidy(). */
void held_append(struct held held, int64_t start, int64_t end, int64_t factor, GArray *runs);

/* The same, as a curve. The terms may be NULL. The caller unrefs it. */
GArray *held_curve(struct held held, int64_t start, int64_t end);

/* What it holds from now on that a promise on the other terms would not. Either terms may be NULL.
 */
GArray *held_beyond(struct held held, const struct terms *other);

/* The longest that it runs, of what isn't over: the whole of a lease or reservation, one window of
 * a contract, or occurrences that follow without a break. Its count is 0. */
struct span held_longest(struct held held);

/* Whether it counts as a reservation for approval, the yearly count and the public share. */
static inline bool terms_booked(const struct terms *terms)
{
    return terms->kind == KIND_LEASE ? terms->booked_ahead
                                     : terms_reserve(terms) && !terms_details(terms)->parent;
}

/* The starts in [start, end) that the yearly count takes, as int64_t in order: its own, or one for
 * each occurrence or window. The terms may be NULL. The caller unrefs the array. */
GArray *booked_starts(const struct terms *terms, int64_t start, int64_t end);

#endif
