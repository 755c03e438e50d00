/* Taking back reservations that stand idle. */
#include <string.h>

#include "admit/repair/private.h"
#include "base/sorted.h"
#include "ledger/policies.h"
#include "place/series.h"
#include "policy/idle.h"

/* Whether a lease that is still running has kept the reservation from being idle so far. */
static bool is_kept_busy(const struct pool *pool, const struct promise *reservation, int64_t time)
{
    const struct terms *terms = &reservation->terms;
    int64_t since = MAX(terms->start, terms_details(terms)->idle_since);
    return holder_has_lease_by(reservation->holder, MIN(time, since + pool->row.rules.idle_after));
}

void reclaim_note_use(struct ledger *ledger, struct pool *pool, const struct promise_row *lease,
                      const struct cause *cause)
{
    const struct holder *holder =
        calendar_holder(pool->calendar, terms_holder(&lease->terms, lease->project));
    if (pool->row.rules.idle_after == NEVER || lease->terms.kind != KIND_LEASE ||
        lease->terms.standing != STANDING_FIRM || lease->outcome == OUTCOME_CANCELLED || !holder ||
        holder->promises == holder->leases)
        return;
    g_autoptr(GPtrArray) promises = calendar_account(pool->calendar, holder->account);
    g_ptr_array_sort(promises, promise_compare);
    struct cause using = cause_after(cause, "use");
    int64_t end = lease->terms.end;
    for (guint i = 0; i < promises->len; i++) {
        struct promise_ref part = {pool, promises->pdata[i]};
        struct terms terms = part.promise->terms;
        if (part.promise->holder != holder || !idle_applies(&terms) || terms.start >= end ||
            terms_details(&terms)->idle_since >= end ||
            (holder->leases > 0 && is_kept_busy(pool, part.promise, end)))
            continue;
        ledger_edit_details(ledger, &terms)->idle_since = end;
        ledger_change_promise(ledger, part, &terms, &using);
    }
}

/* Where something that lies within one occurrence is to end. */
static int64_t end_within(const GArray *forfeits, int64_t start, int64_t end)
{
    guint index = FIRST_ABOVE(struct range, stop, forfeits, start);
    return index < forfeits->len ? MIN(end, g_array_index(forfeits, struct range, index).first)
                                 : end;
}

/* Returns whether the series has anything left. */
static bool cut_occurrences(struct terms *terms, struct details *details, const GArray *forfeits)
{
    GArray *spans = g_array_copy(details->when.occurrences);
    details->reclaimed =
        g_array_index(forfeits, struct range, forfeits->len - 1).stop == terms->end;
    FOR_EACH (struct span, span, spans)
        span->end = end_within(forfeits, span->start, span->end);
    series_set_spans(terms, details, spans);
    details_forget_ids(details);
    GArray *placement = details->placement ? placement_new() : NULL;
    FOR_EACH (const struct piece, piece, details->placement) {
        struct piece kept = {piece->start, end_within(forfeits, piece->start, piece->end),
                             piece->nodes};
        /* Its last nodes are shown once it is over. */
        if (kept.end > kept.start && (kept.end > details->written_at || kept.end == terms->end))
            g_array_append_val(placement, kept);
    }
    details_set_array(&details->placement, placement);
    return terms->end > details->written_at;
}

/* Changing a series takes time by its length, so all that it forfeits by `until` goes at once. */
static void reclaim(struct ledger *ledger, struct promise_ref part, int64_t until)
{
    const struct cause cause = {.action = ACTION_RECLAIM};
    g_autoptr(GArray) forfeits =
        idle_forfeits(part.pool->calendar, &part.pool->row.rules, part.promise, until, until);
    g_array_set_size(forfeits, FIRST_ABOVE(struct range, first, forfeits, until));
    if (forfeits->len == 0)
        return;
    struct range *first = &g_array_index(forfeits, struct range, 0);
    first->first = MIN(MAX(first->first, ledger->now), first->stop);
    struct promise_row row = promise_row_of(part);
    struct details *details = ledger_edit_details(ledger, &row.terms);
    if (terms_intermittent(&row.terms) && cut_occurrences(&row.terms, details, forfeits)) {
        ledger_change_promise(ledger, part, &row.terms, &cause);
    } else {
        details->reclaimed = true;
        row.terms.end = ledger->now;
        row.outcome = OUTCOME_RELEASED;
        journal_add_promise(ledger, part.pool, part.promise, &row, &cause);
        calendar_remove(part.pool->calendar, part.promise);
    }
    if (ledger_has_policies(ledger))
        mark_uncovered_leases(ledger, ledger->journal->pdata[ledger->journal->len - 1]);
    repair_after_change(ledger, part.pool, ledger->now,
                        g_array_index(forfeits, struct range, forfeits->len - 1).stop, &cause);
}

