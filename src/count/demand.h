/* What each kind of promise adds to a calendar's timelines. Private to calendar.c. */
#ifndef EARMARK_COUNT_DEMAND_H
#define EARMARK_COUNT_DEMAND_H

#include "count/calendar.h"

/* Adds the promise to the sums or, with a sign of -1, takes it out. It must not be in the
 * calendar's groups meanwhile. */
void demand_count(struct calendar *calendar, const struct promise *promise, int64_t sign);

/* Counts so many more of the promise's slots over time or, with a sign of -1, so many fewer. */
void demand_count_slots(struct calendar *calendar, const struct promise *promise,
                        const GArray *curve, int64_t sign);

#endif
