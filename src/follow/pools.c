/* Finding each node's pool, and making one for those that have none. */
#include <inttypes.h>

#include "base/hostlist.h"
#include "base/size.h"
#include "follow/observed.h"

static void place_node(struct step *step, const json_t *pool, int64_t number)
{
    struct node *node = cluster_node(step->cluster, number);
    const char *name = text_of(pool, "pool");
    if (!json_object_get(step->pools, name))
        put(step->pools, name, json_copy((json_t *)pool));
    node->pool = text_of(json_object_get(step->pools, name), "pool");
    node->pool_cores = number_of(pool, "cores");
    node->pool_gpus = number_of(pool, "gpus");
    node->pool_mebibytes = 0;
    if (text_of(pool, "memory"))
        memory_parse(text_of(pool, "memory"), &node->pool_mebibytes, step->failure);
    if (node->pool_cores != node->shape.cores)
        step_warn(step, "the pool %s has %s a node, where %s has %" PRId64, name,
                  counted(node->pool_cores, "core").text, step->backend->title, node->shape.cores);
}

/* The pool's nodes that the scheduler lacks are kept as its `missing`. */
static void place_nodes(struct step *step, const json_t *pool)
{
    const char *hosts = text_of(pool, "hosts");
    int64_t number = cluster_number(step->cluster, text_of(pool, "pool"));
    if (!hosts && number >= 0 && cluster_node(step->cluster, number)->count)
        place_node(step, pool, number);
    struct failure ignored;
    g_autoptr(GPtrArray) names = hosts ? hostlist_expand(hosts, &ignored) : NULL;
    g_autoptr(GPtrArray) missing = g_ptr_array_new();
    for (guint i = 0; names && i < names->len; i++) {
        number = cluster_number(step->cluster, names->pdata[i]);
        if (number >= 0 && !cluster_node(step->cluster, number)->ignored)
            place_node(step, pool, number);
        else
            g_ptr_array_add(missing, names->pdata[i]);
    }
    const char *name = text_of(pool, "pool");
    if (g_strcmp0(text_of(pool, "cluster"), step->cluster->name) == 0 &&
        !json_object_get(step->pools, name))
        put(step->pools, name, json_copy((json_t *)pool));
    if (missing->len > 0 && json_object_get(step->pools, name)) {
        g_autofree char *list =
            hostlist_compress((const char *const *)missing->pdata, missing->len);
        put_text(json_object_get(step->pools, name), "missing", list);
    }
}

static bool find_pools(struct step *step, json_t *taken, bool *complete)
{
    g_autoptr(json_t) reply = step_ask(step, json_pack("{ss}", "op", "pool.list"));
    json_object_clear(step->pools);
    FOR_EACH (struct node, node, step->cluster->nodes)
        node->pool = NULL;
    for (size_t i = 0; i < count_of(reply, "pools"); i++)
        put_flag(taken, text_of(item_of(reply, "pools", i), "pool"), true);
    for (size_t i = 0; i < count_of(reply, "pools"); i++)
        place_nodes(step, item_of(reply, "pools", i));
    *complete = true;
    FOR_EACH (struct node, node, step->cluster->nodes) {
        if (node->licence && !node->pool && json_object_get(taken, node->name)) {
            step_warn(step, "the licence %s is not followed, since a pool of nodes has its name",
                      node->name);
            node->ignored = true;
        }
        *complete &= node->pool || node->ignored;
    }
    return reply != NULL;
}

