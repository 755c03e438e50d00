/* Writing iCalendar (RFC 5545). Each function appends whole lines, folded and ended with CRLF. */
#ifndef EARMARK_FORMATS_ICS_H
#define EARMARK_FORMATS_ICS_H

#include <glib.h>
#include <stdint.h>

/* A line as it is, which must be UTF-8 with no control characters. */
void ics_line(GString *out, const char *format, ...) G_GNUC_PRINTF(2, 3);

/* A property whose value is any text. */
void ics_text(GString *out, const char *name, const char *text);

void ics_instant(GString *out, const char *name, int64_t instant);

/* A local time (see base/zone.h). The calendar must have the zone. */
void ics_wall(GString *out, const char *name, int64_t wall, GTimeZone *zone);

/* The zone, with each of its clock changes in [start, end). */
void ics_zone(GString *out, GTimeZone *zone, int64_t start, int64_t end);

#endif
