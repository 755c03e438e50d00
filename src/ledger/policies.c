#include "ledger/policies.h"

#include <string.h>

#include "ledger/journal.h"

bool ledger_has_policies(const struct ledger *ledger)
{
    return g_hash_table_size(ledger->policies) > 0;
}

struct policy_key {
    char text[sizeof(struct promise_id) + 1];
};

static const char *set_key(struct policy_key *key, const char *project, const char *pool,
                           bool each_user)
{
    char *slash = stpcpy(stpcpy(key->text, each_user ? "u" : "p"), project ? project : "");
    stpcpy(stpcpy(slash, "/"), pool ? pool : "");
    return key->text;
}

const struct policy *ledger_policy_for(const struct ledger *ledger, const char *project,
                                       const char *pool, bool each_user)
{
    struct policy_key key;
    return ledger_has_policies(ledger)
               ? g_hash_table_lookup(ledger->policies, set_key(&key, project, pool, each_user))
               : NULL;
}

const struct policy *ledger_policy(const struct ledger *ledger, const char *project,
                                   const char *pool)
{
    return ledger_policy_for(ledger, project, pool, false);
}

void cache_set_policy(struct ledger *ledger, const struct policy *policy, bool exists)
{
    struct policy_key key;
    set_key(&key, policy->project, policy->pool, policy->each_user);
    if (exists)
        g_hash_table_insert(ledger->policies, g_strdup(key.text),
                            g_memdup2(policy, sizeof *policy));
    else
        g_hash_table_remove(ledger->policies, key.text);
}

static int by_project_and_pool(const void *first, const void *second)
{
    const struct policy *a = *(const struct policy *const *)first;
    const struct policy *b = *(const struct policy *const *)second;
    int order = strcmp(a->project, b->project);
    order = order ? order : strcmp(a->pool, b->pool);
    return order ? order : a->each_user - b->each_user;
}

GPtrArray *ledger_policies(const struct ledger *ledger)
{
    GPtrArray *policies = g_ptr_array_new();
    FOR_EACH_VALUE (struct policy, policy, ledger->policies)
        g_ptr_array_add(policies, policy);
    g_ptr_array_sort(policies, by_project_and_pool);
    return policies;
}

bool ledger_in_site(const struct ledger *ledger, const char *pool)
{
    const struct pool *found = pool ? ledger_pool(ledger, pool) : NULL;
    return !found || !(found->row.scheduler.traits & TRAIT_LICENCES);
}

static struct policies_in_force in_force(const struct ledger *ledger, const char *project,
                                         const char *pool, bool each_user)
{
    struct policies_in_force found = {ledger_policy_for(ledger, project, pool, each_user),
                                      ledger_policy_for(ledger, project, NULL, each_user)};
    if (!found.pool && !found.site)
        found = (struct policies_in_force){ledger_policy_for(ledger, NULL, pool, each_user),
                                           ledger_policy_for(ledger, NULL, NULL, each_user)};
    if (found.site && !ledger_in_site(ledger, pool))
        found.site = NULL;
    return found;
}

struct policies_in_force ledger_policies_in_force(const struct ledger *ledger, const char *project,
                                                  const char *pool)
{
    return in_force(ledger, project, pool, false);
}

struct binding_policies ledger_binding_policies(const struct ledger *ledger, const char *project,
                                                const char *pool)
{
    struct policies_in_force own = in_force(ledger, project, pool, false);
    struct policies_in_force of_users = in_force(ledger, project, pool, true);
    return (struct binding_policies){{own.pool, own.site, of_users.pool, of_users.site}};
}

bool ledger_governs(const struct ledger *ledger, const char *project, const char *pool)
{
    struct binding_policies binding = ledger_binding_policies(ledger, project, pool);
    for (int i = 0; i < BINDING_POLICIES; i++)
        if (binding.each[i])
            return true;
    return false;
}

const struct policy *ledger_share(const struct ledger *ledger, const char *project,
                                  const char *pool)
{
    const struct policy *share = ledger_policy(ledger, project, pool);
    if (!(share && policy_owns(share)) && ledger_has_policies(ledger) &&
        ledger_in_site(ledger, pool))
        share = ledger_policy(ledger, project, NULL);
    return share && policy_owns(share) ? share : NULL;
}

const char *ledger_tied_qos(const struct ledger *ledger, const char *project, const char *pool)
{
    struct policies_in_force policies_in_force = ledger_policies_in_force(ledger, project, pool);
    if (policies_in_force.pool && *policies_in_force.pool->qos)
        return policies_in_force.pool->qos;
    return policies_in_force.site && *policies_in_force.site->qos ? policies_in_force.site->qos
                                                                  : NULL;
}

static void change_policy(struct ledger *ledger, const struct policy *policy, bool exists,
                          const struct cause *cause)
{
    const struct policy *old =
        ledger_policy_for(ledger, policy->project, policy->pool, policy->each_user);
    struct policy_change change = {old ? *old : *policy, *policy, old != NULL, exists};
    g_autofree char *before = old ? policy_text(old) : g_strdup("no policy");
    g_autofree char *after = exists ? policy_text(policy) : g_strdup("no policy");
    if (g_str_equal(before, after))
        return;
    g_autofree char *detail = g_strconcat(before, " -> ", after, NULL);
    struct log_row entry = {.cause = *cause,
                            .subject = {.pool = policy_scope(policy),
                                        .project = *policy->project ? policy->project : NULL},
                            .detail = detail};
    journal_add(ledger, EFFECT_POLICY, &entry)->policy_change = g_memdup2(&change, sizeof change);
    cache_set_policy(ledger, &change.after, exists);
}

void ledger_put_policy(struct ledger *ledger, const struct policy *policy,
                       const struct cause *cause)
{
    change_policy(ledger, policy, true, cause);
}

void ledger_remove_policy(struct ledger *ledger, const struct policy *policy,
                          const struct cause *cause)
{
    change_policy(ledger, policy, false, cause);
}
