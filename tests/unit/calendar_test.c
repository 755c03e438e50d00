/* The public calendar against the definitions, worked out for every instant. */
#include <earmark.h>
#include <stdbool.h>

#include "testing.h"

enum {
    PROJECTS = 3,
    SLOTS = 40,
    INSTANTS = 400, /* nothing but an endless promise reaches the last */
    NODES = 24,
    HEADROOM = 3,
};

struct model {
    int64_t now;
    struct earmark_promise slots[SLOTS]; /* 0 nodes if vacant */
};

static struct earmark_step step_of(const struct model *model, int64_t time)
{
    int64_t held[PROJECTS][3] = {0};
    struct earmark_step step = {.free = NODES};
    for (const struct earmark_promise *slot = model->slots; slot < model->slots + SLOTS; slot++)
        if (slot->nodes && slot->start <= time && time < slot->end)
            held[*slot->project - 'a'][slot->kind] += slot->nodes;
    for (int i = 0; i < PROJECTS; i++) {
        step.leased += held[i][EARMARK_LEASE];
        step.reserved += MAX(0, held[i][EARMARK_RESERVATION] - held[i][EARMARK_LEASE]);
        step.down += held[i][EARMARK_OUTAGE];
    }
    step.free -= step.leased + step.reserved + step.down;
    return step;
}

/* Where the promise in this slot would first make things worse, or be infeasible. */
static struct earmark_conflict judge(const struct model *model, int slot,
                                     struct earmark_promise promise, int64_t headroom, bool strict)
{
    struct model after = *model;
    after.slots[slot] = promise;
    int64_t last = strict ? INSTANTS : MIN(promise.end, INSTANTS);
    for (int64_t time = strict ? model->now : MAX(model->now, promise.start); time < last; time++) {
        struct earmark_step was = step_of(model, time);
        struct earmark_step is = step_of(&after, time);
        if ((strict || is.free < was.free) && is.free < headroom)
            return (struct earmark_conflict){time, headroom - is.free};
        if (is.leased > was.leased && is.leased + is.down > NODES)
            return (struct earmark_conflict){time, is.leased + is.down - NODES};
    }
    return (struct earmark_conflict){0};
}

static bool fits(const struct model *model, int slot, struct earmark_promise promise)
{
    return judge(model, slot, promise, 0, false).short_by == 0;
}

static bool is_running(const struct model *model, int slot)
{
    return model->slots[slot].nodes && model->slots[slot].start <= model->now;
}

static void compare_fits(const struct earmark_calendar *calendar, const struct model *model,
                         int slot, struct earmark_promise promise)
{
    int64_t found = 0;
    struct earmark_promise trial = promise;
    for (trial.nodes = 1; fits(model, slot, trial);)
        trial.nodes++;
    earmark_calendar_fit(calendar, &promise, EARMARK_FIND_SIZE, 0, &found);
    assert_int_equal(found, trial.nodes - 1);

    trial = promise;
    trial.end = EARMARK_NEVER;
    struct earmark_conflict first = judge(model, slot, trial, 0, false);
    earmark_calendar_fit(calendar, &promise, EARMARK_FIND_END, 0, &found);
    assert_int_equal(found, first.short_by ? first.at : EARMARK_NEVER);

    if (is_running(model, slot))
        return;
    for (trial = promise; trial.start < INSTANTS && !fits(model, slot, trial); trial.start++)
        trial.end += trial.end != EARMARK_NEVER;
    earmark_calendar_fit(calendar, &promise, EARMARK_FIND_START, 0, &found);
    assert_int_equal(found, trial.start < INSTANTS ? trial.start : EARMARK_NEVER);
}

static void compare_state(const struct earmark_calendar *calendar, const struct model *model,
                          int64_t time)
{
    struct earmark_step step = earmark_calendar_forecast(calendar, time);
    struct earmark_step expected = step_of(model, time);
    expected.end = step.end;
    assert_memory_equal(&step, &expected, sizeof step);
    size_t in_force = 0;
    for (const struct earmark_promise *slot = model->slots; slot < model->slots + SLOTS; slot++)
        in_force += slot->nodes && slot->start <= time && time < slot->end;
    struct earmark_promise found[SLOTS];
    assert_int_equal(earmark_calendar_in_force(calendar, time, found, SLOTS), in_force);
    for (size_t i = 0; i < in_force; i++)
        assert_true(found[i].start <= time && time < found[i].end);
}

