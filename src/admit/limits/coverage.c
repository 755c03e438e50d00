/* A lease that is booked inside a reservation doesn't count as one itself, until that goes. */
#include "admit/limits/usage.h"
#include "ledger/journal.h"

static bool is_booked_inside(const struct promise *lease, int64_t now)
{
    return lease->terms.start > now && !lease->terms.booked_ahead;
}

/* Whether more is lost than is spare, at some instant of the lease. */
static bool runs_short(const struct timeline *spare, const GArray *lost, const struct terms *lease)
{
    g_autoptr(GArray) its = ranges_between(lost, lease->start, lease->end);
    FOR_EACH (struct range, run, its)
        if (timeline_first_at_most(spare, run->first, run->stop, run->each - 1) < run->stop)
            return true;
    return false;
}

GPtrArray *leases_uncovered_by(const struct usage_change *change)
{
    const struct calendar *calendar = change->pool->calendar;
    const struct holder *holder = calendar_holder(calendar, usage_change_holder(change));
    GPtrArray *leases = g_ptr_array_new();
    if (!change->was || !terms_reserve(change->was) || holder->leases == 0)
        return leases;
    struct held was = ledger_held(change->pool, change->was);
    GArray *lost[RESOURCE_TYPES];
    FOR_EACH_RESOURCE (resource)
        lost[resource] = calendar_limits(calendar, calendar->node, resource)
                             ? held_beyond(held_in(was, (enum measure)resource), change->terms)
                             : ranges_new();
    FOR_EACH_KEY (struct promise, lease, holder->lease_set) {
        bool uncovered = false;
        FOR_EACH_RESOURCE (resource)
            uncovered |= is_booked_inside(lease, calendar->now) &&
                         runs_short(&holder->spare[resource], lost[resource], &lease->terms);
        if (uncovered)
            g_ptr_array_add(leases, lease);
    }
    FOR_EACH_RESOURCE (resource)
        g_array_unref(lost[resource]);
    g_ptr_array_sort(leases, promise_compare);
    return leases;
}

void mark_uncovered_leases(struct ledger *ledger, const struct effect *effect)
{
    const struct log_row *entry = &effect->entry;
    const struct promise_row *subject = &entry->subject;
    const struct holder *holder =
        calendar_holder(effect->pool->calendar, terms_holder(&subject->terms, subject->project));
    if (entry->was.count == 0 || !terms_reserve(&entry->was) || !holder || holder->leases == 0)
        return;
    g_autoptr(GArray) lost =
        held_beyond(held_in(ledger_held(effect->pool, &entry->was), MEASURE_WEIGHT),
                    subject->outcome == OUTCOME_OPEN ? &subject->terms : NULL);
    if (lost->len == 0)
        return;
    g_autoptr(GPtrArray) leases = calendar_uncovered_leases(
        effect->pool->calendar, holder->name, g_array_index(lost, struct range, 0).first,
        g_array_index(lost, struct range, lost->len - 1).stop);
    g_ptr_array_sort(leases, promise_compare);
    struct cause uncovering = cause_after(&entry->cause, "uncover");
    for (guint i = 0; i < leases->len; i++) {
        struct promise_ref part = {effect->pool, leases->pdata[i]};
        struct terms terms = part.promise->terms;
        terms.booked_ahead = true;
        if (is_booked_inside(part.promise, ledger->now))
            ledger_change_promise(ledger, part, &terms, &uncovering);
    }
}
