#include "place/node_load.h"

#include <string.h>

#include "base/sorted.h"

void node_load_reset(struct node_load *load)
{
    if (!load->steps) {
        load->room = 32;
        load->steps = g_new(struct load_step, load->room);
    }
    load->steps[0] = (struct load_step){.start = INT64_MIN};
    load->count = 1;
}

void node_load_clear(struct node_load *load)
{
    g_free(load->steps);
    *load = (struct node_load){0};
}

guint node_load_seek(const struct node_load *load, int64_t time)
{
    return sorted_first_above(load->steps, load->count, sizeof(struct load_step), 0, time) - 1;
}

/* Makes a step start at `time`, which is within the step at `index`, and returns that step's. */
static guint split(struct node_load *load, guint index, int64_t time)
{
    if (load->steps[index].start == time)
        return index;
    if (load->count == load->room) {
        load->room *= 2;
        load->steps = g_renew(struct load_step, load->steps, load->room);
    }
    memmove(load->steps + index + 1, load->steps + index,
            (load->count++ - index) * sizeof *load->steps);
    load->steps[index + 1].start = time;
    return index + 1;
}

static void join_if_equal(struct node_load *load, guint index)
{
    if (index < load->count &&
        memcmp(&load->steps[index].used, &load->steps[index - 1].used, sizeof(struct shape)) == 0)
        memmove(load->steps + index, load->steps + index + 1,
                (--load->count - index) * sizeof *load->steps);
}

void node_load_add(struct node_load *load, int64_t start, int64_t end, struct shape slot,
                   int64_t slots)
{
    guint first = split(load, node_load_seek(load, start), start);
    guint index = first;
    for (; index < load->count && load->steps[index].start < end; index++) {
        if (node_load_step_end(load, index) > end)
            split(load, index, end);
        load->steps[index].used = shape_plus(load->steps[index].used, slot, slots);
    }
    join_if_equal(load, index);
    join_if_equal(load, first);
}

/* The holder of `first` has all its leases, and what it has reserved beyond them. */
static void add_idle_reserved(struct node_load *load, const struct node_use *first,
                              const struct node_use *stop, int sign)
{
    struct node_load spare = {0};
    node_load_reset(&spare);
    for (const struct node_use *use = first; use < stop; use++)
        if (use->holder == first->holder)
            node_load_add(&spare, use->start, use->end, use->slot,
                          use->kind == KIND_LEASE ? -use->slots : use->slots);
    for (guint i = 1; i < spare.count; i++)
        node_load_add(load, spare.steps[i].start, node_load_step_end(&spare, i),
                      shape_most(spare.steps[i].used, (struct shape){0}), sign);
    node_load_clear(&spare);
}

void node_load_add_uses(struct node_load *load, const GArray *uses, int sign)
{
    g_autoptr(GPtrArray) done = NULL;
    FOR_EACH (const struct node_use, use, uses) {
        if (!use->holder || use->kind == KIND_LEASE)
            node_load_add(load, use->start, use->end, use->slot, sign * use->slots);
        if (!use->holder || (done && g_ptr_array_find(done, use->holder, NULL)))
            continue;
        done = done ? done : g_ptr_array_new();
        g_ptr_array_add(done, (void *)use->holder);
        add_idle_reserved(load, use, use_stop, sign);
    }
}

int64_t node_load_room(const struct node_load *load, const struct node_use *wanted,
                       struct shape node)
{
    struct shape most = shape_plus(node, wanted->slot, -1);
    struct shape peak = {0};
    for (guint i = node_load_seek(load, wanted->start);
         i < load->count && load->steps[i].start < wanted->end; i++) {
        if (!shape_within(load->steps[i].used, most))
            return 0;
        peak = shape_most(peak, load->steps[i].used);
    }
    return shape_slots(shape_plus(node, peak, -1), wanted->slot);
}
