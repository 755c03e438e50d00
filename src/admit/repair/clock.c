/* Setting back a clock that ran ahead. */
#include <inttypes.h>
#include <string.h>

#include "admit/repair/repair.h"
#include "base/instant.h"
#include "ledger/journal.h"
#include "place/overlaps.h"

struct revival {
    struct ledger *ledger;
    const struct cause *cause;
    promise_visitor *on_revival;
    void *context;
};

/* The name, cut at a character if need be, with "~" and the serial. */
static struct short_text distinct_name(const struct promise_row *row)
{
    struct short_text suffix = short_text_of("~%" PRId64, row->terms.serial);
    const char *cut = NULL;
    size_t room = MAX_NAME_BYTES - strlen(suffix.text);
    g_utf8_validate_len(row->name, MIN(strlen(row->name), room), &cut);
    return short_text_of("%.*s%s", (int)(cut - row->name), row->name, suffix.text);
}

static void revive(const struct promise_row *expired, void *context)
{
    const struct revival *revival = context;
    struct pool *pool = ledger_pool(revival->ledger, expired->pool);
    if (!pool)
        return;
    struct promise_row row = *expired;
    struct short_text other_name = distinct_name(expired);
    if (pool_find(pool, row.project, row.name))
        row.name = other_name.text;
    if (pool_find(pool, row.project, row.name))
        return;
    row.outcome = OUTCOME_OPEN;
    if (row.terms.details && row.terms.serial <= pool->row.after_serial)
        return;
    /* Its nodes may have gone to others since. */
    if (terms_details(&row.terms)->placement) {
        struct details *details = ledger_edit_details(revival->ledger, &row.terms);
        details->placement_broken = true;
        details_forget_ids(details);
    }
    journal_add_promise(revival->ledger, pool, NULL, &row, revival->cause);
    cache_set_promise(pool, &row);
    revival->on_revival(&row, revival->context);
}

/* A placement says nothing of the time before it was written, and that is to come again. */
static void rewind_placements(struct ledger *ledger, struct pool *pool, const struct cause *cause)
{
    g_autoptr(GPtrArray) promises = calendar_all(pool->calendar);
    for (guint i = 0; i < promises->len; i++) {
        struct promise_ref part = {pool, promises->pdata[i]};
        struct terms terms = part.promise->terms;
        if (!terms_details(&terms)->placement || (terms.details->written_at <= ledger->now &&
                                                  placement_holds(pool->calendar, part.promise)))
            continue;
        g_autoptr(GArray) spans = calendar_spans(pool->calendar, &terms);
        GArray *placement = g_array_copy(terms_details(&terms)->placement);
        placement_tidy(placement, ledger->now);
        placement_reach_back(placement, spans);
        struct details *details = ledger_edit_details(ledger, &terms);
        details_set_array(&details->placement, placement);
        details->placement_broken = true;
        if (terms.start > ledger->now)
            details_forget_ids(details);
        ledger_change_promise(ledger, part, &terms, cause);
    }
}

bool clock_reset(struct ledger *ledger, int64_t now, const struct cause *cause,
                 promise_visitor *on_revival, void *context, struct failure *failure)
{
    ledger_undo_to(ledger, 0);
    ledger->now = now;
    struct short_text detail = short_text_of("clock %s -> %s", instant_utc(ledger->site.clock).text,
                                             instant_utc(now).text);
    journal_add(ledger, EFFECT_CLOCK, &(struct log_row){.cause = *cause, .detail = detail.text});
    g_autoptr(GPtrArray) pools = ledger_pools(ledger);
    for (guint i = 0; i < pools->len; i++) {
        struct pool *pool = pools->pdata[i];
        if (!ledger_load(ledger, pool, failure))
            return false;
        pool->told.stored_until = CLAMP(pool->told.stored_until, -now, now);
    }
    if (!store_each_promise_expired_after(ledger->store, now, revive,
                                          &(struct revival){ledger, cause, on_revival, context},
                                          failure))
        return false;
    for (guint i = 0; i < pools->len; i++) {
        struct pool *pool = pools->pdata[i];
        if (pool->calendar->placed > 0)
            rewind_placements(ledger, pool, cause);
        if (pool->calendar->named || pool->calendar->placed > 0)
            place_all_promises(ledger, pool, cause);
        repair_after_change(ledger, pool, now, NEVER, cause);
    }
    g_hash_table_remove_all(ledger->pasts);
    return true;
}
