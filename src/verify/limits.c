/* What each policy bounds, added up over the promises that it binds. */
#include "verify/limits.h"

#include "base/instant.h"
#include "base/sorted.h"

/* A node of any shape, in parts. */
#define A_NODE (INT64_C(1) << 32)

enum scale {
    SCALE_NODES,  /* each resource, in parts of a node */
    SCALE_WORTH,  /* each resource, as the weight of as many cores */
    SCALE_WEIGHT, /* the largest of those */
    SCALE_GPUS,
};

/* No stretch of `window` seconds may have more than `most` of the scale, times seconds. */
struct most_held {
    const char *name;
    enum scale scale;
    int64_t window;
    area most;
};

static area scaled(enum scale scale, struct shape node, struct shape slot, enum resource resource)
{
    int64_t amount = shape_amount(slot, resource);
    if (scale == SCALE_GPUS)
        return resource == RESOURCE_GPUS ? amount : 0;
    if (shape_amount(node, resource) == 0)
        return 0;
    return scale == SCALE_NODES
               ? (area)amount * (A_NODE / shape_amount(node, resource))
               : (area)amount * node.cores * WEIGHT_OF_A_CORE / shape_amount(node, resource);
}

static GArray *loads_of(const struct bound_group *group, enum scale scale)
{
    GArray *loads = g_array_new(FALSE, FALSE, sizeof(struct held_amount));
    FOR_EACH (const struct bound_promise, bound, group->promises) {
        const struct promise_row *row = &bound->entry->row;
        FOR_EACH (const struct held_span, hold, bound->entry->holds) {
            struct held_amount load = {MAX(hold->start, group->start), MIN(hold->end, group->end),
                                       use_of(&row->terms), bound->holder, .row = row};
            FOR_EACH_RESOURCE (resource) {
                area *amount = &load.amounts[scale == SCALE_WEIGHT ? 0 : resource];
                *amount = MAX(*amount, hold->slots * scaled(scale, pool_node(bound->pool),
                                                            hold->slot, resource));
            }
            g_array_append_val(loads, load);
        }
    }
    return loads;
}

/* What is held from `start` on, and its sum over the time before. */
struct running_sum {
    int64_t start;
    area held[RESOURCE_TYPES], before[RESOURCE_TYPES];
};

static area sum_until(const GArray *sums, int64_t time, enum resource resource)
{
    const struct running_sum *sum = &g_array_index(
        sums, struct running_sum, FIRST_ABOVE(struct running_sum, start, sums, time) - 1);
    return sum->before[resource] + sum->held[resource] * (time - sum->start);
}

static void add_total(const struct held_total *total, void *context)
{
    GArray *sums = context;
    struct running_sum sum = {.start = total->start};
    FOR_EACH_RESOURCE (resource) {
        sum.held[resource] = total->held[resource];
        sum.before[resource] = sums->len ? sum_until(sums, total->start, resource) : 0;
    }
    g_array_append_val(sums, sum);
}

/* The start of a window that is over, or NEVER. The fullest one starts or ends at a step. */
static int64_t window_over(const struct bound_group *group, const GArray *sums,
                           struct most_held ceiling, enum resource resource)
{
    FOR_EACH (const struct running_sum, sum, sums) {
        const int64_t starts[] = {MAX(group->start, sum->start - ceiling.window), sum->start};
        for (size_t i = 0; i < G_N_ELEMENTS(starts); i++)
            if (sum_until(sums, starts[i] + ceiling.window, resource) -
                    sum_until(sums, starts[i], resource) >
                ceiling.most)
                return starts[i];
    }
    return NEVER;
}

static struct short_text whose(const struct bound_group *group)
{
    return short_text_of("%s%s%s", group->user ? group->user : "", group->user ? " in " : "",
                         group->account ? group->account : "the owners");
}

static void check_ceiling(struct findings *findings, const struct bound_group *group,
                          struct most_held ceiling)
{
    g_autoptr(GArray) loads = loads_of(group, ceiling.scale);
    g_autoptr(GArray) sums = g_array_new(FALSE, FALSE, sizeof(struct running_sum));
    loads_sweep(loads, group->start, add_total, sums);
    FOR_EACH_RESOURCE (resource) {
        int64_t at = window_over(group, sums, ceiling, resource);
        if (at == NEVER)
            continue;
        bool tiered = group->bond == BOND_SHARE;
        findings_add(
            findings, tiered ? TOPIC_TIERS : TOPIC_LIMITS, (struct subject){group->pool, NULL},
            "%s %s the %spromises of %s have more %s than %s allows, and the log has no "
            "cause for that",
            ceiling.window > 1 ? "in the window from" : "on", findings_when(findings, at).text,
            tiered ? "priority " : "", whose(group).text, resource_words[resource], ceiling.name);
        return;
    }
}

