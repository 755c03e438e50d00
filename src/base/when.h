/* Reads a time as people and programs write it. docs/values.md lists the spellings. */
#ifndef EARMARK_BASE_WHEN_H
#define EARMARK_BASE_WHEN_H

#include <stdint.h>

#include "base/failure.h"

/* Gives 0 to MAX_TIME, or NEVER for "never". `now` anchors "+2h" and "tomorrow", and `zone` is
 * for times that carry no offset. A spelling with two readings is an error. */
bool when_parse(const char *text, int64_t now, GTimeZone *zone, int64_t *instant,
                struct failure *failure);

/* Reads a time as the one second [*start, *end), or a date without a time as all of that day. */
bool when_parse_stretch(const char *text, int64_t now, GTimeZone *zone, int64_t *start,
                        int64_t *end, struct failure *failure);

#endif
