#include "place/repair.h"

#include "place/local_search.h"
#include "place/parts.h"
#include "place/proof.h"

enum {
    MANY_PARTS = 64,
    EVICTIONS_A_SLOT = 20,
    WORK_A_SHARE = 5000000, /* of effort */
};

/* Drops the nodes that a running lease of the overlapping piece's own holder uses then. */
static void drop_busy(const struct witness *witness, const struct overlap *overlap, GArray *nodes)
{
    int64_t now = witness->calendar->now;
    g_autoptr(GArray) allocations =
        witness_allocations_on(witness, (struct piece){now, now + 1, overlap->where.nodes});
    FOR_EACH (struct allocation, allocation, allocations) {
        const struct promise *promise = allocation->promise;
        if (promise->holder != overlap->own.promise->holder || promise->terms.kind != KIND_LEASE ||
            allocation->piece.end <= overlap->where.start)
            continue;
        g_autoptr(GArray) busy =
            ranges_of(allocation->piece.nodes.first, allocation->piece.nodes.stop, 1);
        ranges_drop(nodes, busy);
    }
}

/* Whether an overdue lease was on the node first, and has kept this one from starting there. One
 * that shares nodes may have run beside it, unless it is starting just now. */
static bool was_kept_out(const struct terms *lease, const struct terms *other, int64_t now)
{
    return terms_overdue(other, now) && !terms_overdue(lease, now) &&
           MAX(other->start, other->end) <= lease->start &&
           !terms_details(lease)->placement_broken &&
           (lease->start == now || !terms_partial(lease));
}

/* A running lease stays, unless it never really had the node: an overdue lease was still there, or
 * the node has no name, and it is gone or the pool has only whole nodes, so that any other will do.
 * A running reservation's idle nodes may go. */
static GArray *nodes_to_leave(const struct witness *witness, const struct overlap *overlap)
{
    int64_t now = witness->calendar->now;
    const struct terms *terms = &overlap->own.promise->terms;
    const struct promise *other = overlap->other.promise;
    GArray *nodes = ranges_of(overlap->where.nodes.first, overlap->where.nodes.stop, 1);
    bool any_will_do = !witness->calendar->named && (!other || witness->calendar->constrained == 0);
    if (allocation_movable(&overlap->own, now) || any_will_do)
        return nodes;
    bool never_had = other && was_kept_out(terms, &other->terms, now);
    if (terms_details(terms)->where.per_node || (terms->kind == KIND_LEASE && !never_had))
        g_array_set_size(nodes, 0);
    else if (terms->kind == KIND_RESERVATION)
        drop_busy(witness, overlap, nodes);
    return nodes;
}

/* Slots that need another place, and the allocation that they leave if they get one. */
struct need {
    struct unplaced unplaced;
    struct allocation allocation;
    GArray *leaving; /* NULL for slots that are missing */
};

static void clear_need(void *need)
{
    if (((struct need *)need)->leaving)
        g_array_unref(((struct need *)need)->leaving);
}

/* [start, end) as stretches that are each oversubscribed throughout, or not at all. */
static GArray *stretches_of(const struct calendar *calendar, int64_t start, int64_t end)
{
    GArray *stretches = ranges_of(start, end, 1);
    FOR_EACH_RESOURCE (resource) {
        const struct counter *counter = &calendar->counters[resource];
        for (struct range excess = {.stop = start};
             calendar_limits(calendar, calendar->node, resource) &&
             (excess = counter_next_excess(counter, excess.stop, end)).each > 0;)
            g_array_append_vals(stretches, &(struct range){excess.first, MIN(excess.stop, end), 1},
                                1);
    }
    ranges_tidy(stretches);
    return stretches;
}

/* Whole nodes that may change at any instant are placed a stretch at a time, so that one where the
 * count leaves no hope doesn't keep them in others' way for the rest. */
static bool is_placed_by_stretches(const struct promise *promise)
{
    return promise_flexible(promise) && !terms_partial(&promise->terms);
}

static GArray *stretches_to_place(const struct calendar *calendar, const struct promise *promise,
                                  int64_t start, int64_t end)
{
    return is_placed_by_stretches(promise) ? stretches_of(calendar, MAX(start, calendar->now), end)
                                           : ranges_of(start, end, 1);
}

