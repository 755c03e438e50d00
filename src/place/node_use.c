#include "place/node_use.h"

#include "base/sorted.h"

enum {
    FEW_USES = 48, /* so many are quicker to compare in pairs than to sort */
};

/* What one holder has: of the wanted kind, and of the other. Uses of no holder are all of the
 * first. */
struct holder_use {
    int64_t same[RESOURCE_TYPES], other[RESOURCE_TYPES];
};

struct use_edge {
    int64_t time;
    int64_t slots;
    const struct node_use *use;
    struct holder_use *balance;
};

static int by_holder(const void *first, const void *second)
{
    uintptr_t a = (uintptr_t)((const struct node_use *)first)->holder;
    uintptr_t b = (uintptr_t)((const struct node_use *)second)->holder;
    return (a > b) - (a < b);
}

/* The first balance is the wanted use's holder's. */
static GArray *events_of(GArray *uses, const struct node_use *wanted, struct holder_use *balances)
{
    GArray *events = g_array_sized_new(FALSE, FALSE, sizeof(struct use_edge), 2 * uses->len + 1);
    g_array_sort(uses, by_holder);
    const void *holder = wanted;
    struct holder_use *balance = balances;
    FOR_EACH (const struct node_use, use, uses) {
        balance += use->holder != holder;
        holder = use->holder;
        struct holder_use *own = holder == wanted->holder ? balances : balance;
        struct use_edge ends[] = {{use->start, use->slots, use, own},
                                  {use->end, -use->slots, use, own}};
        g_array_append_vals(events, ends, 2);
    }
    g_array_sort(events, sorted_by_first_member);
    return events;
}

static void apply(const struct use_edge *event, enum kind kind, int64_t *taken)
{
    struct holder_use *balance = event->balance;
    bool same = !event->use->holder || (event->use->kind == KIND_LEASE) == (kind == KIND_LEASE);
    int64_t *side = same ? balance->same : balance->other;
    FOR_EACH_RESOURCE (i) {
        taken[i] -= MAX(balance->same[i], balance->other[i]);
        side[i] += event->slots * shape_amount(event->use->slot, i);
        taken[i] += MAX(balance->same[i], balance->other[i]);
    }
}

static struct free_slots free_slots_now(const struct holder_use *own, const int64_t *taken,
                                        struct shape slot, struct shape node)
{
    struct free_slots room = {0, INT64_MAX, INT64_MAX};
    FOR_EACH_RESOURCE (i) {
        int64_t unused = shape_amount(node, i) - taken[i];
        int64_t credit = MAX(0, own->other[i] - own->same[i]);
        if (unused < 0)
            return (struct free_slots){0, -1, 0};
        if (shape_amount(slot, i) > 0) {
            room.slots = MIN(room.slots, (unused + credit) / shape_amount(slot, i));
            room.covered = MIN(room.covered, credit / shape_amount(slot, i));
        }
    }
    return room;
}

GArray *free_slots_over_time(GArray *uses, const struct node_use *wanted, struct shape node)
{
    GArray *steps = g_array_new(FALSE, FALSE, sizeof(struct free_slots));
    g_autofree struct holder_use *balances = g_new0(struct holder_use, uses->len + 1);
    g_autoptr(GArray) events = events_of(uses, wanted, balances);
    int64_t taken[RESOURCE_TYPES] = {0};
    guint next = 0;
    for (int64_t time = wanted->start; time < wanted->end;) {
        for (; next < events->len && g_array_index(events, struct use_edge, next).time <= time;
             next++)
            apply(&g_array_index(events, struct use_edge, next), wanted->kind, taken);
        struct free_slots step = free_slots_now(balances, taken, wanted->slot, node);
        time = next < events->len ? g_array_index(events, struct use_edge, next).time : NEVER;
        step.end = MIN(time, wanted->end);
        g_array_append_val(steps, step);
    }
    return steps;
}

struct free_slots free_slots_least(GArray *uses, const struct node_use *wanted, struct shape node)
{
    g_autoptr(GArray) steps = free_slots_over_time(uses, wanted, node);
    struct free_slots least = {wanted->end, INT64_MAX, INT64_MAX};
    FOR_EACH (struct free_slots, step, steps) {
        least.slots = MIN(least.slots, step->slots);
        least.covered = MIN(least.covered, step->covered);
    }
    return least;
}

/* Where nothing offsets, the node is fullest at some instant at which a use starts. */
struct free_slots free_slots_throughout(GArray *uses, const struct node_use *wanted,
                                        struct shape node)
{
    FOR_EACH (const struct node_use, use, uses)
        if (use->holder || uses->len > FEW_USES)
            return free_slots_least(uses, wanted, node);
    struct shape most = shape_plus(node, wanted->slot, -1);
    struct shape peak = {0};
    FOR_EACH (const struct node_use, use, uses) {
        int64_t time = MAX(use->start, wanted->start);
        struct shape used = {0};
        FOR_EACH (const struct node_use, other, time < wanted->end ? uses : NULL)
            used = shape_plus(used, other->slot,
                              other->start <= time && time < other->end ? other->slots : 0);
        if (!shape_within(used, most))
            return (struct free_slots){wanted->end, 0, 0};
        peak = shape_most(peak, used);
    }
    return (struct free_slots){wanted->end, shape_slots(shape_plus(node, peak, -1), wanted->slot),
                               0};
}
