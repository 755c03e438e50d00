#include "place/repair.h"

#include "place/local_search.h"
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

static GArray *needs_of(const struct witness *witness, const struct promise *promise)
{
    int64_t now = witness->calendar->now;
    GArray *needs = g_array_new(FALSE, FALSE, sizeof(struct need));
    g_array_set_clear_func(needs, clear_need);
    g_autoptr(GArray) own = g_array_new(FALSE, FALSE, sizeof(struct allocation));
    witness_allocations_of(witness, promise, now, NEVER, own);
    /* What is on exact nodes leaves none of them. */
    bool stays = witness->calendar->named && terms_details(&promise->terms)->where.per_node;
    FOR_EACH (struct allocation, allocation, own) {
        struct piece piece = allocation->piece;
        g_autoptr(GArray) overlaps = overlaps_new();
        GArray *leaving = ranges_new();
        if (!stays)
            overlaps_find(witness, allocation, OBSTACLES_ALL, overlaps);
        FOR_EACH (struct overlap, overlap, overlaps) {
            g_autoptr(GArray) nodes = nodes_to_leave(witness, overlap);
            ranges_add(leaving, nodes);
        }
        ranges_level(leaving, piece.nodes.each);
        struct unplaced unplaced = {promise, MAX(piece.start, now), piece.end,
                                    ranges_total(leaving)};
        g_array_append_vals(needs, &(struct need){unplaced, *allocation, leaving}, 1);
    }
    g_autoptr(GArray) missing = placement_missing(witness, promise);
    FOR_EACH (struct unplaced, unplaced, missing)
        g_array_append_vals(needs, &(struct need){.unplaced = *unplaced}, 1);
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
    witness_lift(witness, &need->allocation, nodes, false);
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

static bool search_item(struct neighbourhood *around, struct local_item item, int64_t most_work)
{
    const struct calendar *calendar = around->witness->calendar;
    struct unplaced unplaced = {item.promise, item.use.start, item.use.end, item.use.slots};
    bool searches = around->work < most_work && count_allows(calendar, &unplaced);
    g_autoptr(GArray) items = g_array_new(FALSE, FALSE, sizeof item);
    g_array_append_val(items, item);
    return local_search(around, items,
                        (struct search_limits){searches ? EVICTIONS_A_SLOT * item.use.slots : 0,
                                               INT32_MAX, searches ? most_work : NEVER});
}

/* An earlier move may have taken it away already, or made room for it where it is. */
static void move_off(struct neighbourhood *around, const struct need *need, int64_t number,
                     int64_t most_work)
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
        bool stays = ranges_at(around->witness->calendar->nodes, number) &&
                     neighbourhood_room(around, number, &lifted) >= lifted.use.slots;
        if (stays || !search_item(around, lifted, most_work))
            neighbourhood_undo(around, changes);
        return;
    }
}

static void meet_need(struct neighbourhood *around, const struct need *need, int64_t most_work)
{
    if (!need->leaving)
        search_item(around, neighbourhood_item(around, &need->unplaced), most_work);
    FOR_EACH (const struct range, range, need->leaving)
        for (int64_t number = range->first; number < range->stop; number++)
            move_off(around, need, number, most_work);
}

void place_parts_again(const struct calendar *calendar, const GPtrArray *promises,
                       enum effort effort, struct placement_result *result)
{
    struct witness witness;
    witness_init(&witness, calendar);
    g_autoptr(GPtrArray) all_needs = g_ptr_array_new_with_free_func((GDestroyNotify)g_array_unref);
    for (guint i = 0; i < promises->len; i++) {
        const struct promise *promise = promises->pdata[i];
        GArray *needs = terms_partial(&promise->terms) ? needs_of(&witness, promise) : NULL;
        FOR_EACH (struct need, need, needs)
            witness_add_unplaced(&witness, promise, need->unplaced.start, need->unplaced.end,
                                 need->unplaced.slots);
        if (needs)
            g_ptr_array_add(all_needs, needs);
    }
    struct neighbourhood around;
    neighbourhood_init(&around, &witness, witness.unplaced);
    for (guint i = 0; i < all_needs->len; i++) {
        const GArray *needs = all_needs->pdata[i];
        FOR_EACH (const struct need, need, budget_exceeded(calendar->budget) ? NULL : needs) {
            int64_t before = around.work;
            meet_need(&around, need, (int64_t)effort * WORK_A_SHARE);
            budget_spend(calendar->budget, around.work - before);
        }
    }
    neighbourhood_write_back(&around);
    neighbourhood_clear(&around);
    placement_result_from(&witness, result);
    witness_clear(&witness);
}
