/* Finding nodes for a new or changed promise. Nothing here changes the calendar, and the same
 * calendar and draft always give the same answer. */
#ifndef EARMARK_PLACE_PLACE_H
#define EARMARK_PLACE_PLACE_H

#include "count/draft.h"
#include "place/result.h"

/* Whether the pool has a witness, or must have one to take these terms. */
bool place_needed(const struct calendar *calendar, const struct terms *terms);

/* Whether a place exists exactly when the count fits: with whole nodes, and nothing pinned. */
bool place_assured(const struct calendar *calendar, const struct terms *terms);

/* Finds a place that leaves no other promise worse off. Call it only if the count fits. */
bool place(const struct draft *draft, enum effort effort, struct placement_result *result);

/* Whether it is proved, at little cost, that there is no place. */
bool place_refuted(const struct draft *draft);

/* For facts and force. The draft gets the nodes that it names, whatever is on them, and of the rest
 * what is free or, for a lease, only reserved or, for a running one, only booked. Nothing is moved.
 */
void place_regardless(const struct draft *draft, struct placement_result *result);

/* The nodes that the draft, which has this placement result, could be pinned to in any combination.
 */
GArray *place_candidates(const struct draft *draft, const struct placement_result *result);

#endif
