#include "base/instant.h"

#include <stdlib.h>
#include <time.h>

#include "base/duration.h"
#include "base/zone.h"

int64_t instant_horizon(int64_t now)
{
    struct tm parts = wall_parts(now);
    parts.tm_year += HORIZON_YEARS;
    int64_t horizon = timegm(&parts);
    return MIN(horizon, MAX_TIME);
}

struct short_text instant_utc(int64_t instant)
{
    struct short_text short_text = {"never"};
    if (instant != NEVER) {
        struct tm parts = wall_parts(instant);
        (void)strftime(short_text.text, sizeof short_text.text, "%Y-%m-%dT%H:%M:%SZ", &parts);
    }
    return short_text;
}

static struct short_text wall_text(int64_t wall)
{
    struct short_text short_text;
    struct tm parts = wall_parts(wall);
    (void)strftime(short_text.text, sizeof short_text.text,
                   parts.tm_sec ? "%Y-%m-%d %H:%M:%S" : "%Y-%m-%d %H:%M", &parts);
    return short_text;
}

struct short_text instant_local(int64_t instant, GTimeZone *zone)
{
    if (instant == NEVER)
        return instant_utc(NEVER);
    int64_t wall = zone_to_wall(zone, instant);
    if (zone_from_wall(zone, wall) == instant)
        return wall_text(wall);
    int minutes = (int)((wall - instant) / MINUTE);
    return short_text_of("%s%c%02d:%02d", wall_text(wall).text, minutes < 0 ? '-' : '+',
                         abs(minutes) / 60, abs(minutes) % 60);
}

struct short_text instant_spoken(int64_t instant, GTimeZone *zone)
{
    static const char *const weekdays[] = {"Sun", "Mon", "Tue", "Wed", "Thu", "Fri", "Sat"};
    if (instant == NEVER)
        return instant_utc(NEVER);
    int64_t wall = zone_to_wall(zone, instant);
    return short_text_of("%s %s %s", weekdays[wall_parts(wall).tm_wday], wall_text(wall).text,
                         zone_abbreviation(zone, instant));
}
