#include "place/needs.h"

#include "place/overlaps.h"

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

GArray *needs_of(const struct witness *witness, const struct promise *promise)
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

void need_leave(struct witness *witness, struct need *need, int64_t slots)
{
    need->unplaced.slots -= slots;
    if (!need->leaving || slots == 0)
        return;
    g_autoptr(GArray) nodes = ranges_new();
    ranges_fill(nodes, need->leaving, slots);
    ranges_subtract(need->leaving, nodes);
    const struct allocation *left = &need->allocation;
    if (is_placed_by_stretches(left->promise))
        budget_spend(witness->calendar->budget,
                     placement_vacate(witness_edit(witness, left->promise), &left->promise->terms,
                                      left->piece.start, left->piece.end, nodes));
    else
        witness_lift(witness, left, nodes, false);
}

bool count_allows(const struct calendar *calendar, const struct unplaced *unplaced)
{
    return calendar_first_owing(calendar, unplaced->start, unplaced->end, calendar->capacity) ==
           unplaced->end;
}
