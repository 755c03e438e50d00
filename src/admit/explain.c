#include "admit/explain.h"

#include "admit/booking_limits.h"
#include "contracts/contract.h"

/* What would be in the booking's way if the caller could use the whole pool. */
static enum obstacle obstacle_for_admin(const struct call *call, const struct booking *booking)
{
    struct call admin = *call;
    g_auto(booking_t) again = *booking;
    admin.role = ROLE_ADMIN;
    size_t mark = ledger_mark(call->ledger);
    decide_quietly(&admin, &again, EFFORT_SOME);
    ledger_undo_to(call->ledger, mark);
    FOR_EACH (struct booking_part, part, again.parts)
        if (part->result.obstacle != OBSTACLE_NONE && part_is_enforced(part))
            return part->result.obstacle;
    return OBSTACLE_NONE;
}

static const struct stage *stage_at_fault(const struct contract_change *change)
{
    return contract_stage(change->terms.details, &change->bottleneck);
}

/* How many of one gang's slots the whole pool has no room for. */
static int64_t beyond_the_pool(const struct contract_change *change)
{
    const struct calendar *calendar = change->pool->calendar;
    const struct stage *stage = stage_at_fault(change);
    return stage->gang -
           shape_slots(calendar->node, stage_slot(calendar, stage)) * change->pool->row.nodes;
}

static void explain_contract(struct call *call, const struct contract_change *change,
                             struct verdict *verdict)
{
    const struct calendar *calendar = change->pool->calendar;
    struct details shape = {.slot = stage_at_fault(change)->slot};
    if (shape_equal(shape.slot, pool_core(&change->pool->row)))
        shape.sizing = SIZING_CORES;
    struct terms unit = {.details = &shape};
    struct shortage shortage = {
        .at = change->bottleneck.start,
        .short_by = units_for(change->bottleneck.count, calendar_slot(calendar, &unit).cores)};
    shortage.short_by = MAX(shortage.short_by, beyond_the_pool(change));
    shortfall_set_beside(&verdict->shortfall, calendar, shortage, NULL, change->replaces);
    verdict->shortfall.unit = unit_of(&unit);
    verdict->shortfall.stage = GIVEN(change->bottleneck.stage);
    if (beyond_the_pool(change) > 0) {
        verdict->refusal = REFUSAL_GANG_TOO_LARGE;
    } else if (change->headroom > 0) {
        struct contract_change for_admin = *change;
        for_admin.headroom = 0;
        verdict->headroom_only = replan_would_grant(call->ledger, for_admin, &call->cause);
    }
}

static void explain_shortage(struct call *call, const struct booking *booking,
                             const struct booking_part *part, struct verdict *verdict)
{
    verdict->obstacle = verdict->obstacle_for_admin = part->result.obstacle;
    verdict->confined = part->confined;
    verdict->could_skip = booking->request.repeat && !booking->request.skip_conflicts;
    if (verdict->obstacle == OBSTACLE_COUNT && !part->confined &&
        call_headroom(call, part->pool) > 0)
        verdict->obstacle_for_admin = obstacle_for_admin(call, booking);
    verdict->headroom_only = verdict->obstacle_for_admin == OBSTACLE_NONE;
}

/* A request for GPUs is told what it lacks in GPUs, and not in slots or nodes. */
static void count_in_gpus(const struct booking *booking, const struct booking_part *part,
                          struct verdict *verdict)
{
    const struct terms *terms = &verdict->asked;
    verdict->in_gpus = size_unit_for(&booking->request.size, terms) == SIZE_GPUS;
    if (verdict->in_gpus)
        shortfall_count_in_gpus(&verdict->shortfall, part->draft.calendar, terms);
}

void explain(struct call *call, const struct booking *booking, const struct booking_part *at_fault,
             size_t mark, struct verdict *verdict)
{
    const struct booking_part *part = at_fault ? at_fault : booking_part(booking, 0);
    verdict->asked = part->draft.terms;
    if (verdict->refusal == REFUSAL_LIMIT)
        violation_explain(&verdict->violation, &part->draft, &verdict->shortfall);
    else if (at_fault)
        part_explain(call, part, &verdict->shortfall);
    if (verdict->refusal == REFUSAL_NONE) {
        verdict->shortfall.pool = at_fault && booking->parts->len > 1 ? part->pool : NULL;
        count_in_gpus(booking, part, verdict);
        return;
    }
    ledger_undo_to(call->ledger, mark);
    verdict->shows_asked = at_fault != NULL;
    if (verdict->refusal == REFUSAL_SHORTAGE)
        explain_shortage(call, booking, part, verdict);
    if (verdict->refusal == REFUSAL_NO_PLAN || verdict->refusal == REFUSAL_NO_PLAN_WITH_NODES)
        explain_contract(call, &booking->contract, verdict);
    count_in_gpus(booking, part, verdict);
}
