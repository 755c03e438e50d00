/* Placing many parts of nodes: the yield, the count of work, and that every place is a true one. */
#include <string.h>

#include "place/openings.h"
#include "place/repair.h"

#include "testing.h"

enum {
    HOURS = 72,
    STEP = 3600,
    TRIES = 12,
};

static const struct shape node = {96, 384, 8};
static const struct shape shapes[] = {{4, 6, 1},   {12, 48, 1}, {12, 46, 1}, {8, 30, 1},
                                      {13, 56, 0}, {32, 48, 0}, {19, 63, 1}, {4, 22, 1},
                                      {16, 64, 2}, {10, 40, 1}};

struct pod {
    int64_t start, end; /* in hours */
    struct shape slot;
};

struct site {
    struct calendar *calendar;
    struct budget budget;
    int64_t serial;
};

static int draw(GRand *random, int bound)
{
    return g_rand_int_range(random, 0, bound);
}

/* Fills each node hour by hour, keeps `percent` of that, and shuffles it. */
static GArray *pods_that_fit(GRand *random, int nodes, int percent)
{
    GArray *pods = g_array_new(FALSE, FALSE, sizeof(struct pod));
    for (int i = 0; i < nodes; i++) {
        struct shape used[HOURS] = {0};
        for (int try = TRIES; try < HOURS * TRIES; try++) {
            struct pod pod = {try / TRIES, 0, shapes[draw(random, G_N_ELEMENTS(shapes))]};
            pod.end = pod.start + 1 + draw(random, (int)MIN(24, HOURS - pod.start));
            if (!shape_within(shape_plus(used[pod.start], pod.slot, 1), node))
                continue;
            for (int64_t hour = pod.start; hour < pod.end; hour++)
                used[hour] = shape_plus(used[hour], pod.slot, 1);
            if (draw(random, 100) < percent)
                g_array_insert_val(pods, (guint)draw(random, (int)pods->len + 1), pod);
        }
    }
    return pods;
}

static void site_open(struct site *site, int nodes)
{
    g_autoptr(GArray) named = ranges_of(0, nodes, 1);
    *site = (struct site){calendar_create(0), BUDGET_UNLIMITED, 0};
    calendar_set_nodes(site->calendar, nodes, node, named);
    site->calendar->budget = &site->budget;
}

/* The caller unrefs its details. */
static struct draft draft_of(struct site *site, const char *project, enum kind kind, struct pod pod,
                             int64_t count)
{
    struct details *details = details_copy(NULL);
    details->slot = pod.slot;
    return (struct draft){site->calendar,
                          project,
                          NULL,
                          {.kind = kind,
                           .serial = ++site->serial,
                           .start = pod.start * STEP,
                           .end = pod.end * STEP,
                           .count = count,
                           .details = details}};
}

static void record(struct site *site, struct draft *draft, const struct placement_result *result)
{
    FOR_EACH (const struct move, move, result->moves) {
        struct terms terms = move->promise->terms;
        struct details *details = details_copy(terms.details);
        details_set_array(&details->placement, g_array_ref(move->placement));
        terms.details = details;
        calendar_change(site->calendar, move->promise, &terms);
        details_unref(details);
    }
    g_autofree char *name = g_strdup_printf("p%d", (int)draft->terms.serial);
    details_set_array(&((struct details *)draft->terms.details)->placement,
                      g_array_ref(result->placement));
    calendar_add(site->calendar, draft->project, name, &draft->terms);
}

/* Takes over the draft's details. */
static enum obstacle book(struct site *site, struct draft draft, enum effort effort)
{
    struct placement_result result = {0};
    bool placed = place(&draft, effort, &result);
    if (placed)
        record(site, &draft, &result);
    enum obstacle obstacle = placed ? OBSTACLE_NONE : result.obstacle;
    placement_result_clear(&result);
    details_unref(draft.terms.details);
    return obstacle;
}

/* Returns how many were refused. */
static int book_all(struct site *site, int nodes, int percent, enum effort effort)
{
    g_autoptr(GRand) random = g_rand_new_with_seed(1);
    g_autoptr(GArray) pods = pods_that_fit(random, nodes, percent);
    int refused = 0;
    site_open(site, nodes);
    FOR_EACH (struct pod, pod, pods)
        refused += book(site, draft_of(site, "a", KIND_LEASE, *pod, 1), effort) != OBSTACLE_NONE;
    return refused;
}

/* By the definition: each has all its slots throughout, and no node is overfull at any hour. The
 * projects are "a" and "b". */
