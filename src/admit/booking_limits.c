#include "admit/booking_limits.h"

#include "base/duration.h"
#include "base/instant.h"
#include "ledger/policies.h"
#include "place/series.h"

static struct usage_change usage_change_of(const struct booking_part *part, const char *name)
{
    const struct promise *old = part->draft.replaces;
    return (struct usage_change){part->pool, part->draft.project,
                                 old    ? old->name
                                 : name ? name
                                        : "",
                                 old ? &old->terms : NULL, &part->draft.terms};
}

static struct usage_change *usage_changes_of(const struct booking *booking)
{
    struct usage_change *list = g_new(struct usage_change, booking->parts->len);
    for (guint i = 0; i < booking->parts->len; i++)
        list[i] = usage_change_of(booking_part(booking, i), booking->request.name);
    return list;
}

static bool is_limited(const struct call *call, const struct booking_part *part)
{
    const struct draft *draft = &part->draft;
    return ledger_has_policies(call->ledger) && draft->terms.kind != KIND_OUTAGE &&
           ledger_governs(call->ledger, terms_account(&draft->terms, draft->project),
                          part->pool->row.name);
}

bool booking_is_limited(const struct call *call, const struct booking *booking)
{
    FOR_EACH (const struct booking_part, part, booking->parts)
        if (is_limited(call, part))
            return true;
    return false;
}

bool booking_keeps_limits(const struct call *call, const struct booking *booking,
                          struct violation *violation)
{
    g_autofree struct usage_change *list =
        booking_is_limited(call, booking) ? usage_changes_of(booking) : NULL;
    return !list || limits_are_kept(call->ledger, list, booking->parts->len, violation);
}

int64_t booking_retry_at(const struct call *call, const struct booking *booking,
                         const struct violation *violation, bool credits)
{
    g_autofree struct usage_change *list = usage_changes_of(booking);
    return limits_retry_at(call->ledger, violation, list, booking->parts->len, credits);
}

bool release_keeps_limits(struct call *call, struct promise_ref part, const struct terms *left,
                          struct verdict *verdict)
{
    const struct promise *promise = part.promise;
    struct usage_change change = {part.pool, promise->project, promise->name, &promise->terms,
                                  left};
    verdict->violated = terms_reserve(&promise->terms) && promise->holder->leases > 0 &&
                        !call->force &&
                        !limits_are_kept(call->ledger, &change, 1, &verdict->violation);
    return !verdict->violated || refuse(call, verdict, REFUSAL_LIMIT, part.pool);
}

void skip_over_limits(struct call *call, struct booking_part *series)
{
    int64_t now = call->moment.now;
    struct terms *terms = &series->draft.terms;
    struct usage_change change = usage_change_of(series, NULL);
    g_autoptr(GArray) allowance =
        is_limited(call, series) ? limits_allowance(call->ledger, &change, now, NEVER) : NULL;
    if (!allowance)
        return;
    g_autoptr(GArray) had = held_curve(ledger_held(series->pool, change.was), now, NEVER);
    g_autoptr(GArray) over = held_curve(ledger_held(series->pool, terms), now, NEVER);
    ranges_subtract(allowance, had);
    ranges_subtract(over, had);
    ranges_subtract(over, allowance);
    g_autoptr(GArray) kept = spans_new();
    g_autoptr(GArray) skipped = times_new();
    FOR_EACH (const struct span, span, terms_details(terms)->when.occurrences) {
        bool has_begun = change.was && span->start <= now;
        if (has_begun || curve_area(over, span->start, span->end) == 0)
            g_array_append_val(kept, *span);
        else
            g_array_append_val(skipped, span->nominal);
    }
    /* With nothing left it is better refused. */
    if (skipped->len == 0 || spans_after(kept, now) == kept->len)
        return;
    struct details *details = ledger_edit_details(call->ledger, terms);
    series_note_all_skipped(details, skipped);
    series_set_spans(terms, details, g_steal_pointer(&kept));
}

void violation_explain(const struct violation *violation, const struct draft *draft,
                       struct shortfall *shortfall)
{
    const struct terms *terms = &draft->terms;
    const struct limit *limit = &violation->limit;
    const struct calendar *calendar = draft->calendar;
    int64_t start = MAX(violation->worst.start, calendar->now);
    g_autoptr(GPtrArray) with =
        limit->rule == RULE_MAX_DURATION
            ? g_ptr_array_new()
            : calendar_during(calendar, start, MAX(violation->end, start + 1));
    bool only_booked = limit->rule == RULE_RESERVATIONS_PER_YEAR || !limit->policy;
    for (guint i = with->len; i-- > 0;) {
        const struct promise *other = calendar_principal(calendar, with->pdata[i]);
        if (other == draft->replaces || (only_booked && !terms_booked(&other->terms)) ||
            (limit->policy && !g_str_equal(other->holder->account, limit->account)))
            g_ptr_array_remove_index_fast(with, i);
    }
    struct shortage shortage = {
        .at = violation->at,
        .short_by = violation->over ? units_for(violation->over,
                                                MAX(1, measure_slot(limit->measure, calendar->node,
                                                                    terms_details(terms)->slot)))
                                    : terms->count};
    shortfall_set(shortfall, calendar, shortage, with, NULL);
    shortfall->unit = unit_of(terms);
    if (rule_is_quota(limit->rule)) {
        area hour = CORE_HOUR * measure_of_core(limit->measure);
        shortfall->short_by = (violation->worst.after - limit->bound.limit + hour - 1) / hour;
        shortfall->unit = limit->rule == RULE_QUOTA ? "core-hour" : "GPU-hour";
    }
}
