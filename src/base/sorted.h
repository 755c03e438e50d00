/* Ordering numbers, and searching an array that is in order of one of its int64_t members. */
#ifndef EARMARK_BASE_SORTED_H
#define EARMARK_BASE_SORTED_H

#include <glib.h>
#include <stddef.h>
#include <stdint.h>

/* The index of the first item whose member at `offset` is above `key`, or `count`. */
static inline guint sorted_first_above(const void *items, guint count, size_t size, size_t offset,
                                       int64_t key)
{
    guint low = 0;
    for (guint high = count; low < high;) {
        guint middle = (low + high) / 2;
        const void *member = (const char *)items + middle * size + offset;
        if (*(const int64_t *)member <= key)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

static inline int compare_numbers(int64_t a, int64_t b)
{
    return (a > b) - (a < b);
}

/* Orders int64_t, or structs that start with one. */
static inline int sorted_by_first_member(const void *first, const void *second)
{
    return compare_numbers(*(const int64_t *)first, *(const int64_t *)second);
}

/* As sorted_first_above(), of a GArray. */
#define FIRST_ABOVE(type, member, array, key)                                                      \
    sorted_first_above((array)->data, (array)->len, sizeof(type), offsetof(type, member), key)

/* The first whose member is at least `key`. */
#define FIRST_FROM(type, member, array, key) FIRST_ABOVE(type, member, array, (key)-1)

#endif
