#include "place/keep_nodes.h"

#include "place/greedy.h"

struct node_keeping {
    struct witness *witness;
    GArray *placement;
    GArray *taken;
    int64_t now;
};

static int64_t slots_of(const struct piece *piece)
{
    return (piece->nodes.stop - piece->nodes.first) * piece->nodes.each;
}

static void take(const struct node_keeping *keeping, int64_t start, int64_t end,
                 const GArray *nodes)
{
    FOR_EACH (const struct range, range, start < end ? nodes : NULL)
        g_array_append_vals(keeping->taken,
                            &(struct allocation){keeping->witness->subject, {start, end, *range}},
                            1);
}

/* The old promise's pieces in [start, end), cut to it. */
static GArray *old_pieces(const struct node_keeping *keeping, int64_t start, int64_t end)
{
    g_autoptr(GArray) allocations = g_array_new(FALSE, FALSE, sizeof(struct allocation));
    GArray *pieces = placement_new();
    if (keeping->witness->replaced)
        witness_allocations_of(keeping->witness, keeping->witness->replaced, start, end,
                               allocations);
    FOR_EACH (struct allocation, allocation, allocations) {
        struct piece piece = allocation->piece;
        piece.start = MAX(piece.start, start);
        piece.end = MIN(piece.end, end);
        g_array_append_val(pieces, piece);
    }
    return pieces;
}

/* The slots of the pieces at `time`. Brings `*until` down to when that next changes. */
static GArray *slots_at(const GArray *pieces, int64_t time, int64_t *until)
{
    GArray *nodes = ranges_new();
    FOR_EACH (const struct piece, piece, pieces) {
        if (piece->end > time)
            *until = MIN(*until, piece->start > time ? piece->start : piece->end);
        if (piece->start <= time && piece->end > time)
            g_array_append_val(nodes, piece->nodes);
    }
    ranges_tidy(nodes);
    return nodes;
}

/* Its slots per node, with the slots that a promise which was forced to outgrow them has found
 * since. */
static GArray *per_node_and_found(const struct node_keeping *keeping, const struct span *span,
                                  const GArray *old)
{
    const struct promise *replaced = keeping->witness->replaced;
    GArray *slots = g_array_copy(terms_details(&keeping->witness->subject->terms)->where.per_node);
    if (!replaced || !ranges_equal(slots, terms_details(&replaced->terms)->where.per_node))
        return slots;
    int64_t until = span->end;
    g_autoptr(GArray) had = slots_at(old, span->start, &until);
    ranges_fill(slots, had, span->count);
    return slots;
}

static void keep_per_node(const struct node_keeping *keeping, const struct span *span)
{
    g_autoptr(GArray) old = old_pieces(keeping, span->start, span->end);
    g_autoptr(GArray) per_node = per_node_and_found(keeping, span, old);
    placement_add(keeping->placement, span->start, span->end, per_node);
    witness_add_unplaced(keeping->witness, keeping->witness->subject, span->start, span->end,
                         span->count - ranges_total(per_node));
    for (int64_t time = span->start, until = 0; time < span->end; time = until) {
        until = span->end;
        g_autoptr(GArray) had = slots_at(old, time, &until);
        g_autoptr(GArray) gained = g_array_copy(per_node);
        ranges_subtract(gained, had);
        take(keeping, time, until, gained);
    }
}

GArray *busy_slots(const struct witness *witness, const struct promise *promise, int64_t start,
                   int64_t end)
{
    const struct calendar *calendar = witness->calendar;
    g_autoptr(GArray) allocations = witness_allocations(witness, start, end);
    g_autoptr(GArray) cores = ranges_new();
    FOR_EACH (struct allocation, allocation, allocations) {
        const struct terms *terms = &allocation->promise->terms;
        struct range used = allocation->piece.nodes;
        used.each *= calendar_slot(calendar, terms).cores;
        if (allocation->promise->holder == promise->holder && terms->kind != promise->terms.kind)
            g_array_append_val(cores, used);
    }
    ranges_tidy(cores);
    GArray *slots = ranges_new();
    FOR_EACH (struct range, range, cores)
        ranges_append(slots, range->first, range->stop,
                      units_for(range->each, calendar_slot(calendar, &promise->terms).cores));
    return slots;
}

/* The slots on each node that the obstacles would let go on from `start` to `end`. */
static GArray *lasting_slots(const struct node_keeping *keeping, int64_t start, int64_t end,
                             enum obstacle_filter obstacles)
{
    struct unplaced beyond = {keeping->witness->subject, start, end, INT64_MAX};
    return start < end ? greedy_find(keeping->witness, &beyond, obstacles) : ranges_new();
}

/* Cuts the pieces down to `count` slots at every instant, in one order of preference throughout, so
 * that what was steady stays so. They are to go on until `end`. */
static void trim(const struct node_keeping *keeping, const struct span *span, int64_t end,
                 GArray *pieces, int64_t count)
{
    const struct witness *witness = keeping->witness;
    g_autoptr(GArray) running = busy_slots(witness, witness->subject, span->start, span->start + 1);
    g_autoptr(GArray) booked = busy_slots(witness, witness->subject, span->start, span->end);
    g_autoptr(GArray) lasting = lasting_slots(keeping, span->end, end, OBSTACLES_UNMOVABLE);
    g_autoptr(GArray) clear = lasting_slots(keeping, span->end, end, OBSTACLES_ALL);
    if (span->end < end)
        ranges_limit(booked, lasting);
    if (span->end < end && witness->subject->terms.kind == KIND_LEASE)
        ranges_limit(running, lasting);
    g_autoptr(GArray) before = g_array_copy(pieces);
    g_array_set_size(pieces, 0);
    for (int64_t time = span->start, until = 0; time < span->end; time = until) {
        until = span->end;
        g_autoptr(GArray) had = slots_at(before, time, &until);
        g_autoptr(GArray) kept = ranges_new();
        const GArray *const preferred[] = {running, booked, clear, lasting, had};
        for (size_t i = 0; i < G_N_ELEMENTS(preferred); i++) {
            g_autoptr(GArray) offered = g_array_copy(had);
            ranges_limit(offered, preferred[i]);
            ranges_fill(kept, offered, count);
        }
        placement_add(pieces, time, until, kept);
    }
}

