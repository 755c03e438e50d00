/* The fundamental question: with these drafts, could every promise of the pool be kept? */
#ifndef EARMARK_COUNT_CHECK_H
#define EARMARK_COUNT_CHECK_H

#include "count/draft.h"
#include "count/room.h"

struct feasibility {
    bool feasible;            /* demand fits in the capacity at every instant from now on */
    bool admissible;          /* the drafts, taken together, make no instant worse */
    struct shortage shortage; /* in its resource, unless feasible */
};

/* A draft with a count of 0 removes the promise that it replaces, and no two may replace one.
 * It changes nothing, and ignores headroom and placement. The cost follows the drafts, not the
 * calendar's size. */
struct feasibility check_drafts(const struct calendar *calendar, const struct draft *drafts,
                                size_t count);

/* What the drafts add to the demand for a resource from now on, as spans of amounts that are not 0.
 * The caller unrefs them. */
GArray *check_demand_changes(const struct calendar *calendar, enum resource resource,
                             const struct draft *drafts, size_t count);

#endif
