/* What outages leave reservations short of. Each keeps that, past and future, so that its bill and
 * its idle timer need nothing else. A curve here is ranges over time. */
#include "admit/repair/private.h"
#include "count/stuck.h"

/* How much more is owed than the pool has, as far as that much is down. */
static GArray *excess_of(const struct counter *counter, int64_t time)
{
    GArray *excess = ranges_new();
    while ((time = timeline_first_above(&counter->down, time, NEVER, 0)) < NEVER) {
        struct run down = timeline_run(&counter->down, time, NEVER, 0, INT64_MAX);
        while ((time = counter_first_owing(counter, time, down.end, counter->capacity)) <
               down.end) {
            int64_t end = timeline_run(&counter->demand, time, down.end, 0, INT64_MAX).end;
            end = timeline_run(&counter->waiting, time, end, 0, INT64_MAX).end;
            ranges_append(excess, time, end,
                          MIN(down.value, counter_owed_at(counter, time) - counter->capacity));
            time = end;
        }
    }
    return excess;
}

/* The order in which `conflicts` would withdraw them. */
static int junior_first(const void *first, const void *second)
{
    int order = (*(const struct promise *const *)first)->terms.priority -
                (*(const struct promise *const *)second)->terms.priority;
    return order ? order : -promise_compare(first, second);
}

static GArray *scaled(GArray *curve, int64_t each)
{
    FOR_EACH (struct range, run, curve)
        run->each *= each;
    return curve;
}

/* The reservation's slots that no lease uses, as far as they would make up for the excess. */
static GArray *slots_to_give_up(const struct promise *reservation, const GArray *excess,
                                enum resource resource, int64_t each)
{
    GArray *slots = ranges_new();
    FOR_EACH (const struct range, run, excess) {
        for (int64_t time = run->first; time < run->stop;) {
            struct span own = promise_count_at(reservation, time, run->stop);
            struct run idle = timeline_run(&reservation->holder->spare[resource], time, own.end, 0,
                                           MIN(run->each, own.count * each));
            ranges_append(slots, time, idle.end, units_for(idle.value, each));
            time = idle.end;
        }
    }
    return slots;
}

/* `lacking` starts with the slots that each has on nodes that are down. */
static void share_out(const struct calendar *calendar, enum resource resource,
                      const GPtrArray *reservations, GHashTable *lacking, GArray *excess)
{
    for (guint i = 0; i < reservations->len && excess->len > 0; i++) {
        const struct promise *promise = reservations->pdata[i];
        g_autoptr(GArray) counted = g_array_copy(g_hash_table_lookup(lacking, promise));
        g_autoptr(GArray) stuck = stuck_slots(calendar, promise);
        ranges_subtract(counted, stuck);
        ranges_subtract(
            excess,
            scaled(counted, shape_amount(calendar_slot(calendar, &promise->terms), resource)));
    }
    for (guint i = 0; i < reservations->len && excess->len > 0; i++) {
        const struct promise *promise = reservations->pdata[i];
        int64_t each = shape_amount(calendar_slot(calendar, &promise->terms), resource);
        if (each == 0)
            continue;
        g_autoptr(GArray) more = slots_to_give_up(promise, excess, resource, each);
        ranges_add(g_hash_table_lookup(lacking, promise), more);
        ranges_subtract(excess, scaled(more, each));
    }
}

/* The past stays as it was noted. */
static void record(struct ledger *ledger, struct promise_ref part, const GArray *to_come,
                   const struct cause *cause)
{
    struct terms terms = part.promise->terms;
    const GArray *noted = terms_details(&terms)->lacking;
    if (!noted && to_come->len == 0)
        return;
    g_autoptr(GArray) lacking = noted ? ranges_between(noted, 0, ledger->now) : ranges_new();
    ranges_add(lacking, to_come);
    if (ranges_equal(lacking, noted))
        return;
    struct cause noting = cause_after(cause, "shortage");
    details_set_array(&ledger_edit_details(ledger, &terms)->lacking,
                      lacking->len > 0 ? g_steal_pointer(&lacking) : NULL);
    ledger_change_promise(ledger, part, &terms, &noting);
}

static bool may_be_short(const struct calendar *calendar)
{
    return calendar_has(calendar, GROUP_LEFT_SHORT) ||
           (timeline_first_above(&calendar->counters[RESOURCE_CORES].down, calendar->now, NEVER,
                                 0) < NEVER &&
            calendar_first_owing(calendar, calendar->now, NEVER, calendar->capacity) < NEVER);
}

/* Those that could be short. */
static GPtrArray *reservations_of(const struct calendar *calendar)
{
    g_autoptr(GPtrArray) all = may_be_short(calendar) ? calendar_all(calendar) : g_ptr_array_new();
    g_autoptr(GList) exposed = all->len ? NULL : g_hash_table_get_keys(calendar->stuck);
    GPtrArray *reservations = g_ptr_array_new();
    for (GList *item = exposed; item; item = item->next)
        g_ptr_array_add(all, item->data);
    for (guint i = 0; i < all->len; i++)
        if (((const struct promise *)all->pdata[i])->terms.kind == KIND_RESERVATION)
            g_ptr_array_add(reservations, all->pdata[i]);
    g_ptr_array_sort(reservations, junior_first);
    return reservations;
}

void note_shortages(struct ledger *ledger, struct pool *pool, const struct cause *cause)
{
    const struct calendar *calendar = pool->calendar;
    g_autoptr(GPtrArray) reservations = reservations_of(calendar);
    if (reservations->len == 0)
        return;
    g_autoptr(GHashTable) lacking = g_hash_table_new_full(NULL, NULL, NULL, array_unref);
    for (guint i = 0; i < reservations->len; i++) {
        g_autoptr(GArray) down = slots_on_down_nodes(calendar, reservations->pdata[i]);
        g_hash_table_insert(lacking, reservations->pdata[i],
                            ranges_between(down, ledger->now, NEVER));
    }
    FOR_EACH_RESOURCE (resource) {
        g_autoptr(GArray) excess = calendar_limits(calendar, calendar->node, resource)
                                       ? excess_of(&calendar->counters[resource], ledger->now)
                                       : NULL;
        if (excess)
            share_out(calendar, resource, reservations, lacking, excess);
    }
    for (guint i = 0; i < reservations->len; i++) {
        struct promise_ref part = {pool, reservations->pdata[i]};
        if (!terms_details(&part.promise->terms)->parent)
            record(ledger, part, g_hash_table_lookup(lacking, part.promise), cause);
    }
}
