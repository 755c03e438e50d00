/* When a Maui standing reservation holds. */
#ifndef EARMARK_FORMATS_MAUI_TIMES_H
#define EARMARK_FORMATS_MAUI_TIMES_H

#include "formats/entry.h"

/* An attribute's value, which is NULL if it is not given. */
struct maui_value {
    const char *key, *text;
    struct origin origin;
};

struct maui_times {
    struct maui_value period, days, start, end;
    struct maui_value week_start, week_end;
};

/* Sets the entry's start, end and rule. The end is not after the start if it never holds. */
bool maui_times_apply(const struct maui_times *times, int64_t now, GTimeZone *zone,
                      struct entry *entry, struct reading *reading, struct failure *failure);

#endif
