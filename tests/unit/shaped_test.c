/* The public calendar of nodes that have cores, memory and GPUs. */
#include <stdbool.h>

#include "earmark.h"
#include "testing.h"

static const struct earmark_shape node = {16, 65536, 8};

static enum earmark_status lease_gpus(struct earmark_calendar *calendar, const char *name,
                                      int64_t gpus, int64_t start, int64_t end)
{
    struct earmark_promise promise = {"a", name, EARMARK_LEASE, start, end, 1};
    return earmark_calendar_admit_slots(calendar, &promise,
                                        earmark_calendar_gpu_slot(calendar, gpus), 0, NULL);
}

TEST(gpus_must_be_free_on_one_node)
{
    struct earmark_calendar *calendar = earmark_calendar_create_shaped(2, node);
    assert_int_equal(lease_gpus(calendar, "x", 6, 0, 10), EARMARK_OK);
    assert_int_equal(lease_gpus(calendar, "y", 4, 0, 20), EARMARK_OK);
    assert_int_equal(lease_gpus(calendar, "z", 6, 0, 5), EARMARK_REFUSED);
    struct earmark_step step = earmark_calendar_forecast_in(calendar, EARMARK_GPUS, 0);
    assert_true(step.leased == 10 && step.free == 6 && step.end == 10);
    assert_int_equal(earmark_calendar_forecast(calendar, 0).free, 0);
    assert_int_equal(earmark_calendar_forecast(calendar, 10).free, 1);
    struct earmark_promise whole = {"b", "w", EARMARK_LEASE, 10, 30, 1};
    assert_int_equal(earmark_calendar_admit(calendar, &whole, 0, NULL), EARMARK_OK);
    struct earmark_promise longer = {"a", "x", EARMARK_LEASE, 0, 15, 1};
    assert_int_equal(earmark_calendar_update(calendar, &longer, 0, NULL), EARMARK_REFUSED);
    assert_int_equal(earmark_calendar_release(calendar, "b", "w"), EARMARK_OK);
    assert_int_equal(earmark_calendar_update(calendar, &longer, 0, NULL), EARMARK_OK);
    assert_int_equal(earmark_calendar_forecast_in(calendar, EARMARK_GPUS, 12).leased, 10);
    earmark_calendar_destroy(calendar);
}

TEST(no_resource_is_ever_overbooked)
{
    g_autoptr(GRand) random = g_rand_new_with_seed(1);
    struct earmark_calendar *calendar = earmark_calendar_create_shaped(3, node);
    int64_t held[30] = {0};
    for (int i = 0; i < 80; i++) {
        g_autofree char *name = g_strdup_printf("%d", i);
        int start = g_rand_int_range(random, 0, 20);
        int end = start + g_rand_int_range(random, 1, 10);
        int gpus = g_rand_int_range(random, 1, 9);
        bool granted = lease_gpus(calendar, name, gpus, start, end) == EARMARK_OK;
        for (int time = start; granted && time < end; time++)
            held[time] += gpus;
    }
    for (int time = 0; time < 30; time++) {
        assert_in_range(held[time], 0, 24);
        assert_int_equal(earmark_calendar_forecast_in(calendar, EARMARK_GPUS, time).free,
                         24 - held[time]);
    }
    assert_true(held[10] > 16);
    earmark_calendar_destroy(calendar);
}

TEST(bad_shapes_are_invalid)
{
    assert_null(earmark_calendar_create_shaped(1, (struct earmark_shape){0, 0, 8}));
    assert_null(earmark_calendar_create_shaped(-1, node));
    struct earmark_calendar *plain = earmark_calendar_create(2);
    struct earmark_calendar *shaped = earmark_calendar_create_shaped(2, node);
    assert_int_equal(lease_gpus(plain, "x", 1, 0, 1), EARMARK_INVALID);
    assert_int_equal(lease_gpus(shaped, "x", -1, 0, 1), EARMARK_INVALID);
    assert_int_equal(lease_gpus(shaped, "x", 9, 0, 1), EARMARK_REFUSED);
    assert_int_equal(earmark_calendar_resize(shaped, 1, 0), EARMARK_INVALID);
    earmark_calendar_destroy(plain);
    earmark_calendar_destroy(shaped);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(gpus_must_be_free_on_one_node),
        cmocka_unit_test(no_resource_is_ever_overbooked),
        cmocka_unit_test(bad_shapes_are_invalid),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