/* The sum over a window of a limit in millionths of an hour, rounded up. */
static area seconds_of(int64_t millionths)
{
    return (millionths * CORE_HOUR + 999999) / 1000000;
}

static void check_amounts(struct findings *findings, const struct bound_group *group)
{
    const struct policy *policy = group->policy;
    const struct {
        int64_t setting;
        struct most_held ceiling;
    } limits[] = {
        {policy->max_nodes, {"max_nodes", SCALE_NODES, 1, (area)policy->max_nodes * A_NODE}},
        {policy->max_gpus, {"max_gpus", SCALE_GPUS, 1, policy->max_gpus}},
        {policy->quota,
         {"the quota", SCALE_WEIGHT, policy->quota_window,
          seconds_of(policy->quota) * WEIGHT_OF_A_CORE}},
        {policy->gpu_quota,
         {"the quota", SCALE_GPUS, policy->quota_window, seconds_of(policy->gpu_quota)}},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(limits); i++)
        if (limits[i].setting != NEVER && limits[i].ceiling.window <= MAX_TIME)
            check_ceiling(findings, group, limits[i].ceiling);
}

/* Each promise is judged by itself, so only its own excuse counts. */
static void check_durations(const struct history *history, const struct bound_group *group)
{
    FOR_EACH (const struct bound_promise, bound, group->promises) {
        const struct promise_row *row = &bound->entry->row;
        bool once = terms_details(&row->terms)->when.timing == TIMING_ONCE;
        int64_t longest = 0;
        FOR_EACH (const struct held_span, hold, bound->entry->holds)
            if (hold->start < group->end)
                longest = MAX(longest, hold->end - (once ? row->terms.start : hold->start));
        if (longest > group->policy->max_duration && !history_excuses(history, row))
            findings_add_about(history->findings, TOPIC_LIMITS, row,
                               "it is longer than max_duration allows, and the log has no cause "
                               "for that");
    }
}

/* One name in several pools is one reservation. */
static void check_yearly_count(const struct history *history, const struct bound_group *group)
{
    g_autoptr(GHashTable) seen = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    g_autoptr(GArray) years = ranges_new();
    FOR_EACH (const struct bound_promise, bound, group->promises) {
        const struct promise_row *row = &bound->entry->row;
        if (row->terms.kind != KIND_RESERVATION || history_excuses(history, row))
            continue;
        FOR_EACH (const struct held_span, hold, bound->entry->holds) {
            if (hold->start < group->start || hold->start >= group->end ||
                !g_hash_table_add(seen, g_strdup_printf("%" PRId64 " %s", hold->start, row->name)))
                continue;
            int64_t year = g_ascii_strtoll(instant_utc(hold->start).text, NULL, 10);
            g_array_append_vals(years, &(struct range){year, year + 1, 1}, 1);
        }
    }
    ranges_tidy(years);
    FOR_EACH (const struct range, year, years)
        if (year->each > group->policy->reservations_per_year)
            findings_add(history->findings, TOPIC_LIMITS, (struct subject){group->pool, NULL},
                         "in %" PRId64 " there are %s of %s, more than reservations_per_year "
                         "allows, and the log has no cause for that",
                         year->first, counted(year->each, "reservation").text, whose(group).text);
}

static struct most_held share_of(const struct policy *policy)
{
    int64_t window = policy->window == NEVER ? 1 : policy->window;
    return (struct most_held){"its share", policy->window == NEVER ? SCALE_WORTH : SCALE_WEIGHT,
                              window, (area)policy->owns_cores * WEIGHT_OF_A_CORE * window};
}

static struct most_held ownable_of(const struct pool_row *pool)
{
    area all = (area)pool->nodes * A_NODE;
    return (struct most_held){"public_share", SCALE_NODES, 1,
                              all - all * pool->rules.public_share / 1000000};
}

void check_group(const struct history *history, const struct bound_group *group)
{
    if (group->bond == BOND_LIMITS)
        check_durations(history, group);
    if (group->start >= group->end)
        return;
    if (group->bond == BOND_SHARE) {
        check_ceiling(history->findings, group, share_of(group->policy));
    } else if (group->bond == BOND_PUBLIC_SHARE) {
        check_ceiling(history->findings, group,
                      ownable_of(g_array_index(group->promises, struct bound_promise, 0).pool));
    } else {
        check_amounts(history->findings, group);
        if (group->policy->reservations_per_year != NEVER)
            check_yearly_count(history, group);
    }
}
