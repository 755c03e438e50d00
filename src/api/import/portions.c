#include "api/import/portions.h"

#include <inttypes.h>
#include <string.h>

#include "api/render/reply.h"
#include "base/hostlist.h"
#include "base/node_names.h"
#include "formats/maui_hosts.h"

static void portion_clear(void *data)
{
    g_clear_pointer(&((struct portion *)data)->nodes, g_ptr_array_unref);
}

static GArray *portions_new(void)
{
    GArray *portions = g_array_new(FALSE, FALSE, sizeof(struct portion));
    g_array_set_clear_func(portions, portion_clear);
    return portions;
}

static struct portion *portion_in(GArray *portions, struct pool *pool)
{
    FOR_EACH (struct portion, portion, portions)
        if (portion->pool == pool)
            return portion;
    struct portion portion = {.pool = pool, .nodes = g_ptr_array_new()};
    g_array_append_val(portions, portion);
    return &g_array_index(portions, struct portion, portions->len - 1);
}

GArray *portions_of_nodes(const GPtrArray *names, GHashTable *node_pools, struct failure *failure)
{
    g_autoptr(GArray) portions = portions_new();
    g_autoptr(GHashTable) seen = g_hash_table_new(NULL, NULL);
    for (guint i = 0; i < names->len; i++) {
        void *name = NULL;
        void *pool = NULL;
        if (!g_hash_table_lookup_extended(node_pools, names->pdata[i], &name, &pool)) {
            failure_set(failure, FAILURE_INVALID,
                        "the node %s is in no pool; add it first, as 'import slurm-conf' does",
                        quote(names->pdata[i]).text);
            return NULL;
        }
        if (g_hash_table_add(seen, name)) {
            struct portion *portion = portion_in(portions, pool);
            g_ptr_array_add(portion->nodes, name);
            portion->count++;
        }
    }
    return g_steal_pointer(&portions);
}

static GArray *whole_pools(struct import *import, const struct entry *entry)
{
    g_autoptr(GPtrArray) pools = call_pools(import->call, import->pool);
    if (!pools)
        return NULL;
    if (pools->len == 0) {
        failure_set(import->call->failure, FAILURE_INVALID,
                    "%s names no nodes, so it needs a pool; add one first",
                    quote(entry->name).text);
        return NULL;
    }
    GArray *portions = portions_new();
    for (guint i = 0; i < pools->len; i++) {
        struct pool *pool = pools->pdata[i];
        struct portion portion = {.pool = pool, .count = pool->row.nodes};
        if (pool_node_names(pool) && entry->tasks == 0)
            portion.nodes = node_names_list(pool_node_names(pool));
        g_array_append_val(portions, portion);
    }
    return portions;
}

static GArray *listed_nodes(struct import *import, const struct entry *entry,
                            GHashTable *node_pools)
{
    struct pool *pool = import->pool ? ledger_pool(import->call->ledger, import->pool) : NULL;
    g_autoptr(GPtrArray) names = hostlist_expand(entry->hosts, import->call->failure);
    if (!names)
        return NULL;
    if (!pool || pool_node_names(pool) || g_hash_table_contains(node_pools, names->pdata[0]))
        return portions_of_nodes(names, node_pools, import->call->failure);
    reading_warn(import->reading, entry->hosts_origin,
                 "the nodes of %s have no names, so only the number of nodes is kept",
                 quote(pool->row.name).text);
    struct portion portion = {.pool = pool, .count = names->len};
    return g_array_append_vals(portions_new(), &portion, 1);
}

static GArray *matched_nodes(struct import *import, const struct entry *entry,
                             GHashTable *node_pools)
{
    g_autoptr(GPtrArray) names = g_ptr_array_new();
    FOR_EACH_KEY (char, name, node_pools)
        g_ptr_array_add(names, name);
    hostlist_sort(names);
    g_autoptr(GPtrArray) chosen =
        maui_hosts_select(entry, names, import->reading, import->call->failure);
    return chosen ? portions_of_nodes(chosen, node_pools, import->call->failure) : NULL;
}

