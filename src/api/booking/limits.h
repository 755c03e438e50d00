/* Holding a booking to the limits of policy, and telling of one that it breaks. */
#ifndef EARMARK_API_BOOKING_LIMITS_H
#define EARMARK_API_BOOKING_LIMITS_H

#include "admit/limits/limits.h"
#include "api/booking/proposal.h"

/* Whether any policy binds the booking, which has been proposed. */
bool booking_is_limited(const struct call *call, const struct booking *booking);

/* If not, the violation's index is that of a part. */
bool booking_keeps_limits(const struct call *call, const struct booking *booking,
                          struct violation *violation);

/* Whether it keeps to them, or is forced. */
bool booking_is_permitted(const struct call *call, const struct booking *booking);

/* As limits_retry_at(). */
int64_t booking_retry_at(const struct call *call, const struct booking *booking,
                         const struct violation *violation, bool credits);

/* Refuses to give up a reservation, or all of it but `left`, if the leases booked in it would then
 * be over a limit. */
bool admit_release(struct call *call, struct promise_ref part, const struct terms *left,
                   json_t *reply);

/* Leaves out of a series the occurrences that max_nodes or the public share has no room for. */
void skip_over_limits(struct call *call, struct booking_part *series);

/* Sets `policy`: the rule, its limit, and the amounts. */
void put_violation(json_t *reply, const struct call *call, const struct violation *violation);

/* Sets `conflict` for a promise on these terms. `replaces` may be NULL. */
void put_violation_conflict(json_t *reply, const struct violation *violation, struct pool *pool,
                            const struct terms *terms, const struct promise *replaces);

/* Fills the call's failure, and is false. */
bool refuse_violation(struct call *call, const struct violation *violation);

#endif
