#include "place/place.h"

#include "place/keep_nodes.h"
#include "place/proof.h"

/* A witness with the draft on it, as a promise that the calendar doesn't have. */
struct sketch {
    struct witness witness;
    struct promise *subject;
    struct holder *new_holder;
    GArray *taken;
};

static void sketch_open(struct sketch *sketch, const struct draft *draft)
{
    const struct calendar *calendar = draft->calendar;
    struct count_query query =
        count_query_for(calendar, draft->project, &draft->terms, draft->replaces, 0);
    sketch->new_holder = g_new0(struct holder, 1);
    sketch->subject = g_new0(struct promise, 1);
    sketch->subject->terms = draft->terms;
    sketch->subject->held_until = query.end;
    sketch->subject->holder = query.holder ? (struct holder *)query.holder : sketch->new_holder;
    sketch->taken = g_array_new(FALSE, FALSE, sizeof(struct allocation));
    witness_init(&sketch->witness, calendar);
    sketch->witness.subject = sketch->subject;
    sketch->witness.replaced = draft->replaces;
}

static void sketch_close(struct sketch *sketch)
{
    witness_clear(&sketch->witness);
    g_array_unref(sketch->taken);
    g_free(sketch->subject);
    g_free(sketch->new_holder);
}

bool place_needed(const struct calendar *calendar, const struct terms *terms)
{
    return calendar->named || calendar->placed > 0 || terms_partial(terms);
}

bool place_assured(const struct calendar *calendar, const struct terms *terms)
{
    return calendar->constrained == 0 && !terms_constrained(terms);
}

/* As much of the holding as is on those nodes, and has not been lifted. The caller unrefs it. */
static GArray *slots_left(const struct witness *witness, const struct allocation *allocation,
                          struct range where)
{
    g_autoptr(GArray) nodes = ranges_new();
    g_autoptr(GArray) current = g_array_new(FALSE, FALSE, sizeof(struct allocation));
    const struct piece *piece = &allocation->piece;
    witness_allocations_of(witness, allocation->promise, piece->start, piece->start + 1, current);
    FOR_EACH (struct allocation, same, current)
        if (same->piece.start == piece->start && same->piece.end == piece->end)
            g_array_append_val(nodes, same->piece.nodes);
    ranges_tidy(nodes);
    return ranges_between(nodes, where.first, where.stop);
}

static void displace(struct witness *witness, const struct allocation *allocation,
                     struct range where)
{
    g_autoptr(GArray) nodes = slots_left(witness, allocation, where);
    witness_lift(witness, allocation, nodes, true);
}

/* Moves a running reservation's idle slots on the clash's nodes to where its holder's leases run,
 * as far as it can, and adds them to `taken`. */
static void go_under_leases(struct witness *witness, const struct clash *clash, GArray *taken)
{
    const struct promise *promise = clash->other.promise;
    struct unplaced rest = {promise, witness->calendar->now, clash->other.piece.end, INT64_MAX};
    g_autoptr(GArray) has =
        placement_at(witness_edit(witness, promise), &promise->terms, rest.start);
    g_autoptr(GArray) uncovered = busy_slots(witness, promise, rest.start, rest.start + 1);
    g_autoptr(GArray) idle = slots_left(witness, &clash->other, clash->where.nodes);
    g_autoptr(GArray) room = spots_find(witness, &rest, OBSTACLES_UNMOVABLE);
    ranges_subtract(idle, uncovered);
    ranges_subtract(uncovered, has);
    ranges_limit(room, uncovered);
    g_autoptr(GArray) leaving = ranges_new();
    g_autoptr(GArray) arriving = ranges_new();
    ranges_fill(leaving, idle, ranges_total(room));
    ranges_fill(arriving, room, ranges_total(leaving));
    witness_lift(witness, &clash->other, leaving, false);
    placement_add(witness_edit(witness, promise), rest.start, rest.end, arriving);
    FOR_EACH (struct range, range, arriving)
        g_array_append_vals(taken, &(struct allocation){promise, {rest.start, rest.end, *range}},
                            1);
}

