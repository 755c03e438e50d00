#include "ledger/contracts.h"

#include "ledger/strands.h"
#include "ledger/upkeep.h"
#include "plan/conflicts.h"
#include "plan/series.h"
#include "schedule/contract.h"

enum {
    MOST_ATTEMPTS = 12,
    MOST_RESCUED_ALONE = 64,
    MOST_FAILED_RELIEFS = 256,
};

/* What plans that found no nodes have shown. */
struct lessons {
    GArray *avoided; /* struct span: cores that the count has, and the nodes don't */
    bool by_node;
    bool tried_by_node;
};

/* The contract's own leases go on using it, so they are not in its way. */
static struct planner *planner_for(const struct commission *commission, const GArray *avoided,
                                   bool by_node)
{
    const struct calendar *calendar = commission->pool->calendar;
    const struct promise *old = commission->replaces;
    struct planner *planner = planner_create(calendar, commission->headroom, old, by_node);
    g_autoptr(GPtrArray) leases =
        old ? contract_members(calendar, old, KIND_LEASE) : g_ptr_array_new();
    for (guint i = 0; i < leases->len; i++) {
        const struct promise *lease = leases->pdata[i];
        planner_suppose(planner, lease->terms.start, lease->held_until,
                        -lease->terms.count * calendar_slot(calendar, &lease->terms).cores);
    }
    FOR_EACH (const struct span, span, avoided)
        planner_suppose(planner, span->start, span->end, span->count);
    return planner;
}

