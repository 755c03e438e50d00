/* Sizes that are amounts of GPUs or memory, where another size has another slot. */
#ifndef EARMARK_ADMIT_OFFERS_AMOUNTS_H
#define EARMARK_ADMIT_OFFERS_AMOUNTS_H

#include "admit/decide.h"

bool booking_is_of_amount(const struct booking *booking);

/* The largest that would be granted, up to `at_most`; or 0. */
int64_t offer_amount(struct call *call, const struct booking *booking, int64_t at_most);

#endif
