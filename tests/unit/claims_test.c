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

static struct claim draw(GRand *random)
{
    int start = g_rand_int_range(random, 0, INSTANTS);
    struct claim claim = {.start = start, .end = g_rand_int_range(random, start, INSTANTS) + 1};
    claim.holder = &holders[g_rand_int_range(random, 0, HOLDERS)];
    claim.kind = g_rand_boolean(random) ? KIND_LEASE : KIND_RESERVATION;
    claim.slot.cores = g_rand_int_range(random, 1, 4);
    claim.slot.mebibytes = g_rand_int_range(random, 0, 5);
    claim.slot.gpus = g_rand_int_range(random, 0, 4) == 0;
    claim.slots = g_rand_int_range(random, 1, 4);
    if (g_rand_int_range(random, 0, 40) == 0)
        return (struct claim){claim.start, claim.end, NULL, KIND_OUTAGE, node, 1};
    return claim;
}

/* Of each resource, the sum over holders of max(leased, reserved), and what is down. */
static struct shape taken_at(const GArray *claims, int64_t time)
{
    struct shape taken = {0};
    for (int i = 0; i <= HOLDERS; i++) {
        struct shape sides[2] = {0};
        FOR_EACH (const struct claim, claim, claims) {
            if (claim->holder != (i < HOLDERS ? &holders[i] : NULL) || time < claim->start ||
                time >= claim->end)
                continue;
            struct shape *side = &sides[claim->kind == KIND_LEASE];
            side->cores += claim->slots * claim->slot.cores;
            side->mebibytes += claim->slots * claim->slot.mebibytes;
            side->gpus += claim->slots * claim->slot.gpus;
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
static int64_t slots_within(GArray *claims, struct claim wanted, int64_t time, struct shape limit)
{
    g_autoptr(GArray) more = g_array_copy(claims);
    int64_t slots = -1;
    wanted.slots = 1;
    for (; within(taken_at(more, time), limit); slots++)
        g_array_append_val(more, wanted);
    return slots;
}

static void compare(GArray *claims, struct claim wanted)
{
    g_autoptr(GArray) steps = claims_leeway(claims, &wanted, node);
    struct leeway least = {wanted.end, INT64_MAX, INT64_MAX};
    int64_t time = wanted.start;
    FOR_EACH (struct leeway, step, steps) {
        for (; time < step->end; time++) {
            int64_t slots = slots_within(claims, wanted, time, node);
            int64_t covered =
                slots < 0 ? 0 : slots_within(claims, wanted, time, taken_at(claims, time));
            assert_int_equal(step->slots, slots);
            assert_int_equal(step->covered, covered);
            least = (struct leeway){0, MIN(least.slots, slots), MIN(least.covered, covered)};
        }
    }
    assert_int_equal(time, wanted.end);
    assert_int_equal(claims_least_leeway(claims, &wanted, node).slots, least.slots);
    assert_int_equal(claims_least_leeway(claims, &wanted, node).covered, least.covered);
}

TEST(agrees_at_every_instant)
{
    g_autoptr(GRand) random = g_rand_new_with_seed(1);
    for (int round = 0; round < ROUNDS; round++) {
        g_autoptr(GArray) claims = g_array_new(FALSE, FALSE, sizeof(struct claim));
        for (int i = 0; i < round % 10; i++) {
            struct claim claim = draw(random);
            g_array_append_val(claims, claim);
        }
        compare(claims, draw(random));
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
