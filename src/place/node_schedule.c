#include "place/node_schedule.h"

#include <string.h>

#include "base/sorted.h"

enum {
    SWEEP_WORK = 50 /* what each use costs in free_slots_over_time(), against an entry looked at */
};

void schedules_init(struct schedules *schedules, struct shape node, const GArray *nodes,
                    int32_t count)
{
    *schedules = (struct schedules){
        .node = node,
        .items = g_array_new(FALSE, FALSE, sizeof(struct item)),
        .pending = g_array_new(FALSE, FALSE, sizeof(int32_t)),
        .of_node = g_new0(struct node_schedule, (size_t)count),
        .count = count,
    };
    for (int32_t i = 0; i < count; i++)
        schedules->of_node[i].closed = !ranges_at(nodes, i);
}

void schedules_clear(struct schedules *schedules)
{
    for (int32_t i = 0; i < schedules->count; i++)
        g_free(schedules->of_node[i].entries);
    g_free(schedules->of_node);
    g_array_unref(schedules->items);
    g_array_unref(schedules->pending);
}

int32_t schedules_add_item(struct schedules *schedules, struct item item)
{
    g_array_append_val(schedules->items, item);
    return (int32_t)schedules->items->len - 1;
}

static int32_t first_starting_from(const struct node_schedule *schedule, int64_t time)
{
    return (int32_t)sorted_first_above(schedule->entries, (guint)schedule->count,
                                       sizeof(struct schedule_entry),
                                       offsetof(struct schedule_entry, start), time - 1);
}

int32_t schedule_seek(const struct node_schedule *schedule, int64_t time)
{
    return (int32_t)sorted_first_above(schedule->entries, (guint)schedule->count,
                                       sizeof(struct schedule_entry),
                                       offsetof(struct schedule_entry, reach), time);
}

/* Replaces the entries [first, stop) with `count` others. */
static void splice(struct node_schedule *schedule, int32_t first, int32_t stop,
                   const struct schedule_entry *entries, int32_t count)
{
    int32_t total = schedule->count - (stop - first) + count;
    if (total >= schedule->room) {
        schedule->room = 2 * total + 2;
        schedule->entries =
            g_renew(struct schedule_entry, schedule->entries, (size_t)schedule->room);
    }
    memmove(schedule->entries + first + count, schedule->entries + stop,
            (size_t)(schedule->count - stop) * sizeof *entries);
    schedule->count = total;
    int64_t reach = first > 0 ? schedule->entries[first - 1].reach : 0;
    for (int32_t i = first; i < total; i++) {
        struct schedule_entry *entry = &schedule->entries[i];
        bool is_new = i < first + count;
        if (is_new)
            *entry = entries[i - first];
        reach = MAX(reach, entry->end);
        if (!is_new && entry->reach == reach)
            break;
        entry->reach = reach;
    }
}

void schedules_put(struct schedules *schedules, int32_t item, int32_t node)
{
    struct item *placed = schedules_item(schedules, item);
    struct node_schedule *schedule = &schedules->of_node[node];
    struct schedule_entry entry = {placed->use.start, placed->use.end, 0, item,
                                   placed->fixed || placed->pin};
    int32_t index = first_starting_from(schedule, entry.start + 1);
    placed->node = node;
    splice(schedule, index, index, &entry, 1);
}

void schedules_lift(struct schedules *schedules, int32_t item)
{
    const struct item *lifted = schedules_item(schedules, item);
    struct node_schedule *schedule = &schedules->of_node[lifted->node];
    int32_t index = first_starting_from(schedule, lifted->use.start);
    while (schedule->entries[index].item != item)
        index++;
    splice(schedule, index, index + 1, schedule->entries, 0);
}

void schedules_queue(struct schedules *schedules, int32_t item)
{
    g_array_append_val(schedules->pending, item);
}

int32_t schedules_put_some(struct schedules *schedules, int32_t item, int32_t node, int64_t slots)
{
    struct item rest = *schedules_item(schedules, item);
    rest.use.slots -= slots;
    if (rest.use.slots > 0)
        schedules_item(schedules, item)->use.slots = slots;
    schedules_put(schedules, item, node);
    return rest.use.slots > 0 ? schedules_add_item(schedules, rest) : NOWHERE;
}

