/* Bringing a pool up to now. */
#include "admit/repair/loans.h"
#include "admit/repair/private.h"
#include "admit/repair/reminders.h"
#include "ledger/journal.h"
#include "ledger/policies.h"

struct expiry {
    struct ledger *ledger;
    struct pool *pool;
};

static void journal_expiry(const struct promise *promise, void *context)
{
    const struct expiry *expiry = context;
    struct promise_row after = promise_row_of((struct promise_ref){expiry->pool, promise});
    after.outcome = OUTCOME_EXPIRED;
    struct effect *effect = journal_add_promise(expiry->ledger, expiry->pool, promise, &after,
                                                &(struct cause){.action = "expire"});
    effect->entry.time = promise->terms.end;
}

static void cancel_waiting(struct ledger *ledger, struct pool *pool, int64_t time)
{
    g_autoptr(GPtrArray) due = g_ptr_array_new();
    time_index_during(&pool->waiting->time_index, 0, time + 1, due);
    g_ptr_array_sort(due, promise_compare_starts);
    for (guint i = 0; i < due->len; i++) {
        const struct promise *promise = due->pdata[i];
        struct promise_row after = promise_row_of((struct promise_ref){pool, promise});
        after.outcome = OUTCOME_CANCELLED;
        journal_add_promise(ledger, pool, promise, &after, &(struct cause){.action = ACTION_LAPSE})
            ->entry.time = promise->terms.start;
        calendar_remove(pool->waiting, promise);
    }
    calendar_set_now(pool->waiting, time, NULL, NULL);
}

static void set_clock(struct ledger *ledger, struct pool *pool, int64_t time)
{
    ledger->now = time;
    if (pool->waiting)
        cancel_waiting(ledger, pool, time);
    if (pool->loans)
        calendar_set_now(pool->loans, time, journal_expiry, &(struct expiry){ledger, pool});
    size_t mark = ledger_mark(ledger);
    calendar_set_now(pool->calendar, time, journal_expiry, &(struct expiry){ledger, pool});
    for (size_t i = ledger_mark(ledger); i-- > mark;)
        reclaim_note_use(ledger, pool, &((struct effect *)ledger->journal->pdata[i])->entry.subject,
                         &(struct cause){0});
}

static void set_time(struct ledger *ledger, struct pool *pool, int64_t time)
{
    reminders_pass_time(ledger, pool, time, set_clock);
}

/* The latest instant, up to `now`, at which the pool is known to have been in order. */
static int64_t known_until(const struct pool *pool, int64_t now)
{
    if (pool->advanced)
        return MIN(pool->calendar->now, now);
    g_autoptr(GPtrArray) promises = g_ptr_array_new();
    time_index_during(&pool->calendar->time_index, 0, NEVER, promises);
    int64_t latest = 0;
    for (guint i = 0; i < promises->len; i++) {
        int64_t time = terms_details(&((struct promise *)promises->pdata[i])->terms)->written_at;
        latest = time <= now ? MAX(latest, time) : latest;
    }
    return latest;
}

static void note_edge(GArray *edges, int64_t time, int64_t since, int64_t until)
{
    if (time > since && time <= until)
        g_array_append_vals(edges, &(struct range){time, time + 1, 1}, 1);
}

/* The set of the instants in (since, until] at which a promise, or a piece of one, starts or ends.
 */
static GArray *edges_between(const struct calendar *calendar, int64_t since, int64_t until)
{
    GArray *edges = ranges_new();
    g_autoptr(GPtrArray) promises = g_ptr_array_new();
    time_index_during(&calendar->time_index, since, until + 1, promises);
    for (guint i = 0; i < promises->len; i++) {
        const struct terms *terms = &((struct promise *)promises->pdata[i])->terms;
        const GArray *placement = terms_details(terms)->placement;
        note_edge(edges, terms->start, since, until);
        note_edge(edges, terms->end, since, until);
        FOR_EACH (const struct span, span, placement ? NULL : terms_spans(terms))
            note_edge(edges, span->start, since, until);
        for (guint j = placement ? placement_after(placement, terms, since) : 0;
             placement && j < placement->len; j++) {
            const struct piece *piece = &g_array_index(placement, struct piece, j);
            if (piece->start > until)
                break;
            note_edge(edges, piece->start, since, until);
            note_edge(edges, piece->end, since, until);
        }
    }
    ranges_tidy(edges);
    return edges;
}

