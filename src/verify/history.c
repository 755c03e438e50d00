#include "verify/history.h"

#include <string.h>

#include "store/inspection.h"

/* The actions that change neither what a promise has held nor what it was asked to. */
static const char *const housekeeping[] = {
    "bind",   "demote",  "expire",  "follower.report", "move", "promote", "renew",
    "settle", "reshape", "uncover", "unsettle",        "use",  "warn",    NULL};

/* The actions that record what is so, or was promised long before, whether or not it fits. */
static const char *const unrefusable[] = {"sync", "renew", "import", NULL};

static const char *const outcome_names[] = {"unfinished", "expired", "released",
                                            "cancelled",  "pending", "approved"};

struct promise_history *history_of_promise(const struct history *history, int64_t serial)
{
    return g_hash_table_lookup(history->promises, &serial);
}

struct pool_history *history_of_pool(const struct history *history, const char *name)
{
    struct pool_history *pool = g_hash_table_lookup(history->pools, name);
    if (!pool) {
        pool = g_new0(struct pool_history, 1);
        pool->lives = g_array_new(FALSE, FALSE, sizeof(struct stored_pool));
        g_hash_table_insert(history->pools, g_strdup(name), pool);
    }
    return pool;
}

static void free_pool(void *pool)
{
    g_array_unref(((struct pool_history *)pool)->lives);
    g_free(pool);
}

static guint digest_of(const struct promise_row *row)
{
    const struct terms *terms = &row->terms;
    const char *texts[] = {row->pool, row->project, row->name};
    guint digest = terms->standing * 32U + stored_kind(terms) * 8U + terms->until_released * 4U +
                   terms->booked_ahead * 2U + terms->priority;
    for (size_t i = 0; i < G_N_ELEMENTS(texts); i++)
        digest = digest * 16777619U + (texts[i] ? g_str_hash(texts[i]) : 0);
    return digest;
}

static struct short_text terms_short_text(const struct findings *findings, int64_t count,
                                          int64_t start, int64_t end)
{
    return short_text_of("a size of %" PRId64 " from %s until %s", count,
                         findings_when(findings, start).text, findings_when(findings, end).text);
}

static void check_sequence(struct history *history, int64_t seq)
{
    if (seq != history->last_seq + 1)
        findings_add(history->findings, TOPIC_LOG, (struct subject){0},
                     "the log goes from entry %" PRId64 " to entry %" PRId64
                     ": those between are lost",
                     history->last_seq, seq);
    history->last_seq = CLAMP(seq, 0, INT64_MAX - 1);
}

static void check_continuity(const struct history *history, const struct promise_history *promise,
                             const struct log_row *entry)
{
    const struct terms *was = &entry->was;
    if (promise->outcome == OUTCOME_OPEN && promise->count > 0 &&
        (was->count != promise->count || was->start != promise->start || was->end != promise->end))
        findings_add_about(
            history->findings, TOPIC_LOG, &entry->subject,
            "entry %" PRId64 " of the log starts from %s, but the one before left it with %s",
            entry->seq, terms_short_text(history->findings, was->count, was->start, was->end).text,
            terms_short_text(history->findings, promise->count, promise->start, promise->end).text);
}

/* Whatever a promise's last entry gave it, it has held since, as a lease does even past its end. */
static void note_held(struct promise_history *promise, const struct terms *terms, int64_t time)
{
    int64_t since = MAX(promise->start, promise->last_at);
    int64_t until = terms->kind == KIND_LEASE ? time : MIN(promise->end, time);
    if (promise->outcome == OUTCOME_OPEN && since < until)
        promise->slot_seconds += (area)CLAMP(promise->count, 0, MAX_SLOTS) * (until - since);
}

static struct promise_history *begin_promise(struct history *history, const struct log_row *entry)
{
    const struct terms *terms = &entry->subject.terms;
    struct promise_history *promise = g_new0(struct promise_history, 1);
    promise->serial = terms->serial;
    promise->first_seq = entry->seq;
    promise->first_at = promise->last_at = history->last_at;
    /* It was over before it was told of. */
    if (entry->subject.outcome == OUTCOME_RELEASED) {
        promise->first_at = promise->last_at = CLAMP(terms->start, 0, MAX_TIME);
        promise->count = terms->count;
        note_held(promise, terms, CLAMP(terms->end, 0, MAX_TIME));
        promise->count = 0;
    }
    g_hash_table_add(history->promises, promise);
    return promise;
}

/* Format 4, whose entries have no owner, held promises to fewer limits. A contract's children have
 * none either. */
