#include "admit/limits/limits.h"

#include "admit/limits/usage.h"
#include "base/duration.h"
#include "base/instant.h"
#include "ledger/cache.h"
#include "ledger/policies.h"

/* From now on, the times of the new terms that the gauge counts. Sets the breach's index. */
static struct range hull_of(struct ledger *ledger, struct changes changes, struct breach *breach)
{
    struct range hull = {NEVER, 0, 0};
    for (const struct amendment *change = changes.stop; change-- != changes.first;) {
        if (!gauge_counts(ledger, &breach->gauge, change->pool, amendment_holder(change),
                          change->terms))
            continue;
        hull.first = MIN(hull.first, MAX(change->terms->start, ledger->now));
        hull.stop =
            MAX(hull.stop, CLAMP(change->terms->end, ledger->now + 1, ledger_sight(ledger)));
        breach->index = (size_t)(change - changes.first);
    }
    return hull;
}

static bool keeps_to_cores(struct ledger *ledger, struct changes changes, struct breach *breach)
{
    const struct gauge *gauge = &breach->gauge;
    struct range hull = hull_of(ledger, changes, breach);
    if (hull.first >= hull.stop)
        return true;
    struct survey survey = survey_of(ledger, gauge, hull.first, hull.stop);
    g_autoptr(GArray) before = survey_curve(&survey);
    g_autoptr(GArray) after = survey_amended(&survey, changes, false);
    struct overrun overrun;
    if (!windows_overrun(gauge->bound, before, after, hull.first, hull.stop, &overrun))
        return true;
    int64_t weight = gauge_weight(gauge, changes.first[breach->index].pool);
    breach->at = CLAMP(overrun.first.start + gauge->bound.window - 1, hull.first, hull.stop - 1);
    breach->worst = gauge->bound.window == 1 ? overrun.first : overrun.worst;
    breach->end = breach->worst.start + gauge->bound.window;
    if (gauge->bound.window == 1)
        breach->over = units_for((int64_t)(overrun.first.after - gauge->bound.limit), weight);
    return false;
}

static int64_t length_of(struct span span)
{
    return length_between(span.start, span.end);
}

static bool keeps_to_duration(struct ledger *ledger, struct changes changes, struct breach *breach)
{
    int64_t limit = (int64_t)breach->gauge.bound.limit;
    for (const struct amendment *change = changes.first; change != changes.stop; change++) {
        const struct terms *was = change->was;
        if (!gauge_counts(ledger, &breach->gauge, change->pool, amendment_holder(change),
                          change->terms))
            continue;
        struct span longest = held_longest(ledger_held(change->pool, change->terms));
        int64_t before = was ? length_of(held_longest(ledger_held(change->pool, was))) : 0;
        /* A contract that is planned anew has run all the same. */
        if (was && was->start < ledger->now && !terms_text(was, DETAIL_RULE))
            longest.start = was->start;
        if (length_of(longest) <= MAX(limit, before))
            continue;
        breach->index = (size_t)(change - changes.first);
        breach->at = longest.start + limit;
        breach->worst = (struct window){longest.start, before, length_of(longest)};
        breach->end = longest.end;
        return false;
    }
    return true;
}

static bool keep_limits(struct ledger *ledger, const struct amendment *amendments, size_t count,
                        struct breach *breach)
{
    struct changes changes = {amendments, amendments + count};
    g_autoptr(GArray) gauges = g_array_new(FALSE, FALSE, sizeof(struct gauge));
    for (enum rule rule = 0; rule < RULES; rule++)
        for (size_t i = 0; i < count; i++)
            gauges_add(ledger, &amendments[i], rule, gauges);
    FOR_EACH (const struct gauge, gauge, gauges) {
        struct breach found = {.gauge = *gauge};
        bool kept = gauge->rule == RULE_MAX_DURATION ? keeps_to_duration(ledger, changes, &found)
                    : gauge->rule == RULE_RESERVATIONS_PER_YEAR
                        ? keeps_to_yearly_count(ledger, changes, &found)
                        : keeps_to_cores(ledger, changes, &found);
        if (!kept) {
            *breach = found;
            return false;
        }
    }
    return true;
}

