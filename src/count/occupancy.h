/* An occupancy index finds what is placed on some nodes during an interval.
 *
 * Each piece of each placement is listed once, in the smallest aligned block of 2^level nodes that
 * has all of its nodes. So a piece of 50,000 nodes costs what a piece of one does.
 *
 *     level 2   [ n0-n2 .................. ]
 *     level 1   [ n0-n1 .... ][ .......... ]
 *     level 0   [ n0 ][ n1 ]  [ n2 ][ n3 ]        each block lists its pieces by start
 *
 * A question about one node reads one block of each level in use. A lease's pieces last as long as
 * it holds its nodes.
 */
#ifndef EARMARK_COUNT_OCCUPANCY_H
#define EARMARK_COUNT_OCCUPANCY_H

#include "count/time_index.h"

/* A piece of a promise's placement. */
struct allocation {
    const struct promise *promise;
    struct piece piece;
};

/* It costs nothing until it is first asked, and then fills itself from `promises`. */
struct occupancy *occupancy_create(const struct time_index *promises);
void occupancy_destroy(struct occupancy *occupancy);

/* A promise's placement and held_until must not change between these two. */
void occupancy_add(struct occupancy *occupancy, const struct promise *promise);
void occupancy_remove(struct occupancy *occupancy, const struct promise *promise);

/* Appends, as struct allocation and in no order, each piece that has one of the nodes of `where` at
 * one of its instants. */
void occupancy_find(struct occupancy *occupancy, struct piece where, GArray *allocations);

#endif
