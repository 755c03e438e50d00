#include "place/core_ids.h"

#include <stdlib.h>

#include "base/sorted.h"
#include "place/witness.h"

struct binder {
    const struct promise *promise;
    enum resource resource;
    /* Each only as far as it is on the nodes that are being bound: */
    GArray *wanted; /* so many on each node */
    GArray *old;    /* the IDs that it had */
    GArray *ids;
    const GPtrArray *loans; /* oldest first */
};

/* Gives the binder the lowest of `offered` on each node, until it has what it needs there. With
 * `others`, it is those that `offered` lacks. */
static void bind_from(struct binder *binder, const GArray *offered, bool others, int64_t a_node)
{
    if (ranges_total(binder->ids) == ranges_total(binder->wanted))
        return;
    g_autoptr(GArray) bound = ranges_new();
    FOR_EACH (struct range, range, binder->wanted) {
        for (int64_t node = range->first; node < range->stop; node++) {
            g_autoptr(GArray) have =
                ranges_between(binder->ids, node * a_node, (node + 1) * a_node);
            g_autoptr(GArray) here = ranges_between(offered, node * a_node, (node + 1) * a_node);
            g_autoptr(GArray) rest = ranges_of(node * a_node, (node + 1) * a_node, 1);
            ranges_drop(rest, here);
            ranges_level(here, 1);
            ranges_fill(have, others ? rest : here, range->each);
            FOR_EACH (struct range, run, have)
                ranges_append(bound, run->first, run->stop, 1);
        }
    }
    g_array_unref(binder->ids);
    binder->ids = g_steal_pointer(&bound);
}

static int64_t total_after(const struct binder *binder, const GArray *offered, bool others,
                           int64_t a_node)
{
    struct binder trial = *binder;
    trial.ids = g_array_copy(binder->ids);
    bind_from(&trial, offered, others, a_node);
    g_autoptr(GArray) ids = trial.ids;
    return ranges_total(ids);
}

static bool is_near(const struct binder *binder, const GArray *ids, int64_t a_node)
{
    FOR_EACH (const struct range, run, ids) {
        g_autoptr(GArray) shared =
            ranges_between(binder->wanted, run->first / a_node, units_for(run->stop, a_node));
        if (shared->len > 0)
            return true;
    }
    return false;
}

/* As bind_from(), but it leaves each loan its IDs if it can do as well without them. */
static void bind_around_loans(struct binder *binder, const GArray *offered, bool others,
                              int64_t a_node)
{
    g_autoptr(GArray) chosen = NULL;
    int64_t most = binder->loans->len > 0 ? total_after(binder, offered, others, a_node) : 0;
    for (guint i = 0; most > ranges_total(binder->ids) && i < binder->loans->len; i++) {
        const struct promise *loan = binder->loans->pdata[i];
        const GArray *lent = details_ids(terms_details(&loan->terms), binder->resource);
        if (!is_near(binder, lent, a_node))
            continue;
        g_autoptr(GArray) trial = g_array_copy(chosen ? chosen : (GArray *)offered);
        (others ? ranges_add : ranges_drop)(trial, lent);
        if (total_after(binder, trial, others, a_node) == most)
            details_set_array(&chosen, g_steal_pointer(&trial));
    }
    bind_from(binder, chosen ? chosen : offered, others, a_node);
}

static void clear_binder(void *binder)
{
    g_array_unref(((struct binder *)binder)->wanted);
    g_array_unref(((struct binder *)binder)->old);
    g_array_unref(((struct binder *)binder)->ids);
}

