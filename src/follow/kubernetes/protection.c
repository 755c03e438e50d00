/* Which pods may not be evicted. */
#include <string.h>

#include "follow/kubernetes/kubernetes.h"

static void begin_object(void *namespaces)
{
    json_object_clear(namespaces);
}

static void take_namespace(const json_t *object, bool is_gone, void *namespaces)
{
    const char *name = text_at(object, "metadata.name");
    if (is_gone || !name)
        return;
    json_t *namespace = put_object(namespaces, name);
    put_text(namespace, "uid", text_at(object, "metadata.uid"));
    put_flag(namespace, "exempt",
             g_str_equal(name, "kube-system") ||
                 g_strcmp0(text_at(object, "metadata.labels.earmark/exempt"), "true") == 0);
    json_t *own = put_object(namespace, "annotations");
    const char *key = NULL;
    json_t *value = NULL;
    json_object_foreach (member_at(object, "metadata.annotations"), key, value)
        if (g_str_has_prefix(key, WINDOW_PREFIX) && json_is_string(value))
            json_object_set(own, key, value);
}

static void take_budget(const json_t *object, bool is_gone, void *budgets)
{
    const char *namespace = text_at(object, "metadata.namespace");
    json_t *selector = member_at(object, "spec.selector");
    if (is_gone || !namespace || !json_is_object(selector))
        return;
    if (!json_object_get(budgets, namespace))
        put_list(budgets, namespace);
    json_array_append(json_object_get(budgets, namespace), selector);
}

enum match {
    MATCH_NEVER,
    MATCH_MAYBE,
    MATCH_ALWAYS,
};

/* Whether a rule of a Job's podFailurePolicy is for an evicted pod. That has DisruptionTarget, and
 * most likely the exit code of SIGKILL or SIGTERM. */
static enum match match_eviction(const json_t *rule)
{
    enum {
        KILLED = 137,
        TERMINATED = 143
    };
    for (size_t i = 0; i < count_of(rule, "onPodConditions"); i++) {
        const json_t *condition = item_of(rule, "onPodConditions", i);
        const char *status = text_of(condition, "status");
        if (g_strcmp0(text_of(condition, "type"), "DisruptionTarget") == 0 &&
            (!status || g_str_equal(status, "True")))
            return MATCH_ALWAYS;
    }
    const json_t *codes = json_object_get(rule, "onExitCodes");
    int listed = 0;
    for (size_t i = 0; i < count_of(codes, "values"); i++) {
        int64_t code = json_integer_value(item_of(codes, "values", i));
        listed += code == KILLED || code == TERMINATED;
    }
    bool matches = g_strcmp0(text_of(codes, "operator"), "NotIn") == 0 ? listed < 2 : listed > 0;
    return matches ? MATCH_MAYBE : MATCH_NEVER;
}

/* The first rule that matches has its way. */
static bool survives_eviction(const json_t *job, bool has_retries)
{
    const json_t *policy = member_at(job, "spec.podFailurePolicy");
    bool is_counted = false;
    for (size_t i = 0; i < count_of(policy, "rules"); i++) {
        const char *action = text_of(item_of(policy, "rules", i), "action");
        enum match match = match_eviction(item_of(policy, "rules", i));
        if (!action || match == MATCH_NEVER)
            continue;
        if (g_str_has_prefix(action, "Fail"))
            return false;
        is_counted |= g_str_equal(action, "Count");
        if (match == MATCH_ALWAYS)
            return has_retries || !is_counted;
    }
    return has_retries;
}

/* An eviction counts as a failure, and all of a Job's pods may have to go at once. */
static void take_job(const json_t *job, bool is_gone, void *restarting)
{
    const json_t *spec = json_object_get(job, "spec");
    int64_t failures = json_integer_value(member_at(job, "status.failed"));
    int64_t spare =
        json_object_get(spec, "backoffLimitPerIndex")
            ? number_of(spec, "backoffLimitPerIndex") - failures - 1
            : number_of(spec, "backoffLimit") - failures - MAX(number_of(spec, "parallelism"), 1);
    if (!is_gone && text_at(job, "metadata.name"))
        put_flag(restarting, short_text_of("Job/%s", text_at(job, "metadata.name")).text,
                 survives_eviction(job, spare >= 0));
}

static bool read_into(struct kube *kube, const char *path,
                      void (*take)(const json_t *, bool, void *), json_t *object,
                      struct failure *failure)
{
    struct kube_reader reader = {begin_object, take, object, unwanted_in_any, NULL, 0};
    bool ok = kube_list(kube->connection, path, &reader, failure);
    g_free(reader.version);
    return ok;
}

