/* What follows from a change of policy: whether the shares add up, and what is over a limit. */
#include <inttypes.h>

#include "admit/limits/limits.h"
#include "api/policy/policies.h"
#include "api/render/reply.h"
#include "base/size.h"
#include "ledger/policies.h"

enum {
    MOST_OWNERS_NAMED = 12,
    MOST_EXCEEDING = 1000,
};

/* In the functions below, a NULL pool is the whole site. */

static bool is_share_in(const struct policy *policy, const struct pool_row *pool)
{
    return policy_owns(policy) && (!pool || g_str_equal(policy->pool, pool->name));
}

struct sum {
    int64_t cores, ownable, owned;
};

static struct sum sum_of(const struct ledger *ledger, const struct pool_row *pool)
{
    struct sum sum = {0};
    g_autoptr(GPtrArray) pools = ledger_pools(ledger);
    g_autoptr(GPtrArray) policies = ledger_policies(ledger);
    for (guint i = 0; i < pools->len; i++) {
        const struct pool_row *row = &((struct pool *)pools->pdata[i])->row;
        int64_t cores =
            (pool ? row == pool : ledger_in_site(ledger, row->name)) ? row->nodes * row->cores : 0;
        sum.cores += cores;
        sum.ownable += ownable_cores(cores, row->rules.public_share);
    }
    for (guint i = 0; i < policies->len; i++) {
        const struct policy *policy = policies->pdata[i];
        sum.owned += is_share_in(policy, pool) ? policy->owns_cores : 0;
    }
    return sum;
}

int64_t shares_total(const struct ledger *ledger)
{
    return sum_of(ledger, NULL).owned;
}

/* "64 (astro) + 32 (bio)". The caller frees it. */
static char *shares_text(const struct ledger *ledger, const struct pool_row *pool)
{
    g_autoptr(GPtrArray) policies = ledger_policies(ledger);
    GString *text = g_string_new(NULL);
    int64_t unnamed = 0;
    for (guint i = 0, owners = 0; i < policies->len; i++) {
        const struct policy *policy = policies->pdata[i];
        if (!is_share_in(policy, pool))
            continue;
        if (owners++ < MOST_OWNERS_NAMED)
            g_string_append_printf(text, "%s%" PRId64 " (%.40s)", owners > 1 ? " + " : "",
                                   policy->owns_cores, policy->project);
        else
            unnamed += policy->owns_cores;
    }
    if (unnamed)
        g_string_append_printf(text, " + %" PRId64 " (the others)", unnamed);
    return g_string_free(text, FALSE);
}

/* Fills the failure, and `policy` unless the reply is NULL, if they come to too much. */
static bool adds_up(const struct ledger *ledger, const struct pool_row *pool, json_t *reply,
                    struct failure *failure)
{
    struct sum sum = sum_of(ledger, pool);
    if (sum.owned <= sum.ownable)
        return true;
    g_autofree char *shares = shares_text(ledger, pool);
    json_t *policy = reply ? put_object(reply, "policy") : NULL;
    put_text(policy, "rule", rule_names[RULE_PUBLIC_SHARE]);
    put_text(policy, "pool", pool ? pool->name : NULL);
    put_text(policy, "unit", "cores");
    put_number(policy, "limit", sum.ownable);
    put_number(policy, "used", sum.owned);
    return failed(
        failure, FAILURE_REFUSED,
        "the shares in %s come to %s = %s, but only %" PRId64 " - %" PRId64
        " (the public share%s) = %" PRId64 " may be owned",
        pool ? pool->name : "the whole site", shares, counted(sum.owned, "core").text, sum.cores,
        sum.cores - sum.ownable,
        pool ? short_text_of(" of %s%%", decimal_text(100 * pool->rules.public_share).text).text
             : "",
        sum.ownable);
}

static bool all_add_up(const struct call *call, const char *name, json_t *reply,
                       struct failure *failure)
{
    g_autoptr(GPtrArray) pools = ledger_pools(call->ledger);
    if (call->provisional || !ledger_has_policies(call->ledger))
        return true;
    for (guint i = 0; i < pools->len; i++) {
        const struct pool_row *pool = &((struct pool *)pools->pdata[i])->row;
        if ((!name || g_str_equal(name, pool->name)) &&
            !adds_up(call->ledger, pool, reply, failure))
            return false;
    }
    return adds_up(call->ledger, NULL, reply, failure);
}

void shares_warn(const struct call *call, const char *pool, json_t *reply)
{
    struct failure failure;
    if (!all_add_up(call, pool, NULL, &failure))
        reply_warn(reply, failure.message);
}

