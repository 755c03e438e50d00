/* The part of a verdict that tells of a limit of policy. */
#include <inttypes.h>

#include "api/render/verdict.h"
#include "base/duration.h"
#include "base/instant.h"
#include "base/size.h"
#include "ledger/policies.h"

/* How many of what the limit counts make one of what a reply gives. */
static int64_t reply_unit(const struct call *call, const struct limit *limit)
{
    if (limit->rule == RULE_MAX_BOOKED)
        return HOUR * WEIGHT_OF_A_CORE;
    return (rule_is_quota(limit->rule) ? HOUR : 1) * limit_unit(call->ledger, limit);
}

void put_violation(json_t *reply, const struct call *call, const struct violation *violation)
{
    static const char *const units[RULES] = {"seconds",    "nodes",     "gpus",  "reservations",
                                             "core_hours", "gpu_hours", "cores", "core_hours"};
    const struct limit *limit = &violation->limit;
    int64_t unit = reply_unit(call, limit);
    json_t *policy = put_object(reply, "policy");
    put_text(policy, "rule", rule_names[limit->rule]);
    put_text(policy, "project",
             limit->policy && *limit->policy->project ? limit->policy->project : NULL);
    if (limit_user(limit))
        put_text(policy, "user", limit->user);
    put_text(policy, "pool", limit->pool);
    put_text(policy, "unit",
             limit->rule == RULE_PUBLIC_SHARE ? resource_names[limit->measure]
                                              : units[limit->rule]);
    if (limit->rule == RULE_MAX_NODES && limit->measure != MEASURE_CORES)
        put_text(policy, "resource", resource_names[limit->measure]);
    put_ratio(policy, "limit", limit->bound.limit, unit);
    put_ratio(policy, "used", violation->worst.before, unit);
    if (violation->worst.after == NEVER)
        put(policy, "needed", json_null());
    else
        put_ratio(policy, "needed", violation->worst.after, unit);
    put_time(policy, "start", MAX(violation->worst.start, 0));
    put_time(policy, "end", violation->end);
}

static struct short_text ratio_text(area amount, int64_t unit)
{
    return decimal_text((int64_t)((amount * 1000 + unit / 2) / unit) * 1000);
}

static void word_public_share(struct call *call, const struct violation *violation)
{
    const struct pool_row *pool = &ledger_pool(call->ledger, violation->limit.pool)->row;
    int64_t a_node = shape_amount(pool_node(pool), (enum resource)violation->limit.measure);
    failure_set(
        call->failure, FAILURE_REFUSED,
        "owners together may reserve %s of the %s in %s, since %s%% is public "
        "(public_share); they have %s on %s, and this would make %s",
        ratio_text(violation->limit.bound.limit, a_node).text, counted(pool->nodes, "node").text,
        pool->name, decimal_text(100 * pool->rules.public_share).text,
        ratio_text(violation->worst.before, a_node).text, call_when(call, violation->at).text,
        ratio_text(violation->worst.after, a_node).text);
}

/* What follows a number of nodes, if it is not their cores that are meant. */
static struct short_text worth_of(const struct limit *limit)
{
    return limit->rule == RULE_MAX_NODES && limit->measure != MEASURE_CORES
               ? short_text_of(" nodes' worth of %s", resource_words[limit->measure])
               : (struct short_text){0};
}

static struct short_text quota_text(const struct limit *limit, area amount)
{
    return hours_text(amount / measure_of_core(limit->measure),
                      limit->rule == RULE_QUOTA ? "core" : "GPU");
}

static void word_max_booked(struct call *call, const struct violation *violation)
{
    const struct limit *limit = &violation->limit;
    failure_set(
        call->failure, FAILURE_REFUSED,
        "the members of %s may have %s of %s booked in any year, which is all of it for %s%s "
        "(max_booked); in the year from %s they have %s, and this would make %s, "
        "counting each stretch as at least an hour. An admin can book more",
        *limit->account ? limit->account : "a project",
        area_text(limit->bound.limit / WEIGHT_OF_A_CORE).text, limit->pool,
        duration_text(ledger_pool(call->ledger, limit->pool)->row.rules.max_booked).text,
        ledger_share(call->ledger, limit->account, limit->pool) ? " and what they own" : "",
        call_when(call, violation->worst.start).text,
        area_text(violation->worst.before / WEIGHT_OF_A_CORE).text,
        area_text(violation->worst.after / WEIGHT_OF_A_CORE).text);
}

static void word_rule(struct call *call, const struct violation *violation)
{
    const struct limit *limit = &violation->limit;
    const struct window *worst = &violation->worst;
    const char *project = *limit->account ? limit->account : "a project";
    g_autofree char *who = limit_user(limit) ? g_strdup_printf("%s's user %s", project, limit->user)
                                             : g_strdup(project);
    const char *where = limit->pool ? limit->pool : "the whole site";
    int64_t most = policy_limit(limit->policy, limit->rule);
    int64_t unit = reply_unit(call, limit);
    switch (limit->rule) {
    case RULE_MAX_DURATION:
        failure_set(call->failure, FAILURE_REFUSED,
                    "a promise of %s in %s may last %s (max_duration), and this would %s%s", who,
                    where, duration_text(most).text, worst->after == NEVER ? "never end" : "last ",
                    worst->after == NEVER ? "" : duration_text((int64_t)worst->after).text);
        return;
    case RULE_MAX_NODES:
    case RULE_MAX_GPUS:
        failure_set(call->failure, FAILURE_REFUSED,
                    "%s may hold %s at once in %s (%s); it has %s%s on %s, and this would "
                    "make %s",
                    who, counted(most, limit->rule == RULE_MAX_GPUS ? "GPU" : "node").text, where,
                    rule_names[limit->rule], ratio_text(worst->before, unit).text,
                    worth_of(limit).text, call_when(call, violation->at).text,
                    ratio_text(worst->after, unit).text);
        return;
    case RULE_RESERVATIONS_PER_YEAR:
        failure_set(call->failure, FAILURE_REFUSED,
                    "%s may start %s a year in %s (reservations_per_year), counting each "
                    "occurrence, contract and lease for later; it has %" PRId64
                    " in %.4s, and this would make %" PRId64,
                    who, counted(most, "reservation").text, where, (int64_t)worst->before,
                    instant_utc(violation->at).text, (int64_t)worst->after);
        return;
    default:
        failure_set(call->failure, FAILURE_REFUSED,
                    "%s may have %s in any %s in %s (quota); in the %s up to %s it has %s used "
                    "or promised, and this would make %s",
                    who, quota_text(limit, limit->bound.limit).text,
                    duration_text(limit->bound.window).text, where,
                    duration_text(limit->bound.window).text, call_when(call, violation->end).text,
                    quota_text(limit, worst->before).text, quota_text(limit, worst->after).text);
    }
}

void word_violation(struct call *call, const struct violation *violation)
{
    if (violation->limit.rule == RULE_MAX_BOOKED)
        word_max_booked(call, violation);
    else
        (violation->limit.rule == RULE_PUBLIC_SHARE ? word_public_share : word_rule)(call,
                                                                                     violation);
    if (violation->by_leases)
        failure_locate(call->failure, "the leases booked in it would each count as a reservation, "
                                      "so release them first");
}
