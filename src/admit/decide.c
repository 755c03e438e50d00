#include "admit/decide.h"

#include "admit/booking_limits.h"
#include "base/instant.h"

bool decide_times(struct call *call, const struct booking_part *part, struct verdict *verdict)
{
    int64_t horizon = instant_horizon(call->moment.now);
    const struct terms *terms = &part->draft.terms;
    const struct terms *old = part->draft.replaces ? &part->draft.replaces->terms : NULL;
    enum refusal refusal = REFUSAL_END_BEYOND_HORIZON;
    if (terms_contract(terms)) {
        verdict->time = g_array_index(terms->details->contract.windows, struct span, 0).end;
        refusal = REFUSAL_DEADLINE_BEYOND_HORIZON;
    } else if (terms->start > horizon && (!old || terms->start != old->start)) {
        verdict->time = terms->start;
        refusal = REFUSAL_START_BEYOND_HORIZON;
    } else {
        bool is_new =
            terms->end != NEVER && !terms_intermittent(terms) && (!old || terms->end != old->end);
        verdict->time = is_new ? terms->end : 0;
    }
    return verdict->time <= horizon || refuse(call, verdict, refusal, part->pool);
}

static bool is_forced(const struct call *call, const struct booking *booking)
{
    return call->force && !booking->asks_only && !booking->request.preemptible;
}

static bool oversteps(const struct call *call, const struct booking_part *lease)
{
    struct count_query query = part_query(call, lease);
    return lease->confined && !room_admits(&query, NULL);
}

static bool decide_limits(struct call *call, const struct booking *booking, struct verdict *verdict,
                          const struct booking_part **at_fault)
{
    struct violation violation;
    if (booking_keeps_limits(call, booking, &violation))
        return true;
    const struct booking_part *part = booking_part(booking, (guint)violation.index);
    /* It will be refused for `access`, which tells a guest nothing of the host's usage. */
    if (oversteps(call, part))
        return true;
    verdict->violated = true;
    verdict->violation = violation;
    call->cause.forced = is_forced(call, booking);
    if (call->cause.forced)
        return true;
    *at_fault = part;
    return refuse(call, verdict, REFUSAL_LIMIT, part->pool);
}

/* The limits that moving the project's own contracts can make room under. */
static bool may_yield(const struct violation *violation)
{
    return violation->limit.rule != RULE_MAX_DURATION &&
           violation->limit.rule != RULE_RESERVATIONS_PER_YEAR && !violation->by_leases;
}

static void make_room_under_limits(struct call *call, struct booking *booking)
{
    struct booking_part *part = booking_part(booking, 0);
    const struct draft *draft = &part->draft;
    struct violation violation;
    size_t mark = ledger_mark(call->ledger);
    if (!calendar_has(draft->calendar, GROUP_CONTRACTS) || part->confined ||
        booking_keeps_limits(call, booking, &violation) || !may_yield(&violation) ||
        !replan_under_limits(call->ledger, part->pool, draft, call_headroom(call, part->pool),
                             &call->cause))
        return;
    if (booking_keeps_limits(call, booking, &violation))
        part->replanned = true;
    else
        ledger_undo_to(call->ledger, mark);
}

/* The same for a contract that has just been found to break one, which is then planned. */
static bool plan_beside_own_contracts(struct call *call, struct contract_change *change)
{
    struct contract_change again = *change;
    size_t mark = ledger_mark(call->ledger);
    again.violated = false;
    if (!change->violated || !may_yield(&change->violation) ||
        !replan_under_limits_for_contract(call->ledger, &again, &call->cause))
        return false;
    if (!replan_contract(call->ledger, &again, &call->cause)) {
        ledger_undo_to(call->ledger, mark);
        return false;
    }
    *change = again;
    change->moved_others = true;
    return true;
}

static void note_shortage(const struct booking_part **first, const struct booking_part *part)
{
    if (!*first || part->result.shortage.at < (*first)->result.shortage.at)
        *first = part;
}

