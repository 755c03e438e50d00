#include "policy/footprint.h"

#include <string.h>

#include "base/bounds.h"

struct sides {
    GArray *leased, *reserved;
};

struct footprint {
    GHashTable *holders; /* struct sides, by "pool/holder" */
};

static void free_sides(void *item)
{
    struct sides *sides = item;
    g_array_unref(sides->leased);
    g_array_unref(sides->reserved);
    g_free(sides);
}

struct footprint *footprint_new(void)
{
    struct footprint *footprint = g_new(struct footprint, 1);
    footprint->holders = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, free_sides);
    return footprint;
}

void footprint_free(struct footprint *footprint)
{
    g_hash_table_unref(footprint->holders);
    g_free(footprint);
}

GArray *footprint_runs(struct footprint *footprint, const char *pool, const char *holder,
                       bool leased)
{
    char key[3 * (MAX_NAME_BYTES + 1)];
    char *slash = stpcpy(key, pool);
    *slash = '/';
    g_strlcpy(slash + 1, holder, sizeof key - MAX_NAME_BYTES - 1);
    struct sides *sides = g_hash_table_lookup(footprint->holders, key);
    if (!sides) {
        sides = g_memdup2(&(struct sides){ranges_new(), ranges_new()}, sizeof *sides);
        g_hash_table_insert(footprint->holders, g_strdup(key), sides);
    }
    return leased ? sides->leased : sides->reserved;
}

static GArray *sum_of(struct footprint *footprint, bool idle_too)
{
    GArray *sum = ranges_new();
    FOR_EACH_VALUE (struct sides, sides, footprint->holders) {
        ranges_tidy(sides->leased);
        ranges_tidy(sides->reserved);
        bool reserves = idle_too && sides->reserved->len > 0;
        g_autoptr(GArray) held = g_array_copy(reserves ? sides->reserved : sides->leased);
        if (reserves && sides->leased->len > 0)
            ranges_raise(held, sides->leased);
        g_array_append_vals(sum, held->data, held->len);
    }
    if (g_hash_table_size(footprint->holders) > 1)
        ranges_tidy(sum);
    return sum;
}

GArray *footprint_curve(struct footprint *footprint)
{
    return sum_of(footprint, true);
}

GArray *footprint_leased(struct footprint *footprint)
{
    return sum_of(footprint, false);
}
