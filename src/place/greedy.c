#include "place/greedy.h"

enum mark {
    MARK_BLOCKED,
    MARK_BEST, /* the holder has it for the purpose throughout */
    MARK_GOOD, /* the holder has it for some of the time */
    MARKS,
};

/* One of a list for each node. */
struct node_claim {
    guint claim; /* an index into the survey's claims */
    guint next;  /* 1 + an index into its shared, or 0 */
};

/* What is on the nodes during a want. */
struct survey {
    const struct board *board;
    struct claim wanted;
    bool whole;
    GArray *allowed;
    int64_t node_limit;
    uint64_t *marks[MARKS]; /* a bit for each node */
    /* Where a part of a node is wanted, what it could share with: */
    GArray *claims;
    GArray *shared;      /* struct node_claim */
    guint *first_shared; /* for each node, as `next` */
    bool has_credit;     /* some of that is its own holder's, of the other kind */
    GArray *found;       /* runs in any order */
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
    case OBSTACLES_IN_USE_UNMOVABLE:
        return holding->promise->terms.kind != KIND_RESERVATION && !holding_movable(holding, now);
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

static void note_shared(struct survey *survey, const struct claim *claim, struct range nodes)
{
    if (!survey->first_shared)
        survey->first_shared = g_new0(guint, (size_t)survey->node_limit);
    for (int64_t node = nodes.first; node < MIN(nodes.stop, survey->node_limit); node++) {
        struct node_claim item = {survey->claims->len, survey->first_shared[node]};
        survey->first_shared[node] = g_array_append_val(survey->shared, item)->len;
    }
    g_array_append_vals(survey->claims, claim, 1);
}

static void note_holding(struct survey *survey, const struct holding *holding)
{
    const struct piece *piece = &holding->piece;
    const struct claim *wanted = &survey->wanted;
    struct claim claim =
        board_claim(survey->board, holding->promise, piece->start, piece->end, piece->nodes.each);
    bool offsets = claims_offset(&claim, wanted);
    if (!survey->whole && (offsets || terms_partial(&holding->promise->terms))) {
        survey->has_credit |= offsets;
        note_shared(survey, &claim, piece->nodes);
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

static struct leeway leeway_on(const struct survey *survey, int64_t node, GArray *claims)
{
    g_array_set_size(claims, 0);
    for (guint next = survey->first_shared[node]; next > 0;) {
        const struct node_claim *item = &g_array_index(survey->shared, struct node_claim, next - 1);
        g_array_append_val(claims, g_array_index(survey->claims, struct claim, item->claim));
        next = item->next;
    }
    return claims_least_leeway(claims, &survey->wanted, survey->board->calendar->node);
}

static bool is_blocked(const struct survey *survey, int64_t node)
{
    return survey->marks[MARK_BLOCKED][node / 64] >> (node % 64) & 1;
}

static void take_shared(struct survey *survey)
{
    g_autoptr(GArray) claims = g_array_new(FALSE, FALSE, sizeof(struct claim));
    g_autoptr(GArray) uncovered = ranges_new();
    FOR_EACH (const struct range, range, survey->allowed) {
        for (int64_t node = range->first; node < range->stop && survey->lacking > 0; node++) {
            if (!survey->first_shared[node] || is_blocked(survey, node))
                continue;
            struct leeway leeway = leeway_on(survey, node, claims);
            int64_t at_once = survey->has_credit ? leeway.covered : MAX(leeway.slots, 0);
            take(survey, node, at_once);
            ranges_append(uncovered, node, node + 1, leeway.slots - at_once);
            mark(survey, MARK_BLOCKED, node, node + 1);
        }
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
    int64_t node_limit = ranges_hull(allowed).stop;
    size_t words = (size_t)units_for(node_limit, 64);
    g_autofree uint64_t *bits = g_new0(uint64_t, MARKS * words);
    g_autoptr(GArray) shared = g_array_new(FALSE, FALSE, sizeof(struct node_claim));
    g_autoptr(GArray) claims = g_array_new(FALSE, FALSE, sizeof(struct claim));
    struct survey survey = {
        .board = board,
        .wanted = board_claim(board, want->promise, want->start, want->end, 1),
        .whole = !terms_partial(&want->promise->terms),
        .allowed = allowed,
        .node_limit = node_limit,
        .marks = {bits, bits + words, bits + 2 * words},
        .claims = claims,
        .shared = shared,
        .found = ranges_new(),
        .lacking = want->slots,
    };
    g_autoptr(GArray) holdings = board_holdings(board, want->start, want->end);
    FOR_EACH (struct holding, holding, holdings)
        if (holding->piece.start <= spared || is_obstacle(holding, obstacles, calendar->now))
            note_holding(&survey, holding);
    if (survey.first_shared)
        take_shared(&survey);
    g_free(survey.first_shared);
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
