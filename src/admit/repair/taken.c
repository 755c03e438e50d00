#include "admit/repair/taken.h"

#include "count/first_available.h"

void taken_clear(struct taken *taken)
{
    FOR_EACH_RESOURCE (i)
        g_array_unref(taken->amounts[i]);
}

struct taken taken_new(const struct pool *pool)
{
    return (struct taken){pool, {ranges_new(), ranges_new(), ranges_new()}};
}

void taken_append(struct taken *taken, const GArray *slots, struct shape slot)
{
    FOR_EACH_RESOURCE (i)
        FOR_EACH (const struct range, run, shape_amount(slot, i) > 0 ? slots : NULL)
            g_array_append_vals(
                taken->amounts[i],
                &(struct range){run->first, run->stop, run->each * shape_amount(slot, i)}, 1);
}

void taken_tidy(struct taken *taken)
{
    FOR_EACH_RESOURCE (i)
        ranges_tidy(taken->amounts[i]);
}

void taken_add(struct taken *taken, const GArray *slots, struct shape slot)
{
    g_auto(taken_t) more = taken_new(taken->pool);
    taken_append(&more, slots, slot);
    FOR_EACH_RESOURCE (i)
        ranges_add(taken->amounts[i], more.amounts[i]);
}

GArray *taken_room(const struct taken *taken, struct shape slot)
{
    const struct calendar *calendar = taken->pool->calendar;
    GArray *room = g_array_copy(calendar->nodes);
    ranges_level(room, MAX_SLOTS);
    FOR_EACH_RESOURCE (i) {
        if (shape_amount(slot, i) == 0)
            continue;
        g_autoptr(GArray) left = g_array_copy(calendar->nodes);
        g_autoptr(GArray) slots = ranges_new();
        ranges_level(left, shape_amount(calendar->node, i));
        ranges_subtract(left, taken->amounts[i]);
        FOR_EACH (struct range, run, left)
            ranges_append(slots, run->first, run->stop, run->each / shape_amount(slot, i));
        ranges_limit(room, slots);
    }
    return room;
}

/* In a pool without a witness, whole nodes are counted from the lowest. */
static GArray *slots_now(const struct calendar *calendar, const struct promise *promise,
                         int64_t *next)
{
    if (calendar->placed > 0)
        return terms_nodes_at(&promise->terms, calendar->now);
    int64_t count = terms_first_available(&promise->terms)
                        ? arrivals_held(&promise->terms, calendar->now)
                        : promise_count_at(promise, calendar->now, calendar->now + 1).count;
    *next += count;
    return ranges_of(*next - count, *next, 1);
}

/* A reservation that is not lent takes only what its holder's leases have not. */
static void take_unlent(struct taken *taken, const GPtrArray *in_force, const struct holder *holder,
                        int64_t *next)
{
    const struct calendar *calendar = taken->pool->calendar;
    g_auto(taken_t) reserved = taken_new(taken->pool);
    g_auto(taken_t) leased = taken_new(taken->pool);
    int64_t counted[2] = {0};
    for (guint i = 0; i < in_force->len; i++) {
        const struct promise *promise = in_force->pdata[i];
        bool is_lease = promise->terms.kind == KIND_LEASE;
        if (promise->holder != holder || terms_lent(&promise->terms))
            continue;
        g_autoptr(GArray) slots = slots_now(calendar, promise, &counted[is_lease]);
        taken_append(is_lease ? &leased : &reserved, slots,
                     calendar_slot(calendar, &promise->terms));
    }
    taken_tidy(&reserved);
    taken_tidy(&leased);
    for (enum resource i = 0; i < RESOURCE_TYPES && calendar->placed > 0; i++) {
        ranges_subtract(reserved.amounts[i], leased.amounts[i]);
        g_array_append_vals(taken->amounts[i], reserved.amounts[i]->data, reserved.amounts[i]->len);
    }
    g_autoptr(GArray) idle = ranges_of(*next, *next + MAX(0, counted[0] - counted[1]), 1);
    *next += ranges_total(idle);
    taken_append(taken, idle, calendar->node);
}

/* Whether the nodes that it has stand for any others, and may clash. */
static bool is_adrift(const struct calendar *calendar, const struct terms *terms)
{
    const struct details *details = terms_details(terms);
    return details->placement_broken &&
           (!calendar->named || (terms->kind == KIND_OUTAGE && !details->where.on));
}

/* A lease or an outage that lacks a place in an overfull pool has whatever room is left. So does
 * what overfills a node without a name, as beside an overdue lease. */
static void take_lacking(struct taken *taken, const int64_t *lacking)
{
    const struct calendar *calendar = taken->pool->calendar;
    FOR_EACH_RESOURCE (i) {
        int64_t wanted = lacking[i];
        FOR_EACH (const struct range, run, calendar->named ? NULL : taken->amounts[i])
            wanted +=
                (run->stop - run->first) * MAX(0, run->each - shape_amount(calendar->node, i));
        if (wanted <= 0)
            continue;
        g_autoptr(GArray) left = g_array_copy(calendar->nodes);
        g_autoptr(GArray) more = ranges_new();
        ranges_level(left, shape_amount(calendar->node, i));
        ranges_subtract(left, taken->amounts[i]);
        ranges_fill(more, left, wanted);
        ranges_add(taken->amounts[i], more);
    }
}

struct taken taken_by_firm(const struct pool *pool)
{
    const struct calendar *calendar = pool->calendar;
    g_autoptr(GPtrArray) in_force = calendar_during(calendar, calendar->now, calendar->now + 1);
    g_autoptr(GHashTable) holders = g_hash_table_new(NULL, NULL);
    struct taken taken = taken_new(pool);
    int64_t next = 0;
    int64_t lacking[RESOURCE_TYPES] = {0};
    for (guint i = 0; i < in_force->len; i++) {
        const struct promise *promise = in_force->pdata[i];
        if (!terms_reserve(&promise->terms)) {
            struct shape slot = calendar_slot(calendar, &promise->terms);
            int64_t count = promise_count_at(promise, calendar->now, calendar->now + 1).count;
            g_autoptr(GArray) slots = calendar->placed > 0 && is_adrift(calendar, &promise->terms)
                                          ? ranges_new()
                                          : slots_now(calendar, promise, &next);
            taken_append(&taken, slots, slot);
            FOR_EACH_RESOURCE (resource)
                lacking[resource] +=
                    MAX(0, count - ranges_total(slots)) * shape_amount(slot, resource);
        } else if (!terms_lent(&promise->terms) && g_hash_table_add(holders, promise->holder)) {
            take_unlent(&taken, in_force, promise->holder, &next);
        }
    }
    taken_tidy(&taken);
    take_lacking(&taken, lacking);
    return taken;
}
