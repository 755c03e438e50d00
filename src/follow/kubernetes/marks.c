/* Writing the windows, tickets and taints. Each write leaves a state that is safe by itself. */
#include <inttypes.h>
#include <string.h>

#include "base/instant.h"
#include "follow/kubernetes/kubeconfig.h"
#include "follow/kubernetes/kubernetes.h"

enum {
    MOST_CONFLICTS = 5
};

json_t *kube_write(struct step *step, const char *method, const char *path, json_t *body)
{
    g_autoptr(json_t) sent = body;
    if (step->dry_run)
        return json_object();
    return step_claim(step) ? kube_request(kube_of(step)->connection, method, path,
                                           g_steal_pointer(&sent), step->failure)
                            : NULL;
}

bool kube_goes_on(struct step *step, const char *subject)
{
    if (step->failure->code == FAILURE_NOT_FOUND) {
        step->failure->code = FAILURE_NONE;
        return true;
    }
    if (step->undoing || step->failure->code == FAILURE_UNAVAILABLE)
        return failed_in(step->failure, "%s: %s", step->backend->title, subject);
    return step_warn_and_go_on(step, subject);
}

static char *refusal_of(const struct step *step)
{
    return g_strdup_printf("%s says: %s", step->backend->title, step->failure->message);
}

/* A merge patch from one to the other. The caller owns it. */
static json_t *changes_between(const json_t *has, const json_t *wanted)
{
    json_t *changes = json_object();
    const char *key = NULL;
    json_t *value = NULL;
    json_object_foreach ((json_t *)has, key, value)
        if (!json_object_get(wanted, key))
            put(changes, key, json_null());
    json_object_foreach ((json_t *)wanted, key, value)
        if (!json_equal(value, json_object_get(has, key)))
            json_object_set(changes, key, value);
    return changes;
}

/* One that is open keeps the start that it has. The policy needs an end. */
static void put_window(json_t *wanted, const json_t *has, int64_t now, const char *id,
                       const struct kube_window *window)
{
    struct short_text key = short_text_of(WINDOW_PREFIX "%s", id);
    g_auto(GStrv) times = g_strsplit(text_of(has, key.text) ? text_of(has, key.text) : "", " ", 2);
    int64_t start =
        window->start > now ? window->start : MIN(kube_time(times[0]), now + SLACK_SECONDS);
    if (window->start <= now && start > now)
        start = now - SLACK_SECONDS;
    put(wanted, key.text,
        json_sprintf("%s %s", instant_utc(start).text,
                     instant_utc(MIN(window->end, MAX_TIME)).text));
}

static json_t *windows_by_namespace(const struct step *step)
{
    const struct kube *kube = kube_of(step);
    json_t *all = json_object();
    g_autoptr(GList) ids = g_hash_table_get_keys(kube->windows);
    for (const GList *id = ids; id; id = id->next) {
        const struct kube_window *window = g_hash_table_lookup(kube->windows, id->data);
        const json_t *access = window->first->hold->access;
        for (size_t i = 0; i < count_of(access, "accounts"); i++) {
            const char *name = json_string_value(item_of(access, "accounts", i));
            json_t *wanted =
                json_object_get(all, name) ? json_object_get(all, name) : put_object(all, name);
            put_window(wanted,
                       json_object_get(json_object_get(kube->namespaces, name), "annotations"),
                       step->cluster->now, id->data, window);
        }
    }
    return all;
}

static void conclude_windows(struct step *step, const char *namespace, const json_t *changes,
                             bool is_written)
{
    const char *key = NULL;
    json_t *value = NULL;
    json_object_foreach ((json_t *)changes, key, value) {
        const char *id = key + strlen(WINDOW_PREFIX);
        struct kube_window *window = g_hash_table_lookup(kube_of(step)->windows, id);
        if (!is_written && window)
            hold_falls_short(window->first, refusal_of(step));
        else if (is_written && json_is_null(value))
            step_tell(step, "close %s to the namespace %s", id, namespace);
        else if (is_written)
            step_tell(step, "open %s to the namespace %s: %s", id, namespace,
                      json_string_value(value));
    }
}

bool kube_marks_write_windows(struct step *step)
{
    g_autoptr(json_t) all = windows_by_namespace(step);
    const char *name = NULL;
    json_t *namespace = NULL;
    json_object_foreach (kube_of(step)->namespaces, name, namespace) {
        json_t *wanted = json_object_get(all, name);
        g_autoptr(json_t) changes =
            changes_between(json_object_get(namespace, "annotations"), wanted);
        if (json_object_size(changes) == 0)
            continue;
        g_autoptr(json_t) reply =
            kube_write(step, "PATCH", short_text_of("/api/v1/namespaces/%s", name).text,
                       json_pack("{s{sO}}", "metadata", "annotations", changes));
        conclude_windows(step, name, changes, reply != NULL);
        if (reply)
            put(namespace, "annotations", wanted ? json_incref(wanted) : json_object());
        else if (!kube_goes_on(step, short_text_of("namespace %s", name).text))
            return false;
    }
    return true;
}

