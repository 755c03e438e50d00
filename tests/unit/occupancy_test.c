/* A calendar's index of nodes, and the core IDs that it lets be bound bit by bit, against scans. */
#include "place/core_ids.h"
#include "place/witness.h"

#include "testing.h"

enum {
    NODES = 37,
    CORES = 8,
    NAMES = 40,
    STEPS = 1500,
};

static int draw(GRand *random, int bound)
{
    return g_rand_int_range(random, 0, bound);
}

static void add_pieces(GRand *random, GArray *placement, int64_t start, int64_t end)
{
    int first = draw(random, NODES);
    int most = draw(random, 3) ? 1 : NODES - first;
    g_autoptr(GArray) nodes = ranges_of(first, first + 1 + draw(random, most), 1 + draw(random, 2));
    placement_add(placement, start, end, nodes);
}

/* Nothing stops the nodes from being overfull. */
static struct terms random_terms(GRand *random, int name, int64_t now)
{
    struct details *details = details_copy(NULL);
    struct terms terms = {.kind = name % 2 ? KIND_LEASE : KIND_RESERVATION,
                          .until_released = name % 10 == 1,
                          .serial = name + 1,
                          .start = now + draw(random, 10),
                          .count = 1,
                          .details = details};
    terms.end = terms.start + 1 + draw(random, 60);
    details->slot.cores = name % 7 ? 1 : 0;
    details->placement = placement_new();
    for (int i = draw(random, 4); i > 0; i--) {
        int64_t start = terms.start;
        start += terms.kind == KIND_LEASE ? 0 : draw(random, (int)(terms.end - start));
        add_pieces(random, details->placement, start,
                   terms.kind == KIND_LEASE ? terms.end
                                            : start + 1 + draw(random, (int)(terms.end - start)));
    }
    placement_tidy(details->placement, now);
    g_autoptr(GArray) slots = terms_nodes_at(&terms, terms.start);
    terms.count = MAX(1, ranges_total(slots));
    return terms;
}

static void change_at_random(GRand *random, struct calendar *calendar)
{
    int number = draw(random, NAMES);
    g_autofree char *name = g_strdup_printf("n%d", number);
    const char *project = number % 3 ? "a" : "b";
    const struct promise *promise = calendar_find(calendar, project, name);
    struct terms terms = random_terms(random, number, calendar->now);
    if (!promise)
        calendar_add(calendar, project, name, &terms);
    else if (draw(random, 2))
        calendar_change(calendar, promise, &terms);
    else if (draw(random, 2))
        calendar_remove(calendar, promise);
    else
        calendar_set_now(calendar, calendar->now + draw(random, 5), NULL, NULL);
    details_unref(terms.details);
}

static struct calendar *empty_calendar(void)
{
    struct calendar *calendar = calendar_create(0);
    calendar_set_nodes(calendar, NODES, (struct shape){.cores = CORES}, NULL);
    return calendar;
}

static guint compare_with_scan(GRand *random, const struct calendar *calendar)
{
    struct piece where = {calendar->now + draw(random, 30), 0, {draw(random, NODES), 0, 1}};
    where.end = where.start + 1 + draw(random, 30);
    where.nodes.stop = where.nodes.first + 1 + draw(random, draw(random, 2) ? 1 : 2 * NODES);
    struct witness witness;
    witness_init(&witness, calendar);
    g_autoptr(GPtrArray) all = calendar_all(calendar);
    if (all->len > 1) {
        witness.replaced = all->pdata[0];
        witness_edit(&witness, all->pdata[1]);
    }
    g_autoptr(GArray) found = witness_allocations_on(&witness, where);
    g_autoptr(GArray) scanned = witness_allocations(&witness, where.start, where.end);
    witness_clear(&witness);
    guint count = 0;
    FOR_EACH (struct allocation, expected, scanned) {
        if (expected->piece.nodes.stop <= where.nodes.first ||
            expected->piece.nodes.first >= where.nodes.stop)
            continue;
        assert_true(count < found->len);
        assert_memory_equal(&g_array_index(found, struct allocation, count++), expected,
                            sizeof *expected);
    }
    assert_int_equal(found->len, count);
    return count;
}

TEST(finds_what_a_scan_finds)
{
    for (guint seed = 0; seed < 4; seed++) {
        g_autoptr(GRand) random = g_rand_new_with_seed(seed);
        struct calendar *calendar = empty_calendar();
        guint found = 0;
        for (guint step = 0; step < STEPS; step++) {
            change_at_random(random, calendar);
            found += step >= 100 * seed ? compare_with_scan(random, calendar) : 0;
        }
        assert_true(found > STEPS);
        calendar_destroy(calendar);
    }
}

static guint make_bindings(struct calendar *calendar, const GArray *bindings)
{
    FOR_EACH (const struct binding, binding, bindings) {
        struct terms terms = binding->promise->terms;
        struct details *details = details_copy(terms.details);
        if (binding->ids[RESOURCE_CORES])
            details_set_array(&details->core_ids, g_array_ref(binding->ids[RESOURCE_CORES]));
        if (binding->ids[RESOURCE_GPUS])
            details_set_array(&details->gpu_ids, g_array_ref(binding->ids[RESOURCE_GPUS]));
        terms.details = details;
        calendar_change(calendar, binding->promise, &terms);
        details_unref(details);
    }
    return bindings ? bindings->len : 0;
}

TEST(binds_as_a_look_at_everything_would)
{
    g_autoptr(GRand) random = g_rand_new_with_seed(1);
    struct calendar *calendar = empty_calendar();
    guint made = 0;
    for (guint step = 0; step < STEPS; step++) {
        change_at_random(random, calendar);
        g_autoptr(GArray) some = ids_bind(calendar, NULL);
        struct unbound kept = calendar->unbound;
        calendar->unbound = (struct unbound){0};
        g_autoptr(GArray) all = ids_bind(calendar, NULL);
        unbound_clear(&calendar->unbound);
        calendar->unbound = kept;
        assert_int_equal(some ? some->len : 0, all ? all->len : 0);
        for (guint i = 0; some && all && i < some->len; i++) {
            const struct binding *expected = &g_array_index(all, struct binding, i);
            assert_ptr_equal(g_array_index(some, struct binding, i).promise, expected->promise);
            FOR_EACH_RESOURCE (resource)
                assert_true(ranges_equal(g_array_index(some, struct binding, i).ids[resource],
                                         expected->ids[resource]));
        }
        made += make_bindings(calendar, some);
    }
    assert_true(made > STEPS / 5);
    calendar_destroy(calendar);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(finds_what_a_scan_finds),
        cmocka_unit_test(binds_as_a_look_at_everything_would),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
