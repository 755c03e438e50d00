#include "place/overlaps.h"

GArray *clashes_new(void)
{
    return g_array_new(FALSE, FALSE, sizeof(struct clash));
}

static struct piece overlap(const struct piece *a, const struct piece *b)
{
    struct range nodes = {MAX(a->nodes.first, b->nodes.first), MIN(a->nodes.stop, b->nodes.stop),
                          1};
    return (struct piece){MAX(a->start, b->start), MIN(a->end, b->end), nodes};
}

static struct claim claim_of(const struct board *board, const struct holding *holding)
{
    const struct piece *piece = &holding->piece;
    return board_claim(board, holding->promise, piece->start, piece->end, piece->nodes.each);
}

static void add_clash(GArray *clashes, const struct holding *own, const struct holding *other,
                      struct piece where)
{
    if (where.start < where.end && where.nodes.first < where.nodes.stop)
        g_array_append_vals(clashes, &(struct clash){*own, *other, where}, 1);
}

/* Parts of a node clash only when it is overfull, and then with all the other parts on it. */
static void find_overfull(const struct board *board, const struct holding *own, struct piece where,
                          const GArray *neighbours, GArray *clashes)
{
    g_autoptr(GArray) claims = g_array_new(FALSE, FALSE, sizeof(struct claim));
    FOR_EACH (const struct holding, other, neighbours) {
        struct claim claim = claim_of(board, other);
        if (other->piece.nodes.first < where.nodes.stop &&
            where.nodes.first < other->piece.nodes.stop)
            g_array_append_val(claims, claim);
    }
    struct claim wanted = board_claim(board, own->promise, where.start, where.end, 1);
    g_autoptr(GArray) steps = claims_leeway(claims, &wanted, board->calendar->node);
    FOR_EACH (struct leeway, step, steps) {
        bool overfull = step->slots < 0;
        if (overfull && step + 1 != step_stop && step[1].slots < 0)
            continue;
        where.end = step->end;
        guint before = clashes->len;
        FOR_EACH (const struct holding, other, overfull ? neighbours : NULL)
            if (other->promise != own->promise && terms_partial(&other->promise->terms))
                add_clash(clashes, own, other, overlap(&where, &other->piece));
        if (overfull && clashes->len == before)
            add_clash(clashes, own, &(struct holding){0}, where);
        where.start = step->end;
    }
}

static void find_absent(const struct board *board, const struct holding *own, struct piece where,
                        GArray *clashes)
{
    g_autoptr(GArray) absent = ranges_of(where.nodes.first, where.nodes.stop, 1);
    ranges_drop(absent, board->calendar->nodes);
    FOR_EACH (struct range, range, absent)
        add_clash(clashes, own, &(struct holding){0},
                  (struct piece){where.start, where.end, *range});
}

void clashes_find(const struct board *board, const struct holding *holding,
                  enum obstacles obstacles, GArray *clashes)
{
    int64_t now = board->calendar->now;
    struct piece where = holding->piece;
    where.start = MAX(where.start, now);
    struct claim own = claim_of(board, holding);
    bool partial = terms_partial(&holding->promise->terms);
    g_autoptr(GArray) holdings = board_holdings(board, where.start, where.end);
    g_autoptr(GArray) neighbours = g_array_new(FALSE, FALSE, sizeof(struct holding));
    FOR_EACH (struct holding, other, holdings) {
        struct piece shared = overlap(&where, &other->piece);
        bool itself = other->promise == holding->promise;
        if (shared.nodes.first >= shared.nodes.stop ||
            !(itself || is_obstacle(other, obstacles, now)))
            continue;
        struct claim claim = claim_of(board, other);
        bool down_twice = !own.holder && !claim.holder && !promise_fluid(other->promise) &&
                          !promise_fluid(holding->promise);
        if (partial && (terms_partial(&other->promise->terms) || claims_offset(&own, &claim)))
            g_array_append_val(neighbours, *other);
        else if (!itself && !down_twice && !claims_offset(&own, &claim))
            add_clash(clashes, holding, other, shared);
    }
    for (int64_t node = where.nodes.first; partial && node < where.nodes.stop; node++)
        find_overfull(board, holding, (struct piece){where.start, where.end, {node, node + 1, 1}},
                      neighbours, clashes);
    find_absent(board, holding, where, clashes);
}

