/* Making room in a large pool, where a search node by node is slow. Private to src/place.
 *
 * Slots are placed in order of start. A promise that finds too few free nodes takes those that are
 * free when it starts, from what starts later and may move, which is then wanted in its turn.
 * Without pins that is the sweep that colours an interval graph, but it touches only what it must,
 * and works on whole runs of nodes.
 */
#ifndef EARMARK_PLACE_SWEEP_H
#define EARMARK_PLACE_SWEEP_H

#include "place/witness.h"

/* Returns whether all the witness's unplaced slots got a place, within so many steps. If not, the
 * witness is left alone. */
bool sweep_place(struct witness *witness, int64_t most_steps);

#endif
