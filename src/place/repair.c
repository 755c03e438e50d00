#include "place/repair.h"

#include "place/proof.h"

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
