#include "admit/replan/contracts.h"

#include "admit/replan/children.h"
#include "admit/replan/constraints.h"
#include "contracts/contract.h"
#include "ledger/policies.h"
#include "place/series.h"

enum {
    MOST_ATTEMPTS = 12,
    MOST_LIMITED_ATTEMPTS = 64,
};

static bool has_parts(const struct terms *contract)
{
    FOR_EACH (const struct stage, stage, terms_details(contract)->contract.stages)
        if (stage->slot.cores > 0)
            return true;
    return false;
}

static void suppose_overdue_stay(struct planner *planner, const struct calendar *calendar,
                                 GPtrArray *own_leases)
{
    g_autoptr(GPtrArray) overdue = calendar_group(calendar, GROUP_OVERDUE);
    for (guint i = 0; i < overdue->len; i++) {
        const struct promise *lease = overdue->pdata[i];
        if (lease->held_until != NEVER && !g_ptr_array_find(own_leases, lease, NULL))
            FOR_EACH_RESOURCE (resource)
                planner_suppose(planner, resource, lease->held_until, NEVER,
                                lease->terms.count *
                                    shape_amount(calendar_slot(calendar, &lease->terms), resource));
    }
}

/* The contract's own leases go on using it, so they are not in its way. */
static struct planner *planner_for(struct ledger *ledger, const struct contract_change *change,
                                   const struct replan_constraints *constraints)
{
    const struct calendar *calendar = change->pool->calendar;
    const struct promise *old = change->replaces;
    struct planner *planner =
        planner_create(calendar, change->headroom, old, has_parts(&change->terms));
    planner_pack(planner, constraints->packed);
    g_autoptr(GPtrArray) leases =
        old ? contract_members(calendar, old, KIND_LEASE) : g_ptr_array_new();
    for (guint i = 0; i < leases->len; i++) {
        const struct promise *lease = leases->pdata[i];
        FOR_EACH_RESOURCE (resource)
            planner_suppose(planner, resource, lease->terms.start, lease->held_until,
                            -lease->terms.count *
                                shape_amount(calendar_slot(calendar, &lease->terms), resource));
    }
    if (constraints->overdue_stay)
        suppose_overdue_stay(planner, calendar, leases);
    FOR_EACH (const struct span, span, constraints->avoided)
        planner_suppose(planner, RESOURCE_CORES, span->start, span->end, span->count);
    FOR_EACH (const struct span, span, constraints->confined)
        planner_confine(planner, span->start, span->end, span->count);
    if (constraints->holds_limited)
        hold_limited_contracts(ledger, change->pool, planner);
    return planner;
}

static bool starts_a_wave(const struct terms *terms, int64_t start, int64_t end)
{
    g_autoptr(GArray) waves = contract_waves(terms->details, start, end);
    return waves->len > 0;
}

/* Gives the terms a plan for each window that needs one, or leaves the window out. */
static bool plan_windows(struct ledger *ledger, struct contract_change *change,
                         struct planner *planner, const struct replan_constraints *constraints,
                         struct terms *terms)
{
    struct details *details = ledger_edit_details(ledger, terms);
    g_autoptr(GArray) plan = g_array_copy(details->contract.plan);
    g_autoptr(GArray) kept = spans_new();
    g_autoptr(GArray) skipped = times_new();
    bool any = plan->len > 0;
    FOR_EACH (const struct span, window, details->contract.windows) {
        struct assignment assignment = {constraints->steer ? constraints->steer : details,
                                        window->start, window->end};
        bool planned = window->end <= change->from ||
                       starts_a_wave(terms, window->start, window->end) ||
                       planner_assign(planner, &assignment, plan);
        if (!planned && window->start > change->skip_after && (any || window + 1 != window_stop)) {
            g_array_append_val(skipped, window->nominal);
            continue;
        }
        if (!planned && constraints->steer && !change->regardless)
            return false;
        if (!planned) {
            assignment.contract = details;
            struct wave worst = planner_overbook(planner, &assignment, plan);
            if (!change->lacks_nodes && change->bottleneck.start == NEVER) {
                change->stuck = *window;
                change->bottleneck = worst;
            }
        }
        if ((!planned && !change->regardless) || plan->len > MAX_WAVES)
            return false;
        any |= window->end > change->from;
        g_array_append_val(kept, *window);
    }
    if (skipped->len > 0)
        series_note_all_skipped(details, skipped);
    details_set_array(&details->contract.windows, g_steal_pointer(&kept));
    contract_set_plan(terms, details, g_steal_pointer(&plan));
    return true;
}

