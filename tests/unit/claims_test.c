/* A node's leeway against adding one slot at a time, at each instant, until the node is overfull.
 */
#include "place/node_use.h"

#include "testing.h"

enum {
    INSTANTS = 12,
    HOLDERS = 3,
    ROUNDS = 5000,
};

static const struct shape node = {16, 24, 4};
static const char holders[HOLDERS];

static struct node_use draw(GRand *random)
{
    int start = g_rand_int_range(random, 0, INSTANTS);
    struct node_use use = {.start = start, .end = g_rand_int_range(random, start, INSTANTS) + 1};
    use.holder = &holders[g_rand_int_range(random, 0, HOLDERS)];
    use.kind = g_rand_boolean(random) ? KIND_LEASE : KIND_RESERVATION;
    use.slot.cores = g_rand_int_range(random, 1, 4);
    use.slot.mebibytes = g_rand_int_range(random, 0, 5);
    use.slot.gpus = g_rand_int_range(random, 0, 4) == 0;
    use.slots = g_rand_int_range(random, 1, 4);
    if (g_rand_int_range(random, 0, 40) == 0)
        return (struct node_use){use.start, use.end, NULL, KIND_OUTAGE, node, 1};
    return use;
}

/* Of each resource, the sum over holders of max(leased, reserved), and what is down. */
static struct shape taken_at(const GArray *uses, int64_t time)
{
    struct shape taken = {0};
    for (int i = 0; i <= HOLDERS; i++) {
        struct shape sides[2] = {0};
        FOR_EACH (const struct node_use, use, uses) {
            if (use->holder != (i < HOLDERS ? &holders[i] : NULL) || time < use->start ||
                time >= use->end)
                continue;
            struct shape *side = &sides[use->kind == KIND_LEASE];
            side->cores += use->slots * use->slot.cores;
            side->mebibytes += use->slots * use->slot.mebibytes;
            side->gpus += use->slots * use->slot.gpus;
        }
        taken.cores += MAX(sides[0].cores, sides[1].cores);
        taken.mebibytes += MAX(sides[0].mebibytes, sides[1].mebibytes);
        taken.gpus += MAX(sides[0].gpus, sides[1].gpus);
    }
    return taken;
}

static bool within(struct shape taken, struct shape limit)
{
    return taken.cores <= limit.cores && taken.mebibytes <= limit.mebibytes &&
           taken.gpus <= limit.gpus;
}

/* How many slots could be added before more than `limit` is taken. */
static int64_t slots_within(GArray *uses, struct node_use wanted, int64_t time, struct shape limit)
{
    g_autoptr(GArray) more = g_array_copy(uses);
    int64_t slots = -1;
    wanted.slots = 1;
    for (; within(taken_at(more, time), limit); slots++)
        g_array_append_val(more, wanted);
    return slots;
}

static void compare(GArray *uses, struct node_use wanted)
{
    g_autoptr(GArray) steps = free_slots_over_time(uses, &wanted, node);
    struct free_slots least = {wanted.end, INT64_MAX, INT64_MAX};
    int64_t time = wanted.start;
    FOR_EACH (struct free_slots, step, steps) {
        for (; time < step->end; time++) {
            int64_t slots = slots_within(uses, wanted, time, node);
            int64_t covered =
                slots < 0 ? 0 : slots_within(uses, wanted, time, taken_at(uses, time));
            assert_int_equal(step->slots, slots);
            assert_int_equal(step->covered, covered);
            least = (struct free_slots){0, MIN(least.slots, slots), MIN(least.covered, covered)};
        }
    }
    assert_int_equal(time, wanted.end);
    assert_int_equal(free_slots_least(uses, &wanted, node).slots, least.slots);
    assert_int_equal(free_slots_least(uses, &wanted, node).covered, least.covered);
}

TEST(agrees_at_every_instant)
{
    g_autoptr(GRand) random = g_rand_new_with_seed(1);
    for (int round = 0; round < ROUNDS; round++) {
        g_autoptr(GArray) uses = g_array_new(FALSE, FALSE, sizeof(struct node_use));
        for (int i = 0; i < round % 10; i++) {
            struct node_use use = draw(random);
            g_array_append_val(uses, use);
        }
        compare(uses, draw(random));
    }
}

TEST(the_scarcest_resource_limits_the_slots)
{
    assert_int_equal(shape_slots(node, (struct shape){3, 0, 0}), 5);
    assert_int_equal(shape_slots(node, (struct shape){1, 10, 0}), 2);
    assert_int_equal(shape_slots(node, (struct shape){1, 1, 5}), 0);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(agrees_at_every_instant),
        cmocka_unit_test(the_scarcest_resource_limits_the_slots),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
