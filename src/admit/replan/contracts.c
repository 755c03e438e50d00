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

/* The contract's own leases go on using it, so they are not in its way. */
static struct planner *planner_for(struct ledger *ledger, const struct commission *commission,
                                   const struct lessons *lessons)
{
    const struct calendar *calendar = commission->pool->calendar;
    const struct promise *old = commission->replaces;
    struct planner *planner = planner_create(calendar, commission->headroom, old, lessons->by_node);
    g_autoptr(GPtrArray) leases =
        old ? contract_members(calendar, old, KIND_LEASE) : g_ptr_array_new();
    for (guint i = 0; i < leases->len; i++) {
        const struct promise *lease = leases->pdata[i];
        planner_suppose(planner, lease->terms.start, lease->held_until,
                        -lease->terms.count * calendar_slot(calendar, &lease->terms).cores);
    }
    FOR_EACH (const struct span, span, lessons->avoided)
        planner_suppose(planner, span->start, span->end, span->count);
    FOR_EACH (const struct span, span, lessons->confined)
        planner_confine(planner, span->start, span->end, span->count);
    if (lessons->holds_limited)
        hold_limited_contracts(ledger, commission->pool, planner);
    return planner;
}

/* Gives the terms a plan for each window that needs one, or leaves the window out. */
static bool plan_windows(struct ledger *ledger, struct commission *commission,
                         struct planner *planner, const struct lessons *lessons,
                         struct terms *terms)
{
    struct details *details = ledger_edit_details(ledger, terms);
    g_autoptr(GArray) plan = g_array_copy(details->tables[DETAIL_PLAN]);
    g_autoptr(GArray) kept = details_new_table(DETAIL_WINDOWS);
    g_autoptr(GArray) skipped = details_new_table(DETAIL_SKIPPED);
    bool any = plan->len > 0;
    FOR_EACH (const struct span, window, details->tables[DETAIL_WINDOWS]) {
        struct assignment assignment = {lessons->steer ? lessons->steer : details, window->start,
                                        window->end};
        bool planned =
            window->end <= commission->from || planner_assign(planner, &assignment, plan);
        if (!planned && window->start > commission->skip_after &&
            (any || window + 1 != window_stop)) {
            g_array_append_val(skipped, window->nominal);
            continue;
        }
        if (!planned && lessons->steer && !commission->regardless)
            return false;
        if (!planned) {
            assignment.contract = details;
            struct wave worst = planner_overbook(planner, &assignment, plan);
            if (!lessons->by_node && !commission->lacks_nodes &&
                commission->bottleneck.start == NEVER) {
                commission->stuck = *window;
                commission->bottleneck = worst;
            }
        }
        if ((!planned && !commission->regardless) || plan->len > MAX_WAVES)
            return false;
        any |= window->end > commission->from;
        g_array_append_val(kept, *window);
    }
    if (skipped->len > 0)
        series_note_all_skipped(details, skipped);
    details_set_table(details, DETAIL_WINDOWS, g_steal_pointer(&kept));
    contract_set_plan(terms, details, g_steal_pointer(&plan));
    return true;
}

static bool starts_a_wave(const struct terms *terms, int64_t time)
{
    g_autoptr(GArray) waves = contract_waves(terms->details, time, time + 1);
    return waves->len > 0;
}

/* The next plan must have less at the instant that failed or, where that lay inside a wave, just
 * before. */
static void learn(struct lessons *lessons, struct commission *commission, struct planner *planner,
                  const struct terms *terms, const struct arrangement *failed)
{
    const struct calendar *calendar = commission->pool->calendar;
    int64_t at = failed->shortage.at;
    if (!commission->lacks_nodes) {
        commission->lacks_nodes = true;
        const GArray *windows = terms_table(terms, DETAIL_WINDOWS);
        commission->stuck =
            g_array_index(windows, struct span, MIN(spans_after(windows, at), windows->len - 1));
        commission->bottleneck = (struct wave){
            at, at + 1, failed->shortage.short_by * calendar_slot(calendar, terms).cores, 0};
    }
    if (!lessons->tried_by_node &&
        (terms_partial(terms) || calendar_has(calendar, GROUP_PARTIAL))) {
        lessons->by_node = lessons->tried_by_node = true;
        return;
    }
    struct span span = {at - 1, at, 0, 0};
    if (starts_a_wave(terms, at)) {
        bool proved = failed->retry_at > at;
        span = (struct span){
            at, proved ? failed->retry_at : calendar_next_end(calendar, at, at + 1), 0, 0};
    }
    span.count = MAX(0, planner_free_at(planner, span.start)) +
                 failed->shortage.short_by * calendar_slot(calendar, terms).cores;
    g_array_append_val(lessons->avoided, span);
}

bool commission_needs_places(const struct commission *commission)
{
    FOR_EACH (const struct stage, stage, terms_table(&commission->terms, DETAIL_STAGES))
        if (stage->slot.cores > 0)
            return true;
    return place_needed(commission->pool->calendar, &commission->terms);
}

static const struct promise *put_contract(struct ledger *ledger,
                                          const struct commission *commission, struct terms *terms,
                                          const struct cause *cause)
{
    if (commission_needs_places(commission))
        details_set_table(ledger_edit_details(ledger, terms), DETAIL_PLACEMENT, placement_new());
    if (!commission->replaces)
        return ledger_add_promise(ledger, commission->pool, commission->project, commission->name,
                                  terms, cause);
    ledger_change_promise(ledger, (struct part){commission->pool, commission->replaces}, terms,
                          cause);
    return commission->replaces;
}