/* The next plan must have less at the instant that failed or, where that lay inside a wave, just
 * before. */
static void constrain_by_nodes(struct replan_constraints *constraints,
                               struct contract_change *change, struct planner *planner,
                               const struct terms *terms, const struct unplaced_child *child)
{
    const struct calendar *calendar = change->pool->calendar;
    const struct placement_result *failed = &child->result;
    int64_t at = failed->shortage.at;
    if (!change->lacks_nodes) {
        change->lacks_nodes = true;
        const GArray *windows = terms_details(terms)->contract.windows;
        change->stuck =
            g_array_index(windows, struct span, MIN(spans_after(windows, at), windows->len - 1));
        change->bottleneck = (struct wave){
            at, at + 1, failed->shortage.short_by * calendar_slot(calendar, terms).cores, 0};
    }
    if (!constraints->tried_packing &&
        (terms_partial(terms) || calendar_has(calendar, GROUP_PARTIAL))) {
        constraints->tried_packing = true;
        constraints->packed = child->slot;
        return;
    }
    struct span span = {at - 1, at, 0, 0};
    if (starts_a_wave(terms, at, at + 1)) {
        bool proved = failed->retry_at > at;
        span = (struct span){
            at, proved ? failed->retry_at : calendar_next_end(calendar, at, at + 1), 0, 0};
    }
    span.count = MAX(0, planner_free_at(planner, span.start)) +
                 failed->shortage.short_by * calendar_slot(calendar, terms).cores;
    g_array_append_val(constraints->avoided, span);
}

bool contract_needs_places(const struct contract_change *change)
{
    return has_parts(&change->terms) || place_needed(change->pool->calendar, &change->terms);
}

static const struct promise *put_contract(struct ledger *ledger,
                                          const struct contract_change *change, struct terms *terms,
                                          const struct cause *cause)
{
    if (contract_needs_places(change))
        details_set_array(&ledger_edit_details(ledger, terms)->placement, placement_new());
    if (!change->replaces)
        return ledger_add_promise(ledger, change->pool, change->project, change->name, terms,
                                  cause);
    ledger_change_promise(ledger, (struct promise_ref){change->pool, change->replaces}, terms,
                          cause);
    return change->replaces;
}

enum attempt_outcome {
    ATTEMPT_DONE,
    ATTEMPT_AGAIN,
    ATTEMPT_LIMITED, /* worth another, now that more is known of the limits */
    ATTEMPT_FAILED,
};

/* ATTEMPT_DONE if the plan and its moves keep to the limits of policy. */
static enum attempt_outcome try_limits(struct ledger *ledger, struct contract_change *change,
                                       struct replan_constraints *constraints,
                                       struct planner *planner, const struct terms *terms,
                                       const GArray *moves)
{
    const struct promise *old = change->replaces;
    struct usage_change own = {change->pool, old ? old->project : change->project,
                               old ? old->name : change->name, old ? &old->terms : NULL, terms};
    struct violation violation;
    if (!ledger_has_policies(ledger) ||
        moves_keep_limits(ledger, change->pool, moves, change->unlimited ? NULL : &own, &violation))
        return ATTEMPT_DONE;
    if (change->unlimited || limits_are_kept(ledger, &own, 1, &violation)) {
        constraints->holds_limited = true;
        return ATTEMPT_LIMITED;
    }
    if (!change->violated) {
        const GArray *windows = terms_details(terms)->contract.windows;
        change->violated = true;
        change->violation = violation;
        change->stuck = g_array_index(windows, struct span,
                                      MIN(spans_after(windows, violation.at), windows->len - 1));
    }
    return constrain_by_limit(ledger, constraints, planner, &own, &violation) ? ATTEMPT_LIMITED
                                                                              : ATTEMPT_FAILED;
}

