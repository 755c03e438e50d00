/* Offers in a pool of many parts of nodes, where a trial for each guess is too slow. What fits with
 * nothing moved comes from one sweep. Moving others is tried only if the count would allow clearly
 * more, since a search gets near the count's limit only at great cost.
 *
 * The first three are as in search.h, and are given what the count and policy allow.
 */
#ifndef EARMARK_ADMIT_OFFERS_CROWDED_H
#define EARMARK_ADMIT_OFFERS_CROWDED_H

#include "admit/decide.h"

/* Whether the functions below are for this booking. */
bool booking_is_crowded(const struct booking *booking);

int64_t crowded_size(struct call *call, const struct booking *booking, int64_t at_most);
int64_t crowded_end(struct call *call, const struct booking *booking, int64_t at_most);
int64_t crowded_start(struct call *call, const struct booking *booking, int64_t from);

/* Only for a booking that no policy binds. The caller unrefs the array. */
GArray *crowded_options(struct call *call, const struct booking *booking, guint most);

#endif
