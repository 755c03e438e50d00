#include "place/conflicts.h"

#include "base/sorted.h"
#include "count/first_available.h"
#include "count/stuck.h"
#include "place/overlaps.h"

static void clear_conflict(void *conflict)
{
    if (((struct conflict *)conflict)->with)
        g_ptr_array_unref(((struct conflict *)conflict)->with);
}

static GArray *conflicts_new(void)
{
    GArray *conflicts = g_array_new(FALSE, FALSE, sizeof(struct conflict));
    g_array_set_clear_func(conflicts, clear_conflict);
    return conflicts;
}

static void add_oversubscribed(GArray *conflicts, const struct counter *counter,
                               enum resource resource, int64_t time, int64_t end)
{
    for (struct range excess; (excess = counter_next_excess(counter, time, end)).each > 0;
         time = excess.stop)
        g_array_append_vals(
            conflicts, &(struct conflict){excess.first, excess.stop, excess.each, NULL, resource},
            1);
}

static void add_broken(GArray *conflicts, int64_t start, int64_t end, int64_t cores,
                       const struct promise *one, const struct promise *other)
{
    struct conflict conflict = {start, end, cores, g_ptr_array_new(), RESOURCE_CORES};
    g_ptr_array_add(conflict.with, (void *)one);
    if (other)
        g_ptr_array_add(conflict.with, (void *)other);
    g_array_append_val(conflicts, conflict);
}

static int64_t cores_on_a_node(const struct calendar *calendar, const struct allocation *allocation)
{
    return allocation->promise ? allocation->piece.nodes.each *
                                     calendar_slot(calendar, &allocation->promise->terms).cores
                               : INT64_MAX;
}

/* An outage that names no nodes lacks them beside all that is in force. */
static void add_missing(GArray *conflicts, const struct calendar *calendar,
                        const struct unplaced *unplaced)
{
    int64_t cores = unplaced->slots * calendar_slot(calendar, &unplaced->promise->terms).cores;
    if (unplaced->promise->terms.kind == KIND_OUTAGE)
        g_array_append_vals(
            conflicts,
            &(struct conflict){unplaced->start, unplaced->end, cores, NULL, RESOURCE_CORES}, 1);
    else
        add_broken(conflicts, unplaced->start, unplaced->end, cores, unplaced->promise, NULL);
}

/* Slots that are missing because the pool is oversubscribed somewhere are that conflict's. */
static void add_suspect(GArray *conflicts, const struct witness *witness,
                        const struct promise *suspect, int64_t start, int64_t end)
{
    const struct calendar *calendar = witness->calendar;
    g_autoptr(GArray) overlaps = overlaps_of(witness, suspect, start, end);
    FOR_EACH (struct overlap, overlap, overlaps) {
        struct piece where = overlap->where;
        int64_t cores = MIN(cores_on_a_node(calendar, &overlap->own),
                            cores_on_a_node(calendar, &overlap->other));
        const struct promise *other = overlap->other.promise;
        bool lost = suspect->terms.kind != KIND_OUTAGE || promise_flexible(suspect);
        if (where.start < end && where.end > start && (other || lost))
            add_broken(conflicts, where.start, where.end,
                       cores * (where.nodes.stop - where.nodes.first), suspect, other);
    }
    g_autoptr(GArray) missing = placement_missing(witness, suspect);
    FOR_EACH (struct unplaced, unplaced, missing)
        if (unplaced->start < end && unplaced->end > start &&
            calendar_first_owing(calendar, unplaced->start, unplaced->end, calendar->capacity) ==
                unplaced->end)
            add_missing(conflicts, calendar, unplaced);
}

static void absorb(const struct calendar *calendar, struct conflict *last,
                   const struct conflict *conflict)
{
    last->end = MAX(last->end, conflict->end);
    /* Where the pool is oversubscribed, that is the better measure. */
    struct amount amount = {last->resource, last->short_by};
    struct amount other = {conflict->resource, conflict->short_by};
    if (!last->with == !conflict->with)
        amount = calendar_greater(calendar, amount, other);
    else if (last->with)
        amount = other;
    last->resource = amount.resource;
    last->short_by = amount.value;
    if (last->with && conflict->with)
        g_ptr_array_extend(last->with, conflict->with, NULL, NULL);
    else if (last->with)
        g_ptr_array_unref(g_steal_pointer(&last->with));
}

/* A promise without end may be in thousands of conflicts, so it is looked at only during this one.
 */
static void add_overlaps_during(const struct witness *witness, const struct promise *promise,
                                const struct conflict *conflict, GArray *overlaps)
{
    g_autoptr(GArray) own = g_array_new(FALSE, FALSE, sizeof(struct allocation));
    witness_allocations_of(witness, promise, conflict->start, conflict->end, own);
    FOR_EACH (struct allocation, allocation, own) {
        allocation->piece.start = MAX(allocation->piece.start, conflict->start);
        allocation->piece.end = MIN(allocation->piece.end, conflict->end);
        overlaps_find(witness, allocation, OBSTACLES_ALL, overlaps);
    }
}

