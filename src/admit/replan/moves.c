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
};

/* Makes the planner's moves, if it succeeded and they keep to the limits and find nodes, and frees
 * it. */
static bool follow(struct ledger *ledger, struct pool *pool, struct planner *planner,
                   bool succeeded, const struct cause *cause)
{
    size_t mark = ledger_mark(ledger);
    struct placement_result failed = {0};
    g_autoptr(GArray) moves = succeeded ? planner_moves(planner) : NULL;
    if (moves && (!moves_keep_limits(ledger, pool, moves, NULL, &(struct violation){0}) ||
                  !children_follow(ledger, pool, moves, NULL, &failed, cause)))
        ledger_undo_to(ledger, mark);
    placement_result_clear(&failed);
    planner_destroy(planner);
    return ledger_mark(ledger) > mark;
}

/* Plans by cores that find no nodes are tried again by shares of nodes, if that could differ. */
static int ways_to_count(const struct calendar *calendar)
{
    return calendar_has(calendar, GROUP_PARTIAL) ? 2 : 1;
}

/* Each of those is tried again without moving the contracts that have limits. */
static int ways_to_move(const struct ledger *ledger, const struct pool *pool)
{
    return ways_to_count(pool->calendar) * (ledger_has_policies(ledger) ? 2 : 1);
}

static struct planner *planner_by_way(struct ledger *ledger, struct pool *pool, int64_t headroom,
                                      int way, const struct cause *cause)
{
    int counts = ways_to_count(pool->calendar);
    struct planner *planner = planner_create(pool->calendar, headroom, NULL, way % counts);
    if (way >= counts || cause_is_time(cause))
        hold_limited_contracts(ledger, pool, planner);
    return planner;
}

bool replan_make_room(struct ledger *ledger, struct pool *pool, const struct edit *edits,
                      size_t count, int64_t headroom, const struct cause *cause)
{
    g_autoptr(GArray) changes = check_demand_changes(pool->calendar, edits, count);
    bool relieved = true;
    bool moved = false;
    for (int way = 0; way < ways_to_move(ledger, pool) && relieved && !moved; way++) {
        struct planner *planner = planner_by_way(ledger, pool, headroom, way, cause);
        FOR_EACH (struct span, change, changes)
            planner_suppose(planner, change->start, change->end, change->count);
        FOR_EACH (struct span, change, changes)
            relieved = relieved &&
                       (change->count <= 0 || planner_relieve(planner, change->start, change->end));
        moved = follow(ledger, pool, planner, relieved, cause);
    }
    return moved;
}

void replan_make_some_room(struct ledger *ledger, struct pool *pool, const struct edit *series,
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

bool replan_make_way(struct ledger *ledger, struct pool *pool, int64_t start, int64_t end,
                     int64_t headroom, const struct cause *cause)
{
    bool vacated = true;
    bool moved = false;
    for (int way = 0; way < ways_to_move(ledger, pool) && vacated && !moved; way++) {
        struct planner *planner = planner_by_way(ledger, pool, headroom, way, cause);
        vacated = planner_vacate(planner, start, end);
        moved = follow(ledger, pool, planner, vacated, cause);
    }
    return moved;
}

/* Moves can free children, so a conflict is kept only as its times and its contract. */
struct trouble {
    int64_t start, end;
    const struct promise *only;
};

static bool rescue(struct ledger *ledger, struct pool *pool, const struct trouble *troubles,
                   guint count, const struct cause *cause)
{
    bool moved = false;
    for (int way = 0; way < ways_to_move(ledger, pool) && !moved; way++) {
        struct planner *planner = planner_by_way(ledger, pool, 0, way, cause);
        for (const struct trouble *trouble = troubles; trouble < troubles + count; trouble++)
            planner_rescue(planner, trouble->start, trouble->end, trouble->only);
        moved = follow(ledger, pool, planner, true, cause);
    }
    return moved;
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
