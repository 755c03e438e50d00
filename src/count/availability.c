#include "count/availability.h"

#include <string.h>

#include "base/sorted.h"
#include "count/first_available.h"
#include "model/placement.h"

/* From `time` on, a promise has so many more slots, or fewer, on each of some nodes. */
struct placing_edge {
    int64_t time;
    const struct promise *promise; /* NULL where a first-available reservation waits for them */
    struct range nodes;
};

struct swept_node {
    int64_t used[RESOURCE_TYPES];
    int64_t leases, outages, awaited;
};

/* What a holder has reserved on a node, less what it has leased there. */
struct holder_on_node {
    const struct holder *holder;
    int64_t node;
    int64_t spare[RESOURCE_TYPES];
};

/* Over the nodes that the pool has. */
struct node_totals {
    int64_t slots, leased_nodes;
};

struct node_sweep {
    const struct calendar *calendar;
    struct shape slot; /* all 0 to count the GPUs that can be had in any way */
    struct swept_node *nodes;
    GHashTable *spares; /* a set of struct holder_on_node */
    struct node_totals totals;
};

static guint hash_spare(const void *key)
{
    const struct holder_on_node *spare = key;
    return g_direct_hash(spare->holder) + 7919 * (guint)spare->node;
}

static gboolean same_spare(const void *first, const void *second)
{
    return memcmp(first, second, offsetof(struct holder_on_node, spare)) == 0;
}

/* NULL if the holder has only one kind of promise, so that nothing is offset. */
static int64_t *spare_on(struct node_sweep *sweep, const struct holder *holder, int64_t node)
{
    struct holder_on_node key = {holder, node, {0}};
    if (holder->leases == 0 || holder->leases == holder->promises)
        return NULL;
    struct holder_on_node *known = g_hash_table_lookup(sweep->spares, &key);
    if (!known) {
        known = g_memdup2(&key, sizeof key);
        g_hash_table_add(sweep->spares, known);
    }
    return known->spare;
}

static void count_node(struct node_sweep *sweep, const struct swept_node *state, int64_t sign)
{
    struct shape node = sweep->calendar->node;
    struct shape left = {node.cores - state->used[RESOURCE_CORES],
                         node.mebibytes - state->used[RESOURCE_MEMORY],
                         node.gpus - state->used[RESOURCE_GPUS]};
    if (state->outages > 0)
        return;
    sweep->totals.leased_nodes += sign * (state->leases > 0);
    if (state->awaited == 0 && left.cores > 0 && left.mebibytes >= 0 && left.gpus >= 0)
        sweep->totals.slots +=
            sign * (shape_equal(sweep->slot, (struct shape){0}) ? shape_free_gpus(node, left)
                                                                : shape_slots(left, sweep->slot));
}

static void apply_on_node(struct node_sweep *sweep, const struct placing_edge *edge, int64_t node)
{
    struct swept_node *state = &sweep->nodes[node];
    if (!edge->promise) {
        state->awaited += edge->nodes.each;
        return;
    }
    const struct terms *terms = &edge->promise->terms;
    if (terms->kind == KIND_OUTAGE) {
        state->outages += edge->nodes.each;
        return;
    }
    bool leased = terms->kind == KIND_LEASE;
    int64_t *spare = spare_on(sweep, edge->promise->holder, node);
    state->leases += leased ? edge->nodes.each : 0;
    FOR_EACH_RESOURCE (resource) {
        int64_t amount =
            edge->nodes.each * shape_amount(calendar_slot(sweep->calendar, terms), resource);
        state->used[resource] += leased || !spare ? amount : 0;
        if (spare) {
            state->used[resource] -= MAX(0, spare[resource]);
            spare[resource] += leased ? -amount : amount;
            state->used[resource] += MAX(0, spare[resource]);
        }
    }
}

static void apply_edge(struct node_sweep *sweep, const struct placing_edge *edge)
{
    const GArray *present = sweep->calendar->nodes;
    budget_spend(sweep->calendar->budget, WORK_A_LOOKUP * (edge->nodes.stop - edge->nodes.first));
    for (int64_t node = edge->nodes.first; node < edge->nodes.stop; node++) {
        if (ranges_at(present, node) == 0)
            continue;
        count_node(sweep, &sweep->nodes[node], -1);
        apply_on_node(sweep, edge, node);
        count_node(sweep, &sweep->nodes[node], 1);
    }
}

