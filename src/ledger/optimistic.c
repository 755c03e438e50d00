#include "ledger/optimistic.h"

#include "ledger/journal.h"

void optimistic_begin(struct ledger *ledger, struct optimistic *optimistic)
{
    /* What time did to other pools would be stored too, over whatever others have made of them. */
    ledger_undo_to(ledger, 0);
    if (optimistic->count > 0)
        ledger->site.last_serial = optimistic->after;
    optimistic->base = ledger->site.last_serial;
    optimistic->stale = false;
}

struct review {
    const struct ledger *ledger;
    bool matters;
};

static void review_entry(const struct log_row *entry, void *context)
{
    struct review *review = context;
    const struct ledger *ledger = review->ledger;
    const struct pool *pool =
        entry->subject.terms.serial ? ledger_pool(ledger, entry->subject.pool) : NULL;
    review->matters |=
        !pool || pool->loaded_for == ledger->request ||
        g_hash_table_contains(ledger->surveyed,
                              terms_account(&entry->subject.terms, entry->subject.project));
}

static bool changes_only_promises(const struct ledger *ledger)
{
    for (guint i = 0; i < ledger->journal->len; i++)
        if (((struct effect *)ledger->journal->pdata[i])->type != EFFECT_PROMISE)
            return false;
    return true;
}

static void depend_on_changed_pools(struct ledger *ledger)
{
    for (guint i = 0; i < ledger->journal->len; i++) {
        struct pool *pool = ((struct effect *)ledger->journal->pdata[i])->pool;
        if (pool)
            pool->loaded_for = ledger->request;
    }
}

static bool review_log(struct ledger *ledger, const struct site_row *site, bool *matters,
                       struct failure *failure)
{
    depend_on_changed_pools(ledger);
    int64_t behind = site->last_seq - ledger->site.last_seq;
    struct review review = {ledger, behind < 0 || site->generation != ledger->site.generation ||
                                        (behind > 0 && !changes_only_promises(ledger))};
    bool ok =
        behind == 0 || review.matters ||
        store_each_log_entry(ledger->store, &(struct log_filter){.after = ledger->site.last_seq},
                             review_entry, &review, failure);
    *matters = review.matters;
    return ok;
}

static bool prepare_retry(struct ledger *ledger, struct optimistic *optimistic,
                          const struct site_row *site, int64_t serials, struct failure *failure)
{
    optimistic->stale = true;
    ledger_undo_to(ledger, 0);
    if (!cache_update(ledger, site, failure))
        return false;
    if (serials > optimistic->count) {
        optimistic->after = ledger->site.last_serial;
        optimistic->count = serials;
        ledger->site.last_serial += serials;
        ledger->site_changed = true;
    }
    return true;
}

bool optimistic_validate(struct ledger *ledger, struct optimistic *optimistic,
                         struct failure *failure)
{
    struct site_row site = {0};
    bool stale = false;
    if (!store_commit(ledger->store, failure) || !store_begin(ledger->store, true, failure) ||
        !store_read_site(ledger->store, &site, failure) ||
        !review_log(ledger, &site, &stale, failure))
        return false;
    int64_t serials = ledger->site.last_serial - optimistic->base;
    bool serials_taken =
        serials > optimistic->count && site.last_serial != optimistic->base + optimistic->count;
    if (stale || serials_taken)
        return prepare_retry(ledger, optimistic, &site, serials, failure);
    if (site.last_seq > ledger->site.last_seq && !cache_apply_log(ledger, failure))
        return false;
    site.last_serial = MAX(site.last_serial, ledger->site.last_serial);
    ledger->site = site;
    ledger->now = MAX(ledger->now, site.clock);
    return true;
}
