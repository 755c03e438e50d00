/* The search for a place for every pending item. Private to src/place.
 *
 * Each step takes a pending item and tries three things in turn:
 *   1. a node that has room;
 *   2. clearing a node from the item's start onwards, by swapping what is in the way with a node
 *      that is empty just then (Kempe chains). With nothing pinned this can't fail while the count
 *      fits, and with pins it mostly works;
 *   3. the node where the items that it evicts weigh least. They become pending, and its own weight
 *      rises, so that what is hard to place ends up placed first.
 *
 * It is seeded, and counts work, not time. More work only continues the same steps.
 */
#ifndef EARMARK_PLACE_SEARCH_H
#define EARMARK_PLACE_SEARCH_H

#include "place/node_schedule.h"

/* Returns whether nothing is left pending, before schedules->work passes `most_work`. */
bool search_run(struct schedules *schedules, int64_t most_work);

#endif
