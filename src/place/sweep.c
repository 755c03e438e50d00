#include "place/sweep.h"

#include "place/greedy.h"

/* Takes the earliest want, with all that are just like it. */
static struct unplaced take_earliest(GArray *wants)
{
    struct unplaced earliest = g_array_index(wants, struct unplaced, 0);
    FOR_EACH (struct unplaced, want, wants)
        if (want->start < earliest.start)
            earliest = *want;
    earliest.slots = 0;
    guint kept = 0;
    FOR_EACH (struct unplaced, want, wants) {
        if (want->promise == earliest.promise && want->start == earliest.start &&
            want->end == earliest.end)
            earliest.slots += want->slots;
        else
            g_array_index(wants, struct unplaced, kept++) = *want;
    }
    g_array_set_size(wants, kept);
    return earliest;
}

static void evict(struct witness *witness, const struct unplaced *want, const GArray *nodes)
{
    struct node_use use = witness_use(witness, want->promise, want->start, want->end, 1);
    g_autoptr(GArray) allocations = witness_allocations(witness, want->start, want->end);
    FOR_EACH (struct allocation, allocation, allocations) {
        struct range range = allocation->piece.nodes;
        struct node_use other = witness_use(witness, allocation->promise, 0, 0, 1);
        if (allocation->piece.start <= want->start || uses_offset(&use, &other))
            continue;
        g_autoptr(GArray) lost = ranges_between(nodes, range.first, range.stop);
        ranges_level(lost, range.each);
        if (lost->len > 0)
            witness_lift(witness, allocation, lost, true);
    }
}

/* The later its victims start, the sooner the cascade runs out. */
static bool place_want(struct witness *witness, struct unplaced want)
{
    int64_t length = MIN(want.end, MAX_TIME) - want.start;
    const int64_t spared[] = {NEVER, want.start + length / 2, want.start + length / 8, want.start};
    for (size_t i = 0; i < G_N_ELEMENTS(spared) && want.slots > 0; i++) {
        if (i > 0 && terms_partial(&want.promise->terms))
            return false;
        g_autoptr(GArray) nodes = spots_find_before(witness, &want, spared[i]);
        if (i > 0 && nodes->len > 0)
            evict(witness, &want, nodes);
        placement_add(witness_edit(witness, want.promise), want.start, want.end, nodes);
        want.slots -= ranges_total(nodes);
    }
    return want.slots == 0;
}

bool cascade(struct witness *witness, int64_t most_steps)
{
    struct witness trial;
    witness_copy(&trial, witness);
    bool placed = true;
    while (placed && trial.wants->len > 0)
        placed = most_steps-- > 0 && place_want(&trial, take_earliest(trial.wants));
    witness_clear(placed ? witness : &trial);
    if (placed)
        *witness = trial;
    return placed;
}
