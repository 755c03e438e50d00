#include "place/overlaps.h"

GArray *overlaps_new(void)
{
    return g_array_new(FALSE, FALSE, sizeof(struct overlap));
}

static struct piece intersection(const struct piece *a, const struct piece *b)
{
    struct range nodes = {MAX(a->nodes.first, b->nodes.first), MIN(a->nodes.stop, b->nodes.stop),
                          1};
    return (struct piece){MAX(a->start, b->start), MIN(a->end, b->end), nodes};
}

static struct node_use use_of(const struct witness *witness, const struct allocation *allocation)
{
    const struct piece *piece = &allocation->piece;
    return witness_use(witness, allocation->promise, piece->start, piece->end, piece->nodes.each);
}

static void add_overlap(GArray *overlaps, const struct allocation *own,
                        const struct allocation *other, struct piece where)
{
    if (where.start < where.end && where.nodes.first < where.nodes.stop)
        g_array_append_vals(overlaps, &(struct overlap){*own, *other, where}, 1);
}

/* Parts of a node overlap only when it is overfull, and then with all the other parts on it. */
static void find_overfull(const struct witness *witness, const struct allocation *own,
                          struct piece where, const GArray *neighbours, GArray *overlaps)
{
    g_autoptr(GArray) uses = g_array_new(FALSE, FALSE, sizeof(struct node_use));
    FOR_EACH (const struct allocation, other, neighbours) {
        struct node_use use = use_of(witness, other);
        if (other->piece.nodes.first < where.nodes.stop &&
            where.nodes.first < other->piece.nodes.stop)
            g_array_append_val(uses, use);
    }
    struct node_use wanted = witness_use(witness, own->promise, where.start, where.end, 1);
    g_autoptr(GArray) steps = free_slots_over_time(uses, &wanted, witness->calendar->node);
    const struct calendar *calendar = witness->calendar;
    bool too_large = own->piece.nodes.each >
                     shape_slots(calendar->node, calendar_slot(calendar, &own->promise->terms));
    FOR_EACH (struct free_slots, step, steps) {
        bool overfull = step->slots < 0;
        if (overfull && step + 1 != step_stop && step[1].slots < 0)
            continue;
        where.end = step->end;
        guint before = overlaps->len;
        FOR_EACH (const struct allocation, other, overfull ? neighbours : NULL)
            if (other->promise != own->promise && terms_partial(&other->promise->terms))
                add_overlap(overlaps, own, other, intersection(&where, &other->piece));
        if (overfull && (overlaps->len == before || too_large))
            add_overlap(overlaps, own, &(struct allocation){0}, where);
        where.start = step->end;
    }
}

/* Whether they would fit even if they were all on one node at one time, which is quick to see. */
static bool fit_on_one_node(const struct witness *witness, const GArray *allocations)
{
    struct shape sum = {0};
    FOR_EACH (const struct allocation, allocation, allocations) {
        sum = shape_plus(sum, calendar_slot(witness->calendar, &allocation->promise->terms),
                         allocation->piece.nodes.each);
        if (!shape_within(sum, witness->calendar->node))
            return false;
    }
    return true;
}

static void find_absent(const struct witness *witness, const struct allocation *own,
                        struct piece where, GArray *overlaps)
{
    struct range hull = ranges_hull(witness->calendar->nodes);
    if (witness->calendar->nodes->len == 1 && hull.first <= where.nodes.first &&
        where.nodes.stop <= hull.stop)
        return;
    g_autoptr(GArray) absent = ranges_of(where.nodes.first, where.nodes.stop, 1);
    ranges_drop(absent, witness->calendar->nodes);
    FOR_EACH (struct range, range, absent)
        add_overlap(overlaps, own, &(struct allocation){0},
                    (struct piece){where.start, where.end, *range});
}

void overlaps_find(const struct witness *witness, const struct allocation *allocation,
                   enum obstacle_filter obstacles, GArray *overlaps)
{
    int64_t now = witness->calendar->now;
    struct piece where = allocation->piece;
    where.start = MAX(where.start, now);
    struct node_use own = use_of(witness, allocation);
    bool partial = terms_partial(&allocation->promise->terms);
    g_autoptr(GArray) allocations = witness_allocations_on(witness, where);
    g_autoptr(GArray) neighbours = g_array_new(FALSE, FALSE, sizeof(struct allocation));
    FOR_EACH (struct allocation, other, allocations) {
        struct piece shared = intersection(&where, &other->piece);
        bool itself = other->promise == allocation->promise;
        if (!itself && !is_obstacle(other, obstacles, now))
            continue;
        struct node_use use = use_of(witness, other);
        bool down_twice = own.kind == KIND_OUTAGE && use.kind == KIND_OUTAGE &&
                          !promise_flexible(other->promise) &&
                          !promise_flexible(allocation->promise);
        if (partial && (terms_partial(&other->promise->terms) || uses_offset(&own, &use)))
            g_array_append_val(neighbours, *other);
        else if (!itself && !down_twice && !uses_offset(&own, &use))
            add_overlap(overlaps, allocation, other, shared);
    }
    bool may_be_overfull = partial && !fit_on_one_node(witness, neighbours);
    for (int64_t node = where.nodes.first; may_be_overfull && node < where.nodes.stop; node++)
        find_overfull(witness, allocation,
                      (struct piece){where.start, where.end, {node, node + 1, 1}}, neighbours,
                      overlaps);
    find_absent(witness, allocation, where, overlaps);
}

