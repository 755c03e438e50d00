#include "place/keep_nodes.h"

#include "place/greedy.h"

struct heir {
    struct witness *witness;
    GArray *placement;
    GArray *taken;
    int64_t now;
};

static int64_t slots_of(const struct piece *piece)
{
    return (piece->nodes.stop - piece->nodes.first) * piece->nodes.each;
}

static void take(const struct heir *heir, int64_t start, int64_t end, const GArray *nodes)
{
    FOR_EACH (const struct range, range, start < end ? nodes : NULL)
        g_array_append_vals(heir->taken,
                            &(struct allocation){heir->witness->subject, {start, end, *range}}, 1);
}

/* The old promise's pieces in [start, end), cut to it. */
static GArray *old_pieces(const struct heir *heir, int64_t start, int64_t end)
{
    g_autoptr(GArray) allocations = g_array_new(FALSE, FALSE, sizeof(struct allocation));
    GArray *pieces = placement_new();
    if (heir->witness->replaced)
        witness_allocations_of(heir->witness, heir->witness->replaced, start, end, allocations);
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

/* The shares, with the slots that a promise which was forced to outgrow them has found since. */
static GArray *shares_and_found(const struct heir *heir, const struct span *span, const GArray *old)
{
    const struct promise *replaced = heir->witness->replaced;
    GArray *slots = g_array_copy(terms_details(&heir->witness->subject->terms)->where.per_node);
    if (!replaced || !ranges_equal(slots, terms_details(&replaced->terms)->where.per_node))
        return slots;
    int64_t until = span->end;
    g_autoptr(GArray) had = slots_at(old, span->start, &until);
    ranges_fill(slots, had, span->count);
    return slots;
}

static void inherit_shares(const struct heir *heir, const struct span *span)
{
    g_autoptr(GArray) old = old_pieces(heir, span->start, span->end);
    g_autoptr(GArray) shares = shares_and_found(heir, span, old);
    placement_add(heir->placement, span->start, span->end, shares);
    witness_want(heir->witness, heir->witness->subject, span->start, span->end,
                 span->count - ranges_total(shares));
    for (int64_t time = span->start, until = 0; time < span->end; time = until) {
        until = span->end;
        g_autoptr(GArray) had = slots_at(old, time, &until);
        g_autoptr(GArray) gained = g_array_copy(shares);
        ranges_subtract(gained, had);
        take(heir, time, until, gained);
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
static GArray *lasting_slots(const struct heir *heir, int64_t start, int64_t end,
                             enum obstacles obstacles)
{
    struct unplaced beyond = {heir->witness->subject, start, end, INT64_MAX};
    return start < end ? spots_find(heir->witness, &beyond, obstacles) : ranges_new();
}

/* Cuts the pieces down to `count` slots at every instant, in one order of preference throughout, so
 * that what was steady stays so. They are to go on until `end`. */
static void trim(const struct heir *heir, const struct span *span, int64_t end, GArray *pieces,
                 int64_t count)
{
    const struct witness *witness = heir->witness;
    g_autoptr(GArray) running = busy_slots(witness, witness->subject, span->start, span->start + 1);
    g_autoptr(GArray) booked = busy_slots(witness, witness->subject, span->start, span->end);
    g_autoptr(GArray) lasting = lasting_slots(heir, span->end, end, OBSTACLES_UNMOVABLE);
    g_autoptr(GArray) clear = lasting_slots(heir, span->end, end, OBSTACLES_ALL);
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
static void extend(const struct heir *heir, struct piece piece, int64_t old_end, int64_t end)
{
    const struct promise *subject = heir->witness->subject;
    g_autoptr(GArray) nodes = ranges_of(piece.nodes.first, piece.nodes.stop, piece.nodes.each);
    bool grows = piece.end == old_end && old_end < end;
    if (!grows || promise_fluid(subject)) {
        placement_add(heir->placement, piece.start, piece.end, nodes);
        witness_want(heir->witness, subject, old_end, end, grows ? slots_of(&piece) : 0);
    } else if (piece.start <= heir->now) {
        placement_add(heir->placement, piece.start, end, nodes);
        take(heir, old_end, end, nodes);
    } else {
        witness_want(heir->witness, subject, piece.start, end, slots_of(&piece));
    }
}

/* Drops the slots on nodes that the subject may not use, or all if the pieces are not steady. */
static void keep_pinned(const struct heir *heir, const struct span *span, GArray *pieces)
{
    const GArray *pin = terms_details(&heir->witness->subject->terms)->where.on;
    if (!pin || pin == terms_details(&heir->witness->replaced->terms)->where.on)
        return;
    int64_t until = span->end;
    g_autoptr(GArray) nodes = slots_at(pieces, span->start, &until);
    ranges_keep(nodes, pin);
    g_array_set_size(pieces, 0);
    if (until == span->end)
        placement_add(pieces, span->start, span->end, nodes);
}

/* The pieces of a first-available reservation belong to the span that they start with. */
static void keep_arrival(const struct heir *heir, const struct span *span, GArray *pieces)
{
    g_autoptr(GArray) allocations = g_array_new(FALSE, FALSE, sizeof(struct allocation));
    witness_allocations_of(heir->witness, heir->witness->replaced, span->start, span->start + 1,
                           allocations);
    g_array_set_size(pieces, 0);
    FOR_EACH (struct allocation, allocation, allocations)
        if (MAX(allocation->piece.start, heir->now) == span->start)
            g_array_append_vals(
                pieces, &(struct piece){span->start, span->end, allocation->piece.nodes}, 1);
}

static int64_t count_at_start(const GArray *pieces, const struct span *span)
{
    int64_t until = span->end;
    g_autoptr(GArray) nodes = slots_at(pieces, span->start, &until);
    return ranges_total(nodes);
}

static void inherit_span(const struct heir *heir, const struct span *span)
{
    const struct promise *old = heir->witness->replaced;
    struct span kept = old ? promise_count_at(old, span->start, span->end) : (struct span){0};
    if (kept.count == 0) {
        witness_want(heir->witness, heir->witness->subject, span->start, span->end, span->count);
        return;
    }
    g_autoptr(GArray) pieces = old_pieces(heir, kept.start, kept.end);
    int64_t needed = span->count;
    if (terms_first_available(&old->terms)) {
        keep_arrival(heir, &kept, pieces);
    } else {
        int64_t placed = count_at_start(pieces, &kept);
        needed = needed > kept.count ? needed - (kept.count - placed) : MIN(needed, placed);
    }
    keep_pinned(heir, &kept, pieces);
    int64_t have = count_at_start(pieces, &kept);
    if (have > needed)
        trim(heir, &kept, span->end, pieces, needed);
    FOR_EACH (struct piece, piece, pieces)
        extend(heir, *piece, kept.end, span->end);
    witness_want(heir->witness, heir->witness->subject, span->start, span->end, needed - have);
}

void inherit(struct witness *witness, GArray *taken)
{
    const struct terms *terms = &witness->subject->terms;
    struct heir heir = {witness, witness_edit(witness, witness->subject), taken,
                        witness->calendar->now};
    g_autoptr(GArray) spans = calendar_spans(witness->calendar, terms);
    const GArray *shares = terms_details(terms)->where.per_node;
    FOR_EACH (struct span, span, spans) {
        if (shares && span->count == terms->count)
            inherit_shares(&heir, span);
        else
            inherit_span(&heir, span);
    }
}
