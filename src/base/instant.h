/* Instants are seconds since 1970 in UTC, from 0 to MAX_TIME, or NEVER. */
#ifndef EARMARK_BASE_INSTANT_H
#define EARMARK_BASE_INSTANT_H

#include "base/bounds.h"
#include "base/text.h"

static inline bool is_instant(int64_t time)
{
    return time >= 0 && time <= MAX_TIME;
}

static inline bool is_instant_or_never(int64_t time)
{
    return time == NEVER || is_instant(time);
}

/* start + length, where a length of NEVER gives NEVER. */
static inline int64_t instant_after(int64_t start, int64_t length)
{
    return length == NEVER ? NEVER : start + length;
}

/* end - start, where an end of NEVER gives NEVER. */
static inline int64_t length_between(int64_t start, int64_t end)
{
    return end == NEVER ? NEVER : end - start;
}

/* The last instant that can be booked at `now`: the same date and time, HORIZON_YEARS later. */
int64_t instant_horizon(int64_t now);

/* Each of these writes NEVER as "never". */

/* "2027-04-01T15:00:00Z" */
struct short_text instant_utc(int64_t instant);

/* "2027-04-01 09:00", with seconds if it has any, and with the offset if the clocks repeat that
 * time and it is the second. It reads back exactly, given the same zone. */
struct short_text instant_local(int64_t instant, GTimeZone *zone);

/* "Thu 2027-04-01 09:00 MDT" */
struct short_text instant_spoken(int64_t instant, GTimeZone *zone);

#endif
