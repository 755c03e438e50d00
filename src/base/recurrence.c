/* libical only lists the days that a rule's BY parts select. Week numbers, intervals, times of
 * day, COUNT and UNTIL are worked out here: it gets several of them wrong, and it can't skip ahead
 * reliably. */
#include "base/recurrence.h"

#include <libical/ical.h>
#include <time.h>

#include "base/duration.h"
#include "base/instant.h"
#include "base/rrule.h"
#include "base/zone.h"

#define LONGEST_SEARCH (36525 * DAY)
/* More than any zone's offset: a wall time is within this of its instant. */
#define SLACK (2 * DAY)
/* Dates and weekdays repeat after 400 years. */
#define GREGORIAN_CYCLE (146097 * DAY)

struct name_expansion {
    const struct recurrence *recurrence;
    struct rrule rule;
    int64_t after, until;
    uint32_t hours;  /* a bit for each hour of the day that the rule allows */
    int64_t in_hour; /* seconds past the hour */
    int64_t counted; /* towards COUNT */
    bool has_later;  /* an occurrence after `until` was seen */
    GArray *found;
};

char *recurrence_clean(const char *rule, struct failure *failure)
{
    struct rrule parsed;
    return rrule_parse(rule, &parsed, failure) ? rrule_text(&parsed) : NULL;
}

static int64_t divide_down(int64_t number, int64_t unit)
{
    return number / unit - (number % unit < 0);
}

/* Numbers the hours, days, weeks, months or years, whichever the rule counts in. */
static int64_t period_of(const struct rrule *rule, int64_t wall)
{
    switch (rule->frequency) {
    case FREQ_HOURLY:
        return divide_down(wall, HOUR);
    case FREQ_DAILY:
        return divide_down(wall, DAY);
    case FREQ_WEEKLY: /* 1970 began three days after a Monday */
        return divide_down(wall + (3 - rule->week_start) * DAY, WEEK);
    case FREQ_MONTHLY:
        return wall_parts(wall).tm_year * 12 + wall_parts(wall).tm_mon;
    default:
        return wall_parts(wall).tm_year;
    }
}

static void default_to(struct rrule_list *list, int value)
{
    if (list->count == 0)
        *list = (struct rrule_list){1, {value}};
}

/* Writes out what the rule leaves to its start, so that a search can begin anywhere. */
static void fill_in(struct rrule *rule, int64_t wall_start)
{
    struct tm start = wall_parts(wall_start);
    struct rrule_list *by = rule->by;
    default_to(&by[BY_SECOND], start.tm_sec);
    default_to(&by[BY_MINUTE], start.tm_min);
    if (rule->frequency != FREQ_HOURLY)
        default_to(&by[BY_HOUR], start.tm_hour);
    if (by[BY_DAY].count || by[BY_MONTHDAY].count || by[BY_YEARDAY].count)
        return;
    if (rule->frequency == FREQ_WEEKLY)
        default_to(&by[BY_DAY], (start.tm_wday + 6) % 7);
    if (rule->frequency >= FREQ_MONTHLY)
        default_to(&by[BY_MONTHDAY], start.tm_mday);
    if (rule->frequency == FREQ_YEARLY)
        default_to(&by[BY_MONTH], start.tm_mon + 1);
}

static uint32_t hours_of(const struct rrule_list *list)
{
    uint32_t hours = 0;
    for (int i = 0; i < list->count; i++)
        hours |= 1U << list->values[i];
    return hours ? hours : UINT32_MAX;
}

static bool is_used_up(const struct name_expansion *expansion)
{
    return expansion->rule.count > 0 && expansion->counted == expansion->rule.count;
}

