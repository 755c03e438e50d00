/* Planning contracts around the limits of policy. */
#include "admit/replan/constraints.h"

#include "contracts/contract.h"
#include "ledger/cache.h"
#include "ledger/policies.h"

static bool is_limited(const struct ledger *ledger, const struct pool *pool,
                       const struct promise *contract)
{
    return ledger_governs(ledger, contract->project, pool->row.name);
}

void hold_limited_contracts(struct ledger *ledger, struct pool *pool, struct planner *planner)
{
    g_autoptr(GPtrArray) contracts =
        ledger_has_policies(ledger) ? calendar_group(pool->calendar, GROUP_CONTRACTS) : NULL;
    for (guint i = 0; contracts && i < contracts->len; i++)
        if (is_limited(ledger, pool, contracts->pdata[i]))
            planner_hold(planner, contracts->pdata[i]);
}

bool moves_keep_limits(struct ledger *ledger, struct pool *pool, const GArray *moves,
                       const struct usage_change *own, struct violation *violation)
{
    g_autofree struct usage_change *list = g_new(struct usage_change, moves->len + 1);
    g_autofree struct terms *moved = g_new(struct terms, moves->len + 1);
    size_t count = 0;
    if (own)
        list[count++] = *own;
    FOR_EACH (const struct replan, move, moves) {
        const struct promise *contract = move->contract;
        if (!is_limited(ledger, pool, contract))
            continue;
        struct terms *terms = &moved[count];
        *terms = contract->terms;
        contract_set_plan(terms, ledger_edit_details(ledger, terms), g_array_copy(move->plan));
        list[count++] =
            (struct usage_change){pool, contract->project, contract->name, &contract->terms, terms};
    }
    return count == 0 || limits_are_kept(ledger, list, count, violation);
}

/* The move that is at this index of the list that moves_keep_limits() judges, or NULL. */
static const struct replan *limited_move(const struct ledger *ledger, const struct pool *pool,
                                         const GArray *moves, size_t index)
{
    FOR_EACH (const struct replan, move, moves)
        if (is_limited(ledger, pool, move->contract) && index-- == 0)
            return move;
    return NULL;
}

struct delay delay_for_limit(const struct ledger *ledger, const struct pool *pool,
                             const GArray *moves, const struct violation *violation)
{
    const struct replan *move = limited_move(ledger, pool, moves, violation->index);
    if (!move || violation->by_leases)
        return (struct delay){0};
    const struct wave *first = NULL;
    FOR_EACH (const struct wave, wave, move->plan)
        if (wave->end > violation->at && (!first || wave->end < first->end))
            first = wave;
    if (!first)
        return (struct delay){0};
    const GArray *windows = move->contract->terms.details->contract.windows;
    struct span window = g_array_index(windows, struct span, spans_after(windows, first->start));
    enum rule rule = violation->limit.rule;
    int64_t until = rule == RULE_MAX_DURATION
                        ? violation->end - (int64_t)violation->limit.bound.limit
                    : rule == RULE_RESERVATIONS_PER_YEAR ? violation->end
                                                         : first->end;
    return until < window.end ? (struct delay){move->contract, window.start, until}
                              : (struct delay){0};
}

static void confine(struct replan_constraints *constraints, const GArray *most, int64_t start,
                    int64_t end)
{
    for (guint cursor = 0; start < end;) {
        struct range run = ranges_next(most, &cursor, start);
        struct span span = {start, MIN(run.stop, end), run.each, 0};
        g_array_append_val(constraints->confined, span);
        start = span.end;
    }
}

static int64_t last_deadline(const struct terms *terms)
{
    const GArray *windows = terms_details(terms)->contract.windows;
    return g_array_index(windows, struct span, windows->len - 1).end;
}

/* At first the planner is given the allowance. Moving others can free more than that, so after that
 * it is told where it took too much. */
static bool constrain_by_allowance(struct ledger *ledger, struct replan_constraints *constraints,
                                   struct planner *planner, const struct usage_change *own)
{
    int64_t end = last_deadline(own->terms);
    g_autoptr(GArray) allowance = limits_allowance(ledger, own, ledger->now, end);
    g_autoptr(GArray) excess = held_curve(ledger_held(own->pool, own->terms), ledger->now, end);
    ranges_subtract(excess, allowance);
    if (!constraints->knows_allowance)
        confine(constraints, allowance, ledger->now, end);
    FOR_EACH (struct range, run, constraints->knows_allowance ? excess : NULL) {
        int64_t unused = MAX(0, planner_free_at(planner, run->first));
        g_array_append_vals(constraints->avoided,
                            &(struct span){run->first, run->stop, unused + run->each, 0}, 1);
    }
    constraints->knows_allowance = true;
    return excess->len > 0;
}

