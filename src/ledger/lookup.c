/* Finding pools, promises and members, in the cache or through it. */
#include <string.h>

#include "base/text.h"
#include "ledger/journal.h"
#include "store/tables/rosters.h"

struct promise_row promise_row_of(struct promise_ref part)
{
    return (struct promise_row){part.pool->row.name, part.promise->project, part.promise->name,
                                part.promise->terms, OUTCOME_OPEN,          NULL};
}

const struct promise *pool_find(const struct pool *pool, const char *project, const char *name)
{
    const struct promise *found = calendar_find(pool->calendar, project, name);
    if (!found && pool->waiting)
        found = calendar_find(pool->waiting, project, name);
    return found || !pool->loans ? found : calendar_find(pool->loans, project, name);
}

GPtrArray *pool_promises(const struct pool *pool)
{
    GPtrArray *promises = calendar_all(pool->calendar);
    if (pool->waiting)
        g_ptr_array_extend_and_steal(promises, calendar_all(pool->waiting));
    if (pool->loans)
        g_ptr_array_extend_and_steal(promises, calendar_all(pool->loans));
    return promises;
}

GPtrArray *pool_granted_promises(const struct pool *pool)
{
    GPtrArray *promises = calendar_all(pool->calendar);
    if (pool->loans)
        g_ptr_array_extend_and_steal(promises, calendar_all(pool->loans));
    g_ptr_array_sort(promises, promise_compare);
    return promises;
}

struct pool *ledger_pool(const struct ledger *ledger, const char *name)
{
    struct pool *pool = g_tree_lookup(ledger->pools, name);
    return pool && pool->exists ? pool : NULL;
}

GPtrArray *ledger_pools(const struct ledger *ledger)
{
    GPtrArray *pools = g_ptr_array_new();
    for (GTreeNode *node = g_tree_node_first(ledger->pools); node; node = g_tree_node_next(node)) {
        struct pool *pool = g_tree_node_value(node);
        if (pool->exists)
            g_ptr_array_add(pools, pool);
    }
    return pools;
}

static void note_pool(const struct promise_row *row, void *names)
{
    g_ptr_array_add(names, g_strdup(row->pool));
}

static bool load_pools_holding(struct ledger *ledger, const char *project, const char *name,
                               struct failure *failure)
{
    if (ledger->unloaded_pools == 0)
        return true;
    g_autoptr(GPtrArray) names = g_ptr_array_new_with_free_func(g_free);
    bool ok = store_each_open_namesake(ledger->store, project, name, note_pool, names, failure);
    for (guint i = 0; ok && i < names->len; i++) {
        struct pool *pool = ledger_pool(ledger, names->pdata[i]);
        ok = !pool || ledger_load(ledger, pool, failure);
    }
    return ok;
}

GArray *ledger_find(struct ledger *ledger, const char *project, const char *name,
                    struct failure *failure)
{
    if (!load_pools_holding(ledger, project, name, failure))
        return NULL;
    g_autoptr(GArray) parts = g_array_new(FALSE, FALSE, sizeof(struct promise_ref));
    for (GTreeNode *node = g_tree_node_first(ledger->pools); node; node = g_tree_node_next(node)) {
        struct pool *pool = g_tree_node_value(node);
        budget_spend(&ledger->budget, pool->exists ? WORK_A_LOOKUP : 0);
        if (!pool->calendar || !pool_find(pool, project, name))
            continue;
        /* It may expire as the pool is brought up to now. */
        if (!ledger_load(ledger, pool, failure))
            return NULL;
        struct promise_ref part = {pool, pool_find(pool, project, name)};
        if (part.promise)
            g_array_append_val(parts, part);
    }
    return g_steal_pointer(&parts);
}

static bool allows(const char *wanted, const char *text)
{
    return !wanted || strcmp(wanted, text) == 0;
}

/* A pending promise may have a later state in the journal than in the store. */
struct closed_filter {
    GHashTable *seen; /* serials */
    promise_visitor *visit;
    void *context;
    struct budget *budget;
    bool only_pending;
    int64_t yarn_deadline_after; /* if it is not 0, the store is asked only for YARN's */
    int64_t now;
};

static void sift(const struct promise_row *row, void *context)
{
    const struct closed_filter *sifting = context;
    bool wanted = sifting->only_pending
                      ? row_is_pending(row, sifting->now)
                      : row->outcome != OUTCOME_OPEN && row->outcome != OUTCOME_APPROVED;
    if (wanted && budget_spend(sifting->budget, WORK_A_ROW) &&
        !g_hash_table_contains(sifting->seen, &row->terms.serial))
        sifting->visit(row, sifting->context);
}

static bool each_not_open(struct ledger *ledger, const struct row_filter *filter,
                          struct closed_filter sifting, struct failure *failure)
{
    g_autoptr(GHashTable) seen = g_hash_table_new(g_int64_hash, g_int64_equal);
    sifting.seen = seen;
    sifting.now = ledger->now;
    sifting.budget = &ledger->budget;
    for (guint i = ledger->journal->len; i-- > 0;) {
        struct promise_row *row = &((struct effect *)ledger->journal->pdata[i])->entry.subject;
        if (row->outcome != OUTCOME_OPEN && allows(filter->pool, row->pool) &&
            allows(filter->project, row->project) && allows(filter->name, row->name)) {
            sift(row, &sifting);
            g_hash_table_add(seen, &row->terms.serial);
        }
    }
    if (sifting.yarn_deadline_after)
        return store_each_finished_yarn_promise(ledger->store, filter, sifting.yarn_deadline_after,
                                                sift, &sifting, failure);
    return (sifting.only_pending ? store_each_pending_promise : store_each_finished_promise)(
        ledger->store, filter, sift, &sifting, failure);
}

