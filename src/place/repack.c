#include "place/repack.h"

#include "base/duration.h"
#include "place/flexible.h"
#include "place/pairing.h"
#include "place/search.h"
#include "place/sweep.h"

enum {
    LARGE_POOL = 2048,
    CASCADE_STEPS = 100, /* for each share of effort */
    NEAR_UNITS = 5000,   /* a window grows until it has so many */
    /* Larger windows than these are not searched: for each share of effort, and at most. */
    UNITS_A_SHARE = 30000,
    PACKED_UNITS_A_SHARE = 8000,
    MOST_UNITS = 4000000,
    MOST_SLICED_UNITS = 64,
    /* A full search's work: in proportion to a small puzzle's size, and then a limit. */
    WORK_A_UNIT = 40000,
    MOST_WORK = 50000000,
    /* What a search may do even so, for each unit that it starts with pending, and each lane. */
    WORK_A_PENDING_LANE = 64,
};

enum packing {
    PACK_NOBODY,
    PACK_WANTING, /* the holders that have wants */
    PACK_EVERYONE,
    PACK_AND_CUT,
    PACK_NOBODY_AND_SLICE,
};

/* Only what lies wholly within it may move. */
struct repack_window {
    int64_t start, end;
    GArray *allocations;
    int64_t units;
    bool has_all;
};

struct puzzle {
    struct witness *witness;
    const struct repack_window *window;
    struct lanes lanes;
    GArray *fluid; /* int32_t: units that are in no lane until they are poured */
};

static struct repack_window window_around(const struct witness *witness, int64_t margin)
{
    struct repack_window window = {.start = NEVER};
    FOR_EACH (const struct unplaced, want, witness->wants) {
        window.start = MIN(window.start, want->start);
        window.end = MAX(window.end, want->end);
        window.units += terms_partial(&want->promise->terms) ? 1 : want->slots;
    }
    window.has_all = margin > MAX_TIME;
    window.start = MAX(window.start - margin, witness->calendar->now);
    window.end = window.end == NEVER || window.has_all ? NEVER : window.end + margin;
    window.allocations = witness_allocations(witness, window.start, window.end);
    FOR_EACH (struct allocation, allocation, window.allocations)
        window.units += allocation->piece.nodes.stop - allocation->piece.nodes.first;
    return window;
}

static struct repack_window near_window(const struct witness *witness)
{
    for (int64_t margin = 2 * DAY;; margin = margin > 400 * DAY ? NEVER : margin * 8) {
        struct repack_window window = window_around(witness, margin);
        if (window.has_all || window.units >= NEAR_UNITS)
            return window;
        g_array_unref(window.allocations);
    }
}

static struct unit unit_of(const struct witness *witness, const struct promise *promise,
                           int64_t start, int64_t end, int64_t slots)
{
    return (struct unit){
        .use = witness_use(witness, promise, MAX(start, witness->calendar->now), end, slots),
        .promise = promise,
        .pin = promise_pin(promise),
        .node = NOWHERE,
        .leader = NOWHERE,
        .weight = 1,
        .whole = !terms_partial(&promise->terms),
        .fluid = promise_fluid(promise),
    };
}

static void add_stretch(struct puzzle *puzzle, struct unit unit, struct range nodes, int64_t start,
                        int64_t end)
{
    const struct repack_window *window = puzzle->window;
    unit.use.start = start;
    unit.use.end = end;
    unit.fixed |= start < window->start || end > window->end;
    unit.fluid &= !unit.fixed;
    for (int64_t node = nodes.first; node < nodes.stop && start < end; node++) {
        unit.node = (int32_t)node;
        lanes_add_unit(&puzzle->lanes, unit);
    }
}

static void add_allocation(struct puzzle *puzzle, const struct allocation *allocation)
{
    const struct piece *piece = &allocation->piece;
    int64_t now = puzzle->witness->calendar->now;
    struct unit unit =
        unit_of(puzzle->witness, allocation->promise, piece->start, piece->end, piece->nodes.each);
    unit.fixed = !allocation_movable(allocation, now);
    unit.yields = allocation_yields(allocation, now) && puzzle->window->start == now;
    int64_t start = unit.fluid ? MAX(unit.use.start, puzzle->window->start) : unit.use.start;
    int64_t end = unit.fluid ? MIN(piece->end, puzzle->window->end) : piece->end;
    add_stretch(puzzle, unit, piece->nodes, unit.use.start, start);
    add_stretch(puzzle, unit, piece->nodes, start, end);
    add_stretch(puzzle, unit, piece->nodes, end, piece->end);
}

