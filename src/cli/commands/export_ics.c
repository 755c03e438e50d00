/* Promises as events for calendar programs.
 *
 * A series is one event with its rule, in its zone. Programs disagree about a local time that a
 * clock change skips or repeats, and about a length that spans one, so no such occurrence is left
 * to the rule: each is spelled out in UTC.
 */
#include <inttypes.h>

#include "base/duration.h"
#include "base/instant.h"
#include "base/json.h"
#include "base/ranges.h"
#include "base/rrule.h"
#include "base/zone.h"
#include "cli/commands/export.h"
#include "cli/views/contract.h"
#include "cli/views/details.h"
#include "cli/views/series.h"
#include "formats/ics.h"

enum {
    UID_DIGITS = 32
};

/* No clock is changed by more, nor twice within it. */
#define LONGEST_SHIFT (3 * HOUR)

/* How far ahead a recurring contract's runs are written. No rule gives them, so each is an event.
 */
#define RUNS_AHEAD (366 * DAY)

struct writer {
    struct export *export;
    GString *events;
    GHashTable *zones; /* by name, those that the events use */
    int64_t earliest;  /* of their local times */
};

/* The serial tells a promise from an earlier one of its name, and no update changes it. `nominal`
 * is 0 unless the event is an occurrence that stands alone. */
static void write_uid(GString *out, const json_t *promise, int64_t nominal)
{
    g_autofree char *identity =
        g_strdup_printf("%s/%s/%" PRId64 "/%" PRId64, text_of(promise, "pool"),
                        text_of(promise, "id"), number_of(promise, "serial"), nominal);
    g_autofree char *digest = g_compute_checksum_for_string(G_CHECKSUM_SHA256, identity, -1);
    ics_line(out, "UID:%.*s@earmark", UID_DIGITS, digest);
}

static void describe_contract(GString *text, const json_t *contract)
{
    g_string_append_printf(text, "Window: %s to %s\n",
                           instant_utc(time_of(contract, "arrival")).text,
                           instant_utc(time_of(contract, "deadline")).text);
    for (size_t i = 0; i < count_of(contract, "stages"); i++)
        g_string_append_printf(text, "Stage %zu: %s\n", i,
                               stage_text(item_of(contract, "stages", i)).text);
    if (may_move(contract))
        g_string_append(text, "It may move inside its window until it starts.\n");
}

static void write_description(GString *out, const json_t *promise)
{
    static const char *const keys[][2] = {
        {"Project", "project"}, {"Kind", "kind"},          {"Only on", "on"},
        {"Rule", "repeat"},     {"Within", "reservation"}, {"Note", "note"},
    };
    g_autoptr(GString) text = g_string_new(NULL);
    for (size_t i = 0; i < G_N_ELEMENTS(keys); i++)
        if (text_of(promise, keys[i][1]))
            g_string_append_printf(text, "%s: %s\n", keys[i][0], text_of(promise, keys[i][1]));
    if (text_of(promise, "placement") && !is_series(promise))
        g_string_append_printf(text, "Nodes: %s%s\n", text_of(promise, "placement"),
                               is_tentative(promise) ? " (tentative)" : "");
    if (is_contract(promise))
        describe_contract(text, promise);
    else if (g_str_equal(unit_word(promise), "slot"))
        g_string_append_printf(text, "Each slot: %s\n",
                               shape_text(json_object_get(promise, "slot")).text);
    if (flag_of(promise, "overdue"))
        g_string_append(text, "It is overdue, and holds its nodes until it is released.\n");
    if (has_text(promise, "state", "waiting"))
        g_string_append(text, "It is on the waiting list, and holds nothing.\n");
    if (flag_of(promise, "preemptible") && !is_finished(promise))
        g_string_append(text, "It is preemptible, and ends when its place is needed.\n");
    if (flag_of(promise, "asap") && has_text(promise, "state", "scheduled"))
        g_string_append(text, "It starts sooner if room is freed.\n");
    if (!text_of(promise, "end"))
        g_string_append(text, "It has no end.\n");
    ics_text(out, "DESCRIPTION", g_strchomp(text->str));
}

static const char *status_of(const json_t *promise)
{
    if ((is_contract(promise) && may_move(promise)) || has_text(promise, "state", "waiting") ||
        (flag_of(promise, "preemptible") && !is_finished(promise)))
        return "TENTATIVE";
    return has_text(promise, "state", "cancelled") ? "CANCELLED" : "CONFIRMED";
}

/* Many programs show no status. */
static const char *remark_on(const json_t *promise)
{
    if (has_text(promise, "state", "waiting"))
        return " (waiting list)";
    if (flag_of(promise, "preemptible"))
        return " (preemptible)";
    return has_text(promise, "kind", "outage") ? " down" : "";
}