bool ledger_each_finished(struct ledger *ledger, const struct row_filter *filter,
                          promise_visitor *visit, void *context, struct failure *failure)
{
    if (!(filter->project && filter->name) && !budget_allows_scan(&ledger->budget))
        return true;
    return each_not_open(ledger, filter, (struct closed_filter){.visit = visit, .context = context},
                         failure);
}

bool ledger_each_finished_for_yarn(struct ledger *ledger, const struct row_filter *filter,
                                   int64_t deadline_after, promise_visitor *visit, void *context,
                                   struct failure *failure)
{
    struct closed_filter sifting = {
        .visit = visit, .context = context, .yarn_deadline_after = MAX(1, deadline_after)};
    if (filter->project && filter->name)
        return ledger_each_finished(ledger, filter, visit, context, failure);
    return (deadline_after <= 0 && !budget_allows_scan(&ledger->budget)) ||
           each_not_open(ledger, filter, sifting, failure);
}

void ledger_each_unstored(const struct ledger *ledger, promise_visitor *visit, void *context)
{
    for (guint i = 0; i < ledger->journal->len; i++) {
        const struct promise_row *row =
            &((struct effect *)ledger->journal->pdata[i])->entry.subject;
        if (row->terms.serial != 0)
            visit(row, context);
    }
}

void cache_note_pending(struct ledger *ledger, const struct promise_row *row)
{
    if (ledger->awaited && row_is_pending(row, 0))
        g_hash_table_add(ledger->awaited, g_strdup(row->pool));
}

static void note_pending(const struct promise_row *row, void *ledger)
{
    cache_note_pending(ledger, row);
}

/* Every write looks for its name among the pending, and most pools have never had any. */
static bool load_awaited(struct ledger *ledger, struct failure *failure)
{
    ledger->awaited = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    ledger_each_unstored(ledger, note_pending, ledger);
    if (store_each_pending_promise(ledger->store, &(struct row_filter){0}, note_pending, ledger,
                                   failure))
        return true;
    g_hash_table_unref(g_steal_pointer(&ledger->awaited));
    return false;
}

bool ledger_each_pending(struct ledger *ledger, const struct row_filter *filter,
                         promise_visitor *visit, void *context, struct failure *failure)
{
    if (!ledger->awaited && !load_awaited(ledger, failure))
        return false;
    if (filter->pool ? !g_hash_table_contains(ledger->awaited, filter->pool)
                     : g_hash_table_size(ledger->awaited) == 0)
        return true;
    return each_not_open(
        ledger, filter,
        (struct closed_filter){.visit = visit, .context = context, .only_pending = true}, failure);
}

const struct roster *ledger_roster(struct ledger *ledger, const char *project,
                                   struct failure *failure)
{
    struct roster *roster = g_hash_table_lookup(ledger->members, project);
    if (!roster && (roster = store_read_roster(ledger->store, project, failure)))
        g_hash_table_insert(ledger->members, g_strdup(project), roster);
    return roster;
}

char *const *ledger_members(struct ledger *ledger, const char *project, struct failure *failure)
{
    const struct roster *roster = ledger_roster(ledger, project, failure);
    return roster ? roster->members : NULL;
}

GPtrArray *ledger_projects(struct ledger *ledger, struct failure *failure)
{
    g_autoptr(GHashTable) stored = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    if (!store_find_projects_of(ledger->store, NULL, stored, failure) ||
        !store_find_projects_with_groups(ledger->store, stored, failure))
        return NULL;
    FOR_EACH_KEY (const char, project, stored)
        if (!ledger_members(ledger, project, failure))
            return NULL;

    GPtrArray *projects = g_ptr_array_new();
    FOR_EACH_KEY (char, project, ledger->members)
        if (!roster_is_empty(g_hash_table_lookup(ledger->members, project)))
            g_ptr_array_add(projects, project);
    text_sort(projects);
    return projects;
}

static void unless_seen(const struct promise_row *row, void *context)
{
    const struct closed_filter *filter = context;
    if (!g_hash_table_contains(filter->seen, &row->terms.serial))
        filter->visit(row, filter->context);
}

bool ledger_each_loan(struct ledger *ledger, int64_t ending_after, promise_visitor *visit,
                      void *context, struct failure *failure)
{
    g_autoptr(GHashTable) seen = g_hash_table_new(g_int64_hash, g_int64_equal);
    for (guint i = ledger->journal->len; i-- > 0;) {
        struct promise_row *row = &((struct effect *)ledger->journal->pdata[i])->entry.subject;
        if (row->terms.standing == STANDING_BORROWED && g_hash_table_add(seen, &row->terms.serial))
            visit(row, context);
    }
    return store_each_loan(
        ledger->store, ending_after, unless_seen,
        &(struct closed_filter){.seen = seen, .visit = visit, .context = context}, failure);
}