/* Whether a lease is overdue, or will be by `now`. */
static bool has_overdue(const struct calendar *calendar, int64_t now)
{
    if (calendar_has(calendar, GROUP_OVERDUE))
        return true;
    g_autoptr(GPtrArray) due = g_ptr_array_new();
    time_index_ending_by(&calendar->time_index, MAX(now, calendar->now), due);
    for (guint i = 0; i < due->len; i++)
        if (calendar->until_released || ((struct promise *)due->pdata[i])->terms.until_released)
            return true;
    return false;
}

/* The set of the instants in (since, until] at which the grace of an overdue lease would first
 * reach something. */
static GArray *edges_of_grace(const struct calendar *calendar, int64_t since, int64_t until)
{
    int64_t lead = calendar->overdue_grace - 1;
    GArray *edges = edges_between(calendar, since + lead, until + lead);
    FOR_EACH (struct range, edge, edges)
        *edge = (struct range){edge->first - lead, edge->stop - lead, 1};
    return edges;
}

bool time_may_move(const struct calendar *calendar, int64_t now)
{
    return calendar_has(calendar, GROUP_PLACEMENT_BROKEN) || has_overdue(calendar, now);
}

/* The same, or bind a core. */
static bool needs_watching(const struct calendar *calendar, int64_t now)
{
    return calendar->placed > 0 &&
           (calendar_has(calendar, GROUP_PARTIAL) || time_may_move(calendar, now));
}

static void note_time(const struct log_row *entry, void *time)
{
    *(int64_t *)time = entry->time;
}

/* What has ended since `time` is no longer in the calendar, and its nodes would seem to have been
 * free. So no instant before the pool's last stored change may be gone through again. */
static int64_t after_last_change(struct ledger *ledger, const struct pool *pool, int64_t time,
                                 int64_t now)
{
    int64_t last = time;
    store_each_log_entry(ledger->store,
                         &(struct log_filter){.subject.pool = pool->row.name, .last = 1}, note_time,
                         &last, &ledger->trouble);
    return last <= now ? MAX(last, time) : time;
}

/* The instant after which time is still to be gone through. */
static int64_t passed_until(struct ledger *ledger, const struct pool *pool, int64_t now)
{
    int64_t since = known_until(pool, now);
    return !pool->advanced && (time_may_move(pool->calendar, now) || pool_has_loans(pool))
               ? after_last_change(ledger, pool, since, now)
               : since;
}

/* A lease that starts on a node that is to go down no longer wants another's. */
static bool shortage_may_end(const struct calendar *calendar)
{
    return calendar_has(calendar, GROUP_LEFT_SHORT) &&
           calendar_has(calendar, GROUP_PLACEMENT_BROKEN);
}

/* Each thing is done at the instant that it fell due, so that the outcome doesn't depend on when
 * the pool was last looked at. */
static void pass_time(struct ledger *ledger, struct pool *pool, int64_t now)
{
    const struct cause time_passing = {0};
    int64_t since = passed_until(ledger, pool, now);
    g_autoptr(GArray) edges = edges_between(pool->calendar, since, now);
    g_autoptr(GArray) all = has_overdue(pool->calendar, now)
                                ? edges_of_grace(pool->calendar, since, now)
                                : ranges_new();
    ranges_raise(all, edges);
    FOR_EACH (struct range, range, all) {
        for (int64_t time = range->first; time < range->stop; time++) {
            set_time(ledger, pool, time);
            bool overdue = calendar_has(pool->calendar, GROUP_OVERDUE);
            if (!overdue && ranges_at(edges, time) == 0)
                continue;
            size_t mark = ledger_mark(ledger);
            if (pool->calendar->placed > 0)
                repair_placements(ledger, pool, time,
                                  time + (overdue ? pool->calendar->overdue_grace : 1),
                                  EFFORT_BRIEF, &time_passing);
            if (ledger_mark(ledger) > mark || shortage_may_end(pool->calendar))
                note_shortages(ledger, pool, &time_passing);
            bind_core_ids(ledger, pool, &time_passing);
            loans_take_back(ledger, pool, ledger_mark(ledger), &time_passing, NULL);
        }
    }
}

