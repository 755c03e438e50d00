#include "count/timeline.h"

#include <stdbool.h>
#include <string.h>

enum {
    LEAF_FANOUT = 31, /* both kinds of node then fit in 512 bytes */
    BRANCH_FANOUT = 12,
    DIGIT_BITS = 10,
};

struct timeline_change {
    int64_t time;
    int64_t amount;
};

/* `high` and `low` are relative to the value just before the child's first change. */
struct subtree {
    int64_t first;
    int64_t sum;
    int64_t high;
    int64_t low;
    struct timeline_node *node;
};

/* A node is allocated with room for only its own kind of entry. */
struct timeline_node {
    int count;
    bool is_leaf;
    int64_t entries[];
};

static struct timeline_change *changes_of(const struct timeline_node *leaf)
{
    return (struct timeline_change *)leaf->entries;
}

static struct subtree *children_of(const struct timeline_node *branch)
{
    return (struct subtree *)branch->entries;
}

static size_t entry_size(bool is_leaf)
{
    return is_leaf ? sizeof(struct timeline_change) : sizeof(struct subtree);
}

static int fanout(bool is_leaf)
{
    return is_leaf ? LEAF_FANOUT : BRANCH_FANOUT;
}

static char *entry_at(const struct timeline_node *node, int index)
{
    return (char *)node->entries + (size_t)index * entry_size(node->is_leaf);
}

static struct timeline_node *node_create(bool is_leaf)
{
    struct timeline_node *node =
        g_malloc(sizeof *node + (size_t)fanout(is_leaf) * entry_size(is_leaf));
    node->count = 0;
    node->is_leaf = is_leaf;
    return node;
}

static void node_destroy(struct timeline_node *node)
{
    for (int i = 0; !node->is_leaf && i < node->count; i++)
        node_destroy(children_of(node)[i].node);
    g_free(node);
}

void timeline_clear(struct timeline *timeline)
{
    if (timeline->root)
        node_destroy(timeline->root);
    timeline->root = NULL;
}

/* Makes room for an entry at `index`, and returns it. */
static void *open_entry(struct timeline_node *node, int index)
{
    memmove(entry_at(node, index + 1), entry_at(node, index),
            (size_t)(node->count - index) * entry_size(node->is_leaf));
    node->count++;
    return entry_at(node, index);
}

static void close_entry(struct timeline_node *node, int index)
{
    node->count--;
    memmove(entry_at(node, index), entry_at(node, index + 1),
            (size_t)(node->count - index) * entry_size(node->is_leaf));
}

/* Moves the entries of `from`, starting at `index`, to the end of `to`. */
static void move_entries(struct timeline_node *to, struct timeline_node *from, int index)
{
    int count = from->count - index;
    memcpy(entry_at(to, to->count), entry_at(from, index), (size_t)count * entry_size(to->is_leaf));
    to->count += count;
    from->count = index;
}

static struct subtree summarize(struct timeline_node *node)
{
    /* Both kinds of entry begin with a time. */
    struct subtree whole = {node->entries[0], 0, INT64_MIN, INT64_MAX, node};
    if (node->is_leaf) {
        for (int i = 0; i < node->count; i++) {
            whole.sum += changes_of(node)[i].amount;
            whole.high = MAX(whole.high, whole.sum);
            whole.low = MIN(whole.low, whole.sum);
        }
        return whole;
    }
    for (int i = 0; i < node->count; i++) {
        const struct subtree *child = &children_of(node)[i];
        whole.high = MAX(whole.high, whole.sum + child->high);
        whole.low = MIN(whole.low, whole.sum + child->low);
        whole.sum += child->sum;
    }
    return whole;
}

/* The child that `time` falls in: the last that begins by then, or else the first. */
static int child_index(const struct timeline_node *branch, int64_t time)
{
    int index = 0;
    for (int i = 1; i < branch->count; i++)
        index += children_of(branch)[i].first <= time;
    return index;
}

static void shift_leaf(struct timeline_node *leaf, struct timeline_change change)
{
    struct timeline_change *changes = changes_of(leaf);
    int index = 0;
    for (int i = 0; i < leaf->count; i++)
        index += changes[i].time < change.time;
    if (index == leaf->count || changes[index].time != change.time) {
        *(struct timeline_change *)open_entry(leaf, index) = change;
        return;
    }
    changes[index].amount += change.amount;
    if (changes[index].amount == 0)
        close_entry(leaf, index);
}

