/* `report` and `shares`: how a project stands against its policies. */
#include "admit/limits/limits.h"
#include "api/handlers.h"
#include "api/policy/policies.h"
#include "api/policy/usage.h"
#include "api/render/reply.h"
#include "base/duration.h"
#include "base/instant.h"
#include "ledger/policies.h"
#include "policy/footprint.h"

/* How far back a report looks if the policy has no window. */
#define USUAL_WINDOW (30 * DAY)

/* A project's footprint under one policy, within a window on either side of now. */
struct policy_standing {
    enum measure measure;
    GArray *held, *leased;
    int64_t reserved_now, capacity;
};

struct footprint_sum {
    struct ledger *ledger;
    const struct policy *share; /* only the pools that this governs count; NULL for all */
    struct footprint *footprint;
    enum measure measure;
};

static bool is_counted(const struct footprint_sum *gathering, const char *pool)
{
    const struct policy *share = gathering->share;
    return !share || ledger_share(gathering->ledger, share->project, pool) == share;
}

static void add_interval(const struct meter_row *row, void *context)
{
    const struct footprint_sum *gathering = context;
    struct range run = meter_run(row, gathering->measure);
    if (budget_spend(ledger_budget(gathering->ledger), WORK_A_SPAN) &&
        is_counted(gathering, row->pool) && run.each != 0)
        g_array_append_val(
            footprint_runs(gathering->footprint, row->pool, row->holder, row->interval.leased),
            run);
}

static struct policy_standing standing_of(struct call *call, const char *project, const char *scope,
                                          const struct policy *share, int64_t window,
                                          enum measure measure)
{
    int64_t now = call->moment.now;
    g_autoptr(footprint_t) footprint = footprint_new();
    g_autoptr(GArray) reserved = ranges_new();
    g_autoptr(GPtrArray) pools = ledger_scope(call->ledger, scope);
    struct footprint_sum gathering = {call->ledger, share, footprint, measure};
    struct policy_standing standing = {.measure = measure};
    ledger_each_interval(call->ledger,
                         (struct meter_filter){project, scope, now - window, now, NULL},
                         add_interval, &gathering);
    for (guint i = 0; i < pools->len; i++) {
        struct pool *pool = pools->pdata[i];
        if (!is_counted(&gathering, pool->row.name))
            continue;
        standing.capacity += pool->calendar->capacity;
        g_autoptr(GPtrArray) promises = calendar_account(pool->calendar, project);
        for (guint j = 0; j < promises->len; j++) {
            const struct promise *promise = promises->pdata[j];
            bool leased = promise->terms.kind == KIND_LEASE;
            struct held held = ledger_held(pool, &promise->terms);
            held_append(held_in(held, measure), now, now + window, 1,
                        footprint_runs(footprint, pool->row.name, promise->holder->name, leased));
            if (!leased)
                held_append(held, now, now + 1, 1, reserved);
        }
    }
    standing.held = footprint_curve(footprint);
    standing.leased = footprint_leased(footprint);
    standing.reserved_now = ranges_total(reserved);
    return standing;
}

static void standing_clear(struct policy_standing *standing)
{
    g_array_unref(standing->held);
    g_array_unref(standing->leased);
}

typedef struct policy_standing standing_t;
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(standing_t, standing_clear)

/* The fullest of the windows that have `now` in them, or that end with it. */
static struct window fullest(const GArray *held, int64_t window, int64_t now)
{
    g_autoptr(GArray) nothing = ranges_new();
    struct overrun overrun = {.worst.start = now - window};
    windows_overrun((struct bound){window, 0}, nothing, held, now - 1, now + 1, &overrun);
    return overrun.worst;
}

/* limit - used - idle - promised = left, in core-hours by weight or in GPU-hours. The bound is in
 * core-seconds or GPU-seconds. */
static void put_budget(json_t *budget, const struct policy_standing *standing, struct bound bound,
                       int64_t now)
{
    int64_t hour = HOUR * measure_of_core(standing->measure);
    area limit = bound.limit * measure_of_core(standing->measure);
    area used = curve_area(standing->leased, now - bound.window, now);
    area charged = curve_area(standing->held, now - bound.window, now);
    struct window peak = fullest(standing->held, bound.window, now);
    put_text(budget, "unit", standing->measure == MEASURE_GPUS ? "gpu_hours" : "core_hours");
    put_number(budget, "window", bound.window);
    put_ratio(budget, "limit", limit, hour);
    put_ratio(budget, "used", used, hour);
    put_ratio(budget, "idle", charged - used, hour);
    put_ratio(budget, "promised", peak.after - charged, hour);
    put_ratio(budget, "left", MAX(0, limit - peak.after), hour);
    put_ratio(budget, "over", MAX(0, peak.after - limit), hour);
    put_time(budget, "fullest_at", peak.start + bound.window);
}

