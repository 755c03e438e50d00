/* The ledger's changes that others must follow at once. */
#include "admit/repair/private.h"
#include "admit/repair/reminders.h"
#include "ledger/meter.h"
#include "ledger/policies.h"

struct promise_row end_promise(struct ledger *ledger, struct promise_ref part,
                               const struct cause *cause)
{
    struct promise_row row = ledger_release_promise(ledger, part, cause);
    reclaim_note_use(ledger, part.pool, &row, cause);
    return row;
}

static void release_overdue(struct ledger *ledger, struct pool *pool, const struct cause *cause)
{
    g_autoptr(GPtrArray) held = calendar_during(pool->calendar, ledger->now, ledger->now + 1);
    for (guint i = 0; i < held->len; i++) {
        const struct promise *promise = held->pdata[i];
        if (terms_overdue(&promise->terms, ledger->now) && !promise->terms.until_released)
            end_promise(ledger, (struct promise_ref){pool, promise}, cause);
    }
}

struct pool *record_pool(struct ledger *ledger, const struct pool_row *row,
                         const struct cause *cause)
{
    struct pool *pool = ledger_pool(ledger, row->name);
    if (pool && pool->row.until_released && !row->until_released)
        release_overdue(ledger, pool, cause);
    bool regraced = pool && pool->row.rules.overdue_grace != row->rules.overdue_grace;
    int64_t old_notice = (pool ? &pool->row : row)->rules.notice;
    pool = ledger_put_pool(ledger, row, cause);
    reminders_catch_up(ledger, pool, old_notice, cause);
    if (regraced && calendar_has(pool->calendar, GROUP_OVERDUE))
        repair_after_change(ledger, pool, ledger->now, NEVER, cause);
    return pool;
}

/* A policy of the whole site ties pools together, so the time before it must have passed in all. */
static void advance_scope(struct ledger *ledger, const struct policy *policy)
{
    if (!policy_scope(policy))
        g_ptr_array_unref(ledger_load_aside(ledger));
}

void record_policy(struct ledger *ledger, const struct policy *policy, const struct cause *cause)
{
    advance_scope(ledger, policy);
    const struct policy *old =
        ledger_policy_for(ledger, policy->project, policy->pool, policy->each_user);
    struct policy before = old ? *old : policy_blank(policy->project, policy->pool);
    ledger_put_policy(ledger, policy, cause);
    if (before.owns_cores != policy->owns_cores || before.window != policy->window)
        tiers_update_project(ledger, before.project, cause);
}

void record_policy_removal(struct ledger *ledger, const struct policy *policy,
                           const struct cause *cause)
{
    advance_scope(ledger, policy);
    struct policy before = *policy;
    ledger_remove_policy(ledger, policy, cause);
    if (policy_owns(&before))
        tiers_update_project(ledger, before.project, cause);
}
