/* Keeping the cache in step with the store: transactions, first loads and catching up. */
#include <string.h>

#include "ledger/ceilings.h"
#include "ledger/journal.h"
#include "store/tables/notices.h"
#include "store/tables/policies.h"

enum {
    /* Beyond this many new log entries, loading afresh is likely to be quicker. */
    LONGEST_CATCH_UP = 50000,
    MOST_PROJECTS_KEPT = 20000,
};

static void free_pool(void *item)
{
    struct pool *pool = item;
    calendar_destroy(pool->calendar);
    calendar_destroy(pool->waiting);
    calendar_destroy(pool->loans);
    ceilings_forget(pool);
    if (pool->census)
        --*pool->census;
    pool_row_unref(&pool->row);
    g_string_chunk_free(pool->users);
    if (pool->told.states)
        g_hash_table_unref(pool->told.states);
    g_free(pool);
}

static void free_details(void *details)
{
    details_unref(details);
}

struct ledger *ledger_create(pool_advance *advance, pool_hand_on *hand_on, atomic_int *census)
{
    struct ledger *ledger = g_atomic_rc_box_new0(struct ledger);
    pthread_mutex_init(&ledger->in_use, NULL);
    pthread_mutex_init(&ledger->next, NULL);
    ledger->census = census;
    ledger->advance = advance;
    ledger->hand_on = hand_on;
    ledger->members = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, roster_free);
    ledger->policies = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free);
    ledger->pasts = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, past_free);
    ledger->projects_read = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    ledger->journal = g_ptr_array_new_with_free_func(effect_free);
    ledger->edited = g_ptr_array_new_with_free_func(free_details);
    return ledger;
}

static void forget_rules(struct ledger *ledger)
{
    g_hash_table_remove_all(ledger->members);
    g_hash_table_remove_all(ledger->policies);
    g_hash_table_remove_all(ledger->pasts);
    ledger->has_rules = false;
}

static void forget(struct ledger *ledger)
{
    g_ptr_array_set_size(ledger->journal, 0);
    forget_rules(ledger);
    ledger->tiered = 0;
    if (ledger->awaited)
        g_hash_table_unref(g_steal_pointer(&ledger->awaited));
    if (ledger->pools)
        g_tree_unref(g_steal_pointer(&ledger->pools));
    ledger->settled = 0;
    ledger->unloaded_pools = 0;
}

static void clear_ledger(void *item)
{
    struct ledger *ledger = item;
    forget(ledger);
    g_ptr_array_unref(ledger->journal);
    g_ptr_array_unref(ledger->edited);
    g_hash_table_unref(ledger->members);
    g_hash_table_unref(ledger->policies);
    g_hash_table_unref(ledger->pasts);
    g_hash_table_unref(ledger->projects_read);
    pthread_mutex_destroy(&ledger->in_use);
    pthread_mutex_destroy(&ledger->next);
}

struct ledger *ledger_ref(struct ledger *ledger)
{
    return g_atomic_rc_box_acquire(ledger);
}

void ledger_unref(struct ledger *ledger)
{
    if (ledger)
        g_atomic_rc_box_release_full(ledger, clear_ledger);
}

struct store *ledger_store(const struct ledger *ledger)
{
    return ledger->store;
}

const struct site_row *ledger_site(const struct ledger *ledger)
{
    return &ledger->site;
}

struct pool *cache_place_pool(struct ledger *ledger, const char *name)
{
    struct pool *pool = g_tree_lookup(ledger->pools, name);
    if (!pool) {
        pool = g_new0(struct pool, 1);
        pool->users = g_string_chunk_new(MAX_NAME_BYTES);
        g_strlcpy(pool->row.name, name, sizeof pool->row.name);
        g_tree_insert(ledger->pools, pool->row.name, pool);
    }
    return pool;
}

void cache_add_calendar(struct ledger *ledger, struct pool *pool)
{
    pool->calendar = calendar_create(0);
    pool->census = ledger->census;
    if (pool->census)
        ++*pool->census;
}

void cache_drop_pool(struct ledger *ledger, struct pool *pool)
{
    g_tree_remove(ledger->pools, pool->row.name);
}

void cache_set_pool(struct pool *pool, const struct pool_row *row, bool exists)
{
    pool_row_ref(row);
    pool_row_unref(&pool->row);
    pool->row = *row;
    pool->exists = exists;
    ceilings_forget(pool);
    if (pool->calendar) {
        calendar_set_nodes(pool->calendar, row->nodes,
                           (struct shape){row->cores, row->mebibytes, row->gpus},
                           row->node_names ? node_names_present(row->node_names) : NULL);
        pool->calendar->until_released = row->until_released;
        calendar_set_overdue_grace(pool->calendar, row->rules.overdue_grace);
    }
}