static void add_want(struct puzzle *puzzle, const struct unplaced *want)
{
    struct unit unit = unit_of(puzzle->witness, want->promise, want->start, want->end, want->slots);
    unit.use.slots = unit.whole ? 1 : want->slots;
    for (int64_t added = 0; added < want->slots; added += unit.use.slots)
        lanes_add_unit(&puzzle->lanes, unit);
}

/* What tracks could do for a holder. */
struct packable {
    GArray *members;
    bool has[2]; /* by kind */
    bool wanting, unfit;
};

static void free_packable(void *packable)
{
    g_array_unref(((struct packable *)packable)->members);
    g_free(packable);
}

/* In the order that their holders first appear. */
static GPtrArray *packables_of(const struct lanes *lanes)
{
    GPtrArray *packables = g_ptr_array_new_with_free_func(free_packable);
    g_autoptr(GHashTable) by_holder = g_hash_table_new(NULL, NULL);
    for (int32_t i = 0; i < (int32_t)lanes->units->len; i++) {
        const struct unit *unit = lanes_unit(lanes, i);
        if (!unit->use.holder)
            continue;
        struct packable *packable = g_hash_table_lookup(by_holder, unit->use.holder);
        if (!packable) {
            packable = g_new0(struct packable, 1);
            packable->members = g_array_new(FALSE, FALSE, sizeof(int32_t));
            g_hash_table_insert(by_holder, (void *)unit->use.holder, packable);
            g_ptr_array_add(packables, packable);
        }
        g_array_append_val(packable->members, i);
        packable->has[unit->use.kind] = true;
        packable->wanting |= unit->node == NOWHERE;
        packable->unfit |= !unit->whole;
    }
    return packables;
}

/* The first instant after the unit's start at which any unit starts or ends. */
static int64_t next_edge(const struct lanes *lanes, const struct unit *unit)
{
    int64_t edge = unit->use.end;
    for (int32_t i = 0; i < (int32_t)lanes->units->len; i++) {
        const struct node_use *other = &lanes_unit(lanes, i)->use;
        int64_t time = other->start > unit->use.start ? other->start : other->end;
        edge = time > unit->use.start ? MIN(edge, time) : edge;
    }
    return edge;
}

/* Pouring fixes where a fluid unit is cut. In slices it is left to the search, which then has every
 * choice. Returns whether there was any. */
static bool slice(struct lanes *lanes)
{
    bool any = false;
    for (int32_t i = 0; i < (int32_t)lanes->units->len; i++) {
        struct unit *unit = lanes_unit(lanes, i);
        struct unit rest = *unit;
        if (!unit->fluid)
            continue;
        any = true;
        unit->fluid = false;
        unit->use.end = rest.use.start = next_edge(lanes, unit);
        if (rest.use.start < rest.use.end)
            lanes_add_unit(lanes, rest);
    }
    return any;
}

/* Returns whether that made the puzzle any different from the one before this packing. */
static bool pack(struct puzzle *puzzle, enum packing packing)
{
    if (packing == PACK_NOBODY)
        return true;
    if (packing == PACK_NOBODY_AND_SLICE)
        return slice(&puzzle->lanes);
    g_autoptr(GPtrArray) packables = packables_of(&puzzle->lanes);
    bool differs = packing == PACK_AND_CUT;
    for (guint i = 0; i < packables->len; i++) {
        struct packable *packable = packables->pdata[i];
        if (packable->unfit || !packable->has[KIND_LEASE] || !packable->has[KIND_RESERVATION] ||
            (packing == PACK_WANTING && !packable->wanting))
            continue;
        FOR_EACH (int32_t, member, packable->members)
            lanes_unit(&puzzle->lanes, *member)->fluid = false;
        tracks_lay(&puzzle->lanes, packable->members, packing == PACK_AND_CUT);
        differs |= packable->wanting == (packing == PACK_WANTING);
    }
    return differs;
}

