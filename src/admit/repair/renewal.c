/* Expanding a series' rule, at first and again as the horizon moves. */
#include <string.h>

#include "admit/repair/private.h"
#include "admit/replan/contracts.h"
#include "base/instant.h"
#include "base/recurrence.h"
#include "base/zone.h"
#include "place/series.h"

GArray *series_expand(struct ledger *ledger, struct details *details, int64_t after, int64_t count,
                      struct failure *failure)
{
    /* A rule can't be stopped while it is followed, and one with hours can be long. */
    if (strstr(details->when.rule, "HOUR") && !budget_allows_scan(ledger_budget(ledger))) {
        failure_set(failure, FAILURE_INVALID, OVER_BUDGET);
        return NULL;
    }
    g_autoptr(GTimeZone) zone = zone_load(details->when.zone, failure);
    struct recurrence recurrence = {details->when.rule, zone, details->when.wall_start,
                                    details->when.length, details->when.wall_length};
    int64_t until = MIN(instant_horizon(ledger->now) + SERIES_MARGIN, MAX_TIME);
    bool more = false;
    g_autoptr(GArray) found =
        zone ? recurrence_expand(&recurrence, after, until, &more, failure) : NULL;
    if (!found)
        return NULL;
    budget_spend(ledger_budget(ledger), WORK_A_SPAN * (int64_t)found->len);
    details->when.expanded_until = more && until < MAX_TIME ? until : NEVER;
    GArray *spans = spans_new();
    FOR_EACH (struct interval, interval, found) {
        struct span span = {MAX(interval->start, ledger->now), interval->end, count,
                            interval->start};
        if (span.start < span.end && span.end <= MAX_TIME)
            g_array_append_val(spans, span);
    }
    return spans;
}

/* A series whose zone has gone from this machine stays as it is, until that is back. */
static void renew(struct ledger *ledger, struct promise_ref part)
{
    const struct terms *old = &part.promise->terms;
    struct draft draft = {part.pool->calendar, part.promise->project, part.promise, *old};
    struct details *details = ledger_edit_details(ledger, &draft.terms);
    int64_t after = details->when.expanded_until;
    struct failure ignored;
    GArray *spans = series_expand(ledger, details, after, old->count, &ignored);
    if (!spans)
        return;
    const GArray *known = terms_details(old)->when.occurrences;
    series_set_spans(&draft.terms, details, g_array_prepend_vals(spans, known->data, known->len));
    if (old->kind != KIND_OUTAGE)
        series_skip_conflicts(&draft, details, after, 0);
    struct placement_result result = {0};
    if (place_needed(draft.calendar, &draft.terms) && !place(&draft, EFFORT_SOME, &result)) {
        placement_result_clear(&result);
        place_regardless(&draft, &result);
    }
    struct cause cause = {.action = "renew"};
    ledger_record_placement(ledger, part.pool, &result, &draft.terms, &cause);
    ledger_change_promise(ledger, part, &draft.terms, &cause);
    placement_result_clear(&result);
}

/* Plans the windows that the horizon has come near, and skips those that don't fit. */
static void renew_contract(struct ledger *ledger, struct promise_ref part)
{
    /* Pools are renewed one after another, so this can't depend on limits, which span them. */
    struct contract_change change = {.pool = part.pool,
                                     .replaces = part.promise,
                                     .terms = part.promise->terms,
                                     .unlimited = true,
                                     .holds_limited = true};
    struct details *details = ledger_edit_details(ledger, &change.terms);
    const GArray *known = details->contract.windows;
    struct failure ignored;
    GArray *windows = series_expand(ledger, details, details->when.expanded_until, 1, &ignored);
    if (!windows)
        return;
    change.from = known->len ? g_array_index(known, struct span, known->len - 1).end : 0;
    details_set_array(&details->contract.windows,
                      g_array_prepend_vals(windows, known->data, known->len));
    struct cause cause = {.action = "renew"};
    if (!replan_contract(ledger, &change, &cause)) {
        change.regardless = true;
        replan_contract(ledger, &change, &cause);
    }
}

/* When one is due, all are renewed, oldest first, so that it is the newer of two that skips. */
void series_renew(struct ledger *ledger, struct pool *pool)
{
    int64_t soonest = NEVER;
    FOR_EACH_KEY (const struct promise, promise, pool->calendar->groups[GROUP_SERIES])
        soonest = MIN(soonest, promise->terms.details->when.expanded_until);
    if (soonest >= instant_horizon(ledger->now) + SERIES_LEAST_MARGIN)
        return;
    g_autoptr(GPtrArray) series = calendar_group(pool->calendar, GROUP_SERIES);
    /* Planning a contract can free children, which have no rule. */
    for (guint i = series->len; i-- > 0;)
        if (((struct promise *)series->pdata[i])->terms.details->when.expanded_until == NEVER)
            g_ptr_array_remove_index(series, i);
    for (guint i = 0; i < series->len; i++) {
        struct promise_ref part = {pool, series->pdata[i]};
        (terms_contract(&part.promise->terms) ? renew_contract : renew)(ledger, part);
    }
}