/* A running piece can only go on where it is. Any other is placed anew, for all its length. */
static void extend(const struct node_keeping *keeping, struct piece piece, int64_t old_end,
                   int64_t end)
{
    const struct promise *subject = keeping->witness->subject;
    g_autoptr(GArray) nodes = ranges_of(piece.nodes.first, piece.nodes.stop, piece.nodes.each);
    bool grows = piece.end == old_end && old_end < end;
    if (!grows || promise_flexible(subject)) {
        placement_add(keeping->placement, piece.start, piece.end, nodes);
        witness_add_unplaced(keeping->witness, subject, old_end, end, grows ? slots_of(&piece) : 0);
    } else if (piece.start <= keeping->now) {
        placement_add(keeping->placement, piece.start, end, nodes);
        take(keeping, old_end, end, nodes);
    } else {
        witness_add_unplaced(keeping->witness, subject, piece.start, end, slots_of(&piece));
    }
}

/* Drops the slots on nodes that the subject may not use, or all if the pieces are not steady. */
static void keep_pinned(const struct node_keeping *keeping, const struct span *span, GArray *pieces)
{
    const GArray *pin = terms_details(&keeping->witness->subject->terms)->where.on;
    if (!pin || pin == terms_details(&keeping->witness->replaced->terms)->where.on)
        return;
    int64_t until = span->end;
    g_autoptr(GArray) nodes = slots_at(pieces, span->start, &until);
    ranges_keep(nodes, pin);
    g_array_set_size(pieces, 0);
    if (until == span->end)
        placement_add(pieces, span->start, span->end, nodes);
}

/* The pieces of a first-available reservation belong to the span that they start with. */
static void keep_arrival(const struct node_keeping *keeping, const struct span *span,
                         GArray *pieces)
{
    g_autoptr(GArray) allocations = g_array_new(FALSE, FALSE, sizeof(struct allocation));
    witness_allocations_of(keeping->witness, keeping->witness->replaced, span->start,
                           span->start + 1, allocations);
    g_array_set_size(pieces, 0);
    FOR_EACH (struct allocation, allocation, allocations)
        if (MAX(allocation->piece.start, keeping->now) == span->start)
            g_array_append_vals(
                pieces, &(struct piece){span->start, span->end, allocation->piece.nodes}, 1);
}

static int64_t count_at_start(const GArray *pieces, const struct span *span)
{
    int64_t until = span->end;
    g_autoptr(GArray) nodes = slots_at(pieces, span->start, &until);
    return ranges_total(nodes);
}

/* Then what it had is not known to hold it. */
static bool slot_grows(const struct witness *witness)
{
    const struct calendar *calendar = witness->calendar;
    return witness->replaced && shape_slots(calendar_slot(calendar, &witness->replaced->terms),
                                            calendar_slot(calendar, &witness->subject->terms)) == 0;
}

static void keep_span(const struct node_keeping *keeping, const struct span *span)
{
    const struct promise *old = keeping->witness->replaced;
    if (old && span->start > keeping->now && slot_grows(keeping->witness))
        old = NULL;
    struct span kept = old ? promise_count_at(old, span->start, span->end) : (struct span){0};
    if (kept.count == 0) {
        witness_add_unplaced(keeping->witness, keeping->witness->subject, span->start, span->end,
                             span->count);
        return;
    }
    g_autoptr(GArray) pieces = old_pieces(keeping, kept.start, kept.end);
    int64_t needed = span->count;
    if (terms_first_available(&old->terms)) {
        keep_arrival(keeping, &kept, pieces);
    } else {
        int64_t placed = count_at_start(pieces, &kept);
        needed = needed > kept.count ? needed - (kept.count - placed) : MIN(needed, placed);
    }
    keep_pinned(keeping, &kept, pieces);
    int64_t have = count_at_start(pieces, &kept);
    /* A flexible promise that lacks nodes at its start may have them all later. */
    if (have > needed || (span->count < kept.count && promise_flexible(old)))
        trim(keeping, &kept, span->end, pieces, have > needed ? needed : span->count);
    FOR_EACH (struct piece, piece, pieces)
        extend(keeping, *piece, kept.end, span->end);
    witness_add_unplaced(keeping->witness, keeping->witness->subject, span->start, span->end,
                         needed - have);
}

void keep_nodes(struct witness *witness, GArray *taken)
{
    const struct terms *terms = &witness->subject->terms;
    struct node_keeping keeping = {witness, witness_edit(witness, witness->subject), taken,
                                   witness->calendar->now};
    g_autoptr(GArray) spans = calendar_spans(witness->calendar, terms);
    const GArray *per_node = terms_details(terms)->where.per_node;
    FOR_EACH (struct span, span, spans) {
        if (per_node && span->count == terms->count)
            keep_per_node(&keeping, span);
        else
            keep_span(&keeping, span);
    }
    if (!slot_grows(witness))
        return;
    g_array_set_size(taken, 0);
    FOR_EACH (struct piece, piece, keeping.placement)
        g_array_append_vals(taken, &(struct allocation){witness->subject, *piece}, 1);
}
