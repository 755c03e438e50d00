/* The order of the checks: the database, the log and the meter, and then each pool as it is now. */
#include "verify/verify.h"

#include <string.h>

#include "base/sorted.h"
#include "place/conflicts.h"
#include "store/inspection.h"
#include "verify/limits.h"

struct inquiry {
    struct findings *findings;
    struct history history;
    struct policy_audit policies;
    GStringChunk *texts;
    GHashTable *open;     /* struct stored_promise, by serial */
    GHashTable *ids;      /* the set of "pool/project/name" of those */
    GHashTable *unusable; /* the set of pools that the engine can't be given */
};

static void free_entry(void *item)
{
    struct stored_promise *entry = item;
    details_unref(entry->row.terms.details);
    if (entry->holds)
        g_array_unref(entry->holds);
    g_free(entry);
}

static void note_flaw(const char *pool, const char *id, const char *flaw, void *findings)
{
    findings_add(findings, TOPIC_DATABASE, (struct subject){pool, id}, "%s", flaw);
}

static void note_reference(const char *pool, const char *id, const char *flaw, void *findings)
{
    findings_add(findings, TOPIC_ROWS, (struct subject){pool, id}, "%s", flaw);
}

/* Takes the row in place of any earlier one of the promise. */
static void keep(const struct promise_row *row, void *context)
{
    struct inquiry *inquiry = context;
    g_hash_table_remove(inquiry->open, &row->terms.serial);
    if (row->outcome != OUTCOME_OPEN)
        return;
    struct stored_promise *entry = g_new0(struct stored_promise, 1);
    entry->row = (struct promise_row){g_string_chunk_insert_const(inquiry->texts, row->pool),
                                      g_string_chunk_insert_const(inquiry->texts, row->project),
                                      g_string_chunk_insert(inquiry->texts, row->name),
                                      row->terms,
                                      row->outcome,
                                      NULL};
    if (row->terms.user)
        entry->row.terms.user = g_string_chunk_insert_const(inquiry->texts, row->terms.user);
    details_ref(row->terms.details);
    g_hash_table_insert(inquiry->open, &entry->row.terms.serial, entry);
}

static void read_row(const struct promise_row *row, bool sound, void *context)
{
    struct inquiry *inquiry = context;
    struct findings *findings = inquiry->findings;
    bool open = row->outcome == OUTCOME_OPEN;
    findings->checked.promises++;
    history_check_row(&inquiry->history, row, sound);
    if (!sound)
        findings_add_about(findings, TOPIC_ROWS, row,
                           "its row, with the serial %" PRId64
                           ", holds what earmark can't have written%s",
                           row->terms.serial, open ? ", so its pool can't be used" : "");
    else if (!open)
        return;
    else if (g_hash_table_add(inquiry->ids,
                              g_strjoin("/", row->pool, row->project, row->name, NULL)))
        keep(row, inquiry);
    else
        findings_add_about(findings, TOPIC_ROWS, row,
                           "two unfinished promises have this id, so only one of them is kept");
    if (open && row->pool && !g_hash_table_contains(inquiry->open, &row->terms.serial))
        g_hash_table_add(inquiry->unusable, g_strdup(row->pool));
}

static int by_pool_and_serial(const void *first, const void *second)
{
    const struct promise_row *a = &(*(const struct stored_promise *const *)first)->row;
    const struct promise_row *b = &(*(const struct stored_promise *const *)second)->row;
    int order = strcmp(a->pool, b->pool);
    return order ? order : sorted_by_first_member(&a->terms.serial, &b->terms.serial);
}

static GPtrArray *sorted_entries(const struct inquiry *inquiry)
{
    GPtrArray *entries = g_ptr_array_new();
    GHashTableIter next;
    void *entry = NULL;
    for (g_hash_table_iter_init(&next, inquiry->open); g_hash_table_iter_next(&next, NULL, &entry);)
        g_ptr_array_add(entries, entry);
    g_ptr_array_sort(entries, by_pool_and_serial);
    return entries;
}

