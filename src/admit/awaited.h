/* Keeping newcomers off the pins on which first-available reservations are waiting. */
#ifndef EARMARK_ADMIT_AWAITED_H
#define EARMARK_ADMIT_AWAITED_H

#include "admit/draft/draft.h"

/* The part has just been placed. If that took such nodes it is placed on others, or else this is
 * false, and its result says why. */
bool keep_off_awaited_pins(struct call *call, struct booking_part *part, enum effort effort);

/* Takes such nodes from the set. */
void drop_awaited_pins(const struct draft *draft, GArray *nodes);

#endif