static bool has_features(const struct pool_row *pool, const GPtrArray *wanted, bool any)
{
    g_auto(GStrv) features = g_strsplit(pool->features ? pool->features : "", "\n", 0);
    guint found = 0;
    for (guint i = 0; i < wanted->len; i++)
        found += g_strv_contains((const char *const *)features, wanted->pdata[i]) ||
                 g_str_equal(pool->gpu_model, wanted->pdata[i]);
    return any ? found > 0 : found == wanted->len;
}

/* Pools need not state their features, so if none has these they all stay. Returns whether any has.
 */
static bool keep_with_features(struct import *import, const struct entry *entry, GArray *portions)
{
    g_autoptr(GPtrArray) wanted = conf_items(import->reading, entry->features, ",:| \t");
    bool any = strchr(entry->features, '|');
    bool found = false;
    FOR_EACH (const struct portion, portion, portions)
        found |= has_features(&portion->pool->row, wanted, any);
    for (guint i = portions->len; found && i-- > 0;)
        if (!has_features(&g_array_index(portions, struct portion, i).pool->row, wanted, any))
            g_array_remove_index(portions, i);
    if (!found)
        reading_warn(import->reading, entry->origin,
                     "NODEFEATURES is left out, because no pool that it could be in has %s",
                     quote(entry->features).text);
    return found;
}

GArray *portions_of_entry(struct import *import, const struct entry *entry, GHashTable *node_pools)
{
    g_autoptr(GArray) portions =
        entry->host_form == HOSTS_LISTED    ? listed_nodes(import, entry, node_pools)
        : entry->host_form == HOSTS_MATCHED ? matched_nodes(import, entry, node_pools)
                                            : whole_pools(import, entry);
    bool is_narrowed = portions && entry->features && keep_with_features(import, entry, portions);
    if (!portions || portions->len == 1 || entry->host_form != HOSTS_ANY || is_narrowed)
        return g_steal_pointer(&portions);
    failure_set(import->call->failure, FAILURE_INVALID,
                "%s names no nodes, so say which pool it is in", quote(entry->name).text);
    return NULL;
}

/* A pool whose memory is unknown can't count it. */
static struct shape task_in(const struct pool *pool, struct shape task)
{
    task.mebibytes = pool->row.mebibytes ? task.mebibytes : 0;
    return task;
}

int64_t portion_room(const struct portion *portion, const struct entry *entry)
{
    const struct pool_row *node = &portion->pool->row;
    struct shape task = task_in(portion->pool, entry->task);
    int64_t each = task.cores ? node->cores / task.cores : 1;
    if (task.mebibytes)
        each = MIN(each, node->mebibytes / task.mebibytes);
    if (task.gpus)
        each = MIN(each, node->gpus / task.gpus);
    return each * portion->count;
}

static int64_t cores_on(const struct portion *portion, guint node, const struct entry *entry)
{
    int cores = GPOINTER_TO_INT(g_hash_table_lookup(entry->cores_on, portion->nodes->pdata[node]));
    return cores ? cores : portion->pool->row.cores;
}

static int64_t total_cores(const struct portion *portion, const struct entry *entry)
{
    if (!portion->nodes) /* CoreIDs can't be matched to nodes without names */
        return g_hash_table_size(entry->cores_on) > 0 && entry->stated_cores
                   ? entry->stated_cores
                   : portion->count * portion->pool->row.cores;
    int64_t total = 0;
    for (guint i = 0; i < portion->nodes->len; i++)
        total += cores_on(portion, i, entry);
    return total;
}

static bool has_only_some_cores(const struct portion *portion, const struct entry *entry)
{
    return total_cores(portion, entry) != portion->count * portion->pool->row.cores;
}