/* Fills in the entries' holders and holds. */
static void prepare(const struct pool_audit *audit)
{
    g_autoptr(GHashTable) firsts = g_hash_table_new(g_str_hash, g_str_equal);
    for (guint i = 0; i < audit->entries->len; i++) {
        struct stored_promise *entry = audit->entries->pdata[i];
        const struct terms *terms = &entry->row.terms;
        const char *holder = terms_holder(terms, entry->row.project);
        const struct stored_promise *first = g_hash_table_lookup(firsts, holder);
        entry->holder = first ? first->holder : i;
        if (!first)
            g_hash_table_insert(firsts, (void *)holder, entry);
        int64_t from = MAX(audit->now, terms->start);
        bool stays = audit->pool->until_released || terms->until_released;
        entry->holds =
            holds_of(terms, audit->node,
                     stays && terms->end <= from ? from + audit->pool->rules.overdue_grace : 0);
        guint kept = 0;
        FOR_EACH (struct held_span, hold, entry->holds) {
            hold->start = MAX(hold->start, audit->now);
            if (hold->start < hold->end)
                g_array_index(entry->holds, struct held_span, kept++) = *hold;
        }
        g_array_set_size(entry->holds, kept);
    }
}

static bool same_terms(const struct terms *a, const struct terms *b)
{
    bool same = a->serial == b->serial && a->standing == b->standing && a->kind == b->kind &&
                a->start == b->start && a->end == b->end && a->count == b->count &&
                a->until_released == b->until_released && a->booked_ahead == b->booked_ahead &&
                a->priority == b->priority &&
                !memcmp(&terms_details(a)->slot, &terms_details(b)->slot, sizeof(struct shape));
    return same && details_same_contents(terms_details(a), terms_details(b));
}

static void check_cached(struct findings *findings, const struct pool *pool,
                         const GPtrArray *entries)
{
    for (guint i = 0; i < entries->len; i++) {
        const struct promise_row *row = &((const struct stored_promise *)entries->pdata[i])->row;
        const struct promise *cached = pool_find(pool, row->project, row->name);
        if (!cached || !same_terms(&cached->terms, &row->terms))
            findings_add_about(findings, TOPIC_ENGINE, row,
                               "this process has it otherwise in memory; restart it to go by the "
                               "stored row");
    }
}

/* A process that stays running goes by the log, and so misses any other change to the rows. */
static void check_cache(const struct pool_audit *audit, const struct pool *pool,
                        const GPtrArray *others)
{
    const struct calendar *calendar = pool->calendar;
    check_cached(audit->findings, pool, audit->entries);
    check_cached(audit->findings, pool, others);
    if (g_hash_table_size(calendar->ids) > audit->entries->len)
        findings_add(audit->findings, TOPIC_ENGINE, audit_subject(audit),
                     "this process has %s in memory, but there are rows for %u; restart it to go "
                     "by those",
                     counted(g_hash_table_size(calendar->ids), "unfinished promise").text,
                     audit->entries->len);
}

static void check_pool(struct inquiry *inquiry, const struct pool *pool, GPtrArray *entries,
                       const GPtrArray *others)
{
    const struct pool_row *row = &pool->row;
    int64_t now = pool->calendar->now;
    g_autoptr(GArray) conflicts = conflicts_find(pool->calendar, now, NEVER);
    g_autoptr(GArray) troubles = ranges_new();
    struct pool_audit audit = {
        inquiry->findings, &inquiry->history, row,     {row->cores, row->mebibytes, row->gpus}, now,
        entries,           conflicts,         troubles};
    inquiry->findings->checked.pools++;
    inquiry->findings->checked.unfinished += entries->len + others->len;
    prepare(&audit);
    check_cache(&audit, pool, others);
    check_counts(&audit, pool->calendar);
    check_nodes(&audit);
    check_cores(&audit);
    check_troubles(&audit);
    check_contracts(&audit);
    check_queue_and_loans(&audit, others);
    policy_audit_add(&inquiry->policies, &audit);
    for (guint i = 0; i < entries->len; i++) {
        const struct promise_row *promise =
            &((const struct stored_promise *)entries->pdata[i])->row;
        if (terms_details(&promise->terms)->when.rule)
            check_series(&audit, promise);
    }
}

