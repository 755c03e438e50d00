#include "policy/policy.h"

#include <inttypes.h>

#include "base/duration.h"
#include "base/size.h"

const char *const rule_names[] = {"max_duration",          "max_nodes", "max_gpus",
                                  "reservations_per_year", "quota",     "quota",
                                  "public_share",          "max_booked"};

const char *const charge_names[] = {"weight", "cores", NULL};

struct policy policy_blank(const char *project, const char *pool)
{
    struct policy policy = {
        .owns_cores = NEVER,
        .window = NEVER,
        .max_nodes = NEVER,
        .max_gpus = NEVER,
        .gpu_quota = NEVER,
        .max_duration = NEVER,
        .reservations_per_year = NEVER,
        .quota = NEVER,
        .quota_window = NEVER,
    };
    g_strlcpy(policy.project, project ? project : "", sizeof policy.project);
    g_strlcpy(policy.pool, pool ? pool : "", sizeof policy.pool);
    return policy;
}

int64_t policy_limit(const struct policy *policy, enum rule rule)
{
    const int64_t limits[RULES] = {policy->max_duration,
                                   policy->max_nodes,
                                   policy->max_gpus,
                                   policy->reservations_per_year,
                                   policy->quota,
                                   policy->gpu_quota,
                                   NEVER,
                                   NEVER};
    return limits[rule];
}

static void append_setting(GString *text, const char *name, bool is_set, const char *value)
{
    if (is_set)
        g_string_append_printf(text, "%s%s %s", text->len ? ", " : "", name, value);
}

static void append_count(GString *text, const char *name, int64_t count)
{
    append_setting(text, name, count != NEVER, short_text_of("%" PRId64, count).text);
}

static void append_duration(GString *text, const char *name, int64_t seconds)
{
    append_setting(text, name, seconds != NEVER, duration_text(MIN(seconds, MAX_TIME)).text);
}

char *policy_text(const struct policy *policy)
{
    GString *text = g_string_new(NULL);
    append_count(text, "owns_cores", policy->owns_cores);
    append_duration(text, "window", policy->window);
    append_setting(text, "qos", *policy->qos, policy->qos);
    append_setting(text, "normal_qos", *policy->normal_qos, policy->normal_qos);
    append_count(text, "max_nodes", policy->max_nodes);
    append_count(text, "max_gpus", policy->max_gpus);
    append_duration(text, "max_duration", policy->max_duration);
    append_count(text, "reservations_per_year", policy->reservations_per_year);
    append_setting(text, "quota", policy->quota != NEVER, decimal_text(policy->quota).text);
    append_setting(text, "GPU quota", policy->gpu_quota != NEVER,
                   decimal_text(policy->gpu_quota).text);
    append_duration(text, "quota window", policy->quota_window);
    g_string_append(text, text->len ? "" : "nothing set");
    return g_string_free(g_string_append(text, policy->each_user ? " for each user" : ""), FALSE);
}

area area_of_hours(int64_t millionths)
{
    return (area)millionths * CORE_HOUR / MILLION;
}

struct short_text hours_text(area seconds, const char *of)
{
    /* Four decimals tell any two amounts apart. */
    area millionths = (seconds * 10000 + CORE_HOUR / 2) / CORE_HOUR * 100;
    return short_text_of("%s %s-hour%s", decimal_text((int64_t)MIN(millionths, INT64_MAX)).text, of,
                         seconds == CORE_HOUR ? "" : "s");
}

struct short_text area_text(area core_seconds)
{
    return hours_text(core_seconds, "core");
}

int64_t ownable_cores(int64_t cores, int64_t public_share)
{
    return (int64_t)((area)cores * (MILLION - public_share) / MILLION);
}
