/* Taking back reservations that stand idle. */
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

void reclaim(struct ledger *ledger, struct promise_ref part, int64_t until)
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
