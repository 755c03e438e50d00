/* The first witness of a pool that has so far only been counted. */
#ifndef EARMARK_PLACE_INITIAL_H
#define EARMARK_PLACE_INITIAL_H

#include "place/result.h"

/* Gives, as moves by start, a place to the promises of a calendar that has no placement and nothing
 * but whole nodes without pins. It takes one sweep through time, so it leaves out the few for which
 * another would have to move, and those that the pool is too small for. */
void place_initially(const struct calendar *calendar, struct placement_result *result);

#endif
