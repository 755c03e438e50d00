/* Finding other nodes for a promise that has lost its own, or never had enough. */
#ifndef EARMARK_PLACE_REPAIR_H
#define EARMARK_PLACE_REPAIR_H

#include "place/result.h"

/* Moves those of the promise's slots that overlap and may leave, and places those that are missing,
 * as far as it can. Returns whether the placement result has any moves. The calendar is left alone.
 */
bool place_again(const struct calendar *calendar, const struct promise *promise, enum effort effort,
                 struct placement_result *result);

#endif
