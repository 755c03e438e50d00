#include "place/greedy.h"

enum {
    FIRST_BATCH = 16, /* nodes */
};

enum mark {
    MARK_BLOCKED,
    MARK_BEST, /* the holder has it for the purpose throughout */
    MARK_GOOD, /* the holder has it for some of the time */
    MARKS,
};

/* One of a list for each node. */
struct use_link {
    guint use;  /* an index into the survey's uses */
    guint next; /* 1 + an index into its shared, or 0 */
};

/* What is on the nodes while slots need a place. */
struct node_survey {
    const struct witness *witness;
    struct node_use wanted;
    bool whole;
    GArray *allowed;
    int64_t node_limit;
    struct range batch;     /* the nodes that are being looked at */
    uint64_t *marks[MARKS]; /* a bit for each node */
    /* Where a part of a node is wanted, what it could share with: */
    GArray *uses;
    GArray *shared;      /* struct use_link */
    guint *first_shared; /* for each node, as `next` */
    bool has_credit;     /* some of that is its own holder's, of the other kind */
    GArray *found;       /* runs in any order */
    int64_t lacking;
};

bool is_obstacle(const struct allocation *allocation, enum obstacles obstacles, int64_t now)
{
    switch (obstacles) {
    case OBSTACLES_UNYIELDING:
        return !allocation_movable(allocation, now) && !allocation_yields(allocation, now);
    case OBSTACLES_UNMOVABLE:
        return !allocation_movable(allocation, now);
    case OBSTACLES_IN_USE:
        return allocation->promise->terms.kind != KIND_RESERVATION &&
               !promise_flexible(allocation->promise);
    case OBSTACLES_IN_USE_UNMOVABLE:
        return allocation->promise->terms.kind != KIND_RESERVATION &&
               !allocation_movable(allocation, now);
    default:
        return true;
    }
}

static void mark(const struct node_survey *survey, enum mark which, int64_t first, int64_t stop)
{
    stop = MIN(stop, survey->node_limit);
    while (first < stop) {
        int64_t bits = MIN(stop - first, 64 - first % 64);
        survey->marks[which][first / 64] |= (UINT64_MAX >> (64 - bits)) << (first % 64);
        first += bits;
    }
}

static void note_shared(struct node_survey *survey, const struct node_use *use, struct range nodes)
{
    if (!survey->first_shared)
        survey->first_shared = g_new0(guint, (size_t)survey->node_limit);
    for (int64_t node = MAX(nodes.first, survey->batch.first);
         node < MIN(nodes.stop, survey->batch.stop); node++) {
        struct use_link link = {survey->uses->len, survey->first_shared[node]};
        survey->first_shared[node] = g_array_append_val(survey->shared, link)->len;
    }
    g_array_append_vals(survey->uses, use, 1);
}

static void note_allocation(struct node_survey *survey, const struct allocation *allocation)
{
    const struct piece *piece = &allocation->piece;
    const struct node_use *wanted = &survey->wanted;
    struct node_use use = witness_use(survey->witness, allocation->promise, piece->start,
                                      piece->end, piece->nodes.each);
    bool offsets = uses_offset(&use, wanted);
    if (!survey->whole && (offsets || terms_partial(&allocation->promise->terms))) {
        survey->has_credit |= offsets;
        note_shared(survey, &use, piece->nodes);
        return;
    }
    bool best = use.start <= wanted->start && (use.end >= wanted->end || use.kind == KIND_LEASE);
    enum mark liking = best ? MARK_BEST : MARK_GOOD;
    mark(survey, offsets ? liking : MARK_BLOCKED, piece->nodes.first, piece->nodes.stop);
}

static void take(struct node_survey *survey, int64_t node, int64_t slots)
{
    slots = MIN(slots, survey->lacking);
    survey->lacking -= slots;
    ranges_append(survey->found, node, node + 1, slots);
}

/* Takes unblocked nodes that have this mark or, given MARKS, any. */
static void take_marked(struct node_survey *survey, enum mark liking, int64_t slots_a_node)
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

static struct free_slots free_slots_on(const struct node_survey *survey, int64_t node, GArray *uses)
{
    g_array_set_size(uses, 0);
    for (guint next = survey->first_shared[node]; next > 0;) {
        const struct use_link *link = &g_array_index(survey->shared, struct use_link, next - 1);
        g_array_append_val(uses, g_array_index(survey->uses, struct node_use, link->use));
        next = link->next;
    }
    return free_slots_throughout(uses, &survey->wanted, survey->witness->calendar->node);
}

static bool is_blocked(const struct node_survey *survey, int64_t node)
{
    return survey->marks[MARK_BLOCKED][node / 64] >> (node % 64) & 1;
}