/* Whether the IDs are just so many on each node as are wanted, for each unit there. */
static bool are_wanted(const GArray *ids, const GArray *wanted, int64_t a_unit, int64_t a_node)
{
    guint next = 0;
    FOR_EACH (const struct range, range, wanted) {
        for (int64_t node = range->first; node < range->stop; node++) {
            int64_t count = 0;
            for (int64_t id = node * a_node; id < (node + 1) * a_node;) {
                struct range run = ranges_next(ids, &next, id);
                run.stop = MIN(run.stop, (node + 1) * a_node);
                count += (run.stop - id) * run.each;
                id = run.stop;
            }
            if (count != range->each * a_unit)
                return false;
        }
    }
    return ranges_total(ids) == ranges_total(wanted) * a_unit;
}

/* Whether it is a lease that has the right IDs for its slots on these nodes. */
static bool is_bound(const struct calendar *calendar, const struct terms *terms, const GArray *held)
{
    const enum resource numbered[] = {RESOURCE_CORES, RESOURCE_GPUS};
    for (size_t i = 0; terms->kind == KIND_LEASE && i < G_N_ELEMENTS(numbered); i++) {
        const GArray *ids = details_ids(terms->details, numbered[i]);
        int64_t a_slot = shape_amount(terms->details->slot, numbered[i]);
        if (ids ? !are_wanted(ids, held, a_slot, shape_amount(calendar->node, numbered[i]))
                : a_slot > 0)
            return false;
    }
    return terms->kind == KIND_LEASE;
}

/* The set of the nodes that are to be bound anew: where IDs were freed, and where those that are
 * due are or were. Of those, it leaves only the ones whose IDs may change. */
static GArray *nodes_to_bind(const struct calendar *calendar, GPtrArray *due, GArray *freed)
{
    int64_t cores = calendar->node.cores;
    GArray *nodes = ranges_new();
    guint kept = 0;
    for (guint i = 0; i < due->len; i++) {
        const struct terms *terms = &((const struct promise *)due->pdata[i])->terms;
        g_autoptr(GArray) held = terms_nodes_at(terms, calendar->now);
        g_array_append_vals(nodes, held->data, held->len);
        if (is_bound(calendar, terms, held))
            continue;
        due->pdata[kept++] = due->pdata[i];
        FOR_EACH (const struct range, run, terms->details->core_ids)
            g_array_append_vals(freed, run, 1);
    }
    g_ptr_array_set_size(due, (int)kept);
    FOR_EACH (struct range, run, freed)
        g_array_append_vals(nodes,
                            &(struct range){run->first / cores, units_for(run->stop, cores), 1}, 1);
    ranges_tidy(nodes);
    ranges_level(nodes, 1);
    return nodes;
}

static bool has_all(const struct terms *terms, enum resource resource)
{
    const GArray *ids = details_ids(terms->details, resource);
    return (ids ? ranges_total(ids) : 0) ==
           terms->count * shape_amount(terms->details->slot, resource);
}

/* A lease that has all its IDs keeps them, whatever happens beside it. */
static bool may_change(const struct terms *terms)
{
    return terms_partial(terms) && (terms->kind != KIND_LEASE || !has_all(terms, RESOURCE_CORES) ||
                                    !has_all(terms, RESOURCE_GPUS));
}

/* What is on those nodes now, as struct allocation. */
static GArray *running_on(const struct calendar *calendar, const GArray *nodes)
{
    GArray *allocations = g_array_new(FALSE, FALSE, sizeof(struct allocation));
    FOR_EACH (const struct range, range, nodes)
        occupancy_find(calendar->occupancy,
                       (struct piece){calendar->now, calendar->now + 1, *range}, allocations);
    return allocations;
}

/* Adds those on the nodes whose IDs may change, and leaves each there once, oldest first. */
static void add_neighbours(const struct calendar *calendar, const GArray *nodes,
                           GPtrArray *promises)
{
    g_autoptr(GArray) allocations = running_on(calendar, nodes);
    FOR_EACH (struct allocation, allocation, allocations)
        if (may_change(&allocation->promise->terms))
            g_ptr_array_add(promises, (void *)allocation->promise);
    promises_drop_repeats(promises);
}

