/* Setting, listing and removing policies. */
#include "api/policy/policies.h"

#include <inttypes.h>
#include <string.h>

#include "api/handlers.h"
#include "api/render/reply.h"
#include "base/duration.h"
#include "base/size.h"
#include "ledger/policies.h"

#define LONGEST_WINDOW (366 * DAY * HORIZON_YEARS)

/* Sets a flag for each of the names, which are NULL-terminated, that `unset` has. */
static bool read_unset(struct call *call, const json_t *unset, const char *const *names,
                       bool *flags)
{
    for (size_t i = 0; i < json_array_size(unset); i++) {
        g_autofree char *name = g_strdup(json_string_value(json_array_get(unset, i)));
        int index = text_index(g_strdelimit(name, "-", '_'), names);
        if (index < 0) {
            g_autofree char *choices = g_strjoinv(", ", (char **)names);
            return invalid(call->failure, "unset: %s is not one of: %s", quote(name).text, choices);
        }
        flags[index] = true;
    }
    return true;
}

static void apply_number(int64_t *setting, bool unset, struct number given)
{
    *setting = given.given ? given.value : unset ? NEVER : *setting;
}

static void apply_name(char *setting, bool unset, const char *given)
{
    if (given || unset)
        g_strlcpy(setting, given ? given : "", MAX_NAME_BYTES + 1);
}

static void put_setting(json_t *object, const char *key, int64_t value, int64_t unit)
{
    if (value == NEVER)
        put(object, key, json_null());
    else
        put_ratio(object, key, value, unit);
}

/* The configuration file parts them with commas, so none may have one. */
static bool read_features(struct call *call, const json_t *given, struct pool_row *row)
{
    g_autoptr(GPtrArray) features = g_ptr_array_new();
    for (size_t i = 0; i < json_array_size(given); i++) {
        const char *feature = json_string_value(json_array_get(given, i));
        if (strchr(feature, ','))
            return invalid(call->failure, "features: %s has a comma in it", quote(feature).text);
        g_ptr_array_add(features, (char *)feature);
    }
    text_sort(features);
    g_autoptr(GString) lines = g_string_new(NULL);
    for (guint i = 0; i < features->len; i++)
        if (i == 0 || !g_str_equal(features->pdata[i], features->pdata[i - 1]))
            g_string_append_printf(lines, "%s%s", i ? "\n" : "", (char *)features->pdata[i]);
    details_set_text(&row->features, lines->len ? lines->str : NULL);
    return true;
}

static bool check_node(struct call *call, const struct args *args, const struct pool_row *row)
{
    if (args->gpu_model && row->gpus == 0)
        return invalid(call->failure, "gpu_model: %s has no GPUs; give gpus too", row->name);
    if (row->mebibytes_per_core > 0 && row->mebibytes == 0)
        return invalid(call->failure, "memory_per_core: %s doesn't state its memory", row->name);
    return row->mebibytes_per_core <= row->mebibytes ||
           invalid(call->failure, "memory_per_core: %s is more than a node's %s",
                   memory_text(row->mebibytes_per_core).text, memory_text(row->mebibytes).text);
}

enum pool_setting {
    POOL_APPROVAL_ABOVE,
    POOL_IDLE_AFTER,
    POOL_GPU_MODEL,
    POOL_FEATURES,
    POOL_MEMORY_PER_CORE,
    POOL_APPROVAL_LONGER,
};