/* The same for a share at every instant, in the cores that go with what it holds the most of. */
static void put_cores_now(json_t *budget, struct call *call, const struct policy *share)
{
    int64_t now = call->moment.now;
    int64_t limit = share->owns_cores * WEIGHT_OF_A_CORE;
    int64_t used = 0;
    int64_t held = 0;
    FOR_EACH_RESOURCE (resource) {
        enum measure measure = measure_worth(resource);
        g_auto(standing_t) standing =
            standing_of(call, share->project, policy_scope(share), share, 1, measure);
        int64_t factor = WEIGHT_OF_A_CORE / measure_of_core(measure);
        used = MAX(used, factor * ranges_at(standing.leased, now));
        held = MAX(held, factor * ranges_at(standing.held, now));
    }
    put_text(budget, "unit", "cores");
    put_ratio(budget, "limit", limit, WEIGHT_OF_A_CORE);
    put_ratio(budget, "used", used, WEIGHT_OF_A_CORE);
    put_ratio(budget, "idle", held - used, WEIGHT_OF_A_CORE);
    put_number(budget, "promised", 0);
    put_ratio(budget, "left", MAX(0, limit - held), WEIGHT_OF_A_CORE);
    put_ratio(budget, "over", MAX(0, held - limit), WEIGHT_OF_A_CORE);
}

/* One in GPU-hours has a member of its own only beside one in core-hours. */
static void put_quotas(json_t *entry, struct call *call, const char *project,
                       const struct policy *policy)
{
    json_t *budget = json_object_get(entry, "quota");
    for (enum rule rule = RULE_QUOTA; rule <= RULE_GPU_QUOTA; rule++) {
        if (policy_limit(policy, rule) == NEVER)
            continue;
        g_auto(standing_t) all =
            standing_of(call, project, policy_scope(policy), NULL, policy->quota_window,
                        rule == RULE_QUOTA ? MEASURE_WEIGHT : MEASURE_GPUS);
        put_budget(budget ? g_steal_pointer(&budget) : put_object(entry, "gpu_quota"), &all,
                   (struct bound){policy->quota_window, area_of_hours(policy_limit(policy, rule))},
                   call->moment.now);
    }
}

static void put_steps(json_t *entry, const struct policy_standing *standing, int64_t start,
                      int64_t end)
{
    json_t *steps = put_list(entry, "steps");
    for (guint next_held = 0, next_leased = 0; start < end;) {
        struct range held = ranges_next(standing->held, &next_held, start);
        struct range leased = ranges_next(standing->leased, &next_leased, start);
        json_t *step = append_object(steps);
        put_time(step, "start", start);
        put_number(step, "used", leased.each);
        put_number(step, "idle", held.each - leased.each);
        start = MIN(held.stop, leased.stop);
    }
}

static void put_yearly(json_t *entry, struct call *call, const char *project,
                       const struct policy *policy)
{
    int64_t now = call->moment.now;
    int64_t used = starts_in_year(call->ledger, project, policy_scope(policy), now);
    json_t *yearly = put_object(entry, "reservations");
    put_number(yearly, "year", g_ascii_strtoll(instant_utc(now).text, NULL, 10));
    put_number(yearly, "limit", policy->reservations_per_year);
    put_number(yearly, "used", used);
    put_number(yearly, "left", MAX(0, policy->reservations_per_year - used));
}

static int64_t window_shown(const struct policy *policy)
{
    if (policy->window != NEVER)
        return policy->window;
    return policy->quota_window != NEVER ? policy->quota_window : USUAL_WINDOW;
}

static bool put_entry(json_t *entry, struct call *call, const char *project,
                      const struct policy *policy)
{
    int64_t now = call->moment.now;
    int64_t window = window_shown(policy);
    const char *scope = policy_scope(policy);
    g_auto(standing_t) standing = standing_of(
        call, project, scope, policy_owns(policy) ? policy : NULL, window, MEASURE_CORES);
    put_policy(entry, call, policy);
    if (policy->window != NEVER) {
        g_auto(standing_t) weighed =
            standing_of(call, project, scope, policy, window, MEASURE_WEIGHT);
        put_budget(put_object(entry, "share"), &weighed,
                   (struct bound){window, (area)policy->owns_cores * window}, now);
    } else if (policy_owns(policy)) {
        put_cores_now(put_object(entry, "share"), call, policy);
    }
    put_quotas(entry, call, project, policy);
    if (policy->reservations_per_year != NEVER)
        put_yearly(entry, call, project, policy);
    int64_t start = MAX(0, now - window);
    put_time(entry, "start", start);
    put_time(entry, "end", now);
    put_steps(entry, &standing, start, now);
    return put_project_usage(put_object(entry, "usage"), call,
                             (struct meter_filter){project, scope, start, now, NULL});
}

/* The set of the policies that bind the project, or each of its users, in any of the pools. */
static GHashTable *policies_binding(const struct call *call, const char *project,
                                    const GPtrArray *pools)
{
    GHashTable *binding = g_hash_table_new(NULL, NULL);
    for (guint i = 0; i < pools->len; i++) {
        const char *pool = ((struct pool *)pools->pdata[i])->row.name;
        struct binding_policies in_pool = ledger_binding_policies(call->ledger, project, pool);
        for (int j = 0; j < BINDING_POLICIES; j++)
            g_hash_table_add(binding, (void *)in_pool.each[j]);
    }
    return binding;
}

