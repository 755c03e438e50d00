/* Trying every way to pack a few slots on a few nodes, which finds the tight fits that a local
 * search misses. Private to src/place.
 *
 * It fills one node at a time, and goes on to the next only if what is left fits on the rest by
 * sums. Equal slots, and nodes that nothing tells apart, are tried in one order only.
 */
#ifndef EARMARK_PLACE_EXACT_H
#define EARMARK_PLACE_EXACT_H

#include "place/neighbourhood.h"

/* As local_search(). It gives up at once unless the pool and what may move in the window are small,
 * and once around->work passes `most_work`. So a failure is no proof. */
bool exact_search(struct neighbourhood *around, const GArray *items, int64_t most_work);

#endif
