#include "place/flexible.h"

#include "count/holder.h"

/* What a lane has for a unit at its start. */
struct prospect {
    int32_t node;
    int64_t until;
    bool leased; /* by the unit's own holder */
};

/* Also brings `*next_change` down to when a lease of the holder next starts or ends there. */
static bool has_own_lease(struct lanes *lanes, const struct unit *unit, int32_t node,
                          int64_t *next_change)
{
    const struct node_schedule *lane = &lanes->lanes[node];
    const struct node_use *use = &unit->use;
    bool leased = false;
    for (int32_t i = lane_seek(lane, use->start);
         i < lane->count && lane->entries[i].start < *next_change; i++, lanes->work++) {
        const struct node_use *other = &lanes_unit(lanes, lane->entries[i].unit)->use;
        if (other->end <= use->start || !uses_offset(use, other))
            continue;
        leased |= other->start <= use->start;
        *next_change = MIN(*next_change, other->start > use->start ? other->start : other->end);
    }
    return leased;
}

static bool is_better(struct prospect one, struct prospect other, int32_t home)
{
    if (other.node == NOWHERE || one.leased != other.leased)
        return other.node == NOWHERE || one.leased;
    return one.node == home || (other.node != home && one.until > other.until);
}

static struct prospect best_prospect(struct lanes *lanes, const struct unit *unit)
{
    bool has_leases = unit->use.holder && unit->promise->holder->leases > 0;
    struct prospect best = {.node = NOWHERE};
    int64_t next_change = unit->use.end;
    int32_t home = MAX(unit->node, 0);
    for (int32_t i = 0; i < lanes->count; i++) {
        int32_t node = (home + i) % lanes->count;
        if (!lanes_allow(lanes, unit, node))
            continue;
        struct prospect prospect = {node, lanes_room_until(lanes, unit, node),
                                    has_leases && has_own_lease(lanes, unit, node, &next_change)};
        if (prospect.until > unit->use.start && is_better(prospect, best, unit->node))
            best = prospect;
        if (!has_leases && best.node != NOWHERE &&
            (best.node == unit->node || best.until == unit->use.end))
            break;
    }
    best.until = MIN(best.until, next_change);
    return best;
}

/* When something next ends, in any lane, or the unit does. */
static int64_t next_end(struct lanes *lanes, const struct node_use *use)
{
    int64_t end = use->end;
    for (struct node_schedule *lane = lanes->lanes; lane < lanes->lanes + lanes->count; lane++)
        for (int32_t i = lane_seek(lane, use->start);
             i < lane->count && lane->entries[i].start < end; i++, lanes->work++)
            if (lane->entries[i].end > use->start)
                end = MIN(end, lane->entries[i].end);
    return end;
}

/* Deals with the unit's first stretch, and adds what is left of it to `fluid`. */
static void pour_start(struct lanes *lanes, int32_t index, GArray *fluid)
{
    struct unit *unit = lanes_unit(lanes, index);
    struct prospect prospect = best_prospect(lanes, unit);
    struct unit later = *unit;
    unit->use.end = prospect.node == NOWHERE ? next_end(lanes, &unit->use) : prospect.until;
    later.use.start = unit->use.end;
    int32_t rest = NOWHERE;
    if (prospect.node == NOWHERE) {
        lanes_queue(lanes, index);
    } else {
        later.node = prospect.node;
        rest = lanes_put_some(lanes, index, later.node, lanes_room(lanes, unit, later.node, false));
    }
    if (later.use.start < later.use.end)
        g_array_append_vals(fluid, &(int32_t){lanes_add_unit(lanes, later)}, 1);
    if (rest != NOWHERE)
        g_array_append_val(fluid, rest);
}

/* Those that fit where they are go first, so that no other takes their place. */
static bool stays(struct lanes *lanes, const struct unit *unit)
{
    return unit->node != NOWHERE && (!unit->use.holder || unit->promise->holder->leases == 0) &&
           lanes_room(lanes, unit, unit->node, false) >= unit->use.slots;
}

bool pour(struct lanes *lanes, const GArray *fluid, int64_t most_work)
{
    g_autoptr(GArray) left = g_array_new(FALSE, FALSE, sizeof(int32_t));
    FOR_EACH (const int32_t, index, fluid) {
        if (stays(lanes, lanes_unit(lanes, *index)))
            lanes_put(lanes, *index, lanes_unit(lanes, *index)->node);
        else
            g_array_append_val(left, *index);
    }
    while (left->len > 0 && lanes->work <= most_work) {
        int32_t index = g_array_index(left, int32_t, left->len - 1);
        g_array_set_size(left, left->len - 1);
        pour_start(lanes, index, left);
    }
    return left->len == 0;
}