const char *pool_keep_user(struct pool *pool, const char *user)
{
    return user ? g_string_chunk_insert_const(pool->users, user) : NULL;
}

struct calendar *cache_calendar(struct pool *pool, enum standing standing)
{
    if (standing == STANDING_FIRM)
        return pool->calendar;
    struct calendar **aside = standing == STANDING_WAITING ? &pool->waiting : &pool->loans;
    if (!*aside) {
        *aside = calendar_create(0);
        calendar_set_now(*aside, pool->calendar->now, NULL, NULL);
    }
    return *aside;
}

const struct promise *cache_set_promise(struct pool *pool, const struct promise_row *row)
{
    struct calendar *const calendars[] = {pool->calendar, pool->waiting, pool->loans};
    struct calendar *home =
        row->outcome == OUTCOME_OPEN ? cache_calendar(pool, row->terms.standing) : NULL;
    for (size_t i = 0; i < G_N_ELEMENTS(calendars); i++) {
        const struct promise *left = calendars[i] && calendars[i] != home
                                         ? calendar_find(calendars[i], row->project, row->name)
                                         : NULL;
        if (left && left->terms.serial == row->terms.serial)
            calendar_remove(calendars[i], left);
    }
    if (!home)
        return NULL;
    ceiling_raise(pool, row);
    const struct promise *promise = calendar_find(home, row->project, row->name);
    struct terms terms = row->terms;
    terms.user = pool_keep_user(pool, terms.user);
    if (!promise)
        return calendar_add(home, row->project, row->name, &terms);
    calendar_change(home, promise, &terms);
    return promise;
}

static void load_pool(const struct pool_row *row, void *context)
{
    struct ledger *ledger = context;
    if (g_tree_lookup(ledger->pools, row->name))
        return;
    cache_set_pool(cache_place_pool(ledger, row->name), row, true);
    ledger->unloaded_pools++;
}

static void load_policy(const struct policy *policy, void *ledger)
{
    cache_set_policy(ledger, policy, true);
}

/* It is a job that was over when it was told of, or was decided before a write that came first. */
static bool rewrites_past(const struct ledger *ledger, const struct log_row *entry)
{
    return (entry->was.count == 0 && entry->subject.outcome == OUTCOME_RELEASED) ||
           (!cause_is_time(&entry->cause) && entry->time < ledger->site.clock);
}

/* An entry about no promise doesn't say what its subject became, so that is loaded afresh: a
 * project's members or policy, a pool, or else anything. */
static void forget_subject(struct ledger *ledger, const struct promise_row *subject)
{
    if (!ledger->pools || (!subject->pool && !subject->project)) {
        forget(ledger);
        return;
    }
    forget_rules(ledger);
    struct pool *pool = subject->project ? NULL : g_tree_lookup(ledger->pools, subject->pool);
    if (pool) {
        ledger->unloaded_pools -= !pool->calendar;
        cache_drop_pool(ledger, pool);
    }
}

static void apply_logged(const struct log_row *entry, void *context)
{
    struct ledger *ledger = context;
    if (entry->subject.terms.serial == 0) {
        forget_subject(ledger, &entry->subject);
        return;
    }
    cache_note_pending(ledger, &entry->subject);
    if (rewrites_past(ledger, entry))
        cache_forget_past(ledger, &entry->subject);
    struct pool *pool = ledger->pools ? ledger_pool(ledger, entry->subject.pool) : NULL;
    if (pool && pool->calendar) {
        cache_set_promise(pool, &entry->subject);
        pool->advanced = false;
        pool->told.stored_until = MAX(pool->told.stored_until, entry->time);
    }
}

bool cache_apply_log(struct ledger *ledger, struct failure *failure)
{
    return store_each_log_entry(ledger->store, &(struct log_filter){.after = ledger->site.last_seq},
                                apply_logged, ledger, failure);
}

bool cache_is_cut_off(const struct ledger *ledger, const struct site_row *site)
{
    return site->last_seq < ledger->site.last_seq || site->generation != ledger->site.generation ||
           site->reconnected;
}

static bool catch_up(struct ledger *ledger, const struct site_row *site, struct failure *failure)
{
    int64_t behind = site->last_seq - ledger->site.last_seq;
    if (cache_is_cut_off(ledger, site) || behind > LONGEST_CATCH_UP)
        forget(ledger);
    /* What time did, and nobody stored, may have taken serials that are still anyone's. */
    if (behind != 0 || site->last_serial != ledger->site.last_serial)
        ledger_undo_to(ledger, 0);
    return behind == 0 || !ledger->pools || cache_apply_log(ledger, failure);
}

