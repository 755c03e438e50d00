#include "place/neighbourhood.h"

#include "base/duration.h"
#include "base/sorted.h"

enum {
    CHUNK_NODES = 16,
    LEAST_MARGIN = 2 * DAY,
    MARGIN_LENGTHS = 4,
    WORK_TO_READ = 25, /* each of these is for one item */
    WORK_TO_MOVE = 20,
    WORK_TO_OFFSET = 20,
    WORK_FOR_ROOM = 5,
};

struct local_change {
    struct local_item before;
    int64_t node, slots; /* below 0 for a lift */
    guint index;
};

/* The margin is some times the length of the longest piece that may be in the way. */
void neighbourhood_init(struct neighbourhood *around, struct witness *witness,
                        const GArray *unplaced)
{
    const struct calendar *calendar = witness->calendar;
    int64_t start = NEVER;
    int64_t end = 0;
    FOR_EACH (const struct unplaced, slots, unplaced) {
        start = MIN(start, slots->start);
        end = MAX(end, slots->end);
    }
    int64_t longest = 0;
    g_autoptr(GArray) allocations = witness_allocations(witness, start, end);
    FOR_EACH (struct allocation, allocation, allocations)
        if (allocation_movable(allocation, calendar->now))
            longest = MAX(longest, MIN(allocation->piece.end, MAX_TIME) - allocation->piece.start);
    int64_t margin = MAX(LEAST_MARGIN, MARGIN_LENGTHS * longest);
    *around = (struct neighbourhood){
        .witness = witness,
        .start = MAX(start - margin, calendar->now),
        .end = end > MAX_TIME - margin ? NEVER : end + margin,
        .chunks = g_ptr_array_new(),
        .changes = g_array_new(FALSE, FALSE, sizeof(struct local_change)),
        .uses = g_array_new(FALSE, FALSE, sizeof(struct node_use)),
    };
}

void neighbourhood_clear(struct neighbourhood *around)
{
    for (guint i = 0; i < around->chunks->len; i++) {
        struct local_node *chunk = around->chunks->pdata[i];
        for (int j = 0; chunk && j < CHUNK_NODES; j++) {
            g_array_unref(chunk[j].items);
            node_load_clear(&chunk[j].load);
        }
        g_free(chunk);
    }
    g_ptr_array_unref(around->chunks);
    g_array_unref(around->changes);
    g_array_unref(around->uses);
}

static int64_t share(int64_t amount, int64_t of)
{
    return of > 0 ? amount * 256 / of : 0;
}

/* What is large or long is hard to place again. */
struct local_item neighbourhood_item(const struct neighbourhood *around,
                                     const struct unplaced *unplaced)
{
    struct shape node = around->witness->calendar->node;
    struct local_item item = {
        .use = witness_use(around->witness, unplaced->promise, unplaced->start, unplaced->end,
                           unplaced->slots),
        .promise = unplaced->promise,
        .moved = true,
    };
    struct shape slot = item.use.slot;
    int64_t size = 1 + share(slot.cores, node.cores) + share(slot.mebibytes, node.mebibytes) +
                   share(slot.gpus, node.gpus);
    item.weight = item.first_weight =
        size * (1 + MIN(unplaced->end - unplaced->start, 30 * DAY) / MINUTE);
    return item;
}

static void read_allocation(struct neighbourhood *around, const struct allocation *allocation,
                            struct local_node *chunk, int64_t first)
{
    int64_t now = around->witness->calendar->now;
    const struct piece *piece = &allocation->piece;
    struct local_item item =
        neighbourhood_item(around, &(struct unplaced){allocation->promise, MAX(piece->start, now),
                                                      piece->end, piece->nodes.each});
    item.piece_start = piece->start;
    item.moved = false;
    item.fixed = !allocation_movable(allocation, now) || item.use.start < around->start ||
                 item.use.end > around->end;
    for (int64_t number = MAX(first, piece->nodes.first);
         number < MIN(first + CHUNK_NODES, piece->nodes.stop); number++) {
        g_array_append_val(chunk[number - first].items, item);
        around->work += WORK_TO_READ;
    }
}

/* The index gives them in an order that depends on its history, which no answer may. */
static int by_start_and_age(const void *first, const void *second)
{
    const struct allocation *a = first;
    const struct allocation *b = second;
    if (a->piece.start != b->piece.start)
        return a->piece.start < b->piece.start ? -1 : 1;
    if (a->piece.end != b->piece.end)
        return a->piece.end < b->piece.end ? -1 : 1;
    int order = promise_compare(first, second);
    return order ? order : sorted_by_first_member(&a->piece.nodes.each, &b->piece.nodes.each);
}

/* The uses of the node's items: those of one holder, or of all if it is NULL. */
static GArray *uses_on(struct neighbourhood *around, const struct local_node *node,
                       const void *holder)
{
    g_array_set_size(around->uses, 0);
    FOR_EACH (const struct local_item, item, node->items)
        if (!holder || item->use.holder == holder)
            g_array_append_val(around->uses, item->use);
    return around->uses;
}

