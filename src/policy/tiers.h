/* Which of an owner's promises are within its share.
 *
 * Reservations take the share first, beside the whole past, and leases take what they leave. Within
 * each, those that have priority come first, then the others by age, and last those being tested. A
 * promise has priority if it fits with all that come before it, whatever their tiers, in every
 * window that it touches. So has a lease that priority reservations cover. */
#ifndef EARMARK_POLICY_TIERS_H
#define EARMARK_POLICY_TIERS_H

#include "policy/windows.h"

struct tier_candidate {
    const char *pool, *holder;
    bool leased;
    bool tested; /* it is new, or holds something that it did not */
    bool priority;
    GArray *cores; /* its curve from now on */
    const void *promise;
};

struct tier_input {
    struct bound share;
    const GArray *past; /* the footprint before now */
    int64_t horizon;    /* no window that starts later is looked at */
    struct range freed; /* when something has been given back; may be empty */
    GArray *candidates; /* oldest first, to begin with */
};

/* Sets the tiers of those that are tested, takes priority from the leases that a tested reservation
 * pushes out, and gives it to those that now fit where something was freed. */
void tiers_assign(const struct tier_input *input);

#endif
