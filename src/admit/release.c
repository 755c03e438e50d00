/* Giving up a promise, or one of its occurrences. */
#include "admit/admit.h"
#include "admit/booking_limits.h"
#include "admit/part.h"
#include "contracts/contract.h"
#include "ledger/notices.h"
#include "place/series.h"

struct promise_row release(struct call *call, struct promise_ref ref)
{
    int64_t start = ref.promise->terms.start;
    int64_t end = ref.promise->held_until;
    g_autoptr(GPtrArray) children =
        terms_contract(&ref.promise->terms)
            ? contract_members(ref.pool->calendar, ref.promise, KIND_RESERVATION)
            : g_ptr_array_new();
    for (guint i = 0; i < children->len; i++)
        end_promise(call->ledger, (struct promise_ref){ref.pool, children->pdata[i]}, &call->cause);
    access_repin_leases(call, ref, NULL);
    size_t mark = ledger_mark(call->ledger);
    struct promise_row row = end_promise(call->ledger, ref, &call->cause);
    if (call->reason)
        row = ledger_give_reason(call->ledger, mark, call->reason);
    repair_after_change(call->ledger, ref.pool, start, end, &call->cause);
    return row;
}

/* The series goes on, unless that was all it had left. */
static bool release_occurrence(struct call *call, struct promise_ref ref, int64_t start,
                               struct released *released, struct verdict *verdict)
{
    struct booking_part part = part_for_promise(ref);
    if (!repeat_skip(call, start, &part, &released->occurrence) ||
        !release_keeps_limits(call, ref, &part.draft.terms, verdict))
        return false;
    const struct when *when = &part.draft.terms.details->when;
    bool was_last = when->expanded_until == NEVER &&
                    spans_after(when->occurrences, call->moment.now) == when->occurrences->len;
    released->had_begun = released->occurrence.start <= call->moment.now;
    released->promise =
        was_last ? release(call, ref) : promise_row_of(apply_part(call, &part, NULL));
    return true;
}

/* Gives up what is left of the contract's window that opens then. */
static bool release_window(struct call *call, struct promise_ref ref, int64_t arrival,
                           struct released *released, struct verdict *verdict)
{
    int64_t now = call->moment.now;
    struct terms terms = ref.promise->terms;
    if (!terms_details(&terms)->when.rule)
        return invalid(call->failure, "occurrence: '%s' doesn't recur", ref.promise->id);
    struct details *details = ledger_edit_details(call->ledger, &terms);
    g_autoptr(GArray) windows = g_array_copy(details->contract.windows);
    const struct span *found = repeat_find(call, ref.promise, windows, arrival);
    if (!found)
        return false;
    struct span window = *found;
    g_autoptr(GArray) begun = contract_waves(details, window.start, MIN(now + 1, window.end));
    GArray *plan = g_array_copy(details->contract.plan);
    plan_drop(plan, MAX(window.start, now), window.end);
    FOR_EACH (struct wave, wave, begun->len ? plan : NULL)
        wave->end = wave->start < now ? MIN(wave->end, now) : wave->end;
    g_array_remove_index(windows, (guint)(found - &g_array_index(windows, struct span, 0)));
    series_note_skipped(details, window.nominal);
    details_set_array(&details->contract.windows, g_steal_pointer(&windows));
    contract_set_plan(&terms, details, plan);
    if (!release_keeps_limits(call, ref, &terms, verdict))
        return false;
    released->occurrence = window;
    released->had_begun = begun->len > 0;
    if (terms.end <= now || plan->len == 0) {
        released->promise = release(call, ref);
        return true;
    }
    replan_trim_contract(call->ledger, ref, &terms, &call->cause);
    repair_after_change(call->ledger, ref.pool, window.start, window.end, &call->cause);
    released->promise = promise_row_of(ref);
    return true;
}

/* The effect on the series doesn't say which occurrence went, nor why. */
static void tell_of_occurrence(const struct call *call, struct pool *pool,
                               const struct released *released)
{
    if (released->promise.outcome != OUTCOME_OPEN || released->promise.terms.kind == KIND_OUTAGE)
        return;
    struct notice notice = notice_about(call->ledger, &released->promise, EVENT_WITHDRAWN);
    notice.aspect = ASPECT_OCCURRENCE;
    notice.start = released->occurrence.start;
    notice.end = released->occurrence.end;
    notice.why = call->reason;
    ledger_notify(call->ledger, pool, &notice, &call->cause);
}

bool admit_release(struct call *call, struct promise_ref ref, struct number occurrence,
                   struct released *released, struct verdict *verdict)
{
    if (occurrence.given && ref.promise->terms.standing == STANDING_WAITING)
        return invalid(call->failure,
                       "occurrence: '%s' is on the waiting list, which it can leave only whole",
                       ref.promise->id);
    if (occurrence.given) {
        bool done = (terms_contract(&ref.promise->terms) ? release_window : release_occurrence)(
            call, ref, occurrence.value, released, verdict);
        if (done)
            tell_of_occurrence(call, ref.pool, released);
        return done;
    }
    if (!release_keeps_limits(call, ref, NULL, verdict))
        return false;
    released->promise = release(call, ref);
    return true;
}
