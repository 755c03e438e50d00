#include "admit/booking_limits.h"

#include "admit/approval.h"

#include "base/duration.h"
#include "base/instant.h"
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
        list[i] = usage_change_of(booking_part(booking, i), booking->request.name);
    return list;
}

static bool is_limited(const struct call *call, const struct booking_part *part)
{
    const struct draft *draft = &part->draft;
    return ledger_has_policies(call->ledger) && draft->terms.standing == STANDING_FIRM &&
           draft->terms.kind != KIND_OUTAGE &&
           ledger_governs(call->ledger, terms_account(&draft->terms, draft->project),
                          part->pool->row.name);
}

static bool is_member(const struct call *call)
{
    return (call->role == ROLE_MEMBER && !call->approved) || call->for_member;
}

void note_who_books(const struct call *call, const struct pool *pool, const struct terms *was,
                    struct terms *terms)
{
    if (!was && !terms->user)
        terms->user = call->cause.user;
    if (was &&
        (was->by_member == is_member(call) || (call->role == ROLE_UNPRIVILEGED && !call->approved)))
        return;
    /* A contract has yet to be planned. */
    g_autoptr(GArray) gained =
        was && !terms_contract(terms)
            ? held_beyond(held_in(ledger_held(pool, terms), MEASURE_WEIGHT), was)
            : NULL;
    if (gained && gained->len == 0)
        return;
    terms->by_member = is_member(call);
    if (was)
        details_set_array(&ledger_edit_details(call->ledger, terms)->vouched,
                          terms->by_member
                              ? held_curve(held_in(ledger_held(pool, was), MEASURE_WEIGHT),
                                           call->moment.now, NEVER)
                              : NULL);
}

static bool is_bounded(const struct call *call, const struct booking_part *part)
{
    const struct draft *draft = &part->draft;
    return is_member(call) && draft->terms.standing == STANDING_FIRM &&
           booked_is_bounded(call->ledger, part->pool,
                             terms_account(&draft->terms, draft->project));
}

bool booking_is_limited(const struct call *call, const struct booking *booking)
{
    FOR_EACH (const struct booking_part, part, booking->parts)
        if (is_limited(call, part) || is_bounded(call, part))
            return true;
    return false;
}

static bool keeps_max_booked(const struct call *call, const struct booking *booking,
                             const struct usage_change *list, struct violation *violation)
{
    for (guint i = 0; i < booking->parts->len; i++) {
        if (!is_bounded(call, booking_part(booking, i)) ||
            booked_is_kept(call->ledger, &list[i], violation))
            continue;
        violation->index = i;
        FOR_EACH (const struct booking_part, part, booking->parts)
            if (part_needs_approval(call, part))
                return true;
        return false;
    }
    return true;
}

bool booking_keeps_limits(const struct call *call, const struct booking *booking,
                          struct violation *violation)
{
    g_autofree struct usage_change *list =
        booking_is_limited(call, booking) ? usage_changes_of(booking) : NULL;
    return !list || (limits_are_kept(call->ledger, list, booking->parts->len, violation) &&
                     keeps_max_booked(call, booking, list, violation));
}

bool contract_keeps_max_booked(const struct call *call, const struct contract_change *change,
                               const struct terms *was, struct violation *violation)
{
    const struct promise *contract = change->promise;
    struct terms before = was ? *was : (struct terms){.serial = contract->terms.serial};
    struct usage_change own = {change->pool, contract->project, contract->name, &before,
                               &contract->terms};
    return !is_member(call) || !booked_is_bounded(call->ledger, change->pool, contract->project) ||
           approval_needed(call, change->pool, was, &contract->terms) ||
           booked_is_kept(call->ledger, &own, violation);
}

int64_t booking_retry_at(const struct call *call, const struct booking *booking,
                         const struct violation *violation, bool credits)
{
    g_autofree struct usage_change *list = usage_changes_of(booking);
    if (violation->limit.rule == RULE_MAX_BOOKED)
        return booked_retry_at(call->ledger, &list[violation->index], violation);
    return limits_retry_at(call->ledger, violation, list, booking->parts->len, credits);
}

bool release_keeps_limits(struct call *call, struct promise_ref part, const struct terms *left,
                          struct verdict *verdict)
{
    const struct promise *promise = part.promise;
    struct usage_change change = {part.pool, promise->project, promise->name, &promise->terms,
                                  left};
    verdict->violated = terms_reserve(&promise->terms) &&
                        promise->terms.standing == STANDING_FIRM && promise->holder->leases > 0 &&
                        !call->force &&
                        !limits_are_kept(call->ledger, &change, 1, &verdict->violation);
    return !verdict->violated || refuse(call, verdict, REFUSAL_LIMIT, part.pool);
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

void violation_explain(const struct violation *violation, const struct draft *draft,
                       struct shortfall *shortfall)
{
    const struct terms *terms = &draft->terms;
    const struct limit *limit = &violation->limit;
    const struct calendar *calendar = draft->calendar;
    int64_t start = MAX(violation->worst.start, calendar->now);
    g_autoptr(GPtrArray) with =
        limit->rule == RULE_MAX_DURATION
            ? g_ptr_array_new()
            : calendar_during(calendar, start, MAX(violation->end, start + 1));
    bool is_public = limit->rule == RULE_PUBLIC_SHARE;
    bool only_booked = limit->rule == RULE_RESERVATIONS_PER_YEAR || is_public;
    for (guint i = with->len; i-- > 0;) {
        const struct promise *other = calendar_principal(calendar, with->pdata[i]);
        if (other == draft->replaces ||
            (limit_user(limit) && g_strcmp0(other->terms.user, limit->user) != 0) ||
            (only_booked && !terms_booked(&other->terms)) ||
            (!is_public && !g_str_equal(other->holder->account, limit->account)))
            g_ptr_array_remove_index_fast(with, i);
    }
    struct shortage shortage = {
        .at = violation->at,
        .short_by = violation->over ? units_for(violation->over,
                                                MAX(1, measure_slot(limit->measure, calendar->node,
                                                                    terms_details(terms)->slot)))
                                    : terms->count};
    shortfall_set(shortfall, calendar, shortage, with, NULL);
    shortfall->unit = unit_of(terms);
    if (rule_is_quota(limit->rule) || limit->rule == RULE_MAX_BOOKED) {
        area hour = CORE_HOUR * measure_of_core(limit->measure);
        shortfall->short_by = (violation->worst.after - limit->bound.limit + hour - 1) / hour;
        shortfall->unit = limit->rule == RULE_GPU_QUOTA ? "GPU-hour" : "core-hour";
    }
}
