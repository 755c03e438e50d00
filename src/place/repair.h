/* Finding other nodes for a promise that has lost its own, or never had enough. */
#ifndef EARMARK_PLACE_REPAIR_H
#define EARMARK_PLACE_REPAIR_H

#include "place/result.h"

/* Moves those of the promise's slots that overlap and may leave, and places those that are missing,
 * as far as it can. Returns whether the placement result has any moves. The calendar is left alone.
 */
bool place_again(const struct calendar *calendar, const struct promise *promise, enum effort effort,
                 struct placement_result *result);

/* A request to have a promise's slots elsewhere. */
struct relocation {
    int64_t start;           /* of those that are to move */
    const GArray *from, *to; /* sets of nodes */
};

/* Moves as many of those as may move and fit there, within the promise's pin, and nothing else.
 * Returns where they went, which the caller unrefs. The calendar is left alone. */
GArray *place_elsewhere(const struct calendar *calendar, const struct promise *promise,
                        struct relocation relocation, struct placement_result *result);

/* repair_parts.c */

/* Whether so many of these are parts of nodes that place_parts_again() is to be used. */
bool are_many_parts(const GPtrArray *promises);

/* As place_again() for each of the promises that is of parts, in order, but much quicker. They
 * share the work that `effort` allows, after which only free nodes are tried. */
void place_parts_again(const struct calendar *calendar, const GPtrArray *promises,
                       enum effort effort, struct placement_result *result);

/* The search of place_again() for up to `most` of the promises that are of parts, in order, with
 * the nodes read only once. Returns false, with no moves, if they call for the general search. */
bool search_for_parts(const struct calendar *calendar, const GPtrArray *promises, guint most,
                      enum effort effort, struct placement_result *result);

#endif
