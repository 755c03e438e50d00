#include "place/initial.h"

#include "base/sorted.h"

/* One span of a promise, and the nodes that it got. */
struct placed_span {
    struct span span;
    const struct promise *promise;
    GArray *nodes;
};

/* What a holder of both leases and reservations has at the sweep's instant. */
struct holder_nodes {
    GArray *of_kind[2];
    GPtrArray *reservations; /* struct placed_span */
};

struct initial_sweep {
    GArray *free;
    GHashTable *holders; /* struct holder_nodes */
};

static void free_holder_nodes(void *pointer)
{
    struct holder_nodes *nodes = pointer;
    g_array_unref(nodes->of_kind[KIND_LEASE]);
    g_array_unref(nodes->of_kind[KIND_RESERVATION]);
    g_ptr_array_unref(nodes->reservations);
    g_free(nodes);
}

/* NULL where nothing can offset the promise. */
static struct holder_nodes *nodes_of_holder(struct initial_sweep *sweep,
                                            const struct promise *promise)
{
    const struct holder *holder = promise->holder;
    if (promise->terms.kind == KIND_OUTAGE || holder->leases == 0 ||
        holder->leases == holder->promises)
        return NULL;
    struct holder_nodes *nodes = g_hash_table_lookup(sweep->holders, holder);
    if (!nodes) {
        nodes = g_new(struct holder_nodes, 1);
        *nodes = (struct holder_nodes){{ranges_new(), ranges_new()}, g_ptr_array_new()};
        g_hash_table_insert(sweep->holders, (void *)holder, nodes);
    }
    return nodes;
}

static int by_end(const void *first, const void *second)
{
    return sorted_by_first_member(&(*(struct placed_span *const *)first)->span.end,
                                  &(*(struct placed_span *const *)second)->span.end);
}

/* A lease goes first to the reservations that outlast it, and then to those that last longest. */
static void take_from_holder(struct placed_span *held, const struct holder_nodes *own)
{
    enum kind kind = held->promise->terms.kind;
    g_autoptr(GArray) lasting = ranges_new();
    for (guint i = 0; kind == KIND_LEASE && i < own->reservations->len; i++) {
        const struct placed_span *reservation = own->reservations->pdata[i];
        if (reservation->span.end >= held->span.end)
            g_array_append_vals(lasting, reservation->nodes->data, reservation->nodes->len);
    }
    ranges_tidy(lasting);
    g_autoptr(GArray) others = g_array_copy(own->of_kind[!kind]);
    ranges_drop(others, own->of_kind[kind]);
    ranges_keep(lasting, others);
    ranges_fill(held->nodes, lasting, held->span.count);
    if (kind == KIND_LEASE && ranges_total(held->nodes) < held->span.count) {
        g_ptr_array_sort(own->reservations, by_end);
        for (guint i = own->reservations->len;
             i-- > 0 && ranges_total(held->nodes) < held->span.count;) {
            g_autoptr(GArray) idle =
                g_array_copy(((struct placed_span *)own->reservations->pdata[i])->nodes);
            ranges_keep(idle, others);
            ranges_fill(held->nodes, idle, held->span.count);
        }
    }
    ranges_fill(held->nodes, others, held->span.count);
}

/* These two touch only the runs that change, where those of base/ranges.h would copy them all. */
static void take_lowest(GArray *free_nodes, GArray *nodes, int64_t count)
{
    guint emptied = 0;
    FOR_EACH (struct range, run, free_nodes) {
        if (count == 0)
            break;
        struct range taken = {run->first, MIN(run->stop, run->first + count), 1};
        g_array_append_val(nodes, taken);
        count -= taken.stop - taken.first;
        run->first = taken.stop;
        emptied += run->first == run->stop;
    }
    g_array_remove_range(free_nodes, 0, emptied);
    ranges_tidy(nodes);
}

static void give_back(GArray *free_nodes, struct range run)
{
    guint first = FIRST_FROM(struct range, stop, free_nodes, run.first);
    guint stop = FIRST_ABOVE(struct range, first, free_nodes, run.stop);
    if (first < stop) {
        run.first = MIN(run.first, g_array_index(free_nodes, struct range, first).first);
        run.stop = MAX(run.stop, g_array_index(free_nodes, struct range, stop - 1).stop);
        g_array_remove_range(free_nodes, first, stop - first);
    }
    g_array_insert_val(free_nodes, first, run);
}

