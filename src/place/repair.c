#include "place/repair.h"

#include "place/proof.h"

/* Drops the nodes that a running lease of the clashing piece's own holder uses then. */
static void drop_busy(const struct board *board, const struct clash *clash, GArray *nodes)
{
    int64_t now = board->calendar->now;
    g_autoptr(GArray) holdings = board_holdings(board, now, now + 1);
    FOR_EACH (struct holding, holding, holdings) {
        const struct promise *promise = holding->promise;
        if (promise->holder != clash->own.promise->holder || promise->terms.kind != KIND_LEASE ||
            holding->piece.end <= clash->where.start)
            continue;
        g_autoptr(GArray) busy =
            ranges_of(holding->piece.nodes.first, holding->piece.nodes.stop, 1);
        ranges_drop(nodes, busy);
    }
}

/* Whether an overdue lease was on the node first, and has kept this one from starting there. One
 * that shares nodes may have run beside it, unless it is starting just now. */
static bool was_kept_out(const struct terms *lease, const struct terms *other, int64_t now)
{
    return terms_overdue(other, now) && !terms_overdue(lease, now) &&
           MAX(other->start, other->end) <= lease->start && !terms_details(lease)->unsettled &&
           (lease->start == now || !terms_partial(lease));
}

/* A running lease stays, unless it never really had the node: an overdue lease was still there, or
 * the node has no name, and it is gone or the pool has only whole nodes, so that any other will do.
 * A running reservation's idle nodes may go. */
static GArray *nodes_to_leave(const struct board *board, const struct clash *clash)
{
    int64_t now = board->calendar->now;
    const struct terms *terms = &clash->own.promise->terms;
    const struct promise *other = clash->other.promise;
    GArray *nodes = ranges_of(clash->where.nodes.first, clash->where.nodes.stop, 1);
    bool any_will_do = !board->calendar->named && (!other || board->calendar->constrained == 0);
    if (holding_movable(&clash->own, now) || any_will_do)
        return nodes;
    bool never_had = other && was_kept_out(terms, &other->terms, now);
    if (terms_table(terms, DETAIL_SHARES) || (terms->kind == KIND_LEASE && !never_had))
        g_array_set_size(nodes, 0);
    else if (terms->kind == KIND_RESERVATION)
        drop_busy(board, clash, nodes);
    return nodes;
}

/* Slots that need another place, and the holding that they leave if they get one. */
struct need {
    struct want want;
    struct holding holding;
    GArray *leaving; /* NULL for slots that are missing */
};

static void clear_need(void *need)
{
    if (((struct need *)need)->leaving)
        g_array_unref(((struct need *)need)->leaving);
}

static GArray *needs_of(const struct board *board, const struct promise *promise)
{
    int64_t now = board->calendar->now;
    GArray *needs = g_array_new(FALSE, FALSE, sizeof(struct need));
    g_array_set_clear_func(needs, clear_need);
    g_autoptr(GArray) own = g_array_new(FALSE, FALSE, sizeof(struct holding));
    board_holdings_of(board, promise, now, NEVER, own);
    /* What is on exact nodes leaves none of them, and finding clashes looks at every promise. */
    bool stays = board->calendar->named && terms_table(&promise->terms, DETAIL_SHARES);
    FOR_EACH (struct holding, holding, own) {
        struct piece piece = holding->piece;
        g_autoptr(GArray) clashes = clashes_new();
        GArray *leaving = ranges_new();
        if (!stays)
            clashes_find(board, holding, OBSTACLES_ALL, clashes);
        FOR_EACH (struct clash, clash, clashes) {
            g_autoptr(GArray) nodes = nodes_to_leave(board, clash);
            ranges_add(leaving, nodes);
        }
        ranges_level(leaving, piece.nodes.each);
        struct want want = {promise, MAX(piece.start, now), piece.end, ranges_total(leaving)};
        g_array_append_vals(needs, &(struct need){want, *holding, leaving}, 1);
    }
    g_autoptr(GArray) missing = clashes_missing(board, promise);
    FOR_EACH (struct want, want, missing)
        g_array_append_vals(needs, &(struct need){.want = *want}, 1);
    return needs;
}

/* Takes up to `slots` of the need off the nodes that it is leaving. */
static void leave(struct board *board, struct need *need, int64_t slots)
{
    need->want.slots -= slots;
    if (!need->leaving || slots == 0)
        return;
    g_autoptr(GArray) nodes = ranges_new();
    ranges_fill(nodes, need->leaving, slots);
    ranges_subtract(need->leaving, nodes);
    board_lift(board, &need->holding, nodes, false);
}

static bool count_leaves_hope(const struct calendar *calendar, const struct want *want)
{
    return calendar_first_owing(calendar, want->start, want->end, calendar->capacity) == want->end;
}

static void search_for(struct board *board, GArray *needs, enum effort effort)
{
    struct board trial;
    board_copy(&trial, board);
    FOR_EACH (struct need, need, needs) {
        struct want want = need->want;
        if (want.slots > 0 && count_leaves_hope(board->calendar, &want)) {
            leave(&trial, need, want.slots);
            board_want(&trial, want.promise, want.start, want.end, want.slots);
        }
    }
    struct arrangement proof = {0};
    bool solved = trial.wants->len > 0 &&
                  !proves_wants_blocked(&trial, OBSTACLES_UNYIELDING, &proof) &&
                  puzzle_solve(&trial, effort, board->calendar->constrained == 0);
    arrangement_clear(&proof);
    board_clear(solved ? board : &trial);
    if (solved)
        *board = trial;
}

bool mend(const struct calendar *calendar, const struct promise *promise, enum effort effort,
          struct arrangement *arrangement)
{
    struct board board;
    board_init(&board, calendar);
    board_edit(&board, promise);
    g_autoptr(GArray) needs = needs_of(&board, promise);
    FOR_EACH (struct need, need, needs) {
        if (need->want.slots == 0)
            continue;
        g_autoptr(GArray) nodes = spots_find(&board, &need->want, OBSTACLES_ALL);
        leave(&board, need, ranges_total(nodes));
        placement_add(board_edit(&board, promise), need->want.start, need->want.end, nodes);
    }
    if (effort != EFFORT_NONE)
        search_for(&board, needs, effort);
    arrangement_from(&board, arrangement);
    board_clear(&board);
    return arrangement->moves->len > 0;
}
