#include "place/greedy.h"

enum {
    FIRST_BATCH = 16, /* nodes */
};

enum node_mark {
    MARK_BLOCKED,
    MARK_BEST, /* the holder has it for the purpose throughout */
    MARK_GOOD, /* the holder has it for some of the time */
    MARKS,
};

/* One of a list for each node. */
struct use_link {
    guint use;  /* an index into the scan's uses */
    guint next; /* 1 + an index into its shared, or 0 */
};

/* What is on the nodes while slots need a place. */
struct node_scan {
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

bool is_obstacle(const struct allocation *allocation, enum obstacle_filter obstacles, int64_t now)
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

static void mark(const struct node_scan *scan, enum node_mark which, int64_t first, int64_t stop)
{
    stop = MIN(stop, scan->node_limit);
    while (first < stop) {
        int64_t bits = MIN(stop - first, 64 - first % 64);
        scan->marks[which][first / 64] |= (UINT64_MAX >> (64 - bits)) << (first % 64);
        first += bits;
    }
}

static void note_shared(struct node_scan *scan, const struct node_use *use, struct range nodes)
{
    if (!scan->first_shared)
        scan->first_shared = g_new0(guint, (size_t)scan->node_limit);
    for (int64_t node = MAX(nodes.first, scan->batch.first);
         node < MIN(nodes.stop, scan->batch.stop); node++) {
        struct use_link link = {scan->uses->len, scan->first_shared[node]};
        scan->first_shared[node] = g_array_append_val(scan->shared, link)->len;
    }
    g_array_append_vals(scan->uses, use, 1);
}

static void note_allocation(struct node_scan *scan, const struct allocation *allocation)
{
    const struct piece *piece = &allocation->piece;
    const struct node_use *wanted = &scan->wanted;
    struct node_use use = witness_use(scan->witness, allocation->promise, piece->start, piece->end,
                                      piece->nodes.each);
    bool offsets = uses_offset(&use, wanted);
    if (!scan->whole && (offsets || terms_partial(&allocation->promise->terms))) {
        scan->has_credit |= offsets;
        note_shared(scan, &use, piece->nodes);
        return;
    }
    bool best = use.start <= wanted->start && (use.end >= wanted->end || use.kind == KIND_LEASE);
    enum node_mark liking = best ? MARK_BEST : MARK_GOOD;
    mark(scan, offsets ? liking : MARK_BLOCKED, piece->nodes.first, piece->nodes.stop);
}

static void take(struct node_scan *scan, int64_t node, int64_t slots)
{
    slots = MIN(slots, scan->lacking);
    scan->lacking -= slots;
    ranges_append(scan->found, node, node + 1, slots);
}

/* Takes unblocked nodes that have this mark or, given MARKS, any. */
static void take_marked(struct node_scan *scan, enum node_mark liking, int64_t slots_a_node)
{
    uint64_t *blocked = scan->marks[MARK_BLOCKED];
    FOR_EACH (const struct range, range, scan->allowed) {
        for (int64_t node = range->first; node < range->stop && scan->lacking > 0;) {
            uint64_t liked = liking == MARKS ? UINT64_MAX : scan->marks[liking][node / 64];
            uint64_t open = (liked & ~blocked[node / 64]) >> (node % 64);
            if (!(open & 1)) {
                node += open ? __builtin_ctzll(open) : 64 - node % 64;
                continue;
            }
            take(scan, node, slots_a_node);
            blocked[node / 64] |= UINT64_C(1) << (node % 64);
            node++;
        }
    }
}

static struct free_slots free_slots_on(const struct node_scan *scan, int64_t node, GArray *uses)
{
    g_array_set_size(uses, 0);
    for (guint next = scan->first_shared[node]; next > 0;) {
        const struct use_link *link = &g_array_index(scan->shared, struct use_link, next - 1);
        g_array_append_val(uses, g_array_index(scan->uses, struct node_use, link->use));
        next = link->next;
    }
    return free_slots_throughout(uses, &scan->wanted, scan->witness->calendar->node);
}

static bool is_blocked(const struct node_scan *scan, int64_t node)
{
    return scan->marks[MARK_BLOCKED][node / 64] >> (node % 64) & 1;
}

static void take_shared(struct node_scan *scan)
{
    g_autoptr(GArray) uses = g_array_new(FALSE, FALSE, sizeof(struct node_use));
    g_autoptr(GArray) uncovered = ranges_new();
    g_autoptr(GArray) batch = ranges_between(scan->allowed, scan->batch.first, scan->batch.stop);
    FOR_EACH (const struct range, range, batch) {
        for (int64_t node = range->first; node < range->stop && scan->lacking > 0; node++) {
            if (!scan->first_shared[node] || is_blocked(scan, node))
                continue;
            struct free_slots room = free_slots_on(scan, node, uses);
            int64_t at_once = scan->has_credit ? room.covered : MAX(room.slots, 0);
            take(scan, node, at_once);
            ranges_append(uncovered, node, node + 1, room.slots - at_once);
            mark(scan, MARK_BLOCKED, node, node + 1);
        }
    }
    FOR_EACH (struct range, range, uncovered)
        for (int64_t node = range->first; node < range->stop; node++)
            take(scan, node, range->each);
}

/* A part goes to the first shared node that has room, unless its holder has one for it, so the
 * nodes are looked at a few at a time. Whatever starts by `spared` is an obstacle too. */
static void scan_nodes(struct node_scan *scan, bool pinned, enum obstacle_filter obstacles,
                       int64_t spared)
{
    const struct witness *witness = scan->witness;
    const struct node_use *wanted = &scan->wanted;
    bool in_batches = !scan->whole && !wanted->holder;
    g_autoptr(GArray) allocations = in_batches || pinned
                                        ? g_array_new(FALSE, FALSE, sizeof(struct allocation))
                                        : witness_allocations(witness, wanted->start, wanted->end);
    int64_t lowest = ranges_hull(scan->allowed).first;
    for (int64_t first = lowest; first < scan->node_limit && scan->lacking > 0;
         first = scan->batch.stop) {
        int64_t count = in_batches ? FIRST_BATCH + (first - lowest) / 4 : scan->node_limit;
        scan->batch = (struct range){first, MIN(first + count, scan->node_limit), 1};
        if (in_batches || pinned)
            witness_find(witness, (struct piece){wanted->start, wanted->end, scan->batch},
                         allocations);
        FOR_EACH (struct allocation, allocation, allocations)
            if (allocation->piece.start <= spared ||
                is_obstacle(allocation, obstacles, witness->calendar->now))
                note_allocation(scan, allocation);
        if (scan->first_shared)
            take_shared(scan);
        g_array_set_size(allocations, 0);
        g_array_set_size(scan->shared, 0);
        g_array_set_size(scan->uses, 0);
    }
}

static GArray *find(const struct witness *witness, const struct unplaced *unplaced,
                    enum obstacle_filter obstacles, int64_t spared)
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
    struct node_scan scan = {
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
    scan_nodes(&scan, promise_pin(unplaced->promise), obstacles, spared);
    g_free(scan.first_shared);
    for (enum node_mark liking = scan.whole ? MARK_BEST : MARKS; liking <= MARKS; liking++)
        take_marked(&scan, liking, shape_slots(calendar->node, scan.wanted.slot));
    ranges_tidy(scan.found);
    return scan.found;
}

GArray *greedy_find(const struct witness *witness, const struct unplaced *unplaced,
                    enum obstacle_filter obstacles)
{
    return find(witness, unplaced, obstacles, -1);
}

GArray *greedy_find_before(const struct witness *witness, const struct unplaced *unplaced,
                           int64_t time)
{
    return find(witness, unplaced, OBSTACLES_UNMOVABLE, time);
}

bool greedy_fill(struct witness *witness, enum obstacle_filter obstacles)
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
