#include "base/ranges.h"

#include <inttypes.h>
#include <string.h>

#include "base/scan.h"
#include "base/sorted.h"

GArray *ranges_new(void)
{
    return g_array_new(FALSE, FALSE, sizeof(struct range));
}

GArray *ranges_of(int64_t first, int64_t stop, int64_t each)
{
    GArray *ranges = ranges_new();
    ranges_append(ranges, first, stop, each);
    return ranges;
}

void ranges_append(GArray *ranges, int64_t first, int64_t stop, int64_t each)
{
    if (first >= stop || each <= 0)
        return;
    struct range *last = ranges->len ? &g_array_index(ranges, struct range, ranges->len - 1) : NULL;
    if (last && last->stop == first && last->each == each)
        last->stop = stop;
    else
        g_array_append_vals(ranges, &(struct range){first, stop, each}, 1);
}

static bool is_tidy(const GArray *runs)
{
    struct range last = {0, INT64_MIN, 0};
    FOR_EACH (const struct range, run, runs) {
        if (run->first < last.stop || run->first >= run->stop || run->each <= 0 ||
            (run->first == last.stop && run->each == last.each))
            return false;
        last = *run;
    }
    return true;
}

void ranges_tidy(GArray *runs)
{
    if (is_tidy(runs))
        return;
    g_autoptr(GArray) edges = ranges_new();
    FOR_EACH (struct range, run, runs) {
        struct range ends[] = {{run->first, 0, run->each}, {run->stop, 0, -run->each}};
        g_array_append_vals(edges, ends, 2);
    }
    g_array_sort(edges, sorted_by_first_member);
    g_array_set_size(runs, 0);
    struct range open = {0};
    FOR_EACH (struct range, edge, edges) {
        ranges_append(runs, open.first, edge->first, open.each);
        open = (struct range){edge->first, 0, open.each + edge->each};
    }
}

struct range ranges_hull(const GArray *ranges)
{
    if (ranges->len == 0)
        return (struct range){0};
    return (struct range){g_array_index(ranges, struct range, 0).first,
                          g_array_index(ranges, struct range, ranges->len - 1).stop, 0};
}

int64_t ranges_total(const GArray *ranges)
{
    int64_t total = 0;
    FOR_EACH (const struct range, range, ranges)
        total += (range->stop - range->first) * range->each;
    return total;
}

static guint first_reaching_beyond(const GArray *ranges, int64_t number)
{
    return FIRST_ABOVE(struct range, stop, ranges, number);
}

int64_t ranges_at(const GArray *ranges, int64_t number)
{
    guint index = first_reaching_beyond(ranges, number);
    if (index == ranges->len || g_array_index(ranges, struct range, index).first > number)
        return 0;
    return g_array_index(ranges, struct range, index).each;
}

bool ranges_equal(const GArray *ranges, const GArray *other)
{
    guint count = ranges ? ranges->len : 0;
    return count == (other ? other->len : 0) &&
           (count == 0 || memcmp(ranges->data, other->data, count * sizeof(struct range)) == 0);
}

GArray *ranges_between(const GArray *ranges, int64_t first, int64_t stop)
{
    GArray *part = ranges_new();
    guint from = first_reaching_beyond(ranges, first);
    guint to = FIRST_FROM(struct range, first, ranges, stop);
    if (first >= stop || from >= to)
        return part;
    g_array_append_vals(part, &g_array_index(ranges, struct range, from), to - from);
    struct range *ends = &g_array_index(part, struct range, 0);
    ends[0].first = MAX(ends[0].first, first);
    ends[part->len - 1].stop = MIN(ends[part->len - 1].stop, stop);
    return part;
}

struct range ranges_next(const GArray *ranges, guint *next, int64_t number)
{
    while (*next < ranges->len && g_array_index(ranges, struct range, *next).stop <= number)
        ++*next;
    if (*next == ranges->len)
        return (struct range){number, INT64_MAX, 0};
    struct range range = g_array_index(ranges, struct range, *next);
    return range.first <= number ? range : (struct range){number, range.first, 0};
}

