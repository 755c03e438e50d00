#include "place/local_search.h"

#include "base/sorted.h"
#include "place/eviction.h"

enum {
    NODES_SCANNED = 512,
    NODES_SAMPLED = 32,
    WEIGHT_GROWTH = 8, /* by one part in so many */
    MOST_KEPT_STEPS = 3,
    LEAST_PATIENCE = 24, /* steps */
};

#define MOST_WEIGHT (INT64_C(1) << 36)

struct local_search {
    struct neighbourhood *around;
    GArray *pending; /* struct local_item, the heaviest last */
    struct eviction best, tried;
    uint64_t random;
    int64_t evictions_left;
    int64_t last_room; /* where the last item found room; the next looks there first */
};

static int64_t draw(struct local_search *search, int64_t bound)
{
    search->random = search->random * UINT64_C(6364136223846793005) + UINT64_C(1442695040888963407);
    return (int64_t)((search->random >> 33) % (uint64_t)bound);
}

static void add_pending(struct local_search *search, struct local_item item)
{
    guint index = FIRST_ABOVE(struct local_item, weight, search->pending, item.weight);
    search->around->work += (search->pending->len - index) / 4;
    g_array_insert_val(search->pending, index, item);
}

/* The first node of the set from `number` on, going round. The set isn't empty. */
static int64_t node_from(const GArray *nodes, int64_t number)
{
    guint index = FIRST_ABOVE(struct range, stop, nodes, number);
    return index < nodes->len ? MAX(number, g_array_index(nodes, struct range, index).first)
                              : g_array_index(nodes, struct range, 0).first;
}

static void put_where_room(struct local_search *search, struct local_item *item,
                           const GArray *nodes, int64_t count)
{
    int64_t node = search->last_room;
    /* With no eviction left, giving up early would miss free nodes beyond those that are down. */
    int64_t most_misses = search->evictions_left > 0 ? NODES_SCANNED : count;
    for (int64_t i = 0, misses = 0; i < count && misses < most_misses && item->use.slots > 0;
         i++, node++) {
        node = node_from(nodes, node);
        int64_t room = neighbourhood_room(search->around, node, item);
        misses = room > 0 ? 0 : misses + 1;
        if (room > 0)
            neighbourhood_put(search->around, node, item, MIN(room, item->use.slots));
    }
    search->last_room = node - 1;
}

/* Leaves it in `best`. Beyond the sample, it goes on only until it has found one. */
static bool find_eviction(struct local_search *search, const struct local_item *item,
                          const GArray *nodes, int64_t count)
{
    struct range hull = ranges_hull(nodes);
    int64_t node = hull.first + draw(search, hull.stop - hull.first);
    int64_t least = INT64_MAX;
    for (int64_t i = 0; i < count && (i < NODES_SAMPLED || least == INT64_MAX); i++, node++) {
        if (count / 2 > NODES_SAMPLED && i < NODES_SAMPLED)
            node = hull.first + draw(search, hull.stop - hull.first);
        search->tried.node = node = node_from(nodes, node);
        if (!eviction_plan(&search->tried, search->around, item, search->around->step, least))
            continue;
        struct eviction worse = search->best;
        search->best = search->tried;
        search->tried = worse;
        least = search->best.cost;
    }
    return least < INT64_MAX;
}

static void evict_for(struct local_search *search, struct local_item *item)
{
    struct neighbourhood *around = search->around;
    const struct eviction *best = &search->best;
    const struct local_item *first = (void *)neighbourhood_node(around, best->node)->items->data;
    for (guint i = best->victims->len; i-- > 0;) {
        const struct victim *victim = &g_array_index(best->victims, struct victim, i);
        if (victim->slots > 0)
            add_pending(search, neighbourhood_lift(around, best->node,
                                                   (guint)(victim->item - first), victim->slots));
    }
    int64_t room = neighbourhood_room(around, best->node, item);
    item->kept_until = around->step + 1 + draw(search, MOST_KEPT_STEPS);
    if (room > 0)
        neighbourhood_put(around, best->node, item, MIN(room, item->use.slots));
}

/* Returns false if an item finds no room, and no eviction is left. */
static bool step(struct local_search *search)
{
    GArray *pending = search->pending;
    struct local_item item = g_array_index(pending, struct local_item, pending->len - 1);
    g_array_set_size(pending, pending->len - 1);
    g_autoptr(GArray) nodes =
        promise_allowed_nodes(search->around->witness->calendar, item.promise);
    int64_t count = ranges_total(nodes);
    search->around->step++;
    search->around->work += 20 + nodes->len;
    put_where_room(search, &item, nodes, count);
    if (item.use.slots == 0)
        return true;
    bool may_evict = search->evictions_left-- > 0;
    item.weight = MIN(item.weight + item.weight / WEIGHT_GROWTH + 1, MOST_WEIGHT);
    if (may_evict && count > 0 && find_eviction(search, &item, nodes, count))
        evict_for(search, &item);
    if (item.use.slots > 0)
        add_pending(search, item);
    return may_evict;
}

/* What is left to do. What is evicted for an item may weigh more than it, so that the first measure
 * is of the given slots, and the second of all by the weights that they began with. */
struct backlog {
    int64_t given, weight;
};

static struct backlog backlog_of(struct local_search *search)
{
    struct backlog backlog = {0};
    search->around->work += search->pending->len / 4;
    FOR_EACH (struct local_item, item, search->pending) {
        backlog.given += item->given ? item->use.slots : 0;
        backlog.weight += item->first_weight * item->use.slots;
    }
    return backlog;
}

static void run(struct local_search *search, struct search_limits limits)
{
    struct backlog least = {INT64_MAX, INT64_MAX};
    int64_t stalled = 0;
    search->evictions_left = limits.evictions;
    while (search->pending->len > 0 && search->around->work <= limits.work &&
           stalled <= LEAST_PATIENCE + limits.patience / search->pending->len && step(search)) {
        struct backlog left = backlog_of(search);
        bool headway = left.given < least.given || left.weight < least.weight;
        stalled = headway ? 0 : stalled + 1;
        least = headway ? left : least;
    }
}

bool local_search(struct neighbourhood *around, const GArray *items, struct search_limits limits)
{
    g_autoptr(GArray) pending = g_array_new(FALSE, FALSE, sizeof(struct local_item));
    int64_t first_step = around->step;
    guint changes = around->changes->len;
    struct local_search search = {
        .around = around, .pending = pending, .random = (uint64_t)first_step + 1};
    eviction_init(&search.best);
    eviction_init(&search.tried);
    FOR_EACH (const struct local_item, item, items) {
        struct local_item given = *item;
        given.given = true;
        add_pending(&search, given);
    }
    run(&search, limits);
    eviction_clear(&search.best);
    eviction_clear(&search.tried);
    if (pending->len > 0) {
        neighbourhood_undo(around, changes);
        around->step = first_step;
    }
    return pending->len == 0;
}
