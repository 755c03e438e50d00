/* The cluster's nodes, and the shapes by which they make pools. */
#include <inttypes.h>
#include <string.h>

#include "base/hostlist.h"
#include "follow/kubernetes/kubernetes.h"

#define NODES "/api/v1/nodes"

static const char *const ticket_endings[KUBE_RESOURCES] = {".cpu", ".mem", ".gpu"};

struct short_text ticket_name(const char *id, enum kube_resource resource)
{
    return short_text_of(MARK_PREFIX "%s%s", id, ticket_endings[resource]);
}

char *ticket_id(const char *name, enum kube_resource *resource)
{
    for (int r = 0; g_str_has_prefix(name, MARK_PREFIX) && r < KUBE_RESOURCES; r++) {
        if (g_str_has_suffix(name, ticket_endings[r])) {
            *resource = (enum kube_resource)r;
            name += strlen(MARK_PREFIX);
            return g_strndup(name, strlen(name) - strlen(ticket_endings[r]));
        }
    }
    return NULL;
}

void kube_node_destroy(struct kube_node *node)
{
    g_free(node->name);
    g_free(node->version);
    g_free(node->model);
    g_free(node->site_taints);
    g_free(node->follower);
    json_decref(node->taints);
    json_decref(node->tickets);
    g_ptr_array_unref(node->pods);
    g_array_unref(node->claims);
    g_free(node);
}

static void add_tickets(json_t *tickets, const json_t *list, const json_t *other)
{
    const char *name = NULL;
    json_t *value = NULL;
    json_object_foreach ((json_t *)list, name, value) {
        if (!g_str_has_prefix(name, MARK_PREFIX))
            continue;
        int64_t count = quantity_in_units(json_string_value(value));
        put_number(tickets, name, count == quantity_in_units(text_of(other, name)) ? count : -1);
    }
}

void kube_node_update(struct kube_node *node, const json_t *object)
{
    const json_t *capacity = member_at(object, "status.capacity");
    const json_t *allocatable = member_at(object, "status.allocatable");
    g_free(node->version);
    g_free(node->follower);
    json_decref(node->taints);
    json_decref(node->tickets);
    node->version = g_strdup(text_at(object, "metadata.resourceVersion"));
    node->follower = g_strdup(text_at(object, "metadata.annotations." FOLLOWER_ANNOTATION));
    node->taints = json_incref(member_at(object, "spec.taints"));
    node->tickets = json_object();
    add_tickets(node->tickets, capacity, allocatable);
    add_tickets(node->tickets, allocatable, capacity);
}

static bool is_ready(const json_t *status)
{
    for (size_t i = 0; i < count_of(status, "conditions"); i++)
        if (g_strcmp0(text_of(item_of(status, "conditions", i), "type"), "Ready") == 0)
            return g_strcmp0(text_of(item_of(status, "conditions", i), "status"), "True") == 0;
    return false;
}

/* Kubernetes and the autoscalers taint a node that is unwell or on its way out. The site's own
 * taints say whom it is for, so they part pools. */
static void read_taints(struct kube_node *node)
{
    static const char *const passing[] = {"node.kubernetes.io/", "node.cloudprovider.",
                                          "ToBeDeletedByClusterAutoscaler", "karpenter.sh/"};
    g_autoptr(GString) lasting = g_string_new(NULL);
    for (size_t i = 0; i < json_array_size(node->taints); i++) {
        const json_t *taint = json_array_get(node->taints, i);
        const char *key = text_of(taint, "key");
        const char *value = text_of(taint, "value");
        if (!key || g_str_equal(key, RESERVED_TAINT) ||
            g_strcmp0(text_of(taint, "effect"), "PreferNoSchedule") == 0)
            continue;
        bool passes = false;
        for (size_t j = 0; j < G_N_ELEMENTS(passing); j++)
            passes |= g_str_has_prefix(key, passing[j]);
        node->is_unschedulable |= passes;
        node->ignored |= g_str_equal(key, "node-role.kubernetes.io/control-plane");
        if (!passes)
            g_string_append_printf(lasting, "%s=%s,", key, value ? value : "");
    }
    node->site_taints = g_strdup(lasting->str);
}

static const char *model_in(const json_t *labels)
{
    static const char *const keys[] = {
        "nvidia.com/gpu.product", "amd.com/gpu.product-name", "cloud.google.com/gke-accelerator",
        "k8s.amazonaws.com/accelerator", "karpenter.k8s.aws/instance-gpu-name"};
    for (size_t i = 0; i < G_N_ELEMENTS(keys); i++)
        if (text_of(labels, keys[i]) && *text_of(labels, keys[i]))
            return text_of(labels, keys[i]);
    return NULL;
}

static void begin_nodes(void *nodes)
{
    g_ptr_array_set_size(nodes, 0);
}

static void take_node(const json_t *object, bool is_gone, void *nodes)
{
    const json_t *status = json_object_get(object, "status");
    if (is_gone || !text_at(object, "metadata.name"))
        return;
    struct kube_node *node = g_new(struct kube_node, 1);
    *node = (struct kube_node){
        .name = g_strdup(text_at(object, "metadata.name")),
        .model = g_strdup(model_in(member_at(object, "metadata.labels"))),
        .allocatable = amounts_offered(json_object_get(status, "allocatable")),
        .gpus = amounts_offered(json_object_get(status, "capacity")).of[KUBE_GPUS],
        .pods = g_ptr_array_new(),
        .claims = g_array_new(FALSE, FALSE, sizeof(struct node_claim)),
    };
    node->is_unschedulable =
        !is_ready(status) || json_is_true(member_at(object, "spec.unschedulable"));
    node->ignored = hostlist_count(node->name) != 1;
    kube_node_update(node, object);
    read_taints(node);
    node->down = node->is_unschedulable || node->allocatable.of[KUBE_GPUS] < node->gpus;
    g_ptr_array_add(nodes, node);
}