static GArray *edges_during(const struct calendar *calendar, int64_t start, int64_t end)
{
    g_autoptr(GArray) allocations = g_array_new(FALSE, FALSE, sizeof(struct allocation));
    GArray *edges = g_array_new(FALSE, FALSE, sizeof(struct placing_edge));
    occupancy_find(calendar->occupancy, (struct piece){start, end, ranges_hull(calendar->nodes)},
                   allocations);
    g_autoptr(GArray) pins = arrivals_awaited_pins(calendar);
    FOR_EACH (const struct allocation, pin, pins)
        if (pin->piece.start < end && pin->piece.end > start)
            g_array_append_vals(allocations, &(struct allocation){NULL, pin->piece}, 1);
    FOR_EACH (const struct allocation, allocation, allocations) {
        struct piece piece = allocation->piece;
        struct placing_edge ends[] = {{MAX(piece.start, start), allocation->promise, piece.nodes},
                                      {piece.end,
                                       allocation->promise,
                                       {piece.nodes.first, piece.nodes.stop, -piece.nodes.each}}};
        g_array_append_vals(edges, ends, piece.end < end ? 2 : 1);
    }
    g_array_sort(edges, sorted_by_first_member);
    return edges;
}

/* Returns the curve of the slots that fit, and appends to `leased`, unless it is NULL, that of the
 * nodes that have a lease. */
static GArray *sweep_nodes(const struct calendar *calendar, struct shape slot, int64_t start,
                           int64_t end, GArray *leased)
{
    g_autoptr(GArray) edges = edges_during(calendar, start, end);
    g_autoptr(GHashTable) spares = g_hash_table_new_full(hash_spare, same_spare, g_free, NULL);
    g_autofree struct swept_node *nodes =
        g_new0(struct swept_node, (size_t)ranges_hull(calendar->nodes).stop + 1);
    struct node_sweep sweep = {calendar, slot, nodes, spares, {0}};
    GArray *slots = ranges_new();
    count_node(&sweep, nodes, ranges_total(calendar->nodes));
    for (guint i = 0; i <= edges->len && !budget_exceeded(calendar->budget); i++) {
        const struct placing_edge *edge =
            i < edges->len ? &g_array_index(edges, struct placing_edge, i) : NULL;
        int64_t until = edge ? edge->time : end;
        ranges_append(slots, start, until, sweep.totals.slots);
        if (leased)
            ranges_append(leased, start, until, sweep.totals.leased_nodes);
        start = until;
        if (edge)
            apply_edge(&sweep, edge);
    }
    return slots;
}

GArray *availability_of_slots(const struct calendar *calendar, struct shape slot, int64_t start,
                              int64_t end)
{
    return sweep_nodes(calendar, slot, start, end, NULL);
}

static GArray *steps_new(void)
{
    return g_array_new(FALSE, FALSE, sizeof(struct calendar_step));
}

/* Returns where the next step starts, or NEVER once the budget is spent. */
static int64_t append_step(const struct calendar *calendar, GArray *steps,
                           struct calendar_step step)
{
    struct calendar_step *last =
        steps->len ? &g_array_index(steps, struct calendar_step, steps->len - 1) : NULL;
    if (last && last->leased == step.leased && last->reserved == step.reserved &&
        last->down == step.down && last->free == step.free)
        last->end = step.end;
    else
        g_array_append_val(steps, step);
    return budget_spend(calendar->budget, WORK_A_SPAN) ? step.end : NEVER;
}

/* The slots that the sums leave room for, and until when. They know of what is awaited, or has no
 * place. */
static struct run slots_by_sums(const struct calendar *calendar, struct shape slot, int64_t time)
{
    struct run slots = {INT64_MAX, NEVER};
    FOR_EACH_RESOURCE (resource) {
        const struct counter *counter = &calendar->counters[resource];
        int64_t unit = shape_amount(slot, resource);
        if (!counter->in_force || unit == 0)
            continue;
        struct run demand = timeline_run(&counter->demand, time, slots.end, INT64_MIN, INT64_MAX);
        int64_t left = counter->capacity - demand.value;
        slots.value = MIN(slots.value, left < 0 ? -units_for(-left, unit) : left / unit);
        slots.end = demand.end;
    }
    return slots;
}