static void change_slot(struct earmark_calendar *calendar, struct model *model, int slot,
                        GRand *random)
{
    static const char *const projects[] = {"a", "b", "c"};
    static const char names[] = "0123456789012345678901234567890123456789";
    struct earmark_promise promise = {projects[slot % PROJECTS],
                                      names + slot,
                                      slot < 2 ? EARMARK_OUTAGE : (enum earmark_kind)(slot % 2),
                                      model->now + g_rand_int_range(random, 0, 60),
                                      0,
                                      g_rand_int_range(random, 1, 9)};
    if (is_running(model, slot))
        promise.start = model->now;
    promise.end = g_rand_int_range(random, 0, 20) ? promise.start + g_rand_int_range(random, 1, 40)
                                                  : EARMARK_NEVER;
    struct earmark_conflict conflict;
    struct earmark_conflict expected = judge(model, slot, promise, 0, true);
    assert_int_equal(earmark_calendar_check(calendar, &promise, 1, &conflict),
                     expected.short_by ? EARMARK_REFUSED : EARMARK_OK);
    assert_memory_equal(&conflict, &expected, sizeof conflict);
    compare_fits(calendar, model, slot, promise);

    unsigned flags = g_rand_int_range(random, 0, 3) ? 0 : g_rand_int(random) % 8;
    bool is_fact = promise.kind == EARMARK_OUTAGE;
    expected =
        judge(model, slot, promise, flags & EARMARK_UNPRIVILEGED && !is_fact ? HEADROOM : 0, false);
    bool granted = !expected.short_by || flags & EARMARK_FORCE || is_fact;
    assert_int_equal((model->slots[slot].nodes ? earmark_calendar_update : earmark_calendar_admit)(
                         calendar, &promise, flags, &conflict),
                     granted ? EARMARK_OK : EARMARK_REFUSED);
    assert_memory_equal(&conflict, &expected, sizeof conflict);
    if (granted && !(flags & EARMARK_DRY_RUN))
        model->slots[slot] = promise;
}

TEST(agrees_with_the_definitions)
{
    for (guint32 seed = 0; seed < 12; seed++) {
        g_autoptr(GRand) random = g_rand_new_with_seed(seed);
        struct earmark_calendar *calendar = earmark_calendar_create(0);
        struct model model = {0};
        earmark_calendar_resize(calendar, NODES, HEADROOM);
        while (model.now < INSTANTS - 120) {
            int slot = g_rand_int_range(random, 0, SLOTS);
            struct earmark_promise *promise = &model.slots[slot];
            if (promise->end <= model.now)
                promise->nodes = 0;
            if (promise->nodes && g_rand_int_range(random, 0, 3) == 0) {
                assert_int_equal(
                    earmark_calendar_release(calendar, promise->project, promise->name),
                    EARMARK_OK);
                promise->nodes = 0;
            } else {
                change_slot(calendar, &model, slot, random);
            }
            model.now += g_rand_boolean(random);
            earmark_calendar_advance(calendar, model.now);
            compare_state(calendar, &model, model.now + g_rand_int_range(random, 0, 80));
        }
        earmark_calendar_destroy(calendar);
    }
}