/* Everything but the times. The event does not make its reader busy. */
static void begin_event(struct writer *writer, const json_t *promise, int64_t size, int64_t nominal)
{
    GString *out = writer->events;
    bool staged = count_of(promise, "stages") > 1;
    g_autofree char *summary = g_strdup_printf(
        "%s: %s %s %s%s", text_of(promise, "id"),
        (is_contract(promise) ? work_text(promise) : counted(size, unit_word(promise))).text,
        staged ? "on" : "of", text_of(promise, "pool"), remark_on(promise));
    ics_line(out, "BEGIN:VEVENT");
    write_uid(out, promise, nominal);
    ics_instant(out, "DTSTAMP", writer->export->now);
    ics_line(out, "SEQUENCE:%" PRId64, MAX(number_of(promise, "revision") - 1, 0));
    ics_text(out, "SUMMARY", summary);
    write_description(out, promise);
    ics_text(out, "LOCATION", text_of(promise, "pool"));
    ics_text(out, "CATEGORIES", text_of(promise, "kind"));
    ics_line(out, "STATUS:%s", status_of(promise));
    ics_line(out, "TRANSP:TRANSPARENT");
}

static void end_event(GString *out, int64_t start, int64_t end)
{
    ics_instant(out, "DTSTART", start);
    if (end > start)
        ics_instant(out, "DTEND", end);
    ics_line(out, "END:VEVENT");
}

/* An event without an end would take no time, so one that never ends runs to the horizon. */
static void write_single(struct writer *writer, const json_t *promise)
{
    int64_t end = time_of(promise, "end");
    begin_event(writer, promise, size_of(promise), 0);
    end_event(writer->events, time_of(promise, "start"),
              end == NEVER ? instant_horizon(writer->export->now) : end);
}

/* One run of a recurring contract, as if it were a contract by itself. It goes by its deadline. */
static void write_run(struct writer *writer, const json_t *contract, const json_t *occurrence)
{
    g_autoptr(json_t) run = json_copy((json_t *)contract);
    json_object_update(run, (json_t *)occurrence);
    put_text(run, "state", time_of(run, "start") <= writer->export->now ? "active" : "scheduled");
    begin_event(writer, run, size_of(run), time_of(run, "deadline"));
    end_event(writer->events, time_of(run, "start"), time_of(run, "end"));
}

static bool write_runs(struct writer *writer, const json_t *contract)
{
    int64_t from =
        MAX(writer->export->now, MIN(time_of(contract, "arrival"), MAX_TIME - RUNS_AHEAD));
    g_autoptr(json_t) shown = export_show(writer->export, contract, from + RUNS_AHEAD);
    for (size_t i = 0; i < count_of(shown, "occurrences"); i++)
        write_run(writer, contract, item_of(shown, "occurrences", i));
    return shown != NULL;
}

/* The local time that a clock change skipped and that means this instant, or else its own. */
static int64_t wall_before_gap(GTimeZone *zone, int64_t instant)
{
    int64_t wall = instant + zone_offset(zone, instant - LONGEST_SHIFT);
    return zone_from_wall(zone, wall) == instant ? wall : zone_to_wall(zone, instant);
}

/* Whether every program would find this occurrence by the rule. */
static bool is_regular(GTimeZone *zone, const struct occurrence *occurrence)
{
    int64_t wall = zone_to_wall(zone, occurrence->nominal);
    int64_t second_time = wall - zone_offset(zone, occurrence->nominal + LONGEST_SHIFT);
    bool repeated = second_time != occurrence->nominal && zone_to_wall(zone, second_time) == wall;
    return occurrence->nominal_end && !repeated &&
           wall_before_gap(zone, occurrence->nominal) == wall;
}

static void write_exclusions(GString *out, GTimeZone *zone, const struct occurrence *occurrence)
{
    int64_t wall = zone_to_wall(zone, occurrence->nominal);
    if (occurrence->nominal_end && (occurrence->size == 0 || !is_regular(zone, occurrence)))
        ics_wall(out, "EXDATE", wall, zone);
    if (occurrence->nominal_end && wall_before_gap(zone, occurrence->nominal) != wall)
        ics_wall(out, "EXDATE", wall_before_gap(zone, occurrence->nominal), zone);
}