GArray *overlaps_of(const struct witness *witness, const struct promise *promise, int64_t start,
                    int64_t end)
{
    GArray *overlaps = overlaps_new();
    g_autoptr(GArray) own = g_array_new(FALSE, FALSE, sizeof(struct allocation));
    witness_allocations_of(witness, promise, start, end, own);
    FOR_EACH (struct allocation, allocation, own)
        overlaps_find(witness, allocation, OBSTACLES_ALL, overlaps);
    return overlaps;
}

/* A flexible promise may lack slots for any part of a span. */
static void add_gaps(const struct witness *witness, const struct promise *promise,
                     const struct span *span, GArray *missing)
{
    g_autoptr(GArray) own = g_array_new(FALSE, FALSE, sizeof(struct allocation));
    g_autoptr(GArray) placed = ranges_new();
    witness_allocations_of(witness, promise, span->start, span->end, own);
    FOR_EACH (struct allocation, allocation, own) {
        struct piece piece = allocation->piece;
        struct range during = {piece.start, piece.end,
                               (piece.nodes.stop - piece.nodes.first) * piece.nodes.each};
        g_array_append_val(placed, during);
    }
    ranges_tidy(placed);
    g_autoptr(GArray) gaps = ranges_of(span->start, span->end, span->count);
    ranges_subtract(gaps, placed);
    FOR_EACH (struct range, gap, gaps)
        g_array_append_vals(missing, &(struct unplaced){promise, gap->first, gap->stop, gap->each},
                            1);
}

/* What a steady promise lacks, it lacks for the whole of a span, so its first instant tells. */
GArray *placement_missing(const struct witness *witness, const struct promise *promise)
{
    GArray *missing = g_array_new(FALSE, FALSE, sizeof(struct unplaced));
    g_autoptr(GArray) spans = calendar_spans(witness->calendar, &promise->terms);
    g_autoptr(GArray) own = g_array_new(FALSE, FALSE, sizeof(struct allocation));
    int64_t earlier = 0;
    FOR_EACH (struct span, span, spans) {
        if (promise_flexible(promise)) {
            add_gaps(witness, promise, span, missing);
            continue;
        }
        struct unplaced unplaced = {promise, span->start, span->end, span->count + earlier};
        g_array_set_size(own, 0);
        witness_allocations_of(witness, promise, span->start, span->start + 1, own);
        FOR_EACH (struct allocation, allocation, own) {
            struct range nodes = allocation->piece.nodes;
            unplaced.slots -= (nodes.stop - nodes.first) * nodes.each;
        }
        if (unplaced.slots > 0)
            g_array_append_val(missing, unplaced);
        if (terms_first_available(&promise->terms))
            earlier += span->count - MAX(unplaced.slots, 0);
    }
    return missing;
}

bool placement_holds(const struct calendar *calendar, const struct promise *promise)
{
    struct witness witness;
    witness_init(&witness, calendar);
    g_autoptr(GArray) overlaps = overlaps_of(&witness, promise, calendar->now, NEVER);
    g_autoptr(GArray) missing = placement_missing(&witness, promise);
    witness_clear(&witness);
    return overlaps->len == 0 && missing->len == 0;
}

GPtrArray *placement_suspects(const struct calendar *calendar)
{
    GPtrArray *suspects = calendar_group(calendar, GROUP_PLACEMENT_BROKEN);
    g_autoptr(GPtrArray) overdue = calendar_group(calendar, GROUP_OVERDUE);
    for (guint i = 0; calendar->placed > 0 && i < overdue->len; i++)
        if (!terms_details(&((struct promise *)overdue->pdata[i])->terms)->placement_broken)
            g_ptr_array_add(suspects, overdue->pdata[i]);
    g_ptr_array_sort(suspects, promise_compare);
    return suspects;
}

GPtrArray *placement_troubled(const struct calendar *calendar, const GPtrArray *suspects,
                              int64_t start, int64_t end)
{
    GPtrArray *promises = g_ptr_array_new();
    struct witness witness;
    witness_init(&witness, calendar);
    for (guint i = 0; i < suspects->len; i++) {
        const struct promise *suspect = suspects->pdata[i];
        g_autoptr(GArray) overlaps = overlaps_of(&witness, suspect, calendar->now, NEVER);
        if (suspect->terms.start < end && suspect->held_until > start)
            g_ptr_array_add(promises, (void *)suspect);
        FOR_EACH (struct overlap, overlap, overlaps)
            if (overlap->other.promise && overlap->other.piece.start < end &&
                overlap->other.piece.end > start)
                g_ptr_array_add(promises, (void *)overlap->other.promise);
    }
    witness_clear(&witness);
    promises_drop_repeats(promises);
    return promises;
}
