/* Which promises each policy binds. */
#include "store/tables/policies.h"
#include "base/instant.h"
#include "verify/limits.h"

static char *policy_key(bool each_user, const char *project, const char *pool)
{
    return g_strconcat(each_user ? "u" : "p", project, "/", pool, NULL);
}

static void keep_policy(const struct policy *policy, void *policies)
{
    g_hash_table_insert(policies, policy_key(policy->each_user, policy->project, policy->pool),
                        g_memdup2(policy, sizeof *policy));
}

static void free_group(void *group)
{
    g_array_unref(((struct bound_group *)group)->promises);
    g_free(group);
}

bool policy_audit_begin(struct policy_audit *audit, const struct history *history,
                        struct store *store, struct failure *failure)
{
    *audit = (struct policy_audit){
        .history = history,
        .policies = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free),
        .groups = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, free_group)};
    return store_each_policy(store, keep_policy, audit->policies, failure);
}

void policy_audit_clear(struct policy_audit *audit)
{
    g_clear_pointer(&audit->policies, g_hash_table_unref);
    g_clear_pointer(&audit->groups, g_hash_table_unref);
}

struct policy_pair {
    const struct policy *pool, *site;
};

static struct policy_pair policies_of(const struct policy_audit *audit, bool each_user,
                                      const char *project, const char *pool)
{
    if (g_hash_table_size(audit->policies) == 0)
        return (struct policy_pair){0};
    g_autofree char *in_pool = policy_key(each_user, project, pool);
    g_autofree char *in_site = policy_key(each_user, project, "");
    return (struct policy_pair){g_hash_table_lookup(audit->policies, in_pool),
                                g_hash_table_lookup(audit->policies, in_site)};
}

static void join(struct policy_audit *audit, const struct pool_audit *pool,
                 const struct stored_promise *entry, struct bound_group wanted)
{
    const struct history *history = audit->history;
    /* What excuses a project in the whole site may be in a pool that has not been read. */
    if (!wanted.pool && history->pool)
        return;
    g_autofree char *key =
        g_strdup_printf("%d%d/%s/%s/%s/%s", wanted.bond, wanted.policy && *wanted.policy->project,
                        wanted.pool ? wanted.pool : "", wanted.account ? wanted.account : "",
                        wanted.user ? "u" : "", wanted.user ? wanted.user : "");
    struct bound_group *group = g_hash_table_lookup(audit->groups, key);
    if (!group) {
        /* An overdue lease counts in the current second, and not after it. */
        wanted.start = MAX(pool->now + 1, history_excused_until(history, wanted.account));
        wanted.end = NEVER;
        wanted.promises = g_array_new(FALSE, FALSE, sizeof(struct bound_promise));
        group = g_memdup2(&wanted, sizeof wanted);
        g_hash_table_insert(audit->groups, g_steal_pointer(&key), group);
    }
    /* Time adds a series' occurrences beyond that, whatever the limits are. */
    const struct promise_history *promise = history_of_promise(history, entry->row.terms.serial);
    group->end = MIN(group->end, instant_horizon(promise ? promise->first_at : pool->now));
    g_array_append_vals(group->promises,
                        &(struct bound_promise){entry, pool->pool, audit->holders + entry->holder},
                        1);
}

static bool is_in_site(const struct pool_audit *pool)
{
    return !(pool->pool->scheduler.traits & TRAIT_LICENCES);
}

static void join_limits(struct policy_audit *audit, const struct pool_audit *pool,
                        const struct stored_promise *entry, const char *user)
{
    const char *account = terms_account(&entry->row.terms, entry->row.project);
    struct policy_pair pair = policies_of(audit, user != NULL, account, pool->pool->name);
    if (!pair.pool && !pair.site)
        pair = policies_of(audit, user != NULL, "", pool->pool->name);
    if (pair.pool)
        join(audit, pool, entry,
             (struct bound_group){BOND_LIMITS, pair.pool, pool->pool->name, .account = account,
                                  user});
    if (pair.site && is_in_site(pool))
        join(audit, pool, entry,
             (struct bound_group){BOND_LIMITS, pair.site, .account = account, user});
}

static void join_shares(struct policy_audit *audit, const struct pool_audit *pool,
                        const struct stored_promise *entry)
{
    const struct terms *terms = &entry->row.terms;
    const char *account = terms_account(terms, entry->row.project);
    struct policy_pair pair = policies_of(audit, false, account, pool->pool->name);
    const struct policy *share = pair.pool && policy_owns(pair.pool) ? pair.pool
                                 : pair.site && policy_owns(pair.site) && is_in_site(pool)
                                     ? pair.site
                                     : NULL;
    if (share && terms->priority)
        join(audit, pool, entry,
             (struct bound_group){BOND_SHARE, share, policy_scope(share), .account = account});
    if (share && terms_reserve(terms) && pool->pool->rules.public_share > 0)
        join(audit, pool, entry, (struct bound_group){BOND_PUBLIC_SHARE, .pool = pool->pool->name});
    if (!share && terms->priority && !history_excuses(audit->history, &entry->row))
        findings_add_about(pool->findings, TOPIC_TIERS, &entry->row,
                           "it has priority, but %s owns no share here", account);
}

void policy_audit_add(struct policy_audit *audit, const struct pool_audit *pool)
{
    for (guint i = 0; i < pool->entries->len; i++) {
        const struct stored_promise *entry = pool->entries->pdata[i];
        const struct terms *terms = &entry->row.terms;
        if (terms->kind == KIND_OUTAGE || terms_details(terms)->parent ||
            terms_overdue(terms, pool->now))
            continue;
        join_limits(audit, pool, entry, NULL);
        if (terms->user)
            join_limits(audit, pool, entry, terms->user);
        join_shares(audit, pool, entry);
    }
    audit->holders += pool->entries->len;
}

void policy_audit_finish(const struct policy_audit *audit)
{
    g_autoptr(GList) keys =
        g_list_sort(g_hash_table_get_keys(audit->groups), (GCompareFunc)g_strcmp0);
    for (const GList *key = keys; key; key = key->next)
        check_group(audit->history, g_hash_table_lookup(audit->groups, key->data));
}