bool pool_settings_read(struct call *call, const struct args *args, struct pool_row *row)
{
    static const char *const names[] = {
        "approval_above",  "idle_after",      "gpu_model", "features",
        "memory_per_core", "approval_longer", NULL};
    struct pool_rules *rules = &row->rules;
    const struct policy_args *given = &args->policy;
    bool unset[G_N_ELEMENTS(names)] = {0};
    int64_t idle_after = rules->idle_after;
    if (!read_unset(call, given->unset, names, unset))
        return false;
    apply_number(&rules->public_share, false, given->public_share);
    apply_number(&rules->tariff.rate, false, given->rate);
    apply_number(&rules->tariff.gpu_rate, false, given->gpu_rate);
    apply_number(&rules->tariff.charge, false, given->charge);
    apply_number(&rules->approval_above, unset[POOL_APPROVAL_ABOVE], given->approval_above);
    apply_number(&rules->approval_longer, unset[POOL_APPROVAL_LONGER], given->approval_longer);
    apply_number(&rules->idle_after, unset[POOL_IDLE_AFTER], given->idle_after);
    if (given->overdue_grace.value > LONGEST_WINDOW)
        return invalid(call->failure, "overdue_grace: it is longer than the limit of %s",
                       duration_text(LONGEST_WINDOW).text);
    apply_number(&rules->overdue_grace, false, given->overdue_grace);
    if (given->notice.value > LONGEST_WINDOW)
        return invalid(call->failure, "notice: it is longer than the limit of %s",
                       duration_text(LONGEST_WINDOW).text);
    apply_number(&rules->notice, false, given->notice);
    apply_number(&rules->max_booked, false, given->max_booked);
    if (rules->idle_after != idle_after)
        rules->idle_since = call->moment.now;
    apply_name(row->gpu_model, unset[POOL_GPU_MODEL], args->gpu_model);
    if (args->memory_per_core.given || unset[POOL_MEMORY_PER_CORE])
        row->mebibytes_per_core = args->memory_per_core.value;
    return ((!args->features && !unset[POOL_FEATURES]) ||
            read_features(call, args->features, row)) &&
           check_node(call, args, row);
}

void put_pool_rules(json_t *object, const struct pool_rules *rules)
{
    put_setting(object, "public_share", rules->public_share, MILLION);
    put_setting(object, "approval_above", rules->approval_above, MILLION);
    put_setting(object, "approval_longer", rules->approval_longer, 1);
    put_setting(object, "idle_after", rules->idle_after, 1);
    put_setting(object, "overdue_grace", rules->overdue_grace, 1);
    put_setting(object, "notice", rules->notice, 1);
    put_setting(object, "max_booked", rules->max_booked, 1);
    put_setting(object, "rate", rules->tariff.rate, MILLION);
    put_setting(object, "gpu_rate", rules->tariff.gpu_rate, MILLION);
    put_text(object, "charge", charge_names[rules->tariff.charge]);
}

/* A node of the policy's pool, or of the site. Its cores are 0 if the site's differ in cores, and
 * its GPUs if they differ in either. */
static struct shape usual_node(const struct ledger *ledger, const struct policy *policy)
{
    g_autoptr(GPtrArray) pools = ledger_pools(ledger);
    struct shape node = {0};
    for (guint i = 0; i < pools->len; i++) {
        const struct pool_row *pool = &((struct pool *)pools->pdata[i])->row;
        if (*policy->pool && !g_str_equal(policy->pool, pool->name))
            continue;
        if (node.cores && node.cores != pool->cores)
            return (struct shape){0};
        node =
            (struct shape){pool->cores, 0, node.cores && node.gpus != pool->gpus ? 0 : pool->gpus};
    }
    return node;
}

/* However it is given, a share is kept as the cores that go with it. */
static bool read_share(struct call *call, const struct policy_args *given,
                       const struct policy *policy, struct number *cores)
{
    struct shape node = usual_node(call->ledger, policy);
    *cores = given->owns_cores;
    if (given->owns.given + given->owns_cores.given + given->owns_gpus.given > 1)
        return invalid(call->failure, "give only one of owns, owns_cores and owns_gpus");
    if (given->owns.given && node.cores == 0)
        return invalid(call->failure, "owns: the site's nodes are not all of one size; give "
                                      "owns_cores, or a pool");
    if (given->owns_gpus.given && node.gpus == 0)
        return invalid(call->failure, "owns_gpus: %s; give a pool that has GPUs",
                       *policy->pool ? "that one has none"
                                     : "the site's nodes don't all have the same");
    if (given->owns.given)
        *cores = GIVEN(given->owns.value * node.cores);
    if (given->owns_gpus.given)
        *cores = GIVEN(units_for(given->owns_gpus.value * node.cores, node.gpus));
    return true;
}

static bool read_quota(struct call *call, json_t *given, struct policy *policy)
{
    struct args quota = {0};
    if (!fields_read_all(quota_fields, given, &call->moment, &quota, call->failure))
        return false;
    apply_number(&policy->quota, true, quota.policy.core_hours);
    apply_number(&policy->gpu_quota, true, quota.policy.gpu_hours);
    policy->quota_window = quota.policy.window.value;
    return policy->quota != NEVER || policy->gpu_quota != NEVER ||
           invalid(call->failure, "core_hours is missing: give that, gpu_hours or both");
}

