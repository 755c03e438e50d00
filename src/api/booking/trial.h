/* Varying a plea that has been proposed, and trying it out. */
#ifndef EARMARK_API_BOOKING_TRIAL_H
#define EARMARK_API_BOOKING_TRIAL_H

#include "api/booking/proposal.h"

/* The plea for that size, end or start. It must be proposed anew. */
struct plea plea_sized(const struct plea *plea, int64_t count);
struct plea plea_ending(const struct plea *plea, int64_t end);
struct plea plea_starting(const struct call *call, const struct plea *plea, int64_t start);

/* What a later start keeps. It may be NEVER. */
int64_t plea_length(const struct call *call, const struct plea *plea);

/* Proposes the plea, with new `parts` for the caller to unref, and says nothing of why it fails.
 * Contracts that it moves are the caller's to undo. */
bool plea_propose_quietly(const struct call *call, struct plea *plea);

/* The same, and then decides it. */
bool plea_try(const struct call *call, struct plea *plea, enum effort effort);

#endif
