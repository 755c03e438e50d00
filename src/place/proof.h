/* Showing that no search could find a place. Private to src/place. Each function fills the
 * placement result's account of the failure if it returns true. */
#ifndef EARMARK_PLACE_PROOF_H
#define EARMARK_PLACE_PROOF_H

#include "place/overlaps.h"
#include "place/result.h"

/* The subject needs more slots than the nodes could ever have, or more memory or GPUs than is left.
 */
bool proves_capacity(const struct witness *witness, struct placement_result *result);

/* The obstacles leave too few nodes for one of the witness's unplaced slots. */
bool proves_unplaced_blocked(const struct witness *witness, enum obstacle_filter obstacles,
                             struct placement_result *result);

/* A pinned promise that the subject has displaced has too few of its nodes left. */
bool proves_displaced_stuck(const struct witness *witness, struct placement_result *result);

/* Something that can't move is on the nodes that the subject has `taken`. */
bool proves_nodes_taken(const struct witness *witness, const GArray *taken,
                        struct placement_result *result);

#endif
