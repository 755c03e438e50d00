/* Clearing the nodes that a promise must have. `taken` is as in keep_nodes.h, and what is lifted is
 * listed as unplaced. Private to src/place. */
#ifndef EARMARK_PLACE_MAKE_WAY_H
#define EARMARK_PLACE_MAKE_WAY_H

#include "place/witness.h"

/* Lifts whatever may move and overlaps what is taken. */
void make_way(struct witness *witness, const GArray *taken);

/* Moves the idle slots of running reservations off what is taken, to their own leases' nodes. */
void let_yield(struct witness *witness, GArray *taken);

/* A reservation that was handed over between nodes (pairing.h) relies on there being no pins.
 * Before one is made beside it, it has to be steady again. */
void undo_handovers(struct witness *witness);

/* When the last promise that is pinned or of parts is over, the subject included. From then on,
 * reservations may be handed over again. NEVER if none that has leases lasts beyond that. */
int64_t handovers_may_start(const struct witness *witness);

/* Whether some reservation changes nodes while the promise is in force. */
bool hands_over_during(const struct witness *witness, const struct promise *promise);

#endif
