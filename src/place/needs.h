/* Which of a promise's slots have lost their place and may leave it, or never had one. Private to
 * src/place. */
#ifndef EARMARK_PLACE_NEEDS_H
#define EARMARK_PLACE_NEEDS_H

#include "place/witness.h"

/* Slots that need another place, and the allocation that they leave if they get one. */
struct need {
    struct unplaced unplaced;
    struct allocation allocation;
    GArray *leaving; /* NULL for slots that are missing */
};

/* As struct need. Some may be of no slots. The caller unrefs the array. */
GArray *needs_of(const struct witness *witness, const struct promise *promise);

/* Takes up to `slots` of the need off the nodes that it is leaving. */
void need_leave(struct witness *witness, struct need *need, int64_t slots);

/* Whether the pool is never oversubscribed while they need a place. If it is, a search is futile.
 */
bool count_allows(const struct calendar *calendar, const struct unplaced *unplaced);

#endif
