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
    MOST_DELAYS = 3,
};

/* How a planner is to go about it. The first way is all zeroes. */
struct way {
    struct delay delays[MOST_DELAYS]; /* of contracts whose moves broke a limit */
    int delayed;
    struct shape packed; /* a slot that the sums had room for, and the nodes did not */
    bool holds_limited;  /* contracts that have limits stay where they are */
};

struct moving {
    struct ledger *ledger;
    struct pool *pool;
    int64_t headroom;
    const struct cause *cause;
    bool parts; /* as for planner_create() */
    struct way way;
    bool moved, done;
};

/* Why a way has moved nothing. */
struct setback {
    bool no_plan;
    struct delay delay;    /* that might keep to a limit; its contract is NULL if there is none */
    struct shape unplaced; /* the slot that found no node; all 0 if there is none */
};

static struct planner *next_planner(const struct moving *moving)
{
    const struct way *way = &moving->way;
    struct planner *planner =
        planner_create(moving->pool->calendar, moving->headroom, NULL, moving->parts);
    planner_pack(planner, way->packed);
    for (int i = 0; i < way->delayed; i++)
        planner_delay(planner, way->delays[i]);
    if (way->holds_limited)
        hold_limited_contracts(moving->ledger, moving->pool, planner);
    return planner;
}

/* Makes the planner's moves, if they keep to the limits and find nodes. */
static struct setback make_moves(struct moving *moving, const struct planner *planner)
{
    struct ledger *ledger = moving->ledger;
    struct pool *pool = moving->pool;
    g_autoptr(GArray) moves = planner_moves(planner);
    struct violation violation;
    if (!moves_keep_limits(ledger, pool, moves, NULL, &violation))
        return (struct setback){.delay = delay_for_limit(ledger, pool, moves, &violation)};
    size_t mark = ledger_mark(ledger);
    struct unplaced_child failed = {0};
    if (!children_follow(ledger, pool, moves, NULL, &failed, moving->cause))
        ledger_undo_to(ledger, mark);
    placement_result_clear(&failed.result);
    moving->moved = ledger_mark(ledger) > mark;
    return (struct setback){.unplaced = failed.slot};
}

/* Returns false if no other way is worth trying. */
static bool take_next_way(struct moving *moving, struct setback setback)
{
    struct way *way = &moving->way;
    if (setback.delay.contract && way->delayed < MOST_DELAYS) {
        way->delays[way->delayed++] = setback.delay;
        return true;
    }
    if (setback.unplaced.cores > 0 && way->packed.cores == 0 &&
        calendar_has(moving->pool->calendar, GROUP_PARTIAL)) {
        way->packed = setback.unplaced;
        return true;
    }
    if (way->holds_limited || !ledger_has_policies(moving->ledger) ||
        (setback.no_plan && way->delayed == 0))
        return false;
    *way = (struct way){.holds_limited = true};
    return true;
}

/* Carries out what the planner has planned, or else goes on to the next way. It frees the planner.
 */
static void follow(struct moving *moving, struct planner *planner, bool planned)
{
    struct setback setback =
        planned ? make_moves(moving, planner) : (struct setback){.no_plan = true};
    planner_destroy(planner);
    moving->done = moving->moved || !take_next_way(moving, setback);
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
    while (!moving.done) {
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

static void relieve_some(struct planner *planner, const struct demand_changes *changes,
                         const GArray *rises)
{
    int failures = 0;
    FOR_EACH (const struct range, rise, rises) {
        if (failures == MOST_FAILED_RELIEFS)
            break;
        suppose(planner, changes, rise->first, rise->stop, 1);
        if (!planner_relieve(planner, rise->first, rise->stop)) {
            suppose(planner, changes, rise->first, rise->stop, -1);
            failures++;
        }
    }
}

void replan_make_some_room(struct ledger *ledger, struct pool *pool, const struct draft *series,
                           int64_t headroom, const struct cause *cause)
{
    struct moving moving = {.ledger = ledger, .pool = pool, .headroom = headroom, .cause = cause};
    struct demand_changes changes = demand_changes_of(&moving, series, 1);
    g_autoptr(GArray) rises = rises_in(&changes);
    while (!moving.done) {
        struct planner *planner = next_planner(&moving);
        relieve_some(planner, &changes, rises);
        follow(&moving, planner, true);
    }
    demand_changes_clear(&changes);
}

bool replan_make_way(struct ledger *ledger, struct pool *pool, int64_t start, int64_t end,
                     int64_t headroom, const struct cause *cause)
{
    struct moving moving = {.ledger = ledger, .pool = pool, .headroom = headroom, .cause = cause};
    while (!moving.done) {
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
        .ledger = ledger, .pool = pool, .cause = cause, .way.holds_limited = cause_is_time(cause)};
    while (!moving.done) {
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