bool shares_admit(struct call *call, const char *pool, json_t *reply)
{
    if (call->force)
        shares_warn(call, pool, reply);
    if (call->force || all_add_up(call, pool, reply, call->failure))
        return true;
    put_text(reply, "reason", rule_names[RULE_PUBLIC_SHARE]);
    put(reply, "conflict", json_null());
    put(reply, "offers", json_pack("{snsnsn}", "size", "end", "start"));
    return false;
}

static bool is_on(const struct policy *policy, const struct pool_row *pool)
{
    return *pool->cluster && (!*policy->pool || g_str_equal(policy->pool, pool->name));
}

static bool share_a_cluster(const GPtrArray *pools, const struct policy *a, const struct policy *b)
{
    for (guint i = 0; i < pools->len; i++) {
        const struct pool_row *first = &((struct pool *)pools->pdata[i])->row;
        for (guint j = 0; is_on(a, first) && j < pools->len; j++) {
            const struct pool_row *second = &((struct pool *)pools->pdata[j])->row;
            if (is_on(b, second) && g_str_equal(first->cluster, second->cluster))
                return true;
        }
    }
    return false;
}

bool shares_check_qos(struct call *call, const struct policy *old, const struct policy *policy)
{
    if (!*policy->qos || !policy_owns(policy) ||
        (old && policy_owns(old) && g_str_equal(old->qos, policy->qos)))
        return true;
    g_autoptr(GPtrArray) pools = ledger_pools(call->ledger);
    g_autoptr(GPtrArray) policies = ledger_policies(call->ledger);
    for (guint i = 0; i < policies->len; i++) {
        const struct policy *other = policies->pdata[i];
        if (policy_owns(other) && g_ascii_strcasecmp(other->qos, policy->qos) == 0 &&
            !g_str_equal(other->project, policy->project) && share_a_cluster(pools, policy, other))
            return invalid(call->failure,
                           "qos: %s has the QoS %s, and the scheduler would let either use the "
                           "other's share; give each owner its own",
                           other->project, other->qos);
    }
    return true;
}

struct exceeding {
    json_t *list;
    int64_t more;
};

static void note_excess(struct exceeding *exceeding, struct promise_ref part, const char *rule)
{
    if (json_array_size(exceeding->list) == MOST_EXCEEDING) {
        exceeding->more++;
        return;
    }
    json_t *item = append_object(exceeding->list);
    put_text(item, "id", part.promise->id);
    put_text(item, "pool", part.pool->row.name);
    put_text(item, "rule", rule);
}

static void note_rule(struct promise_ref part, enum rule rule, void *exceeding)
{
    note_excess(exceeding, part, rule_names[rule]);
}

/* Notes the reservations that were made before their policy named a QoS, and adds each project
 * that answers for a promise in the pool to the set. */
static void check_pool_shares(const struct call *call, struct pool *pool, const char *project,
                              GHashTable *accounts, struct exceeding *exceeding)
{
    g_autoptr(GPtrArray) promises =
        project ? calendar_account(pool->calendar, project) : calendar_all(pool->calendar);
    g_ptr_array_sort(promises, promise_compare);
    for (guint i = 0; i < promises->len; i++) {
        const struct promise *promise = promises->pdata[i];
        const struct terms *terms = &promise->terms;
        const char *account = promise->holder->account;
        const char *qos = ledger_tied_qos(call->ledger, account, pool->row.name);
        g_hash_table_add(accounts, g_strdup(account));
        if (qos && terms_reserve(terms) && !terms_details(terms)->parent &&
            g_strcmp0(qos, terms_details(terms)->qos) != 0)
            note_excess(exceeding, (struct promise_ref){pool, promise}, "qos");
    }
}

bool put_exceeding(json_t *reply, struct call *call, const char *project, const char *pool)
{
    if (call->provisional)
        return true;
    g_autoptr(GPtrArray) pools = call_pools(call, pool);
    g_autoptr(GHashTable) accounts = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    struct exceeding exceeding = {put_list(reply, "exceeding"), 0};
    for (guint i = 0; pools && i < pools->len; i++)
        check_pool_shares(call, pools->pdata[i], project, accounts, &exceeding);
    g_autoptr(GList) names = g_list_sort(g_hash_table_get_keys(accounts), (GCompareFunc)g_strcmp0);
    for (GList *name = names; name; name = name->next)
        limits_each_excess(call->ledger, name->data, pool, note_rule, &exceeding);
    if (exceeding.more)
        put_number(reply, "more_exceeding", exceeding.more);
    return pools != NULL;
}