static void add_need(GArray *needs, const struct witness *witness,
                     const struct allocation *allocation)
{
    const struct calendar *calendar = witness->calendar;
    struct piece piece = allocation->piece;
    g_autoptr(GArray) overlaps = overlaps_new();
    GArray *leaving = ranges_new();
    /* What is on exact nodes leaves none of them. */
    if (!calendar->named || !terms_details(&allocation->promise->terms)->where.per_node)
        overlaps_find(witness, allocation, OBSTACLES_ALL, overlaps);
    FOR_EACH (struct overlap, overlap, overlaps) {
        g_autoptr(GArray) nodes = nodes_to_leave(witness, overlap);
        ranges_add(leaving, nodes);
    }
    ranges_level(leaving, piece.nodes.each);
    struct unplaced unplaced = {allocation->promise, MAX(piece.start, calendar->now), piece.end,
                                ranges_total(leaving)};
    g_array_append_vals(needs, &(struct need){unplaced, *allocation, leaving}, 1);
}

static GArray *needs_of(const struct witness *witness, const struct promise *promise)
{
    int64_t now = witness->calendar->now;
    GArray *needs = g_array_new(FALSE, FALSE, sizeof(struct need));
    g_array_set_clear_func(needs, clear_need);
    g_autoptr(GArray) own = g_array_new(FALSE, FALSE, sizeof(struct allocation));
    witness_allocations_of(witness, promise, now, NEVER, own);
    FOR_EACH (struct allocation, allocation, own) {
        struct piece *piece = &allocation->piece;
        g_autoptr(GArray) stretches =
            stretches_to_place(witness->calendar, promise, piece->start, piece->end);
        FOR_EACH (struct range, stretch, stretches) {
            *piece = (struct piece){stretch->first, stretch->stop, piece->nodes};
            add_need(needs, witness, allocation);
        }
    }
    g_autoptr(GArray) missing = placement_missing(witness, promise);
    FOR_EACH (struct unplaced, gap, missing) {
        g_autoptr(GArray) stretches =
            stretches_to_place(witness->calendar, promise, gap->start, gap->end);
        FOR_EACH (struct range, stretch, stretches) {
            struct need need = {.unplaced = {promise, stretch->first, stretch->stop, gap->slots}};
            g_array_append_val(needs, need);
        }
    }
    return needs;
}

/* Takes up to `slots` of the need off the nodes that it is leaving. */
static void leave(struct witness *witness, struct need *need, int64_t slots)
{
    need->unplaced.slots -= slots;
    if (!need->leaving || slots == 0)
        return;
    g_autoptr(GArray) nodes = ranges_new();
    ranges_fill(nodes, need->leaving, slots);
    ranges_subtract(need->leaving, nodes);
    const struct allocation *left = &need->allocation;
    if (is_placed_by_stretches(left->promise))
        placement_vacate(witness_edit(witness, left->promise), left->piece.start, left->piece.end,
                         nodes);
    else
        witness_lift(witness, left, nodes, false);
}

static bool count_allows(const struct calendar *calendar, const struct unplaced *unplaced)
{
    return calendar_first_owing(calendar, unplaced->start, unplaced->end, calendar->capacity) ==
           unplaced->end;
}

static void search_for(struct witness *witness, GArray *needs, enum effort effort)
{
    struct witness trial;
    witness_copy(&trial, witness);
    FOR_EACH (struct need, need, needs) {
        struct unplaced unplaced = need->unplaced;
        if (unplaced.slots > 0 && count_allows(witness->calendar, &unplaced)) {
            leave(&trial, need, unplaced.slots);
            witness_add_unplaced(&trial, unplaced.promise, unplaced.start, unplaced.end,
                                 unplaced.slots);
        }
    }
    struct placement_result proof = {0};
    bool solved = trial.unplaced->len > 0 &&
                  !proves_unplaced_blocked(&trial, OBSTACLES_UNYIELDING, &proof) &&
                  repack(&trial, effort, witness->calendar->constrained == 0);
    placement_result_clear(&proof);
    witness_clear(solved ? witness : &trial);
    if (solved)
        *witness = trial;
}

