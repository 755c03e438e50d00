/* Reads a date and a time of day, in any of the orders in which they are written. */
#ifndef EARMARK_BASE_DATE_TIME_H
#define EARMARK_BASE_DATE_TIME_H

#include <glib.h>
#include <stdbool.h>
#include <stdint.h>

struct date_time {
    int64_t instant;     /* may be before 1970 or after 9999 */
    bool has_clock;      /* if not, the instant is the start of the day */
    const char *problem; /* why the text is no time, where that is known; it follows the text */
};

/* `now` anchors "tomorrow" and "Monday", and `zone` is for a text that names none. */
bool date_time_read(const char *text, int64_t now, GTimeZone *zone, struct date_time *time);

/* Whether it is a clock without a date, such as "9:00", "5 pm" or "09:00 CET". */
bool is_time_of_day(const char *text);

#endif