static void take_shared(struct node_survey *survey)
{
    g_autoptr(GArray) uses = g_array_new(FALSE, FALSE, sizeof(struct node_use));
    g_autoptr(GArray) uncovered = ranges_new();
    g_autoptr(GArray) batch =
        ranges_between(survey->allowed, survey->batch.first, survey->batch.stop);
    FOR_EACH (const struct range, range, batch) {
        for (int64_t node = range->first; node < range->stop && survey->lacking > 0; node++) {
            if (!survey->first_shared[node] || is_blocked(survey, node))
                continue;
            struct free_slots room = free_slots_on(survey, node, uses);
            int64_t at_once = survey->has_credit ? room.covered : MAX(room.slots, 0);
            take(survey, node, at_once);
            ranges_append(uncovered, node, node + 1, room.slots - at_once);
            mark(survey, MARK_BLOCKED, node, node + 1);
        }
    }
    FOR_EACH (struct range, range, uncovered)
        for (int64_t node = range->first; node < range->stop; node++)
            take(survey, node, range->each);
}

/* A part goes to the first shared node that has room, unless its holder has one for it, so the
 * nodes are looked at a few at a time. Whatever starts by `spared` is an obstacle too. */
static void survey_nodes(struct node_survey *survey, bool pinned, enum obstacles obstacles,
                         int64_t spared)
{
    const struct witness *witness = survey->witness;
    const struct node_use *wanted = &survey->wanted;
    bool in_batches = !survey->whole && !wanted->holder;
    g_autoptr(GArray) allocations = in_batches || pinned
                                        ? g_array_new(FALSE, FALSE, sizeof(struct allocation))
                                        : witness_allocations(witness, wanted->start, wanted->end);
    int64_t lowest = ranges_hull(survey->allowed).first;
    for (int64_t first = lowest; first < survey->node_limit && survey->lacking > 0;
         first = survey->batch.stop) {
        int64_t count = in_batches ? FIRST_BATCH + (first - lowest) / 4 : survey->node_limit;
        survey->batch = (struct range){first, MIN(first + count, survey->node_limit), 1};
        if (in_batches || pinned)
            witness_find(witness, (struct piece){wanted->start, wanted->end, survey->batch},
                         allocations);
        FOR_EACH (struct allocation, allocation, allocations)
            if (allocation->piece.start <= spared ||
                is_obstacle(allocation, obstacles, witness->calendar->now))
                note_allocation(survey, allocation);
        if (survey->first_shared)
            take_shared(survey);
        g_array_set_size(allocations, 0);
        g_array_set_size(survey->shared, 0);
        g_array_set_size(survey->uses, 0);
    }
}

static GArray *find(const struct witness *witness, const struct unplaced *unplaced,
                    enum obstacles obstacles, int64_t spared)
{
    const struct calendar *calendar = witness->calendar;
    g_autoptr(GArray) allowed = promise_allowed_nodes(calendar, unplaced->promise);
    if (allowed->len == 0)
        return ranges_new();
    int64_t node_limit = ranges_hull(allowed).stop;
    size_t words = (size_t)units_for(node_limit, 64);
    g_autofree uint64_t *bits = g_new0(uint64_t, MARKS * words);
    g_autoptr(GArray) shared = g_array_new(FALSE, FALSE, sizeof(struct use_link));
    g_autoptr(GArray) uses = g_array_new(FALSE, FALSE, sizeof(struct node_use));
    struct node_survey survey = {
        .witness = witness,
        .wanted = witness_use(witness, unplaced->promise, unplaced->start, unplaced->end, 1),
        .whole = !terms_partial(&unplaced->promise->terms),
        .allowed = allowed,
        .node_limit = node_limit,
        .marks = {bits, bits + words, bits + 2 * words},
        .uses = uses,
        .shared = shared,
        .found = ranges_new(),
        .lacking = unplaced->slots,
    };
    survey_nodes(&survey, promise_pin(unplaced->promise), obstacles, spared);
    g_free(survey.first_shared);
    for (enum mark liking = survey.whole ? MARK_BEST : MARKS; liking <= MARKS; liking++)
        take_marked(&survey, liking, shape_slots(calendar->node, survey.wanted.slot));
    ranges_tidy(survey.found);
    return survey.found;
}

GArray *greedy_find(const struct witness *witness, const struct unplaced *unplaced,
                    enum obstacles obstacles)
{
    return find(witness, unplaced, obstacles, -1);
}

GArray *greedy_find_before(const struct witness *witness, const struct unplaced *unplaced,
                           int64_t time)
{
    return find(witness, unplaced, OBSTACLES_UNMOVABLE, time);
}

bool greedy_fill(struct witness *witness, enum obstacles obstacles)
{
    guint left = 0;
    FOR_EACH (struct unplaced, unplaced, witness->unplaced) {
        g_autoptr(GArray) nodes = greedy_find(witness, unplaced, obstacles);
        placement_add(witness_edit(witness, unplaced->promise), unplaced->start, unplaced->end,
                      nodes);
        unplaced->slots -= ranges_total(nodes);
        if (unplaced->slots > 0)
            g_array_index(witness->unplaced, struct unplaced, left++) = *unplaced;
    }
    g_array_set_size(witness->unplaced, left);
    return left == 0;
}