static void start_span(struct initial_sweep *sweep, struct placed_span *held)
{
    struct holder_nodes *own = nodes_of_holder(sweep, held->promise);
    if (own)
        take_from_holder(held, own);
    take_lowest(sweep->free, held->nodes, held->span.count - ranges_total(held->nodes));
    if (own)
        ranges_add(own->of_kind[held->promise->terms.kind], held->nodes);
    if (own && held->promise->terms.kind == KIND_RESERVATION)
        g_ptr_array_add(own->reservations, held);
}

static void end_span(struct initial_sweep *sweep, struct placed_span *held)
{
    struct holder_nodes *own = nodes_of_holder(sweep, held->promise);
    enum kind kind = held->promise->terms.kind;
    g_autoptr(GArray) freed = g_array_copy(held->nodes);
    if (own) {
        ranges_drop(own->of_kind[kind], freed);
        ranges_drop(freed, own->of_kind[!kind]);
    }
    if (own && kind == KIND_RESERVATION)
        g_ptr_array_remove_fast(own->reservations, held);
    FOR_EACH (struct range, run, freed)
        give_back(sweep->free, *run);
}

static void clear_placed_span(void *held)
{
    g_array_unref(((struct placed_span *)held)->nodes);
}

/* What is running can't be moved later, so the order of booking must not decide which lease lies in
 * which reservation. Reservations are there for the leases to choose, and the longest choose first.
 */
static int in_sweep_order(const void *first, const void *second)
{
    const struct placed_span *a = first;
    const struct placed_span *b = second;
    const int64_t keys[][2] = {
        {a->span.start, b->span.start},
        {a->promise->terms.kind == KIND_LEASE, b->promise->terms.kind == KIND_LEASE},
        {b->span.end, a->span.end},
        {b->span.count, a->span.count},
        {a->promise->terms.kind, b->promise->terms.kind},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(keys); i++)
        if (keys[i][0] != keys[i][1])
            return compare_numbers(keys[i][0], keys[i][1]);
    return g_strcmp0(a->promise->project, b->promise->project);
}

static void sweep_spans(const struct calendar *calendar, GArray *spans)
{
    g_array_sort(spans, in_sweep_order);
    g_autoptr(GPtrArray) ending = g_ptr_array_sized_new(spans->len);
    FOR_EACH (struct placed_span, held, spans)
        g_ptr_array_add(ending, held);
    g_ptr_array_sort(ending, by_end);
    g_autoptr(GArray) free_nodes = g_array_copy(calendar->nodes);
    g_autoptr(GHashTable) holders = g_hash_table_new_full(NULL, NULL, NULL, free_holder_nodes);
    struct initial_sweep sweep = {free_nodes, holders};
    guint ended = 0;
    FOR_EACH (struct placed_span, held, spans) {
        while (((struct placed_span *)ending->pdata[ended])->span.end <= held->span.start)
            end_span(&sweep, ending->pdata[ended++]);
        start_span(&sweep, held);
    }
}

void place_initially(const struct calendar *calendar, struct placement_result *result)
{
    struct witness witness;
    witness_init(&witness, calendar);
    g_autoptr(GPtrArray) promises = calendar_all(calendar);
    g_ptr_array_sort(promises, promise_compare_starts);
    g_autoptr(GArray) spans = g_array_new(FALSE, FALSE, sizeof(struct placed_span));
    g_array_set_clear_func(spans, clear_placed_span);
    for (guint i = 0; i < promises->len; i++) {
        const struct promise *promise = promises->pdata[i];
        g_autoptr(GArray) own = calendar_spans(calendar, &promise->terms);
        witness_edit(&witness, promise);
        FOR_EACH (struct span, span, own)
            g_array_append_vals(spans, &(struct placed_span){*span, promise, ranges_new()}, 1);
    }
    budget_spend(calendar->budget, WORK_A_SPAN * (int64_t)spans->len);
    sweep_spans(calendar, spans);
    FOR_EACH (struct placed_span, held, spans)
        placement_add(witness_edit(&witness, held->promise), held->span.start, held->span.end,
                      held->nodes);
    FOR_EACH (struct placed_span, held, spans)
        if (ranges_total(held->nodes) < held->span.count)
            g_hash_table_remove(witness.placements, held->promise);
    placement_result_from(&witness, result);
    g_array_sort(result->moves, promise_compare_starts);
    witness_clear(&witness);
}
