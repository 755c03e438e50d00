/* Runs of amounts against an array with an amount for every number. */
#include "base/ranges.h"

#include "testing.h"

enum {
    NUMBERS = 24,
    ROUNDS = 3000,
};

struct amounts {
    int64_t at[NUMBERS];
};

/* Overlapping runs in any order, tidied. */
static GArray *draw(GRand *random, struct amounts *amounts)
{
    GArray *runs = ranges_new();
    *amounts = (struct amounts){0};
    for (int left = g_rand_int_range(random, 0, 6); left > 0; left--) {
        int first = g_rand_int_range(random, 0, NUMBERS);
        struct range run = {first, g_rand_int_range(random, first, NUMBERS + 1),
                            g_rand_int_range(random, 1, 3)};
        g_array_append_val(runs, run);
        for (int64_t number = run.first; number < run.stop; number++)
            amounts->at[number] += run.each;
    }
    ranges_tidy(runs);
    return runs;
}

static void compare(const GArray *ranges, const struct amounts *amounts)
{
    int64_t total = 0;
    guint runs = 0;
    for (int number = 0; number < NUMBERS; number++) {
        int64_t amount = amounts->at[number];
        assert_int_equal(ranges_at(ranges, number), amount);
        total += amount;
        runs += amount > 0 && (number == 0 || amounts->at[number - 1] != amount);
    }
    assert_int_equal(ranges_total(ranges), total);
    assert_int_equal(ranges->len, runs);
}

TEST(combines_number_by_number)
{
    void (*const operations[])(GArray *, const GArray *) = {ranges_add, ranges_subtract,
                                                            ranges_limit, ranges_keep, ranges_drop};
    g_autoptr(GRand) random = g_rand_new_with_seed(1);
    for (size_t round = 0; round < ROUNDS; round++) {
        size_t which = round % G_N_ELEMENTS(operations);
        struct amounts one;
        struct amounts other;
        g_autoptr(GArray) ranges = draw(random, &one);
        g_autoptr(GArray) operand = draw(random, &other);
        compare(ranges, &one);
        assert_int_equal(ranges_equal(ranges, operand), memcmp(&one, &other, sizeof one) == 0);
        for (int number = 0; number < NUMBERS; number++) {
            int64_t a = one.at[number];
            int64_t b = other.at[number];
            const int64_t results[] = {a + b, MAX(0, a - b), MIN(a, b), a * (b > 0), a * (b == 0)};
            one.at[number] = results[which];
        }
        operations[which](ranges, operand);
        compare(ranges, &one);
    }
}

TEST(fills_from_the_lowest_numbers)
{
    g_autoptr(GRand) random = g_rand_new_with_seed(2);
    for (int round = 0; round < ROUNDS; round++) {
        struct amounts has;
        struct amounts offered;
        g_autoptr(GArray) ranges = draw(random, &has);
        g_autoptr(GArray) from = draw(random, &offered);
        int64_t total = g_rand_int_range(random, 0, 3 * NUMBERS);
        int64_t lacking = total - ranges_total(ranges);
        for (int number = 0; number < NUMBERS; number++)
            for (; lacking > 0 && has.at[number] < offered.at[number]; lacking--)
                has.at[number]++;
        ranges_fill(ranges, from, total);
        compare(ranges, &has);
    }
}

TEST(cuts_out_a_part_and_levels_it)
{
    g_autoptr(GRand) random = g_rand_new_with_seed(3);
    for (int round = 0; round < ROUNDS; round++) {
        struct amounts amounts;
        g_autoptr(GArray) ranges = draw(random, &amounts);
        int first = g_rand_int_range(random, 0, NUMBERS);
        int stop = g_rand_int_range(random, first, NUMBERS + 1);
        g_autoptr(GArray) part = ranges_between(ranges, first, stop);
        for (int number = 0; number < NUMBERS; number++)
            amounts.at[number] *= first <= number && number < stop;
        compare(part, &amounts);
        for (int number = 0; number < NUMBERS; number++)
            amounts.at[number] = amounts.at[number] ? round % 3 : 0;
        ranges_level(part, round % 3);
        compare(part, &amounts);
    }
}

TEST(writes_a_set)
{
    g_autoptr(GArray) set = ranges_of(0, 24, 1);
    ranges_append(set, 25, 26, 1);
    ranges_append(set, 27, 29, 1);
    g_autofree char *text = ranges_text(set);
    assert_string_equal(text, "0-23,25,27-28");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(combines_number_by_number),
        cmocka_unit_test(fills_from_the_lowest_numbers),
        cmocka_unit_test(cuts_out_a_part_and_levels_it),
        cmocka_unit_test(writes_a_set),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
