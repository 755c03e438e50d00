/* Varying a booking that has been drafted. */
#ifndef EARMARK_ADMIT_OFFERS_TRIAL_H
#define EARMARK_ADMIT_OFFERS_TRIAL_H

#include "admit/decide.h"

/* The booking for that size, end or start. It must be drafted anew. */
struct booking booking_sized(const struct booking *booking, int64_t count);
struct booking booking_ending(const struct booking *booking, int64_t end);
struct booking booking_starting(const struct call *call, const struct booking *booking,
                                int64_t start);

/* What a later start keeps. It may be NEVER. */
int64_t booking_length(const struct call *call, const struct booking *booking);

/* Between these two, no search counts on the end of an overdue lease. */
void offers_begin(const struct booking *booking);
void offers_end(const struct booking *booking);

#endif
