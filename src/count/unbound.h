/* Where the IDs that promises of parts hold (place/core_ids.h) may be out of date: which promises
 * have changed or reached an edge of one of their pieces, and which nodes have had IDs freed. */
#ifndef EARMARK_COUNT_UNBOUND_H
#define EARMARK_COUNT_UNBOUND_H

#include "model/promise.h"

/* All zeroes stands for everything, and costs nothing to keep up. */
struct unbound {
    GSequence *queue;    /* of each promise of parts, when it next needs a look */
    GHashTable *entries; /* by promise, its place in the queue */
    GArray *freed;       /* runs of core IDs, in any order */
    int64_t taken_at;
};

/* Goes back to all zeroes. */
void unbound_clear(struct unbound *unbound);

/* A promise of parts enters the calendar or, with a sign of -1, leaves it. */
void unbound_note(struct unbound *unbound, const struct promise *promise, int sign);

/* Appends the promises that need a look at `now`, and returns the set of core IDs that were freed,
 * both since it was last called. `partial` is the set of all promises of parts. */
GArray *unbound_take(struct unbound *unbound, GHashTable *partial, int64_t now, GPtrArray *due);

#endif