static void add_occurrence(struct name_expansion *expansion, int64_t wall)
{
    const struct recurrence *recurrence = expansion->recurrence;
    const struct rrule *rule = &expansion->rule;
    expansion->counted++;
    if (wall + SLACK < expansion->after)
        return;
    struct interval occurrence = {.start = zone_from_wall(recurrence->zone, wall)};
    if (rule->until_form != UNTIL_NONE &&
        (rule->until_form == UNTIL_UTC ? occurrence.start : wall) > rule->until)
        return;
    occurrence.end = recurrence->wall_length && recurrence->length != NEVER
                         ? zone_from_wall(recurrence->zone, wall + recurrence->length)
                         : instant_after(occurrence.start, recurrence->length);
    if (occurrence.start > expansion->until)
        expansion->has_later = true;
    else if (occurrence.start > expansion->after && occurrence.end > occurrence.start)
        g_array_append_val(expansion->found, occurrence);
}

/* A week is in the year that has its fourth day, and so most of its days. */
static bool is_in_weeks(const struct rrule *rule, int64_t midnight)
{
    const struct rrule_list *weeks = &rule->by[BY_WEEKNO];
    if (weeks->count == 0)
        return true;
    int into_week = (wall_parts(midnight).tm_wday + 6 - rule->week_start) % 7;
    struct tm fourth = wall_parts(midnight + (3 - into_week) * DAY);
    int days_left = icaltime_days_in_year(fourth.tm_year + 1900) - 1 - fourth.tm_yday;
    for (int i = 0; i < weeks->count; i++)
        if (weeks->values[i] == fourth.tm_yday / 7 + 1 || weeks->values[i] == -(days_left / 7 + 1))
            return true;
    return false;
}

static void add_day(struct name_expansion *expansion, int64_t midnight)
{
    const struct rrule *rule = &expansion->rule;
    int64_t wall_start = expansion->recurrence->wall_start;
    int64_t first_period = period_of(rule, wall_start);
    for (int hour = 0; hour < 24 && !is_used_up(expansion); hour++) {
        int64_t wall = midnight + hour * HOUR + expansion->in_hour;
        if ((expansion->hours & 1U << hour) && wall >= wall_start &&
            (period_of(rule, wall) - first_period) % rule->interval == 0)
            add_occurrence(expansion, wall);
    }
}

static struct icaltimetype floating(int64_t wall)
{
    struct tm parts = wall_parts(wall);
    return (struct icaltimetype){
        .year = parts.tm_year + 1900, .month = parts.tm_mon + 1, .day = parts.tm_mday};
}

static int64_t midnight_of(struct icaltimetype day)
{
    struct tm parts = {.tm_year = day.year - 1900, .tm_mon = day.month - 1, .tm_mday = day.day};
    return timegm(&parts);
}

/* libical would look for February 30 far past any UNTIL. */
static bool has_real_date(const struct rrule_list *months, const struct rrule_list *days)
{
    for (int m = 0; m < months->count; m++)
        for (int d = 0; d < days->count; d++)
            if (ABS(days->values[d]) <= icaltime_days_in_month(months->values[m], 2000))
                return true;
    return months->count == 0 || days->count == 0;
}

/* NULL if the rule selects no day at all. */
static icalrecur_iterator *iterate_days(const struct rrule *rule, int64_t first, int64_t last)
{
    if (!has_real_date(&rule->by[BY_MONTH], &rule->by[BY_MONTHDAY]))
        return NULL;
    /* libical counts from a month's end only in a rule that goes by months or years. */
    enum frequency least = rule->by[BY_MONTHDAY].values[0] < 0 ? FREQ_MONTHLY : FREQ_DAILY;
    struct rrule days = {.frequency = MAX(rule->frequency, least), .interval = 1};
    static const enum rrule_by lists[] = {BY_MONTH, BY_YEARDAY, BY_MONTHDAY, BY_DAY, BY_SETPOS};
    for (size_t i = 0; i < G_N_ELEMENTS(lists); i++)
        days.by[lists[i]] = rule->by[lists[i]];
    g_autofree char *text = rrule_text(&days);
    struct icalrecurrencetype parsed = icalrecurrencetype_from_string(text);
    parsed.until = floating(last);
    return icalrecur_iterator_new(parsed, floating(first));
}

