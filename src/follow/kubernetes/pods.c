/* The cluster's pods, kept small, and kept from step to step where there are many. */
#include <string.h>

#include "base/duration.h"
#include "follow/kubernetes/kubeconfig.h"
#include "follow/kubernetes/kubernetes.h"

#define PODS "/api/v1/pods"

/* A watch from a version that the server has lost track of is silent. */
#define RELIST_SECONDS (10 * MINUTE)

static const struct unwanted_member unwanted[] = {
    {"managedFields", "\"f:nodeName\""},
    {"annotations", MARK_PREFIX},
    {"containerStatuses", "finishedAt"},
    {"env", NULL},
    {"conditions", NULL},
    {"limits", NULL},
    {"volumes", NULL},
    {"volumeMounts", NULL},
    {"initContainerStatuses", NULL},
    {"affinity", NULL},
    {"args", NULL},
    {"command", NULL},
    {"ports", NULL},
    {"securityContext", NULL},
    {"livenessProbe", NULL},
    {"readinessProbe", NULL},
    {NULL, NULL},
};

bool pod_is_overhead(const struct pod *pod)
{
    return (pod->is_daemon || pod->is_static) && pod->use.of[KUBE_GPUS] == 0 && !pod->reservation;
}

bool pod_is_holder(const struct pod *pod)
{
    return pod->reservation && !g_str_equal(pod->reservation, OPEN_ID);
}

static char *interned(const char *text)
{
    return text && *text ? g_ref_string_new_intern(text) : NULL;
}

static void destroy_pod(void *item)
{
    struct pod *pod = item;
    char *texts[] = {pod->namespace, pod->node, pod->owner, pod->labels, pod->reservation};
    for (size_t i = 0; i < G_N_ELEMENTS(texts); i++)
        if (texts[i])
            g_ref_string_release(texts[i]);
    g_free(pod->uid);
    g_free(pod->name);
    g_free(pod);
}

typedef struct kube_amounts request_reader(struct pod *pod, const json_t *requests);

static struct kube_amounts resources_in(struct pod *pod, const json_t *requests)
{
    (void)pod;
    return amounts_requested(requests);
}

/* Its reservation is taken from these, since its label can be edited. */
static struct kube_amounts tickets_in(struct pod *pod, const json_t *requests)
{
    struct kube_amounts tickets = {0};
    const char *name = NULL;
    json_t *value = NULL;
    json_object_foreach ((json_t *)requests, name, value) {
        enum kube_resource resource = KUBE_MILLICORES;
        g_autofree char *id = ticket_id(name, &resource);
        if (id)
            tickets.of[resource] = quantity_in_units(json_string_value(value));
        if (id && !pod->reservation)
            pod->reservation = interned(id);
    }
    return tickets;
}

/* As the scheduler adds them up: sidecars run beside all that starts after them. */
static struct kube_amounts total_of(struct pod *pod, const json_t *spec, request_reader *read)
{
    struct kube_amounts running = {0};
    struct kube_amounts peak = {0};
    for (size_t i = 0; i < count_of(spec, "initContainers"); i++) {
        const json_t *container = item_of(spec, "initContainers", i);
        struct kube_amounts with =
            amounts_plus(running, read(pod, member_at(container, "resources.requests")));
        peak = amounts_larger(peak, with);
        if (g_strcmp0(text_of(container, "restartPolicy"), "Always") == 0)
            running = with;
    }
    for (size_t i = 0; i < count_of(spec, "containers"); i++)
        running = amounts_plus(
            running, read(pod, member_at(item_of(spec, "containers", i), "resources.requests")));
    struct kube_amounts total = amounts_larger(peak, running);
    struct kube_amounts own = read(pod, member_at(spec, "resources.requests"));
    for (int r = 0; r < KUBE_RESOURCES; r++)
        total.of[r] = own.of[r] ? own.of[r] : total.of[r];
    return amounts_plus(total, read(pod, json_object_get(spec, "overhead")));
}

/* Of other kinds of controller, it is known only that they keep services running. */
static void read_owner(struct pod *pod, const json_t *metadata, const json_t *spec)
{
    for (size_t i = 0; !pod->owner && i < count_of(metadata, "ownerReferences"); i++) {
        const json_t *owner = item_of(metadata, "ownerReferences", i);
        const char *kind = text_of(owner, "kind");
        if (!flag_of(owner, "controller") || !kind || !text_of(owner, "name"))
            continue;
        pod->owner = interned(short_text_of("%s/%s", kind, text_of(owner, "name")).text);
        pod->is_daemon = g_str_equal(kind, "DaemonSet");
        pod->is_static = g_str_equal(kind, "Node");
        pod->is_of_job =
            g_str_equal(kind, "Job") && g_strcmp0(text_of(owner, "apiVersion"), "batch/v1") == 0;
        if (pod->is_of_job)
            pod->restart = RESTART_UNKNOWN;
        else if (g_strcmp0(text_of(spec, "restartPolicy"), "Always") == 0)
            pod->restart = RESTART_YES;
    }
}

static char *labels_of(const json_t *metadata)
{
    g_autoptr(GString) text = g_string_new(NULL);
    const char *key = NULL;
    json_t *value = NULL;
    json_object_foreach (json_object_get(metadata, "labels"), key, value)
        g_string_append(g_string_append_c(g_string_append(g_string_append_c(text, '\n'), key), '='),
                        json_is_string(value) ? json_string_value(value) : "");
    return interned(g_string_append_c(text, '\n')->str);
}

