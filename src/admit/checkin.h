/* Taking back what reports show to be idle. Only a report takes anything back, so nothing goes
 * because reports have stopped; and only one that comes after the warning has run its time. */
#ifndef EARMARK_ADMIT_CHECKIN_H
#define EARMARK_ADMIT_CHECKIN_H

#include "admit/call.h"
#include "base/duration.h"
#include "store/tables/checkins.h"

/* After a longer gap between reports, nothing is known of the time before it. */
#define LONGEST_SILENCE (15 * MINUTE)

struct checkin_outcome {
    int64_t idle_since; /* NEVER unless it is known to be idle on all its nodes */
    int64_t due;        /* NEVER unless it has been warned */
    bool reclaimed;
};

/* Whether reports bear on it. */
bool checkin_applies(const struct promise *promise, int64_t now);

/* Takes a report of a promise on one of its nodes, or on ALL_NODES. It may free the promise. It
 * writes to the store, except in a dry run. */
bool checkin_take(struct call *call, struct promise_ref ref, int64_t node, bool busy,
                  struct checkin_outcome *outcome);

#endif