bool ledger_judge(struct ledger *ledger, const struct amendment *amendments, size_t count,
                  struct breach *breach)
{
    if (!ledger_has_policies(ledger))
        return true;
    if (!keep_limits(ledger, amendments, count, breach))
        return false;
    g_autoptr(GArray) all = g_array_new(FALSE, FALSE, sizeof(struct amendment));
    g_autoptr(GPtrArray) booked = g_ptr_array_new_with_free_func(g_free);
    g_array_append_vals(all, amendments, (guint)count);
    for (size_t i = 0; i < count; i++) {
        g_autoptr(GPtrArray) leases = ledger_uncovered_by(&amendments[i]);
        for (guint j = 0; j < leases->len; j++) {
            const struct promise *lease = leases->pdata[j];
            struct terms *ahead = g_memdup2(&lease->terms, sizeof *ahead);
            ahead->ahead = true;
            g_ptr_array_add(booked, ahead);
            g_array_append_vals(all,
                                &(struct amendment){amendments[i].pool, promise_project(lease),
                                                    lease->name, &lease->terms, ahead},
                                1);
        }
        if (leases->len == 0 || keep_limits(ledger, (void *)all->data, all->len, breach))
            continue;
        breach->index = i;
        breach->by_leases = true;
        return false;
    }
    return true;
}

GArray *ledger_allowance(struct ledger *ledger, const struct amendment *amendment, int64_t start,
                         int64_t end)
{
    g_autoptr(GArray) gauges = g_array_new(FALSE, FALSE, sizeof(struct gauge));
    gauges_add(ledger, amendment, RULE_MAX_NODES, gauges);
    gauges_add(ledger, amendment, RULE_PUBLIC_SHARE, gauges);
    GArray *allowance = gauges->len ? ranges_of(start, end, INT64_MAX) : NULL;
    FOR_EACH (const struct gauge, gauge, gauges) {
        g_autoptr(GArray) others = ledger_others(ledger, gauge, amendment, 1, start, end);
        g_autoptr(GArray) left = ranges_of(start, end, (int64_t)gauge->bound.limit);
        ranges_subtract(left, others);
        FOR_EACH (struct range, run, left)
            run->each /= gauge_weight(gauge, amendment->pool);
        ranges_limit(allowance, left);
    }
    return allowance;
}

/* Beside its holder's promises of the other kind a promise adds less, so a start that reaches one
 * of those may do even if none before it would. */
static int64_t next_credit(const struct amendment *amendment, int64_t start)
{
    const struct holder *holder =
        calendar_holder(amendment->pool->calendar, amendment_holder(amendment));
    if (!holder)
        return NEVER;
    int64_t next = timeline_run(&holder->spare, start, NEVER, INT64_MIN, INT64_MAX).end;
    return amendment->terms->kind == KIND_LEASE
               ? timeline_first_above(&holder->spare, next, NEVER, 0)
               : timeline_first_at_most(&holder->spare, next, NEVER, -1);
}

int64_t ledger_retry_at(struct ledger *ledger, const struct breach *breach,
                        const struct amendment *amendments, size_t count, bool credits)
{
    const struct gauge *gauge = &breach->gauge;
    const struct terms *terms = amendments[breach->index].terms;
    struct range run = {MAX(terms->start, ledger->now) + 1, instant_after(1, terms->end), 0};
    int64_t credit = credits ? next_credit(&amendments[breach->index], run.first - 1) : NEVER;
    if (gauge->rule == RULE_MAX_DURATION || breach->by_leases)
        return NEVER;
    if (gauge->rule == RULE_RESERVATIONS_PER_YEAR)
        return terms->kind == KIND_LEASE ? MIN(breach->end, credit) : breach->end;
    for (const struct amendment *change = amendments; change < amendments + count; change++)
        if (gauge_counts(ledger, gauge, change->pool, amendment_holder(change), change->terms))
            run.each += change->terms->count * gauge_weight(gauge, change->pool) *
                        calendar_slot(change->pool->calendar, change->terms).cores;
    /* The answer is seldom far off, and a series makes it costly to look at all of the future. */
    int64_t length = length_between(run.first, run.stop);
    int64_t last = MIN(credit, ledger_sight(ledger));
    for (int64_t reach = MAX(gauge->bound.window, DAY);; reach *= 8) {
        int64_t until = length == NEVER ? last : MIN(last, run.first + reach);
        int64_t sight = MIN(instant_after(until, length), ledger_sight(ledger));
        g_autoptr(GArray) others =
            ledger_others(ledger, gauge, amendments, count, run.first, sight + 1);
        int64_t start = windows_earliest(gauge->bound, others, run, sight);
        if (start <= until || until == last)
            return MIN(start, credit);
    }
}
