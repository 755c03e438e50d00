/* A series' stored occurrences, against its rule. Those that have begun are left as they are. */
#include "base/duration.h"
#include "base/instant.h"
#include "base/recurrence.h"
#include "base/zone.h"
#include "verify/audit.h"

struct series {
    const struct pool_audit *audit;
    const struct promise_row *row;
    const GArray *spans;
    bool edited; /* so that an occurrence may differ from the rule's in its times or size */
};

static bool check_order(const struct series *series)
{
    int64_t free_from = 0;
    FOR_EACH (const struct span, span, series->spans) {
        if (span->start < free_from) {
            findings_add_about(series->audit->findings, TOPIC_SERIES, series->row,
                               "its occurrence on %s starts before the one before it ends",
                               audit_when(series->audit, span->start).text);
            return false;
        }
        free_from = span->end;
    }
    return true;
}

/* As struct interval, for a series that is known up to `until`. NULL if the rule can't be used. */
static GArray *expand(const struct series *series, int64_t after, int64_t until)
{
    const struct details *details = series->row->terms.details;
    struct failure failure = {.message = "its first occurrence has no sensible time"};
    bool sound = details->when.wall_start > -DAY && details->when.wall_start <= MAX_TIME &&
                 details->when.length > 0 && details->when.length <= MAX_TIME;
    g_autoptr(GTimeZone) zone = sound ? zone_load(details->when.zone, &failure) : NULL;
    struct recurrence recurrence = {details->when.rule, zone, details->when.wall_start,
                                    details->when.length, details->when.wall_length};
    GArray *given =
        zone ? recurrence_expand(&recurrence, after, until, &(bool){false}, &failure) : NULL;
    if (!given)
        findings_add_about(series->audit->findings, TOPIC_SERIES, series->row,
                           "its rule can't be followed, so it will not be renewed: %s",
                           failure.message);
    return given;
}

static void check_occurrence(const struct series *series, const struct span *span,
                             const struct interval *given)
{
    const struct pool_audit *audit = series->audit;
    const struct terms *terms = &series->row->terms;
    if (!given)
        findings_add_about(audit->findings, TOPIC_SERIES, series->row,
                           "it has an occurrence on %s that its rule, %s, does not give",
                           audit_when(audit, span->start).text, terms_details(terms)->when.rule);
    else if (!series->edited && (span->start != given->start || span->end != given->end ||
                                 (!terms_contract(terms) && span->count != terms->count)))
        findings_add_about(audit->findings, TOPIC_SERIES, series->row,
                           "its occurrence on %s differs from the rule's in its times or size, "
                           "though the log has no change to it",
                           audit_when(audit, given->start).text);
}

static void compare(const struct series *series, GArray *given, int64_t after)
{
    const struct pool_audit *audit = series->audit;
    g_autoptr(GHashTable) awaited = g_hash_table_new(g_int64_hash, g_int64_equal);
    FOR_EACH (struct interval, interval, given)
        g_hash_table_add(awaited, &interval->start);
    FOR_EACH (const int64_t, nominal, terms_details(&series->row->terms)->when.skipped)
        g_hash_table_remove(awaited, nominal);
    int64_t busy_until = 0;
    FOR_EACH (const struct span, span, series->spans) {
        if (span->start <= after)
            busy_until = span->end;
        else if (span->nominal > after)
            check_occurrence(series, span, g_hash_table_lookup(awaited, &span->nominal));
        g_hash_table_remove(awaited, &span->nominal);
    }
    FOR_EACH (const struct interval, interval, given)
        if (interval->start >= busy_until && interval->end <= MAX_TIME &&
            g_hash_table_contains(awaited, &interval->start))
            findings_add_about(audit->findings, TOPIC_SERIES, series->row,
                               "its rule gives an occurrence on %s, which is neither stored nor "
                               "skipped, so nothing is kept for it",
                               audit_when(audit, interval->start).text);
}

void check_series(const struct pool_audit *audit, const struct promise_row *row)
{
    const struct terms *terms = &row->terms;
    const struct promise_history *history = history_of_promise(audit->history, terms->serial);
    struct series series = {audit, row,
                            terms_contract(terms) ? terms_details(terms)->contract.windows
                                                  : terms_spans(terms),
                            !history || history->edited};
    int64_t after = MAX(audit->now, history ? history->edited_at : 0);
    int64_t until = terms->details->when.expanded_until;
    if (until == NEVER) {
        until = instant_horizon(audit->now);
        FOR_EACH (const struct span, span, series.spans)
            until = MAX(until, span->nominal);
    }
    audit->findings->checked.occurrences += series.spans->len;
    g_autoptr(GArray) given =
        check_order(&series) ? expand(&series, after, CLAMP(until, after, MAX_TIME)) : NULL;
    if (given)
        compare(&series, given, after);
}
