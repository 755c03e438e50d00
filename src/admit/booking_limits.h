/* Holding a booking to the limits of policy. */
#ifndef EARMARK_ADMIT_BOOKING_LIMITS_H
#define EARMARK_ADMIT_BOOKING_LIMITS_H

#include "admit/draft/draft.h"
#include "admit/limits/limits.h"

/* Whether any policy binds the booking, which has been drafted. */
bool booking_is_limited(const struct call *call, const struct booking *booking);

/* If not, the violation's index is that of a part. */
bool booking_keeps_limits(const struct call *call, const struct booking *booking,
                          struct violation *violation);

/* As limits_retry_at(). */
int64_t booking_retry_at(const struct call *call, const struct booking *booking,
                         const struct violation *violation, bool credits);

/* Refuses to give up a reservation, or all of it but `left`, if the leases booked in it would then
 * be over a limit. */
bool release_keeps_limits(struct call *call, struct promise_ref part, const struct terms *left,
                          struct verdict *verdict);

/* Leaves out of a series the occurrences that max_nodes or the public share has no room for. */
void skip_over_limits(struct call *call, struct booking_part *series);

/* By how much the draft breaks the limit, and beside which promises. */
void violation_explain(const struct violation *violation, const struct draft *draft,
                       struct shortfall *shortfall);

/* Notes in the terms, which the caller asks for in place of `was` or of nothing, how far they count
 * towards max_booked. */
void note_who_books(const struct call *call, const struct pool *pool, const struct terms *was,
                    struct terms *terms);

/* Whether the contract, which has just been planned and recorded, keeps to max_booked. */
bool contract_keeps_max_booked(const struct call *call, const struct contract_change *change,
                               const struct terms *was, struct violation *violation);

#endif
