#include "formats/maui_times.h"

#include <string.h>

#include "base/bounds.h"
#include "base/duration.h"
#include "base/scan.h"
#include "base/zone.h"

enum {
    EVERY_DAY = 0x7f,
};

/* Maui's weeks begin on Sunday. */
static const char *const day_names[] = {"SUN", "MON", "TUE", "WED", "THU", "FRI", "SAT"};

/* Offsets into each period. */
struct schedule {
    int64_t period, start, end;
    unsigned days; /* a bit for each day on which a period begins */
};

static int64_t read_period(struct maui_value value, struct reading *reading)
{
    static const char *const names[] = {"DAY", "WEEK", "INFINITY", NULL};
    static const int64_t lengths[] = {DAY, WEEK, NEVER};
    int period = value.text ? text_index(value.text, names) : 0;
    if (period >= 0)
        return lengths[period];
    reading_warn(reading, value.origin,
                 "%s: %s is not DAY, WEEK or INFINITY, so it counts as DAY, as in Maui", value.key,
                 quote(value.text).text);
    return DAY;
}

/* [[[DD:]HH:]MM:]SS. Returns how many parts there are, or 0 if it is no such time. */
static int scan_offset(const char *at, int64_t *seconds)
{
    static const int64_t units[] = {1, MINUTE, HOUR, DAY};
    int64_t parts[G_N_ELEMENTS(units)];
    int count = 0;
    do {
        if (count == G_N_ELEMENTS(parts) || !scan_digits(&at, &parts[count]) ||
            parts[count++] > MAX_TIME)
            return 0;
    } while (scan_one_of(&at, ":"));
    *seconds = 0;
    for (int i = 0; i < count; i++)
        *seconds += parts[i] * units[count - 1 - i];
    return *at == '\0' ? count : 0;
}

static bool read_offset(struct maui_value value, int64_t period, int64_t *seconds,
                        struct reading *reading, struct failure *failure)
{
    if (!value.text)
        return true;
    int parts = scan_offset(value.text, seconds);
    if (parts == 0)
        return invalid_at(failure, value.origin, "%s: %s is not a time of the form [DD:]HH:MM:SS",
                          value.key, quote(value.text).text);
    if (parts < 3 && *seconds > 0)
        reading_warn(reading, value.origin,
                     "%s: %s is %s past midnight, because Maui counts from the seconds; hours are "
                     "written as in 8:00:00",
                     value.key, quote(value.text).text, duration_text(*seconds).text);
    if (*seconds > period)
        reading_warn(reading, value.origin, "%s: %s counts as the end of the %s", value.key,
                     quote(value.text).text, period == DAY ? "day" : "week");
    *seconds = MIN(*seconds, period);
    return true;
}

static bool names_a_day(const char *word)
{
    for (size_t day = 0; day < G_N_ELEMENTS(day_names); day++)
        if (strstr(word, day_names[day]))
            return true;
    return g_str_equal(word, "ALL");
}

/* Maui looks for each day's name anywhere in the text. */
static bool read_days(struct maui_value value, unsigned *days, struct reading *reading,
                      struct failure *failure)
{
    g_autofree char *text = g_ascii_strup(value.text ? value.text : "ALL", -1);
    *days = strstr(text, "ALL") ? EVERY_DAY : 0;
    for (size_t day = 0; day < G_N_ELEMENTS(day_names); day++)
        if (strstr(text, day_names[day]))
            *days |= 1U << day;
    if (*days == 0)
        return invalid_at(failure, value.origin, "%s: %s has no day such as MON,TUE or ALL",
                          value.key, quote(value.text).text);
    if (strchr(text, '-'))
        reading_warn(reading, value.origin,
                     "%s: %s is only the days that it names, because Maui has no ranges of days",
                     value.key, quote(value.text).text);
    g_autoptr(GPtrArray) words = conf_items(reading, text, ",:| \t");
    for (guint i = 0; i < words->len; i++)
        if (!names_a_day(words->pdata[i]))
            reading_warn(reading, value.origin, "%s: %s is not a day, and is left out", value.key,
                         quote(words->pdata[i]).text);
    return true;
}

