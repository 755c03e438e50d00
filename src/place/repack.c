#include "place/repack.h"

#include "base/duration.h"
#include "place/flexible.h"
#include "place/greedy.h"
#include "place/pairing.h"
#include "place/parts.h"
#include "place/search.h"
#include "place/sweep.h"

enum {
    LARGE_POOL = 2048,
    SWEEP_STEPS = 100, /* for each share of effort */
    NEAR_ITEMS = 5000, /* a window grows until it has so many */
    /* Larger windows than these are not searched: for each share of effort, and at most. */
    ITEMS_A_SHARE = 30000,
    PACKED_ITEMS_A_SHARE = 8000,
    MOST_ITEMS = 4000000,
    MOST_SLICED_ITEMS = 64,
    /* A full search's work: in proportion to a small problem's size, and then a limit. */
    WORK_AN_ITEM = 40000,
    MOST_WORK = 50000000,
    /* What a search may do even so, for each item that it starts with pending, and each schedule.
     */
    WORK_A_PENDING_NODE = 64,
};

enum packing {
    PACK_NOBODY,
    PACK_UNPLACED, /* the holders that have unplaced slots */
    PACK_EVERYONE,
    PACK_AND_CUT,
    PACK_NOBODY_AND_SLICE,
};

/* Only what lies wholly within it may move. */
struct repack_window {
    int64_t start, end;
    GArray *allocations;
    int64_t items;
    bool has_all;
    int64_t handovers_from;
};

struct repacking {
    struct witness *witness;
    const struct repack_window *window;
    struct schedules schedules;
    GArray *flexible; /* int32_t: items that are in no schedule until flexible_place() */
};

static struct repack_window window_around(const struct witness *witness, int64_t margin)
{
    struct repack_window window = {.start = NEVER, .handovers_from = HANDOVERS_NEVER};
    FOR_EACH (const struct unplaced, unplaced, witness->unplaced) {
        window.start = MIN(window.start, unplaced->start);
        window.end = MAX(window.end, unplaced->end);
        window.items += terms_partial(&unplaced->promise->terms) ? 1 : unplaced->slots;
    }
    window.has_all = margin > MAX_TIME;
    window.start = MAX(window.start - margin, witness->calendar->now);
    window.end = window.end == NEVER || window.has_all ? NEVER : window.end + margin;
    window.allocations = witness_allocations(witness, window.start, window.end);
    FOR_EACH (struct allocation, allocation, window.allocations)
        window.items += allocation->piece.nodes.stop - allocation->piece.nodes.first;
    return window;
}

static struct repack_window near_window(const struct witness *witness)
{
    for (int64_t margin = 2 * DAY;; margin = margin > 400 * DAY ? NEVER : margin * 8) {
        struct repack_window window = window_around(witness, margin);
        if (window.has_all || window.items >= NEAR_ITEMS)
            return window;
        g_array_unref(window.allocations);
    }
}

static struct item item_of(const struct witness *witness, const struct promise *promise,
                           int64_t start, int64_t end, int64_t slots)
{
    return (struct item){
        .use = witness_use(witness, promise, MAX(start, witness->calendar->now), end, slots),
        .promise = promise,
        .pin = promise_pin(promise),
        .node = NOWHERE,
        .first_node = NOWHERE,
        .leader = NOWHERE,
        .weight = 1,
        .whole = !terms_partial(&promise->terms),
        .flexible = promise_flexible(promise),
    };
}

static void add_stretch(struct repacking *repacking, struct item item, struct range nodes,
                        int64_t start, int64_t end)
{
    const struct repack_window *window = repacking->window;
    item.use.start = start;
    item.use.end = end;
    item.fixed |= start < window->start || end > window->end;
    item.flexible &= !item.fixed;
    if (start >= end)
        return;
    GArray *items = repacking->schedules.items;
    guint next = items->len;
    g_array_set_size(items, next + (guint)(nodes.stop - nodes.first));
    for (int64_t node = nodes.first; node < nodes.stop; node++) {
        struct item *added = &g_array_index(items, struct item, next++);
        *added = item;
        added->node = added->first_node = (int32_t)node;
    }
}

