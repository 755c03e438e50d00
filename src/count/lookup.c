/* Finding a calendar's promises: by id, time, group, account or holder. */
#include "count/sets.h"

#include "base/sorted.h"

enum {
    FEW_LEASES = 512 /* so many are quicker to look through than all that is in force */
};

const struct promise *calendar_find(const struct calendar *calendar, const char *project,
                                    const char *name)
{
    struct promise_id id;
    promise_id_set(&id, project, name);
    return calendar_find_id(calendar, id.text);
}

const struct promise *calendar_find_id(const struct calendar *calendar, const char *id)
{
    return promise_of(g_hash_table_lookup(calendar->ids, id));
}

const struct promise *calendar_principal(const struct calendar *calendar,
                                         const struct promise *promise)
{
    const char *parent = terms_details(&promise->terms)->parent;
    const struct promise *contract = parent ? calendar_find_id(calendar, parent) : NULL;
    return contract ? contract : promise;
}

const struct holder *calendar_holder(const struct calendar *calendar, const char *name)
{
    return holder_of(g_hash_table_lookup(calendar->holders, name));
}

int64_t calendar_count_older(struct calendar *calendar, int64_t serial)
{
    if (!calendar->serials) {
        calendar->serials = g_array_new(FALSE, FALSE, sizeof(int64_t));
        FOR_EACH_KEY (char, id, calendar->ids)
            g_array_append_val(calendar->serials, promise_of(id)->terms.serial);
        g_array_sort(calendar->serials, sorted_by_first_member);
    }
    return sorted_first_above(calendar->serials->data, calendar->serials->len, sizeof(int64_t), 0,
                              serial - 1);
}

GPtrArray *calendar_during(const struct calendar *calendar, int64_t start, int64_t end)
{
    GPtrArray *found = g_ptr_array_new();
    time_index_during(&calendar->time_index, start, end, found);
    budget_spend(calendar->budget, WORK_A_LOOKUP * ((int64_t)found->len + 1));
    if (!calendar_has(calendar, GROUP_SERIES))
        return found;
    guint kept = 0;
    for (guint i = 0; i < found->len; i++) {
        struct span first = promise_count_at(found->pdata[i], start, end);
        if (first.count > 0 || first.end < end)
            found->pdata[kept++] = found->pdata[i];
    }
    g_ptr_array_set_size(found, (int)kept);
    return found;
}

GPtrArray *calendar_all(const struct calendar *calendar)
{
    GPtrArray *found = g_ptr_array_new();
    time_index_during(&calendar->time_index, calendar->now, NEVER, found);
    budget_spend(calendar->budget, WORK_A_LOOKUP * (int64_t)found->len);
    return found;
}

GArray *calendar_spans(const struct calendar *calendar, const struct terms *terms)
{
    GArray *spans = spans_new();
    const GArray *stored = terms_spans(terms);
    struct span only = {terms->start, calendar_held_until(calendar, terms), terms->count, 0};
    budget_spend(calendar->budget, stored ? stored->len : 1);
    for (guint i = 0; i < (stored ? stored->len : 1); i++) {
        struct span span = stored ? g_array_index(stored, struct span, i) : only;
        span.start = MAX(span.start, calendar->now);
        if (span.start == calendar->now && spans->len > 0)
            g_array_index(spans, struct span, 0).count += span.count;
        else if (span.start < span.end)
            g_array_append_val(spans, span);
    }
    return spans;
}

GPtrArray *set_members(GHashTable *set)
{
    GPtrArray *members = g_ptr_array_sized_new(g_hash_table_size(set));
    GHashTableIter next;
    void *promise = NULL;
    g_hash_table_iter_init(&next, set);
    while (g_hash_table_iter_next(&next, &promise, NULL))
        g_ptr_array_add(members, promise);
    return members;
}

GPtrArray *calendar_group(const struct calendar *calendar, enum promise_group group)
{
    GPtrArray *members = set_members(calendar->groups[group]);
    g_ptr_array_sort(members, promise_compare);
    return members;
}

GHashTable *calendar_account_set(struct calendar *calendar, const struct promise *promise)
{
    const char *account = promise->holder->account;
    GHashTable *set = g_hash_table_lookup(calendar->accounts, account);
    if (!set) {
        set = g_hash_table_new(NULL, NULL);
        g_hash_table_insert(calendar->accounts, g_strdup(account), set);
    }
    return set;
}

static void free_set(void *set)
{
    g_hash_table_unref(set);
}

GPtrArray *calendar_account(struct calendar *calendar, const char *project)
{
    if (!calendar->accounts) {
        calendar->accounts = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, free_set);
        g_autoptr(GPtrArray) ids = set_members(calendar->ids);
        for (guint i = 0; i < ids->len; i++)
            g_hash_table_add(calendar_account_set(calendar, promise_of(ids->pdata[i])),
                             promise_of(ids->pdata[i]));
    }
    GHashTable *set = g_hash_table_lookup(calendar->accounts, project);
    budget_spend(calendar->budget, set ? g_hash_table_size(set) : 0);
    return set ? set_members(set) : g_ptr_array_new();
}

static GPtrArray *leases_during(const struct holder *holder, int64_t start, int64_t end)
{
    GPtrArray *found = g_ptr_array_new();
    GHashTableIter next;
    void *key = NULL;
    g_hash_table_iter_init(&next, holder->lease_set);
    while (g_hash_table_iter_next(&next, &key, NULL)) {
        const struct promise *lease = key;
        if (lease->terms.start < end && lease->held_until > start)
            g_ptr_array_add(found, key);
    }
    return found;
}

GPtrArray *calendar_uncovered_leases(const struct calendar *calendar, const char *project,
                                     int64_t start, int64_t end)
{
    const struct holder *holder = calendar_holder(calendar, project);
    start = holder_first_uncovered(holder, start, end);
    if (start == end)
        return g_ptr_array_new();
    GPtrArray *found = holder->leases > FEW_LEASES ? calendar_during(calendar, start, end)
                                                   : leases_during(holder, start, end);
    for (guint i = found->len; i-- > 0;) {
        const struct promise *promise = found->pdata[i];
        int64_t until = MIN(end, promise->held_until);
        if (promise->holder != holder || promise->terms.kind != KIND_LEASE ||
            holder_first_uncovered(holder, MAX(start, promise->terms.start), until) == until)
            g_ptr_array_remove_index_fast(found, i);
    }
    return found;
}
