/* What time does to a calendar: promises end, and overdue leases stay. */
#include "count/calendar.h"
#include "count/stuck.h"

static bool stays_until_released(const struct calendar *calendar, const struct terms *terms)
{
    return terms->kind == KIND_LEASE && (calendar->until_released || terms->until_released);
}

int64_t calendar_held_until(const struct calendar *calendar, const struct terms *terms)
{
    int64_t from = MAX(calendar->now, terms->start);
    if (!stays_until_released(calendar, terms) || terms->end > from)
        return terms->end;
    if (calendar->staying && g_hash_table_contains(calendar->staying, &terms->serial))
        return NEVER;
    return from + calendar->overdue_grace;
}

static void recount_overdue(struct calendar *calendar)
{
    g_autoptr(GPtrArray) overdue =
        calendar_has(calendar, GROUP_OVERDUE) ? calendar_group(calendar, GROUP_OVERDUE) : NULL;
    for (guint i = 0; overdue && i < overdue->len; i++) {
        const struct promise *lease = overdue->pdata[i];
        if (lease->held_until != calendar_held_until(calendar, &lease->terms))
            calendar_change(calendar, lease, &lease->terms);
    }
}

void calendar_set_overdue_grace(struct calendar *calendar, int64_t grace)
{
    calendar->overdue_grace = grace;
    recount_overdue(calendar);
}

void calendar_suppose_overdue_stay(struct calendar *calendar, const struct promise *spared,
                                   const struct holder *spared_holder)
{
    if (!calendar_has(calendar, GROUP_OVERDUE))
        return;
    g_autoptr(GPtrArray) overdue = calendar_group(calendar, GROUP_OVERDUE);
    calendar->staying = g_hash_table_new_full(g_int64_hash, g_int64_equal, g_free, NULL);
    for (guint i = 0; i < overdue->len; i++) {
        const struct promise *lease = overdue->pdata[i];
        if (lease != spared && lease->holder != spared_holder)
            g_hash_table_add(calendar->staying, g_memdup2(&lease->terms.serial, sizeof(int64_t)));
    }
    recount_overdue(calendar);
}

void calendar_suppose_overdue_go(struct calendar *calendar)
{
    if (calendar->staying)
        g_hash_table_unref(g_steal_pointer(&calendar->staying));
    recount_overdue(calendar);
}

void calendar_set_now(struct calendar *calendar, int64_t now, calendar_expiry *on_expiry,
                      void *context)
{
    int64_t before = calendar->now;
    calendar->now = now;
    if (now != before)
        stuck_note_time(calendar, before);
    recount_overdue(calendar);
    const struct promise *first = time_index_first(&calendar->time_index);
    if (!first || first->held_until > now)
        return;

    g_autoptr(GPtrArray) due = g_ptr_array_new();
    time_index_ending_by(&calendar->time_index, now, due);
    for (guint i = 0; i < due->len; i++) {
        const struct promise *promise = due->pdata[i];
        int64_t held_until = calendar_held_until(calendar, &promise->terms);
        if (held_until <= now) {
            if (on_expiry)
                on_expiry(promise, context);
            calendar_remove(calendar, promise);
        } else if (held_until != promise->held_until) {
            calendar_change(calendar, promise, &promise->terms);
        }
    }
}