static bool is_running_for_job(const struct pod *pod)
{
    return pod->is_of_job && pod->node && !pod->is_finished;
}

/* A Job's retries run out as its other pods fail. So a namespace's are read when one of them has a
 * new pod on a node, and at each step while one has a pod that has been told to leave. */
static bool read_jobs(struct kube *kube, struct failure *failure)
{
    g_autoptr(json_t) by_namespace = json_object();
    FOR_EACH_VALUE (struct pod, pod, kube->pods) {
        bool is_leaving = pod->leave_by != NEVER && !pod->is_deleted;
        if (is_running_for_job(pod) && (pod->restart == RESTART_UNKNOWN || is_leaving) &&
            !json_object_get(by_namespace, pod->namespace) &&
            !read_into(kube,
                       short_text_of("/apis/batch/v1/namespaces/%s/jobs", pod->namespace).text,
                       take_job, put_object(by_namespace, pod->namespace), failure))
            return false;
    }
    FOR_EACH_VALUE (struct pod, pod, kube->pods) {
        const json_t *jobs = json_object_get(by_namespace, pod->namespace);
        if (jobs && is_running_for_job(pod))
            pod->restart = flag_of(jobs, pod->owner) ? RESTART_YES : RESTART_NO;
    }
    return true;
}

bool protections_read(struct kube *kube, struct failure *failure)
{
    return read_into(kube, "/api/v1/namespaces", take_namespace, kube->namespaces, failure) &&
           read_into(kube, "/apis/policy/v1/poddisruptionbudgets", take_budget, kube->budgets,
                     failure) &&
           read_jobs(kube, failure);
}

/* With any value, given NULL. */
static bool has_label(const struct pod *pod, const char *key, const char *value)
{
    g_autofree char *line = g_strconcat("\n", key, "=", value, "\n", NULL);
    return strstr(pod->labels, line) != NULL;
}

static bool meets(const struct pod *pod, const json_t *expression)
{
    const char *key = text_of(expression, "key");
    const char *test = text_of(expression, "operator");
    if (!key || !test)
        return true;
    bool found = strstr(test, "Exist") && has_label(pod, key, NULL);
    for (size_t i = 0; i < count_of(expression, "values"); i++)
        found |= has_label(pod, key, json_string_value(item_of(expression, "values", i)));
    return found != (strstr(test, "Not") != NULL);
}

static bool is_selected(const struct pod *pod, const json_t *selector)
{
    const char *key = NULL;
    json_t *value = NULL;
    json_object_foreach (json_object_get(selector, "matchLabels"), key, value)
        if (!has_label(pod, key, json_string_value(value)))
            return false;
    for (size_t i = 0; i < count_of(selector, "matchExpressions"); i++)
        if (!meets(pod, item_of(selector, "matchExpressions", i)))
            return false;
    return true;
}

bool pod_has_budget(const struct kube *kube, const struct pod *pod)
{
    for (size_t i = 0; i < count_of(kube->budgets, pod->namespace); i++)
        if (is_selected(pod, item_of(kube->budgets, pod->namespace, i)))
            return true;
    return false;
}

static bool is_exempt(const struct kube *kube, const struct pod *pod)
{
    return flag_of(json_object_get(kube->namespaces, pod->namespace), "exempt");
}

const char *pod_refusal(const struct kube *kube, const struct pod *pod)
{
    if (!pod->refusal || pod->is_static || is_exempt(kube, pod))
        return NULL;
    const char *known = kube->policies.daemons;
    return pod_is_overhead(pod) && (!known || list_has(known, pod->namespace)) ? NULL
                                                                               : pod->refusal;
}

/* Holders and borrowers got their room on the terms that they give it back. Any budget protects,
 * since what it allows now says nothing of what it will allow at the start. */
const char *pod_protection(const struct kube *kube, const struct pod *pod, int64_t now)
{
    if (pod->is_deleted || pod->end <= now || pod->borrows || pod_is_holder(pod))
        return NULL;
    if (pod->is_static || pod->is_daemon ||
        (pod->tolerates && !pod->reservation && is_exempt(kube, pod)))
        return "would only come back";
    if (!kube->settings.evict_budgeted && pod_has_budget(kube, pod))
        return "has a disruption budget (see --evict-budgeted)";
    if (!kube->settings.evict_bare && (pod->restart != RESTART_YES || pod_refusal(kube, pod)))
        return "would not be started again (see --evict-bare)";
    return NULL;
}
