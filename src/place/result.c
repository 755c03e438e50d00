#include "place/result.h"

#include <string.h>

static void clear_move(void *move)
{
    g_array_unref(((struct move *)move)->placement);
}

void arrangement_clear(struct arrangement *arrangement)
{
    if (arrangement->placement)
        g_array_unref(arrangement->placement);
    if (arrangement->moves)
        g_array_unref(arrangement->moves);
    if (arrangement->blockers)
        g_ptr_array_unref(arrangement->blockers);
    *arrangement = (struct arrangement){0};
}

static bool is_unmoved(const struct calendar *calendar, const struct move *move)
{
    GArray *stored = terms_table(&move->promise->terms, DETAIL_PLACEMENT);
    if (!stored)
        return false;
    struct board fresh;
    board_init(&fresh, calendar);
    GArray *before = board_edit(&fresh, move->promise);
    placement_tidy(before, calendar->now);
    bool same = before->len == move->placement->len &&
                (before->len == 0 || memcmp(before->data, move->placement->data,
                                            before->len * sizeof(struct piece)) == 0);
    board_clear(&fresh);
    return same;
}

void arrangement_from(const struct board *board, struct arrangement *arrangement)
{
    arrangement->moves = g_array_new(FALSE, FALSE, sizeof(struct move));
    g_array_set_clear_func(arrangement->moves, clear_move);
    GHashTableIter next;
    void *promise = NULL;
    void *placement = NULL;
    g_hash_table_iter_init(&next, board->placements);
    while (g_hash_table_iter_next(&next, &promise, &placement)) {
        struct move move = {promise, placement};
        placement_tidy(placement, board->calendar->now);
        if (promise == board->subject) {
            arrangement->placement = g_array_ref(placement);
        } else if (!is_unmoved(board->calendar, &move)) {
            g_array_ref(placement);
            g_array_append_val(arrangement->moves, move);
        }
    }
    /* A move begins with its promise. */
    g_array_sort(arrangement->moves, promise_compare);
}
