#include "place/witness.h"

enum {
    WORK_AN_ALLOCATION = 4
};

void witness_init(struct witness *witness, const struct calendar *calendar)
{
    *witness = (struct witness){
        .calendar = calendar,
        .placements = g_hash_table_new_full(NULL, NULL, NULL, array_unref),
        .unplaced = g_array_new(FALSE, FALSE, sizeof(struct unplaced)),
    };
}

static void copy_placement(void *promise, void *placement, void *placements)
{
    g_hash_table_insert(placements, promise, g_array_copy(placement));
}

void witness_copy(struct witness *copy, const struct witness *witness)
{
    witness_init(copy, witness->calendar);
    copy->subject = witness->subject;
    copy->replaced = witness->replaced;
    g_hash_table_foreach(witness->placements, copy_placement, copy->placements);
    g_array_append_vals(copy->unplaced, witness->unplaced->data, witness->unplaced->len);
}

void witness_clear(struct witness *witness)
{
    g_hash_table_unref(witness->placements);
    g_array_unref(witness->unplaced);
}

GArray *witness_edit(struct witness *witness, const struct promise *promise)
{
    GArray *placement = g_hash_table_lookup(witness->placements, promise);
    if (placement)
        return placement;
    GArray *stored = terms_details(&promise->terms)->placement;
    placement = stored && promise != witness->subject ? g_array_copy(stored) : placement_new();
    if (promise->terms.kind == KIND_LEASE)
        FOR_EACH (struct piece, piece, placement)
            piece->end = promise->held_until;
    g_hash_table_insert(witness->placements, (void *)promise, placement);
    return placement;
}

static bool is_between_spans(const struct terms *terms, int64_t start, int64_t end)
{
    const GArray *spans = terms_intermittent(terms) ? terms_spans(terms) : NULL;
    guint next = spans ? spans_after(spans, start) : 0;
    return spans && (next == spans->len || g_array_index(spans, struct span, next).start >= end);
}

void witness_allocations_of(const struct witness *witness, const struct promise *promise,
                            int64_t start, int64_t end, GArray *allocations)
{
    if (is_between_spans(&promise->terms, start, end))
        return;
    const GArray *placement = g_hash_table_lookup(witness->placements, promise);
    if (!placement && promise != witness->subject)
        placement = terms_details(&promise->terms)->placement;
    if (!placement)
        return;
    guint first = placement_after(placement, &promise->terms, start);
    guint stop = first;
    while (stop < placement->len && g_array_index(placement, struct piece, stop).start < end)
        stop++;
    if (stop == first)
        return;
    guint count = allocations->len;
    g_array_set_size(allocations, count + stop - first);
    for (guint i = first; i < stop; i++) {
        const struct piece *piece = &g_array_index(placement, struct piece, i);
        int64_t until = promise->terms.kind == KIND_LEASE ? promise->held_until : piece->end;
        g_array_index(allocations, struct allocation, count) =
            (struct allocation){promise, {piece->start, until, piece->nodes}};
        count += until > start && !piece_is_empty(piece);
    }
    if (count < allocations->len)
        g_array_set_size(allocations, count);
}

GArray *witness_allocations(const struct witness *witness, int64_t start, int64_t end)
{
    g_autoptr(GPtrArray) promises = g_ptr_array_new();
    time_index_during(&witness->calendar->time_index, start, end, promises);
    GArray *allocations =
        g_array_sized_new(FALSE, FALSE, sizeof(struct allocation), 2 * promises->len);
    if (witness->subject)
        witness_allocations_of(witness, witness->subject, start, end, allocations);
    for (guint i = 0; i < promises->len; i++)
        if (promises->pdata[i] != witness->replaced)
            witness_allocations_of(witness, promises->pdata[i], start, end, allocations);
    budget_spend(witness->calendar->budget, WORK_AN_ALLOCATION * (int64_t)allocations->len);
    return allocations;
}

static int in_witness_order(const void *first, const void *second, void *subject)
{
    const struct allocation *a = first;
    const struct allocation *b = second;
    const int64_t keys[][2] = {
        {a->promise != subject, b->promise != subject},
        {a->promise->held_until, b->promise->held_until},
        {a->promise->terms.serial, b->promise->terms.serial},
        {a->piece.start, b->piece.start},
        {a->piece.end, b->piece.end},
        {a->piece.nodes.first, b->piece.nodes.first},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(keys); i++)
        if (keys[i][0] != keys[i][1])
            return keys[i][0] < keys[i][1] ? -1 : 1;
    return 0;
}

