#include "place/proof.h"

static struct shape shape_times(struct shape shape, int64_t factor)
{
    return (struct shape){shape.cores * factor, shape.mebibytes * factor, shape.gpus * factor};
}

static bool blame(struct arrangement *arrangement, enum hindrance hindrance, int64_t at,
                  int64_t short_by)
{
    arrangement->hindrance = hindrance;
    arrangement->shortage = (struct shortage){at, short_by};
    return true;
}

/* A node that several outages name is down once. Leaving out all but one keeps a proof sound. */
static bool is_down_already(const struct holding *holding, GArray *down)
{
    if (holding->promise->terms.kind != KIND_OUTAGE || promise_fluid(holding->promise))
        return false;
    const struct piece *own = &holding->piece;
    FOR_EACH (const struct piece, other, down)
        if (own->start < other->end && other->start < own->end &&
            own->nodes.first < other->nodes.stop && other->nodes.first < own->nodes.stop)
            return true;
    g_array_append_val(down, holding->piece);
    return false;
}

/* Takes the pool for one large node, with only the resource that `slot` has. */
static bool runs_out(const struct board *board, const struct want *want, struct shape slot,
                     struct arrangement *arrangement)
{
    const struct calendar *calendar = board->calendar;
    g_autoptr(GArray) holdings = board_holdings(board, want->start, want->end);
    g_autoptr(GArray) claims = g_array_new(FALSE, FALSE, sizeof(struct claim));
    g_autoptr(GArray) down = placement_new();
    FOR_EACH (struct holding, holding, holdings) {
        struct piece piece = holding->piece;
        if (is_down_already(holding, down))
            continue;
        struct claim claim = board_claim(board, holding->promise, piece.start, piece.end,
                                         (piece.nodes.stop - piece.nodes.first) * piece.nodes.each);
        g_array_append_val(claims, claim);
    }
    struct claim wanted = board_claim(board, want->promise, want->start, want->end, 1);
    wanted.slot = slot;
    g_autoptr(GArray) steps =
        claims_leeway(claims, &wanted, shape_times(calendar->node, ranges_total(calendar->nodes)));
    int64_t time = want->start;
    FOR_EACH (struct leeway, step, steps) {
        if (step->slots >= 0 && step->slots < want->slots) {
            arrangement->resource = slot.gpus ? "GPUs" : "memory";
            arrangement->retry_at = step->end;
            return blame(arrangement, HINDRANCE_CAPACITY, time, want->slots - step->slots);
        }
        time = step->end;
    }
    return false;
}

bool proves_capacity(const struct board *board, struct arrangement *arrangement)
{
    const struct calendar *calendar = board->calendar;
    FOR_EACH (const struct want, want, board->wants) {
        struct shape slot = calendar_slot(calendar, &want->promise->terms);
        const GArray *pin = promise_pin(want->promise);
        int64_t most =
            shape_slots(calendar->node, slot) * ranges_total(pin ? pin : calendar->nodes);
        if (want->slots > most) {
            arrangement->blockers = g_ptr_array_new();
            arrangement->retry_at = NEVER;
            return blame(arrangement, HINDRANCE_CAPACITY, want->start, want->slots - most);
        }
        if (calendar_has(calendar, GROUP_UNSETTLED) ||
            !(calendar_has(calendar, GROUP_PARTIAL) || terms_partial(&want->promise->terms)))
            continue;
        if ((slot.mebibytes &&
             runs_out(board, want, (struct shape){.mebibytes = slot.mebibytes}, arrangement)) ||
            (slot.gpus && runs_out(board, want, (struct shape){.gpus = slot.gpus}, arrangement)))
            return true;
    }
    return false;
}

static int64_t lacking_until(const struct board *board, struct want want, int64_t end,
                             enum obstacles obstacles)
{
    want.end = end;
    g_autoptr(GArray) nodes = spots_find(board, &want, obstacles);
    return want.slots - ranges_total(nodes);
}

static void add_blocker(struct arrangement *arrangement, const struct promise *promise)
{
    if (!arrangement->blockers)
        arrangement->blockers = g_ptr_array_new();
    if (promise && !g_ptr_array_find(arrangement->blockers, promise, NULL))
        g_ptr_array_add(arrangement->blockers, (void *)promise);
}

/* It first fails where the longest stretch from its start that would fit comes to an end. Until one
 * of the obstacles up to there is over, a later start has them all in its way too. */
