#include "place/search.h"

enum {
    PARTNERS_COMPARED = 8,
    CLEARINGS = 4,
    SHUFFLES = 16,
    AVERAGING = 4,
    LANES_COMPARED = 1024,
    LANES_SAMPLED = 64,
    MOST_FULL_SCANS = 8, /* that find no room, after which a large pool is only sampled */
    STEP_WORK = 50,
    SEEK_WORK = 3,
};

struct placement_search {
    struct lanes *lanes;
    uint64_t random;
    int32_t last_room; /* where the last unit found room; the next looks there first */
    int32_t full_scans;
    int32_t stride; /* shares no factor with the number of lanes */
};

static int32_t draw(struct placement_search *search, int32_t bound)
{
    search->random = search->random * UINT64_C(6364136223846793005) + UINT64_C(1442695040888963407);
    return (int32_t)((search->random >> 33) % (uint64_t)bound);
}

static int32_t next_lane(const struct lanes *lanes, int32_t node)
{
    return node + 1 < lanes->count ? node + 1 : 0;
}

/* Like lanes lie side by side, so a walk in long strides meets each kind sooner. */
static int32_t far_lane(const struct placement_search *search, int32_t node)
{
    node += search->stride;
    return node < search->lanes->count ? node : node - search->lanes->count;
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

/* Returns what is left of the unit, or NOWHERE. */
static int32_t put_where_room(struct placement_search *search, int32_t unit)
{
    struct lanes *lanes = search->lanes;
    int32_t node = search->last_room;
    bool sampled = search->full_scans >= MOST_FULL_SCANS && lanes->count > LANES_COMPARED &&
                   !lanes_unit(lanes, unit)->pin;
    node = sampled ? draw(search, lanes->count) : node;
    for (int32_t i = 0; i < (sampled ? LANES_SAMPLED : lanes->count) && unit != NOWHERE;
         i++, node = sampled ? far_lane(search, node) : next_lane(lanes, node)) {
        if (!lanes_allow(lanes, lanes_unit(lanes, unit), node))
            continue;
        int64_t room = lanes_room(lanes, lanes_unit(lanes, unit), node, false);
        if (room > 0) {
            unit = lanes_put_some(lanes, unit, node, room);
            search->last_room = node;
        }
    }
    search->full_scans += unit != NOWHERE && !sampled;
    return unit;
}

/* A swap that lengthens the stretch, from the unit's start, for which some lane is empty. */
struct swap {
    int32_t partner;
    int64_t start, end;
    int64_t empty_until;
    bool backward; /* it is the partner that gets the stretch */
};

/* `node` is empty from the unit's start until `blocked`, and the partner is empty then. Either the
 * node takes what the partner has next, or the partner takes what the node had before. */
static bool plan_swap(struct lanes *lanes, const struct unit *unit, int32_t node, int64_t blocked,
                      struct swap *swap)
{
    swap->start = blocked;
    swap->end = blocked + 1;
    swap->backward = !lanes_widen(lanes, node, swap->partner, &swap->start, &swap->end);
    if (!swap->backward)
        return true;
    swap->start = unit->use.start;
    swap->end = blocked;
    return swap->start < blocked && lanes_allow(lanes, unit, swap->partner) &&
           lanes_widen(lanes, node, swap->partner, &swap->start, &swap->end);
}

static struct swap best_swap(struct placement_search *search, const struct unit *unit, int32_t node,
                             int64_t blocked)
{
    struct lanes *lanes = search->lanes;
    struct swap best = {.partner = NOWHERE, .empty_until = blocked};
    int32_t partner = draw(search, lanes->count);
    for (int32_t i = 0, compared = 0;
         i < lanes->count && compared < PARTNERS_COMPARED && best.empty_until < unit->use.end;
         i++, partner = far_lane(search, partner), lanes->work += SEEK_WORK) {
        const struct node_schedule *lane = &lanes->lanes[partner];
        struct swap swap = {.partner = partner, .empty_until = lane_empty_until(lane, blocked)};
        if (lane->closed || swap.empty_until == blocked)
            continue;
        compared += best.partner != NOWHERE;
        if (swap.empty_until > best.empty_until && plan_swap(lanes, unit, node, blocked, &swap))
            best = swap;
    }
    return best;
}

/* Returns a lane that is now empty throughout the unit's interval, or NOWHERE. */
static int32_t clear_lane(struct placement_search *search, const struct unit *unit, int32_t node)
{
    struct lanes *lanes = search->lanes;
    for (;;) {
        int64_t blocked = lane_empty_until(&lanes->lanes[node], unit->use.start);
        if (blocked >= unit->use.end)
            return node;
        struct swap swap = best_swap(search, unit, node, blocked);
        if (swap.partner == NOWHERE)
            return NOWHERE;
        lanes_swap(lanes, node, swap.partner, swap.start, swap.end);
        node = swap.backward ? swap.partner : node;
    }
}

/* One that is empty at the unit's start if there is one, since that needs no swap to begin with. */
static int32_t lane_to_clear(struct placement_search *search, const struct unit *unit)
{
    struct lanes *lanes = search->lanes;
    int32_t fallback = NOWHERE;
    int32_t node = draw(search, lanes->count);
    for (int32_t i = 0; i < lanes->count;
         i++, node = far_lane(search, node), lanes->work += SEEK_WORK) {
        if (!lanes_allow(lanes, unit, node))
            continue;
        if (lane_empty_until(&lanes->lanes[node], unit->use.start) > unit->use.start)
            return node;
        fallback = fallback == NOWHERE ? node : fallback;
    }
    return fallback;
}

/* Swaps that help nobody at once still open new ways for the next step. */
static void shuffle_near(struct placement_search *search, const struct unit *unit)
{
    struct lanes *lanes = search->lanes;
    for (int i = 0; i < SHUFFLES; i++, lanes->work += 4) {
        int32_t one = draw(search, lanes->count);
        int32_t other = draw(search, lanes->count);
        const struct node_schedule *lane = &lanes->lanes[one];
        int32_t index = lane_seek(lane, unit->use.start) + draw(search, 5) - 1;
        if (one == other || lane->closed || lanes->lanes[other].closed || index < 0 ||
            index >= lane->count)
            continue;
        int64_t start = lane->entries[index].start;
        int64_t end = lane->entries[index].end;
        if (lanes_widen(lanes, one, other, &start, &end))
            lanes_swap(lanes, one, other, start, end);
    }
}

static bool in_the_way(const struct unit *unit, const struct unit *other)
{
    return other->use.end > unit->use.start && !uses_offset(&unit->use, &other->use);
}

/* What the units weigh that would have to go, and the lightest of them; NEVER if that won't do. */
static int64_t eviction_cost(struct lanes *lanes, const struct unit *unit, int32_t node,
                             int32_t *lightest)
{
    if (!lanes_allow(lanes, unit, node) || lanes_room(lanes, unit, node, true) == 0)
        return NEVER;
    const struct node_schedule *lane = &lanes->lanes[node];
    int64_t cost = 0;
    int64_t parts = 0;
    int64_t parts_weight = 0;
    *lightest = NOWHERE;
    for (int32_t i = lane_seek(lane, unit->use.start);
         i < lane->count && lane->entries[i].start < unit->use.end; i++, lanes->work++) {
        const struct unit *other = lanes_unit(lanes, lane->entries[i].unit);
        if (other->fixed || other->use.end <= unit->use.start ||
            (unit->whole && !in_the_way(unit, other)))
            continue;
        /* Parts gain weight evenly, so by their sum the fuller of two nodes is never cleared. */
        bool summed = other->whole || (unit->whole && unit->weight % AVERAGING != 0);
        bool must_go = summed && in_the_way(unit, other);
        *(must_go ? &cost : &parts_weight) += other->weight;
        parts += !must_go;
        if (*lightest == NOWHERE || other->weight < lanes_unit(lanes, *lightest)->weight)
            *lightest = lane->entries[i].unit;
    }
    /* Of the parts that it could share the node with, one is often enough. */
    return cost + (parts ? parts_weight / parts : 0);
}

static bool evict_for(struct placement_search *search, int32_t index)
{
    struct lanes *lanes = search->lanes;
    const struct unit *unit = lanes_unit(lanes, index);
    int32_t lightest = NOWHERE;
    int32_t best = NOWHERE;
    int64_t least = NEVER;
    int32_t node = draw(search, lanes->count);
    for (int32_t i = 0; i < lanes->count && (i < LANES_COMPARED || best == NOWHERE); i++) {
        int64_t cost = eviction_cost(lanes, unit, node, &lightest);
        if (cost < least) {
            least = cost;
            best = node;
        }
        node = far_lane(search, node);
    }
    if (best == NOWHERE)
        return false;
    int64_t room = 0;
    while ((room = lanes_room(lanes, unit, best, false)) == 0) {
        eviction_cost(lanes, unit, best, &lightest);
        lanes_lift(lanes, lightest);
        lanes_queue(lanes, lightest);
    }
    int32_t rest = lanes_put_some(lanes, index, best, room);
    if (rest != NOWHERE)
        lanes_queue(lanes, rest);
    return true;
}

static bool step(struct placement_search *search, int32_t index)
{
    struct lanes *lanes = search->lanes;
    lanes->work += STEP_WORK;
    index = put_where_room(search, index);
    if (index == NOWHERE)
        return true;
    struct unit *unit = lanes_unit(lanes, index);
    for (int i = 0; i < (unit->whole ? CLEARINGS : 1); i++) {
        int32_t node = lane_to_clear(search, unit);
        node = node == NOWHERE ? NOWHERE : clear_lane(search, unit, node);
        if (node == NOWHERE)
            continue;
        int32_t rest = lanes_put_some(lanes, index, node, lanes_room(lanes, unit, node, false));
        if (rest != NOWHERE)
            lanes_queue(lanes, rest);
        return true;
    }
    unit->weight++;
    shuffle_near(search, unit);
    return evict_for(search, index);
}

bool search_run(struct lanes *lanes, int64_t most_work)
{
    struct placement_search search = {
        .lanes = lanes, .random = 1, .stride = stride_for(lanes->count)};
    GArray *pending = lanes->pending;
    while (pending->len > 0 && lanes->count > 0 && lanes->work <= most_work) {
        guint chosen = (guint)draw(&search, (int32_t)pending->len);
        int32_t unit = g_array_index(pending, int32_t, chosen);
        g_array_remove_index_fast(pending, chosen);
        if (!step(&search, unit))
            return false;
    }
    return pending->len == 0;
}