void witness_find(const struct witness *witness, struct piece where, GArray *allocations)
{
    guint kept = allocations->len;
    occupancy_find(witness->calendar->occupancy, where, allocations);
    guint stored = allocations->len;
    GHashTableIter next;
    void *promise = NULL;
    g_hash_table_iter_init(&next, witness->placements);
    while (g_hash_table_iter_next(&next, &promise, NULL))
        witness_allocations_of(witness, promise, where.start, where.end, allocations);
    budget_spend(witness->calendar->budget,
                 WORK_AN_ALLOCATION *
                     (int64_t)(allocations->len - kept + g_hash_table_size(witness->placements)));
    for (guint i = kept; i < allocations->len; i++) {
        struct allocation found = g_array_index(allocations, struct allocation, i);
        __builtin_prefetch(found.promise->terms.details);
        if (found.promise != witness->replaced && found.piece.nodes.first < where.nodes.stop &&
            where.nodes.first < found.piece.nodes.stop &&
            (i >= stored || !g_hash_table_contains(witness->placements, found.promise)))
            g_array_index(allocations, struct allocation, kept++) = found;
    }
    g_array_set_size(allocations, kept);
}

GArray *witness_allocations_on(const struct witness *witness, struct piece where)
{
    GArray *allocations = g_array_new(FALSE, FALSE, sizeof(struct allocation));
    witness_find(witness, where, allocations);
    g_array_sort_with_data(allocations, in_witness_order, (void *)witness->subject);
    return allocations;
}

void witness_lift(struct witness *witness, const struct allocation *allocation, const GArray *nodes,
                  bool wanted)
{
    const struct piece *piece = &allocation->piece;
    placement_remove(witness_edit(witness, allocation->promise), piece->start, piece->end, nodes);
    if (wanted)
        witness_add_unplaced(witness, allocation->promise, piece->start, piece->end,
                             ranges_total(nodes));
}

void witness_add_unplaced(struct witness *witness, const struct promise *promise, int64_t start,
                          int64_t end, int64_t slots)
{
    struct unplaced unplaced = {promise, MAX(start, witness->calendar->now), end, slots};
    if (slots > 0 && unplaced.start < end)
        g_array_append_val(witness->unplaced, unplaced);
}

const GArray *promise_pin(const struct promise *promise)
{
    const GArray *on = terms_details(&promise->terms)->where.on;
    return on ? on : terms_details(&promise->terms)->where.within;
}

GArray *promise_allowed_nodes(const struct calendar *calendar, const struct promise *promise)
{
    GArray *nodes = g_array_copy(calendar->nodes);
    if (promise_pin(promise))
        ranges_keep(nodes, promise_pin(promise));
    return nodes;
}

bool promise_flexible(const struct promise *promise)
{
    const struct terms *terms = &promise->terms;
    return !terms_details(terms)->where.per_node &&
           (terms->kind == KIND_OUTAGE || terms_details(terms)->where.flexible);
}

bool allocation_movable(const struct allocation *allocation, int64_t now)
{
    return !terms_details(&allocation->promise->terms)->where.per_node &&
           (allocation->piece.start > now || promise_flexible(allocation->promise) ||
            promise_unannounced(allocation->promise));
}

bool allocation_yields(const struct allocation *allocation, int64_t now)
{
    const struct promise *promise = allocation->promise;
    return promise->terms.kind == KIND_RESERVATION && promise->holder->leases > 0 &&
           allocation->piece.start <= now && !terms_details(&promise->terms)->where.per_node;
}

/* Whether no promise of the other kind has the same holder. The subject isn't among its holder's.
 */
static bool is_alone(const struct witness *witness, const struct promise *promise)
{
    const struct holder *holder = promise->holder;
    const struct promise *subject = witness->subject;
    bool leased = promise->terms.kind == KIND_LEASE;
    if (subject && subject->holder == holder && (subject->terms.kind == KIND_LEASE) != leased)
        return false;
    return holder->leases == (leased ? holder->promises : 0);
}

struct node_use witness_use(const struct witness *witness, const struct promise *promise,
                            int64_t start, int64_t end, int64_t slots)
{
    enum kind kind = promise->terms.kind;
    return (struct node_use){start,
                             end,
                             kind == KIND_OUTAGE || is_alone(witness, promise) ? NULL
                                                                               : promise->holder,
                             kind,
                             calendar_slot(witness->calendar, &promise->terms),
                             slots};
}

void promises_drop_repeats(GPtrArray *promises)
{
    guint kept = 0;
    g_ptr_array_sort(promises, promise_compare);
    for (guint i = 0; i < promises->len; i++)
        if (kept == 0 || promises->pdata[kept - 1] != promises->pdata[i])
            promises->pdata[kept++] = promises->pdata[i];
    g_ptr_array_set_size(promises, (int)kept);
}
