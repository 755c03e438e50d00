/* Whether one pool can grant a proposal, and recording it. */
#ifndef EARMARK_API_BOOKING_DECISION_H
#define EARMARK_API_BOOKING_DECISION_H

#include "api/booking/proposal.h"

/* Whether a shortage refuses the proposal, short of force. */
bool part_is_enforced(const struct booking_part *proposal);

/* Whether the count fitting is not enough to tell that it would be granted. */
bool part_needs_trial(const struct booking_part *proposal);

/* Fills the proposal's placement result: with its place, or with what is in its way. Whatever a
 * smaller effort grants, a larger one does too. It changes nothing, except that to grant it
 * contracts may be moved. */
bool try_fit(struct call *call, struct booking_part *proposal, enum effort effort);

/* The same, for a proposal that has no placement result yet and whose count is known to fit. */
bool try_place(struct call *call, struct booking_part *proposal, enum effort effort);

/* Records the proposal as decided or, if it was not granted, regardless. A new one takes the name.
 */
struct promise_ref apply_part(struct call *call, struct booking_part *proposal, const char *name);

#endif