/* The most cores that are down, gone or given twice under the conflict's promises at once. */
static int64_t worst_overlap(const struct witness *witness, const struct conflict *conflict)
{
    const struct calendar *calendar = witness->calendar;
    g_autoptr(GArray) overlaps = overlaps_new();
    for (guint i = 0; i < conflict->with->len; i++) {
        const struct promise *promise = conflict->with->pdata[i];
        if (terms_partial(&promise->terms))
            return 0;
        add_overlaps_during(witness, promise, conflict, overlaps);
    }
    g_autoptr(GHashTable) seen = g_hash_table_new(g_int64_hash, g_int64_equal);
    int64_t worst = 0;
    FOR_EACH (struct overlap, first, overlaps) {
        int64_t at = first->where.start;
        if (!g_hash_table_add(seen, &first->where.start))
            continue;
        g_autoptr(GArray) nodes = ranges_new();
        FOR_EACH (struct overlap, overlap, overlaps)
            if (overlap->where.start <= at && at < overlap->where.end)
                g_array_append_val(nodes, overlap->where.nodes);
        ranges_tidy(nodes);
        ranges_level(nodes, calendar->node.cores);
        worst = MAX(worst, ranges_total(nodes));
    }
    return worst;
}

static int by_holder(const void *first, const void *second)
{
    return g_strcmp0((*(const struct promise *const *)first)->holder->name,
                     (*(const struct promise *const *)second)->holder->name);
}

/* The cores that the conflicts' promises have on nodes that are down, over time. A lease that is in
 * its holder's reservation counts once. */
static GArray *cores_on_down_nodes(const struct calendar *calendar, const GArray *conflicts)
{
    g_autoptr(GPtrArray) promises = g_ptr_array_new();
    GArray *all = ranges_new();
    FOR_EACH (const struct conflict, conflict, conflicts)
        for (guint i = 0; conflict->with && i < conflict->with->len; i++)
            if (((const struct promise *)conflict->with->pdata[i])->terms.kind != KIND_OUTAGE)
                g_ptr_array_add(promises, conflict->with->pdata[i]);
    promises_drop_repeats(promises);
    g_ptr_array_sort(promises, by_holder);
    for (guint i = 0; i < promises->len;) {
        const struct holder *holder = ((const struct promise *)promises->pdata[i])->holder;
        g_autoptr(GArray) leased = ranges_new();
        g_autoptr(GArray) reserved = ranges_new();
        for (; i < promises->len; i++) {
            const struct promise *promise = promises->pdata[i];
            if (promise->holder != holder)
                break;
            g_autoptr(GArray) curve = slots_on_down_nodes(calendar, promise);
            budget_spend(calendar->budget, WORK_A_SPAN * (int64_t)curve->len);
            FOR_EACH (struct range, run, curve)
                run->each *= calendar_slot(calendar, &promise->terms).cores;
            g_array_append_vals(promise->terms.kind == KIND_LEASE ? leased : reserved, curve->data,
                                curve->len);
        }
        ranges_tidy(leased);
        ranges_tidy(reserved);
        ranges_raise(leased, reserved);
        g_array_append_vals(all, leased->data, leased->len);
    }
    ranges_tidy(all);
    return all;
}

static int64_t peak_during(const GArray *curve, const struct conflict *conflict)
{
    g_autoptr(GArray) during = ranges_between(curve, conflict->start, conflict->end);
    int64_t peak = 0;
    FOR_EACH (const struct range, run, during)
        peak = MAX(peak, run->each);
    return peak;
}

GArray *conflicts_find(const struct calendar *calendar, int64_t start, int64_t end)
{
    g_autoptr(GArray) found = conflicts_new();
    g_autoptr(GPtrArray) suspects = placement_suspects(calendar);
    struct witness witness;
    witness_init(&witness, calendar);
    FOR_EACH_RESOURCE (resource)
        if (calendar_limits(calendar, calendar->node, resource))
            add_oversubscribed(found, &calendar->counters[resource], resource, start, end);
    for (guint i = 0; i < suspects->len; i++)
        add_suspect(found, &witness, suspects->pdata[i], start, end);
    g_array_sort(found, sorted_by_first_member);

    GArray *conflicts = conflicts_new();
    FOR_EACH (struct conflict, conflict, found) {
        struct conflict *last =
            conflicts->len ? &g_array_index(conflicts, struct conflict, conflicts->len - 1) : NULL;
        if (last && conflict->start <= last->end) {
            absorb(calendar, last, conflict);
        } else {
            g_array_append_val(conflicts, *conflict);
            conflict->with = NULL;
        }
    }
    g_autoptr(GArray) down = NULL;
    FOR_EACH (struct conflict, conflict, conflicts) {
        if (!conflict->with)
            continue;
        promises_drop_repeats(conflict->with);
        conflict->short_by = MAX(conflict->short_by, worst_overlap(&witness, conflict));
        if (calendar_has(calendar, GROUP_PARTIAL)) {
            down = down ? down : cores_on_down_nodes(calendar, conflicts);
            conflict->short_by = MAX(conflict->short_by, peak_during(down, conflict));
        }
    }
    witness_clear(&witness);
    return conflicts;
}

GPtrArray *conflict_promises(const struct calendar *calendar, const struct conflict *conflict)
{
    if (conflict->with)
        return g_ptr_array_ref(conflict->with);
    GPtrArray *during = calendar_during(calendar, conflict->start, conflict->end);
    for (guint i = calendar_has(calendar, GROUP_FIRST_AVAILABLE) ? during->len : 0; i-- > 0;) {
        const struct terms *terms = &((const struct promise *)during->pdata[i])->terms;
        if (terms_first_available(terms) && arrivals_held(terms, conflict->end - 1) == 0)
            g_ptr_array_remove_index(during, i);
    }
    return during;
}

bool conflict_involves(const struct calendar *calendar, const struct conflict *conflict,
                       const struct promise *promise)
{
    g_autoptr(GPtrArray) concerned = conflict_promises(calendar, conflict);
    for (guint i = 0; i < concerned->len; i++)
        if (calendar_principal(calendar, concerned->pdata[i]) == promise)
            return true;
    return false;
}
