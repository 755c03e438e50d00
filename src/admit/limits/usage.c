#include "admit/limits/usage.h"

#include "base/instant.h"
#include "ledger/cache.h"
#include "ledger/policies.h"
#include "place/series.h"

/* A node of any shape, in the parts that a limit across the site counts. */
#define WHOLE_NODE (INT64_C(1) << 32)

int64_t gauge_weight(const struct gauge *gauge, const struct pool *pool)
{
    return gauge->rule == RULE_MAX_NODES && !gauge->pool ? WHOLE_NODE / pool->row.cores : 1;
}

int64_t gauge_unit(const struct ledger *ledger, const struct gauge *gauge)
{
    if (gauge->rule != RULE_MAX_NODES)
        return 1;
    return gauge->pool ? ledger_pool(ledger, gauge->pool)->row.cores : WHOLE_NODE;
}

int64_t ledger_sight(const struct ledger *ledger)
{
    return instant_horizon(ledger->now) + SERIES_LEAST_MARGIN;
}

const char *amendment_holder(const struct amendment *amendment)
{
    return terms_holder(amendment->terms ? amendment->terms : amendment->was, amendment->project);
}

bool gauge_counts(const struct ledger *ledger, const struct gauge *gauge, const struct pool *pool,
                  const char *holder, const struct terms *terms)
{
    if (!terms || (gauge->pool && !g_str_equal(gauge->pool, pool->row.name)))
        return false;
    if (gauge->rule == RULE_PUBLIC_SHARE)
        return terms_booked(terms) && ledger_share(ledger, account_of(holder).name, gauge->pool);
    return g_str_equal(account_of(holder).name, gauge->account.name);
}

static void survey_add(const struct survey *survey, const struct pool *pool, const char *holder,
                       const struct terms *terms, int64_t sign)
{
    if (terms && terms->start < survey->end &&
        (terms->end > survey->start || terms->end <= survey->ledger->now) &&
        gauge_counts(survey->ledger, survey->gauge, pool, holder, terms))
        held_append(
            ledger_held(pool, terms), survey->start, survey->end,
            sign * gauge_weight(survey->gauge, pool),
            footprint_runs(survey->footprint, pool->row.name, holder, terms->kind == KIND_LEASE));
}

static GPtrArray *candidates_in(const struct survey *survey, struct pool *pool)
{
    if (survey->gauge->rule != RULE_PUBLIC_SHARE)
        return calendar_account(pool->calendar, survey->gauge->account.name);
    GPtrArray *during = g_ptr_array_new();
    agenda_during(&pool->calendar->agenda, survey->start, survey->end, during);
    return during;
}

struct survey survey_of(struct ledger *ledger, const struct gauge *gauge, int64_t start,
                        int64_t end)
{
    int64_t margin = gauge->bound.window - 1;
    g_autoptr(GPtrArray) pools = ledger_scope_of(ledger, gauge->account.name, gauge->pool);
    struct survey survey = {ledger,
                            gauge,
                            MAX(start - margin, ledger->now),
                            instant_after(margin, end),
                            footprint_new(),
                            ledger_past(ledger, gauge->account.name, gauge->pool, start - margin)};
    for (guint i = 0; i < pools->len; i++) {
        g_autoptr(GPtrArray) promises = candidates_in(&survey, pools->pdata[i]);
        for (guint j = 0; j < promises->len; j++) {
            const struct promise *promise = promises->pdata[j];
            survey_add(&survey, pools->pdata[i], promise->holder->name, &promise->terms, 1);
        }
    }
    return survey;
}

GArray *survey_curve(const struct survey *survey)
{
    return g_array_prepend_vals(footprint_curve(survey->footprint), survey->past->data,
                                survey->past->len);
}

GArray *survey_amended(struct survey *survey, struct changes changes, bool left_out)
{
    for (const struct amendment *change = changes.first; change != changes.stop; change++) {
        survey_add(survey, change->pool, amendment_holder(change), change->was, -1);
        survey_add(survey, change->pool, amendment_holder(change), left_out ? NULL : change->terms,
                   1);
    }
    GArray *curve = survey_curve(survey);
    footprint_free(survey->footprint);
    g_array_unref(survey->past);
    return curve;
}

GArray *ledger_others(struct ledger *ledger, const struct gauge *gauge,
                      const struct amendment *amendments, size_t count, int64_t start, int64_t end)
{
    struct survey survey = survey_of(ledger, gauge, start, end);
    return survey_amended(
        &survey, (struct changes){amendments, count ? amendments + count : amendments}, true);
}

static void add_gauge(GArray *gauges, const struct gauge *gauge)
{
    FOR_EACH (const struct gauge, other, gauges)
        if (other->rule == gauge->rule && other->policy == gauge->policy &&
            other->pool == gauge->pool && g_str_equal(other->account.name, gauge->account.name))
            return;
    g_array_append_vals(gauges, gauge, 1);
}

void gauges_add(const struct ledger *ledger, const struct amendment *amendment, enum rule rule,
                GArray *gauges)
{
    const struct pool_row *pool = &amendment->pool->row;
    struct account account = account_of(amendment_holder(amendment));
    struct governors governors = ledger_governors(ledger, account.name, pool->name);
    const struct policy *policies[] = {governors.pool, governors.site};
    if (!amendment->terms || amendment->terms->kind == KIND_OUTAGE)
        return;
    for (size_t i = 0; i < G_N_ELEMENTS(policies); i++) {
        const struct policy *policy = policies[i];
        if (!policy || policy_limit(policy, rule) == NEVER)
            continue;
        struct gauge gauge = {rule, policy, policy_scope(policy), account, {0}};
        gauge.bound =
            rule == RULE_QUOTA
                ? (struct bound){policy->quota_window, area_of_hours(policy->quota)}
                : (struct bound){1, (area)policy_limit(policy, rule) * gauge_unit(ledger, &gauge)};
        add_gauge(gauges, &gauge);
    }
    if (rule == RULE_PUBLIC_SHARE && pool->rules.public_share > 0 &&
        terms_booked(amendment->terms) && ledger_share(ledger, account.name, pool->name)) {
        int64_t ownable = ownable_cores(pool->nodes * pool->cores, pool->rules.public_share);
        add_gauge(gauges, &(struct gauge){.rule = rule, .pool = pool->name, .bound = {1, ownable}});
    }
}
