#include "api/booking/limits.h"

#include <inttypes.h>

#include "api/render/conflict.h"
#include "api/render/reply.h"
#include "base/duration.h"
#include "base/instant.h"
#include "base/size.h"
#include "ledger/policies.h"
#include "place/series.h"

static struct usage_change usage_change_of(const struct booking_part *part, const char *name)
{
    const struct promise *old = part->draft.replaces;
    return (struct usage_change){part->pool, part->draft.project,
                                 old    ? old->name
                                 : name ? name
                                        : "",
                                 old ? &old->terms : NULL, &part->draft.terms};
}

static struct usage_change *usage_changes_of(const struct booking *booking)
{
    struct usage_change *list = g_new(struct usage_change, booking->parts->len);
    for (guint i = 0; i < booking->parts->len; i++)
        list[i] = usage_change_of(booking_part(booking, i), booking->args.name);
    return list;
}

static bool is_limited(const struct call *call, const struct booking_part *part)
{
    const struct draft *draft = &part->draft;
    return ledger_has_policies(call->ledger) && draft->terms.kind != KIND_OUTAGE &&
           ledger_governs(call->ledger, terms_account(&draft->terms, draft->project),
                          part->pool->row.name);
}

bool booking_is_limited(const struct call *call, const struct booking *booking)
{
    FOR_EACH (const struct booking_part, part, booking->parts)
        if (is_limited(call, part))
            return true;
    return false;
}

bool booking_keeps_limits(const struct call *call, const struct booking *booking,
                          struct violation *violation)
{
    g_autofree struct usage_change *list =
        booking_is_limited(call, booking) ? usage_changes_of(booking) : NULL;
    return !list || limits_are_kept(call->ledger, list, booking->parts->len, violation);
}

bool booking_is_permitted(const struct call *call, const struct booking *booking)
{
    struct violation violation;
    return (call->force && !booking->asks_only) || booking_keeps_limits(call, booking, &violation);
}

int64_t booking_retry_at(const struct call *call, const struct booking *booking,
                         const struct violation *violation, bool credits)
{
    g_autofree struct usage_change *list = usage_changes_of(booking);
    return limits_retry_at(call->ledger, violation, list, booking->parts->len, credits);
}

bool admit_release(struct call *call, struct promise_ref part, const struct terms *left,
                   json_t *reply)
{
    const struct promise *promise = part.promise;
    struct usage_change change = {part.pool, promise->project, promise->name, &promise->terms,
                                  left};
    struct violation violation;
    if (!terms_reserve(&promise->terms) || promise->holder->leases == 0 || call->force ||
        limits_are_kept(call->ledger, &change, 1, &violation))
        return true;
    put_violation(reply, call, &violation);
    put_refusal(reply, rule_names[violation.limit.rule], part.pool, NO_OFFERS);
    return refuse_violation(call, &violation);
}