static void ignore(struct maui_value value, const char *period, struct reading *reading)
{
    if (value.text)
        reading_warn(reading, value.origin, "%s means nothing with PERIOD=%s, and is left out",
                     value.key, period);
}

static bool read_schedule(const struct maui_times *times, struct schedule *schedule,
                          struct reading *reading, struct failure *failure)
{
    struct maui_value start = times->start;
    struct maui_value end = times->end;
    if (schedule->period == WEEK) {
        start = times->week_start.text ? times->week_start : start;
        end = times->week_end.text ? times->week_end : end;
        schedule->days = 1;
        ignore(times->days, "WEEK", reading);
    } else {
        ignore(times->week_start, "DAY", reading);
        ignore(times->week_end, "DAY", reading);
    }
    if ((schedule->period == DAY && !read_days(times->days, &schedule->days, reading, failure)) ||
        !read_offset(start, schedule->period, &schedule->start, reading, failure) ||
        !read_offset(end, schedule->period, &schedule->end, reading, failure))
        return false;
    if (schedule->end == 0)
        schedule->end = schedule->period;
    return true;
}

static const char *keep_rule(const struct schedule *schedule, struct reading *reading)
{
    if (schedule->period == WEEK)
        return "FREQ=WEEKLY";
    if (schedule->days == EVERY_DAY)
        return "FREQ=DAILY";
    g_autoptr(GString) rule = g_string_new("FREQ=WEEKLY;BYDAY=");
    for (size_t day = 0; day < G_N_ELEMENTS(day_names); day++)
        if (schedule->days & 1U << day)
            g_string_append_printf(rule, "%.2s,", day_names[day]);
    return reading_keep(reading, g_string_truncate(rule, rule->len - 1)->str);
}

static bool exists(GTimeZone *zone, int64_t wall)
{
    return zone_to_wall(zone, zone_from_wall(zone, wall)) == wall;
}

/* The first occurrence gives the others their times, so it must not be one that a clock change
 * has moved. It is in an earlier period than now, so that none which still runs is missed. */
static void set_first(const struct schedule *schedule, int64_t now, GTimeZone *zone,
                      struct entry *entry)
{
    int64_t day = zone_to_wall(zone, now) / DAY - 1;
    /* 1970 began four days after a Sunday. */
    while (day > 0 &&
           (!(schedule->days & 1U << (day + 4) % 7) || !exists(zone, day * DAY + schedule->start) ||
            !exists(zone, day * DAY + schedule->end)))
        day--;
    entry->start = zone_from_wall(zone, day * DAY + schedule->start);
    entry->end = zone_from_wall(zone, day * DAY + schedule->end);
}

bool maui_times_apply(const struct maui_times *times, int64_t now, GTimeZone *zone,
                      struct entry *entry, struct reading *reading, struct failure *failure)
{
    struct schedule schedule = {.period = read_period(times->period, reading)};
    entry->start = now;
    entry->end = NEVER;
    if (schedule.period == NEVER) {
        const struct maui_value unused[] = {times->days, times->start, times->end,
                                            times->week_start, times->week_end};
        for (size_t i = 0; i < G_N_ELEMENTS(unused); i++)
            ignore(unused[i], "INFINITY", reading);
        return true;
    }
    if (!read_schedule(times, &schedule, reading, failure))
        return false;
    bool has_gaps = schedule.end - schedule.start < schedule.period ||
                    (schedule.period == DAY && schedule.days != EVERY_DAY);
    if (has_gaps) {
        entry->rule = keep_rule(&schedule, reading);
        set_first(&schedule, now, zone, entry);
    }
    return true;
}