static void add_allocation(struct repacking *repacking, const struct allocation *allocation)
{
    const struct piece *piece = &allocation->piece;
    int64_t now = repacking->witness->calendar->now;
    struct item item = item_of(repacking->witness, allocation->promise, piece->start, piece->end,
                               piece->nodes.each);
    item.fixed = !allocation_movable(allocation, now);
    item.yields = allocation_yields(allocation, now) && repacking->window->start == now;
    int64_t start = item.flexible ? MAX(item.use.start, repacking->window->start) : item.use.start;
    int64_t end = item.flexible ? MIN(piece->end, repacking->window->end) : piece->end;
    add_stretch(repacking, item, piece->nodes, item.use.start, start);
    add_stretch(repacking, item, piece->nodes, start, end);
    add_stretch(repacking, item, piece->nodes, end, piece->end);
}

static void add_unplaced(struct repacking *repacking, const struct unplaced *unplaced)
{
    struct item item = item_of(repacking->witness, unplaced->promise, unplaced->start,
                               unplaced->end, unplaced->slots);
    item.use.slots = item.whole ? 1 : unplaced->slots;
    for (int64_t added = 0; added < unplaced->slots; added += item.use.slots)
        schedules_add_item(&repacking->schedules, item);
}

/* What pairs could do for a holder. */
struct packable {
    GArray *members;
    bool has[2]; /* by kind */
    bool has_unplaced, unfit;
};

static void free_packable(void *packable)
{
    g_array_unref(((struct packable *)packable)->members);
    g_free(packable);
}

/* In the order that their holders first appear. */
static GPtrArray *packables_of(const struct schedules *schedules)
{
    GPtrArray *packables = g_ptr_array_new_with_free_func(free_packable);
    g_autoptr(GHashTable) by_holder = g_hash_table_new(NULL, NULL);
    for (int32_t i = 0; i < (int32_t)schedules->items->len; i++) {
        const struct item *item = schedules_item(schedules, i);
        if (!item->use.holder)
            continue;
        struct packable *packable = g_hash_table_lookup(by_holder, item->use.holder);
        if (!packable) {
            packable = g_new0(struct packable, 1);
            packable->members = g_array_new(FALSE, FALSE, sizeof(int32_t));
            g_hash_table_insert(by_holder, (void *)item->use.holder, packable);
            g_ptr_array_add(packables, packable);
        }
        g_array_append_val(packable->members, i);
        packable->has[item->use.kind] = true;
        packable->has_unplaced |= item->node == NOWHERE;
        packable->unfit |= !item->whole;
    }
    return packables;
}

/* The first instant after the item's start at which any item starts or ends. */
static int64_t next_edge(const struct schedules *schedules, const struct item *item)
{
    int64_t edge = item->use.end;
    for (int32_t i = 0; i < (int32_t)schedules->items->len; i++) {
        const struct node_use *other = &schedules_item(schedules, i)->use;
        int64_t time = other->start > item->use.start ? other->start : other->end;
        edge = time > item->use.start ? MIN(edge, time) : edge;
    }
    return edge;
}

/* flexible_place() fixes where a flexible item is cut. In slices it is left to the search, which
 * then has every choice. Returns whether there was any. */
static bool slice(struct schedules *schedules)
{
    bool any = false;
    for (int32_t i = 0; i < (int32_t)schedules->items->len; i++) {
        struct item *item = schedules_item(schedules, i);
        struct item rest = *item;
        if (!item->flexible)
            continue;
        any = true;
        item->flexible = false;
        item->use.end = rest.use.start = next_edge(schedules, item);
        if (rest.use.start < rest.use.end)
            schedules_add_item(schedules, rest);
    }
    return any;
}

