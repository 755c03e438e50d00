/* Lengths of elapsed time, in seconds. */
#ifndef EARMARK_BASE_DURATION_H
#define EARMARK_BASE_DURATION_H

#include "base/text.h"

#define MINUTE INT64_C(60)
#define HOUR (60 * MINUTE)
#define DAY (24 * HOUR)
#define WEEK (7 * DAY)

/* Reads 90m, 2h30m, "2 hours", PT2H, 02:00:00 or 1-12:00:00. The result is 0 to MAX_TIME. */
bool duration_parse(const char *text, int64_t *seconds, struct failure *failure);

/* The exact length, such as "1d12h", which duration_parse() reads back. */
struct short_text duration_text(int64_t seconds);

#endif
