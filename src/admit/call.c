#include "admit/call.h"

#include "base/instant.h"

bool call_spend(struct call *call, int64_t work)
{
    return budget_spend(ledger_budget(call->ledger), work) || invalid(call->failure, OVER_BUDGET);
}

struct pool *call_pool(struct call *call, const char *name)
{
    struct pool *pool = ledger_pool(call->ledger, name);
    if (pool)
        return ledger_load(call->ledger, pool, call->failure) ? pool : NULL;
    g_autoptr(GPtrArray) pools = ledger_pools(call->ledger);
    struct guess guess = {.typed = name};
    for (guint i = 0; i < pools->len; i++)
        guess_offer(&guess, ((struct pool *)pools->pdata[i])->row.name);
    failure_set(call->failure, FAILURE_NOT_FOUND, "there is no pool %s%s", quote(name).text,
                pools->len ? guess_hint(&guess).text
                           : ", nor any other yet; add one with 'pool add'");
    return NULL;
}

GPtrArray *call_pools(struct call *call, const char *name)
{
    g_autoptr(GPtrArray) pools = name ? g_ptr_array_new() : ledger_pools(call->ledger);
    budget_spend(ledger_budget(call->ledger), WORK_A_LOOKUP * (int64_t)pools->len);
    for (guint i = 0; i < pools->len; i++)
        if (!ledger_load(call->ledger, pools->pdata[i], call->failure))
            return NULL;
    if (name) {
        struct pool *pool = call_pool(call, name);
        if (!pool)
            return NULL;
        g_ptr_array_add(pools, pool);
    }
    return g_steal_pointer(&pools);
}

GArray *call_lookup(struct call *call, const struct id *id, const char *pool_name)
{
    if (!pool_name)
        return ledger_find(call->ledger, id->project, id->name, call->failure);
    struct pool *pool = call_pool(call, pool_name);
    if (!pool)
        return NULL;
    GArray *parts = g_array_new(FALSE, FALSE, sizeof(struct promise_ref));
    struct promise_ref part = {pool, pool_find(pool, id->project, id->name)};
    if (part.promise)
        g_array_append_val(parts, part);
    return parts;
}

struct sighting {
    int64_t now;
    bool finished, pending;
};

static void note_finished(const struct promise_row *promise, void *context)
{
    struct sighting *seen = context;
    seen->finished = true;
    seen->pending |= row_is_pending(promise, seen->now);
}

GArray *call_unfinished(struct call *call, const struct id *id, const char *pool_name)
{
    GArray *parts = call_lookup(call, id, pool_name);
    if (!parts || parts->len > 0)
        return parts;
    g_array_unref(parts);
    struct sighting seen = {.now = call->moment.now};
    struct row_filter filter = {pool_name, id->project, id->name};
    if (!ledger_each_finished(call->ledger, &filter, note_finished, &seen, call->failure))
        return NULL;
    if (seen.pending)
        failure_set(call->failure, FAILURE_INVALID,
                    "'%s/%s' awaits approval; to change it, release it and ask again",
                    filter.project, filter.name);
    else
        failure_set(call->failure, FAILURE_NOT_FOUND, "%s '%s/%s'%s%s%s",
                    seen.finished ? "the promise" : "there is no promise", filter.project,
                    filter.name, pool_name ? " in " : "", pool_name ? pool_name : "",
                    seen.finished ? " has already finished" : "");
    return NULL;
}

int64_t call_headroom(const struct call *call, const struct pool *pool)
{
    return call->role == ROLE_ADMIN ? 0 : pool->row.headroom;
}

struct short_text call_when(const struct call *call, int64_t time)
{
    return instant_spoken(time, call->moment.zone);
}

bool times_read_end(struct call *call, const struct time_request *times, int64_t start,
                    int64_t *end)
{
    if (times->end.given && times->duration.given)
        return invalid(call->failure, "end and duration are both given; give one");
    if (times->end.given)
        *end = times->end.value;
    if (times->duration.given)
        *end = start + times->duration.value;
    return *end <= MAX_TIME || *end == NEVER ||
           invalid(call->failure, "duration: it would end after the year 9999");
}

/* `start` is as the caller gave it, and so may be before now. */
static bool check_end(struct call *call, const struct time_request *times, int64_t start,
                      int64_t end)
{
    const char *field = times->duration.given ? "duration" : "end";
    if (end <= start && (times->start.given || start > call->moment.now))
        return invalid(call->failure, "end: %s is not after the start, %s%s",
                       call_when(call, end).text, call_when(call, start).text,
                       times->end.given ? "" : "; give an end or a duration too");
    return end > call->moment.now ||
           invalid(call->failure, "%s: it would end at %s, which is in the past: it is now %s",
                   field, call_when(call, end).text, call_when(call, call->moment.now).text);
}

bool times_for_new(struct call *call, const struct time_request *times, bool endless,
                   struct terms *terms)
{
    if (!endless && !times->end.given && !times->duration.given)
        return invalid(call->failure, "give an end, which may be 'never', or a duration");
    int64_t start = times->start.given ? times->start.value : call->moment.now;
    terms->start = MAX(start, call->moment.now);
    terms->end = NEVER;
    return times_read_end(call, times, start, &terms->end) &&
           check_end(call, times, start, terms->end);
}

bool times_edit(struct call *call, const struct time_request *times, struct terms *terms)
{
    int64_t now = call->moment.now;
    int64_t start = times->start.given ? times->start.value : terms->start;
    int64_t old_end = terms->end;
    if (!times_read_end(call, times, start, &terms->end))
        return false;
    if (terms->start > now || start > now)
        terms->start = MAX(start, now);
    /* An overdue lease may keep the end that it has. */
    if (terms->end == old_end && terms->start <= now)
        return true;
    terms->until_released = false;
    return check_end(call, times, start, terms->end);
}
