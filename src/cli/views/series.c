#include "cli/views/series.h"

#include <inttypes.h>

#include "base/duration.h"
#include "base/instant.h"
#include "base/json.h"
#include "base/rrule.h"
#include "cli/ask.h"
#include "cli/views/contract.h"
#include "cli/views/details.h"

enum {
    OCCURRENCES_SHOWN = 6,
    SKIPPED_SHOWN = 4,
    DAYS = 7,
};

static const char *const day_names[DAYS] = {"Mon", "Tue", "Wed", "Thu", "Fri", "Sat", "Sun"};

bool is_series(const json_t *promise)
{
    return text_of(promise, "repeat") != NULL;
}

struct recurrence series_pattern(const json_t *series)
{
    const json_t *first = json_object_get(series, "first");
    struct recurrence pattern = {
        .rule = text_of(series, "repeat"),
        .wall_start = time_of(first, "start"),
        .wall_length = text_of(first, "end") != NULL,
    };
    pattern.length = pattern.wall_length ? time_of(first, "end") - pattern.wall_start
                                         : number_of(first, "duration");
    return pattern;
}

static struct short_text wall_text(int64_t wall, const char *format)
{
    g_autoptr(GDateTime) time = g_date_time_new_from_unix_utc(wall);
    g_autofree char *text = time ? g_date_time_format(time, format) : NULL;
    return short_text_of("%s", text ? text : "");
}

static struct short_text clock_text(int64_t wall)
{
    return wall_text(wall, wall % MINUTE ? "%T" : "%R");
}

/* "Mon, Wed" or "2nd Tue". It is empty if a day's ordinal has no short name. */
static struct short_text days_text(const struct rrule_list *days)
{
    static const char *const ordinals[] = {"last ", "", "1st ", "2nd ", "3rd ", "4th ", "5th "};
    g_autoptr(GString) text = g_string_new(NULL);
    for (int i = 0; i < days->count; i++) {
        int shifted = days->values[i] + DAYS;
        if (shifted < 0 || shifted / DAYS >= (int)G_N_ELEMENTS(ordinals))
            return short_text_of("%s", "");
        g_string_append_printf(text, "%s%s%s", i ? ", " : "", ordinals[shifted / DAYS],
                               day_names[shifted % DAYS]);
    }
    return short_text_of("%s",
                         g_str_equal(text->str, "Mon, Tue, Wed, Thu, Fri") ? "weekday" : text->str);
}

/* Empty unless the rule is a plain one. */
static struct short_text rule_in_words(struct recurrence pattern)
{
    static const char *const periods[] = {"hour", "day", "week", "month", "year"};
    struct rrule rule;
    struct failure ignored;
    bool plain = rrule_parse(pattern.rule, &rule, &ignored) && rule.frequency != FREQ_HOURLY;
    for (int by = 0; plain && by < BY_LISTS; by++)
        plain = by == BY_DAY || rule.by[by].count == 0;
    if (!plain)
        return short_text_of("%s", "");
    bool has_days = rule.by[BY_DAY].count > 0;
    struct short_text period = rule.interval == 1 ? short_text_of("%s", periods[rule.frequency])
                                                  : counted(rule.interval, periods[rule.frequency]);
    if (rule.frequency == FREQ_DAILY && !has_days)
        return short_text_of("every %s", period.text);
    const char *format = rule.frequency == FREQ_MONTHLY ? "day %-d" : "%b %-d";
    struct short_text days =
        has_days ? days_text(&rule.by[BY_DAY])
                 : wall_text(pattern.wall_start, rule.frequency == FREQ_WEEKLY ? "%a" : format);
    if (!*days.text)
        return days;
    if (rule.frequency <= FREQ_WEEKLY && rule.interval == 1)
        return short_text_of("every %s", days.text);
    return short_text_of("every %s on %s%s", period.text,
                         g_ascii_isupper(*days.text) || !has_days ? "" : "the ", days.text);
}

struct short_text rule_text(const json_t *series)
{
    struct short_text words = rule_in_words(series_pattern(series));
    return *words.text ? words : short_text_of("%s", text_of(series, "repeat"));
}