/* The scheduler's binding is not among the managed fields, and a creator's nodeName is. */
static bool named_its_node(const json_t *metadata)
{
    for (size_t i = 0; i < count_of(metadata, "managedFields"); i++)
        if (member_at(item_of(metadata, "managedFields", i), "fieldsV1.f:spec.f:nodeName"))
            return true;
    return false;
}

/* This mirrors the policy earmark-guard. */
static void read_refusal(struct pod *pod, const json_t *metadata, const json_t *spec)
{
    for (size_t i = 0; i < count_of(spec, "tolerations"); i++) {
        const json_t *toleration = item_of(spec, "tolerations", i);
        const char *key = text_of(toleration, "key");
        const char *effect = text_of(toleration, "effect");
        if ((effect && !g_str_equal(effect, "NoSchedule")) ||
            (key && !g_str_equal(key, RESERVED_TAINT)))
            continue;
        pod->tolerates |= g_strcmp0(text_of(toleration, "operator"), "Exists") == 0;
        if (!key)
            pod->refusal = "tolerates every taint";
        else if (!pod->reservation && (pod->tolerates || !pod->borrows))
            pod->refusal = "tolerates " RESERVED_TAINT;
    }
    if (pod->priority >= HOLDER_PRIORITY && !pod_is_holder(pod))
        pod->refusal = "has a priority of 1000000000 or more";
    if (named_its_node(metadata))
        pod->refusal = "names its node in spec.nodeName";
}

static int64_t finish_of(const json_t *status, int64_t start)
{
    int64_t end = start;
    for (size_t i = 0; i < count_of(status, "containerStatuses"); i++) {
        int64_t time = kube_time(
            text_at(item_of(status, "containerStatuses", i), "state.terminated.finishedAt"));
        end = time == NEVER ? end : MAX(end, time);
    }
    return end;
}

static void read_times(struct pod *pod, const json_t *object)
{
    const json_t *metadata = json_object_get(object, "metadata");
    const json_t *spec = json_object_get(object, "spec");
    const char *phase = text_at(object, "status.phase");
    const char *started = text_at(object, "status.startTime");
    int64_t deadline = number_of(spec, "activeDeadlineSeconds");
    pod->grace = CLAMP(number_of(spec, "terminationGracePeriodSeconds"), 1, MAX_TIME);
    pod->start =
        MIN(kube_time(started ? started : text_of(metadata, "creationTimestamp")), real_now());
    pod->end = kube_time(text_of(metadata, "deletionTimestamp"));
    pod->is_deleted = pod->end != NEVER;
    if (started && deadline > 0)
        pod->end = MIN(pod->end, pod->start + MIN(deadline, MAX_TIME) + pod->grace);
    pod->is_finished = g_strcmp0(phase, "Succeeded") == 0 || g_strcmp0(phase, "Failed") == 0;
    if (pod->is_finished)
        pod->end = finish_of(json_object_get(object, "status"), pod->start);
    pod->leave_by = kube_time(text_at(metadata, "annotations." LEAVE_BY_ANNOTATION));
}

static struct pod *pod_from(const json_t *object)
{
    const json_t *metadata = json_object_get(object, "metadata");
    const json_t *spec = json_object_get(object, "spec");
    struct pod *pod = g_new(struct pod, 1);
    *pod = (struct pod){
        .uid = g_strdup(text_of(metadata, "uid")),
        .name = g_strdup(text_of(metadata, "name")),
        .namespace = interned(text_of(metadata, "namespace")),
        .node = interned(text_of(spec, "nodeName")),
        .labels = labels_of(metadata),
        .priority = number_of(spec, "priority"),
        .borrows = g_strcmp0(text_of(spec, "priorityClassName"), "earmark-borrow") == 0,
    };
    pod->use = total_of(pod, spec, resources_in);
    pod->tickets = total_of(pod, spec, tickets_in);
    read_owner(pod, metadata, spec);
    read_refusal(pod, metadata, spec);
    read_times(pod, object);
    return pod;
}

static GHashTable *new_table(void)
{
    return g_hash_table_new_full(g_str_hash, g_str_equal, NULL, destroy_pod);
}

static void begin_pods(void *context)
{
    struct kube *kube = context;
    if (!kube->former)
        kube->former = g_steal_pointer(&kube->pods);
    g_clear_pointer(&kube->pods, g_hash_table_unref);
    kube->pods = new_table();
}

static void take_pod(const json_t *object, bool is_gone, void *context)
{
    struct kube *kube = context;
    const char *uid = text_at(object, "metadata.uid");
    if (!uid || !text_at(object, "metadata.name") || !text_at(object, "metadata.namespace"))
        return;
    if (is_gone) {
        g_hash_table_remove(kube->pods, uid);
        return;
    }
    struct pod *pod = pod_from(object);
    const struct pod *old = g_hash_table_lookup(kube->former ? kube->former : kube->pods, uid);
    if (old && pod->restart == RESTART_UNKNOWN && old->owner == pod->owner)
        pod->restart = old->restart;
    g_hash_table_replace(kube->pods, pod->uid, pod);
}

void pods_init(struct kube *kube)
{
    kube->pods = new_table();
    kube->pod_reader = (struct kube_reader){begin_pods, take_pod, kube, unwanted, NULL, 0};
}

/* One page is quicker to list than to watch. */
bool pods_read(struct kube *kube, struct failure *failure)
{
    struct kube_reader *reader = &kube->pod_reader;
    if (reader->version && reader->pages > 1 && real_now() < kube->listed_at + RELIST_SECONDS &&
        kube_catch_up(kube->connection, PODS, reader, failure))
        return true;
    bool ok = kube_list(kube->connection, PODS, reader, failure);
    g_clear_pointer(&kube->former, g_hash_table_unref);
    kube->listed_at = real_now();
    return ok;
}
