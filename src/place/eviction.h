/* Choosing what is to leave a node so that one slot of an item fits there. Private to src/place. */
#ifndef EARMARK_PLACE_EVICTION_H
#define EARMARK_PLACE_EVICTION_H

#include "place/neighbourhood.h"

/* An item of the node that is in the way, and how many of its slots are to go. */
struct victim {
    const struct local_item *item;
    int64_t slots;
};

struct eviction {
    int64_t node;
    int64_t cost;
    GArray *victims; /* struct victim, in the node's order; those of no slots stay */
    GArray *lacks;   /* scratch */
};

void eviction_init(struct eviction *eviction);
void eviction_clear(struct eviction *eviction);

/* Plans one on the node, of items that may go at this step of the search. Returns false if it finds
 * none that costs less than `limit`. An item that offsets another may free less than is planned. */
bool eviction_plan(struct eviction *eviction, struct neighbourhood *around,
                   const struct local_item *item, int64_t step, int64_t limit);

#endif
