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
        if (number >= 0)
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

static bool find_pools(struct step *step, bool *complete)
{
    g_autoptr(json_t) reply = step_ask(step, json_pack("{ss}", "op", "pool.list"));
    json_object_clear(step->pools);
    for (size_t i = 0; i < count_of(reply, "pools"); i++)
        place_nodes(step, item_of(reply, "pools", i));
    *complete = true;
    FOR_EACH (const struct node, node, step->cluster->nodes)
        *complete &= node->pool != NULL;
    return reply != NULL;
}

static void append_conf_line(GString *conf, const struct node *node)
{
    g_string_append_printf(conf, "NodeName=%s CPUs=%" PRId64, node->name, node->shape.cores);
    if (node->shape.mebibytes)
        g_string_append_printf(conf, " RealMemory=%" PRId64, node->shape.mebibytes);
    if (node->shape.gpus)
        g_string_append_printf(conf, " Gres=gpu:%" PRId64, node->shape.gpus);
    g_autofree char *features = g_strdup(node->features);
    if (features)
        g_string_append_printf(
            conf, " Features=%s",
            g_strcanon(features, G_CSET_a_2_z G_CSET_A_2_Z G_CSET_DIGITS "_.,-", '_'));
    g_string_append_c(conf, '\n');
}

static bool add_counted_pool(struct step *step, const struct node *node)
{
    json_t *request = json_pack("{ss ss sI sI sI}", "op", "pool.add", "pool", node->name, "nodes",
                                (json_int_t)node->count, "cores", (json_int_t)node->shape.cores,
                                "gpus", (json_int_t)node->shape.gpus);
    if (node->shape.mebibytes)
        put_text(request, "memory", memory_text(node->shape.mebibytes).text);
    g_autoptr(json_t) reply = step_write(step, request);
    if (reply)
        step_tell(step, "add %s to the pool %s", counted(node->count, "node").text, node->name);
    return reply != NULL;
}

/* Importing a slurm.conf groups nodes that are alike, and lets new ones join their kind. */
static bool add_pools(struct step *step)
{
    g_autoptr(GString) conf = g_string_new(NULL);
    FOR_EACH (struct node, node, step->cluster->nodes) {
        if (!node->count)
            append_conf_line(conf, node);
        else if (!node->pool && !add_counted_pool(step, node))
            return false;
        node->pool = NULL;
    }
    if (conf->len == 0)
        return true;
    g_autoptr(json_t) reply = step_write(
        step, json_pack("{ss ss ss}", "op", "import", "format", "slurm-conf", "text", conf->str));
    for (size_t i = 0; i < count_of(reply, "pools"); i++)
        step_tell(step, "add %s to the pool %s", text_of(item_of(reply, "pools", i), "hostlist"),
                  text_of(item_of(reply, "pools", i), "pool"));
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
        step_tell(step, "follow the pool %s, of %s", name,
                  counted(number_of(reply, "nodes"), "node").text);
    return reply != NULL;
}

bool observed_record_pools(struct step *step)
{
    bool complete = false;
    if (!find_pools(step, &complete) ||
        (!complete && !(add_pools(step) && find_pools(step, &complete))))
        return false;
    const char *name = NULL;
    json_t *pool = NULL;
    json_object_foreach (step->pools, name, pool)
        if (!adopt(step, name, pool))
            return false;
    return complete || invalid(step->failure, "some of the nodes could not be given a pool");
}