/* Gives the terms a plan for each window that needs one, or leaves the window out. */
static bool plan_windows(struct ledger *ledger, struct commission *commission,
                         struct planner *planner, bool by_node, struct terms *terms)
{
    struct details *details = ledger_edit_details(ledger, terms);
    g_autoptr(GArray) plan = g_array_copy(details->tables[DETAIL_PLAN]);
    g_autoptr(GArray) kept = details_new_table(DETAIL_WINDOWS);
    g_autoptr(GArray) skipped = details_new_table(DETAIL_SKIPPED);
    bool any = plan->len > 0;
    FOR_EACH (const struct span, window, details->tables[DETAIL_WINDOWS]) {
        struct assignment assignment = {details, window->start, window->end};
        bool planned =
            window->end <= commission->from || planner_assign(planner, &assignment, plan);
        if (!planned && window->start > commission->skip_after &&
            (any || window + 1 != window_stop)) {
            g_array_append_val(skipped, window->nominal);
            continue;
        }
        if (!planned) {
            struct wave worst = planner_overbook(planner, &assignment, plan);
            if (!by_node && !commission->lacks_nodes && commission->bottleneck.start == NEVER) {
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

static const struct promise *put_contract(struct ledger *ledger,
                                          const struct commission *commission, struct terms *terms,
                                          const struct cause *cause)
{
    if (place_needed(commission->pool->calendar, terms))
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
    ATTEMPT_FAILED,
};

static enum attempt attempt(struct ledger *ledger, struct commission *commission,
                            struct lessons *lessons, const struct cause *cause)
{
    size_t mark = ledger_mark(ledger);
    struct planner *planner = planner_for(commission, lessons->avoided, lessons->by_node);
    struct terms terms = commission->terms;
    struct arrangement failed = {0};
    enum attempt outcome = lessons->by_node ? ATTEMPT_AGAIN : ATTEMPT_FAILED;
    if (plan_windows(ledger, commission, planner, lessons->by_node, &terms)) {
        g_autoptr(GArray) moves = planner_moves(planner);
        commission->moved_others = moves->len > 0;
        commission->promise = put_contract(ledger, commission, &terms, cause);
        bool placed = strands_follow(ledger, commission->pool, moves, commission->promise,
                                     commission->regardless ? NULL : &failed, cause);
        outcome = placed ? ATTEMPT_DONE : ATTEMPT_AGAIN;
        if (!placed) {
            ledger_undo_to(ledger, mark);
            learn(lessons, commission, planner, &terms, &failed);
        }
    } else {
        lessons->by_node = false;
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
    struct lessons lessons = {.avoided = avoided};
    enum attempt outcome = ATTEMPT_AGAIN;
    commission->bottleneck.start = NEVER;
    commission->lacks_nodes = false;
    lift_old_plan(ledger, commission, cause);
    for (int i = 0; i < MOST_ATTEMPTS && outcome == ATTEMPT_AGAIN; i++)
        outcome = attempt(ledger, commission, &lessons, cause);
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
    struct planner *planner = planner_for(commission, NULL, false);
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

/* Makes the planner's moves, if it succeeded and they all find nodes, and frees it. */
static bool follow(struct ledger *ledger, struct pool *pool, struct planner *planner,
                   bool succeeded, const struct cause *cause)
{
    size_t mark = ledger_mark(ledger);
    struct arrangement failed = {0};
    g_autoptr(GArray) moves = succeeded ? planner_moves(planner) : NULL;
    if (moves && !strands_follow(ledger, pool, moves, NULL, &failed, cause))
        ledger_undo_to(ledger, mark);
    arrangement_clear(&failed);
    planner_destroy(planner);
    return ledger_mark(ledger) > mark;
}

/* Plans by cores that find no nodes are tried again by shares of nodes, if that could differ. */
static int ways_to_count(const struct calendar *calendar)
{
    return calendar_has(calendar, GROUP_PARTIAL) ? 2 : 1;
}

bool ledger_make_room(struct ledger *ledger, struct pool *pool, const struct edit *edits,
                      size_t count, int64_t headroom, const struct cause *cause)
{
    g_autoptr(GArray) changes = check_demand_changes(pool->calendar, edits, count);
    bool relieved = true;
    bool moved = false;
    for (int way = 0; way < ways_to_count(pool->calendar) && relieved && !moved; way++) {
        struct planner *planner = planner_create(pool->calendar, headroom, NULL, way);
        FOR_EACH (struct span, change, changes)
            planner_suppose(planner, change->start, change->end, change->count);
        FOR_EACH (struct span, change, changes)
            relieved = relieved &&
                       (change->count <= 0 || planner_relieve(planner, change->start, change->end));
        moved = follow(ledger, pool, planner, relieved, cause);
    }
    return moved;
}

void ledger_make_some_room(struct ledger *ledger, struct pool *pool, const struct edit *series,
                           int64_t headroom, const struct cause *cause)
{
    struct planner *planner = planner_create(pool->calendar, headroom, NULL, false);
    g_autoptr(GArray) changes = check_demand_changes(pool->calendar, series, 1);
    int failures = 0;
    FOR_EACH (struct span, change, changes) {
        if (change->count <= 0 || failures == MOST_FAILED_RELIEFS)
            continue;
        planner_suppose(planner, change->start, change->end, change->count);
        if (!planner_relieve(planner, change->start, change->end)) {
            planner_suppose(planner, change->start, change->end, -change->count);
            failures++;
        }
    }
    follow(ledger, pool, planner, true, cause);
}

bool ledger_make_way(struct ledger *ledger, struct pool *pool, int64_t start, int64_t end,
                     int64_t headroom, const struct cause *cause)
{
    bool vacated = true;
    bool moved = false;
    for (int way = 0; way < ways_to_count(pool->calendar) && vacated && !moved; way++) {
        struct planner *planner = planner_create(pool->calendar, headroom, NULL, way);
        vacated = planner_vacate(planner, start, end);
        moved = follow(ledger, pool, planner, vacated, cause);
    }
    return moved;
}

/* Moves can free strands, so a conflict is kept only as its times and its contract. */
struct trouble {
    int64_t start, end;
    const struct promise *only;
};

static bool rescue(struct ledger *ledger, struct pool *pool, const struct trouble *troubles,
                   guint count, const struct cause *cause)
{
    bool moved = false;
    for (int way = 0; way < ways_to_count(pool->calendar) && !moved; way++) {
        struct planner *planner = planner_create(pool->calendar, 0, NULL, way);
        for (const struct trouble *trouble = troubles; trouble < troubles + count; trouble++)
            planner_rescue(planner, trouble->start, trouble->end, trouble->only);
        moved = follow(ledger, pool, planner, true, cause);
    }
    return moved;
}

void upkeep_rescue_contracts(struct ledger *ledger, struct pool *pool, const struct cause *cause)
{
    const struct calendar *calendar = pool->calendar;
    g_autoptr(GArray) conflicts = conflicts_find(calendar, calendar->now, NEVER);
    g_autoptr(GArray) troubles = g_array_new(FALSE, FALSE, sizeof(struct trouble));
    FOR_EACH (struct conflict, conflict, conflicts) {
        for (guint i = 0; i < (conflict->with ? conflict->with->len : 1); i++) {
            struct trouble trouble = {
                conflict->start, conflict->end,
                conflict->with ? calendar_principal(calendar, conflict->with->pdata[i]) : NULL};
            if (!trouble.only || terms_contract(&trouble.only->terms))
                g_array_append_val(troubles, trouble);
        }
    }
    const struct trouble *all = (const struct trouble *)(void *)troubles->data;
    /* One move that finds no nodes undoes them all, so then they are tried apart. */
    if (troubles->len == 0 || rescue(ledger, pool, all, troubles->len, cause) ||
        calendar->placed == 0)
        return;
    for (guint i = 0; troubles->len > 1 && i < MIN(troubles->len, MOST_RESCUED_ALONE); i++)
        rescue(ledger, pool, all + i, 1, cause);
}

void upkeep_renew_contract(struct ledger *ledger, struct part part)
{
    struct commission commission = {
        .pool = part.pool, .replaces = part.promise, .terms = part.promise->terms};
    struct details *details = ledger_edit_details(ledger, &commission.terms);
    const GArray *known = details->tables[DETAIL_WINDOWS];
    struct failure ignored;
    GArray *windows = ledger_expand_series(ledger, details, details->expanded_until, 1, &ignored);
    if (!windows)
        return;
    commission.from = known->len ? g_array_index(known, struct span, known->len - 1).end : 0;
    details_set_table(details, DETAIL_WINDOWS,
                      g_array_prepend_vals(windows, known->data, known->len));
    struct cause cause = {.action = "renew"};
    if (!ledger_commission(ledger, &commission, &cause)) {
        commission.regardless = true;
        ledger_commission(ledger, &commission, &cause);
    }
}
