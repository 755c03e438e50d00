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

/* Adds what the rule gives in [start, end), at that size. */
static bool follow_rule(struct exported_series *exported, const json_t *series,
                        struct interval span, int64_t size, struct failure *failure)
{
    struct recurrence pattern = series_pattern(series);
    bool more = false;
    pattern.zone = exported->zone;
    g_autoptr(GArray) intervals = recurrence_expand(&pattern, span.start - pattern.length - DAY,
                                                    span.end - 1, &more, failure);
    FOR_EACH (const struct interval, interval, intervals) {
        struct occurrence occurrence = {interval->start, interval->end, interval->start,
                                        interval->end, size};
        if (interval->end > span.start)
            g_array_append_val(exported->occurrences, occurrence);
    }
    return intervals != NULL;
}

/* Only what it skipped is still known of a finished series. */
static bool read_finished(struct exported_series *exported, struct export *export,
                          const json_t *series)
{
    GArray *occurrences = exported->occurrences;
    struct interval span = {time_of(series, "start"),
                            MIN(time_of(series, "end"), instant_horizon(export->now))};
    if (span.start < span.end &&
        !follow_rule(exported, series, span, size_of(series), export->failure))
        return false;
    for (size_t i = 0; i < count_of(series, "skipped"); i++) {
        struct occurrence *skipped =
            find(occurrences, occurrences->len, time_in(item_of(series, "skipped", i)));
        if (skipped)
            skipped->size = 0;
    }
    FOR_EACH (struct occurrence, occurrence, occurrences)
        occurrence->end = MIN(occurrence->end, span.end);
    return true;
}

static bool read_unfinished(struct exported_series *exported, struct export *export,
                            const json_t *series)
{
    GArray *occurrences = exported->occurrences;
    struct interval span = {export->now, instant_horizon(export->now)};
    g_autoptr(json_t) shown = export_show(export, series, NEVER);
    if (!shown || !follow_rule(exported, series, span, 0, export->failure))
        return false;
    guint given = occurrences->len;
    for (size_t i = 0; i < count_of(shown, "occurrences"); i++) {
        const json_t *item = item_of(shown, "occurrences", i);
        int64_t nominal = time_of(item, text_of(item, "nominal") ? "nominal" : "start");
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
              (is_finished(series) ? read_finished : read_unfinished)(exported, export, series);
    exported->endless = ok && !is_finished(series) && !rule.count && rule.until_form == UNTIL_NONE;
    return ok || failed_in(export->failure, "%s", text_of(series, "id"));
}

void exported_series_clear(struct exported_series *exported)
{
    g_clear_pointer(&exported->zone, g_time_zone_unref);
    g_clear_pointer(&exported->occurrences, g_array_unref);
}
