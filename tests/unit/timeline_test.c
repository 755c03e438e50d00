/* The B+tree against an array with a value for every instant. */
#include "count/timeline.h"

#include <stdbool.h>

#include "testing.h"

enum {
    INSTANTS = 3000,
    INTERVALS = 2500,
};

static void compare_stretches(const struct timeline *timeline, const int64_t *values,
                              struct stretch wanted)
{
    int64_t start = wanted.earliest;
    for (int64_t time = start; time < MIN(start + wanted.length, INSTANTS); time++)
        start = values[time] > wanted.level ? time + 1 : start;
    bool found = start <= wanted.latest && (wanted.level >= 0 || start + wanted.length <= INSTANTS);
    assert_int_equal(timeline_first_stretch(timeline, wanted, &(int64_t){0}),
                     found ? start : NEVER);
}

static void compare(const struct timeline *timeline, const int64_t *values, GRand *random)
{
    int start = g_rand_int_range(random, 0, INSTANTS - 1);
    int end = g_rand_int_range(random, start + 1, INSTANTS);
    int64_t level = values[g_rand_int_range(random, start, end)] + g_rand_int_range(random, -2, 3);
    int64_t ceiling = level + g_rand_int_range(random, 0, 9);
    int64_t peak = values[start];
    int above = end;
    int at_most = end;
    int differs = end;
    for (int time = end - 1; time >= start; time--) {
        peak = MAX(peak, values[time]);
        *(values[time] > level ? &above : &at_most) = time;
        if (CLAMP(values[time], level, ceiling) != CLAMP(values[start], level, ceiling))
            differs = time;
    }
    assert_int_equal(timeline_at(timeline, start), values[start]);
    assert_int_equal(timeline_peak(timeline, start, end), peak);
    assert_int_equal(timeline_first_above(timeline, start, end, level), above);
    assert_int_equal(timeline_first_at_most(timeline, start, end, level), at_most);
    assert_int_equal(timeline_run(timeline, start, end, level, ceiling).end, differs);
    compare_stretches(timeline, values,
                      (struct stretch){start, end - 1, g_rand_int_range(random, 1, 90), level});
}

static void add(struct timeline *timeline, int64_t *values, const int interval[3], int sign)
{
    timeline_add(timeline, interval[0], interval[1], (int64_t)sign * interval[2]);
    for (int time = interval[0]; time < interval[1]; time++)
        values[time] += (int64_t)sign * interval[2];
}

TEST(agrees_while_it_grows_and_shrinks_to_nothing)
{
    for (guint32 seed = 0; seed < 6; seed++) {
        g_autoptr(GRand) random = g_rand_new_with_seed(seed);
        struct timeline timeline = {0};
        int64_t values[INSTANTS] = {0};
        int intervals[INTERVALS][3];
        for (int i = 0; i < INTERVALS; i++) {
            int start = seed % 2 ? i : g_rand_int_range(random, 0, INSTANTS - 1);
            intervals[i][0] = start;
            intervals[i][1] = g_rand_int_range(random, start + 1, MIN(INSTANTS, start + 400));
            intervals[i][2] = g_rand_int_range(random, -3, 6);
            add(&timeline, values, intervals[i], 1);
            compare(&timeline, values, random);
        }
        for (int i = 0; i < INTERVALS; i++) {
            add(&timeline, values, intervals[seed % 3 ? i : INTERVALS - 1 - i], -1);
            compare(&timeline, values, random);
        }
        assert_null(timeline.root);
    }
}

TEST(a_batch_is_the_same_as_its_additions)
{
    for (guint32 seed = 0; seed < 40; seed++) {
        g_autoptr(GRand) random = g_rand_new_with_seed(seed);
        struct timeline timeline = {0};
        struct timeline unused = {0};
        int64_t values[INSTANTS] = {0};
        for (int round = 0; round < 2; round++) {
            GArray *batch = timeline_batch_new();
            for (guint32 i = 0; i < seed * seed; i++) {
                int start = g_rand_int_range(random, 0, INSTANTS - 1);
                int end = g_rand_int_range(random, start + 1, MIN(INSTANTS, start + 400));
                int interval[] = {start, end, g_rand_int_range(random, -2, 3)};
                add(&unused, values, interval, 1);
                timeline_batch_add(batch, start, end, interval[2]);
            }
            timeline_add_batch(&timeline, batch);
            for (int i = 0; i < 100; i++)
                compare(&timeline, values, random);
        }
        for (int time = 0; time < INSTANTS; time++)
            timeline_add(&timeline, time, time + 1, -values[time]);
        assert_null(timeline.root);
        timeline_clear(&unused);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(agrees_while_it_grows_and_shrinks_to_nothing),
        cmocka_unit_test(a_batch_is_the_same_as_its_additions),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
