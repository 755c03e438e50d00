/* The verbs. */
#include "follow/kubernetes/kubernetes.h"

#include <string.h>

static void destroy(struct backend *backend)
{
    struct kube *kube = (struct kube *)backend;
    kube_disconnect(kube->connection);
    g_ptr_array_unref(kube->nodes);
    g_hash_table_unref(kube->pods);
    g_free(kube->pod_reader.version);
    json_decref(kube->namespaces);
    json_decref(kube->budgets);
    kube_policies_clear(&kube->policies);
    g_hash_table_unref(kube->windows);
    g_hash_table_unref(kube->stems);
    g_free(kube);
}

/* A cluster has no name, and kube-system lasts as long as it does. The pods are read here since
 * the nodes' shapes depend on them. */
static bool observe_nodes(struct backend *backend, struct cluster *cluster, struct failure *failure)
{
    struct kube *kube = (struct kube *)backend;
    kube->step_began = real_now();
    if (!kube_nodes_read(kube, failure) || !kube_policies_read(kube, failure) ||
        !pods_read(kube, failure) || !protections_read(kube, failure)) {
        g_clear_pointer(&kube->pod_reader.version, g_free);
        return false;
    }
    const char *uid = text_at(kube->namespaces, "kube-system.uid");
    if (!uid)
        return invalid(failure, "it has no namespace kube-system");
    g_snprintf(cluster->name, sizeof cluster->name, "kubernetes-%.8s", uid);
    failure->code = FAILURE_NONE;
    return kube_nodes_describe(kube, cluster, failure);
}

static bool observe_work(struct backend *backend, struct cluster *cluster, struct failure *failure)
{
    (void)backend;
    (void)cluster;
    (void)failure;
    return true;
}

static bool is_marked_by_another(const struct kube_node *node, const char *tag)
{
    const char *name = NULL;
    json_t *value = NULL;
    json_object_foreach (node->tickets, name, value)
        if (!g_str_has_prefix(name + strlen(MARK_PREFIX), tag) &&
            !g_str_has_prefix(name, MARK_PREFIX OPEN_ID "."))
            return true;
    return node->follower && !g_str_equal(node->follower, tag);
}

/* A follower on the wrong database must not take down another's reservations. */
static bool check_marks(struct step *step)
{
    const GPtrArray *nodes = kube_of(step)->nodes;
    for (guint i = 0; i < nodes->len; i++)
        if (is_marked_by_another(nodes->pdata[i], step->backend->tag))
            return failed(step->failure, FAILURE_DENIED,
                          "%s has reservations from another database; if that is no longer in use, "
                          "remove them with --undo",
                          ((const struct kube_node *)nodes->pdata[i])->name);
    return true;
}

static bool observe_jobs(struct step *step)
{
    /* A pool's cores are real ones, even where DaemonSets have come or gone since it was made. */
    FOR_EACH (struct node, node, step->cluster->nodes)
        if (node->pool)
            node->shape.cores = node->pool_cores;
    bool ok = check_marks(step);
    for (bool moved = true, may_move = true; ok && moved; may_move = false) {
        struct desired_holds desired;
        moved = false;
        ok = desired_from_plan(&desired, step);
        if (ok)
            layout_make(step, &desired);
        ok = ok && (!may_move || steering_avoid_victims(step, &moved));
        if (ok && !moved)
            kube_leases_list(step);
        desired_clear(&desired);
        ok = ok && (!moved || step_read_plan(step));
    }
    return ok;
}

/* Controllers make most pods, so only a namespace says whose one is. */
static bool restate(struct step *step, struct desired_hold *target)
{
    struct hold *hold = target->hold;
    g_free(hold->name);
    hold->name = reservation_id(target->stem);
    g_autoptr(json_t) asked = g_steal_pointer(&hold->access);
    hold->access = json_object();
    for (int list = LIST_USERS; list <= LIST_GROUPS; list++) {
        for (size_t i = 0; i < count_of(asked, access_keys[list]); i++)
            if (*json_string_value(item_of(asked, access_keys[list], i)) == '-' ||
                !json_object_get(asked, "accounts"))
                return invalid(step->failure, "Kubernetes can't tell users or groups apart; name "
                                              "only namespaces, as its accounts");
        if (json_object_get(asked, access_keys[list]) && !target->remark)
            target->remark = g_strdup("only its accounts are let in, and not its users or groups");
    }
    g_autoptr(GPtrArray) namespaces = g_ptr_array_new();
    const char *lacking = NULL;
    for (size_t i = 0; i < count_of(asked, "accounts"); i++) {
        const char *name = json_string_value(item_of(asked, "accounts", i));
        if (json_object_get(kube_of(step)->namespaces, name))
            g_ptr_array_add(namespaces, (char *)name);
        else if (*name != '-')
            lacking = name;
    }
    access_put(hold->access, LIST_ACCOUNTS, namespaces);
    if (hold->maintenance || namespaces->len > 0) {
        if (lacking && !target->remark)
            target->remark = g_strdup_printf("there is no namespace %s", lacking);
        return true;
    }
    return lacking ? invalid(step->failure, "Kubernetes has no namespace %s", lacking)
                   : invalid(step->failure, "name the namespaces that may use it, as its accounts");
}

