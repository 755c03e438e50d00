#include "place/sweep.h"

#include "place/greedy.h"

/* Takes the earliest unplaced slots, with all that are just like it. */
static struct unplaced take_earliest(GArray *all)
{
    struct unplaced earliest = g_array_index(all, struct unplaced, 0);
    FOR_EACH (struct unplaced, unplaced, all)
        if (unplaced->start < earliest.start)
            earliest = *unplaced;
    earliest.slots = 0;
    guint kept = 0;
    FOR_EACH (struct unplaced, unplaced, all) {
        if (unplaced->promise == earliest.promise && unplaced->start == earliest.start &&
            unplaced->end == earliest.end)
            earliest.slots += unplaced->slots;
        else
            g_array_index(all, struct unplaced, kept++) = *unplaced;
    }
    g_array_set_size(all, kept);
    return earliest;
}

static void evict(struct witness *witness, const struct unplaced *unplaced, const GArray *nodes)
{
    struct node_use use =
        witness_use(witness, unplaced->promise, unplaced->start, unplaced->end, 1);
    g_autoptr(GArray) allocations = witness_allocations(witness, unplaced->start, unplaced->end);
    FOR_EACH (struct allocation, allocation, allocations) {
        struct range range = allocation->piece.nodes;
        struct node_use other = witness_use(witness, allocation->promise, 0, 0, 1);
        if (allocation->piece.start <= unplaced->start || uses_offset(&use, &other))
            continue;
        g_autoptr(GArray) lost = ranges_between(nodes, range.first, range.stop);
        ranges_level(lost, range.each);
        if (lost->len > 0)
            witness_lift(witness, allocation, lost, true);
    }
}

/* The later its victims start, the sooner the sweep ends. */
static bool place_unplaced(struct witness *witness, struct unplaced unplaced)
{
    int64_t length = MIN(unplaced.end, MAX_TIME) - unplaced.start;
    const int64_t spared[] = {NEVER, unplaced.start + length / 2, unplaced.start + length / 8,
                              unplaced.start};
    for (size_t i = 0; i < G_N_ELEMENTS(spared) && unplaced.slots > 0; i++) {
        if (i > 0 && terms_partial(&unplaced.promise->terms))
            return false;
        g_autoptr(GArray) nodes = greedy_find_before(witness, &unplaced, spared[i]);
        if (i > 0 && nodes->len > 0)
            evict(witness, &unplaced, nodes);
        placement_add(witness_edit(witness, unplaced.promise), unplaced.start, unplaced.end, nodes);
        unplaced.slots -= ranges_total(nodes);
    }
    return unplaced.slots == 0;
}

bool sweep_place(struct witness *witness, int64_t most_steps)
{
    struct witness trial;
    witness_copy(&trial, witness);
    bool placed = true;
    while (placed && trial.unplaced->len > 0)
        placed = most_steps-- > 0 && place_unplaced(&trial, take_earliest(trial.unplaced));
    witness_clear(placed ? witness : &trial);
    if (placed)
        *witness = trial;
    return placed;
}
