#include "place/flexible.h"

#include "count/holder.h"

/* What a node has for an item at its start. */
struct free_stretch {
    int32_t node;
    int64_t until;
    bool leased; /* by the item's own holder */
};

/* Also brings `*next_change` down to when a lease of the holder next starts or ends there. */
static bool has_own_lease(struct schedules *schedules, const struct item *item, int32_t node,
                          int64_t *next_change)
{
    const struct node_schedule *schedule = &schedules->of_node[node];
    const struct node_use *use = &item->use;
    bool leased = false;
    for (int32_t i = schedule_seek(schedule, use->start);
         i < schedule->count && schedule->entries[i].start < *next_change; i++, schedules->work++) {
        const struct node_use *other = &schedules_item(schedules, schedule->entries[i].item)->use;
        if (other->end <= use->start || !uses_offset(use, other))
            continue;
        leased |= other->start <= use->start;
        *next_change = MIN(*next_change, other->start > use->start ? other->start : other->end);
    }
    return leased;
}

static bool is_better(struct free_stretch one, struct free_stretch other, int32_t home)
{
    if (other.node == NOWHERE || one.leased != other.leased)
        return other.node == NOWHERE || one.leased;
    return one.node == home || (other.node != home && one.until > other.until);
}

static struct free_stretch best_stretch(struct schedules *schedules, const struct item *item)
{
    bool has_leases = item->use.holder && item->promise->holder->leases > 0;
    struct free_stretch best = {.node = NOWHERE};
    int64_t next_change = item->use.end;
    int32_t home = MAX(item->node, 0);
    for (int32_t i = 0; i < schedules->count; i++) {
        int32_t node = (home + i) % schedules->count;
        if (!schedules_allow(schedules, item, node))
            continue;
        struct free_stretch stretch = {node, schedules_room_until(schedules, item, node),
                                       has_leases &&
                                           has_own_lease(schedules, item, node, &next_change)};
        if (stretch.until > item->use.start && is_better(stretch, best, item->node))
            best = stretch;
        if (!has_leases && best.node != NOWHERE &&
            (best.node == item->node || best.until == item->use.end))
            break;
    }
    best.until = MIN(best.until, next_change);
    return best;
}

/* When something next ends, on any node, or the item does. */
static int64_t next_end(struct schedules *schedules, const struct node_use *use)
{
    int64_t end = use->end;
    for (struct node_schedule *schedule = schedules->of_node;
         schedule < schedules->of_node + schedules->count; schedule++)
        for (int32_t i = schedule_seek(schedule, use->start);
             i < schedule->count && schedule->entries[i].start < end; i++, schedules->work++)
            if (schedule->entries[i].end > use->start)
                end = MIN(end, schedule->entries[i].end);
    return end;
}

/* Deals with the item's first stretch, and adds what is left of it to `flexible`. */
static void place_first_stretch(struct schedules *schedules, int32_t index, GArray *flexible)
{
    struct item *item = schedules_item(schedules, index);
    struct free_stretch stretch = best_stretch(schedules, item);
    struct item later = *item;
    item->use.end = stretch.node == NOWHERE ? next_end(schedules, &item->use) : stretch.until;
    later.use.start = item->use.end;
    int32_t rest = NOWHERE;
    if (stretch.node == NOWHERE) {
        schedules_queue(schedules, index);
    } else {
        later.node = stretch.node;
        rest = schedules_put_some(schedules, index, later.node,
                                  schedules_room(schedules, item, later.node, false));
    }
    if (later.use.start < later.use.end)
        g_array_append_vals(flexible, &(int32_t){schedules_add_item(schedules, later)}, 1);
    if (rest != NOWHERE)
        g_array_append_val(flexible, rest);
}

/* Those that fit where they are go first, so that no other takes their place. */
static bool stays(struct schedules *schedules, const struct item *item)
{
    return item->node != NOWHERE && (!item->use.holder || item->promise->holder->leases == 0) &&
           schedules_room(schedules, item, item->node, false) >= item->use.slots;
}

bool flexible_place(struct schedules *schedules, const GArray *flexible, int64_t most_work)
{
    g_autoptr(GArray) left = g_array_new(FALSE, FALSE, sizeof(int32_t));
    FOR_EACH (const int32_t, index, flexible) {
        if (stays(schedules, schedules_item(schedules, *index)))
            schedules_put(schedules, *index, schedules_item(schedules, *index)->node);
        else
            g_array_append_val(left, *index);
    }
    while (left->len > 0 && schedules->work <= most_work) {
        int32_t index = g_array_index(left, int32_t, left->len - 1);
        g_array_set_size(left, left->len - 1);
        place_first_stretch(schedules, index, left);
    }
    return left->len == 0;
}
