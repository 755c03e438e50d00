/* The text of an RFC 5545 recurrence rule, read strictly, because libical's reader guesses. */
#ifndef EARMARK_BASE_RRULE_H
#define EARMARK_BASE_RRULE_H

#include <stdint.h>

#include "base/failure.h"

enum frequency {
    FREQ_HOURLY,
    FREQ_DAILY,
    FREQ_WEEKLY,
    FREQ_MONTHLY,
    FREQ_YEARLY,
};

enum rrule_by {
    BY_MONTH,
    BY_WEEKNO,
    BY_YEARDAY,
    BY_MONTHDAY,
    BY_DAY,
    BY_HOUR,
    BY_MINUTE,
    BY_SECOND,
    BY_SETPOS,
    BY_LISTS,
};

enum until_form {
    UNTIL_NONE,
    UNTIL_DATE,
    UNTIL_WALL,
    UNTIL_UTC,
};

/* Sorted, without repeats. A BYDAY is 7 * its ordinal + its weekday, and Monday is 0. */
struct rrule_list {
    int count;
    int values[31];
};

struct rrule {
    enum frequency frequency;
    int64_t interval;
    int64_t count; /* 0 for no limit */
    enum until_form until_form;
    int64_t until; /* the last start allowed: an instant if UNTIL_UTC, else a wall time */
    int week_start;
    struct rrule_list by[BY_LISTS];
};

/* Fails for all that recurrence_clean() refuses. */
bool rrule_parse(const char *text, struct rrule *rule, struct failure *failure);

/* The canonical text. The caller frees it. */
char *rrule_text(const struct rrule *rule);

#endif
