/* The fundamental question: with these edits, could every promise of the pool be kept? */
#ifndef EARMARK_COUNT_CHECK_H
#define EARMARK_COUNT_CHECK_H

#include "count/room.h"

struct edit {
    const char *project;
    const struct promise *replaces; /* NULL for a new promise; no two edits may share one */
    struct terms terms;             /* a count of 0 removes the promise */
};

struct feasibility {
    bool feasible;            /* demand fits in the capacity at every instant from now on */
    bool admissible;          /* the edits, taken together, make no instant worse */
    struct shortage shortage; /* in its resource, unless feasible */
};

/* Changes nothing, and ignores headroom and placement. The cost follows the edits, not the
 * calendar's size. */
struct feasibility check_edits(const struct calendar *calendar, const struct edit *edits,
                               size_t count);

/* What the edits add to the demand for a resource from now on, as spans of amounts that are not 0.
 * The caller unrefs them. */
GArray *check_demand_changes(const struct calendar *calendar, enum resource resource,
                             const struct edit *edits, size_t count);

#endif
