/* What a pool has free, as people are shown it: only what could be booked at that instant.
 *
 * The sums alone would overstate it. A node is free only with nothing on it, and a GPU is of no use
 * on a node whose cores or memory are gone. So where there are parts of nodes, this goes through
 * the placements, node by node. */
#ifndef EARMARK_COUNT_AVAILABILITY_H
#define EARMARK_COUNT_AVAILABILITY_H

#include "count/calendar.h"

/* How many slots the nodes have room for in [start, end), with everything where it is placed; as a
 * curve (base/ranges.h). A slot without cores still needs a free one on its node. */
GArray *availability_of_slots(const struct calendar *calendar, struct shape slot, int64_t start,
                              int64_t end);

/* These give struct calendar_step from `start` to `end`, of which no two in a row are alike. The
 * caller unrefs each array. */

/* A node is leased if any of it is, and otherwise reserved if any of it is. */
GArray *availability_in_nodes(const struct calendar *calendar, int64_t start, int64_t end);

/* In a resource, which is booked in such slots, each with one of it. What is neither taken nor free
 * is stranded. */
GArray *availability_in(const struct calendar *calendar, enum resource resource, struct shape slot,
                        int64_t start, int64_t end);

#endif
