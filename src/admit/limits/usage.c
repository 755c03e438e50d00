#include "admit/limits/usage.h"

#include "base/instant.h"
#include "ledger/cache.h"
#include "ledger/policies.h"
#include "place/series.h"

/* A node of any shape, in the parts that a limit across the site counts. */
#define WHOLE_NODE (INT64_C(1) << 32)

int64_t limit_weight(const struct limit *limit, const struct pool *pool)
{
    if (limit->rule != RULE_MAX_NODES || limit->pool)
        return 1;
    int64_t a_node = measure_slot(limit->measure, pool_node(&pool->row), (struct shape){0});
    return a_node > 0 ? WHOLE_NODE / a_node : 0;
}

int64_t limit_unit(const struct ledger *ledger, const struct limit *limit)
{
    if (limit->rule != RULE_MAX_NODES)
        return measure_of_core(limit->measure);
    return limit->pool
               ? measure_slot(limit->measure, pool_node(&ledger_pool(ledger, limit->pool)->row),
                              (struct shape){0})
               : WHOLE_NODE;
}

int64_t limits_horizon(const struct ledger *ledger)
{
    return instant_horizon(ledger->now) + SERIES_LEAST_MARGIN;
}

const char *usage_change_holder(const struct usage_change *change)
{
    return terms_holder(change->terms ? change->terms : change->was, change->project);
}

const char *usage_change_account(const struct usage_change *change)
{
    return terms_account(change->terms ? change->terms : change->was, change->project);
}

bool limit_counts(const struct ledger *ledger, const struct limit *limit, const struct pool *pool,
                  const char *account, const struct terms *terms)
{
    if (!terms || !(limit->pool ? g_str_equal(limit->pool, pool->row.name)
                                : ledger_in_site(ledger, pool->row.name)))
        return false;
    if (limit->rule == RULE_PUBLIC_SHARE)
        return terms_booked(terms) && ledger_share(ledger, account, limit->pool);
    return g_str_equal(account, limit->account) &&
           (!limit_user(limit) || g_strcmp0(terms->user, limit->user) == 0);
}

static void limit_usage_add(const struct limit_usage *usage, const struct pool *pool,
                            const char *project, const struct terms *terms, int64_t sign)
{
    if (!terms || terms->start >= usage->end ||
        (terms->end <= usage->start && terms->end > usage->ledger->now) ||
        !limit_counts(usage->ledger, usage->limit, pool, terms_account(terms, project), terms))
        return;
    GArray *runs = footprint_runs(usage->footprint, pool->row.name, terms_holder(terms, project),
                                  terms->kind == KIND_LEASE);
    guint before = runs->len;
    held_append(held_in(ledger_held(pool, terms), usage->limit->measure), usage->start, usage->end,
                sign * limit_weight(usage->limit, pool), runs);
    /* Most of the work is in adding them up afterwards. */
    if (!budget_spend(ledger_budget(usage->ledger), WORK_A_SPAN * (int64_t)(runs->len - before)))
        g_array_set_size(runs, 0);
}

static GPtrArray *candidates_in(const struct limit_usage *usage, struct pool *pool)
{
    if (usage->limit->rule != RULE_PUBLIC_SHARE)
        return calendar_account(pool->calendar, usage->limit->account);
    GPtrArray *during = g_ptr_array_new();
    time_index_during(&pool->calendar->time_index, usage->start, usage->end, during);
    return during;
}

struct limit_usage limit_usage_of(struct ledger *ledger, const struct limit *limit, int64_t start,
                                  int64_t end)
{
    int64_t margin = limit->bound.window - 1;
    g_autoptr(GPtrArray) pools = ledger_scope_of(ledger, limit->account, limit->pool);
    struct limit_usage usage = {
        ledger,
        limit,
        MAX(start - margin, ledger->now),
        instant_after(margin, end),
        footprint_new(),
        limit_user(limit)
            ? ledger_past_of_user(ledger,
                                  (struct meter_filter){limit->account, limit->pool, start - margin,
                                                        NEVER, limit->user},
                                  limit->measure)
            : ledger_past(ledger, limit->account, limit->pool, limit->measure, start - margin)};
    for (guint i = 0; i < pools->len; i++) {
        g_autoptr(GPtrArray) promises = candidates_in(&usage, pools->pdata[i]);
        for (guint j = 0; j < promises->len; j++) {
            const struct promise *promise = promises->pdata[j];
            limit_usage_add(&usage, pools->pdata[i], promise->project, &promise->terms, 1);
        }
    }
    return usage;
}

