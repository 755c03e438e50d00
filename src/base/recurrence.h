/* The occurrences of an RFC 5545 rule in a time zone. They keep their time on the wall clock. */
#ifndef EARMARK_BASE_RECURRENCE_H
#define EARMARK_BASE_RECURRENCE_H

#include <stdint.h>

#include "base/failure.h"

struct recurrence {
    const char *rule;
    GTimeZone *zone;
    int64_t wall_start; /* see base/zone.h; if it misses the rule, it is no occurrence */
    int64_t length;
    bool wall_length; /* the length is on the wall clock (it was given as an end), not elapsed */
};

struct interval {
    int64_t start, end;
};

/* The rule in canonical text, which the caller frees. Invalid, naming the part, if it is
 * malformed, repeats more often than hourly, or uses a part that libical gets wrong. */
char *recurrence_clean(const char *rule, struct failure *failure);

/* A struct interval, in order, for each occurrence with after < start <= until. There may be none.
 * Those that land on one instant are one, and one that a clock change leaves empty is dropped.
 * `*more` says whether there may be later ones.
 *
 * Invalid if they overlap or exceed MAX_OCCURRENCES, or if finding them means following the rule
 * for over a century: from `after` or, with a COUNT, from its start. */
GArray *recurrence_expand(const struct recurrence *recurrence, int64_t after, int64_t until,
                          bool *more, struct failure *failure);

#endif
