/* Pools follow the kinds of node: a new node joins its kind, and a pool that has several is split.
 */
#include <string.h>

#include "base/hostlist.h"
#include "base/size.h"
#include "follow/observed.h"

enum {
    SPLIT_PAUSE_SECONDS = 60 /* after one was refused */
};

/* Nodes that are alike in all that a promise can depend on, and are in one pool or in none. */
struct node_kind {
    const struct node *first;
    GPtrArray *names;
};

static void clear_kind(void *kind)
{
    g_ptr_array_unref(((struct node_kind *)kind)->names);
}

static bool has_same_labels(const struct node *a, const struct node *b)
{
    return !a->count && !b->count && g_strcmp0(a->gpu_model, b->gpu_model) == 0 &&
           g_strcmp0(a->features, b->features) == 0 && g_strcmp0(a->partitions, b->partitions) == 0;
}

/* In a pool, nodes have the size that it says. */
static struct shape size_of(const struct node *node)
{
    return node->pool ? (struct shape){node->pool_cores, node->pool_mebibytes, node->pool_gpus}
                      : node->shape;
}

static bool is_same_size(struct shape a, struct shape b)
{
    return memcmp(&a, &b, sizeof a) == 0;
}

static struct node_kind *kind_of(GArray *kinds, const struct node *node)
{
    FOR_EACH (struct node_kind, kind, kinds)
        if (kind->first->pool == node->pool && has_same_labels(kind->first, node) &&
            is_same_size(size_of(kind->first), size_of(node)))
            return kind;
    g_array_append_vals(kinds, &(struct node_kind){node, g_ptr_array_new()}, 1);
    return &g_array_index(kinds, struct node_kind, kinds->len - 1);
}

/* One that is down may only have been taken out of its partitions for a while. */
static GArray *sort_into_kinds(const struct cluster *cluster)
{
    GArray *kinds = g_array_new(FALSE, FALSE, sizeof(struct node_kind));
    g_array_set_clear_func(kinds, clear_kind);
    FOR_EACH (const struct node, node, cluster->nodes)
        if (!node->ignored && !(node->pool && node->down && !node->partitions))
            g_ptr_array_add(kind_of(kinds, node)->names, (char *)node->name);
    return kinds;
}

/* The kind that a pool is left with: its largest. */
static const struct node_kind *main_kind(const GArray *kinds, const char *pool)
{
    const struct node_kind *largest = NULL;
    FOR_EACH (const struct node_kind, kind, kinds)
        if (kind->first->pool == pool && (!largest || kind->names->len > largest->names->len))
            largest = kind;
    return largest;
}

/* The pool that has such nodes already, or NULL. */
static const char *home_of(const GArray *kinds, const struct node *node)
{
    FOR_EACH (const struct node_kind, kind, kinds) {
        const struct node *other = kind->first;
        if (other->pool && has_same_labels(other, node) && main_kind(kinds, other->pool) == kind &&
            is_same_size(node->pool ? size_of(other) : other->shape, size_of(node)))
            return other->pool;
    }
    return NULL;
}

static char *stem_of(const struct node *node)
{
    return node->pool_name ? g_strdup(node->pool_name) : hostlist_stem(node->name);
}

static bool shares_stem(const GArray *kinds, const struct node *node, const char *stem)
{
    FOR_EACH (const struct node_kind, kind, kinds) {
        g_autofree char *other = stem_of(kind->first);
        if (kind->first != node && g_str_equal(other, stem))
            return true;
    }
    return false;
}

static bool take_name(const struct cluster *cluster, const struct node_kind *kind, json_t *taken,
                      const char *name)
{
    struct failure ignored;
    if (json_object_get(taken, name) || !text_check_name(name, &ignored) ||
        hostlist_names_another(name, kind->names, cluster->numbers))
        return false;
    put_flag(taken, name, true);
    return true;
}

static struct short_text name_for(const struct cluster *cluster, const GArray *kinds,
                                  const struct node_kind *kind, json_t *taken)
{
    const struct node *node = kind->first;
    g_autofree char *stem = stem_of(node);
    struct short_text name = short_text_of("%s", node->count ? node->name : stem);
    if (node->count || (!(node->gpu_model && !node->pool_name && shares_stem(kinds, node, stem)) &&
                        take_name(cluster, kind, taken, stem)))
        return name;
    const char *labels[] = {node->gpu_model, node->partitions};
    for (size_t i = 0; i < G_N_ELEMENTS(labels); i++) {
        name = short_text_of("%s-%s", stem, labels[i] ? labels[i] : "");
        if (labels[i] && !strchr(labels[i], ',') && take_name(cluster, kind, taken, name.text))
            return name;
    }
    for (int number = 2;; number++) {
        g_autofree char *numbered = hostlist_numbered_stem(stem, number, cluster->numbers);
        if (take_name(cluster, kind, taken, numbered))
            return short_text_of("%s", numbered);
    }
}