static void begin_names(void *names)
{
    json_object_clear(names);
}

static void take_name(const json_t *object, bool is_gone, void *names)
{
    put_flag(names, text_at(object, "metadata.name"), !is_gone);
}

/* The others are still read, since one that has lost its label may have marks to remove. */
static bool ignore_unselected(struct kube *kube, struct failure *failure)
{
    g_autoptr(json_t) names = json_object();
    g_autofree char *selector = g_uri_escape_string(kube->settings.selector, NULL, FALSE);
    g_autofree char *path = g_strconcat(NODES "?labelSelector=", selector, NULL);
    struct kube_reader reader = {begin_names, take_name, names, unwanted_in_any, NULL, 0};
    bool ok = kube_list(kube->connection, path, &reader, failure);
    g_free(reader.version);
    for (guint i = 0; i < kube->nodes->len; i++) {
        struct kube_node *node = kube->nodes->pdata[i];
        node->ignored |= !flag_of(names, node->name);
    }
    return ok && (json_object_size(names) > 0 ||
                  invalid(failure, "no node has %s", quote(kube->settings.selector).text));
}

static int by_name(const void *first, const void *second)
{
    return hostlist_compare((*(struct kube_node *const *)first)->name,
                            (*(struct kube_node *const *)second)->name);
}

bool kube_nodes_read(struct kube *kube, struct failure *failure)
{
    struct kube_reader reader = {begin_nodes, take_node, kube->nodes, unwanted_in_any, NULL, 0};
    bool ok = kube_list(kube->connection, NODES, &reader, failure);
    g_free(reader.version);
    g_ptr_array_sort(kube->nodes, by_name);
    return ok && (!kube->settings.selector || ignore_unselected(kube, failure));
}

void kube_nodes_take_pods(struct kube *kube)
{
    g_autoptr(GHashTable) named = g_hash_table_new(g_str_hash, g_str_equal);
    for (guint i = 0; i < kube->nodes->len; i++) {
        struct kube_node *node = kube->nodes->pdata[i];
        g_ptr_array_set_size(node->pods, 0);
        node->room = node->allocatable;
        g_hash_table_insert(named, node->name, node);
    }
    FOR_EACH_VALUE (struct pod, pod, kube->pods) {
        struct kube_node *node =
            pod->node && !pod->is_finished ? g_hash_table_lookup(named, pod->node) : NULL;
        if (node && pod_is_overhead(pod))
            node->room = amounts_beyond(node->room, pod->use);
        else if (node)
            g_ptr_array_add(node->pods, pod);
    }
}

/* Machines of one make differ by some kilobytes, and in which DaemonSets have reached them yet. */
static char *make_of(const struct kube_node *node)
{
    return g_strdup_printf("%" PRId64 " %" PRId64 " %" PRId64 " %s %s",
                           node->allocatable.of[KUBE_MILLICORES],
                           node->allocatable.of[KUBE_MEBIBYTES] / 1024, node->gpus,
                           node->model ? node->model : "", node->site_taints);
}

/* "h100" for NVIDIA-H100-80GB-HBM3: the first word with both letters and digits. */
static const char *pool_name_for(struct cluster *cluster, const struct kube_node *node)
{
    g_autofree char *model = g_ascii_strdown(node->model && node->gpus ? node->model : "", -1);
    g_auto(GStrv) words = g_strsplit_set(model, "-_.", 0);
    for (char **word = words; *word; word++)
        if (g_ascii_isalpha(**word) && strpbrk(*word, G_CSET_DIGITS))
            return cluster_text(cluster, *word);
    return node->gpus ? "gpu" : "cpu";
}

static bool describe(struct cluster *cluster, const struct kube_node *node,
                     struct kube_amounts least, struct failure *failure)
{
    int64_t cores = least.of[KUBE_MILLICORES] / 1000;
    int64_t mebibytes = least.of[KUBE_MEBIBYTES];
    return cluster_add_node(
        cluster,
        (struct node){
            .name = cluster_text(cluster, node->name),
            .shape = {MAX(cores, 1), mebibytes < 1024 ? mebibytes : mebibytes / 1024 * 1024,
                      node->gpus},
            .down = node->down,
            .threads = 1,
            .gpu_model = node->gpus ? cluster_text(cluster, node->model) : NULL,
            .partitions = cluster_list(cluster, node->site_taints),
            .ignored = node->ignored || node->allocatable.of[KUBE_MILLICORES] < 1000,
            .pool_name = pool_name_for(cluster, node),
        },
        failure);
}

/* Each is taken to have the least room that any of its make has. */
bool kube_nodes_describe(struct kube *kube, struct cluster *cluster, struct failure *failure)
{
    g_autoptr(GHashTable) makes = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free);
    g_autoptr(GPtrArray) rooms = g_ptr_array_new();
    kube_nodes_take_pods(kube);
    for (guint i = 0; i < kube->nodes->len; i++) {
        const struct kube_node *node = kube->nodes->pdata[i];
        g_autofree char *make = make_of(node);
        struct kube_amounts *least = g_hash_table_lookup(makes, make);
        if (!least) {
            least = g_memdup2(&node->allocatable, sizeof *least);
            g_hash_table_insert(makes, g_steal_pointer(&make), least);
        }
        if (!node->ignored)
            *least = amounts_beyond(*least, amounts_beyond(*least, node->room));
        g_ptr_array_add(rooms, least);
    }
    for (guint i = 0; i < kube->nodes->len; i++)
        if (!describe(cluster, kube->nodes->pdata[i], *(struct kube_amounts *)rooms->pdata[i],
                      failure))
            return false;
    return true;
}