static bool passes_policy_by(const struct log_row *entry, const char *action)
{
    const struct promise_row *row = &entry->subject;
    return entry->cause.forced || g_strv_contains(unrefusable, action) ||
           (cause_is_time(&entry->cause) && g_str_equal(action, "replan")) ||
           (!row->terms.user && row->name && *row->name != '/');
}

static void replay_promise(struct history *history, const struct log_row *entry, const char *action)
{
    const struct promise_row *row = &entry->subject;
    const struct terms *terms = &row->terms;
    struct promise_history *promise = history_of_promise(history, terms->serial);
    bool known = promise != NULL;
    int64_t time = history->last_at;
    if (known) {
        check_continuity(history, promise, entry);
        note_held(promise, terms, time);
    } else {
        promise = begin_promise(history, entry);
    }
    if (row->outcome == OUTCOME_OPEN && !g_strv_contains(housekeeping, action)) {
        promise->revised |= known && MIN(promise->start, terms->start) < time;
        /* What comes from a sheet or from another pool may bring its exceptions with it. */
        promise->edited |= known ? !g_str_equal(action, "replan")
                                 : g_str_equal(action, "import") || g_str_equal(action, "split");
        promise->edited_at = MAX(promise->edited_at, time);
    }
    promise->unchecked |= passes_policy_by(entry, action);
    promise->latest_end = MAX(promise->latest_end, terms->end);
    promise->start = terms->start;
    promise->end = terms->end;
    promise->count = terms->count;
    promise->last_at = time;
    promise->outcome = (uint8_t)row->outcome;
    promise->digest = digest_of(row);
}

static void replay_reset(const struct history *history)
{
    GHashTableIter next;
    void *item = NULL;
    for (g_hash_table_iter_init(&next, history->promises);
         g_hash_table_iter_next(&next, &item, NULL);) {
        struct promise_history *promise = item;
        promise->unmetered |=
            promise->outcome == OUTCOME_OPEN || promise->last_at > history->last_at;
    }
    for (g_hash_table_iter_init(&next, history->pools); g_hash_table_iter_next(&next, NULL, &item);)
        ((struct pool_history *)item)->may_be_short = true;
}

/* The entry lists settings, as in "nodes 10 -> 12, advisory off -> on". */
static void replay_settings(struct pool_history *pool, const char *detail, int64_t time)
{
    g_auto(GStrv) settings = g_strsplit(detail, ", ", 0);
    for (char **setting = settings; *setting; setting++) {
        int64_t before = pool->nodes;
        if (g_str_has_prefix(*setting, "nodes "))
            pool->nodes = g_ascii_strtoll(strrchr(*setting, ' '), NULL, 10);
        if (g_str_has_prefix(*setting, "cores ") && strstr(*setting, " -> "))
            pool->reshaped_at = time;
        /* The log does not always say that it took force to remove a node. */
        pool->may_be_short |= pool->nodes < before || g_str_has_prefix(*setting, "removing ");
        if (g_str_has_prefix(*setting, "advisory ") ||
            g_str_has_prefix(*setting, "until_released "))
            pool->may_be_short |= g_str_has_suffix(*setting, " on");
    }
}

static int64_t number_for(GHashTable *table, const char *account)
{
    const int64_t *number = g_hash_table_lookup(table, account ? account : "");
    return number ? *number : 0;
}

static void raise_for(GHashTable *table, const char *account, int64_t number)
{
    if (number > number_for(table, account))
        g_hash_table_insert(table, g_strdup(account ? account : ""),
                            g_memdup2(&number, sizeof number));
}

/* An entry about a project lists its members, or has its policy as "before -> after". */
static void note_setting(const struct history *history, const struct log_row *entry)
{
    if (!entry->subject.project || (entry->detail && strstr(entry->detail, " -> ")))
        raise_for(history->settings, entry->subject.project, entry->seq);
}

static void replay(const struct log_row *entry, void *context)
{
    struct history *history = context;
    const struct promise_row *row = &entry->subject;
    const char *action = entry->cause.action ? entry->cause.action : "";
    check_sequence(history, entry->seq);
    history->last_at = CLAMP(entry->time, 0, MAX_TIME);
    history->findings->checked.log_entries++;
    if (row->terms.serial == 0)
        note_setting(history, entry);
    if (!row->pool && g_str_equal(action, "clock.reset"))
        replay_reset(history);
    if (!row->pool || (history->pool && !g_str_equal(history->pool, row->pool)))
        return;
    struct pool_history *pool = history_of_pool(history, row->pool);
    pool->may_be_short = pool->may_be_short || entry->cause.forced ||
                         row->terms.kind == KIND_OUTAGE || g_strv_contains(unrefusable, action);
    if (row->terms.serial != 0)
        replay_promise(history, entry, action);
    else if (!row->project && entry->detail)
        replay_settings(pool, entry->detail, entry->time);
}

