/* Editing a placement. Tidying is held to a count of slots for each start, end and node. */
#include "model/placement.h"

#include "testing.h"

enum {
    TIMES = 5,
    NODES = 6,
    ROUNDS = 3000,
};

typedef int64_t slots_by_times[TIMES][TIMES][NODES];

static void add_pieces(GRand *random, GArray *placement, int now, slots_by_times slots)
{
    for (int left = g_rand_int_range(random, 0, 8); left > 0; left--) {
        int start = g_rand_int_range(random, 0, TIMES);
        int end = g_rand_int_range(random, start, TIMES);
        int first = g_rand_int_range(random, 0, NODES);
        struct range nodes = {first, g_rand_int_range(random, first, NODES) + 1,
                              g_rand_int_range(random, 0, 3)};
        g_array_append_vals(placement, &(struct piece){start, end, nodes}, 1);
        for (int64_t node = first; node < nodes.stop; node++)
            slots[MAX(start, now)][end][node] += nodes.each;
    }
}

static GArray *pieces_of(slots_by_times slots)
{
    GArray *pieces = placement_new();
    for (int start = 0; start < TIMES; start++) {
        for (int end = start + 1; end < TIMES; end++) {
            g_autoptr(GArray) nodes = ranges_new();
            for (int node = 0; node < NODES; node++)
                ranges_append(nodes, node, node + 1, slots[start][end][node]);
            FOR_EACH (const struct range, range, nodes)
                g_array_append_vals(pieces, &(struct piece){start, end, *range}, 1);
        }
    }
    return pieces;
}

TEST(tidies_pieces_in_any_order_and_again_after_more)
{
    g_autoptr(GRand) random = g_rand_new_with_seed(1);
    for (int round = 0; round < ROUNDS; round++) {
        g_autoptr(GArray) placement = placement_new();
        slots_by_times slots = {0};
        for (int again = 0, now = round % 3; again < 2; again++) {
            add_pieces(random, placement, now, slots);
            placement_tidy(placement, now);
            g_autoptr(GArray) expected = pieces_of(slots);
            assert_int_equal(placement->len, expected->len);
            assert_memory_equal(placement->data, expected->data,
                                expected->len * sizeof(struct piece));
        }
    }
}

TEST(vacating_an_occurrence_looks_at_no_other)
{
    g_autoptr(GArray) spans = spans_new();
    g_autoptr(GArray) placement = placement_new();
    g_autoptr(GArray) expected = placement_new();
    g_autoptr(GArray) both = ranges_of(0, 2, 1);
    g_autoptr(GArray) left = ranges_of(0, 1, 1);
    g_autoptr(GArray) kept = ranges_of(1, 2, 1);
    for (int64_t start = 0; start < 1000; start += 10) {
        g_array_append_vals(spans, &(struct span){start, start + 6, 2, start}, 1);
        placement_add(placement, start, start + 6, both);
        placement_add(expected, start, start + 2, left);
        placement_add(expected, start, start + 6, kept);
        placement_add(expected, start + 4, start + 6, left);
    }
    struct details details = {.when = {.timing = TIMING_SERIES, .occurrences = spans}};
    struct terms terms = {.kind = KIND_RESERVATION, .details = &details};
    FOR_EACH (const struct span, span, spans)
        assert_int_equal(
            placement_vacate(placement, &terms, span->start + 2, span->start + 4, left), 1);
    placement_tidy(placement, 0);
    assert_int_equal(placement->len, expected->len);
    assert_memory_equal(placement->data, expected->data, expected->len * sizeof(struct piece));
}

TEST(joining_leaves_one_piece_for_each_unbroken_stay)
{
    g_autoptr(GRand) random = g_rand_new_with_seed(2);
    for (int round = 0; round < ROUNDS; round++) {
        g_autoptr(GArray) placement = placement_new();
        slots_by_times stays = {0};
        for (int node = 0; node < NODES; node++) {
            for (int time = 0, since = 0, had = 0; time < TIMES; time++) {
                int has = time + 1 < TIMES ? g_rand_int_range(random, 0, 3) : 0;
                g_array_append_vals(placement,
                                    &(struct piece){time, time + 1, {node, node + 1, has}}, 1);
                if (has == had)
                    continue;
                stays[since][time][node] = had;
                since = time;
                had = has;
            }
        }
        placement_join(placement, 0);
        g_autoptr(GArray) expected = pieces_of(stays);
        assert_int_equal(placement->len, expected->len);
        assert_memory_equal(placement->data, expected->data, expected->len * sizeof(struct piece));
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(tidies_pieces_in_any_order_and_again_after_more),
        cmocka_unit_test(joining_leaves_one_piece_for_each_unbroken_stay),
        cmocka_unit_test(vacating_an_occurrence_looks_at_no_other),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
