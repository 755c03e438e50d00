#include "place/core_ids.h"

#include "model/placement.h"

struct binder {
    const struct promise *promise;
    GArray *wanted; /* cores, on each node */
    GArray *ids;
};

/* Gives the binder the lowest of `offered` on each node, until it has what it needs there. With
 * `others`, it is those that `offered` lacks. */
static void bind_from(struct binder *binder, const GArray *offered, bool others, int64_t cores)
{
    if (ranges_total(binder->ids) == ranges_total(binder->wanted))
        return;
    g_autoptr(GArray) bound = ranges_new();
    FOR_EACH (struct range, range, binder->wanted) {
        for (int64_t node = range->first; node < range->stop; node++) {
            g_autoptr(GArray) have = ranges_between(binder->ids, node * cores, (node + 1) * cores);
            g_autoptr(GArray) here = ranges_between(offered, node * cores, (node + 1) * cores);
            g_autoptr(GArray) rest = ranges_of(node * cores, (node + 1) * cores, 1);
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

static void clear_binder(void *binder)
{
    g_array_unref(((struct binder *)binder)->wanted);
    g_array_unref(((struct binder *)binder)->ids);
}

static GArray *binders_now(const struct calendar *calendar)
{
    GArray *binders = g_array_new(FALSE, FALSE, sizeof(struct binder));
    g_array_set_clear_func(binders, clear_binder);
    g_autoptr(GPtrArray) running = g_ptr_array_new();
    time_index_during(&calendar->time_index, calendar->now, calendar->now + 1, running);
    g_ptr_array_sort(running, promise_compare);
    for (guint i = 0; i < running->len; i++) {
        const struct promise *promise = running->pdata[i];
        if (!terms_partial(&promise->terms))
            continue;
        struct binder binder = {promise, terms_nodes_at(&promise->terms, calendar->now),
                                ranges_new()};
        FOR_EACH (struct range, range, binder.wanted)
            range->each *= promise->terms.details->slot.cores;
        g_array_append_val(binders, binder);
    }
    return binders;
}

/* The cores of the holder's promises of this kind. */
static GArray *bound_to(const GArray *binders, const struct holder *holder, enum kind kind)
{
    GArray *ids = ranges_new();
    FOR_EACH (const struct binder, binder, binders)
        if (binder->promise->holder == holder && binder->promise->terms.kind == kind)
            g_array_append_vals(ids, binder->ids->data, binder->ids->len);
    ranges_tidy(ids);
    return ids;
}

/* The cores of all that may share a node with this binder. */
static GArray *bound_near(const GArray *binders, const struct binder *own)
{
    GArray *ids = ranges_new();
    struct range extent = ranges_hull(own->wanted);
    FOR_EACH (const struct binder, binder, binders) {
        struct range other = ranges_hull(binder->wanted);
        if (other.first < extent.stop && extent.first < other.stop)
            g_array_append_vals(ids, binder->ids->data, binder->ids->len);
    }
    ranges_tidy(ids);
    return ids;
}

/* Whether the IDs are just so many on each node as are wanted. */
static bool are_wanted(const GArray *ids, const GArray *wanted, int64_t cores)
{
    guint next = 0;
    FOR_EACH (const struct range, range, wanted) {
        for (int64_t node = range->first; node < range->stop; node++) {
            int64_t count = 0;
            for (int64_t core = node * cores; core < (node + 1) * cores;) {
                struct range run = ranges_next(ids, &next, core);
                run.stop = MIN(run.stop, (node + 1) * cores);
                count += (run.stop - core) * run.each;
                core = run.stop;
            }
            if (count != range->each)
                return false;
        }
    }
    return ranges_total(ids) == ranges_total(wanted);
}

static void keep_old(struct binder *binder, int64_t cores)
{
    const GArray *old = terms_details(&binder->promise->terms)->core_ids;
    if (old && binder->ids->len == 0 && are_wanted(old, binder->wanted, cores))
        g_array_append_vals(binder->ids, old->data, old->len);
    else if (old)
        bind_from(binder, old, false, cores);
}

/* From what the binder's holder has of the other kind, and not already of this one. */
static void bind_within_holder(struct binder *binder, const GArray *binders, int64_t cores)
{
    const struct promise *promise = binder->promise;
    if (promise->holder->leases == 0 || promise->holder->leases == promise->holder->promises)
        return;
    enum kind kind = promise->terms.kind;
    g_autoptr(GArray) offered =
        bound_to(binders, promise->holder, kind == KIND_LEASE ? KIND_RESERVATION : KIND_LEASE);
    g_autoptr(GArray) used = bound_to(binders, promise->holder, kind);
    ranges_drop(offered, used);
    const GArray *old = terms_details(&promise->terms)->core_ids;
    if (old) {
        g_autoptr(GArray) both = g_array_copy(offered);
        ranges_keep(both, old);
        bind_from(binder, both, false, cores);
    }
    bind_from(binder, offered, false, cores);
}

static bool is_short(const struct binder *binder)
{
    return ranges_total(binder->ids) < ranges_total(binder->wanted);
}

static void clear_binding(void *binding)
{
    g_array_unref(((struct binding *)binding)->core_ids);
}

static GArray *changes_among(const GArray *binders)
{
    GArray *changes = g_array_new(FALSE, FALSE, sizeof(struct binding));
    g_array_set_clear_func(changes, clear_binding);
    FOR_EACH (const struct binder, binder, binders)
        if (!ranges_equal(binder->ids, terms_details(&binder->promise->terms)->core_ids))
            g_array_append_vals(changes,
                                &(struct binding){binder->promise, g_array_ref(binder->ids)}, 1);
    return changes;
}

static GArray *bind_all(const struct calendar *calendar)
{
    int64_t cores = calendar->node.cores;
    g_autoptr(GArray) binders = binders_now(calendar);
    FOR_EACH (struct binder, binder, binders)
        if (binder->promise->terms.kind == KIND_LEASE)
            keep_old(binder, cores);
    FOR_EACH (struct binder, binder, binders) {
        if (binder->promise->terms.kind != KIND_LEASE) {
            bind_within_holder(binder, binders, cores);
            keep_old(binder, cores);
        }
    }
    FOR_EACH (struct binder, binder, binders) {
        if (!is_short(binder))
            continue;
        bind_within_holder(binder, binders, cores);
        g_autoptr(GArray) taken = bound_near(binders, binder);
        bind_from(binder, taken, true, cores);
    }
    return changes_among(binders);
}

GArray *cores_bind(struct calendar *calendar)
{
    GArray *changes = calendar->cores_bound ? NULL : bind_all(calendar);
    calendar->cores_bound = !changes || changes->len == 0;
    return changes;
}
