#include "admit/admit.h"

#include "admit/approval.h"
#include "admit/explain.h"
#include "admit/hand_on.h"
#include "admit/offers/offers.h"
#include "admit/queue.h"
#include "admit/repair/loans.h"

static GPtrArray *already_leased(const struct draft *reservation)
{
    const struct terms *terms = &reservation->terms;
    if (terms_by_name(terms) || terms_intermittent(terms))
        return NULL;
    g_autoptr(GPtrArray) leases = calendar_uncovered_leases(
        reservation->calendar, reservation->project, terms->start, terms->end);
    GPtrArray *ids = leases->len > 0 ? g_ptr_array_new_with_free_func(g_free) : NULL;
    for (guint i = 0; i < leases->len; i++)
        g_ptr_array_add(ids, g_strdup(((struct promise *)leases->pdata[i])->id));
    return ids;
}

static void note_conflict(const struct call *call, struct promise_ref ref, struct verdict *verdict)
{
    const struct terms *terms = &ref.promise->terms;
    shortfall_clear(&verdict->shortfall);
    shortfall_find(&verdict->shortfall, ref.pool->calendar, MAX(terms->start, call->moment.now),
                   terms->end, ref.promise);
}

/* What an outage breaks is known only once the others have had a chance to move. */
static void record_part(struct call *call, struct booking_part *part, const char *name,
                        struct verdict *verdict)
{
    size_t mark = ledger_mark(call->ledger);
    struct promise_ref ref = apply_part(call, part, name);
    if (pool_has_loans(ref.pool) && ref.promise->terms.standing == STANDING_FIRM) {
        if (!verdict->preempted)
            verdict->preempted = g_ptr_array_new_with_free_func(g_free);
        loans_take_back(call->ledger, ref.pool, mark, &call->cause, verdict->preempted);
    }
    const struct calendar *calendar = ref.pool->calendar;
    bool by_count = part->result.obstacle == OBSTACLE_COUNT;
    bool may_have_moved =
        calendar_has(calendar, GROUP_CONTRACTS) || (calendar->placed > 0 && !by_count);
    if (ref.promise->terms.kind == KIND_OUTAGE && may_have_moved)
        note_conflict(call, ref, verdict);
    g_array_append_val(verdict->recorded, ref);
}

static void record_parts(struct call *call, const struct booking *booking, struct verdict *verdict)
{
    const struct change_request *request = &booking->request;
    if (!request->id && request->kind == KIND_RESERVATION)
        verdict->already_leased = already_leased(&booking_part(booking, 0)->draft);
    FOR_EACH (struct booking_part, part, booking->parts) {
        if (part_needs_approval(call, part)) {
            verdict->needs_approval = true;
            record_part(call, part, request->name, verdict);
            return;
        }
    }
    FOR_EACH (struct booking_part, part, booking->parts)
        record_part(call, part, request->name, verdict);
}

/* `was` is NULL for a new one. */
static bool finish_contract(struct call *call, const struct contract_change *change,
                            const struct terms *was, struct verdict *verdict)
{
    struct promise_ref ref = {change->pool, change->promise};
    int64_t now = call->moment.now;
    if (ref.promise->terms.end <= now)
        return leaves_nothing(call);
    bool disturbs = was || change->regardless || change->moved_others;
    repair_after_change(call->ledger, ref.pool, now, disturbs ? NEVER : now, &call->cause);
    if (change->regardless)
        note_conflict(call, ref, verdict);
    verdict->needs_approval = approval_needed(call, ref.pool, was, &ref.promise->terms);
    g_array_append_val(verdict->recorded, ref);
    return true;
}

static bool record_waiting(struct call *call, const struct booking *booking,
                           struct verdict *verdict)
{
    call->failure->code = FAILURE_NONE;
    verdict->refusal = REFUSAL_NONE;
    /* It waits with all its occurrences, unless it would then lapse at once: which are to be
     * skipped is known only in its turn. */
    g_auto(booking_t) whole = {.request = booking->request};
    whole.request.skip_conflicts = false;
    if (booking->request.skip_conflicts && booking_draft_quietly(call, &whole) &&
        booking_part(&whole, 0)->draft.terms.start > call->moment.now) {
        ledger_edit_details(call->ledger, &booking_part(&whole, 0)->draft.terms)->queue.skips =
            true;
        booking = &whole;
    }
    verdict->needs_approval = part_needs_approval(call, booking_part(booking, 0));
    struct promise_ref ref = queue_join(call, booking);
    verdict->recorded = g_array_append_val(g_array_new(FALSE, FALSE, sizeof ref), ref);
    return true;
}

bool admit(struct call *call, const struct change_request *request, struct verdict *verdict)
{
    g_auto(booking_t) booking = {.request = *request};
    const struct booking_part *at_fault = NULL;
    struct terms was = {0};
    bool granted = booking_draft(call, &booking, verdict) &&
                   (!request->asap || request->id || queue_find_start(call, &booking, verdict));
    if (granted) {
        size_t mark = ledger_mark(call->ledger);
        /* Deciding on a contract changes it. The journal keeps these details alive. */
        if (booking.contract.replaces)
            was = booking.contract.replaces->terms;
        granted = decide(call, &booking, EFFORT_FULL, verdict, &at_fault);
        if (request->waitlist && queue_may_wait(call, &booking, verdict)) {
            ledger_undo_to(call->ledger, mark);
            return record_waiting(call, &booking, verdict);
        }
        if (granted || verdict->refusal != REFUSAL_NONE)
            explain(call, &booking, at_fault, mark, verdict);
    }
    if (!granted) {
        if (verdict->refusal != REFUSAL_NONE)
            offers_find(call, &booking, verdict);
        return false;
    }
    /* Over budget it would be recorded only to be undone, which is slow beside a long series. */
    if (!call_spend(call, 0))
        return false;
    verdict->recorded = g_array_new(FALSE, FALSE, sizeof(struct promise_ref));
    if (booking.contract.pool)
        return finish_contract(call, &booking.contract, booking.contract.replaces ? &was : NULL,
                               verdict);
    record_parts(call, &booking, verdict);
    if (request->asap && request->id && !verdict->needs_approval)
        FOR_EACH (const struct promise_ref, ref, verdict->recorded)
            queue_move_up(call, *ref);
    return true;
}