/* The scheduler reads `allocatable`, which a kubelet makes anew from `capacity`. */
static bool write_tickets(struct step *step, struct kube_node *node, bool with_open)
{
    g_autoptr(json_t) wanted = layout_tickets(step, node, with_open);
    g_autoptr(json_t) changes = changes_between(node->tickets, wanted);
    if (json_object_size(changes) == 0)
        return true;
    g_autoptr(GString) told = g_string_new(NULL);
    const char *name = NULL;
    json_t *value = NULL;
    json_object_foreach (changes, name, value) {
        if (json_is_integer(value))
            put(changes, name, json_sprintf("%" PRId64, number_of(wanted, name)));
        g_string_append_printf(told, " %s=%s", name + strlen(MARK_PREFIX),
                               text_of(changes, name) ? text_of(changes, name) : "none");
    }
    g_autoptr(json_t) reply =
        kube_write(step, "PATCH", short_text_of("/api/v1/nodes/%s/status", node->name).text,
                   json_pack("{s{sO sO}}", "status", "capacity", changes, "allocatable", changes));
    if (!reply)
        return false;
    step_tell(step, "set the tickets of %s:%s", node->name, told->str);
    if (step->dry_run)
        return true;
    kube_node_update(node, reply);
    return json_equal(node->tickets, wanted) ||
           invalid(step->failure, "it took the tickets, but shows others");
}

/* The node's taints, with earmark's having this value, or without it given NULL. */
static json_t *taints_with(const struct kube_node *node, const char *value)
{
    json_t *taints = json_array();
    g_autoptr(json_t) own = value ? json_pack("{ss ss ss}", "key", RESERVED_TAINT, "value", value,
                                              "effect", "NoSchedule")
                                  : NULL;
    for (size_t i = 0; i < json_array_size(node->taints); i++) {
        json_t *taint = json_array_get(node->taints, i);
        if (g_strcmp0(text_of(taint, "key"), RESERVED_TAINT) != 0)
            json_array_append(taints, taint);
        else if (own)
            json_array_append_new(taints, g_steal_pointer(&own));
    }
    if (own)
        json_array_append(taints, own);
    return taints;
}

static bool has_taint(const struct step *step, const struct kube_node *node, const char *value)
{
    g_autoptr(json_t) taints = taints_with(node, value);
    return g_strcmp0(node->follower, value ? step->backend->tag : NULL) == 0 &&
           (node->taints ? json_equal(taints, node->taints) : !value);
}

/* A patch replaces the whole list, so it names the version that it was made from. */
static bool write_taint(struct step *step, struct kube_node *node, const char *value)
{
    struct short_text path = short_text_of("/api/v1/nodes/%s", node->name);
    for (int tries = 0; tries < MOST_CONFLICTS; tries++) {
        g_autoptr(json_t) reply = kube_write(
            step, "PATCH", path.text,
            json_pack("{s{ss? s{ss?}} s{so}}", "metadata", "resourceVersion", node->version,
                      "annotations", FOLLOWER_ANNOTATION, value ? step->backend->tag : NULL, "spec",
                      "taints", taints_with(node, value)));
        if (reply) {
            step_tell(step, "%s %s", value ? "taint" : "untaint", node->name);
            kube_node_update(node, reply);
            return step->dry_run || has_taint(step, node, value) ||
                   invalid(step->failure, "it took the taint, but shows another");
        }
        if (step->failure->code != FAILURE_REFUSED ||
            !(reply =
                  kube_request(kube_of(step)->connection, "GET", path.text, NULL, step->failure)))
            return false;
        kube_node_update(node, reply);
    }
    return false;
}

/* A cluster in which nobody asks for open tickets has none. */
static bool is_open_in_use(const struct step *step)
{
    FOR_EACH_VALUE (struct pod, pod, kube_of(step)->pods)
        if (pod->reservation && !pod_is_holder(pod))
            return !step->undoing;
    return false;
}

static bool write_node(struct step *step, int64_t number, bool is_open_wanted, bool *closed)
{
    struct kube_node *node = kube_of(step)->nodes->pdata[number];
    const char *value = layout_taint(step, node);
    bool has_open = json_object_get(node->tickets, ticket_name(OPEN_ID, KUBE_MILLICORES).text);
    if (!write_tickets(step, node, !step->undoing && (is_open_wanted || has_open)))
        return false;
    if (has_taint(step, node, value))
        return true;
    *closed |= value != NULL;
    return write_taint(step, node, value);
}

bool kube_marks_write_nodes(struct step *step, bool *closed)
{
    const GPtrArray *nodes = kube_of(step)->nodes;
    bool is_open_wanted = is_open_in_use(step);
    for (guint i = 0; i < nodes->len; i++) {
        const struct kube_node *node = nodes->pdata[i];
        if (write_node(step, i, is_open_wanted, closed))
            continue;
        FOR_EACH (const struct node_claim, claim, node->claims)
            hold_falls_short(claim->target, refusal_of(step));
        if (!kube_goes_on(step, short_text_of("node %s", node->name).text))
            return false;
    }
    return true;
}
