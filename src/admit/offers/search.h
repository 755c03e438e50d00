/* The nearest request that would be granted: the booking, which has been drafted, with its size,
 * end or start changed. The count gives the best there could be. Where it does not settle the
 * matter, the changed request is tried as a real one would be, so that what is offered is granted.
 */
#ifndef EARMARK_ADMIT_OFFERS_SEARCH_H
#define EARMARK_ADMIT_OFFERS_SEARCH_H

#include "admit/decide.h"

/* Only for a booking in one pool. It may be 0. */
int64_t offer_size(struct call *call, const struct booking *booking, int64_t at_most);

/* The start itself if nothing fits, and NEVER if nothing limits it before `at_most`, which may be
 * NEVER too. */
int64_t offer_end(struct call *call, const struct booking *booking, int64_t at_most);

/* From `from` on, for the same length. NEVER if there is none. */
int64_t offer_start(struct call *call, const struct booking *booking, int64_t from);

/* The trade-off of size and end, as fit_options() gives it. The caller unrefs the array. */
GArray *offer_options(struct call *call, const struct booking *booking);

/* A reservation that a new lease would be granted in if it named it, or NULL. */
const struct promise *offer_reservation(struct call *call, const struct booking *booking);

/* deadline.c: for a contract that runs once. NEVER if there is none. */
int64_t offer_deadline(struct call *call, const struct contract_change *change);
bool deadline_is_met(struct call *call, struct contract_change change, int64_t deadline);

#endif