/* The sums offset a holder's leases against its reservations, but pins, outages and having started
 * may keep them on different nodes. */
static bool may_be_apart(const struct calendar *calendar)
{
    FOR_EACH_KEY (const char, name, calendar->placed > 0 ? calendar->holders : NULL) {
        const struct holder *holder = calendar_holder(calendar, name);
        if (holder->leases > 0 && holder->leases < holder->promises)
            return true;
    }
    return false;
}

static bool sums_overstate(const struct calendar *calendar)
{
    g_autoptr(GArray) pins = arrivals_awaited_pins(calendar);
    bool has_parts = calendar_has(calendar, GROUP_PARTIAL);
    if (pins->len == 0 && (has_parts || !may_be_apart(calendar)))
        return has_parts;
    calendar_count_all(calendar);
    return true;
}

GArray *availability_in_nodes(const struct calendar *calendar, int64_t start, int64_t end)
{
    g_autoptr(GArray) leased = ranges_new();
    g_autoptr(GArray) empty =
        sums_overstate(calendar) ? sweep_nodes(calendar, calendar->node, start, end, leased) : NULL;
    GArray *steps = steps_new();
    for (guint next_empty = 0, next_leased = 0; start < end;) {
        struct calendar_step step =
            counter_step_at(&calendar->counters[RESOURCE_CORES], start, calendar->node.cores);
        if (empty) {
            struct run counted = slots_by_sums(calendar, calendar->node, start);
            struct range placed = ranges_next(empty, &next_empty, start);
            struct range in_use = ranges_next(leased, &next_leased, start);
            step.end = MIN(MIN(step.end, counted.end), MIN(placed.stop, in_use.stop));
            step.free = MIN(counted.value, placed.each);
            step.leased = MAX(step.leased, in_use.each);
            step.reserved =
                MAX(0, ranges_total(calendar->nodes) - step.leased - step.down - step.free);
        }
        start = append_step(calendar, steps, step);
    }
    return steps;
}

GArray *availability_in(const struct calendar *calendar, enum resource resource, struct shape slot,
                        int64_t start, int64_t end)
{
    /* With fewer cores than GPUs, more can be had together than singly. */
    bool together = resource == RESOURCE_GPUS && calendar->node.cores < calendar->node.gpus;
    int64_t a_node = together ? calendar->node.gpus : shape_slots(calendar->node, slot);
    int64_t unit = shape_amount(calendar->node, resource);
    g_autoptr(GArray) fitting =
        sums_overstate(calendar) ? availability_of_slots(calendar, slot, start, end) : NULL;
    g_autoptr(GArray) grouped =
        fitting && together ? sweep_nodes(calendar, (struct shape){0}, start, end, NULL) : NULL;
    GArray *steps = steps_new();
    for (guint next = 0, next_grouped = 0; start < end;) {
        struct calendar_step step;
        if (fitting) {
            struct run counted = slots_by_sums(calendar, slot, start);
            struct range placed = ranges_next(fitting, &next, start);
            /* That holds while the sums lack no core that the nodes have free. */
            if (grouped && counted.value >= placed.each) {
                int64_t until = MIN(counted.end, placed.stop);
                counted =
                    slots_by_sums(calendar, (struct shape){0, slot.mebibytes, slot.gpus}, start);
                counted.end = MIN(counted.end, until);
                placed = ranges_next(grouped, &next_grouped, start);
            }
            step = counter_step_at(&calendar->counters[resource], start, 1);
            step.end = MIN(step.end, MIN(counted.end, placed.stop));
            step.free = MIN(step.free, MIN(MAX(0, counted.value), placed.each));
        } else {
            step =
                counter_step_at(&calendar->counters[RESOURCE_CORES], start, calendar->node.cores);
            step = (struct calendar_step){step.end, step.leased * unit, step.reserved * unit,
                                          step.down * unit,
                                          step.free * (step.free < 0 ? unit : a_node)};
        }
        start = append_step(calendar, steps, step);
    }
    return steps;
}
