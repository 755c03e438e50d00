/* Moving contracts: to make room for others, or out of a conflict. */
#include "admit/replan/children.h"
#include "admit/replan/constraints.h"
#include "contracts/contract.h"
#include "ledger/journal.h"
#include "ledger/policies.h"
#include "place/conflicts.h"

enum {
    MOST_RESCUED_ALONE = 64,
    MOST_FAILED_RELIEFS = 256,
    MOST_SHORTENINGS = 3,
};

/* The ways to move contracts, which are tried in turn: as the sums allow; if that finds no nodes,
 * as the nodes have room for the slot that had none; and both without those that have limits. A way
 * that makes a plan too long is tried again without the time that it began in. */
struct moving {
    struct ledger *ledger;
    struct pool *pool;
    int64_t headroom;
    const struct cause *cause;
    bool parts;          /* as for planner_create() */
    struct shape packed; /* for planner_pack() */
    struct span barred[MOST_SHORTENINGS];
    int shortenings;
    bool holds_limited;
    bool moved, exhausted;
};

static struct planner *next_planner(const struct moving *moving)
{
    struct planner *planner =
        planner_create(moving->pool->calendar, moving->headroom, NULL, moving->parts);
    planner_pack(planner, moving->packed);
    for (int i = 0; !moving->holds_limited && i < moving->shortenings; i++)
        planner_confine(planner, moving->barred[i].start, moving->barred[i].end, 0);
    if (moving->holds_limited)
        hold_limited_contracts(moving->ledger, moving->pool, planner);
    return planner;
}

/* Makes the planner's moves, if it succeeded and they keep to the limits and find nodes, and frees
 * it. Otherwise it goes on to the next way. */
static void follow(struct moving *moving, struct planner *planner, bool succeeded)
{
    struct ledger *ledger = moving->ledger;
    struct pool *pool = moving->pool;
    size_t mark = ledger_mark(ledger);
    struct unplaced_child failed = {0};
    struct violation violation;
    g_autoptr(GArray) moves = succeeded ? planner_moves(planner) : NULL;
    bool violates = moves && !moves_keep_limits(ledger, pool, moves, NULL, &violation);
    if (moves && !violates && !children_follow(ledger, pool, moves, NULL, &failed, moving->cause))
        ledger_undo_to(ledger, mark);
    placement_result_clear(&failed.result);
    planner_destroy(planner);
    moving->moved = ledger_mark(ledger) > mark;
    if (violates && violation.limit.rule == RULE_MAX_DURATION &&
        moving->shortenings < MOST_SHORTENINGS) {
        int64_t longest = (int64_t)violation.limit.bound.limit;
        moving->barred[moving->shortenings++] =
            (struct span){violation.at - longest, violation.end - longest, 0, 0};
        return;
    }
    bool packs = moving->packed.cores == 0 && failed.slot.cores > 0 &&
                 calendar_has(pool->calendar, GROUP_PARTIAL);
    moving->packed = packs ? failed.slot : (struct shape){0};
    moving->exhausted = moving->moved ||
                        (!succeeded && (moving->shortenings == 0 || moving->holds_limited)) ||
                        (!packs && (moving->holds_limited || !ledger_has_policies(ledger)));
    moving->holds_limited |= !packs;
}

/* What some drafts add to the demand for each resource. */
struct demand_changes {
    GArray *spans[RESOURCE_TYPES]; /* NULL where the cores tell all */
};

static struct demand_changes demand_changes_of(struct moving *moving, const struct draft *drafts,
                                               size_t count)
{
    const struct calendar *calendar = moving->pool->calendar;
    struct demand_changes changes = {0};
    moving->parts = calendar_has(calendar, GROUP_PARTIAL);
    for (size_t i = 0; i < count; i++)
        moving->parts |= terms_partial(&drafts[i].terms);
    if (moving->parts)
        calendar_count_all(calendar);
    FOR_EACH_RESOURCE (resource)
        if (resource == RESOURCE_CORES || (moving->parts && calendar->counters[resource].in_force))
            changes.spans[resource] = check_demand_changes(calendar, resource, drafts, count);
    return changes;
}

static void demand_changes_clear(struct demand_changes *changes)
{
    FOR_EACH_RESOURCE (resource)
        details_set_array(&changes->spans[resource], NULL);
}

