#include "base/hostlist.h"

#include <string.h>

#include "base/bounds.h"
#include "base/scan.h"
#include "base/text.h"

enum {
    LONGEST_NAME = 63,
    LONGEST_NUMBER = 18, /* digits that always fit in 64 bits */
};

/* "08-11" or "7" between brackets. Numbers are padded to the width of the first. */
struct number_range {
    int64_t first, last;
    int width;
};

/* What a part of a list expands to. The count saturates just past the limit. */
struct extent {
    int64_t count;
    size_t longest;
};

static int64_t capped(int64_t count)
{
    return MIN(count, MAX_NAMED_NODES + 1);
}

static size_t plain_length(const char *at)
{
    size_t length = 0;
    while (g_ascii_isalnum(at[length]) || (at[length] && strchr("._-", at[length])))
        length++;
    return length;
}

static size_t padded_length(int64_t number, int width)
{
    int digits = 1;
    for (; number >= 10; number /= 10)
        digits++;
    return (size_t)MAX(digits, width);
}

static bool scan_range(const char **at, struct number_range *range)
{
    range->width = scan_digits(at, &range->first);
    range->last = range->first;
    int last_width = scan_one_of(at, "-") ? scan_digits(at, &range->last) : range->width;
    return MIN(range->width, last_width) > 0 && MAX(range->width, last_width) <= LONGEST_NUMBER;
}

static bool bad_brackets(const char *at, struct failure *failure)
{
    char next = at[strcspn(at, "[]")];
    if (next == '[')
        return invalid(failure, "brackets can't be nested");
    if (next == '\0')
        return invalid(failure, "a '[' is never closed");
    return invalid(failure, "brackets must hold numbers of up to %d digits, as in [1,08-11]",
                   LONGEST_NUMBER);
}

/* Takes what follows a '[', through its ']'. */
static bool measure_brackets(const char **at, struct extent *extent, struct failure *failure)
{
    *extent = (struct extent){0};
    do {
        struct number_range range;
        if (!scan_range(at, &range))
            return bad_brackets(*at, failure);
        if (range.last < range.first)
            return invalid(failure, "a range is reversed: the lower number comes first");
        extent->count = capped(extent->count + range.last - range.first + 1);
        extent->longest = MAX(extent->longest, padded_length(range.last, range.width));
    } while (scan_one_of(at, ","));
    return scan_one_of(at, "]") || bad_brackets(*at, failure);
}

static bool check_item_end(const char *at, struct failure *failure)
{
    if (*at == ']')
        return invalid(failure, "a ']' has no '['");
    if (*at != '\0' && *at != ',' && !scan_blanks(&at))
        return invalid(failure, "a node's name may have only ASCII letters, digits, '.', '_' and "
                                "'-'");
    return true;
}

static bool measure_item(const char **at, struct extent *item, struct failure *failure)
{
    *item = (struct extent){.count = 1};
    for (;;) {
        size_t plain = plain_length(*at);
        *at += plain;
        item->longest += plain;
        if (!scan_one_of(at, "["))
            break;
        struct extent brackets;
        if (!measure_brackets(at, &brackets, failure))
            return false;
        item->count = capped(item->count * brackets.count);
        item->longest += brackets.longest;
    }
    if (!check_item_end(*at, failure))
        return false;
    if (item->longest > LONGEST_NAME)
        return invalid(failure, "a name is longer than the limit of %d bytes", LONGEST_NAME);
    return item->longest > 0 || invalid(failure, "a name is empty");
}

/* Takes what parts two items, and returns whether another must follow. */
static bool scan_separator(const char **at)
{
    if (scan_end(at))
        return false;
    scan_one_of(at, ",");
    scan_blanks(at);
    return true;
}

static bool measure_list(const char *at, int64_t *count, struct failure *failure)
{
    do {
        struct extent item;
        if (!measure_item(&at, &item, failure))
            return false;
        *count = capped(*count + item.count);
    } while (scan_separator(&at));
    return *count <= MAX_NAMED_NODES ||
           invalid(failure, "it names more than the limit of %d nodes", MAX_NAMED_NODES);
}

int64_t hostlist_count(const char *text)
{
    struct failure ignored;
    int64_t count = 0;
    scan_blanks(&text);
    return measure_list(text, &count, &ignored) ? count : 0;
}

/* Adds the names that the rest of a measured item makes of the first `length` bytes of `name`.
 * Returns the item's end. */
static const char *expand_item(const char *at, char *name, size_t length, GPtrArray *names)
{
    size_t plain = plain_length(at);
    memcpy(name + length, at, plain);
    length += plain;
    at += plain;
    if (!scan_one_of(&at, "[")) {
        g_ptr_array_add(names, g_strndup(name, length));
        return at;
    }
    const char *rest = strchr(at, ']') + 1;
    const char *end = rest;
    do {
        struct number_range range;
        scan_range(&at, &range);
        for (int64_t number = range.first; number <= range.last; number++) {
            size_t digits = padded_length(number, range.width);
            int64_t left = number;
            for (size_t i = digits; i > 0; i--, left /= 10)
                name[length + i - 1] = (char)('0' + left % 10);
            end = expand_item(rest, name, length + digits, names);
        }
    } while (scan_one_of(&at, ","));
    return end;
}

