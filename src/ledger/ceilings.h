/* For each project, a sum that is no less than what its members have booked in a pool, in any year.
 * It is kept until the pool's time moves, so that each booking need not add up all the others. */
#ifndef EARMARK_LEDGER_CEILINGS_H
#define EARMARK_LEDGER_CEILINGS_H

#include "ledger/ledger.h"

/* A booking counts as lasting at least the first, and is limited within each of the second. */
#define BOOKED_LEAST HOUR
#define BOOKED_YEAR (365 * DAY)

/* True only if the account's bookings, with one more on these terms, weigh at most `limit`. The
 * answer does not depend on what was asked in earlier requests, and no work is charged. */
bool ceiling_is_within(struct ledger *ledger, struct pool *pool, const char *account,
                       const struct terms *terms, area limit);

/* Call it for each promise that the pool gains, and each that changes. */
void ceiling_raise(struct pool *pool, const struct promise_row *row);

void ceilings_forget(struct pool *pool);

#endif
