/* Making room among parts of nodes. Private to src/place.
 *
 * Each step takes the heaviest pending item. It goes to a node that has room or, failing that, to
 * the one of a sample where what must leave weighs least; and that becomes pending. An item starts
 * with the weight of its size times its length, so the trouble is passed on to ever smaller items.
 * It gains weight whenever it finds no room, and can't be evicted for some steps, so that the
 * search doesn't go round in circles.
 *
 * It is seeded, and counts work, not time. More work only continues the same steps.
 */
#ifndef EARMARK_PLACE_LOCAL_SEARCH_H
#define EARMARK_PLACE_LOCAL_SEARCH_H

#include "place/neighbourhood.h"

struct search_limits {
    int64_t evictions;
    int64_t patience; /* steps without headway, times the items that are pending */
    int64_t work;     /* that around->work may reach */
};

/* Places the items, an array of struct local_item. If it can't within the limits, it
 * leaves the neighbourhood as it was, but for its count of work. */
bool local_search(struct neighbourhood *around, const GArray *items, struct search_limits limits);

#endif
