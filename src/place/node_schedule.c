#include "place/node_schedule.h"

#include <string.h>

#include "base/sorted.h"

enum {
    SWEEP_WORK = 50 /* what each use costs in free_slots_over_time(), against an entry looked at */
};

void lanes_init(struct lanes *lanes, struct shape node, const GArray *nodes, int32_t count)
{
    *lanes = (struct lanes){
        .node = node,
        .units = g_array_new(FALSE, FALSE, sizeof(struct unit)),
        .pending = g_array_new(FALSE, FALSE, sizeof(int32_t)),
        .lanes = g_new0(struct node_schedule, (size_t)count),
        .count = count,
    };
    for (int32_t i = 0; i < count; i++)
        lanes->lanes[i].closed = !ranges_at(nodes, i);
}

void lanes_clear(struct lanes *lanes)
{
    for (int32_t i = 0; i < lanes->count; i++)
        g_free(lanes->lanes[i].entries);
    g_free(lanes->lanes);
    g_array_unref(lanes->units);
    g_array_unref(lanes->pending);
}

int32_t lanes_add_unit(struct lanes *lanes, struct unit unit)
{
    g_array_append_val(lanes->units, unit);
    return (int32_t)lanes->units->len - 1;
}

static int32_t first_starting_from(const struct node_schedule *lane, int64_t time)
{
    return (int32_t)sorted_first_above(lane->entries, (guint)lane->count,
                                       sizeof(struct schedule_entry),
                                       offsetof(struct schedule_entry, start), time - 1);
}

int32_t lane_seek(const struct node_schedule *lane, int64_t time)
{
    return (int32_t)sorted_first_above(lane->entries, (guint)lane->count,
                                       sizeof(struct schedule_entry),
                                       offsetof(struct schedule_entry, reach), time);
}

/* Replaces the entries [first, stop) with `count` others. */
static void splice(struct node_schedule *lane, int32_t first, int32_t stop,
                   const struct schedule_entry *entries, int32_t count)
{
    int32_t total = lane->count - (stop - first) + count;
    if (total >= lane->room) {
        lane->room = 2 * total + 2;
        lane->entries = g_renew(struct schedule_entry, lane->entries, (size_t)lane->room);
    }
    memmove(lane->entries + first + count, lane->entries + stop,
            (size_t)(lane->count - stop) * sizeof *entries);
    lane->count = total;
    int64_t reach = first > 0 ? lane->entries[first - 1].reach : 0;
    for (int32_t i = first; i < total; i++) {
        struct schedule_entry *entry = &lane->entries[i];
        bool is_new = i < first + count;
        if (is_new)
            *entry = entries[i - first];
        reach = MAX(reach, entry->end);
        if (!is_new && entry->reach == reach)
            break;
        entry->reach = reach;
    }
}

void lanes_put(struct lanes *lanes, int32_t unit, int32_t node)
{
    struct unit *placed = lanes_unit(lanes, unit);
    struct node_schedule *lane = &lanes->lanes[node];
    struct schedule_entry entry = {placed->use.start, placed->use.end, 0, unit,
                                   placed->fixed || placed->pin};
    int32_t index = first_starting_from(lane, entry.start + 1);
    placed->node = node;
    splice(lane, index, index, &entry, 1);
}

void lanes_lift(struct lanes *lanes, int32_t unit)
{
    const struct unit *lifted = lanes_unit(lanes, unit);
    struct node_schedule *lane = &lanes->lanes[lifted->node];
    int32_t index = first_starting_from(lane, lifted->use.start);
    while (lane->entries[index].unit != unit)
        index++;
    splice(lane, index, index + 1, lane->entries, 0);
}

void lanes_queue(struct lanes *lanes, int32_t unit)
{
    g_array_append_val(lanes->pending, unit);
}

int32_t lanes_put_some(struct lanes *lanes, int32_t unit, int32_t node, int64_t slots)
{
    struct unit rest = *lanes_unit(lanes, unit);
    rest.use.slots -= slots;
    if (rest.use.slots > 0)
        lanes_unit(lanes, unit)->use.slots = slots;
    lanes_put(lanes, unit, node);
    return rest.use.slots > 0 ? lanes_add_unit(lanes, rest) : NOWHERE;
}

