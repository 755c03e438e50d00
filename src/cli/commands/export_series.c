/* How a series differs from its rule: its occurrences, set beside those that the rule gives. */
#include <stdlib.h>

#include "base/duration.h"
#include "base/instant.h"
#include "base/json.h"
#include "base/ranges.h"
#include "base/rrule.h"
#include "base/zone.h"
#include "cli/commands/export.h"
#include "cli/views/details.h"
#include "cli/views/series.h"

static int by_nominal(const void *first, const void *second)
{
    int64_t a = ((const struct occurrence *)first)->nominal;
    int64_t b = ((const struct occurrence *)second)->nominal;
    return (a > b) - (a < b);
}

/* Among the first `count`, which are in order. */
static struct occurrence *find(GArray *occurrences, guint count, int64_t nominal)
{
    struct occurrence key = {.nominal = nominal};
    return count ? bsearch(&key, occurrences->data, count, sizeof key, by_nominal) : NULL;
}

/* Adds what the rule gives in [start, end), each as left out. */
static bool follow_rule(struct exported_series *exported, const json_t *series,
                        struct interval span, struct failure *failure)
{
    struct recurrence pattern = series_pattern(series);
    bool more = false;
    pattern.zone = exported->zone;
    g_autoptr(GArray) intervals = recurrence_expand(&pattern, span.start - pattern.length - DAY,
                                                    span.end - 1, &more, failure);
    FOR_EACH (const struct interval, interval, intervals) {
        struct occurrence occurrence = {interval->start, interval->end, interval->start,
                                        interval->end, 0};
        if (interval->end > span.start)
            g_array_append_val(exported->occurrences, occurrence);
    }
    return intervals != NULL;
}

static int64_t nominal_of(const json_t *occurrence)
{
    return time_of(occurrence, text_of(occurrence, "nominal") ? "nominal" : "start");
}

/* From the first start that the rule gave a finished series' occurrences, to just past the last. */
static struct interval span_run(const json_t *shown)
{
    struct interval span = {NEVER, 0};
    for (size_t i = 0; i < count_of(shown, "occurrences"); i++) {
        int64_t nominal = nominal_of(item_of(shown, "occurrences", i));
        span = (struct interval){MIN(span.start, nominal), MAX(span.end, nominal + 1)};
    }
    return span;
}

static bool read_occurrences(struct exported_series *exported, struct export *export,
                             const json_t *series)
{
    GArray *occurrences = exported->occurrences;
    g_autoptr(json_t) shown = export_show(export, series, NEVER);
    struct interval span = is_finished(series)
                               ? span_run(shown)
                               : (struct interval){export->now, instant_horizon(export->now)};
    if (!shown || (span.start < span.end && !follow_rule(exported, series, span, export->failure)))
        return false;
    guint given = occurrences->len;
    for (size_t i = 0; i < count_of(shown, "occurrences"); i++) {
        const json_t *item = item_of(shown, "occurrences", i);
        int64_t nominal = nominal_of(item);
        struct occurrence *ruled = find(occurrences, given, nominal);
        struct occurrence actual = {nominal, ruled ? ruled->nominal_end : 0, time_of(item, "start"),
                                    time_of(item, "end"), size_of(item)};
        if (ruled)
            *ruled = actual;
        else if (nominal < span.end)
            g_array_append_val(occurrences, actual);
    }
    g_array_sort(occurrences, by_nominal);
    return true;
}

bool exported_series_read(struct exported_series *exported, struct export *export,
                          const json_t *series)
{
    struct rrule rule;
    exported->occurrences = g_array_new(FALSE, FALSE, sizeof(struct occurrence));
    exported->zone = zone_load(text_of(series, "tz"), export->failure);
    bool ok = exported->zone && rrule_parse(text_of(series, "repeat"), &rule, export->failure) &&
              read_occurrences(exported, export, series);
    exported->endless = ok && !is_finished(series) && !rule.count && rule.until_form == UNTIL_NONE;
    return ok || failed_in(export->failure, "%s", text_of(series, "id"));
}

void exported_series_clear(struct exported_series *exported)
{
    g_clear_pointer(&exported->zone, g_time_zone_unref);
    g_clear_pointer(&exported->occurrences, g_array_unref);
}
