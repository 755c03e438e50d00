#include "place/place.h"

#include "place/keep_nodes.h"
#include "place/proof.h"

/* A board with the draft on it, as a promise that the calendar doesn't have. */
struct sketch {
    struct board board;
    struct promise *subject;
    struct holder *new_holder;
    GArray *taken;
};

static void sketch_open(struct sketch *sketch, const struct draft *draft)
{
    const struct calendar *calendar = draft->calendar;
    struct ask ask = ask_for(calendar, draft->project, &draft->terms, draft->replaces, 0);
    sketch->new_holder = g_new0(struct holder, 1);
    sketch->subject = g_new0(struct promise, 1);
    sketch->subject->terms = draft->terms;
    sketch->subject->held_until = ask.end;
    sketch->subject->holder = ask.holder ? (struct holder *)ask.holder : sketch->new_holder;
    sketch->taken = g_array_new(FALSE, FALSE, sizeof(struct holding));
    board_init(&sketch->board, calendar);
    sketch->board.subject = sketch->subject;
    sketch->board.replaced = draft->replaces;
}

static void sketch_close(struct sketch *sketch)
{
    board_clear(&sketch->board);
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
static GArray *slots_left(const struct board *board, const struct holding *holding,
                          struct range where)
{
    g_autoptr(GArray) nodes = ranges_new();
    g_autoptr(GArray) current = g_array_new(FALSE, FALSE, sizeof(struct holding));
    const struct piece *piece = &holding->piece;
    board_holdings_of(board, holding->promise, piece->start, piece->start + 1, current);
    FOR_EACH (struct holding, same, current)
        if (same->piece.start == piece->start && same->piece.end == piece->end)
            g_array_append_val(nodes, same->piece.nodes);
    ranges_tidy(nodes);
    return ranges_between(nodes, where.first, where.stop);
}

static void displace(struct board *board, const struct holding *holding, struct range where)
{
    g_autoptr(GArray) nodes = slots_left(board, holding, where);
    board_lift(board, holding, nodes, true);
}

/* Moves a running reservation's idle slots on the clash's nodes to where its holder's leases run,
 * as far as it can, and adds them to `taken`. */
static void go_under_leases(struct board *board, const struct clash *clash, GArray *taken)
{
    const struct promise *promise = clash->other.promise;
    struct want rest = {promise, board->calendar->now, clash->other.piece.end, INT64_MAX};
    g_autoptr(GArray) has = placement_at(board_edit(board, promise), &promise->terms, rest.start);
    g_autoptr(GArray) uncovered = busy_slots(board, promise, rest.start, rest.start + 1);
    g_autoptr(GArray) idle = slots_left(board, &clash->other, clash->where.nodes);
    g_autoptr(GArray) room = spots_find(board, &rest, OBSTACLES_UNMOVABLE);
    ranges_subtract(idle, uncovered);
    ranges_subtract(uncovered, has);
    ranges_limit(room, uncovered);
    g_autoptr(GArray) leaving = ranges_new();
    g_autoptr(GArray) arriving = ranges_new();
    ranges_fill(leaving, idle, ranges_total(room));
    ranges_fill(arriving, room, ranges_total(leaving));
    board_lift(board, &clash->other, leaving, false);
    placement_add(board_edit(board, promise), rest.start, rest.end, arriving);
    FOR_EACH (struct range, range, arriving)
        g_array_append_vals(taken, &(struct holding){promise, {rest.start, rest.end, *range}}, 1);
}

static void let_yield(struct board *board, GArray *taken)
{
    g_autoptr(GArray) clashes = clashes_new();
    FOR_EACH (const struct holding, holding, taken)
        clashes_find(board, holding, OBSTACLES_UNMOVABLE, clashes);
    FOR_EACH (struct clash, clash, clashes)
        if (clash->other.promise && holding_yields(&clash->other, board->calendar->now))
            go_under_leases(board, clash, taken);
}

static void make_way(struct board *board, const GArray *taken)
{
    FOR_EACH (const struct holding, holding, taken) {
        g_autoptr(GArray) clashes = clashes_new();
        clashes_find(board, holding, OBSTACLES_ALL, clashes);
        FOR_EACH (struct clash, clash, clashes)
            if (clash->other.promise && holding_movable(&clash->other, board->calendar->now))
                displace(board, &clash->other, clash->where.nodes);
    }
}

/* The start of the promise's occurrence, or only span, that is in force at `time`. */
static int64_t span_start(const struct promise *promise, int64_t time)
{
    const GArray *spans = terms_table(&promise->terms, DETAIL_SPANS);
    return spans ? g_array_index(spans, struct span, spans_after(spans, time)).start
                 : promise->terms.start;
}

static bool is_handed_over(const struct promise *promise, const struct piece *piece, int64_t now)
{
    if (promise->terms.kind != KIND_RESERVATION || promise_fluid(promise) ||
        terms_details(&promise->terms)->first_available)
        return false;
    return piece->end < promise_count_at(promise, piece->start, NEVER).end ||
           piece->start > MAX(now, span_start(promise, piece->start));
}

/* A reservation that was handed over between nodes (tracks.h) relies on there being no pins. Before
 * one is made beside it, it has to be steady again. */
static void undo_handovers(struct board *board)
{
    const struct promise *subject = board->subject;
    g_autoptr(GArray) holdings =
        board_holdings(board, MAX(subject->terms.start, board->calendar->now), subject->held_until);
    g_autoptr(GHashTable) done = g_hash_table_new(NULL, NULL);
    FOR_EACH (struct holding, holding, holdings) {
        const struct promise *promise = holding->promise;
        if (promise == subject || !is_handed_over(promise, &holding->piece, board->calendar->now) ||
            !g_hash_table_add(done, (void *)promise))
            continue;
        g_autoptr(GArray) own = g_array_new(FALSE, FALSE, sizeof(struct holding));
        board_holdings_of(board, promise, board->calendar->now, NEVER, own);
        FOR_EACH (struct holding, part, own) {
            struct piece piece = part->piece;
            struct span whole = promise_count_at(promise, piece.start, NEVER);
            g_autoptr(GArray) nodes =
                ranges_of(piece.nodes.first, piece.nodes.stop, piece.nodes.each);
            if (!is_handed_over(promise, &piece, board->calendar->now))
                continue;
            board_lift(board, part, nodes, false);
            if (piece.end == whole.end)
                board_want(board, promise, span_start(promise, piece.start), whole.end,
                           ranges_total(nodes));
        }
    }
}

static bool fills_at_once(struct board *board, struct arrangement *arrangement)
{
    struct board trial;
    board_copy(&trial, board);
    bool filled = spots_fill(&trial, OBSTACLES_ALL);
    if (filled) {
        arrangement_from(&trial, arrangement);
    } else {
        struct want *stuck = &g_array_index(trial.wants, struct want, 0);
        arrangement->shortage = (struct shortage){MAX(stuck->start, board->subject->terms.start),
                                                  MIN(stuck->slots, board->subject->terms.count)};
    }
    board_clear(&trial);
    return filled;
}

static bool takes_free_nodes(struct sketch *sketch, struct arrangement *arrangement)
{
    inherit(&sketch->board, sketch->taken);
    if (!proves_nodes_taken(&sketch->board, sketch->taken, arrangement))
        return true;
    arrangement_clear(arrangement);
    let_yield(&sketch->board, sketch->taken);
    return !proves_nodes_taken(&sketch->board, sketch->taken, arrangement);
}

static bool arrange(struct sketch *sketch, enum effort effort, struct arrangement *arrangement)
{
    struct board *board = &sketch->board;
    const struct terms *terms = &sketch->subject->terms;
    bool assured = place_assured(board->calendar, terms);
    if (!takes_free_nodes(sketch, arrangement))
        return false;
    struct board own;
    board_copy(&own, board);
    if (terms_constrained(terms) && (sketch->taken->len > 0 || board->wants->len > 0))
        undo_handovers(board);
    make_way(board, sketch->taken);
    bool placed = fills_at_once(board, arrangement);
    bool hopeless = !placed && !assured &&
                    (proves_capacity(&own, arrangement) ||
                     proves_wants_blocked(&own, OBSTACLES_UNYIELDING, arrangement) ||
                     proves_displaced_stuck(board, arrangement));
    if (!placed && !hopeless) {
        placed = puzzle_solve(board, effort, assured);
        if (placed)
            arrangement_from(board, arrangement);
        else if (!proves_wants_blocked(&own, OBSTACLES_UNMOVABLE, arrangement))
            arrangement->hindrance = HINDRANCE_GAVE_UP;
    }
    board_clear(&own);
    return placed;
}

bool place(const struct draft *draft, enum effort effort, struct arrangement *arrangement)
{
    struct sketch sketch;
    sketch_open(&sketch, draft);
    bool placed = arrange(&sketch, effort, arrangement);
    sketch_close(&sketch);
    arrangement->unsettled = terms_details(&draft->terms)->unsettled;
    return placed;
}

bool place_refuted(const struct draft *draft)
{
    struct sketch sketch;
    struct arrangement proof = {0};
    sketch_open(&sketch, draft);
    bool refuted = !takes_free_nodes(&sketch, &proof) ||
                   proves_wants_blocked(&sketch.board, OBSTACLES_UNYIELDING, &proof);
    sketch_close(&sketch);
    arrangement_clear(&proof);
    return refuted;
}

void place_regardless(const struct draft *draft, struct arrangement *arrangement)
{
    struct sketch sketch;
    sketch_open(&sketch, draft);
    inherit(&sketch.board, sketch.taken);
    if (!spots_fill(&sketch.board, OBSTACLES_ALL) && draft->terms.kind == KIND_LEASE)
        spots_fill(&sketch.board, OBSTACLES_IN_USE);
    if (terms_running_lease(&draft->terms, draft->calendar->now))
        spots_fill(&sketch.board, OBSTACLES_IN_USE_UNMOVABLE);
    arrangement_from(&sketch.board, arrangement);
    g_autoptr(GArray) clashes =
        clashes_of(&sketch.board, sketch.subject, draft->calendar->now, NEVER);
    arrangement->unsettled =
        terms_details(&draft->terms)->unsettled || clashes->len > 0 || sketch.board.wants->len > 0;
    sketch_close(&sketch);
}

/* The nodes that the board leaves wholly to the subject. */
GArray *place_candidates(const struct draft *draft, const struct arrangement *arrangement)
{
    struct sketch sketch;
    sketch_open(&sketch, draft);
    FOR_EACH (struct move, move, arrangement->moves)
        g_hash_table_insert(sketch.board.placements, (void *)move->promise,
                            g_array_ref(move->placement));
    struct want want = {sketch.subject, MAX(draft->terms.start, draft->calendar->now),
                        sketch.subject->held_until, INT64_MAX};
    GArray *nodes = spots_find(&sketch.board, &want, OBSTACLES_ALL);
    ranges_level(nodes, 1);
    sketch_close(&sketch);
    return nodes;
}
