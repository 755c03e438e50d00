#include "plan/conflicts.h"

#include "plan/room.h"

bool conflicts_next(const struct calendar *calendar, int64_t from, struct conflict *conflict)
{
    const struct timeline *demand = &calendar->demand;
    int64_t start = timeline_first_above(demand, from, NEVER, calendar->capacity);
    if (start == NEVER)
        return false;
    int64_t end = timeline_first_at_most(demand, start, NEVER, calendar->capacity);
    *conflict =
        (struct conflict){start, end, timeline_peak(demand, start, end) - calendar->capacity};
    return true;
}

static int rank(const struct promise *promise, int64_t now)
{
    if (promise->terms.kind == KIND_OUTAGE)
        return 0;
    return terms_running_lease(&promise->terms, now) ? 1 : 2;
}

static int senior_first(const void *first, const void *second, void *now)
{
    const struct promise *a = *(const struct promise *const *)first;
    const struct promise *b = *(const struct promise *const *)second;
    int order = rank(a, *(int64_t *)now) - rank(b, *(int64_t *)now);
    if (order)
        return order;
    return (a->terms.serial > b->terms.serial) - (a->terms.serial < b->terms.serial);
}

static GPtrArray *promises_in_conflict(const struct calendar *calendar)
{
    GPtrArray *involved = g_ptr_array_new();
    g_autoptr(GHashTable) seen = g_hash_table_new(NULL, NULL);
    struct conflict conflict = {.end = calendar->now};
    while (conflicts_next(calendar, conflict.end, &conflict)) {
        g_autoptr(GPtrArray) during = calendar_during(calendar, conflict.start, conflict.end);
        for (guint i = 0; i < during->len; i++)
            if (g_hash_table_add(seen, during->pdata[i]))
                g_ptr_array_add(involved, during->pdata[i]);
    }
    return involved;
}

/* Admits the promises in conflict to an empty calendar, most senior first. Demand only grows as
 * they are added, so one that is refused would not fit beside the final set either. */
GPtrArray *conflicts_to_withdraw(const struct calendar *calendar)
{
    int64_t now = calendar->now;
    g_autoptr(GPtrArray) involved = promises_in_conflict(calendar);
    g_ptr_array_sort_with_data(involved, senior_first, &now);

    struct calendar *kept = calendar_create(calendar->capacity);
    kept->until_released = calendar->until_released;
    calendar_set_now(kept, now, NULL, NULL);
    for (guint i = 0; i < involved->len; i++) {
        const struct promise *promise = involved->pdata[i];
        const char *project = promise_project(promise);
        struct ask ask = ask_for(kept, project, &promise->terms, NULL, 0);
        if (ask.kind == KIND_OUTAGE || room_admits(&ask, NULL)) {
            calendar_add(kept, project, promise->name, &promise->terms);
            involved->pdata[i] = NULL;
        }
    }
    calendar_destroy(kept);

    GPtrArray *withdrawn = g_ptr_array_new();
    for (guint i = involved->len; i-- > 0;)
        if (involved->pdata[i])
            g_ptr_array_add(withdrawn, involved->pdata[i]);
    return withdrawn;
}