bool cache_update(struct ledger *ledger, const struct site_row *site, struct failure *failure)
{
    if (!catch_up(ledger, site, failure))
        return false;
    /* Anyone may ask about any number of projects that don't exist. */
    if (g_hash_table_size(ledger->members) > MOST_PROJECTS_KEPT)
        g_hash_table_remove_all(ledger->members);
    ledger->site = *site;
    ledger->site_changed = false;
    if (ledger->has_rules)
        return true;
    ledger->has_rules = true;
    if (!ledger->pools)
        ledger->pools = g_tree_new_full(compare_keys, NULL, NULL, free_pool);
    return store_each_pool(ledger->store, load_pool, ledger, failure) &&
           store_each_policy(ledger->store, load_policy, ledger, failure);
}

static void take_turn(struct ledger *ledger, struct store *store)
{
    pthread_mutex_lock(&ledger->next);
    pthread_mutex_lock(&ledger->in_use);
    pthread_mutex_unlock(&ledger->next);
    ledger->store = store;
}

static void end_turn(struct ledger *ledger)
{
    ledger->store = NULL;
    pthread_mutex_unlock(&ledger->in_use);
}

static bool begin_store(struct store *store, bool for_writing, struct site_row *site,
                        struct failure *failure)
{
    return store_begin(store, for_writing, failure) && store_read_site(store, site, failure);
}

/* A writer waits for the write lock before its turn, so that readers go on meanwhile. A reader has
 * its turn first, or its snapshot could be older than the cache. */
bool ledger_begin(struct ledger *ledger, struct store *store, bool for_writing,
                  struct failure *failure)
{
    struct site_row site = {0};
    if (for_writing && !begin_store(store, true, &site, failure)) {
        store_rollback(store);
        return false;
    }
    take_turn(ledger, store);
    if ((for_writing || begin_store(store, false, &site, failure)) &&
        cache_update(ledger, &site, failure))
        return true;
    ledger_abort(ledger);
    return false;
}

void ledger_forget_unused(struct ledger *ledger)
{
    take_turn(ledger, NULL);
    g_autoptr(GPtrArray) pools = ledger->pools ? ledger_pools(ledger) : NULL;
    for (guint i = 0; pools && i < pools->len; i++) {
        struct pool *pool = pools->pdata[i];
        if (pool->used || !pool->calendar) {
            pool->used = false;
            continue;
        }
        ledger_undo_to(ledger, 0);
        forget_rules(ledger);
        cache_drop_pool(ledger, pool);
    }
    end_turn(ledger);
}

bool cache_is_untroubled(const struct ledger *ledger, struct failure *failure)
{
    if (ledger->trouble.code != FAILURE_NONE)
        *failure = ledger->trouble;
    return ledger->trouble.code == FAILURE_NONE;
}

bool ledger_commit(struct ledger *ledger, struct failure *failure)
{
    bool committed =
        cache_is_untroubled(ledger, failure) &&
        (!ledger->site_changed || store_write_site(ledger->store, &ledger->site, failure)) &&
        store_commit(ledger->store, failure);
    if (committed)
        end_turn(ledger);
    else
        ledger_abort(ledger);
    return committed;
}

void ledger_abort(struct ledger *ledger)
{
    store_rollback(ledger->store);
    ledger->trouble.code = FAILURE_NONE;
    forget(ledger);
    end_turn(ledger);
}

struct budget *ledger_budget(struct ledger *ledger)
{
    return &ledger->budget;
}

int64_t ledger_set_now(struct ledger *ledger, int64_t now)
{
    ledger->request++;
    g_hash_table_remove_all(ledger->projects_read);
    ledger->budget = BUDGET_UNLIMITED;
    g_ptr_array_set_size(ledger->edited, 0);
    now = MAX(now, ledger->site.clock);
    if (now < ledger->now)
        ledger_undo_to(ledger, 0);
    ledger->now = now;
    return now;
}

static void load_promise(const struct promise_row *row, void *pool)
{
    cache_set_promise(pool, row);
}

bool ledger_load(struct ledger *ledger, struct pool *pool, struct failure *failure)
{
    pool->used = true;
    if (!pool->calendar) {
        cache_add_calendar(ledger, pool);
        cache_set_pool(pool, &pool->row, true);
        ledger->unloaded_pools--;
        calendar_begin_loading(pool->calendar);
        bool loaded =
            store_each_open_promise(ledger->store, pool->row.name, load_promise, pool, failure);
        calendar_finish_loading(pool->calendar);
        if (!loaded || !store_read_told_until(ledger->store, pool->row.name,
                                              &pool->told.stored_until, failure))
            return false;
    }
    /* What time does outlasts the request, and so is never cut short, in this pool or another. */
    struct budget budget = ledger->budget;
    ledger->budget = BUDGET_UNLIMITED;
    pool->calendar->budget = &ledger->budget;
    ledger->advance(ledger, pool);
    ledger->budget = budget;
    pool->loaded_for = ledger->request;
    return true;
}