GPtrArray *hostlist_expand(const char *text, struct failure *failure)
{
    const char *at = text;
    int64_t count = 0;
    scan_blanks(&at);
    if (!measure_list(at, &count, failure)) {
        failure_locate(failure, "%s is not a usable hostlist", quote(text).text);
        return NULL;
    }
    GPtrArray *names = g_ptr_array_new_full((guint)count, g_free);
    char name[LONGEST_NAME];
    do
        at = expand_item(at, name, 0, names);
    while (scan_separator(&at));
    return names;
}

/* A name, split before the number that ends it. Without one, `width` is 0. */
struct numbered {
    const char *name;
    size_t prefix;
    int width;
    int64_t number;
};

static struct numbered split_name(const char *name)
{
    struct numbered split = {.name = name, .prefix = strlen(name)};
    for (int64_t place = 1; split.prefix > 0 && split.width < LONGEST_NUMBER; place *= 10) {
        char digit = name[split.prefix - 1];
        if (digit < '0' || digit > '9')
            break;
        split.number += (digit - '0') * place;
        split.prefix--;
        split.width++;
    }
    return split;
}

static bool share_brackets(const struct numbered *a, const struct numbered *b)
{
    return a->width > 0 && b->width > 0 && a->prefix == b->prefix &&
           memcmp(a->name, b->name, a->prefix) == 0;
}

static void append_range(GString *text, const struct numbered *first, const struct numbered *last)
{
    g_string_append_len(text, first->name + first->prefix, first->width);
    if (last->number != first->number) {
        g_string_append_c(text, '-');
        g_string_append_len(text, last->name + last->prefix, last->width);
    }
}

/* Writes one item for as many of the leading names as share a prefix. Returns how many. */
static size_t append_item(GString *text, const char *const *names, size_t count)
{
    struct numbered first = split_name(names[0]);
    struct numbered last = first;
    g_string_append_len(text, first.name, (gssize)first.prefix);
    size_t taken = 1;
    for (; taken < count; taken++) {
        struct numbered next = split_name(names[taken]);
        if (!share_brackets(&first, &next))
            break;
        if (taken == 1)
            g_string_append_c(text, '[');
        if (next.number != last.number + 1 ||
            (size_t)next.width != padded_length(next.number, first.width)) {
            append_range(text, &first, &last);
            g_string_append_c(text, ',');
            first = next;
        }
        last = next;
    }
    append_range(text, &first, &last);
    if (taken > 1)
        g_string_append_c(text, ']');
    return taken;
}

char *hostlist_compress(const char *const *names, size_t count)
{
    GString *text = g_string_new(NULL);
    for (size_t done = 0; done < count;) {
        if (done > 0)
            g_string_append_c(text, ',');
        done += append_item(text, names + done, count - done);
    }
    return g_string_free(text, FALSE);
}

/* Takes a run of digits of any length from each text, and compares their values. */
static int compare_numbers(const char **a, const char **b)
{
    const char *a_digits = *a + strspn(*a, "0");
    const char *b_digits = *b + strspn(*b, "0");
    size_t a_length = strspn(a_digits, G_CSET_DIGITS);
    size_t b_length = strspn(b_digits, G_CSET_DIGITS);
    *a = a_digits + a_length;
    *b = b_digits + b_length;
    if (a_length != b_length)
        return a_length < b_length ? -1 : 1;
    return memcmp(a_digits, b_digits, a_length);
}

int hostlist_compare(const char *a, const char *b)
{
    const char *in_a = a;
    const char *in_b = b;
    while (*in_a || *in_b) {
        int order = g_ascii_isdigit(*in_a) && g_ascii_isdigit(*in_b)
                        ? compare_numbers(&in_a, &in_b)
                        : (unsigned char)*in_a++ - (unsigned char)*in_b++;
        if (order != 0)
            return order;
    }
    return strcmp(a, b); /* n01 and n1 differ */
}

static int compare_items(const void *a, const void *b)
{
    return hostlist_compare(*(const char *const *)a, *(const char *const *)b);
}

void hostlist_sort(GPtrArray *names)
{
    for (guint i = 1; i < names->len; i++) {
        if (compare_items(&names->pdata[i - 1], &names->pdata[i]) > 0) {
            g_ptr_array_sort(names, compare_items);
            return;
        }
    }
}

char *hostlist_stem(const char *name)
{
    size_t length = strlen(name);
    while (length > 0 && g_ascii_isdigit(name[length - 1]))
        length--;
    while (length > 0 && !g_ascii_isalnum(name[length - 1]))
        length--;
    return length ? g_strndup(name, length) : g_strdup("nodes");
}

char *hostlist_numbered_stem(const char *stem, int number, GHashTable *nodes)
{
    bool like_nodes = false;
    for (int digit = 0; digit < 10; digit++) {
        g_autofree char *plain = g_strdup_printf("%s-%d", stem, digit);
        g_autofree char *padded = g_strdup_printf("%s-%02d", stem, digit);
        like_nodes |= g_hash_table_contains(nodes, plain) || g_hash_table_contains(nodes, padded);
    }
    return g_strdup_printf("%s-%s%d", stem, like_nodes ? "pool" : "", number);
}

bool hostlist_names_another(const char *pool, const GPtrArray *own, GHashTable *nodes)
{
    return g_hash_table_contains(nodes, pool) &&
           !g_ptr_array_find_with_equal_func((GPtrArray *)own, pool, g_str_equal, NULL);
}