struct short_text series_text(const json_t *series)
{
    struct recurrence pattern = series_pattern(series);
    struct short_text words = rule_in_words(pattern);
    const char *zone = text_of(series, "tz");
    if (!*words.text)
        return short_text_of("repeating, for %s each time", duration_text(pattern.length).text);
    if (pattern.wall_length && pattern.length < DAY)
        return short_text_of("%s from %s to %s (%s)", words.text,
                             clock_text(pattern.wall_start).text,
                             clock_text(pattern.wall_start + pattern.length).text, zone);
    return short_text_of("%s at %s (%s) for %s", words.text, clock_text(pattern.wall_start).text,
                         zone, duration_text(pattern.length).text);
}

static void say_skipped(const struct view *view, const json_t *series)
{
    size_t count = count_of(series, "skipped");
    g_autoptr(GString) text = g_string_new(NULL);
    for (size_t i = 0; i < MIN(count, SKIPPED_SHOWN); i++)
        g_string_append_printf(
            text, "%s%s", i ? ", " : "",
            instant_local(time_in(item_of(series, "skipped", i)), view->zone).text);
    if (count > SKIPPED_SHOWN)
        g_string_append_printf(text, " and %zu more", count - SKIPPED_SHOWN);
    if (count > 0)
        say_detail("Skipped:", "%s", text->str);
}

void say_series(const struct view *view, const json_t *series)
{
    const json_t *next = json_object_get(series, "next");
    say_detail("Rule:", "%s in %s, %s%s", text_of(series, "repeat"), text_of(series, "tz"),
               text_of(series, "end") ? "ending on " : "with no end",
               text_of(series, "end") ? spoken(view, series, "end").text : "");
    if (next)
        say_detail(has_text(series, "state", "active") ? "Running:" : "Next:", "%s",
                   span_of(view, next).text);
    say_skipped(view, series);
}

/* A series that was booked during an occurrence starts late, but has moved nothing. */
static bool was_moved(const json_t *series, const json_t *occurrence)
{
    int64_t start = time_of(occurrence, "start");
    bool joined_late = has_text(series, "state", "active") && start == time_of(series, "start") &&
                       time_of(occurrence, "nominal") < start;
    return text_of(occurrence, "nominal") && !joined_late;
}

static void add_occurrence(struct table *table, const struct view *view, const json_t *series,
                           const json_t *occurrence)
{
    int64_t length = time_of(occurrence, "end") - time_of(occurrence, "start");
    table_add(
        table,
        WORDS(spoken(view, occurrence, "start").text, spoken(view, occurrence, "end").text,
              duration_text(length).text, size_text(occurrence).text,
              hosts_cell(text_of(occurrence, "placement"), HOSTS_IN_CELL).text,
              was_moved(series, occurrence) ? time_cell(view, occurrence, "nominal").text : ""));
}

static void add_run(struct table *table, const struct view *view, const json_t *run)
{
    table_add(table,
              WORDS(time_cell(view, run, "arrival").text, time_cell(view, run, "start").text,
                    time_cell(view, run, "end").text, time_cell(view, run, "deadline").text));
}

void print_occurrences(const struct view *view, const json_t *series)
{
    size_t count = count_of(series, "occurrences");
    bool bounded = json_object_get(view->request, "end") ||
                   json_object_get(view->request, "duration") ||
                   json_object_get(view->request, "serial");
    size_t shown = bounded ? count : MIN(count, OCCURRENCES_SHOWN);
    blank_line();
    if (count == 0) {
        say("It has no occurrence in that time.");
        return;
    }
    struct table *table = table_create(
        is_contract(series) ? WORDS("ARRIVAL", "START", "END", "DEADLINE")
                            : WORDS("START", "END", ">LENGTH", ">SIZE", "ON", "MOVED FROM"));
    for (size_t i = 0; i < shown; i++)
        if (is_contract(series))
            add_run(table, view, item_of(series, "occurrences", i));
        else
            add_occurrence(table, view, series, item_of(series, "occurrences", i));
    table_finish(table);
    if (shown < count)
        say("And %zu more%s. With --end or --duration, all of that time's are listed.",
            count - shown, text_of(series, "end") ? "" : " up to the booking horizon");
}

json_t *ask_occurrence(const struct view *view, const json_t *series, const char *time)
{
    g_autoptr(json_t) shown = ask_aside(
        view->invocation, json_pack("{ss ss ss ss* si}", "op", "show", "id", text_of(series, "id"),
                                    "pool", text_of(series, "pool"), "start", time, "duration", 1));
    return json_incref((json_t *)item_of(shown, "occurrences", 0));
}