/* Joins a sparse child to a neighbour if they fit in one node. Returns the child's new index. */
static int join_neighbour(struct timeline_node *branch, int index)
{
    struct subtree *children = children_of(branch);
    int left = index > 0 ? index - 1 : index;
    struct timeline_node *kept = children[left].node;
    struct timeline_node *emptied = children[left + 1].node;
    if (kept->count + emptied->count >= fanout(kept->is_leaf))
        return index;
    move_entries(kept, emptied, 0);
    g_free(emptied);
    close_entry(branch, left + 1);
    return left;
}

/* After a child changed: drops, splits or joins it, so that none is left empty or full. */
static void mend_child(struct timeline_node *branch, int index)
{
    struct subtree *children = children_of(branch);
    struct timeline_node *node = children[index].node;
    if (node->count == 0) {
        g_free(node);
        close_entry(branch, index);
        return;
    }
    if (node->count == fanout(node->is_leaf)) {
        struct timeline_node *upper = node_create(node->is_leaf);
        move_entries(upper, node, node->count / 2);
        *(struct subtree *)open_entry(branch, index + 1) = summarize(upper);
    } else if (node->count <= fanout(node->is_leaf) / 4 && branch->count > 1) {
        index = join_neighbour(branch, index);
    }
    children[index] = summarize(children[index].node);
}

/* Makes the first of one or two changes, and the second too if no node on the way would overflow,
 * so that they share the walk as far as it is the same. Returns how many it made. */
static int shift_node(struct timeline_node *node, const struct timeline_change *changes, int count)
{
    int made = 0;
    while (made < count && node->count > 0 && node->count < fanout(node->is_leaf)) {
        if (node->is_leaf) {
            shift_leaf(node, changes[made++]);
            continue;
        }
        int index = child_index(node, changes[made].time);
        int other = child_index(node, changes[count - 1].time);
        __builtin_prefetch(children_of(node)[other].node);
        made += shift_node(children_of(node)[index].node, changes + made,
                           index == other ? count - made : 1);
        mend_child(node, index);
    }
    return made;
}

static struct timeline_node *mend_root(struct timeline_node *root)
{
    if (root->count == fanout(root->is_leaf)) {
        struct timeline_node *taller = node_create(false);
        ((struct subtree *)open_entry(taller, 0))->node = root;
        mend_child(taller, 0);
        return taller;
    }
    if (root->count > 1 || (root->count == 1 && root->is_leaf))
        return root;
    struct timeline_node *shorter = root->count ? children_of(root)[0].node : NULL;
    g_free(root);
    return shorter;
}

static void shift_root(struct timeline *timeline, const struct timeline_change *changes, int count)
{
    for (int made = 0; made < count; timeline->root = mend_root(timeline->root)) {
        if (timeline->root) {
            made += shift_node(timeline->root, changes + made, count - made);
        } else {
            timeline->root = node_create(true);
            shift_leaf(timeline->root, changes[made++]);
        }
    }
}

void timeline_add(struct timeline *timeline, int64_t start, int64_t end, int64_t amount)
{
    const struct timeline_change changes[] = {{start, amount}, {end, -amount}};
    if (amount != 0 && start != end)
        shift_root(timeline, changes, end == NEVER ? 1 : 2);
}

GArray *timeline_batch_new(void)
{
    return g_array_new(FALSE, FALSE, sizeof(struct timeline_change));
}

void timeline_batch_add(GArray *batch, int64_t start, int64_t end, int64_t amount)
{
    const struct timeline_change changes[] = {{start, amount}, {end, -amount}};
    g_array_append_vals(batch, changes, end == NEVER ? 1 : 2);
}

