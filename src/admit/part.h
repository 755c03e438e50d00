/* Whether one pool can grant its part of a booking, and recording it. */
#ifndef EARMARK_ADMIT_PART_H
#define EARMARK_ADMIT_PART_H

#include "admit/draft/draft.h"

/* Whether a shortage refuses the part, short of force. */
bool part_is_enforced(const struct booking_part *part);

/* Whether the count fitting is not enough to tell that it would be granted. */
bool part_needs_trial(const struct booking_part *part);

/* Until calendar_suppose_overdue_go(), the overdue leases that are in its way never end. */
void part_suppose_overdue_stay(const struct booking_part *part);

/* Fills the part's placement result: with its place, or with what is in its way. Whatever a
 * smaller effort grants, a larger one does too. It changes nothing, except that to grant it
 * contracts may be moved. */
bool try_fit(struct call *call, struct booking_part *part, enum effort effort);

/* The same, for a part that has no placement result yet and whose count is known to fit. */
bool try_place(struct call *call, struct booking_part *part, enum effort effort);

/* Records the part as decided or, if it was not granted, regardless. A new one takes the name.
 */
struct promise_ref apply_part(struct call *call, struct booking_part *part, const char *name);

/* What is in the way of a part that did not fit. */
void part_explain(const struct call *call, const struct booking_part *part,
                  struct shortfall *shortfall);

#endif