TEST(bad_arguments_change_nothing)
{
    const struct earmark_promise bad[] = {
        {NULL, "x", EARMARK_LEASE, 0, 200, 1},
        {"a", NULL, EARMARK_LEASE, 0, 200, 1},
        {"a/b", "x", EARMARK_LEASE, 0, 200, 1},
        {"", "x", EARMARK_LEASE, 0, 200, 1},
        {"a", "x", (enum earmark_kind)7, 0, 200, 1},
        {"a", "x", EARMARK_LEASE, INT64_MIN, 200, 1},
        {"a", "x", EARMARK_LEASE, 200, 200, 1},
        {"a", "x", EARMARK_LEASE, 0, 100, 1},
        {"a", "x", EARMARK_LEASE, 0, EARMARK_NEVER - 1, 1},
        {"a", "x", EARMARK_LEASE, 0, 200, 0},
        {"a", "x", EARMARK_LEASE, 0, 200, INT64_MAX},
    };
    const struct earmark_promise good[] = {{"a", "x", EARMARK_LEASE, 0, 200, 1},
                                           {"a", "x", EARMARK_LEASE, 0, 300, 1}};
    struct earmark_calendar *calendar = earmark_calendar_create(4);
    earmark_calendar_advance(calendar, 100);
    for (size_t i = 0; i < G_N_ELEMENTS(bad); i++)
        assert_int_equal(earmark_calendar_admit(calendar, &bad[i], 0, NULL), EARMARK_INVALID);
    assert_int_equal(earmark_calendar_check(calendar, good, 2, NULL), EARMARK_INVALID);
    assert_int_equal(earmark_calendar_update(calendar, good, 0, NULL), EARMARK_NOT_FOUND);
    assert_int_equal(earmark_calendar_forecast(calendar, 0).end, EARMARK_NEVER);
    assert_int_equal(earmark_calendar_admit(calendar, good, 0, NULL), EARMARK_OK);
    assert_int_equal(earmark_calendar_admit(calendar, good, 0, NULL), EARMARK_NAME_IN_USE);
    assert_null(earmark_calendar_create(-1));
    earmark_calendar_destroy(calendar);
}

TEST(a_length_counts_from_now)
{
    const struct earmark_promise all = {"a", "x", EARMARK_RESERVATION, 1500, 9000, 4};
    struct earmark_promise lease = {"b", "y", EARMARK_LEASE, 0, 1100, 1};
    struct earmark_calendar *calendar = earmark_calendar_create(4);
    int64_t start = 0;
    earmark_calendar_advance(calendar, 1000);
    earmark_calendar_admit(calendar, &all, 0, NULL);
    earmark_calendar_fit(calendar, &lease, EARMARK_FIND_START, 0, &start);
    assert_int_equal(start, 1000);
    lease.end = 1501;
    earmark_calendar_fit(calendar, &lease, EARMARK_FIND_START, 0, &start);
    assert_int_equal(start, 9000);
    lease.end = 1000;
    assert_int_equal(earmark_calendar_fit(calendar, &lease, EARMARK_FIND_START, 0, &start),
                     EARMARK_INVALID);
    earmark_calendar_destroy(calendar);
}

TEST(a_running_promise_cannot_start_later)
{
    const struct earmark_promise running = {"a", "x", EARMARK_LEASE, 100, 200, 1};
    struct earmark_promise later = {"a", "x", EARMARK_LEASE, 101, 200, 1};
    struct earmark_calendar *calendar = earmark_calendar_create(4);
    int64_t found = 0;
    earmark_calendar_admit(calendar, &running, 0, NULL);
    assert_int_equal(earmark_calendar_update(calendar, &later, EARMARK_DRY_RUN, NULL), EARMARK_OK);
    earmark_calendar_advance(calendar, 100);
    assert_int_equal(earmark_calendar_update(calendar, &later, EARMARK_FORCE, NULL),
                     EARMARK_INVALID);
    assert_int_equal(earmark_calendar_check(calendar, &later, 1, NULL), EARMARK_INVALID);
    assert_int_equal(earmark_calendar_fit(calendar, &later, EARMARK_FIND_END, 0, &found),
                     EARMARK_INVALID);
    assert_int_equal(earmark_calendar_fit(calendar, &running, EARMARK_FIND_START, 0, &found),
                     EARMARK_INVALID);
    assert_int_equal(earmark_calendar_admit(calendar, &later, 0, NULL), EARMARK_NAME_IN_USE);
    assert_int_equal(earmark_calendar_forecast(calendar, 100).leased, 1);
    later.nodes = 0;
    assert_int_equal(earmark_calendar_check(calendar, &later, 1, NULL), EARMARK_OK);
    earmark_calendar_destroy(calendar);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(agrees_with_the_definitions),
        cmocka_unit_test(bad_arguments_change_nothing),
        cmocka_unit_test(a_length_counts_from_now),
        cmocka_unit_test(a_running_promise_cannot_start_later),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
