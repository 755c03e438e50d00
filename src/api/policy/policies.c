/* Setting, listing and removing policies. */
#include "api/policy/policies.h"

#include <inttypes.h>
#include <string.h>

#include "api/handlers.h"
#include "api/render/reply.h"
#include "base/duration.h"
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

bool pool_rules_read(struct call *call, const struct args *args, struct pool_rules *rules)
{
    static const char *const names[] = {"approval_above", "idle_after", NULL};
    const struct policy_args *given = &args->policy;
    bool unset[G_N_ELEMENTS(names)] = {0};
    int64_t idle_after = rules->idle_after;
    if (!read_unset(call, given->unset, names, unset))
        return false;
    apply_number(&rules->public_share, false, given->public_share);
    apply_number(&rules->rate, false, given->rate);
    apply_number(&rules->approval_above, unset[0], given->approval_above);
    apply_number(&rules->idle_after, unset[1], given->idle_after);
    if (rules->idle_after != idle_after)
        rules->idle_since = call->moment.now;
    return true;
}

void put_pool_rules(json_t *object, const struct pool_rules *rules)
{
    put_setting(object, "public_share", rules->public_share, MILLION);
    put_setting(object, "approval_above", rules->approval_above, MILLION);
    put_setting(object, "idle_after", rules->idle_after, 1);
    put_setting(object, "rate", rules->rate, MILLION);
}

/* The cores of a node in the policy's pool, or of every node in the site; or else 0. */
static int64_t node_cores(const struct ledger *ledger, const struct policy *policy)
{
    g_autoptr(GPtrArray) pools = ledger_pools(ledger);
    int64_t cores = 0;
    for (guint i = 0; i < pools->len; i++) {
        const struct pool_row *pool = &((struct pool *)pools->pdata[i])->row;
        if (*policy->pool && !g_str_equal(policy->pool, pool->name))
            continue;
        if (cores && cores != pool->cores)
            return 0;
        cores = pool->cores;
    }
    return cores;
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

enum setting {
    SETTING_OWNS,
    SETTING_OWNS_CORES,
    SETTING_WINDOW,
    SETTING_QOS,
    SETTING_NORMAL_QOS,
    SETTING_MAX_NODES,
    SETTING_MAX_DURATION,
    SETTING_RESERVATIONS_PER_YEAR,
    SETTING_QUOTA,
    SETTINGS,
};

bool policy_read(struct call *call, const struct args *args, struct policy *policy)
{
    static const char *const names[SETTINGS + 1] = {
        "owns",       "owns_cores", "window",       "qos",
        "normal_qos", "max_nodes",  "max_duration", "reservations_per_year",
        "quota"};
    const struct policy_args *given = &args->policy;
    bool unset[SETTINGS] = {0};
    struct args quota = {0};
    struct number owns = given->owns.given ? given->owns : given->owns_cores;
    if (given->quota &&
        !fields_read_all(quota_fields, given->quota, &call->moment, &quota, call->failure))
        return failed_in(call->failure, "quota");
    if (!read_unset(call, given->unset, names, unset))
        return false;
    if (given->owns.given && given->owns_cores.given)
        return invalid(call->failure, "owns and owns_cores are both given; give one");
    owns.value *= given->owns.given ? node_cores(call->ledger, policy) : 1;
    if (owns.given && owns.value == 0)
        return invalid(call->failure, "owns: the site's nodes are not all of one size; give "
                                      "owns_cores, or a pool");
    bool disowned = unset[SETTING_OWNS] || unset[SETTING_OWNS_CORES];
    apply_number(&policy->owns_cores, disowned, owns);
    apply_number(&policy->window, unset[SETTING_WINDOW] || disowned, given->window);
    apply_name(policy->qos, unset[SETTING_QOS], args->qos);
    apply_name(policy->normal_qos, unset[SETTING_NORMAL_QOS], given->normal_qos);
    apply_number(&policy->max_nodes, unset[SETTING_MAX_NODES], given->max_nodes);
    apply_number(&policy->max_duration, unset[SETTING_MAX_DURATION], given->max_duration);
    apply_number(&policy->reservations_per_year, unset[SETTING_RESERVATIONS_PER_YEAR],
                 given->reservations_per_year);
    apply_number(&policy->quota, unset[SETTING_QUOTA], quota.policy.core_hours);
    apply_number(&policy->quota_window, unset[SETTING_QUOTA], quota.policy.window);
    return check_policy(call, policy);
}

static void put_name(json_t *object, const char *key, const char *name)
{
    put_text(object, key, *name ? name : NULL);
}

void put_policy(json_t *object, const struct call *call, const struct policy *policy)
{
    int64_t cores = policy_owns(policy) ? node_cores(call->ledger, policy) : 0;
    put_name(object, "project", policy->project);
    put_name(object, "pool", policy->pool);
    put_setting(object, "owns", cores ? policy->owns_cores : NEVER, cores);
    put_setting(object, "owns_cores", policy->owns_cores, 1);
    put_setting(object, "window", policy->window, 1);
    put_name(object, "qos", policy->qos);
    put_name(object, "normal_qos", policy->normal_qos);
    put_setting(object, "max_nodes", policy->max_nodes, 1);
    put_setting(object, "max_duration", policy->max_duration, 1);
    put_setting(object, "reservations_per_year", policy->reservations_per_year, 1);
    put(object, "quota", json_null());
    if (policy->quota != NEVER) {
        json_t *quota = put_object(object, "quota");
        put_setting(quota, "core_hours", policy->quota, MILLION);
        put_setting(quota, "window", policy->quota_window, 1);
    }
}

bool run_policy_set(struct call *call, const struct args *args, json_t *reply)
{
    if (args->pool && !call_pool(call, args->pool))
        return false;
    const struct policy *old = ledger_policy(call->ledger, args->project, args->pool);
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
    g_autoptr(GHashTable) own = call->role == ROLE_MEMBER ? call_projects(call) : NULL;
    if (call->role == ROLE_MEMBER && !own)
        return false;
    g_autoptr(GPtrArray) policies = ledger_policies(call->ledger);
    json_t *list = put_list(reply, "policies");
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
    const struct policy *policy = ledger_policy(call->ledger, args->project, args->pool);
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