/* A radix sort between two arrays. Returns the one that has the result. */
static struct timeline_change *sort_changes(struct timeline_change *from,
                                            struct timeline_change *to, size_t count)
{
    int64_t first = NEVER;
    int64_t last = 0;
    bool sorted = true;
    for (size_t i = 0; i < count; i++) {
        sorted &= from[i].time >= last;
        first = MIN(first, from[i].time);
        last = MAX(last, from[i].time);
    }
    for (int shift = 0; !sorted && (last - first) >> shift > 0; shift += DIGIT_BITS) {
        size_t next[(1 << DIGIT_BITS) + 1] = {0};
        for (size_t i = 0; i < count; i++)
            next[((from[i].time - first) >> shift) % (1 << DIGIT_BITS) + 1]++;
        for (size_t digit = 1; digit < G_N_ELEMENTS(next); digit++)
            next[digit] += next[digit - 1];
        for (size_t i = 0; i < count; i++)
            to[next[((from[i].time - first) >> shift) % (1 << DIGIT_BITS)]++] = from[i];
        struct timeline_change *swapped = from;
        from = to;
        to = swapped;
    }
    return from;
}

/* Puts the entries in nodes that are nine tenths full, and those under others, up to one root.
 */
static struct timeline_node *build(const char *entries, size_t count, bool is_leaf)
{
    size_t each = (size_t)fanout(is_leaf) * 9 / 10;
    size_t nodes = (count + each - 1) / each;
    g_autofree struct subtree *children = g_new(struct subtree, nodes + 1);
    children[0].node = NULL;
    for (size_t i = 0; i < nodes; i++) {
        struct timeline_node *node = node_create(is_leaf);
        size_t first = i * count / nodes;
        node->count = (int)((i + 1) * count / nodes - first);
        memcpy(node->entries, entries + first * entry_size(is_leaf),
               (size_t)node->count * entry_size(is_leaf));
        children[i] = summarize(node);
    }
    return nodes > 1 ? build((const char *)children, nodes, false) : children[0].node;
}

void timeline_add_batch(struct timeline *timeline, GArray *batch)
{
    g_autofree struct timeline_change *spare = g_new(struct timeline_change, batch->len);
    struct timeline_change *changes =
        sort_changes((struct timeline_change *)(void *)batch->data, spare, batch->len);
    size_t count = 0;
    for (size_t i = 0; i < batch->len; i++) {
        if (count > 0 && changes[count - 1].time == changes[i].time)
            changes[count - 1].amount += changes[i].amount;
        else
            changes[count++] = changes[i];
        count -= changes[count - 1].amount == 0;
    }
    if (timeline->root) {
        for (size_t i = 0; i < count; i += 2)
            shift_root(timeline, changes + i, (int)MIN(count - i, 2));
    } else {
        timeline->root = build((const char *)changes, count, true);
    }
    g_array_unref(batch);
}

/* A position in the tree, between two changes. */
struct timeline_cursor {
    int64_t value;
    int depth;
    /* From the root down: each node, and its first entry after the position. A tree only grows
     * taller when its root fills, which takes exponentially many changes for each level. */
    struct frame {
        const struct timeline_node *node;
        int next;
    } path[32];
};

/* Puts the cursor after every change up to and including `time`. */
static inline void seek(struct timeline_cursor *cursor, const struct timeline *timeline,
                        int64_t time)
{
    const struct timeline_node *node = timeline->root;
    int64_t value = 0;
    int depth = 0;
    while (node && !node->is_leaf) {
        const struct subtree *children = children_of(node);
        int index = 0;
        for (int i = 1; i < node->count; i++) {
            int64_t passed = children[i].first <= time;
            value += children[i - 1].sum & -passed;
            index += (int)passed;
        }
        cursor->path[depth++] = (struct frame){node, index + 1};
        node = children[index].node;
    }
    if (node) {
        const struct timeline_change *changes = changes_of(node);
        int index = 0;
        for (int i = 0; i < node->count; i++) {
            int64_t passed = changes[i].time <= time;
            value += changes[i].amount & -passed;
            index += (int)passed;
        }
        cursor->path[depth++] = (struct frame){node, index};
    }
    cursor->value = value;
    cursor->depth = depth;
}

/* Goes down into that entry of the deepest node or, if it is past the last, up out of the node. */
static inline void enter_or_leave(struct timeline_cursor *cursor, int index)
{
    struct frame *frame = &cursor->path[cursor->depth - 1];
    if (index == frame->node->count) {
        cursor->depth--;
        return;
    }
    frame->next = index + 1;
    cursor->path[cursor->depth++] = (struct frame){children_of(frame->node)[index].node, 0};
}

