/* Why a booking falls short: where, beside whom, and whether an admin would fare better. */
#ifndef EARMARK_ADMIT_EXPLAIN_H
#define EARMARK_ADMIT_EXPLAIN_H

#include "admit/decide.h"

/* Completes the verdict of decide(), and undoes the moves since `mark` if it is a refusal. */
void explain(struct call *call, const struct booking *booking, const struct booking_part *at_fault,
             size_t mark, struct verdict *verdict);

#endif
