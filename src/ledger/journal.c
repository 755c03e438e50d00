#include "ledger/journal.h"

#include <string.h>

#include "base/text.h"
#include "ledger/ceilings.h"
#include "store/tables/meter.h"
#include "store/tables/notices.h"
#include "store/tables/policies.h"
#include "store/tables/rosters.h"

enum {
    WORK_AN_EFFECT = 200,
    SPANS_A_ROW = 25, /* cost as much as a row does to store, and for other processes to take in */
};

static bool is_time_passing(const struct effect *effect)
{
    return cause_is_time(&effect->entry.cause);
}

/* What the effect counts for in a budget. */
static int64_t rows_of(const struct effect *effect)
{
    const struct terms *terms = &effect->entry.subject.terms;
    const GArray *spans = terms_spans(terms);
    const GArray *pieces = terms_details(terms)->placement;
    return is_time_passing(effect)
               ? 0
               : 1 + ((spans ? spans->len : 0) + (pieces ? pieces->len : 0)) / SPANS_A_ROW;
}

struct effect *journal_add(struct ledger *ledger, enum effect_type type,
                           const struct log_row *entry)
{
    struct log_row copy = *entry;
    const char **texts[] = {&copy.cause.action,       &copy.cause.user,       &copy.cause.via,
                            &copy.subject.project,    &copy.subject.name,     &copy.subject.pool,
                            &copy.subject.terms.user, &copy.subject.ended_by, &copy.detail};
    struct effect *effect = text_pack_behind(sizeof *effect, texts, G_N_ELEMENTS(texts));
    effect->type = type;
    effect->entry = copy;
    effect->entry.time = ledger->now;
    g_ptr_array_add(ledger->journal, effect);
    ledger->budget.rows += rows_of(effect);
    budget_spend(&ledger->budget, WORK_AN_EFFECT);
    return effect;
}

struct effect *journal_add_promise(struct ledger *ledger, struct pool *pool,
                                   const struct promise *before, const struct promise_row *after,
                                   const struct cause *cause)
{
    struct log_row entry = {.cause = *cause, .subject = *after};
    if (before)
        entry.was = before->terms;
    if (after->outcome == OUTCOME_CANCELLED || (before && after->outcome == OUTCOME_RELEASED))
        entry.subject.ended_by = cause->user;
    struct effect *effect = journal_add(ledger, EFFECT_PROMISE, &entry);
    effect->pool = pool;
    effect->notice_period = pool->row.rules.notice;
    effect->node = effect->was_node = pool_node(&pool->row);
    details_ref(entry.subject.terms.details);
    details_ref(entry.was.details);
    ceiling_raise(pool, after);
    return effect;
}

void effect_free(void *item)
{
    struct effect *effect = item;
    if (effect->pool_change) {
        pool_row_unref(&effect->pool_change->before);
        pool_row_unref(&effect->pool_change->after);
    }
    details_unref(effect->entry.subject.terms.details);
    details_unref(effect->entry.was.details);
    g_free(effect->notice);
    g_free(effect->pool_change);
    g_free(effect->policy_change);
    roster_free(effect->roster_before);
    g_free(effect);
}

static void undo_promise(struct ledger *ledger, const struct effect *effect)
{
    struct promise_row before = effect->entry.subject;
    before.terms = effect->entry.was;
    before.terms.serial = effect->entry.subject.terms.serial;
    before.outcome = before.terms.count > 0 ? OUTCOME_OPEN : OUTCOME_CANCELLED;
    cache_set_promise(effect->pool, &before);
    ledger->site.last_serial -= effect->took_serial;
}

static void undo(struct ledger *ledger, struct effect *effect)
{
    if (effect->fell_due)
        effect->pool->advanced = false;
    switch (effect->type) {
    case EFFECT_PROMISE:
        undo_promise(ledger, effect);
        break;
    case EFFECT_RECORD:
        ledger->site.last_serial -= effect->took_serial;
        cache_forget_past(ledger, &effect->entry.subject);
        break;
    case EFFECT_POLICY:
        cache_set_policy(ledger, &effect->policy_change->before, effect->policy_change->existed);
        break;
    case EFFECT_POOL:
        if (effect->pool_change->was_placed)
            cache_set_pool(effect->pool, &effect->pool_change->before,
                           effect->pool_change->existed);
        else
            cache_drop_pool(ledger, effect->pool);
        break;
    case EFFECT_MEMBERS:
        g_hash_table_insert(ledger->members, g_strdup(effect->entry.subject.project),
                            g_steal_pointer(&effect->roster_before));
        break;
    case EFFECT_NOTICE:
    case EFFECT_CLOCK:
        break;
    }
}

