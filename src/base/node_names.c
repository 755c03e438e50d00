#include "base/node_names.h"

#include <string.h>

#include "base/bounds.h"
#include "base/hostlist.h"

/* Most requests name no node, so the names are expanded, and indexed, only on first use. */
struct node_names {
    char *all;
    GArray *present;
    GPtrArray *names;
    GHashTable *slots; /* for each name, its place in `names` */
};

struct node_names *node_names_create(const char *hostlist, GArray *present)
{
    struct node_names *node_names = g_rc_box_new0(struct node_names);
    node_names->all = g_strdup(hostlist);
    node_names->present = g_array_ref(present);
    return node_names;
}

struct node_names *node_names_ref(struct node_names *node_names)
{
    return node_names ? g_rc_box_acquire(node_names) : NULL;
}

static void clear_node_names(void *box)
{
    struct node_names *node_names = box;
    g_free(node_names->all);
    g_array_unref(node_names->present);
    if (node_names->slots)
        g_hash_table_unref(node_names->slots);
    if (node_names->names)
        g_ptr_array_unref(node_names->names);
}

void node_names_unref(struct node_names *node_names)
{
    if (node_names)
        g_rc_box_release_full(node_names, clear_node_names);
}

const char *node_names_all(const struct node_names *node_names)
{
    return node_names->all;
}

GArray *node_names_present(const struct node_names *node_names)
{
    return node_names->present;
}

static const GPtrArray *names_of(const struct node_names *node_names)
{
    if (!node_names->names) {
        struct failure damaged;
        GPtrArray *names = hostlist_expand(node_names->all, &damaged);
        ((struct node_names *)node_names)->names = names ? names : g_ptr_array_new();
    }
    return node_names->names;
}

static int64_t number_of(const struct node_names *node_names, const char *name)
{
    const GPtrArray *names = names_of(node_names);
    if (!node_names->slots) {
        ((struct node_names *)node_names)->slots = g_hash_table_new(g_str_hash, g_str_equal);
        for (guint i = 0; i < names->len; i++)
            g_hash_table_insert(node_names->slots, names->pdata[i], &names->pdata[i]);
    }
    void **slot = g_hash_table_lookup(node_names->slots, name);
    return slot ? slot - names->pdata : -1;
}

int64_t node_number(const struct node_names *node_names, const char *name)
{
    int64_t number = number_of(node_names, name);
    return ranges_at(node_names->present, number) ? number : -1;
}

const char *node_name(const struct node_names *node_names, int64_t number)
{
    const GPtrArray *names = names_of(node_names);
    return number < names->len ? names->pdata[number] : "unknown";
}

struct node_names *node_names_edit(const struct node_names *node_names, GPtrArray *joining,
                                   const GArray *leaving, struct failure *failure)
{
    g_autoptr(GPtrArray) names = g_ptr_array_new();
    g_autoptr(GArray) present = node_names ? g_array_copy(node_names->present) : ranges_new();
    if (node_names)
        g_ptr_array_extend(names, (GPtrArray *)names_of(node_names), NULL, NULL);
    hostlist_sort(joining);
    for (guint i = 0; i < joining->len; i++) {
        if (i > 0 && g_str_equal(joining->pdata[i], joining->pdata[i - 1]))
            continue;
        int64_t number = node_names ? number_of(node_names, joining->pdata[i]) : -1;
        if (number < 0) {
            number = names->len;
            g_ptr_array_add(names, joining->pdata[i]);
        }
        g_array_append_vals(present, &(struct range){number, number + 1, 1}, 1);
    }
    if (names->len > MAX_NAMED_NODES) {
        failure_set(failure, FAILURE_INVALID, "a pool can have no more than %d names of nodes",
                    MAX_NAMED_NODES);
        return NULL;
    }
    ranges_tidy(present);
    ranges_level(present, 1);
    if (leaving)
        ranges_drop(present, leaving);
    g_autofree char *all = hostlist_compress((const char *const *)names->pdata, names->len);
    return node_names_create(all, present);
}

static GPtrArray *names_among(const struct node_names *node_names, const GArray *nodes)
{
    GPtrArray *names = g_ptr_array_new();
    FOR_EACH (const struct range, range, nodes)
        for (int64_t number = range->first; number < range->stop; number++)
            g_ptr_array_add(names, (char *)node_name(node_names, number));
    return names;
}

GPtrArray *node_names_list(const struct node_names *node_names)
{
    return names_among(node_names, node_names->present);
}

char *node_names_hostlist(const struct node_names *node_names, const GArray *nodes)
{
    g_autoptr(GPtrArray) names = names_among(node_names, nodes);
    hostlist_sort(names);
    return hostlist_compress((const char *const *)names->pdata, names->len);
}