static bool has_own_policy(const struct call *call, const char *project, const char *pool)
{
    return ledger_policy(call->ledger, project, pool) ||
           ledger_policy_for(call->ledger, project, pool, true);
}

static bool is_known(struct call *call, const char *project, const GPtrArray *pools)
{
    const struct roster *roster = ledger_roster(call->ledger, project, call->failure);
    bool known = !roster || !roster_is_empty(roster) || has_own_policy(call, project, NULL);
    for (guint i = 0; i < pools->len && !known; i++) {
        struct pool *pool = pools->pdata[i];
        g_autoptr(GPtrArray) promises = calendar_account(pool->calendar, project);
        known = promises->len > 0 || has_own_policy(call, project, pool->row.name);
    }
    return known;
}

bool run_report(struct call *call, const struct args *args, json_t *reply)
{
    g_autoptr(GPtrArray) pools = call_pools(call, args->pool);
    if (!pools || !call_may_act(call, args->project, KIND_LEASE))
        return false;
    put_text(reply, "project", args->project);
    put_time(reply, "now", call->moment.now);
    json_t *entries = put_list(reply, "policies");
    json_t *of_users = put_list(reply, "user_policies");
    g_autoptr(GPtrArray) policies = ledger_policies(call->ledger);
    g_autoptr(GHashTable) binding = policies_binding(call, args->project, pools);
    if (!call_spend(call, WORK_A_LOOKUP * (int64_t)policies->len))
        return false;
    for (guint i = 0; i < policies->len; i++) {
        const struct policy *policy = policies->pdata[i];
        if (!g_hash_table_contains(binding, policy))
            continue;
        if (policy->each_user)
            put_policy(append_object(of_users), call, policy);
        else if (!put_entry(append_object(entries), call, args->project, policy))
            return false;
    }
    if (!is_known(call, args->project, pools))
        reply_warn(reply, short_text_of("%s has no policy of its own, no members and no unfinished "
                                        "promise; check how it is spelt",
                                        quote(args->project).text)
                              .text);
    struct policy none = policy_blank(args->project, args->pool);
    return json_array_size(entries) > 0 ||
           put_entry(put_object(reply, "recent"), call, args->project, &none);
}

static void put_share(json_t *item, struct call *call, const struct policy *share)
{
    int64_t now = call->moment.now;
    bool averaged = share->window != NEVER;
    g_auto(standing_t) standing = standing_of(call, share->project, policy_scope(share), share,
                                              averaged ? share->window : 1, MEASURE_WEIGHT);
    area left = averaged ? (area)share->owns_cores * share->window -
                               fullest(standing.held, share->window, now).after / WEIGHT_OF_A_CORE
                         : 0;
    int64_t at_priority = averaged ? (left > 0 ? standing.capacity : 0) : share->owns_cores;
    put_policy(item, call, share);
    put_number(item, "reserved_cores", standing.reserved_now);
    put_number(item, "priority_cores", MAX(0, at_priority - standing.reserved_now));
    if (averaged)
        put_ratio(item, "core_hours_left", MAX(0, left), HOUR);
    else
        put(item, "core_hours_left", json_null());
}

/* A share of the whole site is divided among the followed clusters, by their cores. */
static bool scale_to_cluster(json_t *item, struct call *call, const struct policy *share,
                             const char *cluster)
{
    g_autoptr(GPtrArray) pools = ledger_scope(call->ledger, policy_scope(share));
    int64_t here = 0, followed = 0, reserved = 0;
    for (guint i = 0; i < pools->len; i++) {
        const struct pool_row *row = &((struct pool *)pools->pdata[i])->row;
        if (!*row->cluster || ledger_share(call->ledger, share->project, row->name) != share)
            continue;
        followed += row->nodes * row->cores;
        if (!g_str_equal(row->cluster, cluster))
            continue;
        g_auto(standing_t) standing =
            standing_of(call, share->project, row->name, share, 1, MEASURE_CORES);
        here += row->nodes * row->cores;
        reserved += standing.reserved_now;
    }
    if (here == 0 || here == followed)
        return here > 0;
    put_number(item, "reserved_cores", reserved);
    put_number(item, "priority_cores",
               (int64_t)((area)number_of(item, "priority_cores") * here / followed));
    double hours = json_number_value(json_object_get(item, "core_hours_left"));
    if (hours > 0)
        put_ratio(item, "core_hours_left", (area)(hours * HOUR) * here / followed, HOUR);
    return true;
}

bool run_shares(struct call *call, const struct args *args, json_t *reply)
{
    g_autoptr(GPtrArray) policies = ledger_policies(call->ledger);
    json_t *shares = put_list(reply, "shares");
    for (guint i = 0; i < policies->len; i++) {
        if (!policy_owns(policies->pdata[i]))
            continue;
        g_autoptr(json_t) item = json_object();
        put_share(item, call, policies->pdata[i]);
        if (!args->follow.cluster ||
            scale_to_cluster(item, call, policies->pdata[i], args->follow.cluster))
            json_array_append(shares, item);
    }
    return true;
}
