#include "admit/limits/limits.h"

#include "admit/limits/usage.h"
#include "base/duration.h"
#include "base/instant.h"
#include "contracts/contract.h"
#include "ledger/cache.h"
#include "ledger/policies.h"

/* From now on, the times of the new terms that the limit counts. Sets the violation's index. */
static struct range hull_of(struct ledger *ledger, struct changes changes,
                            struct violation *violation)
{
    struct range hull = {NEVER, 0, 0};
    for (const struct usage_change *change = changes.stop; change-- != changes.first;) {
        if (!limit_counts(ledger, &violation->limit, change->pool, usage_change_account(change),
                          change->terms))
            continue;
        hull.first = MIN(hull.first, MAX(change->terms->start, ledger->now));
        hull.stop =
            MAX(hull.stop, CLAMP(change->terms->end, ledger->now + 1, limits_horizon(ledger)));
        violation->index = (size_t)(change - changes.first);
    }
    return hull;
}

static bool keeps_to_amount(struct ledger *ledger, struct changes changes,
                            struct violation *violation)
{
    const struct limit *limit = &violation->limit;
    struct range hull = hull_of(ledger, changes, violation);
    if (hull.first >= hull.stop)
        return true;
    struct limit_usage usage = limit_usage_of(ledger, limit, hull.first, hull.stop);
    g_autoptr(GArray) before = limit_usage_curve(&usage);
    g_autoptr(GArray) after = limit_usage_amended(&usage, changes, false);
    struct overrun overrun;
    if (!windows_overrun(limit->bound, before, after, hull.first, hull.stop, &overrun))
        return true;
    int64_t weight = limit_weight(limit, changes.first[violation->index].pool);
    violation->at = CLAMP(overrun.first.start + limit->bound.window - 1, hull.first, hull.stop - 1);
    violation->worst = limit->bound.window == 1 ? overrun.first : overrun.worst;
    violation->end = violation->worst.start + limit->bound.window;
    if (limit->bound.window == 1)
        violation->over =
            units_for((int64_t)(overrun.first.after - limit->bound.limit), MAX(1, weight));
    return false;
}

static int64_t length_of(struct span span)
{
    return length_between(span.start, span.end);
}

static bool keeps_to_duration(struct ledger *ledger, struct changes changes,
                              struct violation *violation)
{
    int64_t most = (int64_t)violation->limit.bound.limit;
    for (const struct usage_change *change = changes.first; change != changes.stop; change++) {
        const struct terms *was = change->was;
        if (!limit_counts(ledger, &violation->limit, change->pool, usage_change_account(change),
                          change->terms))
            continue;
        struct span longest = held_longest(ledger_held(change->pool, change->terms));
        int64_t before = was ? length_of(held_longest(ledger_held(change->pool, was))) : 0;
        /* A contract that is planned anew has run all the same. */
        if (was && was->start < ledger->now && !terms_details(was)->when.rule)
            longest.start = was->start;
        if (length_of(longest) <= MAX(most, before))
            continue;
        violation->index = (size_t)(change - changes.first);
        violation->at = longest.start + most;
        violation->worst = (struct window){longest.start, before, length_of(longest)};
        violation->end = longest.end;
        return false;
    }
    return true;
}

static bool keep_limits(struct ledger *ledger, const struct usage_change *list, size_t count,
                        struct violation *violation)
{
    struct changes changes = {list, list + count};
    g_autoptr(GArray) limits = g_array_new(FALSE, FALSE, sizeof(struct limit));
    for (enum rule rule = 0; rule < RULES; rule++)
        for (size_t i = 0; i < count; i++)
            limits_add(ledger, &list[i], rule, limits);
    FOR_EACH (const struct limit, limit, limits) {
        struct violation found = {.limit = *limit};
        bool kept = limit->rule == RULE_MAX_DURATION ? keeps_to_duration(ledger, changes, &found)
                    : limit->rule == RULE_RESERVATIONS_PER_YEAR
                        ? keeps_to_yearly_count(ledger, changes, &found)
                        : keeps_to_amount(ledger, changes, &found);
        if (!kept) {
            *violation = found;
            return false;
        }
    }
    return true;
}

bool limits_are_kept(struct ledger *ledger, const struct usage_change *list, size_t count,
                     struct violation *violation)
{
    if (!ledger_has_policies(ledger))
        return true;
    if (!keep_limits(ledger, list, count, violation))
        return false;
    g_autoptr(GArray) all = g_array_new(FALSE, FALSE, sizeof(struct usage_change));
    g_autoptr(GPtrArray) booked = g_ptr_array_new_with_free_func(g_free);
    g_array_append_vals(all, list, (guint)count);
    for (size_t i = 0; i < count; i++) {
        g_autoptr(GPtrArray) leases = leases_uncovered_by(&list[i]);
        for (guint j = 0; j < leases->len; j++) {
            const struct promise *lease = leases->pdata[j];
            struct terms *ahead = g_memdup2(&lease->terms, sizeof *ahead);
            ahead->booked_ahead = true;
            g_ptr_array_add(booked, ahead);
            g_array_append_vals(all,
                                &(struct usage_change){list[i].pool, lease->project, lease->name,
                                                       &lease->terms, ahead},
                                1);
        }
        if (leases->len == 0 || keep_limits(ledger, (void *)all->data, all->len, violation))
            continue;
        violation->index = i;
        violation->by_leases = true;
        return false;
    }
    return true;
}

