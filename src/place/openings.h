/* Where slots would fit with nothing moved, for any times and size, from one sweep of the nodes.
 *
 * An opening is so many slots of one node that are free throughout an interval that can't be made
 * longer. What fits during an interval is the sum of the openings that contain it.
 *
 *     3 slots free        [--c--)
 *     2                [----b-------)
 *     1             [-------a-----------)
 *
 * Each function is about slots like the draft's, as if what it replaces were not there, and knows
 * nothing of the count.
 */
#ifndef EARMARK_PLACE_OPENINGS_H
#define EARMARK_PLACE_OPENINGS_H

#include "count/fit.h"
#include "place/place.h"

/* Whether the pool has so many parts of nodes that offers must come from here, and not by trial. */
bool openings_are_needed(const struct calendar *calendar);

/* The trade-off of size and end from the draft's start, as fit_options() gives it, but up to `end`.
 * The caller unrefs the array. */
GArray *openings_options(const struct draft *draft, int64_t end);

/* As runs of time from the draft's start on, how many slots are free from then until its end. The
 * caller unrefs them. */
GArray *openings_lasting(const struct draft *draft);

/* The earliest start from `from` on for the draft's count and `length`, which may be NEVER. NEVER
 * if there is none up to `latest`. */
int64_t openings_start(const struct draft *draft, int64_t from, int64_t length, int64_t latest);

#endif
