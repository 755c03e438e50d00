#include "count/unbound.h"

#include "base/sorted.h"
#include "model/placement.h"

enum {
    MOST_FREED = 100000 /* runs, after which it is better to look at everything */
};

struct next_look {
    int64_t time;
    const struct promise *promise;
};

void unbound_clear(struct unbound *unbound)
{
    g_clear_pointer(&unbound->queue, g_sequence_free);
    g_clear_pointer(&unbound->entries, g_hash_table_unref);
    g_clear_pointer(&unbound->freed, g_array_unref);
}

static int soonest_first(const void *first, const void *second, void *unused G_GNUC_UNUSED)
{
    return sorted_by_first_member(first, second);
}

static void enqueue(void *promise, void *unused G_GNUC_UNUSED, void *context)
{
    struct unbound *unbound = context;
    struct next_look *look = g_new(struct next_look, 1);
    *look = (struct next_look){((struct promise *)promise)->terms.start, promise};
    g_hash_table_insert(unbound->entries, promise,
                        g_sequence_insert_sorted(unbound->queue, look, soonest_first, NULL));
}

void unbound_note(struct unbound *unbound, const struct promise *promise, int sign)
{
    const GArray *ids = promise->terms.details->core_ids;
    if (!unbound->queue)
        return;
    if (sign > 0) {
        enqueue((void *)promise, NULL, unbound);
        return;
    }
    g_sequence_remove(g_hash_table_lookup(unbound->entries, promise));
    g_hash_table_remove(unbound->entries, promise);
    if (ids)
        g_array_append_vals(unbound->freed, ids->data, ids->len);
    if (unbound->freed->len > MOST_FREED)
        unbound_clear(unbound);
}

/* The first instant after `now` at which its nodes may differ. A lease's never do. */
static int64_t next_edge(const struct terms *terms, int64_t now)
{
    const GArray *placement = terms->details->placement;
    int64_t edge = NEVER;
    if (!placement || terms->kind == KIND_LEASE)
        return edge;
    for (guint i = placement_after(placement, terms, now); i < placement->len; i++) {
        const struct piece *piece = &g_array_index(placement, struct piece, i);
        if (piece->start > now)
            return MIN(edge, piece->start);
        edge = piece->end > now ? MIN(edge, piece->end) : edge;
    }
    return edge;
}

GArray *unbound_take(struct unbound *unbound, GHashTable *partial, int64_t now, GPtrArray *due)
{
    if (!unbound->queue || now < unbound->taken_at) {
        unbound_clear(unbound);
        *unbound =
            (struct unbound){g_sequence_new(g_free), g_hash_table_new(NULL, NULL), ranges_new(), 0};
        g_hash_table_foreach(partial, enqueue, unbound);
    }
    unbound->taken_at = now;
    while (!g_sequence_is_empty(unbound->queue)) {
        GSequenceIter *first = g_sequence_get_begin_iter(unbound->queue);
        struct next_look *look = g_sequence_get(first);
        if (look->time > now)
            break;
        g_ptr_array_add(due, (void *)look->promise);
        look->time = next_edge(&look->promise->terms, now);
        g_sequence_sort_changed(first, soonest_first, NULL);
    }
    GArray *freed = unbound->freed;
    unbound->freed = ranges_new();
    ranges_tidy(freed);
    return freed;
}