static json_t *addition_of(const struct node *node, const char *pool, const char *hosts)
{
    json_t *request =
        json_pack("{ss ss sI sI}", "op", "pool.add", "pool", pool, "cores",
                  (json_int_t)node->shape.cores, "gpus", (json_int_t)node->shape.gpus);
    /* As `nodes`, a lone name of digits would be a count. */
    put(request, "nodes",
        node->count ? json_integer(node->count)
                    : json_sprintf(hosts[strspn(hosts, G_CSET_DIGITS)] ? "%s" : "[%s]", hosts));
    if (node->shape.mebibytes)
        put_text(request, "memory", memory_text(node->shape.mebibytes).text);
    return request;
}

static bool add_kind(struct step *step, const GArray *kinds, const struct node_kind *kind,
                     json_t *taken)
{
    const struct node *node = kind->first;
    const char *home = home_of(kinds, node);
    g_autofree char *hosts =
        hostlist_compress((const char *const *)kind->names->pdata, kind->names->len);
    struct short_text name =
        home ? short_text_of("%s", home) : name_for(step->cluster, kinds, kind, taken);
    g_autoptr(json_t) reply = step_write(
        step, home ? json_pack("{ss ss ss}", "op", "pool.set", "pool", home, "add", hosts)
                   : addition_of(node, name.text, hosts));
    if (reply)
        step_tell(step, "add %s to the pool %s",
                  node->count ? counted(node->count, node->licence ? "licence" : "node").text
                              : hosts,
                  name.text);
    return reply != NULL;
}

bool observed_add_pools(struct step *step, json_t *taken)
{
    g_autoptr(GArray) kinds = sort_into_kinds(step->cluster);
    FOR_EACH (const struct node_kind, kind, kinds)
        if (!kind->first->pool && !add_kind(step, kinds, kind, taken))
            return false;
    return true;
}

static bool split_off(struct step *step, const GArray *kinds, const struct node_kind *kind,
                      json_t *taken)
{
    const char *pool = kind->first->pool;
    const char *home = home_of(kinds, kind->first);
    g_autofree char *hosts =
        hostlist_compress((const char *const *)kind->names->pdata, kind->names->len);
    const json_t *refusal = json_object_get(step->follower->unsplit, hosts);
    if (step->cluster->now >= number_of(refusal, "retry_at")) {
        struct short_text name =
            home ? short_text_of("%s", home) : name_for(step->cluster, kinds, kind, taken);
        g_autoptr(json_t) reply =
            step_write(step, json_pack("{ss ss ss ss}", "op", "pool.split", "pool", pool, "on",
                                       hosts, "into", name.text));
        if (reply)
            step_tell(step, "move %s, of another kind, from the pool %s to %s", hosts, pool,
                      name.text);
        for (size_t i = 0; i < count_of(reply, "warnings"); i++)
            step_warn(step, "%s", json_string_value(item_of(reply, "warnings", i)));
        if (reply || step_is_over(step))
            return reply != NULL;
        json_t *noted = put_object(step->follower->unsplit, hosts);
        put_number(noted, "retry_at", step->cluster->now + SPLIT_PAUSE_SECONDS);
        put_text(noted, "why", step->failure->message);
        refusal = noted;
    }
    step_warn(step, "the pool %s has %s, of another kind, which can't get a pool yet: %s", pool,
              hosts, text_of(refusal, "why"));
    return true;
}

bool observed_split_pools(struct step *step, json_t *taken)
{
    g_autoptr(GArray) kinds = sort_into_kinds(step->cluster);
    FOR_EACH (const struct node_kind, kind, kinds) {
        const char *pool = kind->first->pool;
        const char *cluster = pool ? text_of(json_object_get(step->pools, pool), "cluster") : NULL;
        if (pool && main_kind(kinds, pool) != kind &&
            (!cluster || g_str_equal(cluster, step->cluster->name)) &&
            !split_off(step, kinds, kind, taken))
            return false;
    }
    return true;
}

GPtrArray *observed_typical_nodes(const struct cluster *cluster)
{
    g_autoptr(GArray) kinds = sort_into_kinds(cluster);
    GPtrArray *nodes = g_ptr_array_new();
    FOR_EACH (const struct node_kind, kind, kinds)
        if (kind->first->pool && main_kind(kinds, kind->first->pool) == kind)
            g_ptr_array_add(nodes, (void *)kind->first);
    return nodes;
}
