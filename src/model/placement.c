#include "model/placement.h"

#include "base/sorted.h"

/* Editing every occurrence of a long series must not shift all that follows each time. */
enum {
    LONGEST_SHIFT = 1024,
    MOST_SPREAD = 8, /* pieces with one start */
};

GArray *placement_new(void)
{
    return g_array_new(FALSE, FALSE, sizeof(struct piece));
}

static guint first_starting_from(const GArray *placement, int64_t time)
{
    return FIRST_FROM(struct piece, start, placement, time);
}

static struct piece *piece_at(const GArray *placement, guint index)
{
    return &g_array_index(placement, struct piece, index);
}

/* Doubles the room for each start, with empty pieces. */
static void spread(GArray *placement)
{
    guint count = placement->len;
    g_array_set_size(placement, 2 * count);
    for (guint i = count; i-- > 0;) {
        struct piece piece = *piece_at(placement, i);
        *piece_at(placement, 2 * i) = piece;
        *piece_at(placement, 2 * i + 1) = (struct piece){.start = piece.start};
    }
}

void placement_add(GArray *placement, int64_t start, int64_t end, const GArray *nodes)
{
    guint first = first_starting_from(placement, start);
    guint stop = first_starting_from(placement, start + 1);
    guint next = first;
    FOR_EACH (const struct range, range, nodes) {
        while (next < stop && !piece_is_empty(piece_at(placement, next)))
            next++;
        if (next == stop && first < stop && placement->len - stop > LONGEST_SHIFT &&
            stop - first < MOST_SPREAD) {
            spread(placement);
            first *= 2;
            stop *= 2;
            next = first + 1;
        }
        if (next == stop)
            g_array_insert_vals(placement, stop++, &(struct piece){0}, 1);
        *piece_at(placement, next) = (struct piece){start, end, *range};
    }
}

void placement_remove(GArray *placement, int64_t start, int64_t end, const GArray *nodes)
{
    g_autoptr(GArray) left = ranges_new();
    for (guint i = first_starting_from(placement, start);
         i < placement->len && piece_at(placement, i)->start == start; i++) {
        if (piece_at(placement, i)->end == end) {
            g_array_append_val(left, piece_at(placement, i)->nodes);
            *piece_at(placement, i) = (struct piece){.start = start};
        }
    }
    ranges_tidy(left);
    ranges_subtract(left, nodes);
    placement_add(placement, start, end, left);
}

int64_t placement_vacate(GArray *placement, const struct terms *terms, int64_t start, int64_t end,
                         const GArray *nodes)
{
    guint first = placement_after(placement, terms, start);
    guint stop = first_starting_from(placement, end);
    g_autoptr(GArray) cut = placement_new();
    for (guint i = first; i < stop; i++) {
        struct piece *piece = piece_at(placement, i);
        if (piece->end <= start)
            continue;
        g_autoptr(GArray) shared = ranges_between(nodes, piece->nodes.first, piece->nodes.stop);
        if (shared->len > 0) {
            g_array_append_val(cut, *piece);
            *piece = (struct piece){.start = piece->start};
        }
    }
    FOR_EACH (struct piece, piece, cut) {
        struct range own = piece->nodes;
        g_autoptr(GArray) kept = ranges_of(own.first, own.stop, own.each);
        g_autoptr(GArray) left = g_array_copy(kept);
        ranges_drop(kept, nodes);
        ranges_keep(left, nodes);
        placement_add(placement, piece->start, piece->end, kept);
        if (piece->start < start)
            placement_add(placement, piece->start, start, left);
        if (end < piece->end)
            placement_add(placement, end, piece->end, left);
    }
    return first < stop ? stop - first : 0;
}

static int by_times(const void *first, const void *second)
{
    const struct piece *a = first;
    const struct piece *b = second;
    if (a->start != b->start)
        return a->start < b->start ? -1 : 1;
    return (a->end > b->end) - (a->end < b->end);
}

/* Whether the piece can come next in a tidy placement. */
static bool follows(const struct piece *before, const struct piece *piece)
{
    int order = by_times(before, piece);
    if (order != 0)
        return order < 0;
    return before->nodes.stop < piece->nodes.first ||
           (before->nodes.stop == piece->nodes.first && before->nodes.each != piece->nodes.each);
}

/* Leaves the pieces that are tidy among themselves, and returns the rest, in order of times. */
static GArray *take_untidy(GArray *placement, int64_t now)
{
    GArray *untidy = placement_new();
    guint kept = 0;
    FOR_EACH (struct piece, piece, placement) {
        piece->start = MAX(piece->start, now);
        if (piece->start >= piece->end || piece_is_empty(piece))
            continue;
        if (kept == 0 || follows(piece_at(placement, kept - 1), piece))
            *piece_at(placement, kept++) = *piece;
        else
            g_array_append_val(untidy, *piece);
    }
    g_array_set_size(placement, kept);
    g_array_sort(untidy, by_times);
    return untidy;
}