static void check_site_row(const struct history *history)
{
    const struct site_row *site = history->site;
    if (history->last_seq != site->last_seq)
        findings_add(history->findings, TOPIC_LOG, (struct subject){0},
                     "the log ends at entry %" PRId64
                     ", but last_seq in the table 'site' is %" PRId64,
                     history->last_seq, site->last_seq);
    if (history->last_at > site->clock)
        findings_add(history->findings, TOPIC_LOG, (struct subject){0},
                     "the log ends on %s, but the clock in the table 'site' is earlier: %s",
                     findings_when(history->findings, history->last_at).text,
                     findings_when(history->findings, site->clock).text);
}

bool history_read(struct history *history, struct ledger *ledger, const char *pool,
                  struct findings *findings, struct failure *failure)
{
    *history = (struct history){
        .findings = findings,
        .site = ledger_site(ledger),
        .pool = pool,
        .promises = g_hash_table_new_full(g_int64_hash, g_int64_equal, g_free, NULL),
        .pools = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, free_pool),
        .settings = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free),
        .excused = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free),
    };
    if (!store_each_stored_entry(ledger_store(ledger), replay, history, failure))
        return false;
    check_site_row(history);
    return meter_read(history, ledger_store(ledger), failure);
}

void history_clear(struct history *history)
{
    g_hash_table_unref(history->promises);
    g_hash_table_unref(history->pools);
    g_hash_table_unref(history->settings);
    g_hash_table_unref(history->excused);
}

/* A first-available reservation counts for more in policy than it holds. */
bool history_excuses(const struct history *history, const struct promise_row *row)
{
    const struct promise_history *promise = history_of_promise(history, row->terms.serial);
    int64_t changed = MAX(number_for(history->settings, NULL),
                          number_for(history->settings, terms_account(&row->terms, row->project)));
    return !promise || promise->unchecked || promise->first_seq < changed ||
           terms_first_available(&row->terms);
}

int64_t history_excused_until(const struct history *history, const char *account)
{
    return number_for(history->excused, account);
}

static void note_excuse(const struct history *history, const struct promise_row *row)
{
    const struct terms *terms = &row->terms;
    const struct promise_history *promise = history_of_promise(history, terms->serial);
    if (terms->kind == KIND_OUTAGE || terms_details(terms)->parent ||
        !history_excuses(history, row))
        return;
    int64_t until = MAX(terms->end, promise ? promise->latest_end : 0);
    raise_for(history->excused, terms_account(terms, row->project), until);
    raise_for(history->excused, NULL, until);
}

void history_check_row(struct history *history, const struct promise_row *row, bool sound)
{
    struct findings *findings = history->findings;
    const struct terms *terms = &row->terms;
    struct promise_history *promise = history_of_promise(history, terms->serial);
    if (promise)
        promise->stored = true;
    if (!sound)
        return;
    note_excuse(history, row);
    if (terms->serial > history->site->last_serial)
        findings_add_about(findings, TOPIC_ROWS, row,
                           "its serial, %" PRId64 ", is beyond last_serial in the table 'site', "
                           "so a new promise will overwrite it",
                           terms->serial);
    if (!promise)
        findings_add_about(findings, TOPIC_LOG, row, "the log has no entry that made it");
    else if (promise->count != terms->count || promise->start != terms->start ||
             promise->end != terms->end)
        findings_add_about(
            findings, TOPIC_LOG, row, "its row has %s, but the log last gave it %s",
            terms_short_text(findings, terms->count, terms->start, terms->end).text,
            terms_short_text(findings, promise->count, promise->start, promise->end).text);
    else if (promise->outcome != row->outcome)
        findings_add_about(findings, TOPIC_LOG, row, "its row says that it is %s, but the log %s",
                           outcome_names[row->outcome], outcome_names[promise->outcome]);
    else if (promise->digest != digest_of(row))
        findings_add_about(findings, TOPIC_LOG, row,
                           "its pool, id, kind or marks are not those that the log has for its "
                           "serial, %" PRId64,
                           terms->serial);
    else
        meter_check_row(history, promise, row);
}

void history_finish(struct history *history)
{
    GHashTableIter next;
    void *item = NULL;
    for (g_hash_table_iter_init(&next, history->promises);
         g_hash_table_iter_next(&next, &item, NULL);) {
        const struct promise_history *promise = item;
        if (!promise->stored)
            findings_add(
                history->findings, TOPIC_LOG, (struct subject){history->pool, NULL},
                "the promise with the serial %" PRId64 " has no row, though the log has it as %s, "
                "with %s",
                promise->serial, outcome_names[promise->outcome],
                terms_short_text(history->findings, promise->count, promise->start, promise->end)
                    .text);
    }
}