/* Whatever is wrong with a hold, it has been given as its shortfall. Those of one promise go by one
 * name, so only the first is shown as the cluster's. */
static void conclude(struct step *step, struct desired_holds *desired)
{
    const char *fault = kube_of(step)->policies.fault;
    g_autoptr(GHashTable) shown = g_hash_table_new(g_str_hash, g_str_equal);
    for (guint i = 0; i < desired->all->len; i++) {
        struct desired_hold *target = desired->all->pdata[i];
        if (target->impossible)
            continue;
        if (fault)
            hold_falls_short(target, g_strdup(fault));
        target->kept = true;
        if (g_hash_table_add(shown, target->hold->name))
            g_ptr_array_add(step->cluster->holds, hold_copy(target->hold));
    }
}

/* The guard is on before anything is held, and off only after nothing is. A pod may land on a node
 * until it is tainted, so what is there is read again after that. */
static bool apply(struct step *step, struct desired_holds *desired)
{
    struct kube *kube = kube_of(step);
    bool is_needed = desired->all->len > 0;
    bool closed = false;
    layout_make(step, desired);
    if ((is_needed && !kube_policies_set_guard(step, true)) || !kube_marks_write_windows(step) ||
        !kube_marks_write_nodes(step, &closed))
        return false;
    if (closed && !step->dry_run) {
        if (!pods_read(kube, step->failure) || !protections_read(kube, step->failure)) {
            step->failure->code = FAILURE_UNAVAILABLE;
            return failed_in(step->failure, "%s", step->backend->title);
        }
        layout_make(step, desired);
        if (!kube_marks_write_nodes(step, &closed))
            return false;
    }
    if (!evictions_carry_out(step) || (!is_needed && !kube_policies_set_guard(step, false)))
        return false;
    conclude(step, desired);
    step->failure->code = FAILURE_NONE;
    return true;
}

static char *usage(struct step *step, const char *holds, const struct desired_hold *first)
{
    (void)first;
    if (kube_of(step)->policies.mutates)
        return g_strdup_printf("give the pod the label earmark/reservation: %s", holds);
    return g_strdup_printf(
        "add to the pod {metadata: {labels: {earmark/reservation: %s}}, spec: {priorityClassName: "
        "earmark-holder, tolerations: [{key: " RESERVED_TAINT ", operator: Exists}]}}, and to each "
        "container's limits what it requests, as {%s: MILLICORES, %s: MIB, %s: GPUS}",
        holds, ticket_name(holds, KUBE_MILLICORES).text, ticket_name(holds, KUBE_MEBIBYTES).text,
        ticket_name(holds, KUBE_GPUS).text);
}

static const struct verbs verbs = {
    .destroy = destroy,
    .observe_nodes = observe_nodes,
    .observe_work = observe_work,
    .observe_jobs = observe_jobs,
    .usage = usage,
    .restate = restate,
    .history = kube_usage_list,
    .check = kube_policies_check,
    .hooks = {.apply = apply},
};

struct backend *kubernetes_backend(const struct kubernetes_settings *settings,
                                   struct failure *failure)
{
    struct kube_connection *connection =
        kube_connect(settings->kubeconfig, settings->context, failure);
    if (!connection)
        return NULL;
    struct kube *kube = g_new(struct kube, 1);
    *kube = (struct kube){
        .backend = {.verbs = &verbs,
                    .title = "Kubernetes",
                    .can = {.ahead = true, .gpus = true, .memory = true}},
        .settings = *settings,
        .connection = connection,
        .nodes = g_ptr_array_new_with_free_func((GDestroyNotify)kube_node_destroy),
        .namespaces = json_object(),
        .budgets = json_object(),
        .windows = g_hash_table_new_full(g_str_hash, g_str_equal, NULL, g_free),
        .stems = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free),
    };
    pods_init(kube);
    return &kube->backend;
}
