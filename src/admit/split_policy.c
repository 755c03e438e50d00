#include "admit/split_policy.h"

#include "ledger/changes.h"
#include "ledger/meter.h"
#include "ledger/policies.h"

static void drop_share(struct policy *policy)
{
    policy->owns_cores = policy->window = NEVER;
    *policy->qos = *policy->normal_qos = '\0';
}

/* The most cores that the project has reserved at once by promises newer than that serial. */
static int64_t peak_reserved(const struct pool *pool, const char *project, int64_t after_serial)
{
    g_autoptr(GPtrArray) promises = calendar_account(pool->calendar, project);
    g_autoptr(GArray) curve = ranges_new();
    for (guint i = 0; i < promises->len; i++) {
        const struct terms *terms = &((const struct promise *)promises->pdata[i])->terms;
        if (terms_reserve(terms) && terms->serial > after_serial)
            held_append(ledger_held(pool, terms), pool->calendar->now, NEVER, 1, curve);
    }
    ranges_tidy(curve);
    int64_t peak = 0;
    FOR_EACH (const struct range, run, curve)
        peak = MAX(peak, run->each);
    return peak;
}

/* In proportion to the nodes, or as near to that as covers the owner's reservations on both sides.
 */
static int64_t share_leaving(const struct split *split, const struct policy *share)
{
    int64_t owned = share->owns_cores;
    int64_t nodes = ranges_total(split->leaving);
    int64_t even = (int64_t)((area)owned * nodes / (nodes + split->from->row.nodes));
    int64_t least = MIN(owned, peak_reserved(split->into, share->project, split->last_serial));
    int64_t most = MAX(0, owned - peak_reserved(split->from, share->project, 0));
    return CLAMP(even, MIN(least, most), MAX(least, most));
}

/* A policy has one window for its quotas, so those over another can't be added. */
static void tighten(struct policy *policy, const struct policy *by)
{
    policy->max_nodes = MIN(policy->max_nodes, by->max_nodes);
    policy->max_gpus = MIN(policy->max_gpus, by->max_gpus);
    policy->max_duration = MIN(policy->max_duration, by->max_duration);
    policy->reservations_per_year = MIN(policy->reservations_per_year, by->reservations_per_year);
    if (policy->quota == NEVER && policy->gpu_quota == NEVER)
        policy->quota_window = by->quota_window;
    if (policy->quota_window == by->quota_window) {
        policy->quota = MIN(policy->quota, by->quota);
        policy->gpu_quota = MIN(policy->gpu_quota, by->gpu_quota);
    }
}

/* A first policy for the owner in the other pool. It will take the place of the defaults there, the
 * site's too, so it has their limits. */
static struct policy first_policy(const struct split *split, struct policy policy)
{
    struct policies_in_force in_force =
        ledger_policies_in_force(split->call->ledger, policy.project, split->into->row.name);
    drop_share(&policy);
    policy.max_nodes = policy.max_gpus = policy.max_duration = NEVER;
    policy.reservations_per_year = policy.quota = policy.gpu_quota = policy.quota_window = NEVER;
    if (in_force.pool)
        tighten(&policy, in_force.pool);
    if (in_force.site && !*in_force.site->project)
        tighten(&policy, in_force.site);
    return policy;
}

static void divide_share(const struct split *split, struct policy kept)
{
    struct call *call = split->call;
    const struct policy *there = ledger_policy(call->ledger, kept.project, split->into->row.name);
    int64_t leaving = share_leaving(split, &kept);
    if (leaving == 0)
        return;
    struct policy moved = there ? *there : first_policy(split, kept);
    g_strlcpy(moved.pool, split->into->row.name, sizeof moved.pool);
    if (there && policy_owns(there)) {
        moved.owns_cores = MIN(there->owns_cores + leaving, MAX_CORES);
    } else {
        moved.owns_cores = leaving;
        moved.window = kept.window;
    }
    if (!*moved.qos) {
        g_strlcpy(moved.qos, kept.qos, sizeof moved.qos);
        g_strlcpy(moved.normal_qos, kept.normal_qos, sizeof moved.normal_qos);
    }
    kept.owns_cores -= leaving;
    if (kept.owns_cores == 0)
        drop_share(&kept);
    record_policy(call->ledger, &moved, &call->cause);
    record_policy(call->ledger, &kept, &call->cause);
}

/* A change of policy replaces the ledger's copy, so they are copied first. */
void split_divide_shares(const struct split *split)
{
    g_autoptr(GPtrArray) policies = ledger_policies(split->call->ledger);
    g_autoptr(GArray) shares = g_array_new(FALSE, FALSE, sizeof(struct policy));
    for (guint i = 0; i < policies->len; i++) {
        const struct policy *policy = policies->pdata[i];
        if (policy_owns(policy) && g_str_equal(policy->pool, split->from->row.name))
            g_array_append_vals(shares, policy, 1);
    }
    FOR_EACH (const struct policy, share, shares)
        divide_share(split, *share);
}

void split_copy_limits(const struct split *split)
{
    struct ledger *ledger = split->call->ledger;
    g_autoptr(GPtrArray) policies = ledger_policies(ledger);
    for (guint i = 0; i < policies->len; i++) {
        struct policy policy = *(const struct policy *)policies->pdata[i];
        if (!g_str_equal(policy.pool, split->from->row.name))
            continue;
        g_strlcpy(policy.pool, split->into->row.name, sizeof policy.pool);
        drop_share(&policy);
        record_policy(ledger, &policy, &split->call->cause);
    }
}
