/* Where a witness does not hold. */
#ifndef EARMARK_PLACE_OVERLAPS_H
#define EARMARK_PLACE_OVERLAPS_H

#include "place/greedy.h"

/* During the piece `where`, a promise's nodes can't hold all that is put on them. */
struct overlap {
    struct allocation own;
    struct allocation other; /* its promise is NULL if the nodes are not in the pool at all */
    struct piece where;
};

GArray *overlaps_new(void);

/* Appends the overlaps of an allocation that is on the witness, or of some part of one. */
void overlaps_find(const struct witness *witness, const struct allocation *allocation,
                   enum obstacle_filter obstacles, GArray *overlaps);

/* All the overlaps of the promise in [start, end). The caller unrefs the array. */
GArray *overlaps_of(const struct witness *witness, const struct promise *promise, int64_t start,
                    int64_t end);

/* The slots that the promise has no nodes for, from now on, as struct unplaced. The caller unrefs
 * it.
 */
GArray *placement_missing(const struct witness *witness, const struct promise *promise);

/* Whether the promise has all its slots, and each to itself. */
bool placement_holds(const struct calendar *calendar, const struct promise *promise);

/* Every overlap or missing slot involves one of these promises: those marked as broken and the
 * overdue, oldest first. The caller unrefs the array. */
GPtrArray *placement_suspects(const struct calendar *calendar);

/* Those of the suspects, and of all that they overlap, that have slots in [start, end), oldest
 * first. The caller unrefs the array. */
GPtrArray *placement_troubled(const struct calendar *calendar, const GPtrArray *suspects,
                              int64_t start, int64_t end);

#endif