/* Moves past the first change before `end` that takes the value out of [low, high], and returns
 * its time. If there is none it returns `end`, and the cursor is spent. */
static int64_t leave_band(struct timeline_cursor *cursor, int64_t end, int64_t low, int64_t high)
{
    int64_t value = cursor->value;
    while (cursor->depth > 0) {
        struct frame *frame = &cursor->path[cursor->depth - 1];
        const struct timeline_node *node = frame->node;
        int next = frame->next;
        for (; node->is_leaf && next < node->count; next++) {
            const struct timeline_change *change = &changes_of(node)[next];
            if (change->time >= end)
                return end;
            value += change->amount;
            if (value < low || value > high) {
                frame->next = next + 1;
                cursor->value = value;
                return change->time;
            }
        }
        for (; next < node->count; next++) {
            const struct subtree *child = &children_of(node)[next];
            if (child->first >= end)
                return end;
            if (value + child->low < low || value + child->high > high)
                break;
            value += child->sum;
        }
        enter_or_leave(cursor, next);
    }
    return end;
}

int64_t timeline_at(const struct timeline *timeline, int64_t time)
{
    struct timeline_cursor cursor;
    seek(&cursor, timeline, time);
    return cursor.value;
}

struct run timeline_run(const struct timeline *timeline, int64_t start, int64_t end, int64_t floor,
                        int64_t ceiling)
{
    struct timeline_cursor cursor;
    seek(&cursor, timeline, start);
    int64_t value = CLAMP(cursor.value, floor, ceiling);
    return (struct run){value, leave_band(&cursor, end, value == floor ? INT64_MIN : value,
                                          value == ceiling ? INT64_MAX : value)};
}

static int64_t first_outside(const struct timeline *timeline, int64_t start, int64_t end,
                             int64_t low, int64_t high)
{
    if (start >= end)
        return end;
    struct timeline_cursor cursor;
    seek(&cursor, timeline, start);
    return cursor.value < low || cursor.value > high ? start : leave_band(&cursor, end, low, high);
}

int64_t timeline_first_above(const struct timeline *timeline, int64_t start, int64_t end,
                             int64_t level)
{
    return first_outside(timeline, start, end, INT64_MIN, level);
}

int64_t timeline_first_at_most(const struct timeline *timeline, int64_t start, int64_t end,
                               int64_t level)
{
    return first_outside(timeline, start, end, level + 1, INT64_MAX);
}

int64_t timeline_first_stretch(const struct timeline *timeline, struct stretch wanted,
                               int64_t *too_short)
{
    struct timeline_cursor cursor;
    seek(&cursor, timeline, wanted.earliest);
    for (int64_t start = wanted.earliest;; ++*too_short) {
        if (cursor.value > wanted.level)
            start = leave_band(&cursor, wanted.latest + 1, wanted.level + 1, INT64_MAX);
        if (start > wanted.latest)
            return NEVER;
        int64_t end = start + wanted.length;
        if (leave_band(&cursor, end, INT64_MIN, wanted.level) == end)
            return start;
    }
}

int64_t timeline_peak(const struct timeline *timeline, int64_t start, int64_t end)
{
    struct timeline_cursor cursor;
    seek(&cursor, timeline, start);
    int64_t value = cursor.value;
    int64_t peak = value;
    while (cursor.depth > 0) {
        const struct timeline_node *node = cursor.path[cursor.depth - 1].node;
        int next = cursor.path[cursor.depth - 1].next;
        for (; node->is_leaf && next < node->count; next++) {
            if (changes_of(node)[next].time >= end)
                return peak;
            value += changes_of(node)[next].amount;
            peak = MAX(peak, value);
        }
        for (; next < node->count; next++) {
            const struct subtree *child = &children_of(node)[next];
            if (child->first >= end)
                return peak;
            /* A summary serves if it can't raise the peak, or the child ends before `end`. */
            if (value + child->high > peak && (next + 1 == node->count || child[1].first > end))
                break;
            peak = MAX(peak, value + child->high);
            value += child->sum;
        }
        enter_or_leave(&cursor, next);
    }
    return peak;
}
