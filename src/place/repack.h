/* From a witness to schedules, through one search, and back. Private to src/place. */
#ifndef EARMARK_PLACE_REPACK_H
#define EARMARK_PLACE_REPACK_H

#include "place/witness.h"

/* The shares of a full search's work. */
enum effort {
    EFFORT_NONE = 0, /* nothing is moved to make room, but what is in the way of a pin */
    EFFORT_BRIEF = 1,
    EFFORT_SOME = 4,
    EFFORT_FULL = 32,
};

#define HANDOVERS_ALWAYS 0
#define HANDOVERS_NEVER NEVER

/* Moves what may move until the witness's unplaced slots are placed. If it can't, the witness is
 * left alone. Whatever a smaller effort solves, a larger one solves too. `handovers_from` is as in
 * pairing.h, and may be one of these two. */
bool repack(struct witness *witness, enum effort effort, int64_t handovers_from);

#endif
