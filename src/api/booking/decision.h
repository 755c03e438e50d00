/* Whether one pool can grant a proposal, and recording it. */
#ifndef EARMARK_API_BOOKING_DECISION_H
#define EARMARK_API_BOOKING_DECISION_H

#include "api/booking/proposal.h"

/* Whether a shortage refuses the proposal, short of force. */
bool proposal_is_enforced(const struct proposal *proposal);

/* Whether the count fitting is not enough to tell that it would be granted. */
bool proposal_needs_trial(const struct proposal *proposal);

/* Fills the proposal's arrangement: with its place, or with what is in its way. Whatever a smaller
 * effort grants, a larger one does too. It changes nothing, except that to grant it contracts may
 * be moved. */
bool decide(struct call *call, struct proposal *proposal, enum effort effort);

/* The same, for a proposal that has no arrangement yet and whose count is known to fit. */
bool decide_place(struct call *call, struct proposal *proposal, enum effort effort);

/* Records the proposal as decided or, if it was not granted, regardless. A new one takes the name.
 */
struct part enact(struct call *call, struct proposal *proposal, const char *name);

#endif