static bool adopt(struct step *step, const char *name, const json_t *pool)
{
    const struct cluster *cluster = step->cluster;
    const char *owner = text_of(pool, "cluster");
    if (owner && !g_str_equal(owner, cluster->name))
        return invalid(step->failure,
                       "the pool %s has nodes of %s, but is enforced on %s; if that is over, use "
                       "'pool set --cluster none'",
                       name, cluster->name, owner);
    int64_t number = text_of(pool, "hosts") ? -1 : cluster_number(cluster, name);
    int64_t count = number >= 0 ? cluster_node(cluster, number)->count : 0;
    bool has_grown = count > number_of(pool, "nodes");
    if (owner && !has_grown)
        return true;
    json_t *request =
        json_pack("{ss ss ss}", "op", "pool.set", "pool", name, "cluster", cluster->name);
    if (has_grown)
        put_number(request, "nodes", count);
    g_autoptr(json_t) reply = step_write(step, request);
    if (reply)
        step_tell(
            step, "follow the pool %s, of %s", name,
            counted(number_of(reply, "nodes"),
                    number >= 0 && cluster_node(cluster, number)->licence ? "licence" : "node")
                .text);
    return reply != NULL;
}

/* Where a scheduler tells of no features at all, those that an admin gave the pool stay. */
static bool label(struct step *step, const struct node *node, const json_t *pool)
{
    g_autoptr(json_t) request = json_pack("{ss ss}", "op", "pool.set", "pool", node->pool);
    g_auto(GStrv) features = g_strsplit(node->features ? node->features : "", ",", 0);
    g_autoptr(json_t) list = json_array();
    for (char **feature = features; *feature; feature++)
        append_text(list, *feature);
    if (node->gpu_model && g_strcmp0(node->gpu_model, text_of(pool, "gpu_model")) != 0)
        put_text(request, "gpu_model", node->gpu_model);
    if ((node->features || (node->partitions && count_of(pool, "features") > 0)) &&
        !json_equal(list, json_object_get(pool, "features")))
        json_object_set(request, "features", list);
    if (!json_object_get(request, "gpu_model") && !json_object_get(request, "features"))
        return true;
    g_autoptr(json_t) reply = step_write(step, json_incref(request));
    return reply || step_warn_and_go_on(step, node->pool);
}

static json_t *scheduler_of(struct step *step, const struct node *node)
{
    json_t *scheduler = json_object();
    json_t *whole = put_list(scheduler, "whole_nodes_for");
    if (!step->backend->can.gpus && node->shape.gpus > 0)
        append_text(whole, "gpus");
    if (!step->backend->can.memory && !node->licence)
        append_text(whole, "memory");
    if (node->licence)
        put_flag(scheduler, "licences", true);
    else if (step->backend->verbs->describe &&
             !step->backend->verbs->describe(step, node, scheduler))
        g_clear_pointer(&scheduler, json_decref);
    return scheduler;
}

static bool describe(struct step *step, const struct node *node, json_t *pool)
{
    const char *name = node->pool;
    g_autoptr(json_t) scheduler = scheduler_of(step, node);
    if (!scheduler || json_equal(scheduler, json_object_get(pool, "scheduler")))
        return true;
    json_t *request = json_pack("{ss ss}", "op", "follower.pool", "pool", name);
    json_object_update(request, scheduler);
    g_autoptr(json_t) reply = step_write(step, request);
    json_object_set(pool, "scheduler", scheduler);
    return reply || step_warn_and_go_on(step, name);
}

bool observed_record_pools(struct step *step)
{
    bool complete = false;
    g_autoptr(json_t) taken = json_object();
    int64_t changes = step->changes;
    if (!find_pools(step, taken, &complete) || !observed_split_pools(step, taken) ||
        (step->changes > changes && !find_pools(step, taken, &complete)) ||
        (!complete && !(observed_add_pools(step, taken) && find_pools(step, taken, &complete))))
        return false;
    const char *name = NULL;
    json_t *pool = NULL;
    json_object_foreach (step->pools, name, pool)
        if (!adopt(step, name, pool))
            return false;
    g_autoptr(GPtrArray) typical = observed_typical_nodes(step->cluster);
    for (guint i = 0; i < typical->len; i++) {
        const struct node *node = typical->pdata[i];
        pool = json_object_get(step->pools, node->pool);
        if (!label(step, node, pool) || !describe(step, node, pool))
            return false;
    }
    return complete || invalid(step->failure, "some of the nodes could not be given a pool");
}
