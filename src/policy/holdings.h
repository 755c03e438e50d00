/* What one promise holds, as policy and metering count it.
 *
 * A curve is some measure over time, as ranges (base/ranges.h). A contract holds its plan, so its
 * children hold nothing, and nor does an outage. A first-available reservation has held its slots
 * since each arrived, and counts in full from now on. */
#ifndef EARMARK_POLICY_HOLDINGS_H
#define EARMARK_POLICY_HOLDINGS_H

#include "model/promise.h"

/* What is counted of a slot. The first are the resources, and the rest are weights. */
enum measure {
    MEASURE_CORES = RESOURCE_CORES,
    MEASURE_MEMORY = RESOURCE_MEMORY,
    MEASURE_GPUS = RESOURCE_GPUS,
    MEASURE_WEIGHT,
    MEASURE_MEMORY_WORTH, /* see shape_worth() */
    MEASURE_GPU_WORTH,
};

/* The slot is all 0 for a whole node. */
int64_t measure_slot(enum measure measure, struct shape node, struct shape slot);

/* How much of a measure goes with one core. It is not for memory or GPUs themselves. */
static inline int64_t measure_of_core(enum measure measure)
{
    return measure >= MEASURE_WEIGHT ? WEIGHT_OF_A_CORE : 1;
}

/* The measure of a resource in which it can be held to a number of cores. */
static inline enum measure measure_worth(enum resource resource)
{
    return resource == RESOURCE_CORES    ? MEASURE_CORES
           : resource == RESOURCE_MEMORY ? MEASURE_MEMORY_WORTH
                                         : MEASURE_GPU_WORTH;
}

/* A promise that is unfinished at `now`, in a pool of such nodes. */
struct held {
    const struct terms *terms;
    struct shape node;
    int64_t now;
    enum measure measure;
};

static inline struct held held_in(struct held held, enum measure measure)
{
    held.measure = measure;
    return held;
}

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
    if (terms->standing != STANDING_FIRM)
        return false;
    return terms->kind == KIND_LEASE ? terms->booked_ahead
                                     : terms_reserve(terms) && !terms_details(terms)->parent;
}

/* The starts in [start, end) that the yearly count takes, as int64_t in order: its own, or one for
 * each occurrence or window. The terms may be NULL. The caller unrefs the array. */
GArray *booked_starts(const struct terms *terms, int64_t start, int64_t end);

#endif