static struct local_node *read_chunk(struct neighbourhood *around, int64_t first)
{
    struct local_node *chunk = g_new0(struct local_node, CHUNK_NODES);
    for (int i = 0; i < CHUNK_NODES; i++)
        chunk[i].items = g_array_new(FALSE, FALSE, sizeof(struct local_item));
    g_autoptr(GArray) allocations = g_array_new(FALSE, FALSE, sizeof(struct allocation));
    witness_find(around->witness,
                 (struct piece){around->start, around->end, {first, first + CHUNK_NODES, 1}},
                 allocations);
    g_array_sort(allocations, by_start_and_age);
    FOR_EACH (struct allocation, allocation, allocations)
        read_allocation(around, allocation, chunk, first);
    for (int i = 0; i < CHUNK_NODES; i++) {
        node_load_reset(&chunk[i].load);
        node_load_add_uses(&chunk[i].load, uses_on(around, &chunk[i], NULL), 1);
    }
    return chunk;
}

struct local_node *neighbourhood_node(struct neighbourhood *around, int64_t number)
{
    if (number / CHUNK_NODES >= around->chunks->len)
        g_ptr_array_set_size(around->chunks, (int)(number / CHUNK_NODES + 1));
    void **chunk = &around->chunks->pdata[number / CHUNK_NODES];
    if (!*chunk)
        *chunk = read_chunk(around, number - number % CHUNK_NODES);
    return (struct local_node *)*chunk + number % CHUNK_NODES;
}

static bool may_offset(const struct local_node *node, const struct node_use *use)
{
    FOR_EACH (const struct local_item, item, use->holder ? node->items : NULL)
        if (uses_offset(use, &item->use))
            return true;
    return false;
}

int64_t neighbourhood_room(struct neighbourhood *around, int64_t number,
                           const struct local_item *item)
{
    const struct local_node *node = neighbourhood_node(around, number);
    struct shape shape = around->witness->calendar->node;
    around->work += WORK_FOR_ROOM + (item->use.holder ? node->items->len / 4 : 0);
    if (!may_offset(node, &item->use))
        return node_load_room(&node->load, &item->use, shape);
    around->work += WORK_TO_OFFSET * (int64_t)node->items->len;
    return MAX(0, free_slots_least(uses_on(around, node, NULL), &item->use, shape).slots);
}

/* Adds to the slots of the item at `index`, and to the load. One of no slots is not in the list. */
static void change_item(struct neighbourhood *around, struct local_node *node, guint index,
                        const struct local_item *item, int64_t slots)
{
    if (item->use.slots == 0)
        g_array_insert_vals(node->items, index, item, 1);
    struct node_use *use = &g_array_index(node->items, struct local_item, index).use;
    around->work +=
        WORK_TO_MOVE + (use->holder ? WORK_TO_OFFSET : 1) * (int64_t)node->items->len / 4;
    if (!use->holder)
        node_load_add(&node->load, use->start, use->end, use->slot, slots);
    else
        node_load_add_uses(&node->load, uses_on(around, node, use->holder), -1);
    use->slots += slots;
    if (use->holder)
        node_load_add_uses(&node->load, uses_on(around, node, use->holder), 1);
    if (use->slots == 0)
        g_array_remove_index(node->items, index);
}

void neighbourhood_put(struct neighbourhood *around, int64_t number, struct local_item *item,
                       int64_t slots)
{
    struct local_node *node = neighbourhood_node(around, number);
    guint index = FIRST_ABOVE(struct local_item, use.start, node->items, item->use.start);
    struct local_item placed = *item;
    placed.use.slots = 0;
    placed.given = false;
    g_array_append_vals(around->changes, &(struct local_change){placed, number, slots, index}, 1);
    change_item(around, node, index, &placed, slots);
    item->use.slots -= slots;
}

struct local_item neighbourhood_lift(struct neighbourhood *around, int64_t number, guint index,
                                     int64_t slots)
{
    struct local_node *node = neighbourhood_node(around, number);
    struct local_item lifted = g_array_index(node->items, struct local_item, index);
    g_array_append_vals(around->changes, &(struct local_change){lifted, number, -slots, index}, 1);
    change_item(around, node, index, &lifted, -slots);
    lifted.use.slots = slots;
    lifted.moved = true;
    return lifted;
}

void neighbourhood_undo(struct neighbourhood *around, guint kept)
{
    for (guint i = around->changes->len; i-- > kept;) {
        struct local_change change = g_array_index(around->changes, struct local_change, i);
        change.before.use.slots += change.slots;
        change_item(around, neighbourhood_node(around, change.node), change.index, &change.before,
                    -change.slots);
    }
    g_array_set_size(around->changes, kept);
}

static void write_node(struct witness *witness, const struct local_node *node, int64_t number)
{
    FOR_EACH (const struct local_item, item, node->items) {
        if (!item->moved)
            continue;
        g_autoptr(GArray) nodes = ranges_of(number, number + 1, item->use.slots);
        placement_add(witness_edit(witness, item->promise), item->use.start, item->use.end, nodes);
    }
}

void neighbourhood_write_back(struct neighbourhood *around)
{
    FOR_EACH (struct local_change, change, around->changes) {
        const struct local_item *item = &change->before;
        if (item->moved)
            continue;
        g_autoptr(GArray) nodes = ranges_of(change->node, change->node + 1, -change->slots);
        placement_remove(witness_edit(around->witness, item->promise), item->piece_start,
                         item->use.end, nodes);
    }
    for (guint i = 0; i < around->chunks->len; i++) {
        const struct local_node *chunk = around->chunks->pdata[i];
        for (int j = 0; chunk && j < CHUNK_NODES; j++)
            write_node(around->witness, &chunk[j], (int64_t)i * CHUNK_NODES + j);
    }
}
