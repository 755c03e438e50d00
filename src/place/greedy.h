/* Finding nodes for some slots without moving anything. Private to src/place.
 *
 * It prefers what the holder has already, then nodes that are partly taken, and then the lowest
 * numbers. The cost follows the pieces that overlap the slots, not the number of their nodes.
 */
#ifndef EARMARK_PLACE_GREEDY_H
#define EARMARK_PLACE_GREEDY_H

#include "place/witness.h"

/* Which of the pieces on the witness are in the way. */
enum obstacle_filter {
    OBSTACLES_ALL,
    OBSTACLES_UNMOVABLE,
    OBSTACLES_UNYIELDING, /* the same, less those that allocation_yields() */
    OBSTACLES_IN_USE,     /* leases and named outages */
    OBSTACLES_IN_USE_UNMOVABLE,
};

bool is_obstacle(const struct allocation *allocation, enum obstacle_filter obstacles, int64_t now);

/* The slots to put on each node: as many as fit, up to those wanted. The caller unrefs them. */
GArray *greedy_find(const struct witness *witness, const struct unplaced *unplaced,
                    enum obstacle_filter obstacles);

/* The same, as if what may move and starts after `time` were not there. */
GArray *greedy_find_before(const struct witness *witness, const struct unplaced *unplaced,
                           int64_t time);

/* Places what it can of each of the witness's unplaced slots, and leaves the rest there. Returns
 * whether that was everything. */
bool greedy_fill(struct witness *witness, enum obstacle_filter obstacles);

#endif