GArray *limit_usage_curve(const struct limit_usage *usage)
{
    return g_array_prepend_vals(footprint_curve(usage->footprint), usage->past->data,
                                usage->past->len);
}

GArray *limit_usage_amended(struct limit_usage *usage, struct changes changes, bool left_out)
{
    for (const struct usage_change *change = changes.first; change != changes.stop; change++) {
        limit_usage_add(usage, change->pool, change->project, change->was, -1);
        limit_usage_add(usage, change->pool, change->project, left_out ? NULL : change->terms, 1);
    }
    GArray *curve = limit_usage_curve(usage);
    footprint_free(usage->footprint);
    g_array_unref(usage->past);
    return curve;
}

GArray *limit_usage_of_others(struct ledger *ledger, const struct limit *limit,
                              const struct usage_change *list, size_t count, int64_t start,
                              int64_t end)
{
    struct limit_usage usage = limit_usage_of(ledger, limit, start, end);
    return limit_usage_amended(&usage, (struct changes){list, count ? list + count : list}, true);
}

static void add_limit(GArray *limits, const struct limit *limit)
{
    FOR_EACH (const struct limit, other, limits)
        if (other->rule == limit->rule && other->measure == limit->measure &&
            other->policy == limit->policy && other->pool == limit->pool &&
            g_str_equal(other->account, limit->account) && g_str_equal(other->user, limit->user))
            return;
    g_array_append_vals(limits, limit, 1);
}

/* Whether a limit at every instant must be tested for this resource, or the cores tell enough. */
static bool needs_own_limit(const struct usage_change *change, const char *scope,
                            enum resource resource)
{
    const struct calendar *calendar = change->pool->calendar;
    return resource == RESOURCE_CORES ||
           (shape_amount(calendar->node, resource) > 0 &&
            (!scope || calendar_has(calendar, GROUP_PARTIAL) || terms_partial(change->terms) ||
             terms_contract(change->terms)));
}

static void add_policy_limit(const struct ledger *ledger, struct limit limit, enum measure measure,
                             GArray *limits)
{
    int64_t most = policy_limit(limit.policy, limit.rule);
    limit.measure = measure;
    limit.bound = rule_is_quota(limit.rule)
                      ? (struct bound){limit.policy->quota_window, area_of_hours(most)}
                      : (struct bound){1, most};
    limit.bound.limit *= limit_unit(ledger, &limit);
    add_limit(limits, &limit);
}

void limits_add(const struct ledger *ledger, const struct usage_change *change, enum rule rule,
                GArray *limits)
{
    const struct pool_row *pool = &change->pool->row;
    const char *account = usage_change_account(change);
    struct binding_policies binding = ledger_binding_policies(ledger, account, pool->name);
    if (!change->terms || change->terms->kind == KIND_OUTAGE)
        return;
    for (int i = 0; i < BINDING_POLICIES; i++) {
        const struct policy *policy = binding.each[i];
        if (!policy || policy_limit(policy, rule) == NEVER ||
            (policy->each_user && !change->terms->user))
            continue;
        struct limit limit = {.rule = rule, .policy = policy, .pool = policy_scope(policy)};
        g_strlcpy(limit.account, account, sizeof limit.account);
        g_strlcpy(limit.user, policy->each_user ? change->terms->user : "", sizeof limit.user);
        if (rule == RULE_MAX_NODES) {
            FOR_EACH_RESOURCE (resource)
                if (needs_own_limit(change, limit.pool, resource))
                    add_policy_limit(ledger, limit, (enum measure)resource, limits);
        } else {
            bool of_gpus = rule == RULE_MAX_GPUS || rule == RULE_GPU_QUOTA;
            add_policy_limit(ledger, limit,
                             of_gpus              ? MEASURE_GPUS
                             : rule == RULE_QUOTA ? MEASURE_WEIGHT
                                                  : MEASURE_CORES,
                             limits);
        }
    }
    if (rule != RULE_PUBLIC_SHARE || pool->rules.public_share == 0 ||
        !terms_booked(change->terms) || !ledger_share(ledger, account, pool->name))
        return;
    FOR_EACH_RESOURCE (resource) {
        int64_t ownable = ownable_cores(change->pool->calendar->counters[resource].capacity,
                                        pool->rules.public_share);
        if (needs_own_limit(change, pool->name, resource))
            add_limit(limits, &(struct limit){.rule = rule,
                                              .measure = (enum measure)resource,
                                              .pool = pool->name,
                                              .bound = {1, ownable}});
    }
}