/* Adds the occurrences on the days from one wall time to another. */
static void search(struct name_expansion *expansion, int64_t first, int64_t last)
{
    int64_t shift = first / GREGORIAN_CYCLE * GREGORIAN_CYCLE; /* libical stops at the year 2582 */
    icalrecur_iterator *days = iterate_days(&expansion->rule, first - shift, last - shift);
    if (!days)
        return;
    while (!is_used_up(expansion) && expansion->found->len <= 2 * MAX_OCCURRENCES) {
        struct icaltimetype day = icalrecur_iterator_next(days);
        if (icaltime_is_null_time(day))
            break;
        int64_t midnight = midnight_of(day) + shift;
        if (is_in_weeks(&expansion->rule, midnight))
            add_day(expansion, midnight);
    }
    icalrecur_iterator_free(days);
}

static int by_start_then_longest(const void *a, const void *b)
{
    const struct interval *x = a;
    const struct interval *y = b;
    if (x->start != y->start)
        return x->start < y->start ? -1 : 1;
    return (x->end < y->end) - (x->end > y->end);
}

static bool overlap(const struct recurrence *recurrence, const struct interval *earlier,
                    const struct interval *later, struct failure *failure)
{
    GTimeZone *zone = recurrence->zone;
    bool by_clock_change =
        !recurrence->wall_length &&
        zone_to_wall(zone, later->start) - zone_to_wall(zone, earlier->start) >= recurrence->length;
    return invalid(
        failure, "the occurrences of %s and %s overlap%s",
        instant_spoken(earlier->start, zone).text, instant_spoken(later->start, zone).text,
        by_clock_change ? ", because the clocks change; give an end, not a duration" : "");
}

/* A clock change can move a start onto a later one, or past it. */
static bool put_in_order(const struct recurrence *recurrence, GArray *found,
                         struct failure *failure)
{
    g_array_sort(found, by_start_then_longest);
    guint kept = MIN(found->len, 1);
    for (guint i = 1; i < found->len; i++) {
        const struct interval *previous = &g_array_index(found, struct interval, kept - 1);
        const struct interval *next = &g_array_index(found, struct interval, i);
        if (next->start == previous->start)
            continue;
        if (next->start < previous->end)
            return overlap(recurrence, previous, next, failure);
        g_array_index(found, struct interval, kept++) = *next;
    }
    g_array_set_size(found, kept);
    return kept <= MAX_OCCURRENCES ||
           invalid(failure, "the rule has more than the limit of %d occurrences", MAX_OCCURRENCES);
}

static bool expand(struct name_expansion *expansion, bool *more, struct failure *failure)
{
    const struct rrule *rule = &expansion->rule;
    int64_t first = expansion->recurrence->wall_start;
    if (rule->count == 0)
        first = MAX(first, expansion->after - SLACK);
    bool ends = rule->until_form != UNTIL_NONE && rule->until <= expansion->until + SLACK;
    int64_t last = (ends ? rule->until : expansion->until) + SLACK;
    if (first <= last)
        search(expansion, first, MIN(last, first + LONGEST_SEARCH));
    *more = expansion->has_later || !(ends || is_used_up(expansion));
    if (!put_in_order(expansion->recurrence, expansion->found, failure))
        return false;
    return last - first <= LONGEST_SEARCH || is_used_up(expansion) ||
           invalid(failure, "the rule would have to be followed for more than 100 years");
}

GArray *recurrence_expand(const struct recurrence *recurrence, int64_t after, int64_t until,
                          bool *more, struct failure *failure)
{
    struct name_expansion expansion = {
        .recurrence = recurrence,
        .after = CLAMP(after, -SLACK, MAX_TIME),
        .until = CLAMP(until, -SLACK, MAX_TIME),
    };
    if (!rrule_parse(recurrence->rule, &expansion.rule, failure))
        return NULL;
    fill_in(&expansion.rule, recurrence->wall_start);
    const struct rrule_list *by = expansion.rule.by;
    expansion.hours = hours_of(&by[BY_HOUR]);
    expansion.in_hour = by[BY_MINUTE].values[0] * MINUTE + by[BY_SECOND].values[0];
    g_autoptr(GArray) found = g_array_new(FALSE, FALSE, sizeof(struct interval));
    expansion.found = found;
    return expand(&expansion, more, failure) ? g_steal_pointer(&found) : NULL;
}
