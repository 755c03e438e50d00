/* Placing fluid units, which may change nodes at any instant, in what the others leave. Private to
 * src/place. */
#ifndef EARMARK_PLACE_FLEXIBLE_H
#define EARMARK_PLACE_FLEXIBLE_H

#include "place/node_schedule.h"

/* Cuts each of these units, which are in no lane, into stretches that fit. A stretch goes under a
 * lease of its own holder if it can, and otherwise stays where it was for as long as it can. One
 * that fits nowhere is left pending. Gives up, with false, once lanes->work passes `most_work`. */
bool pour(struct lanes *lanes, const GArray *fluid, int64_t most_work);

#endif