/* The event starts later than the series did, so a COUNT becomes the last occurrence's time. */
static void write_rule(GString *out, const json_t *series, const struct exported_series *exported)
{
    struct rrule rule;
    struct failure checked;
    rrule_parse(text_of(series, "repeat"), &rule, &checked);
    if (!exported->endless) {
        rule.count = 0;
        rule.until_form = UNTIL_UTC;
        FOR_EACH (const struct occurrence, occurrence, exported->occurrences)
            rule.until = occurrence->nominal_end ? occurrence->nominal : rule.until;
    }
    g_autofree char *text = rrule_text(&rule);
    ics_line(out, "RRULE:%s", text);
}

static void write_master(struct writer *writer, const json_t *series,
                         const struct exported_series *exported, int64_t first)
{
    GString *out = writer->events;
    GTimeZone *zone = exported->zone;
    int64_t length = series_pattern(series).length;
    g_hash_table_insert(writer->zones, g_strdup(text_of(series, "tz")), g_time_zone_ref(zone));
    writer->earliest = MIN(writer->earliest, first);
    begin_event(writer, series, size_of(series), 0);
    ics_wall(out, "DTSTART", zone_to_wall(zone, first), zone);
    ics_line(out, "DURATION:PT%" PRId64 "H%" PRId64 "M%" PRId64 "S", length / HOUR,
             length % HOUR / MINUTE, length % MINUTE);
    write_rule(out, series, exported);
    FOR_EACH (const struct occurrence, occurrence, exported->occurrences)
        if (occurrence->nominal > first)
            write_exclusions(out, zone, occurrence);
    ics_line(out, "END:VEVENT");
}

/* `first` is where the event with the rule starts. */
static void write_exception(struct writer *writer, const json_t *series, GTimeZone *zone,
                            const struct occurrence *occurrence, int64_t first)
{
    bool by_rule = occurrence->nominal >= first && is_regular(zone, occurrence);
    if (by_rule && occurrence->start == occurrence->nominal &&
        occurrence->size == size_of(series) &&
        occurrence->end - occurrence->start == series_pattern(series).length &&
        zone_offset(zone, occurrence->start) == zone_offset(zone, occurrence->end))
        return;
    begin_event(writer, series, occurrence->size, by_rule ? 0 : occurrence->nominal);
    if (by_rule)
        ics_wall(writer->events, "RECURRENCE-ID", zone_to_wall(zone, occurrence->nominal), zone);
    end_event(writer->events, occurrence->start, occurrence->end);
}

static bool write_series(struct writer *writer, const json_t *series)
{
    g_auto(exported_series_t) exported = {0};
    if (!exported_series_read(&exported, writer->export, series))
        return false;
    int64_t first = NEVER;
    FOR_EACH (const struct occurrence, occurrence, exported.occurrences)
        if (first == NEVER && occurrence->size > 0 && is_regular(exported.zone, occurrence))
            first = occurrence->nominal;
    if (first != NEVER)
        write_master(writer, series, &exported, first);
    FOR_EACH (const struct occurrence, occurrence, exported.occurrences)
        if (occurrence->size > 0)
            write_exception(writer, series, exported.zone, occurrence, first);
    return true;
}

static void write_zones(const struct writer *writer)
{
    struct export *export = writer->export;
    g_autoptr(GList) names =
        g_list_sort(g_hash_table_get_keys(writer->zones), (GCompareFunc)g_strcmp0);
    for (const GList *name = names; name; name = name->next)
        ics_zone(export->out, g_hash_table_lookup(writer->zones, name->data),
                 MAX(0, writer->earliest - writer->earliest % DAY - DAY),
                 instant_horizon(export->now) + 366 * DAY);
}

static void free_zone(void *zone)
{
    g_time_zone_unref(zone);
}

bool export_ics(struct export *export, const json_t *reply)
{
    g_autoptr(GString) events = g_string_new(NULL);
    g_autoptr(GHashTable) zones = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, free_zone);
    struct writer writer = {export, events, zones, export->now};
    for (size_t i = 0; i < count_of(reply, "promises"); i++) {
        const json_t *promise = item_of(reply, "promises", i);
        if (!is_series(promise) || has_text(promise, "state", "cancelled") ||
            (is_contract(promise) && is_finished(promise)))
            write_single(&writer, promise);
        else if (!(is_contract(promise) ? write_runs : write_series)(&writer, promise))
            return false;
    }
    /* A calendar must have something in it. */
    if (events->len == 0)
        g_hash_table_insert(zones, g_strdup("UTC"), g_time_zone_new_utc());
    ics_line(export->out, "BEGIN:VCALENDAR");
    ics_line(export->out, "VERSION:2.0");
    ics_line(export->out, "PRODID:-//earmark//earmark %s//EN", earmark_version());
    write_zones(&writer);
    g_string_append(export->out, events->str);
    ics_line(export->out, "END:VCALENDAR");
    return true;
}
