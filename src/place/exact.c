#include "place/exact.h"

#include <string.h>

enum {
    MOST_NODES = 16,
    MOST_SLOTS_PACKED = 48,
};

struct exact_search {
    struct neighbourhood *around;
    int64_t most_work;
    int64_t nodes[MOST_NODES]; /* those that have something fixed come first */
    int node_count;
    int first_alike;                            /* from this one on, nothing tells them apart */
    struct local_item slots[MOST_SLOTS_PACKED]; /* the heaviest first; of no slots once placed */
    int slot_count;
};

static bool add_slots(struct exact_search *search, struct local_item item)
{
    if (item.use.holder || item.use.slots > MOST_SLOTS_PACKED - search->slot_count)
        return false;
    int64_t count = item.use.slots;
    item.use.slots = 1;
    item.weight = item.first_weight;
    for (; count > 0; count--) {
        int index = search->slot_count++;
        for (; index > 0 && search->slots[index - 1].weight < item.weight; index--)
            search->slots[index] = search->slots[index - 1];
        search->slots[index] = item;
    }
    return true;
}

/* Lifts all that may move off the node. */
static bool add_node(struct exact_search *search, int64_t number)
{
    const GArray *items = neighbourhood_node(search->around, number)->items;
    for (guint i = items->len; i-- > 0;) {
        struct local_item item = g_array_index(items, struct local_item, i);
        if (item.use.holder ||
            (!item.fixed &&
             !add_slots(search, neighbourhood_lift(search->around, number, i, item.use.slots))))
            return false;
    }
    int index = search->node_count++;
    for (; items->len > 0 && index > search->first_alike; index--)
        search->nodes[index] = search->nodes[index - 1];
    search->nodes[index] = number;
    search->first_alike += items->len > 0;
    return true;
}

/* Whether the slots that are left fit by sums on so many nodes, at each of their starts. */
static bool could_fit(struct exact_search *search, int nodes)
{
    struct shape room =
        shape_plus((struct shape){0}, search->around->witness->calendar->node, nodes);
    const struct local_item *stop = search->slots + search->slot_count;
    for (const struct local_item *at = search->slots; at < stop; at++) {
        if (at->use.slots == 0)
            continue;
        struct shape used = {0};
        for (const struct local_item *item = search->slots; item < stop; item++)
            if (item->use.start <= at->use.start && at->use.start < item->use.end)
                used = shape_plus(used, item->use.slot, item->use.slots);
        search->around->work += search->slot_count / 4;
        if (!shape_within(used, room))
            return false;
    }
    return true;
}

static bool are_alike(const struct local_item *a, const struct local_item *b)
{
    return a->use.start == b->use.start && a->use.end == b->use.end &&
           memcmp(&a->use.slot, &b->use.slot, sizeof a->use.slot) == 0 &&
           promise_pin(a->promise) == promise_pin(b->promise);
}

/* Tries each set of the slots from `from` on as the rest of what is on the node at `index`. */
static bool fill_node(struct exact_search *search, int index, int from)
{
    struct neighbourhood *around = search->around;
    if (index == search->node_count)
        return true;
    int64_t number = search->nodes[index];
    guint changes = around->changes->len;
    const struct local_item *tried = NULL;
    for (int i = from; i < search->slot_count && around->work <= search->most_work; i++) {
        struct local_item *item = &search->slots[i];
        const GArray *pin = promise_pin(item->promise);
        if (item->use.slots == 0 || (tried && are_alike(tried, item)) ||
            (pin && !ranges_at(pin, number)) || neighbourhood_room(around, number, item) == 0)
            continue;
        neighbourhood_put(around, number, item, 1);
        if (fill_node(search, index, i + 1))
            return true;
        neighbourhood_undo(around, changes);
        item->use.slots = 1;
        tried = item;
        /* The first slot must go somewhere, and this node is as good as any. */
        if (from == 0 && index >= search->first_alike)
            return false;
    }
    return around->work <= search->most_work && could_fit(search, search->node_count - index - 1) &&
           fill_node(search, index + 1, 0);
}

bool exact_search(struct neighbourhood *around, const GArray *items, int64_t most_work)
{
    const GArray *nodes = around->witness->calendar->nodes;
    struct exact_search search = {.around = around, .most_work = most_work};
    guint changes = around->changes->len;
    bool small = ranges_total(nodes) <= MOST_NODES;
    FOR_EACH (const struct local_item, item, items)
        small = small && add_slots(&search, *item);
    FOR_EACH (const struct range, range, nodes)
        for (int64_t number = range->first; small && number < range->stop; number++)
            small = add_node(&search, number);
    for (int i = 0; i < search.slot_count; i++)
        if (promise_pin(search.slots[i].promise))
            search.first_alike = search.node_count;
    if (small && could_fit(&search, search.node_count) && fill_node(&search, 0, 0))
        return true;
    neighbourhood_undo(around, changes);
    return false;
}
