/* Placing flexible items, which may change nodes at any instant, in what the others leave. Private
 * to src/place. */
#ifndef EARMARK_PLACE_FLEXIBLE_H
#define EARMARK_PLACE_FLEXIBLE_H

#include "place/node_schedule.h"

/* Cuts each of these items, which are in no schedule, into stretches that fit. A stretch goes under
 * a lease of its own holder if it can, and otherwise stays where it was for as long as it can. One
 * that fits nowhere is left pending. Gives up, with false, once schedules->work passes `most_work`.
 */
bool flexible_place(struct schedules *schedules, const GArray *flexible, int64_t most_work);

#endif