void skip_over_limits(struct call *call, struct booking_part *series)
{
    int64_t now = call->moment.now;
    struct terms *terms = &series->draft.terms;
    struct usage_change change = usage_change_of(series, NULL);
    g_autoptr(GArray) allowance =
        is_limited(call, series) ? limits_allowance(call->ledger, &change, now, NEVER) : NULL;
    if (!allowance)
        return;
    g_autoptr(GArray) had = held_curve(ledger_held(series->pool, change.was), now, NEVER);
    g_autoptr(GArray) over = held_curve(ledger_held(series->pool, terms), now, NEVER);
    ranges_subtract(allowance, had);
    ranges_subtract(over, had);
    ranges_subtract(over, allowance);
    g_autoptr(GArray) kept = spans_new();
    g_autoptr(GArray) skipped = times_new();
    FOR_EACH (const struct span, span, terms_details(terms)->when.occurrences) {
        bool has_begun = change.was && span->start <= now;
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

/* How many of what the limit counts make one of what a reply gives. */
static int64_t reply_unit(const struct call *call, const struct limit *limit)
{
    return limit->rule == RULE_QUOTA ? HOUR : limit_unit(call->ledger, limit);
}

void put_violation(json_t *reply, const struct call *call, const struct violation *violation)
{
    static const char *const units[RULES] = {"seconds", "nodes", "reservations", "core_hours",
                                             "cores"};
    const struct limit *limit = &violation->limit;
    int64_t unit = reply_unit(call, limit);
    json_t *policy = put_object(reply, "policy");
    put_text(policy, "rule", rule_names[limit->rule]);
    put_text(policy, "project",
             limit->policy && *limit->policy->project ? limit->policy->project : NULL);
    put_text(policy, "pool", limit->pool);
    put_text(policy, "unit", units[limit->rule]);
    put_ratio(policy, "limit", limit->bound.limit, unit);
    put_ratio(policy, "used", violation->worst.before, unit);
    if (violation->worst.after == NEVER)
        put(policy, "needed", json_null());
    else
        put_ratio(policy, "needed", violation->worst.after, unit);
    put_time(policy, "start", MAX(violation->worst.start, 0));
    put_time(policy, "end", violation->end);
}

void put_violation_conflict(json_t *reply, const struct violation *violation, struct pool *pool,
                            const struct terms *terms, const struct promise *replaces)
{
    const struct limit *limit = &violation->limit;
    const struct calendar *calendar = pool->calendar;
    int64_t start = MAX(violation->worst.start, calendar->now);
    g_autoptr(GPtrArray) with =
        limit->rule == RULE_MAX_DURATION
            ? g_ptr_array_new()
            : calendar_during(calendar, start, MAX(violation->end, start + 1));
    bool only_booked = limit->rule == RULE_RESERVATIONS_PER_YEAR || !limit->policy;
    for (guint i = with->len; i-- > 0;) {
        const struct promise *other = calendar_principal(calendar, with->pdata[i]);
        if (other == replaces || (only_booked && !terms_booked(&other->terms)) ||
            (limit->policy && !g_str_equal(other->holder->account, limit->account)))
            g_ptr_array_remove_index_fast(with, i);
    }
    struct shortage shortage = {
        violation->at, violation->over
                           ? units_for(violation->over, calendar_slot(calendar, terms).cores)
                           : terms->count};
    json_t *conflict = put_conflict(reply, calendar, shortage, with, NULL);
    put_unit(conflict, terms);
    if (limit->rule == RULE_QUOTA) {
        put_ratio(conflict, "short_by",
                  (violation->worst.after - limit->bound.limit + CORE_HOUR - 1) / CORE_HOUR, 1);
        put_text(conflict, "unit", "core-hours");
    }
}

static struct short_text amount_text(area amount, int64_t unit)
{
    return decimal_text((int64_t)((amount * 1000 + unit / 2) / unit) * 1000);
}

static bool refuse_public_share(struct call *call, const struct violation *violation)
{
    const struct pool_row *pool = &ledger_pool(call->ledger, violation->limit.pool)->row;
    return failed(call->failure, FAILURE_REFUSED,
                  "owners together may reserve %s of the %s in %s, since %s%% is public "
                  "(public_share); they have %s on %s, and this would make %s",
                  amount_text(violation->limit.bound.limit, pool->cores).text,
                  counted(pool->nodes, "node").text, pool->name,
                  decimal_text(100 * pool->rules.public_share).text,
                  amount_text(violation->worst.before, pool->cores).text,
                  call_when(call, violation->at).text,
                  amount_text(violation->worst.after, pool->cores).text);
}

static bool refuse_rule(struct call *call, const struct violation *violation)
{
    const struct limit *limit = &violation->limit;
    const struct window *worst = &violation->worst;
    if (limit->rule == RULE_PUBLIC_SHARE)
        return refuse_public_share(call, violation);
    const char *who = *limit->account ? limit->account : "a project";
    const char *where = limit->pool ? limit->pool : "the whole site";
    int64_t most = policy_limit(limit->policy, limit->rule);
    int64_t unit = reply_unit(call, limit);
    switch (limit->rule) {
    case RULE_MAX_DURATION:
        return failed(call->failure, FAILURE_REFUSED,
                      "a promise of %s in %s may last %s (max_duration), and this would %s%s", who,
                      where, duration_text(most).text,
                      worst->after == NEVER ? "never end" : "last ",
                      worst->after == NEVER ? "" : duration_text((int64_t)worst->after).text);
    case RULE_MAX_NODES:
        return failed(call->failure, FAILURE_REFUSED,
                      "%s may hold %s at once in %s (max_nodes); it has %s on %s, and this would "
                      "make %s",
                      who, counted(most, "node").text, where, amount_text(worst->before, unit).text,
                      call_when(call, violation->at).text, amount_text(worst->after, unit).text);
    case RULE_RESERVATIONS_PER_YEAR:
        return failed(call->failure, FAILURE_REFUSED,
                      "%s may start %s a year in %s (reservations_per_year), counting each "
                      "occurrence, contract and lease for later; it has %" PRId64
                      " in %.4s, and this would make %" PRId64,
                      who, counted(most, "reservation").text, where, (int64_t)worst->before,
                      instant_utc(violation->at).text, (int64_t)worst->after);
    default:
        return failed(call->failure, FAILURE_REFUSED,
                      "%s may have %s in any %s in %s (quota); in the %s up to %s it has %s used "
                      "or promised, and this would make %s",
                      who, area_text(limit->bound.limit).text,
                      duration_text(limit->bound.window).text, where,
                      duration_text(limit->bound.window).text, call_when(call, violation->end).text,
                      area_text(worst->before).text, area_text(worst->after).text);
    }
}

bool refuse_violation(struct call *call, const struct violation *violation)
{
    refuse_rule(call, violation);
    if (violation->by_leases)
        failure_locate(call->failure, "the leases booked in it would each count as a reservation, "
                                      "so release them first");
    return false;
}
