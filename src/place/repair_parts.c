/* Repairing many promises of parts at once, in one neighbourhood. */
#include "place/local_search.h"
#include "place/needs.h"
#include "place/parts.h"
#include "place/repair.h"

enum {
    MANY_PARTS = 64,
    EVICTIONS_A_SLOT = 20,
    WORK_A_SHARE = 5000000, /* of effort */
};

bool are_many_parts(const GPtrArray *promises)
{
    guint parts = 0;
    for (guint i = 0; i < promises->len; i++)
        parts += terms_partial(&((const struct promise *)promises->pdata[i])->terms);
    return parts >= MANY_PARTS;
}

/* Lifts the need's slots off the node, and appends them to the items; unless an earlier move has
 * taken them away already, or made room for them where they are. */
static void lift_off(struct neighbourhood *around, const struct need *need, int64_t number,
                     GArray *items)
{
    const struct local_node *node = neighbourhood_node(around, number);
    guint changes = around->changes->len;
    for (guint i = 0; i < node->items->len; i++) {
        const struct local_item *item = &g_array_index(node->items, struct local_item, i);
        if (item->moved || item->promise != need->allocation.promise ||
            item->piece_start != need->allocation.piece.start ||
            item->use.end != need->allocation.piece.end)
            continue;
        struct local_item lifted = neighbourhood_lift(around, number, i, item->use.slots);
        if (ranges_at(around->witness->calendar->nodes, number) &&
            neighbourhood_room(around, number, &lifted) >= lifted.use.slots)
            neighbourhood_undo(around, changes);
        else
            g_array_append_val(items, lifted);
        return;
    }
}

static GArray *items_new(void)
{
    return g_array_new(FALSE, FALSE, sizeof(struct local_item));
}

static void add_missing(const struct neighbourhood *around, const struct need *need, GArray *items)
{
    struct local_item item = neighbourhood_item(around, &need->unplaced);
    g_array_append_val(items, item);
}

/* For one item, or none. It leaves the array empty. */
static bool search_briefly(struct neighbourhood *around, GArray *items, enum effort effort)
{
    if (items->len == 0)
        return true;
    const struct local_item *item = &g_array_index(items, struct local_item, 0);
    struct unplaced unplaced = {item->promise, item->use.start, item->use.end, item->use.slots};
    int64_t most_work = (int64_t)effort * WORK_A_SHARE;
    bool searches = around->work < most_work && count_allows(around->witness->calendar, &unplaced);
    bool placed =
        local_search(around, items,
                     (struct search_limits){searches ? EVICTIONS_A_SLOT * unplaced.slots : 0,
                                            INT32_MAX, searches ? most_work : NEVER});
    g_array_set_size(items, 0);
    return placed;
}

/* A way to meet one promise's needs. */
typedef void needs_meeter(struct neighbourhood *around, const GArray *needs, enum effort effort);

static void meet_node_by_node(struct neighbourhood *around, const GArray *needs, enum effort effort)
{
    g_autoptr(GArray) items = items_new();
    FOR_EACH (const struct need, need, needs) {
        if (!need->leaving) {
            add_missing(around, need, items);
            search_briefly(around, items, effort);
        }
        FOR_EACH (const struct range, range, need->leaving) {
            for (int64_t number = range->first; number < range->stop; number++) {
                guint changes = around->changes->len;
                lift_off(around, need, number, items);
                if (!search_briefly(around, items, effort))
                    neighbourhood_undo(around, changes);
            }
        }
    }
}

static void meet_all_at_once(struct neighbourhood *around, const GArray *needs, enum effort effort)
{
    g_autoptr(GArray) items = items_new();
    guint changes = around->changes->len;
    FOR_EACH (const struct need, need, needs) {
        if (!need->leaving)
            add_missing(around, need, items);
        FOR_EACH (const struct range, range, need->leaving)
            for (int64_t number = range->first; number < range->stop; number++)
                lift_off(around, need, number, items);
    }
    if (!search_neighbourhood(around, items, effort))
        neighbourhood_undo(around, changes);
}

/* An array of needs for each of the first so many promises of parts that have any. They become the
 * witness's unplaced slots. */
static GPtrArray *needs_of_parts(struct witness *witness, const GPtrArray *promises, guint most,
                                 bool only_if_count_allows)
{
    GPtrArray *all = g_ptr_array_new_with_free_func((GDestroyNotify)g_array_unref);
    for (guint i = 0; i < promises->len && all->len < most; i++) {
        const struct promise *promise = promises->pdata[i];
        if (!terms_partial(&promise->terms))
            continue;
        g_autoptr(GArray) needs = needs_of(witness, promise);
        for (guint j = needs->len; j-- > 0;) {
            const struct unplaced *unplaced = &g_array_index(needs, struct need, j).unplaced;
            if (unplaced->slots == 0 ||
                (only_if_count_allows && !count_allows(witness->calendar, unplaced)))
                g_array_remove_index(needs, j);
            else
                witness_add_unplaced(witness, promise, unplaced->start, unplaced->end,
                                     unplaced->slots);
        }
        if (needs->len > 0)
            g_ptr_array_add(all, g_steal_pointer(&needs));
    }
    return all;
}

/* They share one neighbourhood, since reading it takes longer than most searches. */
static void meet_needs(struct witness *witness, const GPtrArray *all, needs_meeter *meet,
                       enum effort effort)
{
    struct budget *budget = witness->calendar->budget;
    struct neighbourhood around;
    neighbourhood_init(&around, witness, witness->unplaced);
    for (guint i = 0; i < all->len && !budget_exceeded(budget); i++) {
        int64_t before = around.work;
        meet(&around, all->pdata[i], effort);
        budget_spend(budget, around.work - before);
    }
    neighbourhood_write_back(&around);
    neighbourhood_clear(&around);
}

void place_parts_again(const struct calendar *calendar, const GPtrArray *promises,
                       enum effort effort, struct placement_result *result)
{
    struct witness witness;
    witness_init(&witness, calendar);
    g_autoptr(GPtrArray) needs = needs_of_parts(&witness, promises, promises->len, false);
    meet_needs(&witness, needs, meet_node_by_node, effort);
    placement_result_from(&witness, result);
    witness_clear(&witness);
}

bool search_for_parts(const struct calendar *calendar, const GPtrArray *promises, guint most,
                      enum effort effort, struct placement_result *result)
{
    struct witness witness;
    witness_init(&witness, calendar);
    g_autoptr(GPtrArray) needs = needs_of_parts(&witness, promises, most, true);
    bool suffices = needs->len == 0 || is_among_plain_parts(&witness, effort);
    if (suffices && needs->len > 0)
        meet_needs(&witness, needs, meet_all_at_once, effort);
    placement_result_from(&witness, result);
    witness_clear(&witness);
    return suffices;
}