static void check_size(const struct pool_row *row, void *context)
{
    const struct history *history = context;
    int64_t logged = history_of_pool(history, row->name)->nodes;
    if (logged != row->nodes && (!history->pool || g_str_equal(history->pool, row->name)))
        findings_add(history->findings, TOPIC_LOG, (struct subject){row->name, NULL},
                     "its row has %s, but the log last gave it %" PRId64,
                     counted(row->nodes, "node").text, logged);
}

/* The rows are as of the last write, so they are given what time has done since. */
static bool check_pools(struct inquiry *inquiry, struct ledger *ledger, const char *only,
                        struct failure *failure)
{
    g_autoptr(GPtrArray) pools = ledger_pools(ledger);
    for (guint i = pools->len; i-- > 0;) {
        struct pool *pool = pools->pdata[i];
        if ((only && !g_str_equal(only, pool->row.name)) ||
            g_hash_table_contains(inquiry->unusable, pool->row.name))
            g_ptr_array_remove_index(pools, i);
        else if (!ledger_load(ledger, pool, failure))
            return false;
    }
    ledger_each_unstored(ledger, keep, inquiry);
    g_autoptr(GPtrArray) entries = sorted_entries(inquiry);
    for (guint i = 0, next = 0; i < pools->len; i++) {
        const struct pool *pool = pools->pdata[i];
        g_autoptr(GPtrArray) firm = g_ptr_array_new();
        g_autoptr(GPtrArray) others = g_ptr_array_new();
        for (; next < entries->len; next++) {
            struct stored_promise *entry = entries->pdata[next];
            int order = strcmp(entry->row.pool, pool->row.name);
            if (order > 0)
                break;
            if (order == 0)
                g_ptr_array_add(entry->row.terms.standing == STANDING_FIRM ? firm : others, entry);
        }
        check_pool(inquiry, pool, firm, others);
    }
    policy_audit_finish(&inquiry->policies);
    return true;
}

static bool check_rows(struct ledger *ledger, const char *pool, struct findings *findings,
                       struct failure *failure)
{
    struct store *store = ledger_store(ledger);
    g_autoptr(GStringChunk) texts = g_string_chunk_new(4096);
    g_autoptr(GHashTable) open =
        g_hash_table_new_full(g_int64_hash, g_int64_equal, NULL, free_entry);
    g_autoptr(GHashTable) ids = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    g_autoptr(GHashTable) unusable = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    struct inquiry inquiry = {findings, .texts = texts, open, ids, unusable};
    bool ok = history_read(&inquiry.history, ledger, pool, findings, failure) &&
              store_each_broken_reference(store, pool, note_reference, findings, failure) &&
              store_each_pool(store, check_size, &inquiry.history, failure) &&
              store_each_stored_promise(store, pool, read_row, &inquiry, failure);
    if (ok)
        history_finish(&inquiry.history);
    ok = ok && policy_audit_begin(&inquiry.policies, &inquiry.history, store, failure) &&
         check_pools(&inquiry, ledger, pool, failure);
    policy_audit_clear(&inquiry.policies);
    history_clear(&inquiry.history);
    return ok;
}

bool verify_site(struct ledger *ledger, const char *pool, struct findings *findings,
                 struct failure *failure)
{
    /* What is read from a database that is damaged in itself would only mislead. */
    return store_each_flaw(ledger_store(ledger), note_flaw, findings, failure) &&
           (findings->found[TOPIC_DATABASE] > 0 || check_rows(ledger, pool, findings, failure));
}