struct due {
    int64_t time, serial;
    struct pool *pool;
    char id[];
};

static int by_time(const void *first, const void *second, void *unused)
{
    const struct due *a = first;
    const struct due *b = second;
    (void)unused;
    return a->time != b->time ? (a->time > b->time) - (a->time < b->time)
                              : (a->serial > b->serial) - (a->serial < b->serial);
}

static void enqueue(GSequence *queue, struct pool *pool, const struct promise *promise, int64_t now)
{
    int64_t time = idle_due(pool->calendar, &pool->row.rules, promise, now, now);
    if (time > now)
        return;
    size_t size = strlen(promise->id) + 1;
    struct due *due = g_malloc(sizeof *due + size);
    *due = (struct due){time, promise->terms.serial, pool};
    memcpy(due->id, promise->id, size);
    g_sequence_insert_sorted(queue, due, by_time, NULL);
}

static void enqueue_all(GSequence *queue, const GPtrArray *pools, int64_t now)
{
    g_sequence_remove_range(g_sequence_get_begin_iter(queue), g_sequence_get_end_iter(queue));
    for (guint i = 0; i < pools->len; i++) {
        struct pool *pool = pools->pdata[i];
        g_autoptr(GPtrArray) begun = g_ptr_array_new();
        if (now >= pool->row.rules.idle_after)
            time_index_during(&pool->calendar->time_index, 0, now - pool->row.rules.idle_after + 1,
                              begun);
        for (guint j = 0; j < begun->len; j++)
            if (idle_applies(&((struct promise *)begun->pdata[j])->terms))
                enqueue(queue, pool, begun->pdata[j], now);
    }
}

void reclaim_idle(struct ledger *ledger, const GPtrArray *pools, int64_t now)
{
    g_autoptr(GSequence) queue = g_sequence_new(g_free);
    enqueue_all(queue, pools, now);
    for (int64_t time = 0; !g_sequence_is_empty(queue);) {
        GSequenceIter *first = g_sequence_get_begin_iter(queue);
        const struct due *due = g_sequence_get(first);
        struct pool *pool = due->pool;
        time = MAX(time, due->time);
        advance_pool_to(ledger, pool, time);
        struct promise_ref part = {pool, calendar_find_id(pool->calendar, due->id)};
        /* A shortage that has arisen meanwhile has stopped its timer. */
        if (part.promise && terms_details(&part.promise->terms)->lacking &&
            idle_due(pool->calendar, &pool->row.rules, part.promise, now, now) > time) {
            g_sequence_remove(first);
            enqueue(queue, pool, part.promise, now);
            continue;
        }
        size_t mark = ledger_mark(ledger);
        bool was_short = calendar_has(pool->calendar, GROUP_LEFT_SHORT);
        bool promotes = part.promise && tiers_may_promote(ledger, part);
        bool hands_on = pool_has_queue(pool);
        /* A series forfeits its occurrences one by one where each can bear on other promises. */
        bool one_by_one = promotes || hands_on || time_may_move(pool->calendar, now);
        if (part.promise)
            reclaim(ledger, part, one_by_one ? time : now);
        bool reclaimed = ledger_mark(ledger) > mark;
        if (promotes)
            tiers_after_reclaiming(ledger, mark);
        if (reclaimed && hands_on) {
            mark = ledger_mark(ledger);
            ledger->hand_on(ledger, pool, time, NEVER, &(struct cause){0});
            tiers_after_reclaiming(ledger, mark);
        }
        const struct promise *left = one_by_one ? calendar_find_id(pool->calendar, due->id) : NULL;
        g_sequence_remove(first);
        /* What that freed may have filled another sooner, or ended its shortage, and so started its
         * timer. */
        if (reclaimed &&
            (calendar_has(pool->calendar, GROUP_FIRST_AVAILABLE) || was_short || hands_on))
            enqueue_all(queue, pools, now);
        else if (left && idle_due(pool->calendar, &pool->row.rules, left, now, now) > time)
            enqueue(queue, pool, left, now);
    }
}
