#include "count/time_index.h"

static uint64_t priority(const struct promise *promise)
{
    uint64_t mixed = (uint64_t)promise->terms.serial * UINT64_C(0x9e3779b97f4a7c15);
    return (mixed ^ (mixed >> 32)) * UINT64_C(0xd6e8feb86659fd93);
}

static bool precedes(const struct promise *a, const struct promise *b)
{
    return a->held_until != b->held_until ? a->held_until < b->held_until
                                          : a->terms.serial < b->terms.serial;
}

static void take_in(struct promise *top, const struct promise *below)
{
    if (below) {
        top->first_start = MIN(top->first_start, below->first_start);
        top->next_start = MIN(top->next_start, below->next_start);
    }
}

/* One that holds slots only at times may start again whenever. */
static bool may_start_from(const struct promise *promise, int64_t time)
{
    return promise->terms.start >= time || terms_intermittent(&promise->terms);
}

static struct promise *refresh_from(struct promise *top, int64_t time)
{
    top->first_start = top->terms.start;
    top->next_start = may_start_from(top, time) ? top->terms.start : NEVER;
    take_in(top, top->earlier);
    take_in(top, top->later);
    return top;
}

static struct promise *refresh(struct promise *top)
{
    return refresh_from(top, INT64_MIN);
}

/* Divides a subtree into what precedes `pivot` and what follows it. */
static void split(struct promise *top, const struct promise *pivot, struct promise **earlier,
                  struct promise **later)
{
    if (!top) {
        *earlier = *later = NULL;
    } else if (precedes(top, pivot)) {
        split(top->later, pivot, &top->later, later);
        *earlier = refresh(top);
    } else {
        split(top->earlier, pivot, earlier, &top->earlier);
        *later = refresh(top);
    }
}

static struct promise *join(struct promise *earlier, struct promise *later)
{
    if (!earlier || !later)
        return earlier ? earlier : later;
    if (priority(earlier) > priority(later)) {
        earlier->later = join(earlier->later, later);
        return refresh(earlier);
    }
    later->earlier = join(earlier, later->earlier);
    return refresh(later);
}

void time_index_add(struct time_index *time_index, struct promise *promise)
{
    uint64_t rank = priority(promise);
    struct promise **link = &time_index->root;
    while (*link && priority(*link) > rank) {
        struct promise *above = *link;
        above->first_start = MIN(above->first_start, promise->terms.start);
        above->next_start = MIN(above->next_start, promise->terms.start);
        link = precedes(promise, above) ? &above->earlier : &above->later;
    }
    split(*link, promise, &promise->earlier, &promise->later);
    *link = refresh(promise);
}

static struct promise *without(struct promise *top, const struct promise *promise)
{
    if (top == promise)
        return join(top->earlier, top->later);
    struct promise **link = precedes(promise, top) ? &top->earlier : &top->later;
    *link = without(*link, promise);
    return top->first_start == promise->terms.start ? refresh(top) : top;
}

void time_index_remove(struct time_index *time_index, const struct promise *promise)
{
    time_index->root = without(time_index->root, promise);
}

struct promise *time_index_first(const struct time_index *time_index)
{
    struct promise *first = time_index->root;
    while (first && first->earlier)
        first = first->earlier;
    return first;
}

static void collect_during(struct promise *top, int64_t start, int64_t end, GPtrArray *found)
{
    for (; top && top->first_start < end; top = top->later) {
        if (top->held_until <= start)
            continue;
        collect_during(top->earlier, start, end, found);
        if (top->terms.start < end)
            g_ptr_array_add(found, top);
    }
}

void time_index_during(const struct time_index *time_index, int64_t start, int64_t end,
                       GPtrArray *found)
{
    collect_during(time_index->root, start, end, found);
}

/* `outlasting` says that all beneath are held until `end` or later. */
static void collect_changing(struct promise *top, int64_t start, int64_t end, bool outlasting,
                             GPtrArray *found)
{
    if (!top || (outlasting ? top->next_start : top->first_start) >= end)
        return;
    if (top->held_until > start) {
        collect_changing(top->earlier, start, end, outlasting, found);
        outlasting = top->held_until >= end;
        if (top->terms.start < end && (!outlasting || may_start_from(top, start)))
            g_ptr_array_add(found, top);
    }
    collect_changing(top->later, start, end, outlasting, found);
    refresh_from(top, start);
}

/* Has `next_start` take in the starts before `time` again. */
static void restore_starts(struct promise *top, int64_t time)
{
    if (top && top->first_start < time) {
        restore_starts(top->earlier, time);
        restore_starts(top->later, time);
        refresh(top);
    }
}

void time_index_changing(struct time_index *time_index, int64_t start, int64_t end,
                         GPtrArray *found)
{
    if (start < time_index->asked_from)
        restore_starts(time_index->root, time_index->asked_from);
    time_index->asked_from = start;
    collect_changing(time_index->root, start, end, false, found);
}

static void collect_ending_by(struct promise *top, int64_t time, GPtrArray *found)
{
    for (; top; top = top->later) {
        collect_ending_by(top->earlier, time, found);
        if (top->held_until > time)
            return;
        g_ptr_array_add(found, top);
    }
}

void time_index_ending_by(const struct time_index *time_index, int64_t time, GPtrArray *found)
{
    collect_ending_by(time_index->root, time, found);
}