/* What is fixed goes first, then what has a place, which it keeps even if that is overfull. Only
 * tracks are new, and may have to give way. */
enum turn {
    TURN_FIXED,
    TURN_FIXED_TRACK,
    TURN_PLACED,
    TURN_REST,
    TURNS,
};

static enum turn turn_of(const struct unit *unit)
{
    if (unit->fluid)
        return TURN_REST;
    if (unit->promise)
        return unit->fixed ? TURN_FIXED : TURN_PLACED;
    return unit->fixed ? TURN_FIXED_TRACK : TURN_REST;
}

/* A fluid unit that doesn't fit stays where it is only if it can't be a track that is in its way.
 */
static bool lay_unit(struct puzzle *puzzle, int32_t index, bool packed)
{
    struct lanes *lanes = &puzzle->lanes;
    const struct unit *unit = lanes_unit(lanes, index);
    bool fits = unit->node != NOWHERE;
    if (fits && (!unit->promise || unit->fluid))
        fits = lanes_allow(lanes, unit, unit->node) &&
               lanes_room(lanes, unit, unit->node, false) >= unit->use.slots;
    if (unit->fluid && (fits || packed || unit->node == NOWHERE))
        g_array_append_val(puzzle->fluid, index);
    else if (fits || unit->fluid)
        lanes_put(lanes, index, unit->node);
    else if (!unit->fixed)
        lanes_queue(lanes, index);
    return fits || !unit->fixed;
}

/* A fixed track can reach over units that were not in the way of its followers. */
static bool lay_out(struct puzzle *puzzle, bool packed)
{
    struct lanes *lanes = &puzzle->lanes;
    for (enum turn turn = 0; turn < TURNS; turn++) {
        for (int32_t i = 0; i < (int32_t)lanes->units->len; i++) {
            const struct unit *unit = lanes_unit(lanes, i);
            if (unit->leader != NOWHERE || turn_of(unit) != turn)
                continue;
            if (packed && turn == TURN_PLACED && unit->node != NOWHERE &&
                lanes_room(lanes, unit, unit->node, true) < unit->use.slots)
                lanes_queue(lanes, i);
            else if (!lay_unit(puzzle, i, packed))
                return false;
        }
    }
    return true;
}

static int by_promise_node_and_start(const void *first, const void *second)
{
    const struct unit *a = first;
    const struct unit *b = second;
    if (a->promise != b->promise)
        return (uintptr_t)a->promise < (uintptr_t)b->promise ? -1 : 1;
    if (a->node != b->node)
        return a->node - b->node;
    return (a->use.start > b->use.start) - (a->use.start < b->use.start);
}

static bool continues(const struct unit *unit, const struct unit *next)
{
    return next->promise == unit->promise && next->node == unit->node &&
           next->use.start == unit->use.end && next->use.slots == unit->use.slots &&
           !terms_intermittent(&unit->promise->terms);
}

static void drop_pieces_within(GArray *placement, const struct repack_window *window)
{
    guint kept = 0;
    FOR_EACH (struct piece, piece, placement)
        if (piece->end <= window->start || piece->start >= window->end)
            g_array_index(placement, struct piece, kept++) = *piece;
    g_array_set_size(placement, kept);
}

/* The lanes are of no use afterwards. */
static void write_back(struct puzzle *puzzle)
{
    GArray *units = puzzle->lanes.units;
    FOR_EACH (struct unit, unit, units)
        if (unit->leader != NOWHERE)
            unit->node = lanes_unit(&puzzle->lanes, unit->leader)->node;
    g_array_sort(units, by_promise_node_and_start);
    GArray *placement = NULL;
    FOR_EACH (struct unit, unit, units) {
        struct unit *next = unit + 1 == unit_stop ? NULL : unit + 1;
        if (!unit->promise)
            continue;
        if (!placement) {
            placement = witness_edit(puzzle->witness, unit->promise);
            drop_pieces_within(placement, puzzle->window);
        }
        struct piece piece = {
            unit->use.start, unit->use.end, {unit->node, unit->node + 1, unit->use.slots}};
        if (next && continues(unit, next))
            next->use.start = piece.start;
        else
            g_array_append_val(placement, piece);
        if (!next || next->promise != unit->promise)
            placement_tidy(g_steal_pointer(&placement), puzzle->witness->calendar->now);
    }
    g_array_set_size(puzzle->witness->wants, 0);
}