/* Returns whether that made the problem any different from the one before this packing. */
static bool pack(struct repacking *repacking, enum packing packing)
{
    if (packing == PACK_NOBODY)
        return true;
    if (packing == PACK_NOBODY_AND_SLICE)
        return slice(&repacking->schedules);
    g_autoptr(GPtrArray) packables = packables_of(&repacking->schedules);
    bool differs = packing == PACK_AND_CUT;
    for (guint i = 0; i < packables->len; i++) {
        struct packable *packable = packables->pdata[i];
        if (packable->unfit || !packable->has[KIND_LEASE] || !packable->has[KIND_RESERVATION] ||
            (packing == PACK_UNPLACED && !packable->has_unplaced))
            continue;
        FOR_EACH (int32_t, member, packable->members)
            schedules_item(&repacking->schedules, *member)->flexible = false;
        pairs_form(&repacking->schedules, packable->members, repacking->window->handovers_from);
        differs |= packable->has_unplaced == (packing == PACK_UNPLACED);
    }
    return differs;
}

/* What is fixed goes first, then what has a place, which it keeps even if that is overfull. Only
 * pairs are new, and may have to give way. */
enum turn {
    TURN_FIXED,
    TURN_FIXED_PAIR,
    TURN_PLACED,
    TURN_REST,
    TURNS,
};

static enum turn turn_of(const struct item *item)
{
    if (item->flexible)
        return TURN_REST;
    if (item->promise)
        return item->fixed ? TURN_FIXED : TURN_PLACED;
    return item->fixed ? TURN_FIXED_PAIR : TURN_REST;
}

/* A flexible item that doesn't fit stays where it is only if it can't be a pair that is in its way.
 */
static bool lay_item(struct repacking *repacking, int32_t index, bool packed)
{
    struct schedules *schedules = &repacking->schedules;
    const struct item *item = schedules_item(schedules, index);
    bool fits = item->node != NOWHERE;
    if (fits && (!item->promise || item->flexible))
        fits = schedules_allow(schedules, item, item->node) &&
               schedules_room(schedules, item, item->node, false) >= item->use.slots;
    if (item->flexible && (fits || packed || item->node == NOWHERE))
        g_array_append_val(repacking->flexible, index);
    else if (fits || item->flexible)
        schedules_put(schedules, index, item->node);
    else if (!item->fixed)
        schedules_queue(schedules, index);
    return fits || !item->fixed;
}

/* A fixed pair can reach over items that were not in the way of its followers. */
static bool lay_out(struct repacking *repacking, bool packed)
{
    struct schedules *schedules = &repacking->schedules;
    for (enum turn turn = 0; turn < TURNS; turn++) {
        for (int32_t i = 0; i < (int32_t)schedules->items->len; i++) {
            const struct item *item = schedules_item(schedules, i);
            if (item->leader != NOWHERE || turn_of(item) != turn)
                continue;
            if (packed && turn == TURN_PLACED && item->node != NOWHERE &&
                schedules_room(schedules, item, item->node, true) < item->use.slots)
                schedules_queue(schedules, i);
            else if (!lay_item(repacking, i, packed))
                return false;
        }
    }
    return true;
}

static int by_promise_node_and_start(const void *first, const void *second)
{
    const struct item *a = first;
    const struct item *b = second;
    if (a->promise != b->promise)
        return (uintptr_t)a->promise < (uintptr_t)b->promise ? -1 : 1;
    if (a->node != b->node)
        return a->node - b->node;
    return (a->use.start > b->use.start) - (a->use.start < b->use.start);
}

static bool continues(const struct item *item, const struct item *next)
{
    return next->promise == item->promise && next->node == item->node &&
           next->use.start == item->use.end && next->use.slots == item->use.slots;
}

static void drop_pieces_within(GArray *placement, const struct repack_window *window)
{
    guint kept = 0;
    FOR_EACH (struct piece, piece, placement)
        if (piece->end <= window->start || piece->start >= window->end)
            g_array_index(placement, struct piece, kept++) = *piece;
    g_array_set_size(placement, kept);
}

