/* Making room where there are parts of nodes, by the local search and then the exact step. Private
 * to src/place. */
#ifndef EARMARK_PLACE_PARTS_H
#define EARMARK_PLACE_PARTS_H

#include "place/neighbourhood.h"
#include "place/repack.h"

/* Places all the items, as struct local_item, or changes nothing. The caller charges the work. */
bool search_neighbourhood(struct neighbourhood *around, const GArray *items, enum effort effort);

/* The same for the witness's unplaced slots, in a neighbourhood of their own. */
bool solve_locally(struct witness *witness, enum effort effort);

/* The general search can also swap whole nodes, cut what is flexible and pack leases into their
 * reservations. If the unplaced slots are among many plain parts, that is slow and of no use. */
bool is_among_plain_parts(const struct witness *witness, enum effort effort);

#endif