static void assert_sound(const struct calendar *calendar)
{
    int64_t nodes = ranges_total(calendar->nodes);
    g_autofree struct shape(*held)[HOURS][2][2] = g_malloc0((size_t)nodes * sizeof *held);
    g_autoptr(GPtrArray) all = calendar_all(calendar);
    for (guint i = 0; i < all->len; i++) {
        const struct promise *promise = all->pdata[i];
        const struct terms *terms = &promise->terms;
        int64_t slots = 0;
        FOR_EACH (const struct piece, piece, terms->details->placement) {
            assert_true(piece->start == terms->start && piece->end == terms->end);
            for (int64_t n = piece->nodes.first; n < piece->nodes.stop; n++) {
                slots += piece->nodes.each;
                for (int64_t hour = piece->start / STEP; hour < piece->end / STEP; hour++) {
                    struct shape *sum = &held[n][hour][*promise->project - 'a'][terms->kind];
                    *sum = shape_plus(*sum, calendar_slot(calendar, terms), piece->nodes.each);
                }
            }
        }
        assert_int_equal(slots, terms->count);
    }
    for (int64_t i = 0; i < nodes * HOURS; i++) {
        struct shape(*of)[2] = held[i / HOURS][i % HOURS];
        assert_true(shape_within(
            shape_plus(shape_most(of[0][0], of[0][1]), shape_most(of[1][0], of[1][1]), 1), node));
    }
}

TEST(grants_what_fits_by_construction)
{
    struct site site;
    assert_true(book_all(&site, 32, 92, EFFORT_NONE) > 10);
    calendar_destroy(site.calendar);
    assert_int_equal(book_all(&site, 32, 92, EFFORT_FULL), 0);
    assert_in_range(site.budget.work, 1, 20000 * site.serial);
    assert_sound(site.calendar);
    calendar_destroy(site.calendar);
}

TEST(makes_room_for_many_whole_nodes)
{
    struct site site;
    struct pod whole = {10, 30, {0}};
    assert_int_equal(book_all(&site, 64, 70, EFFORT_FULL), 0);
    assert_int_equal(book(&site, draft_of(&site, "b", KIND_LEASE, whole, 14), EFFORT_NONE),
                     OBSTACLE_GAVE_UP);
    site.budget.work = 0;
    assert_int_equal(book(&site, draft_of(&site, "b", KIND_LEASE, whole, 14), EFFORT_FULL),
                     OBSTACLE_NONE);
    assert_in_range(site.budget.work, 1, 3000000);
    assert_sound(site.calendar);
    calendar_destroy(site.calendar);
}

/* Each node is cut into four, with not a core nor any memory to spare. */
TEST(finds_perfect_fits_on_a_few_nodes)
{
    g_autoptr(GRand) random = g_rand_new_with_seed(4);
    for (int round = 0; round < 10; round++) {
        struct site site;
        struct shape left[] = {node, node, node, node, node, node};
        site_open(&site, G_N_ELEMENTS(left));
        for (size_t i = 0; i < 4 * G_N_ELEMENTS(left); i++) {
            struct shape *rest = &left[i % G_N_ELEMENTS(left)];
            struct shape cut = {1 + draw(random, 31), 1 + draw(random, 127), 0};
            struct pod pod = {1, 2, i < 3 * G_N_ELEMENTS(left) ? cut : *rest};
            *rest = shape_plus(*rest, cut, -1);
            assert_int_equal(book(&site, draft_of(&site, "a", KIND_LEASE, pod, 1), EFFORT_FULL),
                             OBSTACLE_NONE);
        }
        assert_sound(site.calendar);
        calendar_destroy(site.calendar);
    }
}

/* Several slots each, some whole, and leases that lie in reservations. */
static struct draft random_draft(struct site *site, GRand *random)
{
    struct pod pod = {1 + draw(random, HOURS - 13), 0, {0}};
    pod.end = pod.start + 1 + draw(random, 12);
    if (draw(random, 20) > 0)
        pod.slot = shapes[draw(random, G_N_ELEMENTS(shapes))];
    bool mixed = draw(random, 3) == 0;
    return draft_of(site, mixed ? "b" : "a",
                    mixed && draw(random, 2) ? KIND_RESERVATION : KIND_LEASE, pod,
                    1 + draw(random, pod.slot.cores ? 4 : 1));
}

static bool same_placement(const GArray *a, const GArray *b)
{
    return a->len == b->len && memcmp(a->data, b->data, a->len * sizeof(struct piece)) == 0;
}

/* Returns whether anything had to move. */
static bool compare_with_fresh_copy(const struct draft *draft)
{
    struct calendar *copy = calendar_create_like(draft->calendar);
    g_autoptr(GPtrArray) all = calendar_all(draft->calendar);
    for (guint i = 0; i < all->len; i++) {
        const struct promise *promise = all->pdata[i];
        calendar_add(copy, promise->project, promise->name, &promise->terms);
    }
    struct placement_result own = {0};
    struct placement_result fresh = {0};
    bool placed = place(draft, EFFORT_BRIEF, &own);
    assert_int_equal(
        place(&(struct draft){copy, draft->project, NULL, draft->terms}, EFFORT_BRIEF, &fresh),
        placed);
    guint moves = placed ? own.moves->len : 0;
    assert_true(!placed ||
                (same_placement(own.placement, fresh.placement) && fresh.moves->len == moves));
    for (guint i = 0; i < moves; i++)
        assert_true(same_placement(g_array_index(own.moves, struct move, i).placement,
                                   g_array_index(fresh.moves, struct move, i).placement));
    placement_result_clear(&own);
    placement_result_clear(&fresh);
    calendar_destroy(copy);
    return moves > 0;
}