bool place_again(const struct calendar *calendar, const struct promise *promise, enum effort effort,
                 struct placement_result *result)
{
    struct witness witness;
    witness_init(&witness, calendar);
    witness_edit(&witness, promise);
    g_autoptr(GArray) needs = needs_of(&witness, promise);
    FOR_EACH (struct need, need, needs) {
        if (need->unplaced.slots == 0)
            continue;
        g_autoptr(GArray) nodes = greedy_find(&witness, &need->unplaced, OBSTACLES_ALL);
        leave(&witness, need, ranges_total(nodes));
        placement_add(witness_edit(&witness, promise), need->unplaced.start, need->unplaced.end,
                      nodes);
    }
    if (effort != EFFORT_NONE)
        search_for(&witness, needs, effort);
    placement_result_from(&witness, result);
    witness_clear(&witness);
    return result->moves->len > 0;
}

GArray *place_elsewhere(const struct calendar *calendar, const struct promise *promise,
                        struct relocation relocation, struct placement_result *result)
{
    struct witness witness;
    witness_init(&witness, calendar);
    g_autoptr(GArray) allowed = promise_allowed_nodes(calendar, promise);
    ranges_keep(allowed, relocation.to);
    ranges_drop(allowed, relocation.from);
    struct details details = *terms_details(&promise->terms);
    struct promise confined = *promise;
    details.where.on = allowed;
    confined.terms.details = &details;
    GArray *found = ranges_new();
    g_autoptr(GArray) own = g_array_new(FALSE, FALSE, sizeof(struct allocation));
    witness_allocations_of(&witness, promise, relocation.start, relocation.start + 1, own);
    FOR_EACH (struct allocation, allocation, allowed->len ? own : NULL) {
        struct piece piece = allocation->piece;
        g_autoptr(GArray) leaving =
            ranges_of(piece.nodes.first, piece.nodes.stop, piece.nodes.each);
        ranges_keep(leaving, relocation.from);
        if (leaving->len == 0 || !allocation_movable(allocation, calendar->now))
            continue;
        struct need need = {
            {&confined, MAX(piece.start, calendar->now), piece.end, ranges_total(leaving)},
            *allocation,
            leaving};
        g_autoptr(GArray) nodes = greedy_find(&witness, &need.unplaced, OBSTACLES_ALL);
        leave(&witness, &need, ranges_total(nodes));
        placement_add(witness_edit(&witness, promise), need.unplaced.start, piece.end, nodes);
        ranges_add(found, nodes);
    }
    placement_result_from(&witness, result);
    witness_clear(&witness);
    return found;
}

bool are_many_parts(const GPtrArray *promises)
{
    guint parts = 0;
    for (guint i = 0; i < promises->len; i++)
        parts += terms_partial(&((const struct promise *)promises->pdata[i])->terms);
    return parts >= MANY_PARTS;
}

/* Lifts the need's slots off the node, and appends them to the items; unless an earlier move has
 * taken them away already, or made room for them where they are. */
static void lift_off(struct neighbourhood *around, const struct need *need, int64_t number,
                     GArray *items)
{
    const struct local_node *node = neighbourhood_node(around, number);
    guint changes = around->changes->len;
    for (guint i = 0; i < node->items->len; i++) {
        const struct local_item *item = &g_array_index(node->items, struct local_item, i);
        if (item->moved || item->promise != need->allocation.promise ||
            item->piece_start != need->allocation.piece.start ||
            item->use.end != need->allocation.piece.end)
            continue;
        struct local_item lifted = neighbourhood_lift(around, number, i, item->use.slots);
        if (ranges_at(around->witness->calendar->nodes, number) &&
            neighbourhood_room(around, number, &lifted) >= lifted.use.slots)
            neighbourhood_undo(around, changes);
        else
            g_array_append_val(items, lifted);
        return;
    }
}

static GArray *items_new(void)
{
    return g_array_new(FALSE, FALSE, sizeof(struct local_item));
}

static void add_missing(const struct neighbourhood *around, const struct need *need, GArray *items)
{
    struct local_item item = neighbourhood_item(around, &need->unplaced);
    g_array_append_val(items, item);
}

/* For one item, or none. It leaves the array empty. */
static bool search_briefly(struct neighbourhood *around, GArray *items, enum effort effort)
{
    if (items->len == 0)
        return true;
    const struct local_item *item = &g_array_index(items, struct local_item, 0);
    struct unplaced unplaced = {item->promise, item->use.start, item->use.end, item->use.slots};
    int64_t most_work = (int64_t)effort * WORK_A_SHARE;
    bool searches = around->work < most_work && count_allows(around->witness->calendar, &unplaced);
    bool placed =
        local_search(around, items,
                     (struct search_limits){searches ? EVICTIONS_A_SLOT * unplaced.slots : 0,
                                            INT32_MAX, searches ? most_work : NEVER});
    g_array_set_size(items, 0);
    return placed;
}

