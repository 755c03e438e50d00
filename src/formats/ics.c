#include "formats/ics.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "base/duration.h"
#include "base/instant.h"
#include "base/zone.h"

enum {
    LINE_OCTETS = 75
};

void ics_line(GString *out, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    g_autofree char *line = g_strdup_vprintf(format, arguments);
    va_end(arguments);
    gssize room = LINE_OCTETS;
    for (const char *at = line; *at; at = g_utf8_next_char(at)) {
        gssize length = g_utf8_next_char(at) - at;
        if (length > room) {
            g_string_append(out, "\r\n ");
            room = LINE_OCTETS - 1;
        }
        g_string_append_len(out, at, length);
        room -= length;
    }
    g_string_append(out, "\r\n");
}

void ics_text(GString *out, const char *name, const char *text)
{
    g_autoptr(GString) value = g_string_new(NULL);
    for (; *text; text++) {
        if (strchr("\\;,\n", *text))
            g_string_append_printf(value, "\\%c", *text == '\n' ? 'n' : *text);
        else if (!g_ascii_iscntrl(*text))
            g_string_append_c(value, *text);
    }
    ics_line(out, "%s:%s", name, value->str);
}

/* "20270401T150000" */
static struct short_text basic_time(int64_t time)
{
    struct short_text utc = instant_utc(CLAMP(time, 0, MAX_TIME));
    const char *at = utc.text;
    return short_text_of("%.4s%.2s%.5s%.2s%.2s", at, at + 5, at + 8, at + 14, at + 17);
}

void ics_instant(GString *out, const char *name, int64_t instant)
{
    ics_line(out, "%s:%sZ", name, basic_time(instant).text);
}

/* A zone may be an offset such as +02:00, and a colon would end the parameter. */
static struct short_text zone_id(GTimeZone *zone)
{
    struct short_text id = short_text_of("%s", g_time_zone_get_identifier(zone));
    g_strcanon(id.text, G_CSET_A_2_Z G_CSET_a_2_z G_CSET_DIGITS "/+-_", '.');
    return id;
}

void ics_wall(GString *out, const char *name, int64_t wall, GTimeZone *zone)
{
    ics_line(out, "%s;TZID=%s:%s", name, zone_id(zone).text, basic_time(wall).text);
}

static void write_offset(GString *out, const char *name, int64_t offset)
{
    int64_t minutes = llabs(offset) / MINUTE;
    ics_line(out, "%s:%c%02" PRId64 "%02" PRId64, name, offset < 0 ? '-' : '+', minutes / 60,
             minutes % 60);
}

static void write_observance(GString *out, GTimeZone *zone, int64_t onset, int64_t before)
{
    int interval = g_time_zone_find_interval(zone, G_TIME_TYPE_UNIVERSAL, onset);
    const char *component = g_time_zone_is_dst(zone, interval) ? "DAYLIGHT" : "STANDARD";
    ics_line(out, "BEGIN:%s", component);
    ics_line(out, "DTSTART:%s", basic_time(onset + before).text);
    write_offset(out, "TZOFFSETFROM", before);
    write_offset(out, "TZOFFSETTO", zone_offset(zone, onset));
    ics_text(out, "TZNAME", zone_abbreviation(zone, onset));
    ics_line(out, "END:%s", component);
}

/* The first instant of (before, after] with another offset than `before` has. */
static int64_t change_between(GTimeZone *zone, int64_t before, int64_t after)
{
    while (after - before > 1) {
        int64_t middle = before + (after - before) / 2;
        if (zone_offset(zone, middle) == zone_offset(zone, before))
            before = middle;
        else
            after = middle;
    }
    return after;
}

/* The changes are GLib's, which placed the occurrences; libical would derive rules of its own. */
void ics_zone(GString *out, GTimeZone *zone, int64_t start, int64_t end)
{
    ics_line(out, "BEGIN:VTIMEZONE");
    ics_line(out, "TZID:%s", zone_id(zone).text);
    write_observance(out, zone, start, zone_offset(zone, start));
    for (int64_t day = start; day < end; day += DAY)
        if (zone_offset(zone, day) != zone_offset(zone, day + DAY))
            write_observance(out, zone, change_between(zone, day, day + DAY),
                             zone_offset(zone, day));
    ics_line(out, "END:VTIMEZONE");
}