static void combine(GArray *left, const GArray *right, int64_t (*operation)(int64_t, int64_t))
{
    g_autoptr(GArray) before = g_array_copy(left);
    g_array_set_size(left, 0);
    guint next_before = 0;
    guint next_other = 0;
    for (int64_t number = 0; number < INT64_MAX;) {
        struct range a = ranges_next(before, &next_before, number);
        struct range b = ranges_next(right, &next_other, number);
        ranges_append(left, number, MIN(a.stop, b.stop), operation(a.each, b.each));
        number = MIN(a.stop, b.stop);
    }
}

static int64_t sum(int64_t a, int64_t b)
{
    return a + b;
}

static int64_t difference(int64_t a, int64_t b)
{
    return a - b;
}

static int64_t smaller(int64_t a, int64_t b)
{
    return MIN(a, b);
}

static int64_t larger(int64_t a, int64_t b)
{
    return MAX(a, b);
}

static int64_t if_any(int64_t a, int64_t b)
{
    return b ? a : 0;
}

static int64_t if_none(int64_t a, int64_t b)
{
    return b ? 0 : a;
}

void ranges_add(GArray *ranges, const GArray *other)
{
    combine(ranges, other, sum);
}

void ranges_subtract(GArray *ranges, const GArray *other)
{
    combine(ranges, other, difference);
}

void ranges_limit(GArray *ranges, const GArray *other)
{
    combine(ranges, other, smaller);
}

void ranges_raise(GArray *ranges, const GArray *other)
{
    combine(ranges, other, larger);
}

void ranges_keep(GArray *ranges, const GArray *where)
{
    combine(ranges, where, if_any);
}

void ranges_drop(GArray *ranges, const GArray *where)
{
    combine(ranges, where, if_none);
}

void ranges_level(GArray *ranges, int64_t each)
{
    g_autoptr(GArray) before = g_array_copy(ranges);
    g_array_set_size(ranges, 0);
    FOR_EACH (struct range, range, before)
        ranges_append(ranges, range->first, range->stop, each);
}

void ranges_fill(GArray *ranges, const GArray *from, int64_t total)
{
    int64_t lacking = total - ranges_total(ranges);
    if (lacking <= 0)
        return;
    g_autoptr(GArray) offered = g_array_copy((GArray *)from);
    g_autoptr(GArray) taken = ranges_new();
    combine(offered, ranges, difference);
    FOR_EACH (struct range, range, offered) {
        int64_t stop = MIN(range->stop, range->first + lacking / range->each);
        ranges_append(taken, range->first, stop, range->each);
        lacking -= (stop - range->first) * range->each;
        if (stop < range->stop) {
            ranges_append(taken, stop, stop + 1, lacking);
            break;
        }
    }
    ranges_add(ranges, taken);
}

char *ranges_text(const GArray *set)
{
    GString *text = g_string_new(NULL);
    FOR_EACH (const struct range, range, set) {
        g_string_append_printf(text, "%s%" PRId64, text->len ? "," : "", range->first);
        if (range->stop > range->first + 1)
            g_string_append_printf(text, "-%" PRId64, range->stop - 1);
    }
    return g_string_free(text, FALSE);
}

GArray *ranges_parse(const char *text, int64_t most)
{
    g_autoptr(GArray) set = ranges_new();
    do {
        int64_t first = 0;
        if (!scan_digits(&text, &first))
            return NULL;
        int64_t last = first;
        if ((scan_one_of(&text, "-") && !scan_digits(&text, &last)) || last < first || last > most)
            return NULL;
        g_array_append_vals(set, &(struct range){first, last + 1, 1}, 1);
    } while (scan_one_of(&text, ","));
    ranges_tidy(set);
    ranges_level(set, 1);
    return *text ? NULL : g_steal_pointer(&set);
}

bool ranges_meet(const GArray *ranges, const GArray *other)
{
    for (guint i = 0, j = 0; ranges && other && i < ranges->len && j < other->len;) {
        const struct range *a = &g_array_index(ranges, struct range, i);
        const struct range *b = &g_array_index(other, struct range, j);
        if (a->stop <= b->first)
            i++;
        else if (b->stop <= a->first)
            j++;
        else
            return true;
    }
    return false;
}
