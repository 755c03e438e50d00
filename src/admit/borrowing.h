/* Where admission meets loans: granting one, and keeping a firm lease off them if it can be. */
#ifndef EARMARK_ADMIT_BORROWING_H
#define EARMARK_ADMIT_BORROWING_H

#include "admit/draft/draft.h"

/* Makes a new lease's draft a loan, or checks the change of one. */
bool borrowing_draft(struct call *call, const struct change_request *request,
                     struct booking_part *part, struct verdict *verdict);

/* As try_fit(), for a loan. */
bool borrowing_try(struct call *call, struct booking_part *part);

/* As apply_part(), for a loan. */
struct promise_ref borrowing_record(struct call *call, const struct booking_part *part,
                                    const char *name);

/* The most slots that the loan could have. */
int64_t borrowing_most(const struct booking_part *part);

/* For a part that has been found to fit. Gives a new lease other nodes if those end fewer loans, or
 * newer ones, and suit it as well. */
void borrowing_spare_loans(struct call *call, struct booking_part *part);

#endif