enum attempt {
    ATTEMPT_DONE,
    ATTEMPT_AGAIN,
    ATTEMPT_LIMITED, /* worth another, now that more is known of the limits */
    ATTEMPT_FAILED,
};

/* ATTEMPT_DONE if the plan and its moves keep to the limits of policy. */
static enum attempt try_limits(struct ledger *ledger, struct commission *commission,
                               struct lessons *lessons, struct planner *planner,
                               const struct terms *terms, const GArray *moves)
{
    const struct promise *old = commission->replaces;
    struct amendment own = {commission->pool, old ? promise_project(old) : commission->project,
                            old ? old->name : commission->name, old ? &old->terms : NULL, terms};
    struct breach breach;
    if (!ledger_has_policies(ledger) ||
        moves_keep_limits(ledger, commission->pool, moves, commission->unlimited ? NULL : &own,
                          &breach))
        return ATTEMPT_DONE;
    if (commission->unlimited || ledger_judge(ledger, &own, 1, &breach)) {
        lessons->holds_limited = true;
        return ATTEMPT_LIMITED;
    }
    if (!commission->breached) {
        const GArray *windows = terms_table(terms, DETAIL_WINDOWS);
        commission->breached = true;
        commission->breach = breach;
        commission->stuck = g_array_index(windows, struct span,
                                          MIN(spans_after(windows, breach.at), windows->len - 1));
    }
    return learn_limit(ledger, lessons, planner, &own, &breach) ? ATTEMPT_LIMITED : ATTEMPT_FAILED;
}

static enum attempt attempt(struct ledger *ledger, struct commission *commission,
                            struct lessons *lessons, const struct cause *cause)
{
    size_t mark = ledger_mark(ledger);
    struct planner *planner = planner_for(ledger, commission, lessons);
    struct terms terms = commission->terms;
    struct arrangement failed = {0};
    enum attempt outcome = lessons->by_node ? ATTEMPT_AGAIN : ATTEMPT_FAILED;
    g_autoptr(GArray) moves =
        plan_windows(ledger, commission, planner, lessons, &terms) ? planner_moves(planner) : NULL;
    if (moves)
        outcome = try_limits(ledger, commission, lessons, planner, &terms, moves);
    else
        lessons->by_node = false;
    if (outcome == ATTEMPT_DONE) {
        commission->moved_others = moves->len > 0;
        commission->promise = put_contract(ledger, commission, &terms, cause);
        if (!strands_follow(ledger, commission->pool, moves, commission->promise,
                            commission->regardless ? NULL : &failed, cause)) {
            outcome = ATTEMPT_AGAIN;
            ledger_undo_to(ledger, mark);
            learn(lessons, commission, planner, &terms, &failed);
        }
    }
    arrangement_clear(&failed);
    planner_destroy(planner);
    return outcome;
}

static void lift_old_plan(struct ledger *ledger, const struct commission *commission,
                          const struct cause *cause)
{
    if (commission->replaces)
        strands_retract(ledger, (struct part){commission->pool, commission->replaces},
                        &commission->terms, cause);
}

bool ledger_commission(struct ledger *ledger, struct commission *commission,
                       const struct cause *cause)
{
    size_t mark = ledger_mark(ledger);
    g_autoptr(GArray) avoided = details_new_table(DETAIL_SPANS);
    g_autoptr(GArray) confined = details_new_table(DETAIL_SPANS);
    /* What time alone does to one pool can't depend on others, as limits may. */
    struct lessons lessons = {
        .avoided = avoided, .confined = confined, .holds_limited = cause_is_time(cause)};
    commission->unlimited |= cause_is_time(cause);
    enum attempt outcome = ATTEMPT_AGAIN;
    commission->bottleneck.start = NEVER;
    commission->lacks_nodes = false;
    lift_old_plan(ledger, commission, cause);
    for (int again = 0, limited = 0; outcome != ATTEMPT_DONE && outcome != ATTEMPT_FAILED &&
                                     again < MOST_ATTEMPTS && limited < MOST_LIMITED_ATTEMPTS;) {
        outcome = attempt(ledger, commission, &lessons, cause);
        again += outcome == ATTEMPT_AGAIN;
        limited += outcome == ATTEMPT_LIMITED;
    }
    if (outcome != ATTEMPT_DONE)
        ledger_undo_to(ledger, mark);
    return outcome == ATTEMPT_DONE;
}

int64_t ledger_earliest_deadline(struct ledger *ledger, const struct commission *commission,
                                 int64_t latest, const struct cause *cause)
{
    size_t mark = ledger_mark(ledger);
    const struct span *window =
        &g_array_index(terms_table(&commission->terms, DETAIL_WINDOWS), struct span, 0);
    lift_old_plan(ledger, commission, cause);
    struct planner *planner = planner_for(ledger, commission, &(struct lessons){0});
    int64_t deadline = planner_earliest_deadline(
        planner, &(struct assignment){commission->terms.details, window->start, window->end},
        latest);
    planner_destroy(planner);
    ledger_undo_to(ledger, mark);
    return deadline;
}

void ledger_trim_contract(struct ledger *ledger, struct part part, const struct terms *terms,
                          const struct cause *cause)
{
    strands_retract(ledger, part, terms, cause);
    ledger_change_promise(ledger, part, terms, cause);
    strands_extend(ledger, part, NULL, cause);
}
