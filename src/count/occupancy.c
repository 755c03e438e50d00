#include "count/occupancy.h"

#include "base/sorted.h"

enum {
    LEVELS = 32
};

struct block_entry {
    struct allocation allocation; /* its promise is NULL while it is being removed */
    guint outlasted; /* the number, from 1, of the last before it that ends later; or 0 */
};

struct node_block {
    struct block_entry *entries; /* by start */
    guint count, room;
    guint tidy; /* so many are in order, and linked. It is less than `count` only in a change. */
};

struct occupancy {
    const struct time_index *promises;
    bool filled;
    int levels;             /* none from here up has been used */
    GArray *blocks[LEVELS]; /* struct node_block, or NULL */
};

struct occupancy *occupancy_create(const struct time_index *promises)
{
    struct occupancy *occupancy = g_new0(struct occupancy, 1);
    occupancy->promises = promises;
    return occupancy;
}

void occupancy_destroy(struct occupancy *occupancy)
{
    for (int level = 0; level < occupancy->levels; level++) {
        FOR_EACH (struct node_block, block, occupancy->blocks[level])
            g_free(block->entries);
        g_clear_pointer(&occupancy->blocks[level], g_array_unref);
    }
    g_free(occupancy);
}

/* The pointer lasts until another block is asked for. */
static struct node_block *block_for(struct occupancy *occupancy, struct range nodes)
{
    gulong differing = (gulong)(nodes.first ^ (nodes.stop - 1));
    int level = differing ? (int)g_bit_storage(differing) : 0;
    guint index = (guint)(nodes.first >> level);
    if (!occupancy->blocks[level])
        occupancy->blocks[level] = g_array_new(FALSE, TRUE, sizeof(struct node_block));
    if (index >= occupancy->blocks[level]->len)
        g_array_set_size(occupancy->blocks[level], index + 1);
    occupancy->levels = MAX(occupancy->levels, level + 1);
    return &g_array_index(occupancy->blocks[level], struct node_block, index);
}

static void append(struct occupancy *occupancy, const struct promise *promise)
{
    FOR_EACH (const struct piece, piece, terms_details(&promise->terms)->placement) {
        struct node_block *block = block_for(occupancy, piece->nodes);
        if (block->count == block->room) {
            block->room = 2 * block->room + 1;
            block->entries = g_renew(struct block_entry, block->entries, block->room);
        }
        int64_t end = promise->terms.kind == KIND_LEASE ? promise->held_until : piece->end;
        block->entries[block->count++] =
            (struct block_entry){{promise, {piece->start, end, piece->nodes}}, 0};
    }
}

/* Its number, from 1, among the first `count`; or 0. */
static guint last_ending_after(const struct node_block *block, guint count, int64_t time)
{
    while (count > 0 && block->entries[count - 1].allocation.piece.end <= time)
        count = block->entries[count - 1].outlasted;
    return count;
}

/* Closes the gaps among those that are not tidy, and links each to the one that outlasts it. */
static void tidy(struct node_block *block)
{
    for (guint i = block->tidy; i < block->count; i++) {
        struct block_entry next = block->entries[i];
        if (!next.allocation.promise)
            continue;
        next.outlasted = last_ending_after(block, block->tidy, next.allocation.piece.end);
        block->entries[block->tidy++] = next;
    }
    block->count = block->tidy;
}

/* What was appended is in order too. One merge for all of it keeps a long series linear. */
static void merge(struct node_block *block)
{
    guint added = block->count - block->tidy;
    if (added == 0)
        return;
    struct block_entry *all = block->entries;
    g_autofree struct block_entry *new = g_memdup2(all + block->tidy, added * sizeof *all);
    while (added > 0) {
        guint last = block->tidy + added - 1;
        bool old_is_later = block->tidy > 0 && all[block->tidy - 1].allocation.piece.start >
                                                   new[added - 1].allocation.piece.start;
        all[last] = old_is_later ? all[--block->tidy] : new[--added];
    }
    tidy(block);
}

void occupancy_add(struct occupancy *occupancy, const struct promise *promise)
{
    if (!occupancy->filled)
        return;
    append(occupancy, promise);
    FOR_EACH (const struct piece, piece, terms_details(&promise->terms)->placement)
        merge(block_for(occupancy, piece->nodes));
}

void occupancy_remove(struct occupancy *occupancy, const struct promise *promise)
{
    const GArray *placement = occupancy->filled ? terms_details(&promise->terms)->placement : NULL;
    FOR_EACH (const struct piece, piece, placement) {
        struct node_block *block = block_for(occupancy, piece->nodes);
        guint index = sorted_first_above(block->entries, block->count, sizeof(struct block_entry),
                                         offsetof(struct block_entry, allocation.piece.start),
                                         piece->start - 1);
        while (block->entries[index].allocation.promise != promise)
            index++;
        block->entries[index].allocation.promise = NULL;
        block->tidy = MIN(block->tidy, index);
    }
    FOR_EACH (const struct piece, piece, placement)
        tidy(block_for(occupancy, piece->nodes));
}

static int entry_by_start(const void *first, const void *second)
{
    return sorted_by_first_member(&((const struct block_entry *)first)->allocation.piece,
                                  &((const struct block_entry *)second)->allocation.piece);
}

static void fill(struct occupancy *occupancy)
{
    g_autoptr(GPtrArray) promises = g_ptr_array_new();
    time_index_ending_by(occupancy->promises, NEVER, promises);
    for (guint i = 0; i < promises->len; i++)
        append(occupancy, promises->pdata[i]);
    for (int level = 0; level < occupancy->levels; level++) {
        FOR_EACH (struct node_block, block, occupancy->blocks[level]) {
            if (block->count > 1)
                qsort(block->entries, block->count, sizeof(struct block_entry), entry_by_start);
            tidy(block);
        }
    }
    occupancy->filled = true;
}

/* They are found latest first, and then put in order. */
static void find_in(const struct node_block *block, const struct piece *where, GArray *allocations)
{
    guint first = allocations->len;
    guint left =
        sorted_first_above(block->entries, block->count, sizeof(struct block_entry),
                           offsetof(struct block_entry, allocation.piece.start), where->end - 1);
    while ((left = last_ending_after(block, left, where->start)) > 0) {
        const struct allocation *found = &block->entries[--left].allocation;
        if (found->piece.nodes.first < where->nodes.stop &&
            where->nodes.first < found->piece.nodes.stop) {
            /* The caller will read it, and waiting for each in turn is most of a grant's time. */
            __builtin_prefetch(&found->promise->terms.details);
            __builtin_prefetch(&found->promise->terms.serial);
            g_array_append_vals(allocations, found, 1);
        }
    }
    struct allocation *all = (struct allocation *)allocations->data;
    for (guint stop = allocations->len; first + 1 < stop; first++) {
        struct allocation earlier = all[--stop];
        all[stop] = all[first];
        all[first] = earlier;
    }
}

void occupancy_find(struct occupancy *occupancy, struct piece where, GArray *allocations)
{
    if (!occupancy->filled)
        fill(occupancy);
    for (int level = 0; level < occupancy->levels && where.nodes.first < where.nodes.stop;
         level++) {
        const GArray *blocks = occupancy->blocks[level];
        int64_t stop = MIN(((where.nodes.stop - 1) >> level) + 1, blocks ? blocks->len : 0);
        for (int64_t index = where.nodes.first >> level; blocks && index < stop; index++)
            find_in(&g_array_index(blocks, struct node_block, index), &where, allocations);
    }
}