static bool check_window(struct call *call, const char *field, int64_t window)
{
    return window == NEVER || window <= LONGEST_WINDOW ||
           invalid(call->failure, "%s: %s is longer than the limit of %s", field,
                   duration_text(window).text, duration_text(LONGEST_WINDOW).text);
}

static bool check_qos(struct call *call, const char *field, const char *qos)
{
    return !strchr(qos, ' ') ||
           invalid(call->failure, "%s: %s has a blank in it", field, quote(qos).text);
}

static bool check_policy(struct call *call, const struct policy *policy)
{
    if (policy->each_user && (policy_owns(policy) || *policy->qos || *policy->normal_qos))
        return invalid(call->failure,
                       "each_user takes only limits: a share and a QoS are a project's");
    if (policy_owns(policy) && !*policy->project)
        return invalid(call->failure, "project is missing: defaults can't own a share");
    if (policy->window != NEVER && !policy_owns(policy))
        return invalid(call->failure, "window is that of a share: give owns or owns_cores too, or "
                                      "put a quota's window inside quota");
    if (policy_owns(policy) && policy->owns_cores > MAX_CORES)
        return invalid(call->failure,
                       "owns: that is %" PRId64 " cores, more than the limit of %" PRId64,
                       policy->owns_cores, MAX_CORES);
    if (*policy->qos && g_str_equal(policy->qos, policy->normal_qos))
        return invalid(call->failure, "qos and normal_qos are both %s", quote(policy->qos).text);
    return check_window(call, "window", policy->window) &&
           check_window(call, "quota: window", policy->quota_window) &&
           check_qos(call, "qos", policy->qos) && check_qos(call, "normal_qos", policy->normal_qos);
}

enum policy_setting {
    SETTING_OWNS,
    SETTING_OWNS_CORES,
    SETTING_WINDOW,
    SETTING_QOS,
    SETTING_NORMAL_QOS,
    SETTING_MAX_NODES,
    SETTING_MAX_DURATION,
    SETTING_RESERVATIONS_PER_YEAR,
    SETTING_QUOTA,
    SETTING_OWNS_GPUS,
    SETTING_MAX_GPUS,
    SETTINGS,
};

bool policy_read(struct call *call, const struct args *args, struct policy *policy)
{
    static const char *const names[SETTINGS + 1] = {
        "owns",       "owns_cores", "window",       "qos",
        "normal_qos", "max_nodes",  "max_duration", "reservations_per_year",
        "quota",      "owns_gpus",  "max_gpus"};
    const struct policy_args *given = &args->policy;
    bool unset[SETTINGS] = {0};
    policy->each_user = args->people.each_user.value;
    struct number owns = {0};
    if (!read_unset(call, given->unset, names, unset) || !read_share(call, given, policy, &owns))
        return false;
    if (unset[SETTING_QUOTA])
        policy->quota = policy->gpu_quota = policy->quota_window = NEVER;
    if (given->quota && !read_quota(call, given->quota, policy))
        return failed_in(call->failure, "quota");
    bool disowned = unset[SETTING_OWNS] || unset[SETTING_OWNS_CORES] || unset[SETTING_OWNS_GPUS];
    apply_number(&policy->owns_cores, disowned, owns);
    apply_number(&policy->window, unset[SETTING_WINDOW] || disowned, given->window);
    apply_name(policy->qos, unset[SETTING_QOS], args->qos);
    apply_name(policy->normal_qos, unset[SETTING_NORMAL_QOS], given->normal_qos);
    apply_number(&policy->max_nodes, unset[SETTING_MAX_NODES], given->max_nodes);
    apply_number(&policy->max_duration, unset[SETTING_MAX_DURATION], given->max_duration);
    apply_number(&policy->reservations_per_year, unset[SETTING_RESERVATIONS_PER_YEAR],
                 given->reservations_per_year);
    apply_number(&policy->max_gpus, unset[SETTING_MAX_GPUS], given->max_gpus);
    return check_policy(call, policy);
}

static void put_name(json_t *object, const char *key, const char *name)
{
    put_text(object, key, *name ? name : NULL);
}