/* Without an entry, one slot on each. */
static void put_per_node(json_t *request, const struct portion *portion, const struct entry *entry)
{
    g_autoptr(GString) text = g_string_new(NULL);
    for (guint i = 0; i < portion->nodes->len; i++)
        g_string_append_printf(text, "%s%s:%" PRId64, i ? "," : "",
                               (const char *)portion->nodes->pdata[i],
                               entry ? cores_on(portion, i, entry) : 1);
    put_text(request, "per_node", text->str);
}

/* A slot on each node, with the most cores that any has and an even share of the GPUs. Slurm
 * doesn't show where the GPUs are. */
static struct shape slot_with_gpus(const struct portion *portion, const struct entry *entry)
{
    int64_t nodes = MAX(MAX(entry->stated_nodes, portion->count), 1);
    struct shape slot = {.cores = (total_cores(portion, entry) + portion->count - 1) /
                                  MAX(portion->count, 1),
                         .gpus = MIN((entry->gpus + nodes - 1) / nodes, portion->pool->row.gpus)};
    for (guint i = 0; portion->nodes && i < portion->nodes->len; i++)
        slot.cores = MAX(slot.cores, cores_on(portion, i, entry));
    return slot;
}

static void put_slots_with_gpus(json_t *request, const struct portion *portion,
                                const struct entry *entry, bool is_pinned)
{
    put_shape_fields(put_object(request, "slot"), slot_with_gpus(portion, entry));
    if (is_pinned)
        put_per_node(request, portion, NULL);
    else
        put_number(request, "slots", portion->count);
}

void portion_put(json_t *request, const struct portion *portion, const struct entry *entry,
                 int64_t tasks)
{
    bool is_pinned = portion->nodes && (!entry->floats || entry->is_outage);
    put_text(request, "pool", portion->pool->row.name);
    if (has_only_some_cores(portion, entry)) {
        if (slot_with_gpus(portion, entry).gpus > 0)
            put_slots_with_gpus(request, portion, entry, is_pinned);
        else if (is_pinned)
            put_per_node(request, portion, entry);
        else
            put_number(request, "cores", total_cores(portion, entry));
        return;
    }
    if (is_pinned)
        put_hostlist(request, "on", portion->nodes);
    if (entry->task.cores) {
        put_number(request, "slots", tasks);
        put_shape_fields(put_object(request, "slot"), task_in(portion->pool, entry->task));
    } else if (!is_pinned || tasks < portion->count) {
        put_number(request, "nodes", tasks);
    }
}

static void compare_count(struct import *import, const struct entry *entry, const char *noun,
                          int64_t stated, int64_t found)
{
    if (stated > 0 && stated != found)
        reading_warn(import->reading, entry->hosts_origin,
                     "the file gives %s %s, but it comes to %" PRId64 " here",
                     quote(entry->name).text, counted(stated, noun).text, found);
}

void portions_compare(struct import *import, const GArray *portions, const struct entry *entry)
{
    int64_t nodes = 0;
    int64_t cores = 0;
    int64_t gpus = 0;
    int64_t room = 0;
    FOR_EACH (const struct portion, portion, portions) {
        nodes += portion->count;
        struct shape slot = slot_with_gpus(portion, entry);
        bool is_part = has_only_some_cores(portion, entry);
        cores += is_part && slot.gpus ? slot.cores * portion->count : total_cores(portion, entry);
        gpus += (is_part ? slot.gpus : portion->pool->row.gpus) * portion->count;
        room += portion_room(portion, entry);
        if (entry->task.mebibytes && !portion->pool->row.mebibytes)
            reading_warn(import->reading, entry->origin,
                         "MEM is left out, because the pool %s has no memory set",
                         quote(portion->pool->row.name).text);
    }
    compare_count(import, entry, "node", entry->stated_nodes, nodes);
    compare_count(import, entry, "core", entry->stated_cores, cores);
    compare_count(import, entry, "GPU", entry->gpus, gpus);
    if (entry->host_form == HOSTS_MATCHED)
        compare_count(import, entry, "task", entry->tasks, MIN(room, entry->tasks));
}
