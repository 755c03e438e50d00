#include "place/search.h"

enum {
    PARTNERS_COMPARED = 8,
    CLEARINGS = 4,
    SHUFFLES = 16,
    AVERAGING = 4,
    NODES_COMPARED = 1024,
    NODES_SAMPLED = 64,
    MOST_FULL_SCANS = 8, /* that find no room, after which a large pool is only sampled */
    STEP_WORK = 50,
    SEEK_WORK = 3,
};

struct placement_search {
    struct schedules *schedules;
    uint64_t random;
    int32_t last_room; /* where the last item found room; the next looks there first */
    int32_t full_scans;
    int32_t stride; /* shares no factor with the number of nodes */
};

static int32_t draw(struct placement_search *search, int32_t bound)
{
    search->random = search->random * UINT64_C(6364136223846793005) + UINT64_C(1442695040888963407);
    return (int32_t)((search->random >> 33) % (uint64_t)bound);
}

static int32_t next_node(const struct schedules *schedules, int32_t node)
{
    return node + 1 < schedules->count ? node + 1 : 0;
}

/* Like nodes lie side by side, so a walk in long strides meets each kind sooner. */
static int32_t far_node(const struct placement_search *search, int32_t node)
{
    node += search->stride;
    return node < search->schedules->count ? node : node - search->schedules->count;
}

static int32_t stride_for(int32_t count)
{
    for (int32_t stride = count / 13 * 5 + 1;; stride++) {
        int32_t divisor = stride;
        for (int32_t other = count; other > 0;) {
            int32_t rest = divisor % other;
            divisor = other;
            other = rest;
        }
        if (divisor == 1)
            return stride;
    }
}

/* Returns what is left of the item, or NOWHERE. */
static int32_t put_where_room(struct placement_search *search, int32_t item)
{
    struct schedules *schedules = search->schedules;
    int32_t node = search->last_room;
    bool sampled = search->full_scans >= MOST_FULL_SCANS && schedules->count > NODES_COMPARED &&
                   !schedules_item(schedules, item)->pin;
    node = sampled ? draw(search, schedules->count) : node;
    for (int32_t i = 0; i < (sampled ? NODES_SAMPLED : schedules->count) && item != NOWHERE;
         i++, node = sampled ? far_node(search, node) : next_node(schedules, node)) {
        if (!schedules_allow(schedules, schedules_item(schedules, item), node))
            continue;
        int64_t room = schedules_room(schedules, schedules_item(schedules, item), node, false);
        if (room > 0) {
            item = schedules_put_some(schedules, item, node, room);
            search->last_room = node;
        }
    }
    search->full_scans += item != NOWHERE && !sampled;
    return item;
}

/* A swap that lengthens the stretch, from the item's start, for which some node is empty. */
struct swap {
    int32_t partner;
    int64_t start, end;
    int64_t empty_until;
    bool backward; /* it is the partner that gets the stretch */
};

/* `node` is empty from the item's start until `blocked`, and the partner is empty then. Either the
 * node takes what the partner has next, or the partner takes what the node had before. */
static bool plan_swap(struct schedules *schedules, const struct item *item, int32_t node,
                      int64_t blocked, struct swap *swap)
{
    swap->start = blocked;
    swap->end = blocked + 1;
    swap->backward = !schedules_widen(schedules, node, swap->partner, &swap->start, &swap->end);
    if (!swap->backward)
        return true;
    swap->start = item->use.start;
    swap->end = blocked;
    return swap->start < blocked && schedules_allow(schedules, item, swap->partner) &&
           schedules_widen(schedules, node, swap->partner, &swap->start, &swap->end);
}

static struct swap best_swap(struct placement_search *search, const struct item *item, int32_t node,
                             int64_t blocked)
{
    struct schedules *schedules = search->schedules;
    struct swap best = {.partner = NOWHERE, .empty_until = blocked};
    int32_t partner = draw(search, schedules->count);
    for (int32_t i = 0, compared = 0;
         i < schedules->count && compared < PARTNERS_COMPARED && best.empty_until < item->use.end;
         i++, partner = far_node(search, partner), schedules->work += SEEK_WORK) {
        const struct node_schedule *schedule = &schedules->of_node[partner];
        struct swap swap = {.partner = partner,
                            .empty_until = schedule_empty_until(schedule, blocked)};
        if (schedule->closed || swap.empty_until == blocked)
            continue;
        compared += best.partner != NOWHERE;
        if (swap.empty_until > best.empty_until && plan_swap(schedules, item, node, blocked, &swap))
            best = swap;
    }
    return best;
}

/* Returns a node that is now empty throughout the item's interval, or NOWHERE. */
static int32_t clear_node(struct placement_search *search, const struct item *item, int32_t node)
{
    struct schedules *schedules = search->schedules;
    for (;;) {
        int64_t blocked = schedule_empty_until(&schedules->of_node[node], item->use.start);
        if (blocked >= item->use.end)
            return node;
        struct swap swap = best_swap(search, item, node, blocked);
        if (swap.partner == NOWHERE)
            return NOWHERE;
        schedules_swap(schedules, node, swap.partner, swap.start, swap.end);
        node = swap.backward ? swap.partner : node;
    }
}

