#include "base/node_names.h"

#include <string.h>

#include "base/bounds.h"
#include "base/hostlist.h"

/* Most requests name no node, so the names are expanded, and indexed, only on first use. */
struct roster {
    char *all;
    GArray *present;
    GPtrArray *names;
    GHashTable *slots; /* for each name, its place in `names` */
};

struct roster *roster_create(const char *hostlist, GArray *present)
{
    struct roster *roster = g_rc_box_new0(struct roster);
    roster->all = g_strdup(hostlist);
    roster->present = g_array_ref(present);
    return roster;
}

struct roster *roster_ref(struct roster *roster)
{
    return roster ? g_rc_box_acquire(roster) : NULL;
}

static void clear_roster(void *box)
{
    struct roster *roster = box;
    g_free(roster->all);
    g_array_unref(roster->present);
    if (roster->slots)
        g_hash_table_unref(roster->slots);
    if (roster->names)
        g_ptr_array_unref(roster->names);
}

void roster_unref(struct roster *roster)
{
    if (roster)
        g_rc_box_release_full(roster, clear_roster);
}

const char *roster_all(const struct roster *roster)
{
    return roster->all;
}

GArray *roster_present(const struct roster *roster)
{
    return roster->present;
}

static const GPtrArray *names_of(const struct roster *roster)
{
    if (!roster->names) {
        struct failure damaged;
        GPtrArray *names = hostlist_expand(roster->all, &damaged);
        ((struct roster *)roster)->names = names ? names : g_ptr_array_new();
    }
    return roster->names;
}

static int64_t number_of(const struct roster *roster, const char *name)
{
    const GPtrArray *names = names_of(roster);
    if (!roster->slots) {
        ((struct roster *)roster)->slots = g_hash_table_new(g_str_hash, g_str_equal);
        for (guint i = 0; i < names->len; i++)
            g_hash_table_insert(roster->slots, names->pdata[i], &names->pdata[i]);
    }
    void **slot = g_hash_table_lookup(roster->slots, name);
    return slot ? slot - names->pdata : -1;
}

int64_t roster_find(const struct roster *roster, const char *name)
{
    int64_t number = number_of(roster, name);
    return ranges_at(roster->present, number) ? number : -1;
}

const char *roster_name(const struct roster *roster, int64_t number)
{
    const GPtrArray *names = names_of(roster);
    return number < names->len ? names->pdata[number] : "unknown";
}

struct roster *roster_edit(const struct roster *roster, GPtrArray *joining, const GArray *leaving,
                           struct failure *failure)
{
    g_autoptr(GPtrArray) names = g_ptr_array_new();
    g_autoptr(GArray) present = roster ? g_array_copy(roster->present) : ranges_new();
    if (roster)
        g_ptr_array_extend(names, (GPtrArray *)names_of(roster), NULL, NULL);
    hostlist_sort(joining);
    for (guint i = 0; i < joining->len; i++) {
        if (i > 0 && g_str_equal(joining->pdata[i], joining->pdata[i - 1]))
            continue;
        int64_t number = roster ? number_of(roster, joining->pdata[i]) : -1;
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
    return roster_create(all, present);
}

static GPtrArray *names_among(const struct roster *roster, const GArray *nodes)
{
    GPtrArray *names = g_ptr_array_new();
    FOR_EACH (const struct range, range, nodes)
        for (int64_t number = range->first; number < range->stop; number++)
            g_ptr_array_add(names, (char *)roster_name(roster, number));
    return names;
}

GPtrArray *roster_names(const struct roster *roster)
{
    return names_among(roster, roster->present);
}

char *roster_hostlist(const struct roster *roster, const GArray *nodes)
{
    g_autoptr(GPtrArray) names = names_among(roster, nodes);
    hostlist_sort(names);
    return hostlist_compress((const char *const *)names->pdata, names->len);
}