static void let_yield(struct witness *witness, GArray *taken)
{
    g_autoptr(GArray) clashes = clashes_new();
    FOR_EACH (const struct allocation, allocation, taken)
        clashes_find(witness, allocation, OBSTACLES_UNMOVABLE, clashes);
    FOR_EACH (struct clash, clash, clashes)
        if (clash->other.promise && allocation_yields(&clash->other, witness->calendar->now))
            go_under_leases(witness, clash, taken);
}

static void make_way(struct witness *witness, const GArray *taken)
{
    FOR_EACH (const struct allocation, allocation, taken) {
        g_autoptr(GArray) clashes = clashes_new();
        clashes_find(witness, allocation, OBSTACLES_ALL, clashes);
        FOR_EACH (struct clash, clash, clashes)
            if (clash->other.promise && allocation_movable(&clash->other, witness->calendar->now))
                displace(witness, &clash->other, clash->where.nodes);
    }
}

/* The start of the promise's occurrence, or only span, that is in force at `time`. */
static int64_t span_start(const struct promise *promise, int64_t time)
{
    const GArray *spans = terms_spans(&promise->terms);
    return spans ? g_array_index(spans, struct span, spans_after(spans, time)).start
                 : promise->terms.start;
}

static bool is_handed_over(const struct promise *promise, const struct piece *piece, int64_t now)
{
    if (promise->terms.kind != KIND_RESERVATION || promise_fluid(promise) ||
        terms_first_available(&promise->terms))
        return false;
    return piece->end < promise_count_at(promise, piece->start, NEVER).end ||
           piece->start > MAX(now, span_start(promise, piece->start));
}

/* A reservation that was handed over between nodes (tracks.h) relies on there being no pins. Before
 * one is made beside it, it has to be steady again. */
static void undo_handovers(struct witness *witness)
{
    const struct promise *subject = witness->subject;
    g_autoptr(GArray) allocations = witness_allocations(
        witness, MAX(subject->terms.start, witness->calendar->now), subject->held_until);
    g_autoptr(GHashTable) done = g_hash_table_new(NULL, NULL);
    FOR_EACH (struct allocation, allocation, allocations) {
        const struct promise *promise = allocation->promise;
        if (promise == subject ||
            !is_handed_over(promise, &allocation->piece, witness->calendar->now) ||
            !g_hash_table_add(done, (void *)promise))
            continue;
        g_autoptr(GArray) own = g_array_new(FALSE, FALSE, sizeof(struct allocation));
        witness_allocations_of(witness, promise, witness->calendar->now, NEVER, own);
        FOR_EACH (struct allocation, part, own) {
            struct piece piece = part->piece;
            struct span whole = promise_count_at(promise, piece.start, NEVER);
            g_autoptr(GArray) nodes =
                ranges_of(piece.nodes.first, piece.nodes.stop, piece.nodes.each);
            if (!is_handed_over(promise, &piece, witness->calendar->now))
                continue;
            witness_lift(witness, part, nodes, false);
            if (piece.end == whole.end)
                witness_want(witness, promise, span_start(promise, piece.start), whole.end,
                             ranges_total(nodes));
        }
    }
}

static bool fills_at_once(struct witness *witness, struct placement_result *result)
{
    struct witness trial;
    witness_copy(&trial, witness);
    bool filled = spots_fill(&trial, OBSTACLES_ALL);
    if (filled) {
        placement_result_from(&trial, result);
    } else {
        struct unplaced *stuck = &g_array_index(trial.wants, struct unplaced, 0);
        result->shortage = (struct shortage){MAX(stuck->start, witness->subject->terms.start),
                                             MIN(stuck->slots, witness->subject->terms.count)};
    }
    witness_clear(&trial);
    return filled;
}

