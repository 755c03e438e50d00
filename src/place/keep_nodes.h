/* What a new or changed promise keeps of its place, and what it still needs. Private to src/place.
 */
#ifndef EARMARK_PLACE_KEEP_NODES_H
#define EARMARK_PLACE_KEEP_NODES_H

#include "place/witness.h"

/* Gives the witness's subject the pieces that it keeps from the promise that it replaces, and lists
 * as unplaced the slots that may go anywhere. Slots that must go on certain nodes are put there,
 * whatever is in the way, and are listed in `taken` as struct allocation. A promise that shrinks
 * keeps its busy nodes, and needs nothing. Slots that lacked a place before are not asked for now.
 */
void keep_nodes(struct witness *witness, GArray *taken);

/* How many slots like the promise's its holder has of the other kind, on each node, summed over
 * [start, end). The caller unrefs them. */
GArray *busy_slots(const struct witness *witness, const struct promise *promise, int64_t start,
                   int64_t end);

#endif
