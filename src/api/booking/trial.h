/* Varying a booking that has been proposed, and trying it out. */
#ifndef EARMARK_API_BOOKING_TRIAL_H
#define EARMARK_API_BOOKING_TRIAL_H

#include "api/booking/proposal.h"

/* The booking for that size, end or start. It must be proposed anew. */
struct booking booking_sized(const struct booking *booking, int64_t count);
struct booking booking_ending(const struct booking *booking, int64_t end);
struct booking booking_starting(const struct call *call, const struct booking *booking,
                                int64_t start);

/* What a later start keeps. It may be NEVER. */
int64_t booking_length(const struct call *call, const struct booking *booking);

/* Proposes the booking, with new `parts` for the caller to unref, and says nothing of why it fails.
 * Contracts that it moves are the caller's to undo. */
bool booking_propose_quietly(const struct call *call, struct booking *booking);

/* The same, and then decides it. */
bool booking_try(const struct call *call, struct booking *booking, enum effort effort);

#endif
