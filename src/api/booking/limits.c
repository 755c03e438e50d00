#include "api/booking/limits.h"

#include <inttypes.h>

#include "api/render/conflict.h"
#include "api/render/reply.h"
#include "base/duration.h"
#include "base/instant.h"
#include "base/size.h"
#include "ledger/policies.h"
#include "place/series.h"

static struct amendment amendment_of(const struct proposal *part, const char *name)
{
    const struct promise *old = part->draft.replaces;
    return (struct amendment){part->pool, part->draft.project,
                              old    ? old->name
                              : name ? name
                                     : "",
                              old ? &old->terms : NULL, &part->draft.terms};
}

static struct amendment *amendments_of(const struct plea *plea)
{
    struct amendment *amendments = g_new(struct amendment, plea->parts->len);
    for (guint i = 0; i < plea->parts->len; i++)
        amendments[i] = amendment_of(plea_part(plea, i), plea->args.name);
    return amendments;
}

static bool is_limited(const struct call *call, const struct proposal *part)
{
    const struct draft *draft = &part->draft;
    return ledger_has_policies(call->ledger) && draft->terms.kind != KIND_OUTAGE &&
           ledger_governs(call->ledger,
                          account_of(terms_holder(&draft->terms, draft->project)).name,
                          part->pool->row.name);
}

bool plea_is_limited(const struct call *call, const struct plea *plea)
{
    FOR_EACH (const struct proposal, part, plea->parts)
        if (is_limited(call, part))
            return true;
    return false;
}

bool plea_keeps_limits(const struct call *call, const struct plea *plea, struct breach *breach)
{
    g_autofree struct amendment *amendments =
        plea_is_limited(call, plea) ? amendments_of(plea) : NULL;
    return !amendments || ledger_judge(call->ledger, amendments, plea->parts->len, breach);
}

bool plea_is_permitted(const struct call *call, const struct plea *plea)
{
    struct breach breach;
    return (call->force && !plea->asks_only) || plea_keeps_limits(call, plea, &breach);
}

int64_t plea_retry_at(const struct call *call, const struct plea *plea, const struct breach *breach,
                      bool credits)
{
    g_autofree struct amendment *amendments = amendments_of(plea);
    return ledger_retry_at(call->ledger, breach, amendments, plea->parts->len, credits);
}

bool admit_release(struct call *call, struct part part, const struct terms *left, json_t *reply)
{
    const struct promise *promise = part.promise;
    struct amendment amendment = {part.pool, promise_project(promise), promise->name,
                                  &promise->terms, left};
    struct breach breach;
    if (promise->terms.kind != KIND_RESERVATION || promise->holder->leases == 0 || call->force ||
        ledger_judge(call->ledger, &amendment, 1, &breach))
        return true;
    put_breach(reply, call, &breach);
    put_refusal(reply, rule_names[breach.gauge.rule], part.pool, NO_OFFERS);
    return refuse_breach(call, &breach);
}

void skip_over_limits(struct call *call, struct proposal *series)
{
    int64_t now = call->moment.now;
    struct terms *terms = &series->draft.terms;
    struct amendment amendment = amendment_of(series, NULL);
    g_autoptr(GArray) allowance =
        is_limited(call, series) ? ledger_allowance(call->ledger, &amendment, now, NEVER) : NULL;
    if (!allowance)
        return;
    g_autoptr(GArray) had = held_curve(ledger_held(series->pool, amendment.was), now, NEVER);
    g_autoptr(GArray) over = held_curve(ledger_held(series->pool, terms), now, NEVER);
    ranges_subtract(allowance, had);
    ranges_subtract(over, had);
    ranges_subtract(over, allowance);
    g_autoptr(GArray) kept = details_new_table(DETAIL_SPANS);
    g_autoptr(GArray) skipped = details_new_table(DETAIL_SKIPPED);
    FOR_EACH (const struct span, span, terms_table(terms, DETAIL_SPANS)) {
        bool has_begun = amendment.was && span->start <= now;
        if (has_begun || curve_area(over, span->start, span->end) == 0)
            g_array_append_val(kept, *span);
        else
            g_array_append_val(skipped, span->nominal);
    }
    /* With nothing left it is better refused. */
    if (skipped->len == 0 || spans_after(kept, now) == kept->len)
        return;
    struct details *details = ledger_edit_details(call->ledger, terms);
    series_note_all_skipped(details, skipped);
    series_set_spans(terms, details, g_steal_pointer(&kept));
}

/* How many of what the gauge counts make one of what a reply gives. */
static int64_t reply_unit(const struct call *call, const struct gauge *gauge)
{
    return gauge->rule == RULE_QUOTA ? HOUR : gauge_unit(call->ledger, gauge);
}

void put_breach(json_t *reply, const struct call *call, const struct breach *breach)
{
    static const char *const units[RULES] = {"seconds", "nodes", "reservations", "core_hours",
                                             "cores"};
    const struct gauge *gauge = &breach->gauge;
    int64_t unit = reply_unit(call, gauge);
    json_t *policy = put_object(reply, "policy");
    put_text(policy, "rule", rule_names[gauge->rule]);
    put_text(policy, "project",
             gauge->policy && *gauge->policy->project ? gauge->policy->project : NULL);
    put_text(policy, "pool", gauge->pool);
    put_text(policy, "unit", units[gauge->rule]);
    put_ratio(policy, "limit", gauge->bound.limit, unit);
    put_ratio(policy, "used", breach->worst.before, unit);
    if (breach->worst.after == NEVER)
        put(policy, "needed", json_null());
    else
        put_ratio(policy, "needed", breach->worst.after, unit);
    put_time(policy, "start", MAX(breach->worst.start, 0));
    put_time(policy, "end", breach->end);
}

