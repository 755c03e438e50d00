/* Finding each node's pool, and making one for those that have none. */
#include <inttypes.h>
#include <string.h>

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

/* Nodes that are alike in all that a promise can depend on. */
struct node_kind {
    const struct node *first;
    const char *pool; /* that has some of them already, in their shape; or NULL */
    GPtrArray *fresh; /* the names of those that have none */
};

static void clear_kind(void *kind)
{
    g_ptr_array_unref(((struct node_kind *)kind)->fresh);
}

static bool is_alike(const struct node *a, const struct node *b)
{
    return !a->count && !b->count && memcmp(&a->shape, &b->shape, sizeof a->shape) == 0 &&
           g_strcmp0(a->gpu_model, b->gpu_model) == 0 && g_strcmp0(a->features, b->features) == 0 &&
           g_strcmp0(a->partitions, b->partitions) == 0;
}

static struct node_kind *kind_of(GArray *kinds, const struct node *node)
{
    FOR_EACH (struct node_kind, kind, kinds)
        if (is_alike(kind->first, node))
            return kind;
    g_array_append_vals(kinds, &(struct node_kind){node, NULL, g_ptr_array_new()}, 1);
    return &g_array_index(kinds, struct node_kind, kinds->len - 1);
}

static GArray *sort_into_kinds(const struct step *step)
{
    GArray *kinds = g_array_new(FALSE, FALSE, sizeof(struct node_kind));
    g_array_set_clear_func(kinds, clear_kind);
    FOR_EACH (const struct node, node, step->cluster->nodes) {
        struct node_kind *kind = node->ignored ? NULL : kind_of(kinds, node);
        if (kind && !node->pool)
            g_ptr_array_add(kind->fresh, (char *)node->name);
        else if (kind && !kind->pool && node->pool_cores == node->shape.cores)
            kind->pool = node->pool;
    }
    return kinds;
}

static struct short_text name_for(const struct node *node, json_t *taken)
{
    const char *given = node->count ? node->name : node->pool_name;
    g_autofree char *prefix = given ? g_strdup(given) : hostlist_stem(node->name);
    struct short_text name = short_text_of("%s", prefix);
    for (int number = 2; !node->count && json_object_get(taken, name.text); number++)
        name = short_text_of("%s-%d", prefix, number);
    put_flag(taken, name.text, true);
    return name;
}

static bool add_kind(struct step *step, const struct node_kind *kind, json_t *taken)
{
    const struct node *node = kind->first;
    g_autofree char *hosts =
        hostlist_compress((const char *const *)kind->fresh->pdata, kind->fresh->len);
    struct short_text name = kind->pool ? short_text_of("%s", kind->pool) : name_for(node, taken);
    json_t *request =
        json_pack("{ss ss}", "op", kind->pool ? "pool.set" : "pool.add", "pool", name.text);
    if (kind->pool) {
        put_text(request, "add", hosts);
    } else {
        /* As `nodes`, a lone name of digits would be a count. */
        put(request, "nodes",
            node->count ? json_integer(node->count)
                        : json_sprintf(hosts[strspn(hosts, G_CSET_DIGITS)] ? "%s" : "[%s]", hosts));
        put_number(request, "cores", node->shape.cores);
        put_number(request, "gpus", node->shape.gpus);
        if (node->gpu_model)
            put_text(request, "gpu_model", node->gpu_model);
        if (node->shape.mebibytes)
            put_text(request, "memory", memory_text(node->shape.mebibytes).text);
    }
    g_autoptr(json_t) reply = step_write(step, request);
    if (reply)
        step_tell(step, "add %s to the pool %s",
                  node->count ? counted(node->count, node->licence ? "licence" : "node").text
                              : hosts,
                  name.text);
    return reply != NULL;
}

/* A new node joins its kind. */
static bool add_pools(struct step *step, json_t *taken)
{
    g_autoptr(GArray) kinds = sort_into_kinds(step);
    FOR_EACH (const struct node_kind, kind, kinds)
        if (kind->fresh->len > 0 && !add_kind(step, kind, taken))
            return false;
    return true;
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

/* A node that is in no partition for now says nothing of its kind. */
static const struct node *typical_node(const struct cluster *cluster, const char *pool)
{
    const struct node *typical = NULL;
    FOR_EACH (const struct node, node, cluster->nodes)
        if (g_strcmp0(node->pool, pool) == 0 &&
            (!typical || (node->partitions && !typical->partitions)))
            typical = node;
    return typical;
}

static bool describe(struct step *step, const char *name, json_t *pool)
{
    const struct node *node = typical_node(step->cluster, name);
    g_autoptr(json_t) scheduler = node ? scheduler_of(step, node) : NULL;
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
    if (!find_pools(step, taken, &complete) ||
        (!complete && !(add_pools(step, taken) && find_pools(step, taken, &complete))))
        return false;
    const char *name = NULL;
    json_t *pool = NULL;
    json_object_foreach (step->pools, name, pool)
        if (!adopt(step, name, pool) || !describe(step, name, pool))
            return false;
    return complete || invalid(step->failure, "some of the nodes could not be given a pool");
}
