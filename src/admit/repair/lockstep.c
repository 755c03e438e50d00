/* Bringing pools up to now: each alone, or all in step where a policy ties them together. */
#include "admit/repair/private.h"
#include "admit/repair/reminders.h"
#include "ledger/policies.h"

/* Under a policy of the whole site, what time does in one pool can change a tier in another, or
 * decide what its queue gets. */
static bool ties_pools_together(const struct ledger *ledger)
{
    g_autoptr(GPtrArray) policies = ledger_has_policies(ledger) ? ledger_policies(ledger) : NULL;
    for (guint i = 0; policies && i < policies->len; i++)
        if (!policy_scope(policies->pdata[i]))
            return true;
    return false;
}

static bool is_up_to(const struct pool *pool, int64_t now)
{
    return pool->advanced && pool->calendar->now == now;
}

/* What time did may have been undone in only some of the pools that go in step. */
static bool others_lag(const struct ledger *ledger)
{
    g_autoptr(GPtrArray) pools = ledger_has_policies(ledger) ? ledger_pools(ledger) : NULL;
    for (guint i = 0; pools && i < pools->len; i++) {
        const struct pool *pool = pools->pdata[i];
        if (!pool->calendar || !is_up_to(pool, ledger->now))
            return ties_pools_together(ledger);
    }
    return false;
}

/* The pool, and those that must go through time in step with it. The caller unrefs the array. */
static GPtrArray *pools_in_step(struct ledger *ledger, struct pool *pool)
{
    if (!ties_pools_together(ledger)) {
        GPtrArray *alone = g_ptr_array_new();
        g_ptr_array_add(alone, pool);
        return alone;
    }
    ledger->lockstep = LOCKSTEP_LOADING;
    return ledger_load_aside(ledger);
}

/* The end of a shortage starts idle timers, so they are looked at again wherever one may end. */
static void watch_shortages(struct ledger *ledger, const GPtrArray *pools, int64_t now)
{
    g_autoptr(GArray) all = ranges_new();
    g_autoptr(GPtrArray) watched = g_ptr_array_new();
    for (guint i = 0; i < pools->len; i++) {
        struct pool *pool = pools->pdata[i];
        if (pool->row.rules.idle_after == NEVER || !shortage_may_end(pool->calendar))
            continue;
        g_autoptr(GArray) edges =
            edges_between(pool->calendar, passed_until(ledger, pool, now), now - 1);
        ranges_raise(all, edges);
        g_ptr_array_add(watched, pool);
    }
    FOR_EACH (const struct range, range, all) {
        for (int64_t time = range->first; time < range->stop; time++) {
            do_what_is_due(ledger, pools, time);
            for (guint i = 0; i < watched->len; i++)
                if (time > passed_until(ledger, watched->pdata[i], now))
                    advance_pool_to(ledger, watched->pdata[i], time);
        }
    }
}

static void advance_pools_to(struct ledger *ledger, const GPtrArray *pools, int64_t time)
{
    watch_shortages(ledger, pools, time);
    do_what_is_due(ledger, pools, time);
    for (guint i = 0; i < pools->len; i++)
        advance_pool_to(ledger, pools->pdata[i], time);
}

/* A request can tie a pool that it has changed to others that lag. What is new in that pool is then
 * the request's doing, and is told when it ends. The caller unrefs the array. */
static GPtrArray *pools_changed_by_request(const struct ledger *ledger)
{
    GPtrArray *pools = g_ptr_array_new();
    g_auto(GStrv) names = ledger_changed_pools(ledger);
    for (char **name = names; *name; name++) {
        struct pool *pool = ledger_pool(ledger, *name);
        if (pool && pool->calendar && is_up_to(pool, ledger->now))
            g_ptr_array_add(pools, pool);
    }
    return pools;
}

void advance_pool(struct ledger *ledger, struct pool *pool)
{
    int64_t now = ledger->now;
    if (ledger->lockstep == LOCKSTEP_LOADING ||
        (is_up_to(pool, now) && (ledger->lockstep != LOCKSTEP_OFF || !others_lag(ledger))))
        return;
    if (ledger->lockstep == LOCKSTEP_ADVANCING) {
        advance_pool_to(ledger, pool, now);
        return;
    }
    size_t mark = ledger_mark(ledger);
    g_autoptr(GPtrArray) changed = pools_changed_by_request(ledger);
    g_autoptr(GPtrArray) pools = pools_in_step(ledger, pool);
    ledger->lockstep = LOCKSTEP_ADVANCING;
    advance_pools_to(ledger, pools, now);
    for (guint i = 0; i < pools->len; i++)
        if (calendar_has(((struct pool *)pools->pdata[i])->calendar, GROUP_SERIES))
            series_renew(ledger, pools->pdata[i]);
    for (guint i = 0; i < pools->len; i++)
        if (!g_ptr_array_find(changed, pools->pdata[i], NULL))
            reminders_review(ledger, pools->pdata[i]);
    journal_note_due(ledger, mark);
    ledger->lockstep = LOCKSTEP_OFF;
}
