/* Clearing the nodes that a promise must have. `taken` is as in keep_nodes.h, and what is lifted is
 * listed as unplaced. Private to src/place. */
#ifndef EARMARK_PLACE_MAKE_WAY_H
#define EARMARK_PLACE_MAKE_WAY_H

#include "place/witness.h"

/* Lifts whatever may move and overlaps what is taken. */
void make_way(struct witness *witness, const GArray *taken);

/* Moves the idle slots of running reservations off what is taken, to their own leases' nodes. */
void let_yield(struct witness *witness, GArray *taken);

/* Beside a new pin or part of a node, a reservation that was to be handed over between nodes
 * (pairing.h) is to be steady again, unless it has begun. Returns whether any was lifted. */
bool undo_handovers(struct witness *witness);

/* From when reservations may be handed over: the end of the last promise beside them that is pinned
 * or of parts, the subject included. NEVER if none that has leases lasts beyond that. */
int64_t handovers_may_start(const struct witness *witness);

#endif