static int64_t gangs_admitted(struct bound bound, const GArray *curve, struct range gang,
                              int64_t gangs, int64_t horizon)
{
    int64_t fitting = 0;
    for (int64_t next = gangs; fitting < gangs; next = gangs - (gangs - fitting) / 2) {
        if (windows_admit(bound, curve, (struct range){gang.first, gang.stop, next * gang.each},
                          horizon))
            fitting = next;
        else
            gangs = next - 1;
    }
    return fitting;
}

/* Keeps the plan's gangs, in order, while the quota lasts. Then it may have no more than those
 * until the next gang could start. */
static bool constrain_by_quota(struct ledger *ledger, struct replan_constraints *constraints,
                               const struct usage_change *own, const struct limit *limit)
{
    const struct details *contract = own->terms->details;
    int64_t end = last_deadline(own->terms);
    g_autoptr(GArray) taken = limit_usage_of_others(ledger, limit, own, 1, ledger->now, end);
    g_autoptr(GArray) kept = ranges_new();
    FOR_EACH (const struct wave, wave, contract->contract.plan) {
        const struct stage *stage = contract_stage(contract, wave);
        const struct calendar *calendar = own->pool->calendar;
        struct range gang = {MAX(wave->start, ledger->now), wave->end,
                             stage->gang *
                                 measure_slot(limit->measure, calendar->node, stage->slot)};
        if (gang.first >= gang.stop)
            continue;
        int64_t gangs = wave->count / stage->gang;
        int64_t fitting = gangs_admitted(limit->bound, taken, gang, gangs, end);
        g_autoptr(GArray) admitted = ranges_of(gang.first, gang.stop, fitting * gang.each);
        ranges_add(taken, admitted);
        g_autoptr(GArray) cores = ranges_of(
            gang.first, gang.stop, fitting * stage->gang * stage_slot(calendar, stage).cores);
        ranges_add(kept, cores);
        if (fitting == gangs)
            continue;
        int64_t resumption = windows_earliest(limit->bound, taken, gang, end);
        if (resumption == NEVER && !terms_details(own->terms)->when.rule)
            return false;
        const GArray *windows = contract->contract.windows;
        int64_t deadline =
            g_array_index(windows, struct span, spans_after(windows, gang.first)).end;
        confine(constraints, kept, gang.first, MIN(resumption, deadline));
        return true;
    }
    return false;
}

/* Of a choice of stages, the one that was chosen is made too long to be chosen again. */
static bool bar_stage(struct replan_constraints *constraints, const struct details *contract)
{
    const GArray *plan = contract->contract.plan;
    if (contract->contract.mode != MODE_ANY || plan->len == 0)
        return false;
    GArray *stages = g_array_copy(constraints->steer->contract.stages);
    details_set_array(&constraints->steer->contract.stages, stages);
    struct stage *chosen =
        &g_array_index(stages, struct stage, g_array_index(plan, struct wave, plan->len - 1).stage);
    bool was_barred = chosen->duration == MAX_TIME;
    chosen->duration = MAX_TIME;
    constraints->steer->contract.preference = PREFER_EARLY;
    constraints->knows_allowance = false;
    g_array_set_size(constraints->confined, 0);
    return !was_barred;
}

static bool prefer(struct replan_constraints *constraints, enum preference preference)
{
    bool differs = constraints->steer->contract.preference != preference;
    constraints->steer->contract.preference = preference;
    return differs;
}

bool constrain_by_limit(struct ledger *ledger, struct replan_constraints *constraints,
                        struct planner *planner, const struct usage_change *own,
                        const struct violation *violation)
{
    const struct details *contract = own->terms->details;
    bool first = !constraints->steer;
    if (violation->by_leases)
        return false;
    if (first)
        constraints->steer = ledger_edit_details(ledger, &(struct terms){.details = contract});
    g_autoptr(GArray) nothing = ranges_new();
    switch (violation->limit.rule) {
    case RULE_MAX_DURATION:
        /* A plan that is pushed to one end of its window is the shortest. */
        return (constraints->steer->contract.preference != PREFER_LATE || first)
                   ? prefer(constraints, constraints->steer->contract.preference == PREFER_EARLY
                                             ? PREFER_LATE
                                             : PREFER_EARLY)
                   : bar_stage(constraints, contract);
    case RULE_RESERVATIONS_PER_YEAR:
        if (!prefer(constraints, PREFER_EARLY))
            confine(constraints, nothing, violation->at,
                    MIN(violation->end, last_deadline(own->terms)));
        return true;
    case RULE_QUOTA:
    case RULE_GPU_QUOTA:
        return prefer(constraints, PREFER_EARLY) ||
               constrain_by_quota(ledger, constraints, own, &violation->limit) ||
               bar_stage(constraints, contract);
    default:
        return constrain_by_allowance(ledger, constraints, planner, own);
    }
}
