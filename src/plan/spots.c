#include "plan/spots.h"

enum mark {
    MARK_BLOCKED,
    MARK_BEST, /* the holder has it for the purpose throughout */
    MARK_GOOD, /* the holder has it for some of the time */
    MARKS,
};

struct node_claim {
    int64_t node;
    struct claim claim;
};

/* What is on the nodes during a want. */
struct survey {
    const struct board *board;
    struct claim wanted;
    bool whole;
    GArray *allowed;
    int64_t node_limit;
    uint64_t *marks[MARKS]; /* a bit for each node */
    GArray *shared;         /* struct node_claim, where a part of a node is wanted */
    GArray *found;          /* runs in any order */
    int64_t lacking;
};

bool is_obstacle(const struct holding *holding, enum obstacles obstacles, int64_t now)
{
    switch (obstacles) {
    case OBSTACLES_UNYIELDING:
        return !holding_movable(holding, now) && !holding_yields(holding, now);
    case OBSTACLES_UNMOVABLE:
        return !holding_movable(holding, now);
    case OBSTACLES_IN_USE:
        return holding->promise->terms.kind != KIND_RESERVATION && !promise_fluid(holding->promise);
    default:
        return true;
    }
}

static void mark(const struct survey *survey, enum mark which, int64_t first, int64_t stop)
{
    stop = MIN(stop, survey->node_limit);
    while (first < stop) {
        int64_t bits = MIN(stop - first, 64 - first % 64);
        survey->marks[which][first / 64] |= (UINT64_MAX >> (64 - bits)) << (first % 64);
        first += bits;
    }
}

static void note_holding(struct survey *survey, const struct holding *holding)
{
    const struct piece *piece = &holding->piece;
    const struct claim *wanted = &survey->wanted;
    struct claim claim =
        board_claim(survey->board, holding->promise, piece->start, piece->end, piece->nodes.each);
    bool offsets = claims_offset(&claim, wanted);
    if (!survey->whole && (offsets || terms_partial(&holding->promise->terms))) {
        for (int64_t node = piece->nodes.first; node < piece->nodes.stop; node++)
            g_array_append_vals(survey->shared, &(struct node_claim){node, claim}, 1);
        return;
    }
    bool best =
        claim.start <= wanted->start && (claim.end >= wanted->end || claim.kind == KIND_LEASE);
    enum mark liking = best ? MARK_BEST : MARK_GOOD;
    mark(survey, offsets ? liking : MARK_BLOCKED, piece->nodes.first, piece->nodes.stop);
}

static void take(struct survey *survey, int64_t node, int64_t slots)
{
    slots = MIN(slots, survey->lacking);
    survey->lacking -= slots;
    ranges_append(survey->found, node, node + 1, slots);
}

/* Takes unblocked nodes that have this mark or, given MARKS, any. */
static void take_marked(struct survey *survey, enum mark liking, int64_t slots_a_node)
{
    uint64_t *blocked = survey->marks[MARK_BLOCKED];
    FOR_EACH (const struct range, range, survey->allowed) {
        for (int64_t node = range->first; node < range->stop && survey->lacking > 0;) {
            uint64_t liked = liking == MARKS ? UINT64_MAX : survey->marks[liking][node / 64];
            uint64_t open = (liked & ~blocked[node / 64]) >> (node % 64);
            if (!(open & 1)) {
                node += open ? __builtin_ctzll(open) : 64 - node % 64;
                continue;
            }
            take(survey, node, slots_a_node);
            blocked[node / 64] |= UINT64_C(1) << (node % 64);
            node++;
        }
    }
}

static int by_node(const void *first, const void *second)
{
    const struct node_claim *a = first;
    const struct node_claim *b = second;
    return (a->node > b->node) - (a->node < b->node);
}

static bool is_open(const struct survey *survey, int64_t node)
{
    return ranges_at(survey->allowed, node) &&
           !(survey->marks[MARK_BLOCKED][node / 64] >> (node % 64) & 1);
}

static void take_shared(struct survey *survey)
{
    g_autoptr(GArray) claims = g_array_new(FALSE, FALSE, sizeof(struct claim));
    g_autoptr(GArray) uncovered = ranges_new();
    g_array_sort(survey->shared, by_node);
    FOR_EACH (struct node_claim, item, survey->shared) {
        g_array_append_val(claims, item->claim);
        if (item + 1 != item_stop && item[1].node == item->node)
            continue;
        if (survey->lacking > 0 && is_open(survey, item->node)) {
            struct leeway leeway =
                claims_least_leeway(claims, &survey->wanted, survey->board->calendar->node);
            take(survey, item->node, leeway.covered);
            ranges_append(uncovered, item->node, item->node + 1, leeway.slots - leeway.covered);
        }
        mark(survey, MARK_BLOCKED, item->node, item->node + 1);
        g_array_set_size(claims, 0);
    }
    FOR_EACH (struct range, range, uncovered)
        for (int64_t node = range->first; node < range->stop; node++)
            take(survey, node, range->each);
}

/* Whatever starts by `spared` is an obstacle too. */
static GArray *find(const struct board *board, const struct want *want, enum obstacles obstacles,
                    int64_t spared)
{
    const struct calendar *calendar = board->calendar;
    g_autoptr(GArray) allowed = g_array_copy(calendar->nodes);
    if (promise_pin(want->promise))
        ranges_keep(allowed, promise_pin(want->promise));
    if (allowed->len == 0)
        return ranges_new();
    int64_t node_limit = g_array_index(allowed, struct range, allowed->len - 1).stop;
    size_t words = (size_t)units_for(node_limit, 64);
    g_autofree uint64_t *bits = g_new0(uint64_t, MARKS * words);
    g_autoptr(GArray) shared = g_array_new(FALSE, FALSE, sizeof(struct node_claim));
    struct survey survey = {
        .board = board,
        .wanted = board_claim(board, want->promise, want->start, want->end, 1),
        .whole = !terms_partial(&want->promise->terms),
        .allowed = allowed,
        .node_limit = node_limit,
        .marks = {bits, bits + words, bits + 2 * words},
        .shared = shared,
        .found = ranges_new(),
        .lacking = want->slots,
    };
    g_autoptr(GArray) holdings = board_holdings(board, want->start, want->end);
    FOR_EACH (struct holding, holding, holdings)
        if (holding->piece.start <= spared || is_obstacle(holding, obstacles, calendar->now))
            note_holding(&survey, holding);
    take_shared(&survey);
    for (enum mark liking = survey.whole ? MARK_BEST : MARKS; liking <= MARKS; liking++)
        take_marked(&survey, liking, shape_slots(calendar->node, survey.wanted.slot));
    ranges_tidy(survey.found);
    return survey.found;
}

GArray *spots_find(const struct board *board, const struct want *want, enum obstacles obstacles)
{
    return find(board, want, obstacles, -1);
}

GArray *spots_find_before(const struct board *board, const struct want *want, int64_t time)
{
    return find(board, want, OBSTACLES_UNMOVABLE, time);
}

bool spots_fill(struct board *board, enum obstacles obstacles)
{
    guint left = 0;
    FOR_EACH (struct want, want, board->wants) {
        g_autoptr(GArray) nodes = spots_find(board, want, obstacles);
        placement_add(board_edit(board, want->promise), want->start, want->end, nodes);
        want->slots -= ranges_total(nodes);
        if (want->slots > 0)
            g_array_index(board->wants, struct want, left++) = *want;
    }
    g_array_set_size(board->wants, left);
    return left == 0;
}