static enum attempt_outcome attempt(struct ledger *ledger, struct contract_change *change,
                                    struct replan_constraints *constraints,
                                    const struct cause *cause)
{
    size_t mark = ledger_mark(ledger);
    struct planner *planner = planner_for(ledger, change, constraints);
    struct terms terms = change->terms;
    struct unplaced_child failed = {0};
    enum attempt_outcome outcome = constraints->packed.cores > 0 ? ATTEMPT_AGAIN : ATTEMPT_FAILED;
    g_autoptr(GArray) moves =
        plan_windows(ledger, change, planner, constraints, &terms) ? planner_moves(planner) : NULL;
    if (moves)
        outcome = try_limits(ledger, change, constraints, planner, &terms, moves);
    else
        constraints->packed = (struct shape){0};
    if (outcome == ATTEMPT_DONE) {
        change->moved_others = moves->len > 0;
        change->promise = put_contract(ledger, change, &terms, cause);
        if (!children_follow(ledger, change->pool, moves, change->promise,
                             change->regardless ? NULL : &failed, cause)) {
            outcome = ATTEMPT_AGAIN;
            ledger_undo_to(ledger, mark);
            constrain_by_nodes(constraints, change, planner, &terms, &failed);
        }
    }
    placement_result_clear(&failed.result);
    planner_destroy(planner);
    return outcome;
}

static void lift_old_plan(struct ledger *ledger, const struct contract_change *change,
                          const struct cause *cause)
{
    if (change->replaces)
        children_retract(ledger, (struct promise_ref){change->pool, change->replaces},
                         &change->terms, cause);
}

static bool attempt_until_done(struct ledger *ledger, struct contract_change *change,
                               bool overdue_stay, const struct cause *cause)
{
    size_t mark = ledger_mark(ledger);
    g_autoptr(GArray) avoided = spans_new();
    g_autoptr(GArray) confined = spans_new();
    struct replan_constraints constraints = {.avoided = avoided,
                                             .confined = confined,
                                             .holds_limited = change->holds_limited,
                                             .overdue_stay = overdue_stay};
    enum attempt_outcome outcome = ATTEMPT_AGAIN;
    change->bottleneck.start = NEVER;
    change->lacks_nodes = false;
    lift_old_plan(ledger, change, cause);
    for (int again = 0, limited = 0; outcome != ATTEMPT_DONE && outcome != ATTEMPT_FAILED &&
                                     again < MOST_ATTEMPTS && limited < MOST_LIMITED_ATTEMPTS;) {
        outcome = attempt(ledger, change, &constraints, cause);
        again += outcome == ATTEMPT_AGAIN;
        limited += outcome == ATTEMPT_LIMITED;
    }
    if (outcome != ATTEMPT_DONE)
        ledger_undo_to(ledger, mark);
    return outcome == ATTEMPT_DONE;
}

/* It counts on the end of an overdue lease only if there is no other plan. */
bool replan_contract(struct ledger *ledger, struct contract_change *change,
                     const struct cause *cause)
{
    const struct calendar *calendar = change->pool->calendar;
    struct contract_change wary = *change;
    wary.regardless = false;
    wary.skip_after = NEVER;
    if (!calendar_has(calendar, GROUP_OVERDUE) || !attempt_until_done(ledger, &wary, true, cause))
        return attempt_until_done(ledger, change, false, cause);
    wary.regardless = change->regardless;
    wary.skip_after = change->skip_after;
    *change = wary;
    return true;
}

int64_t replan_earliest_deadline(struct ledger *ledger, const struct contract_change *change,
                                 int64_t latest, const struct cause *cause)
{
    size_t mark = ledger_mark(ledger);
    const struct span *window =
        &g_array_index(terms_details(&change->terms)->contract.windows, struct span, 0);
    lift_old_plan(ledger, change, cause);
    struct planner *planner = planner_for(ledger, change, &(struct replan_constraints){0});
    int64_t deadline = planner_earliest_deadline(
        planner, &(struct assignment){change->terms.details, window->start, window->end}, latest);
    planner_destroy(planner);
    ledger_undo_to(ledger, mark);
    return deadline;
}

void replan_trim_contract(struct ledger *ledger, struct promise_ref part, const struct terms *terms,
                          const struct cause *cause)
{
    children_retract(ledger, part, terms, cause);
    ledger_change_promise(ledger, part, terms, cause);
    children_extend(ledger, part, NULL, cause);
}

bool replan_would_grant(struct ledger *ledger, struct contract_change change,
                        const struct cause *cause)
{
    size_t mark = ledger_mark(ledger);
    bool granted = replan_contract(ledger, &change, cause);
    ledger_undo_to(ledger, mark);
    return granted;
}
