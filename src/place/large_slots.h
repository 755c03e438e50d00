/* A bound that sums of resources miss: a node has room for only one slot of over half of a
 * resource, for two of over a third, and so on, however much that leaves unused. Private to
 * src/place. */
#ifndef EARMARK_PLACE_LARGE_SLOTS_H
#define EARMARK_PLACE_LARGE_SLOTS_H

#include "place/result.h"

/* Whether that proves that the witness's unplaced slots have no place. If so, it fills the result's
 * account of the failure. */
bool proves_too_many_large(const struct witness *witness, struct placement_result *result);

#endif
