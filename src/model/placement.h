/* A placement says which nodes a promise has, and when: an array of struct piece, by start.
 *
 * The placements of a pool's promises are its witness. It proves that they can all be kept if on
 * every node, at every instant, the sum over holders of max(leased, reserved) fits. Each promise
 * has its own pieces, even a lease inside a reservation, so no release can spoil the proof.
 * A piece of a series lies within one occurrence.
 */
#ifndef EARMARK_MODEL_PLACEMENT_H
#define EARMARK_MODEL_PLACEMENT_H

#include "model/promise.h"

GArray *placement_new(void);

/* Until it is tidied, a placement that has been edited may have these, as room for others. */
static inline bool piece_is_empty(const struct piece *piece)
{
    return piece->nodes.each == 0;
}

/* Adds a piece for each of the ranges. */
void placement_add(GArray *placement, int64_t start, int64_t end, const GArray *nodes);

/* Leaves nothing on that set of nodes during [start, end), cutting pieces as need be. `terms` are
 * those that it belongs to. Returns how many pieces it looked at. */
int64_t placement_vacate(GArray *placement, const struct terms *terms, int64_t start, int64_t end,
                         const GArray *nodes);

/* Takes those slots from the pieces that start at `start` and end at `end`. */
void placement_remove(GArray *placement, int64_t start, int64_t end, const GArray *nodes);

/* Drops the pieces that are over, and joins those that can be. Any order is taken. */
void placement_tidy(GArray *placement, int64_t now);

/* The same, and each unbroken stay on a node becomes one piece. It takes time by the square of the
 * pieces, and is not for a series, whose occurrences may lie end to end. */
void placement_join(GArray *placement, int64_t now);

/* Undoes that for a clock that is set back: in each of the spans, the first pieces start with it.
 */
void placement_reach_back(GArray *placement, const GArray *spans);

/* The index of the first piece that can end after `time`. `terms` are those that it belongs to. */
guint placement_after(const GArray *placement, const struct terms *terms, int64_t time);

/* The slots on each node at that instant, which is within the promise's times. A lease has the
 * same at every instant, however overdue. The caller unrefs the ranges. */
GArray *placement_at(const GArray *placement, const struct terms *terms, int64_t time);

/* The same, of the promise's stored placement, which may be missing. */
GArray *terms_nodes_at(const struct terms *terms, int64_t time);

#endif