/* A way to meet one promise's needs. */
typedef void needs_meeter(struct neighbourhood *around, const GArray *needs, enum effort effort);

static void meet_node_by_node(struct neighbourhood *around, const GArray *needs, enum effort effort)
{
    g_autoptr(GArray) items = items_new();
    FOR_EACH (const struct need, need, needs) {
        if (!need->leaving) {
            add_missing(around, need, items);
            search_briefly(around, items, effort);
        }
        FOR_EACH (const struct range, range, need->leaving) {
            for (int64_t number = range->first; number < range->stop; number++) {
                guint changes = around->changes->len;
                lift_off(around, need, number, items);
                if (!search_briefly(around, items, effort))
                    neighbourhood_undo(around, changes);
            }
        }
    }
}

static void meet_all_at_once(struct neighbourhood *around, const GArray *needs, enum effort effort)
{
    g_autoptr(GArray) items = items_new();
    guint changes = around->changes->len;
    FOR_EACH (const struct need, need, needs) {
        if (!need->leaving)
            add_missing(around, need, items);
        FOR_EACH (const struct range, range, need->leaving)
            for (int64_t number = range->first; number < range->stop; number++)
                lift_off(around, need, number, items);
    }
    if (!search_neighbourhood(around, items, effort))
        neighbourhood_undo(around, changes);
}

/* An array of needs for each of the first so many promises of parts that have any. They become the
 * witness's unplaced slots. */
static GPtrArray *needs_of_parts(struct witness *witness, const GPtrArray *promises, guint most,
                                 bool only_if_count_allows)
{
    GPtrArray *all = g_ptr_array_new_with_free_func((GDestroyNotify)g_array_unref);
    for (guint i = 0; i < promises->len && all->len < most; i++) {
        const struct promise *promise = promises->pdata[i];
        if (!terms_partial(&promise->terms))
            continue;
        g_autoptr(GArray) needs = needs_of(witness, promise);
        for (guint j = needs->len; j-- > 0;) {
            const struct unplaced *unplaced = &g_array_index(needs, struct need, j).unplaced;
            if (unplaced->slots == 0 ||
                (only_if_count_allows && !count_allows(witness->calendar, unplaced)))
                g_array_remove_index(needs, j);
            else
                witness_add_unplaced(witness, promise, unplaced->start, unplaced->end,
                                     unplaced->slots);
        }
        if (needs->len > 0)
            g_ptr_array_add(all, g_steal_pointer(&needs));
    }
    return all;
}

/* They share one neighbourhood, since reading it takes longer than most searches. */
static void meet_needs(struct witness *witness, const GPtrArray *all, needs_meeter *meet,
                       enum effort effort)
{
    struct budget *budget = witness->calendar->budget;
    struct neighbourhood around;
    neighbourhood_init(&around, witness, witness->unplaced);
    for (guint i = 0; i < all->len && !budget_exceeded(budget); i++) {
        int64_t before = around.work;
        meet(&around, all->pdata[i], effort);
        budget_spend(budget, around.work - before);
    }
    neighbourhood_write_back(&around);
    neighbourhood_clear(&around);
}

void place_parts_again(const struct calendar *calendar, const GPtrArray *promises,
                       enum effort effort, struct placement_result *result)
{
    struct witness witness;
    witness_init(&witness, calendar);
    g_autoptr(GPtrArray) needs = needs_of_parts(&witness, promises, promises->len, false);
    meet_needs(&witness, needs, meet_node_by_node, effort);
    placement_result_from(&witness, result);
    witness_clear(&witness);
}

bool search_for_parts(const struct calendar *calendar, const GPtrArray *promises, guint most,
                      enum effort effort, struct placement_result *result)
{
    struct witness witness;
    witness_init(&witness, calendar);
    g_autoptr(GPtrArray) needs = needs_of_parts(&witness, promises, most, true);
    bool suffices = needs->len == 0 || is_among_plain_parts(&witness, effort);
    if (suffices && needs->len > 0)
        meet_needs(&witness, needs, meet_all_at_once, effort);
    placement_result_from(&witness, result);
    witness_clear(&witness);
    return suffices;
}
