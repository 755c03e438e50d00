#include "place/result.h"

#include <string.h>

static void clear_move(void *move)
{
    g_array_unref(((struct move *)move)->placement);
}

void placement_result_clear(struct placement_result *result)
{
    if (result->placement)
        g_array_unref(result->placement);
    if (result->moves)
        g_array_unref(result->moves);
    if (result->blockers)
        g_ptr_array_unref(result->blockers);
    *result = (struct placement_result){0};
}

static bool is_unmoved(const struct calendar *calendar, const struct move *move)
{
    GArray *stored = terms_details(&move->promise->terms)->placement;
    if (!stored)
        return false;
    struct witness fresh;
    witness_init(&fresh, calendar);
    GArray *before = witness_edit(&fresh, move->promise);
    placement_tidy(before, calendar->now);
    bool same = before->len == move->placement->len &&
                (before->len == 0 || memcmp(before->data, move->placement->data,
                                            before->len * sizeof(struct piece)) == 0);
    witness_clear(&fresh);
    return same;
}

void placement_result_from(const struct witness *witness, struct placement_result *result)
{
    result->moves = g_array_new(FALSE, FALSE, sizeof(struct move));
    g_array_set_clear_func(result->moves, clear_move);
    GHashTableIter next;
    void *promise = NULL;
    void *placement = NULL;
    g_hash_table_iter_init(&next, witness->placements);
    while (g_hash_table_iter_next(&next, &promise, &placement)) {
        struct move move = {promise, placement};
        placement_tidy(placement, witness->calendar->now);
        if (promise == witness->subject) {
            result->placement = g_array_ref(placement);
        } else if (!is_unmoved(witness->calendar, &move)) {
            g_array_ref(placement);
            g_array_append_val(result->moves, move);
        }
    }
    /* A move begins with its promise. */
    g_array_sort(result->moves, promise_compare);
}
