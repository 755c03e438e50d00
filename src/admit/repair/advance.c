/* Taking one pool through time. */
#include "admit/repair/loans.h"
#include "admit/repair/private.h"
#include "admit/repair/reminders.h"
#include "ledger/journal.h"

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

GArray *edges_between(const struct calendar *calendar, int64_t since, int64_t until)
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

int64_t after_last_change(struct ledger *ledger, const struct pool *pool, int64_t time, int64_t now)
{
    int64_t last = time;
    store_each_log_entry(ledger->store,
                         &(struct log_filter){.subject.pool = pool->row.name, .last = 1}, note_time,
                         &last, &ledger->trouble);
    return last <= now ? MAX(last, time) : time;
}

int64_t passed_until(struct ledger *ledger, const struct pool *pool, int64_t now)
{
    int64_t since = known_until(pool, now);
    return !pool->advanced && (time_may_move(pool->calendar, now) || pool_has_loans(pool))
               ? after_last_change(ledger, pool, since, now)
               : since;
}

bool shortage_may_end(const struct calendar *calendar)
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
