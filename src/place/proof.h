/* Showing that no search could find a place. Private to src/plan. Each function fills the
 * arrangement's account of the failure if it returns true. */
#ifndef EARMARK_PLACE_PROOF_H
#define EARMARK_PLACE_PROOF_H

#include "place/overlaps.h"
#include "place/result.h"

/* The subject needs more slots than the nodes could ever have, or more memory or GPUs than is left.
 */
bool proves_capacity(const struct board *board, struct arrangement *arrangement);

/* The obstacles leave too few nodes for one of the board's wants. */
bool proves_wants_blocked(const struct board *board, enum obstacles obstacles,
                          struct arrangement *arrangement);

/* A pinned promise that the subject has displaced has too few of its nodes left. */
bool proves_displaced_stuck(const struct board *board, struct arrangement *arrangement);

/* Something that can't move is on the nodes that the subject has `taken`. */
bool proves_nodes_taken(const struct board *board, const GArray *taken,
                        struct arrangement *arrangement);

#endif
