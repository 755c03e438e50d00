#include "place/node_use.h"

#include "base/sorted.h"

enum {
    RESOURCES = 3
};

/* What one holder has: of the wanted kind, and of the other. An outage goes with reservations. */
struct balance {
    int64_t same[RESOURCES], other[RESOURCES];
};

struct event {
    int64_t time;
    int64_t slots;
    const struct claim *claim;
    struct balance *balance;
};

static int64_t resource(struct shape shape, int index)
{
    const int64_t amounts[RESOURCES] = {shape.cores, shape.mebibytes, shape.gpus};
    return amounts[index];
}

int64_t shape_slots(struct shape node, struct shape slot)
{
    int64_t slots = INT64_MAX;
    for (int i = 0; i < RESOURCES; i++)
        if (resource(slot, i) > 0)
            slots = MIN(slots, resource(node, i) / resource(slot, i));
    return slots;
}

static int by_holder(const void *first, const void *second)
{
    uintptr_t a = (uintptr_t)((const struct claim *)first)->holder;
    uintptr_t b = (uintptr_t)((const struct claim *)second)->holder;
    return (a > b) - (a < b);
}

/* The first balance is the wanted claim's holder's. */
static GArray *events_of(GArray *claims, const struct claim *wanted, struct balance *balances)
{
    GArray *events = g_array_sized_new(FALSE, FALSE, sizeof(struct event), 2 * claims->len + 1);
    g_array_sort(claims, by_holder);
    const void *holder = wanted;
    struct balance *balance = balances;
    FOR_EACH (const struct claim, claim, claims) {
        balance += claim->holder != holder;
        holder = claim->holder;
        struct balance *own = holder == wanted->holder ? balances : balance;
        struct event ends[] = {{claim->start, claim->slots, claim, own},
                               {claim->end, -claim->slots, claim, own}};
        g_array_append_vals(events, ends, 2);
    }
    g_array_sort(events, sorted_by_first_member);
    return events;
}

static void apply(const struct event *event, enum kind kind, int64_t *taken)
{
    struct balance *balance = event->balance;
    bool same = (event->claim->kind == KIND_LEASE) == (kind == KIND_LEASE);
    int64_t *side = same ? balance->same : balance->other;
    for (int i = 0; i < RESOURCES; i++) {
        taken[i] -= MAX(balance->same[i], balance->other[i]);
        side[i] += event->slots * resource(event->claim->slot, i);
        taken[i] += MAX(balance->same[i], balance->other[i]);
    }
}

static struct leeway leeway_now(const struct balance *own, const int64_t *taken, struct shape slot,
                                struct shape node)
{
    struct leeway leeway = {0, INT64_MAX, INT64_MAX};
    for (int i = 0; i < RESOURCES; i++) {
        int64_t unclaimed = resource(node, i) - taken[i];
        int64_t credit = MAX(0, own->other[i] - own->same[i]);
        if (unclaimed < 0)
            return (struct leeway){0, -1, 0};
        if (resource(slot, i) > 0) {
            leeway.slots = MIN(leeway.slots, (unclaimed + credit) / resource(slot, i));
            leeway.covered = MIN(leeway.covered, credit / resource(slot, i));
        }
    }
    return leeway;
}

GArray *claims_leeway(GArray *claims, const struct claim *wanted, struct shape node)
{
    GArray *steps = g_array_new(FALSE, FALSE, sizeof(struct leeway));
    g_autofree struct balance *balances = g_new0(struct balance, claims->len + 1);
    g_autoptr(GArray) events = events_of(claims, wanted, balances);
    int64_t taken[RESOURCES] = {0};
    guint next = 0;
    for (int64_t time = wanted->start; time < wanted->end;) {
        for (; next < events->len && g_array_index(events, struct event, next).time <= time; next++)
            apply(&g_array_index(events, struct event, next), wanted->kind, taken);
        struct leeway step = leeway_now(balances, taken, wanted->slot, node);
        time = next < events->len ? g_array_index(events, struct event, next).time : NEVER;
        step.end = MIN(time, wanted->end);
        g_array_append_val(steps, step);
    }
    return steps;
}

struct leeway claims_least_leeway(GArray *claims, const struct claim *wanted, struct shape node)
{
    g_autoptr(GArray) steps = claims_leeway(claims, wanted, node);
    struct leeway least = {wanted->end, INT64_MAX, INT64_MAX};
    FOR_EACH (struct leeway, step, steps) {
        least.slots = MIN(least.slots, step->slots);
        least.covered = MIN(least.covered, step->covered);
    }
    return least;
}