int64_t lane_empty_until(const struct node_schedule *lane, int64_t time)
{
    int32_t index = lane_seek(lane, time);
    return index < lane->count ? MAX(lane->entries[index].start, time) : NEVER;
}

bool lanes_allow(const struct lanes *lanes, const struct unit *unit, int32_t node)
{
    return !lanes->lanes[node].closed && (!unit->pin || ranges_at(unit->pin, node));
}

/* Returns when something first shuts the unit out whatever else is there, or its end. What it could
 * share the node with goes into `*shared`, which stays NULL if that is of no concern. */
static int64_t survey(struct lanes *lanes, const struct unit *unit, int32_t node, bool only_fixed,
                      GArray **shared)
{
    const struct node_schedule *lane = &lanes->lanes[node];
    const struct node_use *use = &unit->use;
    lanes->work += 4;
    for (int32_t i = lane_seek(lane, use->start);
         i < lane->count && lane->entries[i].start < use->end; i++, lanes->work++) {
        const struct unit *other = lanes_unit(lanes, lane->entries[i].unit);
        if (other->use.end <= use->start || (only_fixed && !other->fixed))
            continue;
        if ((unit->whole || other->whole) && !uses_offset(use, &other->use))
            return MAX(other->use.start, use->start);
        if (unit->whole)
            continue;
        if (!*shared)
            *shared = g_array_new(FALSE, FALSE, sizeof(struct node_use));
        g_array_append_val(*shared, other->use);
        lanes->work += SWEEP_WORK;
    }
    return use->end;
}

int64_t lanes_room(struct lanes *lanes, const struct unit *unit, int32_t node, bool only_fixed)
{
    g_autoptr(GArray) shared = NULL;
    if (survey(lanes, unit, node, only_fixed, &shared) < unit->use.end)
        return 0;
    if (shared)
        return MAX(0, free_slots_least(shared, &unit->use, lanes->node).slots);
    return unit->whole ? 1 : shape_slots(lanes->node, unit->use.slot);
}

int64_t lanes_room_until(struct lanes *lanes, const struct unit *unit, int32_t node)
{
    g_autoptr(GArray) shared = NULL;
    int64_t until = survey(lanes, unit, node, false, &shared);
    g_autoptr(GArray) steps = shared ? free_slots_over_time(shared, &unit->use, lanes->node) : NULL;
    int64_t time = unit->use.start;
    FOR_EACH (struct free_slots, step, steps) {
        if (step->slots <= 0)
            return MIN(time, until);
        time = step->end;
    }
    return until;
}

bool lanes_widen(struct lanes *lanes, int32_t one, int32_t other, int64_t *start, int64_t *end)
{
    for (int side = 0, unchanged = 0; unchanged < 2; side = !side) {
        const struct node_schedule *lane = &lanes->lanes[side ? other : one];
        int64_t length = *end - *start;
        for (int32_t i = lane_seek(lane, *start); i < lane->count && lane->entries[i].start < *end;
             i++, lanes->work++) {
            if (lane->entries[i].bound)
                return false;
            *start = MIN(*start, lane->entries[i].start);
            *end = MAX(*end, lane->entries[i].end);
        }
        unchanged = *end - *start == length ? unchanged + 1 : 0;
    }
    return true;
}

void lanes_swap(struct lanes *lanes, int32_t one, int32_t other, int64_t start, int64_t end)
{
    struct node_schedule *a = &lanes->lanes[one];
    struct node_schedule *b = &lanes->lanes[other];
    int32_t a_first = first_starting_from(a, start);
    int32_t b_first = first_starting_from(b, start);
    int32_t a_count = first_starting_from(a, end) - a_first;
    int32_t b_count = first_starting_from(b, end) - b_first;
    g_autofree struct schedule_entry *moving =
        g_new(struct schedule_entry, (size_t)(a_count + b_count + 1));
    for (int32_t i = 0; i < a_count + b_count; i++) {
        moving[i] = i < a_count ? a->entries[a_first + i] : b->entries[b_first + i - a_count];
        lanes_unit(lanes, moving[i].unit)->node = i < a_count ? other : one;
    }
    splice(a, a_first, a_first + a_count, moving + a_count, b_count);
    splice(b, b_first, b_first + b_count, moving, a_count);
    lanes->work += 8 + 2 * (a_count + b_count);
}