/* As ranges_keep(), but quick for a few runs within one of a long set. */
static void keep_within(GArray *ranges, const GArray *set)
{
    struct range hull = ranges_hull(ranges);
    guint index = FIRST_ABOVE(struct range, stop, set, hull.first);
    const struct range *run = index < set->len ? &g_array_index(set, struct range, index) : NULL;
    if (ranges->len > 0 && (!run || run->first > hull.first || run->stop < hull.stop))
        ranges_keep(ranges, set);
}

static GArray *binders_on(const struct calendar *calendar, const GPtrArray *promises,
                          const GArray *nodes, enum resource resource, const GPtrArray *loans)
{
    int64_t a_node = shape_amount(calendar->node, resource);
    g_autoptr(GArray) all = ranges_new();
    FOR_EACH (const struct range, range, nodes)
        ranges_append(all, range->first * a_node, range->stop * a_node, 1);
    GArray *binders = g_array_new(FALSE, FALSE, sizeof(struct binder));
    g_array_set_clear_func(binders, clear_binder);
    for (guint i = 0; i < promises->len; i++) {
        const struct promise *promise = promises->pdata[i];
        GArray *old = details_ids(promise->terms.details, resource);
        int64_t a_slot = shape_amount(promise->terms.details->slot, resource);
        if (a_slot == 0 && !old)
            continue;
        struct binder binder = {promise,
                                resource,
                                terms_nodes_at(&promise->terms, calendar->now),
                                old ? g_array_copy(old) : ranges_new(),
                                ranges_new(),
                                loans};
        keep_within(binder.wanted, nodes);
        keep_within(binder.old, all);
        if (a_slot == 0)
            g_array_set_size(binder.wanted, 0);
        FOR_EACH (struct range, range, binder.wanted)
            range->each *= a_slot;
        g_array_append_val(binders, binder);
    }
    return binders;
}

/* The IDs that are bound to those that share a node with this binder: all of them or, given a
 * holder, those of its promises of this kind. */
static GArray *bound_near(const struct calendar *calendar, const GArray *binders,
                          const struct binder *own, const struct holder *holder, enum kind kind)
{
    GArray *ids = ranges_new();
    g_autoptr(GArray) allocations = running_on(calendar, own->wanted);
    g_autoptr(GPtrArray) promises = g_ptr_array_sized_new(allocations->len);
    FOR_EACH (struct allocation, allocation, allocations)
        if (!holder ||
            (allocation->promise->holder == holder && allocation->promise->terms.kind == kind))
            g_ptr_array_add(promises, (void *)allocation->promise);
    promises_drop_repeats(promises);
    for (guint i = 0; i < promises->len; i++) {
        const struct promise *promise = promises->pdata[i];
        /* A binder begins with its promise. */
        const struct binder *binder =
            bsearch(&promise, binders->data, binders->len, sizeof *binder, promise_compare);
        const GArray *bound =
            binder ? binder->ids : details_ids(terms_details(&promise->terms), own->resource);
        if (bound)
            g_array_append_vals(ids, bound->data, bound->len);
    }
    ranges_tidy(ids);
    return ids;
}

static void keep_old(struct binder *binder, int64_t a_node)
{
    if (binder->ids->len == 0 && are_wanted(binder->old, binder->wanted, 1, a_node))
        g_array_append_vals(binder->ids, binder->old->data, binder->old->len);
    else if (binder->old->len > 0)
        bind_from(binder, binder->old, false, a_node);
}

