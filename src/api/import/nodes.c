/* Importing a slurm.conf: a pool for each group of nodes, and outages for those that are down.
 * Nodes that already have a pool stay as they are, so a file that has grown can be imported again.
 */
#include <string.h>

#include "api/import/import.h"
#include "api/import/portions.h"
#include "api/render/reply.h"
#include "formats/slurm_conf.h"

static bool has_shape(const struct pool *pool, struct shape shape)
{
    return pool->row.cores == shape.cores && pool->row.mebibytes == shape.mebibytes &&
           pool->row.gpus == shape.gpus;
}

/* Adds to `fresh` the group's nodes that have no pool. Returns a pool that has others of the group,
 * in the group's shape, or NULL. */
static struct pool *sort_out(struct import *import, const struct node_type *group,
                             GHashTable *known, GPtrArray *fresh)
{
    struct pool *home = NULL;
    const struct pool *previous = NULL;
    for (guint i = 0; i < group->nodes->len; i++) {
        struct pool *pool = g_hash_table_lookup(known, group->nodes->pdata[i]);
        if (!pool)
            g_ptr_array_add(fresh, group->nodes->pdata[i]);
        if (!pool || pool == previous)
            continue;
        previous = pool;
        bool matches = has_shape(pool, group->shape);
        home = matches && !home ? pool : home;
        reading_warn(import->reading, group->origin,
                     "nodes that are already in the pool %s stay as they are%s",
                     quote(pool->row.name).text, matches ? "" : ", though its shape differs");
    }
    return home;
}

static void put_labels(struct import *import, json_t *object, const struct node_type *group)
{
    g_autoptr(GPtrArray) labels =
        conf_items(import->reading, group->labels ? group->labels : "", ",");
    if (group->shape.gpus)
        put_text(object, "gpu_model", group->gpu_model);
    json_t *features = labels->len ? put_list(object, "features") : NULL;
    for (guint i = 0; i < labels->len; i++)
        append_text(features, labels->pdata[i]);
}

static void describe(struct import *import, const char *pool, const struct node_type *group,
                     const GPtrArray *nodes)
{
    append_text(json_object_get(import->reply, "imported"), pool);
    json_t *object = append_object(json_object_get(import->reply, "pools"));
    put_text(object, "pool", pool);
    put_number(object, "nodes", nodes->len);
    put_shape_fields(object, group->shape);
    put_hostlist(object, "hosts", nodes);
    put_labels(import, object, group);
}

/* As `nodes`, a lone name of digits would be a count. */
static void put_new_nodes(json_t *request, const GPtrArray *nodes)
{
    const char *first = nodes->pdata[0];
    if (nodes->len == 1 && first[strspn(first, G_CSET_DIGITS)] == '\0')
        put(request, "nodes", json_sprintf("[%s]", first));
    else
        put_hostlist(request, "nodes", nodes);
}

static bool add_group(struct import *import, const struct node_type *group, GHashTable *known,
                      GHashTable *all_nodes)
{
    g_autoptr(GPtrArray) fresh = g_ptr_array_new();
    struct pool *home = sort_out(import, group, known, fresh);
    if (fresh->len == 0)
        return true;
    struct short_text name = home ? short_text_of("%s", home->row.name)
                                  : import_pool_name(import, group->prefix, fresh, all_nodes);
    g_autoptr(json_t) request = json_object();
    g_autoptr(json_t) outcome = json_object();
    put_text(request, "pool", name.text);
    if (home) {
        put_hostlist(request, "add", fresh);
    } else {
        put_new_nodes(request, fresh);
        put_shape_fields(request, group->shape);
        put_labels(import, request, group);
    }
    describe(import, name.text, group, fresh);
    return import_request(import, home ? "pool.set" : "pool.add", request, outcome);
}

static bool add_outage(struct import *import, const struct node_outage *outage, GHashTable *known,
                       GHashTable *node_pools)
{
    g_autoptr(GPtrArray) fresh = g_ptr_array_new();
    for (guint i = 0; i < outage->nodes->len; i++)
        if (!g_hash_table_contains(known, outage->nodes->pdata[i]))
            g_ptr_array_add(fresh, outage->nodes->pdata[i]);
    if (fresh->len == 0)
        return true;
    struct short_text name = short_text_of("%s-%s", outage->state, (const char *)fresh->pdata[0]);
    g_autoptr(GArray) portions = portions_of_nodes(fresh, node_pools, import->call->failure);
    FOR_EACH (const struct portion, portion, portions) {
        g_autoptr(json_t) request =
            json_pack("{ss,ss}", "pool", portion->pool->row.name, "name", name.text);
        g_autoptr(json_t) outcome = json_object();
        put_hostlist(request, "on", portion->nodes);
        if (!import_request(import, "outage", request, outcome))
            return false;
    }
    reading_warn(import->reading, outage->origin,
                 "its State keeps %s out of service, until you release the outage %s/%s",
                 counted(fresh->len, "node").text, SITE_PROJECT, name.text);
    return portions != NULL;
}

static bool carry_out(struct import *import, const struct slurm_conf *conf)
{
    g_autoptr(GHashTable) known = import_node_pools(import);
    g_autoptr(GHashTable) all_nodes = import_node_pools(import);
    FOR_EACH (const struct node_type, group, conf->groups)
        for (guint i = 0; i < group->nodes->len; i++)
            g_hash_table_add(all_nodes, g_strdup(group->nodes->pdata[i]));
    put_list(import->reply, "pools");
    FOR_EACH (const struct node_type, group, conf->groups)
        if (!add_group(import, group, known, all_nodes))
            return failed_at(import->call->failure, group->origin);
    g_autoptr(GHashTable) node_pools = import_node_pools(import);
    FOR_EACH (const struct node_outage, outage, conf->outages)
        if (!add_outage(import, outage, known, node_pools))
            return failed_at(import->call->failure, outage->origin);
    return true;
}

bool import_slurm_conf(struct import *import, const char *text)
{
    struct slurm_conf conf;
    bool ok = slurm_conf_read(text, import->reading, &conf, import->call->failure) &&
              carry_out(import, &conf);
    slurm_conf_clear(&conf);
    return ok;
}
