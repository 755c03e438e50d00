/* What the admin installs: writing it, finding out whether it is there, and whom it would stop. */
#include <gio/gio.h>
#include <string.h>

#include "follow/kubernetes/kubernetes.h"

#define ADMISSION "/apis/admissionregistration.k8s.io/"
#define GUARD "earmark-guard"
#define BEFORE_DAEMONS "request.namespace in '"
#define INSTALL "earmark follow kubernetes --manifests | kubectl apply -f -"

static const char *const mutation_versions[] = {"v1", "v1beta1"};

static GString *filled(const char *file, const char *blank, const char *value)
{
    g_autoptr(GBytes) bytes =
        g_resources_lookup_data(short_text_of("/earmark/kubernetes/%s", file).text, 0, NULL);
    GString *text = g_string_new(g_bytes_get_data(bytes, NULL));
    g_string_replace(text, blank, value, 0);
    return text;
}

/* A missing object is no failure, and leaves `*object` NULL. */
static bool look_up(struct kube *kube, const char *path, json_t **object, struct failure *failure)
{
    *object = kube_request(kube->connection, "GET", path, NULL, failure);
    return *object || failure->code == FAILURE_NOT_FOUND;
}

static bool find_api(struct kube *kube, const char *version, const char *resource, bool *found,
                     struct failure *failure)
{
    g_autoptr(json_t) api = NULL;
    if (!look_up(kube, short_text_of(ADMISSION "%s", version).text, &api, failure))
        return false;
    for (size_t i = 0; i < count_of(api, "resources"); i++)
        *found |= g_strcmp0(text_of(item_of(api, "resources", i), "name"), resource) == 0;
    return true;
}

static char *daemon_namespaces(struct kube *kube, struct failure *failure)
{
    g_autoptr(json_t) sets = kube_list_all(kube->connection, "/apis/apps/v1/daemonsets", failure);
    g_autoptr(GString) names = g_string_new(NULL);
    for (size_t i = 0; i < json_array_size(sets); i++) {
        const char *name = text_at(json_array_get(sets, i), "metadata.namespace");
        if (name && !name[strspn(name, G_CSET_a_2_z G_CSET_DIGITS "-")] &&
            !list_has(names->str, name))
            g_string_append_printf(names, "%s%s", names->len ? "," : "", name);
    }
    return sets ? g_strdup(names->str) : NULL;
}

char *kubernetes_manifests(struct backend *backend, struct failure *failure)
{
    struct kube *kube = (struct kube *)backend;
    bool validates = false;
    if (!find_api(kube, "v1", "validatingadmissionpolicies", &validates, failure) ||
        !(validates || invalid(failure, "the cluster has no ValidatingAdmissionPolicy, which came "
                                        "with Kubernetes 1.30")))
        return NULL;
    g_autofree char *daemons = daemon_namespaces(kube, failure);
    if (!daemons)
        return NULL;
    g_autoptr(GString) text = filled("objects.yaml", "@DAEMONS@", daemons);
    bool mutates = false;
    for (size_t i = 0; !mutates && i < G_N_ELEMENTS(mutation_versions); i++) {
        if (!find_api(kube, mutation_versions[i], "mutatingadmissionpolicies", &mutates, failure))
            return NULL;
        g_autoptr(GString) more = filled("mutation.yaml", "@VERSION@", mutation_versions[i]);
        g_string_append(text, mutates ? more->str : "");
    }
    failure->code = FAILURE_NONE;
    return g_strdup(text->str);
}

void kube_policies_clear(struct kube_policies *policies)
{
    g_free(policies->fault);
    g_free(policies->daemons);
    *policies = (struct kube_policies){0};
}

/* Whether they are the same, but for what the server fills in. */
static bool is_as_written(const json_t *has, const json_t *written)
{
    if (json_is_array(written)) {
        for (size_t i = 0; i < json_array_size(written); i++)
            if (!is_as_written(json_array_get(has, i), json_array_get(written, i)))
                return false;
        return json_array_size(has) == json_array_size(written);
    }
    if (written && !json_is_object(written))
        return json_equal(has, written);
    const char *key = NULL;
    json_t *value = NULL;
    json_object_foreach ((json_t *)written, key, value)
        if (!json_object_get(has, key))
            return false;
    json_object_foreach ((json_t *)has, key, value)
        if (!g_str_equal(key, "matchPolicy") && !g_str_equal(key, "scope") &&
            !is_as_written(value, json_object_get(written, key)))
            return false;
    return json_is_object(has);
}

static void find_fault(struct kube_policies *policies, const json_t *written, json_t *has)
{
    const char *kind = text_of(written, "kind");
    const char *name = text_at(written, "metadata.name");
    json_t *actions = member_at(has, "spec.validationActions");
    if (actions && g_str_equal(name, GUARD)) {
        for (size_t i = 0; i < json_array_size(actions); i++)
            policies->is_guarding |=
                g_strcmp0(json_string_value(json_array_get(actions, i)), "Deny") == 0;
        json_object_set(json_object_get(has, "spec"), "validationActions",
                        member_at(written, "spec.validationActions"));
    }
    bool is_right =
        has &&
        (json_object_get(written, "spec")
             ? is_as_written(json_object_get(has, "spec"), json_object_get(written, "spec"))
             : number_of(has, "value") == g_ascii_strtoll(text_of(written, "value"), NULL, 10));
    policies->is_missing |= !has;
    if (!is_right && !policies->fault)
        policies->fault = g_strdup_printf("the %s %s %s; run '" INSTALL "'", kind, name,
                                          has ? "is not as this earmark writes it" : "is missing");
}