static bool is_of_series(const struct item *item)
{
    return item->promise && terms_intermittent(&item->promise->terms);
}

/* The item's piece, joined to the last one if that is on the nodes just before. */
static void append_piece(GArray *placement, const struct item *item)
{
    struct piece piece = {
        item->use.start, item->use.end, {item->node, item->node + 1, item->use.slots}};
    struct piece *last =
        placement->len ? &g_array_index(placement, struct piece, placement->len - 1) : NULL;
    if (last && last->start == piece.start && last->end == piece.end &&
        last->nodes.stop == piece.nodes.first && last->nodes.each == piece.nodes.each)
        last->nodes.stop++;
    else
        g_array_append_val(placement, piece);
}

/* Takes the items of series out of the array, and writes back those series that have moved. They
 * have too many items to sort, and nothing to join over time. */
static void write_series_back(const struct repacking *repacking, GArray *items)
{
    struct witness *witness = repacking->witness;
    g_autoptr(GHashTable) moved = g_hash_table_new(NULL, NULL);
    FOR_EACH (struct item, item, items) {
        if (item->node == item->first_node || !is_of_series(item) ||
            g_hash_table_contains(moved, item->promise))
            continue;
        GArray *placement = witness_edit(witness, item->promise);
        drop_pieces_within(placement, repacking->window);
        g_hash_table_insert(moved, (void *)item->promise, placement);
    }
    guint kept = 0;
    const struct promise *series = NULL;
    GArray *placement = NULL;
    FOR_EACH (struct item, item, items) {
        if (!is_of_series(item)) {
            g_array_index(items, struct item, kept++) = *item;
            continue;
        }
        if (item->promise != series)
            placement = g_hash_table_lookup(moved, item->promise);
        series = item->promise;
        if (placement)
            append_piece(placement, item);
    }
    g_array_set_size(items, kept);
    FOR_EACH_VALUE (GArray, written, moved)
        placement_tidy(written, witness->calendar->now);
}

/* The schedules are of no use afterwards. */
static void write_back(struct repacking *repacking)
{
    GArray *items = repacking->schedules.items;
    FOR_EACH (struct item, item, items)
        if (item->leader != NOWHERE)
            item->node = schedules_item(&repacking->schedules, item->leader)->node;
    write_series_back(repacking, items);
    g_array_sort(items, by_promise_node_and_start);
    GArray *placement = NULL;
    FOR_EACH (struct item, item, items) {
        struct item *next = item + 1 == item_stop ? NULL : item + 1;
        if (!item->promise)
            continue;
        if (!placement) {
            placement = witness_edit(repacking->witness, item->promise);
            drop_pieces_within(placement, repacking->window);
        }
        if (next && continues(item, next))
            next->use.start = item->use.start;
        else
            append_piece(placement, item);
        if (!next || next->promise != item->promise)
            placement_tidy(g_steal_pointer(&placement), repacking->witness->calendar->now);
    }
    g_array_set_size(repacking->witness->unplaced, 0);
}

static int32_t nodes_needed(const struct witness *witness, const struct repack_window *window)
{
    int64_t count = ranges_hull(witness->calendar->nodes).stop;
    FOR_EACH (struct allocation, allocation, window->allocations)
        count = MAX(count, allocation->piece.nodes.stop);
    return (int32_t)count;
}

static bool run(struct repacking *repacking, int64_t share)
{
    struct schedules *schedules = &repacking->schedules;
    int64_t least = WORK_A_PENDING_NODE *
                    (int64_t)(schedules->pending->len + repacking->flexible->len) *
                    MIN(schedules->count, 256);
    int64_t most = (MIN(WORK_AN_ITEM * repacking->window->items, MOST_WORK) + least) * share / 64;
    struct budget *budget = repacking->witness->calendar->budget;
    most = budget_cap(budget, most);
    schedules->work = 0;
    bool solved = search_run(schedules, most) &&
                  flexible_place(schedules, repacking->flexible, most) &&
                  search_run(schedules, most);
    budget_spend(budget, schedules->work);
    return solved;
}