/* Supposes those of [start, end) or, with a sign of -1, no longer does. */
static void suppose(struct planner *planner, const struct demand_changes *changes, int64_t start,
                    int64_t end, int64_t sign)
{
    FOR_EACH_RESOURCE (resource) {
        const GArray *spans = changes->spans[resource];
        for (guint i = spans ? spans_after(spans, start) : 0; spans && i < spans->len; i++) {
            struct span span = g_array_index(spans, struct span, i);
            if (span.start >= end)
                break;
            planner_suppose(planner, resource, MAX(span.start, start), MIN(span.end, end),
                            sign * span.count);
        }
    }
}

/* A curve that is above 0 where the demand for something rises. The caller unrefs it. */
static GArray *rises_in(const struct demand_changes *changes)
{
    GArray *rises = ranges_new();
    FOR_EACH_RESOURCE (resource)
        FOR_EACH (const struct span, span, changes->spans[resource])
            if (span->count > 0)
                g_array_append_vals(rises, &(struct range){span->start, span->end, span->count}, 1);
    ranges_tidy(rises);
    return rises;
}

bool replan_make_room(struct ledger *ledger, struct pool *pool, const struct draft *drafts,
                      size_t count, int64_t headroom, const struct cause *cause)
{
    struct moving moving = {.ledger = ledger, .pool = pool, .headroom = headroom, .cause = cause};
    struct demand_changes changes = demand_changes_of(&moving, drafts, count);
    g_autoptr(GArray) rises = rises_in(&changes);
    while (!moving.exhausted) {
        struct planner *planner = next_planner(&moving);
        bool relieved = true;
        suppose(planner, &changes, 0, NEVER, 1);
        FOR_EACH (struct range, rise, rises)
            relieved = relieved && planner_relieve(planner, rise->first, rise->stop);
        follow(&moving, planner, relieved);
    }
    demand_changes_clear(&changes);
    return moving.moved;
}

void replan_make_some_room(struct ledger *ledger, struct pool *pool, const struct draft *series,
                           int64_t headroom, const struct cause *cause)
{
    struct moving moving = {.ledger = ledger, .pool = pool, .headroom = headroom, .cause = cause};
    struct demand_changes changes = demand_changes_of(&moving, series, 1);
    g_autoptr(GArray) rises = rises_in(&changes);
    struct planner *planner = next_planner(&moving);
    int failures = 0;
    FOR_EACH (struct range, rise, rises) {
        if (failures == MOST_FAILED_RELIEFS)
            break;
        suppose(planner, &changes, rise->first, rise->stop, 1);
        if (!planner_relieve(planner, rise->first, rise->stop)) {
            suppose(planner, &changes, rise->first, rise->stop, -1);
            failures++;
        }
    }
    follow(&moving, planner, true);
    demand_changes_clear(&changes);
}

bool replan_make_way(struct ledger *ledger, struct pool *pool, int64_t start, int64_t end,
                     int64_t headroom, const struct cause *cause)
{
    struct moving moving = {.ledger = ledger, .pool = pool, .headroom = headroom, .cause = cause};
    while (!moving.exhausted) {
        struct planner *planner = next_planner(&moving);
        follow(&moving, planner, planner_vacate(planner, start, end));
    }
    return moving.moved;
}

/* Moves can free children, so a conflict is kept only as its times and its contract. */
struct trouble {
    int64_t start, end;
    const struct promise *only;
};

static bool rescue(struct ledger *ledger, struct pool *pool, const struct trouble *troubles,
                   guint count, const struct cause *cause)
{
    /* What time alone does to one pool can't depend on others, as limits may. */
    struct moving moving = {
        .ledger = ledger, .pool = pool, .cause = cause, .holds_limited = cause_is_time(cause)};
    while (!moving.exhausted) {
        struct planner *planner = next_planner(&moving);
        for (const struct trouble *trouble = troubles; trouble < troubles + count; trouble++)
            planner_rescue(planner, trouble->start, trouble->end, trouble->only);
        follow(&moving, planner, true);
    }
    return moving.moved;
}

void replan_out_of_conflicts(struct ledger *ledger, struct pool *pool, const struct cause *cause)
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
