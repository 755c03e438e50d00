#include "base/zone.h"

#include <string.h>

#include "base/duration.h"

/* GLib also takes paths, and POSIX rules, in which UTC+2 lies west of Greenwich. */
static bool is_name_or_offset(const char *name)
{
    if (name[0] == '+' || name[0] == '-')
        return true;
    const char *allowed = strchr(name, '/') ? G_CSET_A_2_Z G_CSET_a_2_z G_CSET_DIGITS "/_+-"
                                            : G_CSET_A_2_Z G_CSET_a_2_z;
    return g_ascii_isupper(name[0]) && name[strspn(name, allowed)] == '\0';
}

GTimeZone *zone_load(const char *name, struct failure *failure)
{
    if (g_ascii_strcasecmp(name, "UTC") == 0)
        return g_time_zone_new_utc();
    GTimeZone *zone = is_name_or_offset(name) ? g_time_zone_new_identifier(name) : NULL;
    /* GLib takes offsets of up to 25 hours, and reading a wall time counts on a day at most. */
    if (zone && ABS(zone_offset(zone, 0)) > DAY)
        g_time_zone_unref(g_steal_pointer(&zone));
    if (!zone)
        failure_set(failure, FAILURE_INVALID,
                    "%s is not a time zone such as America/Denver, UTC or +02:00 (case matters)",
                    quote(name).text);
    return zone;
}

static int interval_at(GTimeZone *zone, int64_t instant)
{
    return g_time_zone_find_interval(zone, G_TIME_TYPE_UNIVERSAL, instant);
}

static int64_t offset_at(GTimeZone *zone, int64_t instant)
{
    return g_time_zone_get_offset(zone, interval_at(zone, instant));
}

int64_t zone_to_wall(GTimeZone *zone, int64_t instant)
{
    return instant + offset_at(zone, instant);
}

/* GLib's own conversion treats gaps and repeats differently from zone to zone. */
int64_t zone_from_wall(GTimeZone *zone, int64_t wall)
{
    int64_t by_earlier_offset = wall - offset_at(zone, wall - DAY);
    int64_t by_later_offset = wall - offset_at(zone, wall + DAY);
    if (zone_to_wall(zone, by_earlier_offset) != wall &&
        zone_to_wall(zone, by_later_offset) == wall)
        return by_later_offset;
    return by_earlier_offset;
}

struct tm wall_parts(int64_t wall)
{
    time_t seconds = wall;
    struct tm parts = {0};
    gmtime_r(&seconds, &parts);
    return parts;
}

const char *zone_abbreviation(GTimeZone *zone, int64_t instant)
{
    return g_time_zone_get_abbreviation(zone, interval_at(zone, instant));
}