static void explain_blocked(const struct board *board, const struct want *want,
                            enum obstacles obstacles, struct arrangement *arrangement)
{
    g_autoptr(GArray) holdings = board_holdings(board, want->start, want->end);
    int64_t at = want->start;
    int64_t latest = at;
    FOR_EACH (struct holding, holding, holdings)
        latest = MAX(latest, holding->piece.start);
    while (at < latest) {
        int64_t middle = at + (latest - at) / 2;
        if (lacking_until(board, *want, middle + 1, obstacles) > 0)
            latest = middle;
        else
            at = middle + 1;
    }
    blame(arrangement, HINDRANCE_NODES_TAKEN, at, lacking_until(board, *want, at + 1, obstacles));
    arrangement->retry_at = NEVER;
    add_blocker(arrangement, NULL);
    const GArray *pin = promise_pin(want->promise);
    FOR_EACH (struct holding, holding, holdings) {
        struct range range = holding->piece.nodes;
        g_autoptr(GArray) nodes = ranges_of(range.first, range.stop, 1);
        if (pin)
            ranges_keep(nodes, pin);
        if (holding->promise == board->subject || holding->piece.start > at || nodes->len == 0 ||
            !is_obstacle(holding, obstacles, board->calendar->now))
            continue;
        arrangement->retry_at = MIN(arrangement->retry_at, holding->piece.end);
        add_blocker(arrangement, holding->promise);
    }
}

bool proves_wants_blocked(const struct board *board, enum obstacles obstacles,
                          struct arrangement *arrangement)
{
    FOR_EACH (const struct want, want, board->wants) {
        if (!promise_fluid(want->promise) &&
            lacking_until(board, *want, want->end, obstacles) > 0) {
            explain_blocked(board, want, obstacles, arrangement);
            return true;
        }
    }
    return false;
}

bool proves_displaced_stuck(const struct board *board, struct arrangement *arrangement)
{
    const struct terms *subject = &board->subject->terms;
    FOR_EACH (const struct want, want, board->wants) {
        if (want->promise == board->subject || !promise_pin(want->promise) ||
            promise_fluid(want->promise))
            continue;
        /* All its slots count, and not only those that were lifted. */
        struct want whole = *want;
        struct span span = promise_count_at(want->promise, want->start, want->end);
        if (!terms_table(&want->promise->terms, DETAIL_SPANS) ||
            terms_repeat(&want->promise->terms))
            whole.slots =
                terms_details(&want->promise->terms)->unsettled ? want->slots : span.count;
        int64_t lacking = lacking_until(board, whole, want->end, OBSTACLES_UNYIELDING);
        if (lacking > 0) {
            add_blocker(arrangement, want->promise);
            return blame(arrangement, HINDRANCE_NODES_TAKEN, MAX(want->start, subject->start),
                         MIN(lacking, subject->count));
        }
    }
    return false;
}

/* How many of the subject's slots at that instant don't fit on these nodes. */
static int64_t excess_at(const struct board *board, int64_t at, const GArray *nodes)
{
    const struct promise *subject = board->subject;
    if (!terms_partial(&subject->terms))
        return ranges_total(nodes);
    struct board without;
    board_copy(&without, board);
    GArray *placement = board_edit(&without, subject);
    g_autoptr(GArray) excess = placement_at(placement, &subject->terms, at);
    g_array_set_size(placement, 0);
    g_autoptr(GArray) room =
        spots_find(&without, &(struct want){subject, at, at + 1, INT64_MAX}, OBSTACLES_UNMOVABLE);
    board_clear(&without);
    ranges_subtract(excess, room);
    return MAX(1, ranges_total(excess));
}

bool proves_nodes_taken(const struct board *board, const GArray *taken,
                        struct arrangement *arrangement)
{
    g_autoptr(GArray) clashes = clashes_new();
    int64_t at = NEVER;
    FOR_EACH (const struct holding, holding, taken) {
        if (holding->piece.start <= at)
            clashes_find(board, holding, OBSTACLES_UNMOVABLE, clashes);
        FOR_EACH (struct clash, clash, clashes)
            at = MIN(at, clash->where.start);
    }
    if (clashes->len == 0)
        return false;
    g_autoptr(GArray) nodes = ranges_new();
    arrangement->retry_at = NEVER;
    FOR_EACH (struct clash, clash, clashes) {
        if (clash->where.start > at)
            continue;
        g_array_append_val(nodes, clash->where.nodes);
        add_blocker(arrangement, clash->other.promise);
        if (clash->other.promise)
            arrangement->retry_at = MIN(arrangement->retry_at, clash->other.piece.end);
    }
    ranges_tidy(nodes);
    ranges_level(nodes, 1);
    return blame(arrangement, HINDRANCE_NODES_TAKEN, at, excess_at(board, at, nodes));
}