/* From what the binder's holder has of the other kind, and not already of this one. */
static void bind_within_holder(const struct calendar *calendar, struct binder *binder,
                               const GArray *binders)
{
    int64_t a_node = shape_amount(calendar->node, binder->resource);
    const struct promise *promise = binder->promise;
    if (promise->holder->leases == 0 || promise->holder->leases == promise->holder->promises)
        return;
    enum kind kind = promise->terms.kind;
    g_autoptr(GArray) offered = bound_near(calendar, binders, binder, promise->holder,
                                           kind == KIND_LEASE ? KIND_RESERVATION : KIND_LEASE);
    g_autoptr(GArray) used = bound_near(calendar, binders, binder, promise->holder, kind);
    ranges_drop(offered, used);
    if (binder->old->len > 0) {
        g_autoptr(GArray) both = g_array_copy(offered);
        ranges_keep(both, binder->old);
        bind_from(binder, both, false, a_node);
    }
    bind_around_loans(binder, offered, false, a_node);
}

static bool is_short(const struct binder *binder)
{
    return ranges_total(binder->ids) < ranges_total(binder->wanted);
}

static void clear_binding(void *binding)
{
    FOR_EACH_RESOURCE (resource)
        details_set_array(&((struct binding *)binding)->ids[resource], NULL);
}

/* The binders are in the order of the bindings. */
static void note_changes(const GArray *binders, struct binding *binding)
{
    FOR_EACH (const struct binder, binder, binders) {
        while (binding->promise != binder->promise)
            binding++;
        if (ranges_equal(binder->ids, binder->old))
            continue;
        GArray *before = details_ids(binder->promise->terms.details, binder->resource);
        GArray *ids = binding->ids[binder->resource] = g_array_copy(before ? before : binder->ids);
        if (before) {
            ranges_drop(ids, binder->old);
            ranges_add(ids, binder->ids);
        }
    }
}

static void bind_all(const struct calendar *calendar, GArray *binders, int64_t a_node)
{
    FOR_EACH (struct binder, binder, binders)
        if (binder->promise->terms.kind == KIND_LEASE)
            keep_old(binder, a_node);
    FOR_EACH (struct binder, binder, binders) {
        if (binder->promise->terms.kind != KIND_LEASE) {
            bind_within_holder(calendar, binder, binders);
            keep_old(binder, a_node);
        }
    }
    FOR_EACH (struct binder, binder, binders) {
        if (!is_short(binder))
            continue;
        bind_within_holder(calendar, binder, binders);
        g_autoptr(GArray) taken = bound_near(calendar, binders, binder, NULL, KIND_LEASE);
        bind_around_loans(binder, taken, true, a_node);
    }
}

GArray *ids_bind(struct calendar *calendar, const struct calendar *loans)
{
    g_autoptr(GPtrArray) promises = g_ptr_array_new();
    g_autoptr(GArray) freed =
        unbound_take(&calendar->unbound, calendar->groups[GROUP_PARTIAL], calendar->now, promises);
    if (promises->len == 0 && freed->len == 0)
        return NULL;
    g_autoptr(GArray) nodes = nodes_to_bind(calendar, promises, freed);
    add_neighbours(calendar, nodes, promises);
    if (promises->len == 0)
        return NULL;
    g_autoptr(GPtrArray) lent = loans ? calendar_all(loans) : g_ptr_array_new();
    g_ptr_array_sort(lent, promise_compare);
    g_autofree struct binding *all = g_new0(struct binding, promises->len + 1);
    for (guint i = 0; i < promises->len; i++)
        all[i].promise = promises->pdata[i];
    FOR_EACH_RESOURCE (resource) {
        if (resource == RESOURCE_MEMORY || shape_amount(calendar->node, resource) == 0)
            continue;
        g_autoptr(GArray) binders = binders_on(calendar, promises, nodes, resource, lent);
        bind_all(calendar, binders, shape_amount(calendar->node, resource));
        note_changes(binders, all);
    }
    GArray *changes = g_array_new(FALSE, FALSE, sizeof(struct binding));
    g_array_set_clear_func(changes, clear_binding);
    for (guint i = 0; i < promises->len; i++)
        if (all[i].ids[RESOURCE_CORES] || all[i].ids[RESOURCE_GPUS])
            g_array_append_val(changes, all[i]);
    return changes;
}