/* Those that hold pods to the plan. NULL for the rest. */
static const char *collection_of(const char *kind)
{
    static const char *const paths[][2] = {
        {"PriorityClass", "/apis/scheduling.k8s.io/v1/priorityclasses"},
        {"ValidatingAdmissionPolicy", ADMISSION "v1/validatingadmissionpolicies"},
        {"ValidatingAdmissionPolicyBinding", ADMISSION "v1/validatingadmissionpolicybindings"},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(paths); i++)
        if (g_str_equal(kind, paths[i][0]))
            return paths[i][1];
    return NULL;
}

static bool read_daemons(struct kube *kube, struct failure *failure)
{
    g_autoptr(json_t) guard = NULL;
    if (!look_up(kube, ADMISSION "v1/validatingadmissionpolicies/" GUARD, &guard, failure))
        return false;
    const json_t *spec = json_object_get(guard, "spec");
    for (size_t i = 0; !kube->policies.daemons && i < count_of(spec, "matchConditions"); i++) {
        const char *text = text_of(item_of(spec, "matchConditions", i), "expression");
        const char *list = text ? strstr(text, BEFORE_DAEMONS) : NULL;
        list = list ? list + strlen(BEFORE_DAEMONS) : NULL;
        if (list)
            kube->policies.daemons = g_strndup(list, strspn(list, G_CSET_a_2_z G_CSET_DIGITS "-,"));
    }
    return true;
}

static bool read_mutation(struct kube *kube, struct failure *failure)
{
    for (size_t i = 0; !kube->policies.mutates && i < G_N_ELEMENTS(mutation_versions); i++) {
        g_autoptr(json_t) binding = NULL;
        if (!look_up(kube,
                     short_text_of(ADMISSION "%s/mutatingadmissionpolicybindings/earmark-tickets",
                                   mutation_versions[i])
                         .text,
                     &binding, failure))
            return false;
        kube->policies.mutates = binding != NULL;
    }
    return true;
}

bool kube_policies_read(struct kube *kube, struct failure *failure)
{
    struct kube_policies *policies = &kube->policies;
    kube_policies_clear(policies);
    if (!read_daemons(kube, failure) || !read_mutation(kube, failure))
        return false;
    g_autoptr(GString) text =
        filled("objects.yaml", "@DAEMONS@", policies->daemons ? policies->daemons : "");
    g_autoptr(json_t) objects = documents_from_yaml(text->str, text->len, failure);
    for (size_t i = 0; i < json_array_size(objects); i++) {
        const json_t *written = json_array_get(objects, i);
        const char *collection = collection_of(text_of(written, "kind"));
        g_autoptr(json_t) has = NULL;
        if (!collection)
            continue;
        if (!look_up(kube,
                     short_text_of("%s/%s", collection, text_at(written, "metadata.name")).text,
                     &has, failure))
            return false;
        find_fault(policies, written, has);
    }
    return objects != NULL;
}

bool kube_policies_set_guard(struct step *step, bool is_needed)
{
    struct kube_policies *policies = &kube_of(step)->policies;
    if (policies->is_guarding == is_needed || (is_needed && policies->is_missing))
        return true;
    g_autoptr(json_t) reply = kube_write(
        step, "PATCH", ADMISSION "v1/validatingadmissionpolicybindings/" GUARD,
        json_pack("{s{s[s]}}", "spec", "validationActions", is_needed ? "Deny" : "Audit"));
    if (reply)
        step_tell(step, "turn the policy " GUARD " %s", is_needed ? "on" : "off");
    else if (!policies->fault)
        policies->fault =
            g_strdup_printf("the policy " GUARD " is off: %s", step->failure->message);
    return reply || kube_goes_on(step, GUARD);
}

static char *finding_for(const struct kube *kube, const struct pod *pod)
{
    const char *refusal = pod_refusal(kube, pod);
    g_autofree char *workload =
        pod->owner ? g_strdup(pod->owner) : g_strconcat("Pod/", pod->name, NULL);
    if (refusal)
        return g_strdup_printf(
            "%s in %s %s, so its new pods are turned away while the cluster has a reservation; "
            "change that, or %s'kubectl label namespace %s earmark/exempt=true'",
            workload, pod->namespace, refusal,
            pod_is_overhead(pod) ? "apply --manifests again, or run " : "run ", pod->namespace);
    if (!pod->is_daemon || pod->tolerates)
        return NULL;
    return g_strdup_printf("%s in %s would not replace its pod on a reserved node; give it the "
                           "toleration {key: " RESERVED_TAINT ", operator: Exists}",
                           workload, pod->namespace);
}

/* DaemonSets come first, since nodes don't work without them. */
bool kube_policies_check(struct step *step, const json_t *shares)
{
    const struct kube *kube = kube_of(step);
    (void)shares;
    for (int daemons = 1; daemons >= 0; daemons--) {
        g_autoptr(GPtrArray) findings = g_ptr_array_new_with_free_func(g_free);
        FOR_EACH_VALUE (struct pod, pod, kube->pods) {
            char *finding =
                !pod->is_finished && pod->is_daemon == daemons ? finding_for(kube, pod) : NULL;
            if (finding)
                g_ptr_array_add(findings, finding);
        }
        text_sort(findings);
        for (guint i = 0; i < findings->len; i++)
            step_warn(step, "%s", (const char *)findings->pdata[i]);
    }
    if (kube->policies.fault)
        step_warn(step, "%s", kube->policies.fault);
    return true;
}