/* One that is empty at the item's start if there is one, since that needs no swap to begin with. */
static int32_t node_to_clear(struct placement_search *search, const struct item *item)
{
    struct schedules *schedules = search->schedules;
    int32_t fallback = NOWHERE;
    int32_t node = draw(search, schedules->count);
    for (int32_t i = 0; i < schedules->count;
         i++, node = far_node(search, node), schedules->work += SEEK_WORK) {
        if (!schedules_allow(schedules, item, node))
            continue;
        if (schedule_empty_until(&schedules->of_node[node], item->use.start) > item->use.start)
            return node;
        fallback = fallback == NOWHERE ? node : fallback;
    }
    return fallback;
}

/* Swaps that help nobody at once still open new ways for the next step. */
static void shuffle_near(struct placement_search *search, const struct item *item)
{
    struct schedules *schedules = search->schedules;
    for (int i = 0; i < SHUFFLES; i++, schedules->work += 4) {
        int32_t one = draw(search, schedules->count);
        int32_t other = draw(search, schedules->count);
        const struct node_schedule *schedule = &schedules->of_node[one];
        int32_t index = schedule_seek(schedule, item->use.start) + draw(search, 5) - 1;
        if (one == other || schedule->closed || schedules->of_node[other].closed || index < 0 ||
            index >= schedule->count)
            continue;
        int64_t start = schedule->entries[index].start;
        int64_t end = schedule->entries[index].end;
        if (schedules_widen(schedules, one, other, &start, &end))
            schedules_swap(schedules, one, other, start, end);
    }
}

static bool in_the_way(const struct item *item, const struct item *other)
{
    return other->use.end > item->use.start && !uses_offset(&item->use, &other->use);
}

/* What the items weigh that would have to go, and the lightest of them; NEVER if that won't do. */
static int64_t eviction_cost(struct schedules *schedules, const struct item *item, int32_t node,
                             int32_t *lightest)
{
    if (!schedules_allow(schedules, item, node) || schedules_room(schedules, item, node, true) == 0)
        return NEVER;
    const struct node_schedule *schedule = &schedules->of_node[node];
    int64_t cost = 0;
    int64_t parts = 0;
    int64_t parts_weight = 0;
    *lightest = NOWHERE;
    for (int32_t i = schedule_seek(schedule, item->use.start);
         i < schedule->count && schedule->entries[i].start < item->use.end;
         i++, schedules->work++) {
        const struct item *other = schedules_item(schedules, schedule->entries[i].item);
        if (other->fixed || other->use.end <= item->use.start ||
            (item->whole && !in_the_way(item, other)))
            continue;
        /* Parts gain weight evenly, so by their sum the fuller of two nodes is never cleared. */
        bool summed = other->whole || (item->whole && item->weight % AVERAGING != 0);
        bool must_go = summed && in_the_way(item, other);
        *(must_go ? &cost : &parts_weight) += other->weight;
        parts += !must_go;
        if (*lightest == NOWHERE || other->weight < schedules_item(schedules, *lightest)->weight)
            *lightest = schedule->entries[i].item;
    }
    /* Of the parts that it could share the node with, one is often enough. */
    return cost + (parts ? parts_weight / parts : 0);
}

static bool evict_for(struct placement_search *search, int32_t index)
{
    struct schedules *schedules = search->schedules;
    const struct item *item = schedules_item(schedules, index);
    int32_t lightest = NOWHERE;
    int32_t best = NOWHERE;
    int64_t least = NEVER;
    int32_t node = draw(search, schedules->count);
    for (int32_t i = 0; i < schedules->count && (i < NODES_COMPARED || best == NOWHERE); i++) {
        int64_t cost = eviction_cost(schedules, item, node, &lightest);
        if (cost < least) {
            least = cost;
            best = node;
        }
        node = far_node(search, node);
    }
    if (best == NOWHERE)
        return false;
    int64_t room = 0;
    while ((room = schedules_room(schedules, item, best, false)) == 0) {
        eviction_cost(schedules, item, best, &lightest);
        schedules_lift(schedules, lightest);
        schedules_queue(schedules, lightest);
    }
    int32_t rest = schedules_put_some(schedules, index, best, room);
    if (rest != NOWHERE)
        schedules_queue(schedules, rest);
    return true;
}

static bool step(struct placement_search *search, int32_t index)
{
    struct schedules *schedules = search->schedules;
    schedules->work += STEP_WORK;
    index = put_where_room(search, index);
    if (index == NOWHERE)
        return true;
    struct item *item = schedules_item(schedules, index);
    for (int i = 0; i < (item->whole ? CLEARINGS : 1); i++) {
        int32_t node = node_to_clear(search, item);
        node = node == NOWHERE ? NOWHERE : clear_node(search, item, node);
        if (node == NOWHERE)
            continue;
        int32_t rest = schedules_put_some(schedules, index, node,
                                          schedules_room(schedules, item, node, false));
        if (rest != NOWHERE)
            schedules_queue(schedules, rest);
        return true;
    }
    item->weight++;
    shuffle_near(search, item);
    return evict_for(search, index);
}

bool search_run(struct schedules *schedules, int64_t most_work)
{
    struct placement_search search = {
        .schedules = schedules, .random = 1, .stride = stride_for(schedules->count)};
    GArray *pending = schedules->pending;
    while (pending->len > 0 && schedules->count > 0 && schedules->work <= most_work) {
        guint chosen = (guint)draw(&search, (int32_t)pending->len);
        int32_t item = g_array_index(pending, int32_t, chosen);
        g_array_remove_index_fast(pending, chosen);
        if (!step(&search, item))
            return false;
    }
    return pending->len == 0;
}