void advance_pool_to(struct ledger *ledger, struct pool *pool, int64_t time)
{
    size_t mark = ledger_mark(ledger);
    reminders_resume(ledger, pool, time);
    if (needs_watching(pool->calendar, time) || pool_has_loans(pool))
        pass_time(ledger, pool, time);
    set_time(ledger, pool, time);
    journal_note_due(ledger, mark);
    pool->advanced = true;
}

static bool has_site_wide_policy(const struct ledger *ledger)
{
    g_autoptr(GPtrArray) policies = ledger_has_policies(ledger) ? ledger_policies(ledger) : NULL;
    for (guint i = 0; policies && i < policies->len; i++)
        if (!policy_scope(policies->pdata[i]))
            return true;
    return false;
}

/* Whether reclaiming in one pool can change a tier in another, or let in what waits there. */
static bool ties_pools_together(const struct ledger *ledger)
{
    g_autoptr(GPtrArray) pools = has_site_wide_policy(ledger) ? ledger_pools(ledger) : NULL;
    for (guint i = 0; pools && i < pools->len; i++)
        if (((struct pool *)pools->pdata[i])->row.rules.idle_after != NEVER)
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
static void reclaim_beside_shortages(struct ledger *ledger, const GPtrArray *pools, int64_t now)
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
            reclaim_idle(ledger, pools, time);
            for (guint i = 0; i < watched->len; i++)
                if (time > passed_until(ledger, watched->pdata[i], now))
                    advance_pool_to(ledger, watched->pdata[i], time);
        }
    }
}

static void advance_pools_to(struct ledger *ledger, const GPtrArray *pools, int64_t time)
{
    reclaim_beside_shortages(ledger, pools, time);
    reclaim_idle(ledger, pools, time);
    for (guint i = 0; i < pools->len; i++)
        advance_pool_to(ledger, pools->pdata[i], time);
}

/* A lease holds its contract's plan in place, so its end may make room for the queue. Returns the
 * first such end up to `until`, or NEVER. */
static int64_t next_end_in_contract(const struct pool *pool, int64_t until)
{
    const struct calendar *calendar = pool->calendar;
    if (!calendar_has(calendar, GROUP_CONTRACTS) || !pool_has_queue(pool) ||
        calendar->until_released)
        return NEVER;
    g_autoptr(GPtrArray) due = g_ptr_array_new();
    time_index_ending_by(&calendar->time_index, until, due);
    int64_t first = NEVER;
    for (guint i = 0; i < due->len; i++) {
        const struct terms *terms = &((const struct promise *)due->pdata[i])->terms;
        const char *id = terms->kind == KIND_LEASE ? terms_details(terms)->reservation : NULL;
        const struct promise *host = id ? calendar_find_id(calendar, id) : NULL;
        /* One that ends sooner is still here only if nobody has looked since. */
        if (host && terms_contract(&host->terms) && host->terms.end > terms->end &&
            !terms->until_released)
            first = MIN(first, terms->end);
    }
    return first;
}

/* Under a policy of the whole site, what the queue got would depend on how far the other pools had
 * been brought, so there it waits until room is next freed. */
static void hand_on_as_leases_end(struct ledger *ledger, const GPtrArray *pools, int64_t now)
{
    struct pool *pool = pools->len == 1 ? pools->pdata[0] : NULL;
    for (int64_t end; pool && (end = next_end_in_contract(pool, now)) != NEVER &&
                      !has_site_wide_policy(ledger);) {
        advance_pools_to(ledger, pools, end);
        size_t mark = ledger_mark(ledger);
        ledger->hand_on(ledger, pool, end, NEVER, &(struct cause){0});
        tiers_after_reclaiming(ledger, mark);
    }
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
    hand_on_as_leases_end(ledger, pools, now);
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
