#include "place/repair.h"

#include "place/greedy.h"
#include "place/needs.h"
#include "place/proof.h"

static void search_for(struct witness *witness, GArray *needs, enum effort effort)
{
    struct witness trial;
    witness_copy(&trial, witness);
    FOR_EACH (struct need, need, needs) {
        struct unplaced unplaced = need->unplaced;
        if (unplaced.slots > 0 && count_allows(witness->calendar, &unplaced)) {
            need_leave(&trial, need, unplaced.slots);
            witness_add_unplaced(&trial, unplaced.promise, unplaced.start, unplaced.end,
                                 unplaced.slots);
        }
    }
    struct placement_result proof = {0};
    bool solved = trial.unplaced->len > 0 &&
                  !proves_unplaced_blocked(&trial, OBSTACLES_UNYIELDING, &proof) &&
                  repack(&trial, effort,
                         witness->calendar->constrained == 0 ? HANDOVERS_ALWAYS : HANDOVERS_NEVER);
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
        need_leave(&witness, need, ranges_total(nodes));
        placement_add(witness_edit(&witness, promise), need->unplaced.start, need->unplaced.end,
                      nodes);
    }
    if (effort != EFFORT_NONE)
        search_for(&witness, needs, effort);
    /* A cut that separates nothing would show, and be one more instant at which to repair. */
    if (promise_flexible(promise) && !terms_spans(&promise->terms))
        placement_join(witness_edit(&witness, promise), calendar->now);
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
        need_leave(&witness, &need, ranges_total(nodes));
        placement_add(witness_edit(&witness, promise), need.unplaced.start, piece.end, nodes);
        ranges_add(found, nodes);
    }
    placement_result_from(&witness, result);
    witness_clear(&witness);
    return found;
}
