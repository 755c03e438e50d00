/* Holding a plea to the limits of policy, and telling of one that it breaks. */
#ifndef EARMARK_API_BOOKING_LIMITS_H
#define EARMARK_API_BOOKING_LIMITS_H

#include "admit/limits/limits.h"
#include "api/booking/proposal.h"

/* Whether any policy binds the plea, which has been proposed. */
bool plea_is_limited(const struct call *call, const struct plea *plea);

/* If not, the breach's index is that of a part. */
bool plea_keeps_limits(const struct call *call, const struct plea *plea, struct breach *breach);

/* Whether it keeps to them, or is forced. */
bool plea_is_permitted(const struct call *call, const struct plea *plea);

/* As ledger_retry_at(). */
int64_t plea_retry_at(const struct call *call, const struct plea *plea, const struct breach *breach,
                      bool credits);

/* Refuses to give up a reservation, or all of it but `left`, if the leases booked in it would then
 * be over a limit. */
bool admit_release(struct call *call, struct part part, const struct terms *left, json_t *reply);

/* Leaves out of a series the occurrences that max_nodes or the public share has no room for. */
void skip_over_limits(struct call *call, struct proposal *series);

/* Sets `policy`: the rule, its limit, and the amounts. */
void put_breach(json_t *reply, const struct call *call, const struct breach *breach);

/* Sets `conflict` for a promise on these terms. `replaces` may be NULL. */
void put_breach_conflict(json_t *reply, const struct breach *breach, struct pool *pool,
                         const struct terms *terms, const struct promise *replaces);

/* Fills the call's failure, and is false. */
bool refuse_breach(struct call *call, const struct breach *breach);

#endif