static bool decide_parts(struct call *call, struct booking *booking, enum effort effort,
                         struct verdict *verdict, const struct booking_part **at_fault)
{
    const struct booking_part *enforced = NULL;
    bool replanned = false;
    if (effort != EFFORT_NONE)
        make_room_under_limits(call, booking);
    if (!decide_limits(call, booking, verdict, at_fault))
        return false;
    FOR_EACH (struct booking_part, part, booking->parts) {
        bool fits = try_fit(call, part, effort);
        replanned |= part->replanned;
        if (fits)
            continue;
        note_shortage(at_fault, part);
        if (booking->asks_only || part_is_enforced(part))
            note_shortage(&enforced, part);
    }
    if (enforced && !is_forced(call, booking)) {
        *at_fault = enforced;
        return refuse(call, verdict, REFUSAL_SHORTAGE, enforced->pool);
    }
    /* The project's own contracts may have moved to beside it. */
    if (replanned && !decide_limits(call, booking, verdict, at_fault))
        return false;
    call->cause.forced |= enforced != NULL;
    return true;
}

/* Force lifts the limits of policy first, and advisory mode never does. */
static bool decide_contract(struct call *call, struct contract_change *change,
                            struct verdict *verdict)
{
    bool advisory = change->pool->row.advisory;
    if (replan_contract(call->ledger, change, &call->cause) ||
        plan_beside_own_contracts(call, change))
        return true;
    /* Advisory mode alone may do, and only trying that shows whether a limit is broken. */
    change->regardless = advisory && call->force;
    if (change->regardless && !change->violated &&
        replan_contract(call->ledger, change, &call->cause))
        return true;
    change->regardless = false;
    change->unlimited = call->force;
    call->cause.forced = call->force && (change->violated || !advisory);
    verdict->violated = call->force && change->violated;
    verdict->violation = change->violation;
    if (verdict->violated && replan_contract(call->ledger, change, &call->cause))
        return true;
    change->regardless = call->force || advisory;
    if (change->regardless && replan_contract(call->ledger, change, &call->cause))
        return true;
    change->promise = NULL;
    verdict->violated = change->violated;
    verdict->violation = change->violation;
    verdict->time = change->stuck.end;
    if (change->violated)
        return refuse(call, verdict, REFUSAL_LIMIT, change->pool);
    if (change->bottleneck.start == NEVER)
        return invalid(call->failure,
                       "its plan would have more than the limit of %d parts; make the gangs "
                       "larger, or end the series sooner",
                       MAX_WAVES);
    return refuse(call, verdict, change->lacks_nodes ? REFUSAL_NO_PLAN_WITH_NODES : REFUSAL_NO_PLAN,
                  change->pool);
}

static bool decide_bounded_contract(struct call *call, struct contract_change *change,
                                    struct verdict *verdict)
{
    size_t mark = ledger_mark(call->ledger);
    /* The journal keeps these details alive. */
    struct terms was = change->replaces ? change->replaces->terms : (struct terms){0};
    if (!decide_contract(call, change, verdict))
        return false;
    if (contract_keeps_max_booked(call, change, change->replaces ? &was : NULL,
                                  &verdict->violation))
        return true;
    ledger_undo_to(call->ledger, mark);
    change->promise = NULL;
    verdict->violated = true;
    return refuse(call, verdict, REFUSAL_LIMIT, change->pool);
}

bool decide(struct call *call, struct booking *booking, enum effort effort, struct verdict *verdict,
            const struct booking_part **at_fault)
{
    *at_fault = NULL;
    FOR_EACH (struct booking_part, part, booking->parts)
        if (!decide_times(call, part, verdict))
            return false;
    call->cause.forced = false;
    return booking->contract.pool ? decide_bounded_contract(call, &booking->contract, verdict)
                                  : decide_parts(call, booking, effort, verdict, at_fault);
}

static bool run_quietly(const struct call *call, struct booking *booking, const enum effort *effort)
{
    struct failure ignored;
    struct call quiet = *call;
    g_auto(verdict_t) verdict = {0};
    const struct booking_part *at_fault = NULL;
    ignored.code = FAILURE_NONE;
    quiet.failure = &ignored;
    return booking_draft(&quiet, booking, &verdict) &&
           (!effort || decide(&quiet, booking, *effort, &verdict, &at_fault));
}

bool booking_draft_quietly(const struct call *call, struct booking *booking)
{
    return run_quietly(call, booking, NULL);
}

bool decide_quietly(const struct call *call, struct booking *booking, enum effort effort)
{
    return run_quietly(call, booking, &effort);
}