/* The slot of the change that has the most of the measure for each core. */
static struct shape densest_slot(const struct usage_change *change, enum measure measure)
{
    const struct calendar *calendar = change->pool->calendar;
    struct shape densest = calendar_slot(calendar, change->terms);
    FOR_EACH (const struct stage, stage, terms_details(change->terms)->contract.stages) {
        struct shape slot = stage_slot(calendar, stage);
        if (measure_slot(measure, calendar->node, slot) * densest.cores >
            measure_slot(measure, calendar->node, densest) * slot.cores)
            densest = slot;
    }
    return densest;
}

GArray *limits_allowance(struct ledger *ledger, const struct usage_change *change, int64_t start,
                         int64_t end)
{
    g_autoptr(GArray) limits = g_array_new(FALSE, FALSE, sizeof(struct limit));
    limits_add(ledger, change, RULE_MAX_NODES, limits);
    limits_add(ledger, change, RULE_MAX_GPUS, limits);
    limits_add(ledger, change, RULE_PUBLIC_SHARE, limits);
    GArray *allowance = limits->len ? ranges_of(start, end, INT64_MAX) : NULL;
    FOR_EACH (const struct limit, limit, limits) {
        struct shape slot = densest_slot(change, limit->measure);
        int64_t a_slot = measure_slot(limit->measure, change->pool->calendar->node, slot) *
                         limit_weight(limit, change->pool);
        if (a_slot == 0)
            continue;
        g_autoptr(GArray) others = limit_usage_of_others(ledger, limit, change, 1, start, end);
        g_autoptr(GArray) left = ranges_of(start, end, (int64_t)limit->bound.limit);
        ranges_subtract(left, others);
        FOR_EACH (struct range, run, left)
            run->each = (int64_t)MIN((area)run->each * slot.cores / a_slot, MAX_CORES);
        ranges_limit(allowance, left);
    }
    return allowance;
}

/* Beside its holder's promises of the other kind a promise adds less, so a start that reaches one
 * of those may do even if none before it would. */
static int64_t next_credit(const struct usage_change *change, int64_t start)
{
    const struct holder *holder =
        calendar_holder(change->pool->calendar, usage_change_holder(change));
    if (!holder)
        return NEVER;
    int64_t next =
        timeline_run(&holder->spare[RESOURCE_CORES], start, NEVER, INT64_MIN, INT64_MAX).end;
    return change->terms->kind == KIND_LEASE
               ? timeline_first_above(&holder->spare[RESOURCE_CORES], next, NEVER, 0)
               : timeline_first_at_most(&holder->spare[RESOURCE_CORES], next, NEVER, -1);
}

int64_t limits_retry_at(struct ledger *ledger, const struct violation *violation,
                        const struct usage_change *list, size_t count, bool credits)
{
    const struct limit *limit = &violation->limit;
    const struct terms *terms = list[violation->index].terms;
    struct range run = {MAX(terms->start, ledger->now) + 1, instant_after(1, terms->end), 0};
    int64_t credit = credits ? next_credit(&list[violation->index], run.first - 1) : NEVER;
    if (limit->rule == RULE_MAX_DURATION || violation->by_leases)
        return NEVER;
    if (limit->rule == RULE_RESERVATIONS_PER_YEAR)
        return terms->kind == KIND_LEASE ? MIN(violation->end, credit) : violation->end;
    for (const struct usage_change *change = list; change < list + count; change++)
        if (limit_counts(ledger, limit, change->pool, usage_change_account(change), change->terms))
            run.each += change->terms->count * limit_weight(limit, change->pool) *
                        measure_slot(limit->measure, change->pool->calendar->node,
                                     terms_details(change->terms)->slot);
    /* The answer is seldom far off, and a series makes it costly to look at all of the future. */
    int64_t length = length_between(run.first, run.stop);
    int64_t last = MIN(credit, limits_horizon(ledger));
    for (int64_t reach = MAX(limit->bound.window, DAY);; reach *= 8) {
        int64_t until = length == NEVER ? last : MIN(last, run.first + reach);
        int64_t horizon = MIN(instant_after(until, length), limits_horizon(ledger));
        g_autoptr(GArray) others =
            limit_usage_of_others(ledger, limit, list, count, run.first, horizon + 1);
        int64_t start = windows_earliest(limit->bound, others, run, horizon);
        if (start <= until || until == last)
            return MIN(start, credit);
    }
}