GArray *clashes_of(const struct board *board, const struct promise *promise, int64_t start,
                   int64_t end)
{
    GArray *clashes = clashes_new();
    g_autoptr(GArray) own = g_array_new(FALSE, FALSE, sizeof(struct holding));
    board_holdings_of(board, promise, start, end, own);
    FOR_EACH (struct holding, holding, own)
        clashes_find(board, holding, OBSTACLES_ALL, clashes);
    return clashes;
}

/* A fluid promise may lack slots for any part of a span. */
static void add_gaps(const struct board *board, const struct promise *promise,
                     const struct span *span, GArray *missing)
{
    g_autoptr(GArray) own = g_array_new(FALSE, FALSE, sizeof(struct holding));
    g_autoptr(GArray) placed = ranges_new();
    board_holdings_of(board, promise, span->start, span->end, own);
    FOR_EACH (struct holding, holding, own) {
        struct piece piece = holding->piece;
        struct range during = {piece.start, piece.end,
                               (piece.nodes.stop - piece.nodes.first) * piece.nodes.each};
        g_array_append_val(placed, during);
    }
    ranges_tidy(placed);
    g_autoptr(GArray) gaps = ranges_of(span->start, span->end, span->count);
    ranges_subtract(gaps, placed);
    FOR_EACH (struct range, gap, gaps)
        g_array_append_vals(missing, &(struct want){promise, gap->first, gap->stop, gap->each}, 1);
}

/* What a steady promise lacks, it lacks for the whole of a span, so its first instant tells. */
GArray *clashes_missing(const struct board *board, const struct promise *promise)
{
    GArray *missing = g_array_new(FALSE, FALSE, sizeof(struct want));
    g_autoptr(GArray) spans = calendar_spans(board->calendar, &promise->terms);
    g_autoptr(GArray) own = g_array_new(FALSE, FALSE, sizeof(struct holding));
    int64_t earlier = 0;
    FOR_EACH (struct span, span, spans) {
        if (promise_fluid(promise)) {
            add_gaps(board, promise, span, missing);
            continue;
        }
        struct want want = {promise, span->start, span->end, span->count + earlier};
        g_array_set_size(own, 0);
        board_holdings_of(board, promise, span->start, span->start + 1, own);
        FOR_EACH (struct holding, holding, own) {
            struct range nodes = holding->piece.nodes;
            want.slots -= (nodes.stop - nodes.first) * nodes.each;
        }
        if (want.slots > 0)
            g_array_append_val(missing, want);
        if (terms_details(&promise->terms)->first_available)
            earlier += span->count - MAX(want.slots, 0);
    }
    return missing;
}

bool clashes_none(const struct calendar *calendar, const struct promise *promise)
{
    struct board board;
    board_init(&board, calendar);
    g_autoptr(GArray) clashes = clashes_of(&board, promise, calendar->now, NEVER);
    g_autoptr(GArray) missing = clashes_missing(&board, promise);
    board_clear(&board);
    return clashes->len == 0 && missing->len == 0;
}

GPtrArray *clashes_suspects(const struct calendar *calendar)
{
    GPtrArray *suspects = calendar_group(calendar, GROUP_UNSETTLED);
    g_autoptr(GPtrArray) due = g_ptr_array_new();
    if (calendar->placed > 0)
        agenda_ending_by(&calendar->agenda, calendar->now + 1, due);
    for (guint i = 0; i < due->len; i++) {
        const struct terms *terms = &((struct promise *)due->pdata[i])->terms;
        if (terms_overdue(terms, calendar->now) && !terms_details(terms)->unsettled)
            g_ptr_array_add(suspects, due->pdata[i]);
    }
    g_ptr_array_sort(suspects, promise_compare);
    return suspects;
}