static int32_t lanes_needed(const struct witness *witness, const struct repack_window *window)
{
    int64_t count = ranges_hull(witness->calendar->nodes).stop;
    FOR_EACH (struct allocation, allocation, window->allocations)
        count = MAX(count, allocation->piece.nodes.stop);
    return (int32_t)count;
}

static bool run(struct puzzle *puzzle, int64_t share)
{
    struct lanes *lanes = &puzzle->lanes;
    int64_t least = WORK_A_PENDING_LANE * (int64_t)(lanes->pending->len + puzzle->fluid->len) *
                    MIN(lanes->count, 256);
    int64_t most = (MIN(WORK_A_UNIT * puzzle->window->units, MOST_WORK) + least) * share / 64;
    struct budget *budget = puzzle->witness->calendar->budget;
    most = budget_cap(budget, most);
    lanes->work = 0;
    bool solved =
        search_run(lanes, most) && pour(lanes, puzzle->fluid, most) && search_run(lanes, most);
    budget_spend(budget, lanes->work);
    return solved;
}

/* `share` is of 64. */
static bool attempt(struct witness *witness, const struct repack_window *window,
                    enum packing packing, int64_t share)
{
    if (!budget_spend(witness->calendar->budget, WORK_A_SPAN * window->units))
        return false;
    g_autoptr(GArray) fluid = g_array_new(FALSE, FALSE, sizeof(int32_t));
    struct puzzle puzzle = {.witness = witness, .window = window, .fluid = fluid};
    lanes_init(&puzzle.lanes, witness->calendar->node, witness->calendar->nodes,
               lanes_needed(witness, window));
    FOR_EACH (struct allocation, allocation, window->allocations)
        add_allocation(&puzzle, allocation);
    FOR_EACH (struct unplaced, want, witness->wants)
        add_want(&puzzle, want);
    bool solved =
        pack(&puzzle, packing) && lay_out(&puzzle, packing != PACK_NOBODY) && run(&puzzle, share);
    if (solved)
        write_back(&puzzle);
    lanes_clear(&puzzle.lanes);
    return solved;
}

/* The search is most likely to do it unpacked, and so gets most work there. */
static bool solve_within(struct witness *witness, const struct repack_window *window,
                         enum effort effort, bool may_cut)
{
    int64_t share = effort;
    if (window->units > share * UNITS_A_SHARE)
        return false;
    return attempt(witness, window, PACK_NOBODY, may_cut ? 1 : 2 * share) ||
           (window->units <= share * PACKED_UNITS_A_SHARE &&
            (attempt(witness, window, PACK_WANTING, units_for(share, 2)) ||
             attempt(witness, window, PACK_EVERYONE, units_for(share, 2)))) ||
           (window->units <= MOST_SLICED_UNITS && !may_cut &&
            attempt(witness, window, PACK_NOBODY_AND_SLICE, 2 * share));
}

/* For when nothing near would do. */
static bool solve_everywhere(struct witness *witness, bool may_cut)
{
    struct repack_window all = window_around(witness, NEVER);
    bool solved = may_cut ? all.units <= MOST_UNITS && attempt(witness, &all, PACK_AND_CUT, 256)
                          : solve_within(witness, &all, EFFORT_SOME, false);
    g_array_unref(all.allocations);
    return solved;
}

bool puzzle_solve(struct witness *witness, enum effort effort, bool may_cut)
{
    if (effort == EFFORT_NONE || budget_exceeded(witness->calendar->budget))
        return false;
    if (ranges_total(witness->calendar->nodes) >= LARGE_POOL &&
        cascade(witness, (int64_t)effort * CASCADE_STEPS))
        return true;
    struct repack_window near = near_window(witness);
    bool solved = solve_within(witness, &near, effort, may_cut);
    g_array_unref(near.allocations);
    return solved || ((may_cut || (!near.has_all && effort == EFFORT_FULL)) &&
                      solve_everywhere(witness, may_cut));
}
