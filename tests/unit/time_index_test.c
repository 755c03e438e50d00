/* The time index's search for what starts or ends, against a scan. */
#include "count/time_index.h"

#include "testing.h"

enum {
    PROMISES = 200,
    INSTANTS = 1000,
    STEPS = 4000,
};

static void fill_at_random(struct promise *promise, int64_t serial, GRand *random)
{
    static const struct details series = {.when.timing = TIMING_SERIES};
    promise->terms = (struct terms){.kind = KIND_RESERVATION,
                                    .serial = serial,
                                    .start = g_rand_int_range(random, 0, INSTANTS),
                                    .details = serial % 50 ? NULL : &series};
    promise->held_until = promise->terms.end =
        promise->terms.start + g_rand_int_range(random, 1, INSTANTS);
}

static bool changes_during(const struct promise *promise, int64_t start, int64_t end)
{
    const struct terms *terms = &promise->terms;
    return terms->start < end && terms->end > start &&
           (terms->start >= start || terms->end < end || terms->details);
}

static void compare(struct time_index *time_index, struct promise *const *promises, int64_t start,
                    int64_t end)
{
    g_autoptr(GPtrArray) found = g_ptr_array_new();
    time_index_changing(time_index, start, end, found);
    guint expected = 0;
    for (int i = 0; i < PROMISES; i++)
        expected += changes_during(promises[i], start, end);
    assert_int_equal(found->len, expected);
    for (guint i = 0; i < found->len; i++)
        assert_true(changes_during(found->pdata[i], start, end));
}

TEST(finds_what_changes_as_time_goes_on_and_back)
{
    g_autoptr(GRand) random = g_rand_new_with_seed(1);
    struct time_index time_index = {0};
    struct promise *promises[PROMISES];
    int64_t serial = 0;
    for (int i = 0; i < PROMISES; i++) {
        promises[i] = g_new0(struct promise, 1);
        fill_at_random(promises[i], ++serial, random);
        time_index_add(&time_index, promises[i]);
    }
    for (int64_t step = 0, start = 0; step < STEPS; step++) {
        struct promise *changed = promises[g_rand_int_range(random, 0, PROMISES)];
        time_index_remove(&time_index, changed);
        fill_at_random(changed, ++serial, random);
        time_index_add(&time_index, changed);
        start = step % 20 ? start + g_rand_int_range(random, 0, 20)
                          : g_rand_int_range(random, 0, INSTANTS);
        compare(&time_index, promises, start, start + g_rand_int_range(random, 1, 30));
    }
    for (int i = 0; i < PROMISES; i++)
        g_free(promises[i]);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(finds_what_changes_as_time_goes_on_and_back),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