TEST(a_full_pool_stays_sound_whatever_its_history)
{
    g_autoptr(GRand) random = g_rand_new_with_seed(2);
    struct site site;
    int moved = 0;
    int refused = 0;
    site_open(&site, 16);
    while (refused < 40) {
        struct draft draft = random_draft(&site, random);
        moved += site.serial > 250 && compare_with_fresh_copy(&draft);
        refused += book(&site, draft, EFFORT_BRIEF) != OBSTACLE_NONE;
    }
    assert_true(moved > 20);
    assert_sound(site.calendar);
    calendar_destroy(site.calendar);
}

static bool fits_unmoved(struct draft draft, int64_t start, int64_t end, int64_t count)
{
    struct placement_result result = {0};
    draft.terms.start = start;
    draft.terms.end = end;
    draft.terms.count = count;
    bool placed = place(&draft, EFFORT_NONE, &result);
    placement_result_clear(&result);
    return placed;
}

TEST(openings_are_just_what_fits_with_nothing_moved)
{
    g_autoptr(GRand) random = g_rand_new_with_seed(3);
    struct site site;
    int options_seen = 0;
    int later = 0;
    site_open(&site, 40);
    for (int i = 0; i < 900; i++) {
        struct draft draft = random_draft(&site, random);
        int64_t start = draft.terms.start;
        int64_t length = draft.terms.end - start;
        g_autoptr(GArray) options = i % 60 == 0 ? openings_options(&draft, NEVER) : NULL;
        FOR_EACH (struct fit_option, option, options) {
            assert_true(fits_unmoved(draft, start, option->end, option->size));
            assert_false(fits_unmoved(draft, start, option->end, option->size + 1));
            assert_true(option->end == NEVER ||
                        !fits_unmoved(draft, start, option->end + 1, option->size));
            options_seen++;
        }
        if (options && options->len > 1) {
            struct draft large = draft;
            large.terms.count = g_array_index(options, struct fit_option, 0).size;
            int64_t first = start;
            while (!fits_unmoved(draft, first, first + length, large.terms.count))
                first += STEP;
            assert_int_equal(openings_start(&large, start, length, MAX_TIME), first);
            later += first > start;
        }
        book(&site, draft, EFFORT_NONE);
    }
    assert_true(options_seen > 50 && later > 3);
    calendar_destroy(site.calendar);
}

TEST(slots_of_over_half_a_node_are_refused_by_proof)
{
    struct site site;
    struct pod large = {1, 9, {1, 1, 5}};
    site_open(&site, 100);
    assert_int_equal(book(&site, draft_of(&site, "a", KIND_LEASE, large, 60), EFFORT_FULL),
                     OBSTACLE_NONE);
    assert_int_equal(book(&site, draft_of(&site, "b", KIND_LEASE, large, 41), EFFORT_FULL),
                     OBSTACLE_CAPACITY);
    assert_in_range(site.budget.work, 1, 10000);
    assert_int_equal(book(&site, draft_of(&site, "a", KIND_RESERVATION, large, 100), EFFORT_FULL),
                     OBSTACLE_NONE);
    calendar_destroy(site.calendar);
}

/* With no effort left, a repair tries only free nodes, and these lie beyond all that are down. */
static void a_repair_reaches_free_nodes_beyond_a_large_outage(void **state)
{
    (void)state;
    const int down = 2000;
    struct site site;
    site_open(&site, down + 1);
    struct draft lease = draft_of(&site, "a", KIND_LEASE, (struct pod){1, 2, shapes[0]}, 1);
    assert_int_equal(book(&site, lease, EFFORT_NONE), OBSTACLE_NONE);
    g_autoptr(GPtrArray) leases = calendar_all(site.calendar);

    struct draft outage = draft_of(&site, SITE_PROJECT, KIND_OUTAGE, (struct pod){1, 2, {0}}, down);
    g_autoptr(GArray) pieces = placement_new();
    struct piece piece = {outage.terms.start, outage.terms.end, {0, down, 1}};
    details_set_array(&((struct details *)outage.terms.details)->where.on, ranges_of(0, down, 1));
    record(&site, &outage,
           &(struct placement_result){.placement = g_array_append_val(pieces, piece)});
    details_unref(outage.terms.details);

    struct placement_result result = {0};
    place_parts_again(site.calendar, leases, EFFORT_NONE, &result);
    assert_int_equal(result.moves ? result.moves->len : 0, 1);
    FOR_EACH (const struct move, move, result.moves)
        assert_int_equal(g_array_index(move->placement, struct piece, 0).nodes.first, down);
    placement_result_clear(&result);
    calendar_destroy(site.calendar);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(grants_what_fits_by_construction),
        cmocka_unit_test(makes_room_for_many_whole_nodes),
        cmocka_unit_test(finds_perfect_fits_on_a_few_nodes),
        cmocka_unit_test(a_full_pool_stays_sound_whatever_its_history),
        cmocka_unit_test(openings_are_just_what_fits_with_nothing_moved),
        cmocka_unit_test(slots_of_over_half_a_node_are_refused_by_proof),
        cmocka_unit_test(a_repair_reaches_free_nodes_beyond_a_large_outage),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
