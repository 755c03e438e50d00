#include "place/sweep.h"

#include "place/greedy.h"

/* Takes the earliest want, with all that are just like it. */
static struct want take_earliest(GArray *wants)
{
    struct want earliest = g_array_index(wants, struct want, 0);
    FOR_EACH (struct want, want, wants)
        if (want->start < earliest.start)
            earliest = *want;
    earliest.slots = 0;
    guint kept = 0;
    FOR_EACH (struct want, want, wants) {
        if (want->promise == earliest.promise && want->start == earliest.start &&
            want->end == earliest.end)
            earliest.slots += want->slots;
        else
            g_array_index(wants, struct want, kept++) = *want;
    }
    g_array_set_size(wants, kept);
    return earliest;
}

static void evict(struct board *board, const struct want *want, const GArray *nodes)
{
    struct claim claim = board_claim(board, want->promise, want->start, want->end, 1);
    g_autoptr(GArray) holdings = board_holdings(board, want->start, want->end);
    FOR_EACH (struct holding, holding, holdings) {
        struct range range = holding->piece.nodes;
        struct claim other = board_claim(board, holding->promise, 0, 0, 1);
        if (holding->piece.start <= want->start || claims_offset(&claim, &other))
            continue;
        g_autoptr(GArray) lost = ranges_between(nodes, range.first, range.stop);
        ranges_level(lost, range.each);
        if (lost->len > 0)
            board_lift(board, holding, lost, true);
    }
}

/* The later its victims start, the sooner the cascade runs out. */
static bool place_want(struct board *board, struct want want)
{
    int64_t length = MIN(want.end, MAX_TIME) - want.start;
    const int64_t spared[] = {NEVER, want.start + length / 2, want.start + length / 8, want.start};
    for (size_t i = 0; i < G_N_ELEMENTS(spared) && want.slots > 0; i++) {
        if (i > 0 && terms_partial(&want.promise->terms))
            return false;
        g_autoptr(GArray) nodes = spots_find_before(board, &want, spared[i]);
        if (i > 0 && nodes->len > 0)
            evict(board, &want, nodes);
        placement_add(board_edit(board, want.promise), want.start, want.end, nodes);
        want.slots -= ranges_total(nodes);
    }
    return want.slots == 0;
}

bool cascade(struct board *board, int64_t most_steps)
{
    struct board trial;
    board_copy(&trial, board);
    bool placed = true;
    while (placed && trial.wants->len > 0)
        placed = most_steps-- > 0 && place_want(&trial, take_earliest(trial.wants));
    board_clear(placed ? board : &trial);
    if (placed)
        *board = trial;
    return placed;
}