static bool takes_free_nodes(struct sketch *sketch, struct placement_result *result)
{
    inherit(&sketch->witness, sketch->taken);
    if (!proves_nodes_taken(&sketch->witness, sketch->taken, result))
        return true;
    placement_result_clear(result);
    let_yield(&sketch->witness, sketch->taken);
    return !proves_nodes_taken(&sketch->witness, sketch->taken, result);
}

static bool arrange(struct sketch *sketch, enum effort effort, struct placement_result *result)
{
    struct witness *witness = &sketch->witness;
    const struct terms *terms = &sketch->subject->terms;
    bool assured = place_assured(witness->calendar, terms);
    if (!takes_free_nodes(sketch, result))
        return false;
    struct witness own;
    witness_copy(&own, witness);
    if (terms_constrained(terms) && (sketch->taken->len > 0 || witness->wants->len > 0))
        undo_handovers(witness);
    make_way(witness, sketch->taken);
    bool placed = fills_at_once(witness, result);
    bool hopeless = !placed && !assured &&
                    (proves_capacity(&own, result) ||
                     proves_wants_blocked(&own, OBSTACLES_UNYIELDING, result) ||
                     proves_displaced_stuck(witness, result));
    if (!placed && !hopeless) {
        placed = puzzle_solve(witness, effort, assured);
        if (placed)
            placement_result_from(witness, result);
        else if (!proves_wants_blocked(&own, OBSTACLES_UNMOVABLE, result))
            result->obstacle = OBSTACLE_GAVE_UP;
    }
    witness_clear(&own);
    return placed;
}

bool place(const struct draft *draft, enum effort effort, struct placement_result *result)
{
    struct sketch sketch;
    sketch_open(&sketch, draft);
    bool placed = arrange(&sketch, effort, result);
    sketch_close(&sketch);
    result->placement_broken = terms_details(&draft->terms)->placement_broken;
    return placed;
}

bool place_refuted(const struct draft *draft)
{
    struct sketch sketch;
    struct placement_result proof = {0};
    sketch_open(&sketch, draft);
    bool refuted = !takes_free_nodes(&sketch, &proof) ||
                   proves_wants_blocked(&sketch.witness, OBSTACLES_UNYIELDING, &proof);
    sketch_close(&sketch);
    placement_result_clear(&proof);
    return refuted;
}

void place_regardless(const struct draft *draft, struct placement_result *result)
{
    struct sketch sketch;
    sketch_open(&sketch, draft);
    inherit(&sketch.witness, sketch.taken);
    if (!spots_fill(&sketch.witness, OBSTACLES_ALL) && draft->terms.kind == KIND_LEASE)
        spots_fill(&sketch.witness, OBSTACLES_IN_USE);
    if (terms_running_lease(&draft->terms, draft->calendar->now))
        spots_fill(&sketch.witness, OBSTACLES_IN_USE_UNMOVABLE);
    placement_result_from(&sketch.witness, result);
    g_autoptr(GArray) clashes =
        clashes_of(&sketch.witness, sketch.subject, draft->calendar->now, NEVER);
    result->placement_broken = terms_details(&draft->terms)->placement_broken || clashes->len > 0 ||
                               sketch.witness.wants->len > 0;
    sketch_close(&sketch);
}

/* The nodes that the witness leaves wholly to the subject. */
GArray *place_candidates(const struct draft *draft, const struct placement_result *result)
{
    struct sketch sketch;
    sketch_open(&sketch, draft);
    FOR_EACH (struct move, move, result->moves)
        g_hash_table_insert(sketch.witness.placements, (void *)move->promise,
                            g_array_ref(move->placement));
    struct unplaced want = {sketch.subject, MAX(draft->terms.start, draft->calendar->now),
                            sketch.subject->held_until, INT64_MAX};
    GArray *nodes = spots_find(&sketch.witness, &want, OBSTACLES_ALL);
    ranges_level(nodes, 1);
    sketch_close(&sketch);
    return nodes;
}