/* A long series is tidied after each edit of one occurrence, so the rest are only copied. */
void placement_tidy(GArray *placement, int64_t now)
{
    g_autoptr(GArray) untidy = take_untidy(placement, now);
    if (untidy->len == 0)
        return;
    g_autoptr(GArray) tidy = g_array_copy(placement);
    g_autoptr(GArray) nodes = ranges_new();
    guint next = 0;
    g_array_set_size(placement, 0);
    FOR_EACH (const struct piece, piece, untidy) {
        g_array_append_val(nodes, piece->nodes);
        if (piece + 1 != piece_stop && by_times(piece, piece + 1) == 0)
            continue;
        guint first = next;
        while (next < tidy->len && by_times(piece_at(tidy, next), piece) < 0)
            next++;
        g_array_append_vals(placement, piece_at(tidy, first), next - first);
        for (; next < tidy->len && by_times(piece_at(tidy, next), piece) == 0; next++)
            g_array_append_val(nodes, piece_at(tidy, next)->nodes);
        ranges_tidy(nodes);
        FOR_EACH (const struct range, range, nodes)
            g_array_append_vals(placement, &(struct piece){piece->start, piece->end, *range}, 1);
        g_array_set_size(nodes, 0);
    }
    g_array_append_vals(placement, piece_at(tidy, next), tidy->len - next);
}

/* Lengthens the pieces that end as `next` starts, on its nodes, and takes those from `rest`. */
static void run_on(GArray *joined, struct piece next, GArray *rest)
{
    for (guint i = 0, count = joined->len; i < count; i++) {
        struct piece was = *piece_at(joined, i);
        struct range shared = {MAX(was.nodes.first, next.nodes.first),
                               MIN(was.nodes.stop, next.nodes.stop), next.nodes.each};
        if (was.end != next.start || was.nodes.each != shared.each || shared.first >= shared.stop)
            continue;
        const struct piece sides[] = {
            {was.start, was.end, {was.nodes.first, shared.first, shared.each}},
            {was.start, was.end, {shared.stop, was.nodes.stop, shared.each}}};
        for (size_t side = 0; side < G_N_ELEMENTS(sides); side++)
            if (sides[side].nodes.first < sides[side].nodes.stop)
                g_array_append_val(joined, sides[side]);
        *piece_at(joined, i) = (struct piece){was.start, next.end, shared};
        g_autoptr(GArray) nodes = ranges_of(shared.first, shared.stop, 1);
        ranges_drop(rest, nodes);
    }
}

void placement_join(GArray *placement, int64_t now)
{
    placement_tidy(placement, now);
    g_autoptr(GArray) pieces = g_array_copy(placement);
    g_array_set_size(placement, 0);
    FOR_EACH (const struct piece, piece, pieces) {
        g_autoptr(GArray) rest =
            ranges_of(piece->nodes.first, piece->nodes.stop, piece->nodes.each);
        run_on(placement, *piece, rest);
        FOR_EACH (const struct range, nodes, rest)
            g_array_append_vals(placement, &(struct piece){piece->start, piece->end, *nodes}, 1);
    }
    placement_tidy(placement, now);
}

void placement_reach_back(GArray *placement, const GArray *spans)
{
    int64_t done_until = 0;
    FOR_EACH (const struct span, span, spans) {
        guint first = first_starting_from(placement, done_until);
        if (span->start < done_until || first == placement->len)
            continue;
        int64_t cut_at = g_array_index(placement, struct piece, first).start;
        guint stop = cut_at < span->end ? first_starting_from(placement, cut_at + 1) : first;
        for (guint i = first; i < stop; i++)
            g_array_index(placement, struct piece, i).start = MIN(cut_at, span->start);
        done_until = span->end;
    }
}

guint placement_after(const GArray *placement, const struct terms *terms, int64_t time)
{
    if (!terms_intermittent(terms))
        return 0;
    const GArray *spans = terms_spans(terms);
    guint index = spans_after(spans, time);
    return index < spans->len
               ? first_starting_from(placement, g_array_index(spans, struct span, index).start)
               : placement->len;
}

GArray *placement_at(const GArray *placement, const struct terms *terms, int64_t time)
{
    GArray *nodes = ranges_new();
    bool always = terms->kind == KIND_LEASE;
    for (guint i = placement_after(placement, terms, time); i < placement->len; i++) {
        const struct piece *piece = &g_array_index(placement, struct piece, i);
        if (piece->start > time && !always)
            break;
        if ((piece->end > time || always) && !piece_is_empty(piece))
            g_array_append_val(nodes, piece->nodes);
    }
    if (nodes->len > 1)
        ranges_tidy(nodes);
    return nodes;
}

GArray *terms_nodes_at(const struct terms *terms, int64_t time)
{
    const GArray *placement = terms_details(terms)->placement;
    return placement ? placement_at(placement, terms, time) : ranges_new();
}