void put_policy(json_t *object, const struct call *call, const struct policy *policy)
{
    struct shape node = policy_owns(policy) ? usual_node(call->ledger, policy) : (struct shape){0};
    put_name(object, "project", policy->project);
    put_name(object, "pool", policy->pool);
    if (policy->each_user)
        put_flag(object, "each_user", true);
    put_setting(object, "owns", node.cores ? policy->owns_cores : NEVER, node.cores);
    put_setting(object, "owns_gpus",
                node.gpus ? shape_share(node, RESOURCE_GPUS, policy->owns_cores) : NEVER, 1);
    put_setting(object, "owns_cores", policy->owns_cores, 1);
    put_setting(object, "window", policy->window, 1);
    put_name(object, "qos", policy->qos);
    put_name(object, "normal_qos", policy->normal_qos);
    put_setting(object, "max_nodes", policy->max_nodes, 1);
    put_setting(object, "max_gpus", policy->max_gpus, 1);
    put_setting(object, "max_duration", policy->max_duration, 1);
    put_setting(object, "reservations_per_year", policy->reservations_per_year, 1);
    put(object, "quota", json_null());
    if (policy->quota_window != NEVER) {
        json_t *quota = put_object(object, "quota");
        put_setting(quota, "core_hours", policy->quota, MILLION);
        put_setting(quota, "gpu_hours", policy->gpu_quota, MILLION);
        put_setting(quota, "window", policy->quota_window, 1);
    }
}

bool run_policy_set(struct call *call, const struct args *args, json_t *reply)
{
    if (args->pool && !call_pool(call, args->pool))
        return false;
    const struct policy *old =
        ledger_policy_for(call->ledger, args->project, args->pool, args->people.each_user.value);
    struct policy policy = old ? *old : policy_blank(args->project, args->pool);
    int64_t owned = shares_total(call->ledger);
    if (!policy_read(call, args, &policy) || !shares_check_qos(call, old, &policy))
        return false;
    record_policy(call->ledger, &policy, &call->cause);
    if (shares_total(call->ledger) > owned && !shares_admit(call, args->pool, reply))
        return false;
    put_policy(reply, call, &policy);
    return put_exceeding(reply, call, args->project, args->pool);
}

bool run_policy_list(struct call *call, const struct args *args, json_t *reply)
{
    if (args->pool && !call_pool(call, args->pool))
        return false;
    if (args->project && !call_may_act(call, args->project, KIND_LEASE))
        return false;
    g_autoptr(GHashTable) own = NULL;
    if (!call_visible_projects(call, &own))
        return false;
    g_autoptr(GPtrArray) policies = ledger_policies(call->ledger);
    json_t *list = put_list(reply, "policies");
    if (!call_spend(call, WORK_A_LOOKUP * (int64_t)policies->len))
        return false;
    for (guint i = 0; i < policies->len; i++) {
        const struct policy *policy = policies->pdata[i];
        if (own && *policy->project && !g_hash_table_contains(own, policy->project))
            continue;
        if ((!args->project || g_str_equal(args->project, policy->project)) &&
            (!args->pool || !*policy->pool || g_str_equal(args->pool, policy->pool)))
            put_policy(append_object(list), call, policy);
    }
    return true;
}

bool run_policy_remove(struct call *call, const struct args *args, json_t *reply)
{
    if (args->pool && !call_pool(call, args->pool))
        return false;
    const struct policy *policy =
        ledger_policy_for(call->ledger, args->project, args->pool, args->people.each_user.value);
    if (!policy)
        return failed(call->failure, FAILURE_NOT_FOUND, "there is no %s%s for %s",
                      args->project ? "policy of " : "default policy",
                      args->project ? quote(args->project).text : "",
                      args->pool ? args->pool : "the whole site");
    put_policy(reply, call, policy);
    record_policy_removal(call->ledger, policy, &call->cause);
    return put_exceeding(reply, call, args->project, args->pool);
}

void remove_pool_policies(struct call *call, const struct pool *pool)
{
    g_autoptr(GPtrArray) policies = ledger_policies(call->ledger);
    for (guint i = 0; i < policies->len; i++)
        if (g_str_equal(((struct policy *)policies->pdata[i])->pool, pool->row.name))
            record_policy_removal(call->ledger, policies->pdata[i], &call->cause);
}