GStrv ledger_changed_pools(const struct ledger *ledger)
{
    g_autoptr(GHashTable) seen = g_hash_table_new(NULL, NULL);
    GPtrArray *names = g_ptr_array_new();
    for (guint i = ledger->settled; i < ledger->journal->len; i++) {
        const struct effect *effect = ledger->journal->pdata[i];
        if (effect->pool && !is_time_passing(effect) && g_hash_table_add(seen, effect->pool))
            g_ptr_array_add(names, g_strdup(effect->pool->row.name));
    }
    text_sort(names);
    g_ptr_array_add(names, NULL);
    return (GStrv)g_ptr_array_free(names, FALSE);
}

size_t ledger_mark(const struct ledger *ledger)
{
    return ledger->journal->len;
}

void journal_note_due(struct ledger *ledger, size_t mark)
{
    for (size_t i = mark; i < ledger->journal->len; i++) {
        struct effect *effect = ledger->journal->pdata[i];
        effect->fell_due = effect->pool && is_time_passing(effect);
    }
}

void ledger_undo_to(struct ledger *ledger, size_t mark)
{
    while (ledger->journal->len > mark) {
        guint last = ledger->journal->len - 1;
        /* A budget that is exceeded must stay so. */
        if (!budget_exceeded(&ledger->budget))
            ledger->budget.rows -= rows_of(ledger->journal->pdata[last]);
        undo(ledger, ledger->journal->pdata[last]);
        g_ptr_array_remove_index(ledger->journal, last);
    }
    ledger->settled = MIN(ledger->settled, ledger->journal->len);
    ledger->tiered = MIN(ledger->tiered, ledger->journal->len);
}

/* What time did, at the head of the journal, stays there so that the next read need not repeat it.
 * It is undone if the clock goes back or another process writes, and stored by the next write. */
void ledger_discard(struct ledger *ledger)
{
    guint kept = ledger->settled;
    while (kept < ledger->journal->len && is_time_passing(ledger->journal->pdata[kept]))
        kept++;
    /* The serials that others get would then depend on who had looked. */
    for (guint i = ledger->settled; i < kept; i++)
        if (((const struct effect *)ledger->journal->pdata[i])->took_serial)
            kept = 0;
    ledger_undo_to(ledger, kept);
    ledger->settled = kept;
}

static bool store_pool(struct store *store, const struct pool_change *change, int64_t time,
                       struct failure *failure)
{
    const struct pool_row *row = &change->after;
    const struct tariff *tariff = &row->rules.tariff;
    if (!change->exists)
        return store_remove_pool(store, row->name, time, failure);
    return store_write_pool(store, row, time, failure) &&
           ((change->existed &&
             memcmp(&change->before.rules.tariff, tariff, sizeof *tariff) == 0) ||
            store_write_rate(store, row->name, time, tariff, failure));
}

static bool store_subject(struct ledger *ledger, const struct effect *effect,
                          struct failure *failure)
{
    const struct log_row *entry = &effect->entry;
    switch (effect->type) {
    case EFFECT_PROMISE:
    case EFFECT_RECORD:
        return meter_store_effect(ledger, effect, failure) &&
               store_write_promise(ledger->store, &entry->subject, failure) &&
               (entry->subject.terms.details == entry->was.details ||
                store_write_details(ledger->store, &entry->subject.terms, failure));
    case EFFECT_POOL:
        return store_pool(ledger->store, effect->pool_change, entry->time, failure);
    case EFFECT_POLICY:
        return (effect->policy_change->exists ? store_write_policy : store_remove_policy)(
            ledger->store, &effect->policy_change->after, failure);
    case EFFECT_MEMBERS:
        return store_write_roster(ledger->store, entry->subject.project,
                                  g_hash_table_lookup(ledger->members, entry->subject.project),
                                  failure);
    case EFFECT_CLOCK:
        return store_rewind_meter(ledger->store, entry->time, failure) &&
               store_rewind_notices(ledger->store, entry->time, failure);
    case EFFECT_NOTICE:
        break;
    }
    return true;
}

bool ledger_keep(struct ledger *ledger, bool pretended, struct failure *failure)
{
    struct site_row *site = &ledger->site;
    if (!cache_is_untroubled(ledger, failure))
        return false;
    if (ledger->journal->len == 0)
        return true;
    if (site->last_seq == 0)
        site->test_clock = pretended;
    site->clock = ledger->now;
    ledger->site_changed = true;
    for (guint i = 0; i < ledger->journal->len; i++) {
        struct effect *effect = ledger->journal->pdata[i];
        if (effect->type == EFFECT_NOTICE)
            continue;
        effect->entry.seq = ++site->last_seq;
        if (!store_subject(ledger, effect, failure) ||
            !store_append_log(ledger->store, &effect->entry, failure))
            return false;
    }
    if (!notices_store(ledger, pretended, failure))
        return false;
    g_ptr_array_set_size(ledger->journal, 0);
    ledger->settled = ledger->tiered = 0;
    return true;
}