/* `share` is of 64. */
static bool attempt(struct witness *witness, const struct repack_window *window,
                    enum packing packing, int64_t share)
{
    if (!budget_spend(witness->calendar->budget, WORK_A_SPAN * window->items))
        return false;
    g_autoptr(GArray) flexible = g_array_new(FALSE, FALSE, sizeof(int32_t));
    struct repacking repacking = {.witness = witness, .window = window, .flexible = flexible};
    schedules_init(&repacking.schedules, witness->calendar->node, witness->calendar->nodes,
                   nodes_needed(witness, window));
    FOR_EACH (struct allocation, allocation, window->allocations)
        add_allocation(&repacking, allocation);
    FOR_EACH (struct unplaced, unplaced, witness->unplaced)
        add_unplaced(&repacking, unplaced);
    bool solved = pack(&repacking, packing) && lay_out(&repacking, packing != PACK_NOBODY) &&
                  run(&repacking, share);
    if (solved)
        write_back(&repacking);
    schedules_clear(&repacking.schedules);
    return solved;
}

/* The search is most likely to do it unpacked, and so gets most work there. */
static bool solve_within(struct witness *witness, const struct repack_window *window,
                         enum effort effort, bool may_cut)
{
    int64_t share = effort;
    if (window->items > share * ITEMS_A_SHARE)
        return false;
    return attempt(witness, window, PACK_NOBODY, may_cut ? 1 : 2 * share) ||
           (window->items <= share * PACKED_ITEMS_A_SHARE &&
            (attempt(witness, window, PACK_UNPLACED, units_for(share, 2)) ||
             attempt(witness, window, PACK_EVERYONE, units_for(share, 2)))) ||
           (window->items <= MOST_SLICED_ITEMS && !may_cut &&
            attempt(witness, window, PACK_NOBODY_AND_SLICE, 2 * share));
}

/* For when nothing near would do. */
static bool solve_everywhere(struct witness *witness)
{
    struct repack_window all = window_around(witness, NEVER);
    bool solved = solve_within(witness, &all, EFFORT_SOME, false);
    g_array_unref(all.allocations);
    return solved;
}

/* Where they are always allowed there is sure to be a place, so no effort is spared. */
static bool solve_by_handovers(struct witness *witness, enum effort effort, int64_t from)
{
    struct repack_window all = window_around(witness, NEVER);
    all.handovers_from = from;
    bool assured = from == HANDOVERS_ALWAYS;
    int64_t share = effort;
    bool solved = all.items <= (assured ? MOST_ITEMS : share * ITEMS_A_SHARE) &&
                  attempt(witness, &all, PACK_AND_CUT, assured ? 256 : 2 * share);
    g_array_unref(all.allocations);
    return solved;
}

bool repack(struct witness *witness, enum effort effort, int64_t handovers_from)
{
    if (effort == EFFORT_NONE || budget_exceeded(witness->calendar->budget))
        return false;
    if (calendar_has(witness->calendar, GROUP_PARTIAL)) {
        if (solve_locally(witness, effort))
            return true;
        if (is_among_plain_parts(witness, effort))
            return false;
    }
    if (ranges_total(witness->calendar->nodes) >= LARGE_POOL &&
        sweep_place(witness, (int64_t)effort * SWEEP_STEPS))
        return true;
    bool may_cut = handovers_from != HANDOVERS_NEVER;
    struct repack_window near = near_window(witness);
    bool solved = solve_within(witness, &near, effort, may_cut);
    g_array_unref(near.allocations);
    return solved ||
           (may_cut ? solve_by_handovers(witness, effort, handovers_from)
                    : !near.has_all && effort == EFFORT_FULL && solve_everywhere(witness));
}