int64_t schedule_empty_until(const struct node_schedule *schedule, int64_t time)
{
    int32_t index = schedule_seek(schedule, time);
    return index < schedule->count ? MAX(schedule->entries[index].start, time) : NEVER;
}

bool schedules_allow(const struct schedules *schedules, const struct item *item, int32_t node)
{
    return !schedules->of_node[node].closed && (!item->pin || ranges_at(item->pin, node));
}

/* Returns when something first shuts the item out whatever else is there, or its end. What it could
 * share the node with goes into `*shared`, which stays NULL if that is of no concern. */
static int64_t first_shut_out(struct schedules *schedules, const struct item *item, int32_t node,
                              bool only_fixed, GArray **shared)
{
    const struct node_schedule *schedule = &schedules->of_node[node];
    const struct node_use *use = &item->use;
    schedules->work += 4;
    for (int32_t i = schedule_seek(schedule, use->start);
         i < schedule->count && schedule->entries[i].start < use->end; i++, schedules->work++) {
        const struct item *other = schedules_item(schedules, schedule->entries[i].item);
        if (other->use.end <= use->start || (only_fixed && !other->fixed))
            continue;
        if ((item->whole || other->whole) && !uses_offset(use, &other->use))
            return MAX(other->use.start, use->start);
        if (item->whole)
            continue;
        if (!*shared)
            *shared = g_array_new(FALSE, FALSE, sizeof(struct node_use));
        g_array_append_val(*shared, other->use);
        schedules->work += SWEEP_WORK;
    }
    return use->end;
}

int64_t schedules_room(struct schedules *schedules, const struct item *item, int32_t node,
                       bool only_fixed)
{
    g_autoptr(GArray) shared = NULL;
    if (first_shut_out(schedules, item, node, only_fixed, &shared) < item->use.end)
        return 0;
    if (shared)
        return MAX(0, free_slots_least(shared, &item->use, schedules->node).slots);
    return item->whole ? 1 : shape_slots(schedules->node, item->use.slot);
}

int64_t schedules_room_until(struct schedules *schedules, const struct item *item, int32_t node)
{
    g_autoptr(GArray) shared = NULL;
    int64_t until = first_shut_out(schedules, item, node, false, &shared);
    g_autoptr(GArray) steps =
        shared ? free_slots_over_time(shared, &item->use, schedules->node) : NULL;
    int64_t time = item->use.start;
    FOR_EACH (struct free_slots, step, steps) {
        if (step->slots <= 0)
            return MIN(time, until);
        time = step->end;
    }
    return until;
}

bool schedules_widen(struct schedules *schedules, int32_t one, int32_t other, int64_t *start,
                     int64_t *end)
{
    for (int side = 0, unchanged = 0; unchanged < 2; side = !side) {
        const struct node_schedule *schedule = &schedules->of_node[side ? other : one];
        int64_t length = *end - *start;
        for (int32_t i = schedule_seek(schedule, *start);
             i < schedule->count && schedule->entries[i].start < *end; i++, schedules->work++) {
            if (schedule->entries[i].bound)
                return false;
            *start = MIN(*start, schedule->entries[i].start);
            *end = MAX(*end, schedule->entries[i].end);
        }
        unchanged = *end - *start == length ? unchanged + 1 : 0;
    }
    return true;
}

void schedules_swap(struct schedules *schedules, int32_t one, int32_t other, int64_t start,
                    int64_t end)
{
    struct node_schedule *a = &schedules->of_node[one];
    struct node_schedule *b = &schedules->of_node[other];
    int32_t a_first = first_starting_from(a, start);
    int32_t b_first = first_starting_from(b, start);
    int32_t a_count = first_starting_from(a, end) - a_first;
    int32_t b_count = first_starting_from(b, end) - b_first;
    g_autofree struct schedule_entry *moving =
        g_new(struct schedule_entry, (size_t)(a_count + b_count + 1));
    for (int32_t i = 0; i < a_count + b_count; i++) {
        moving[i] = i < a_count ? a->entries[a_first + i] : b->entries[b_first + i - a_count];
        schedules_item(schedules, moving[i].item)->node = i < a_count ? other : one;
    }
    splice(a, a_first, a_first + a_count, moving + a_count, b_count);
    splice(b, b_first, b_first + b_count, moving, a_count);
    schedules->work += 8 + 2 * (a_count + b_count);
}
