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
    GHashTable *footprints; /* struct write_extent, by pool */
    bool matters;
};

/* What a request's changes touch in one pool. */
struct write_extent {
    GArray *times;        /* ranges */
    GHashTable *projects; /* the set of those that name a promise, or answer for it */
};

static void free_footprint(void *item)
{
    struct write_extent *footprint = item;
    g_array_unref(footprint->times);
    g_hash_table_unref(footprint->projects);
    g_free(footprint);
}

/* All the time that the promise holds, before and after the change. */
static struct range times_of(const struct pool *pool, const struct log_row *entry)
{
    const struct terms *is = &entry->subject.terms;
    const struct terms *was = entry->was.count > 0 ? &entry->was : is;
    bool open_ended = is->kind == KIND_LEASE && (pool->row.until_released || is->until_released);
    return (struct range){MIN(is->start, was->start), open_ended ? NEVER : MAX(is->end, was->end),
                          1};
}

static GHashTable *footprints_of(const struct ledger *ledger)
{
    GHashTable *footprints = g_hash_table_new_full(NULL, NULL, NULL, free_footprint);
    for (guint i = 0; i < ledger->journal->len; i++) {
        const struct effect *effect = ledger->journal->pdata[i];
        const struct promise_row *row = &effect->entry.subject;
        if (effect->type == EFFECT_NOTICE)
            continue;
        struct write_extent *footprint = g_hash_table_lookup(footprints, effect->pool);
        if (!footprint) {
            footprint = g_new(struct write_extent, 1);
            *footprint =
                (struct write_extent){ranges_new(), g_hash_table_new(g_str_hash, g_str_equal)};
            g_hash_table_insert(footprints, effect->pool, footprint);
        }
        struct range times = times_of(effect->pool, &effect->entry);
        g_array_append_val(footprint->times, times);
        g_hash_table_add(footprint->projects, (char *)row->project);
        g_hash_table_add(footprint->projects, (char *)terms_account(&row->terms, row->project));
    }
    return footprints;
}

/* Counts and placements hold instant by instant, and limits project by project. But in a pool
 * without names, one change can have everything placed. */
static bool is_apart(const struct review *review, const struct pool *pool,
                     const struct log_row *entry)
{
    const struct promise_row *row = &entry->subject;
    const struct write_extent *footprint = g_hash_table_lookup(review->footprints, pool);
    if (!footprint || pool->waiting || pool->loans || pool_has_queue(pool) ||
        g_hash_table_contains(footprint->projects, row->project) ||
        g_hash_table_contains(footprint->projects, terms_account(&row->terms, row->project)) ||
        (!pool_node_names(pool) &&
         (pool->calendar->placed > 0 || terms_details(&row->terms)->placement)))
        return false;
    struct range times = times_of(pool, entry);
    FOR_EACH (const struct range, own, footprint->times)
        if (own->first <= times.stop && times.first <= own->stop)
            return false;
    return true;
}

static void review_entry(const struct log_row *entry, void *context)
{
    struct review *review = context;
    const struct ledger *ledger = review->ledger;
    const struct pool *pool =
        entry->subject.terms.serial ? ledger_pool(ledger, entry->subject.pool) : NULL;
    review->matters =
        review->matters || !pool ||
        g_hash_table_contains(ledger->projects_read,
                              terms_account(&entry->subject.terms, entry->subject.project)) ||
        (pool->loaded_for == ledger->request && !is_apart(review, pool, entry));
}

static bool changes_only_promises(const struct ledger *ledger)
{
    for (guint i = 0; i < ledger->journal->len; i++) {
        enum effect_type type = ((struct effect *)ledger->journal->pdata[i])->type;
        if (type != EFFECT_PROMISE && type != EFFECT_NOTICE)
            return false;
    }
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
    *matters = cache_is_cut_off(ledger, site) || (behind > 0 && !changes_only_promises(ledger));
    if (behind == 0 || *matters)
        return true;
    g_autoptr(GHashTable) footprints = footprints_of(ledger);
    struct review review = {ledger, footprints, false};
    bool ok =
        store_each_log_entry(ledger->store, &(struct log_filter){.after = ledger->site.last_seq},
                             review_entry, &review, failure);
    *matters = review.matters;
    return ok;
}

static bool prepare_retry(struct ledger *ledger, struct optimistic *optimistic,
                          const struct site_row *site, int64_t serials, struct failure *failure)
{
    optimistic->stale = true;
    /* What was reviewed for notices is undone too. */
    for (guint i = 0; i < ledger->journal->len; i++) {
        struct pool *pool = ((struct effect *)ledger->journal->pdata[i])->pool;
        if (pool)
            pool->advanced = false;
    }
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
