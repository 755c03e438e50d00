/* Loops and callbacks for GLib's arrays, tables and trees. */
#ifndef EARMARK_BASE_COLLECTIONS_H
#define EARMARK_BASE_COLLECTIONS_H

#include <glib.h>
#include <stdbool.h>
#include <string.h>

/* Visits each element of a GArray, which may be NULL and must not grow meanwhile. */
#define FOR_EACH(type, item, array)                                                                \
    for (__typeof__(type) *(item) = (array) && (array)->len ? (void *)(array)->data : NULL,        \
                          *item##_stop = (item) ? (item) + (array)->len : NULL;                    \
         (item) != item##_stop; (item)++)

struct table_cursor {
    GHashTableIter next;
    void *key, *value;
    bool is_done;
};

static inline struct table_cursor table_cursor_of(GHashTable *table)
{
    struct table_cursor cursor = {.is_done = !table};
    if (table)
        g_hash_table_iter_init(&cursor.next, table);
    return cursor;
}

#define FOR_EACH_IN_TABLE(side, type, item, table)                                                 \
    for (struct table_cursor item##_at = table_cursor_of(table); !item##_at.is_done;               \
         item##_at.is_done = true)                                                                 \
        for (__typeof__(type) *(item) = NULL;                                                      \
             g_hash_table_iter_next(&item##_at.next, &item##_at.key, &item##_at.value) &&          \
             ((item) = item##_at.side);)

/* These visit, in no order, a table that may be NULL, and must neither gain nor lose a key
 * meanwhile. What they visit is never NULL. */
#define FOR_EACH_KEY(type, item, table) FOR_EACH_IN_TABLE(key, type, item, table)
#define FOR_EACH_VALUE(type, item, table) FOR_EACH_IN_TABLE(value, type, item, table)

/* A GDestroyNotify for a GArray, or NULL. */
static inline void array_unref(void *array)
{
    if (array)
        g_array_unref(array);
}

/* A GCompareDataFunc for a tree whose keys are strings. */
static inline int compare_keys(const void *first, const void *second, void *unused)
{
    (void)unused;
    return strcmp(first, second);
}

#endif