void put_breach_conflict(json_t *reply, const struct breach *breach, struct pool *pool,
                         const struct terms *terms, const struct promise *replaces)
{
    const struct gauge *gauge = &breach->gauge;
    const struct calendar *calendar = pool->calendar;
    int64_t start = MAX(breach->worst.start, calendar->now);
    g_autoptr(GPtrArray) with = gauge->rule == RULE_MAX_DURATION
                                    ? g_ptr_array_new()
                                    : calendar_during(calendar, start, MAX(breach->end, start + 1));
    bool only_booked = gauge->rule == RULE_RESERVATIONS_PER_YEAR || !gauge->policy;
    for (guint i = with->len; i-- > 0;) {
        const struct promise *other = calendar_principal(calendar, with->pdata[i]);
        if (other == replaces || (only_booked && !terms_booked(&other->terms)) ||
            (gauge->policy &&
             !g_str_equal(account_of(other->holder->name).name, gauge->account.name)))
            g_ptr_array_remove_index_fast(with, i);
    }
    struct shortage shortage = {
        breach->at, breach->over ? units_for(breach->over, calendar_slot(calendar, terms).cores)
                                 : terms->count};
    json_t *conflict = put_conflict(reply, calendar, shortage, with, NULL);
    put_unit(conflict, terms);
    if (gauge->rule == RULE_QUOTA) {
        put_ratio(conflict, "short_by",
                  (breach->worst.after - gauge->bound.limit + CORE_HOUR - 1) / CORE_HOUR, 1);
        put_text(conflict, "unit", "core-hours");
    }
}

static struct phrase amount_text(area amount, int64_t unit)
{
    return decimal_text((int64_t)((amount * 1000 + unit / 2) / unit) * 1000);
}

static bool refuse_public_share(struct call *call, const struct breach *breach)
{
    const struct pool_row *pool = &ledger_pool(call->ledger, breach->gauge.pool)->row;
    return failed(
        call->failure, FAILURE_REFUSED,
        "owners together may reserve %s of the %s in %s, since %s%% is public "
        "(public_share); they have %s on %s, and this would make %s",
        amount_text(breach->gauge.bound.limit, pool->cores).text, counted(pool->nodes, "node").text,
        pool->name, decimal_text(100 * pool->rules.public_share).text,
        amount_text(breach->worst.before, pool->cores).text, call_when(call, breach->at).text,
        amount_text(breach->worst.after, pool->cores).text);
}

static bool refuse_rule(struct call *call, const struct breach *breach)
{
    const struct gauge *gauge = &breach->gauge;
    const struct window *worst = &breach->worst;
    if (gauge->rule == RULE_PUBLIC_SHARE)
        return refuse_public_share(call, breach);
    const char *who = *gauge->account.name ? gauge->account.name : "a project";
    const char *where = gauge->pool ? gauge->pool : "the whole site";
    int64_t limit = policy_limit(gauge->policy, gauge->rule);
    int64_t unit = reply_unit(call, gauge);
    switch (gauge->rule) {
    case RULE_MAX_DURATION:
        return failed(call->failure, FAILURE_REFUSED,
                      "a promise of %s in %s may last %s (max_duration), and this would %s%s", who,
                      where, duration_text(limit).text,
                      worst->after == NEVER ? "never end" : "last ",
                      worst->after == NEVER ? "" : duration_text((int64_t)worst->after).text);
    case RULE_MAX_NODES:
        return failed(call->failure, FAILURE_REFUSED,
                      "%s may hold %s at once in %s (max_nodes); it has %s on %s, and this would "
                      "make %s",
                      who, counted(limit, "node").text, where,
                      amount_text(worst->before, unit).text, call_when(call, breach->at).text,
                      amount_text(worst->after, unit).text);
    case RULE_RESERVATIONS_PER_YEAR:
        return failed(call->failure, FAILURE_REFUSED,
                      "%s may start %s a year in %s (reservations_per_year), counting each "
                      "occurrence, contract and lease for later; it has %" PRId64
                      " in %.4s, and this would make %" PRId64,
                      who, counted(limit, "reservation").text, where, (int64_t)worst->before,
                      instant_utc(breach->at).text, (int64_t)worst->after);
    default:
        return failed(call->failure, FAILURE_REFUSED,
                      "%s may have %s in any %s in %s (quota); in the %s up to %s it has %s used "
                      "or promised, and this would make %s",
                      who, area_text(gauge->bound.limit).text,
                      duration_text(gauge->bound.window).text, where,
                      duration_text(gauge->bound.window).text, call_when(call, breach->end).text,
                      area_text(worst->before).text, area_text(worst->after).text);
    }
}

bool refuse_breach(struct call *call, const struct breach *breach)
{
    refuse_rule(call, breach);
    if (breach->by_leases)
        failure_locate(call->failure, "the leases booked in it would each count as a reservation, "
                                      "so release them first");
    return false;
}
