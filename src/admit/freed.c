/* Finding out whether a request has made room for anyone. */
#include "admit/hand_on.h"
#include "admit/repair/loans.h"
#include "ledger/journal.h"
#include "ledger/policies.h"

/* Whether a lease has started since the mark that a running reservation could move under, and so
 * leave nodes that the queue may want. */
static bool reservation_may_yield(const struct ledger *ledger, const struct pool *pool, size_t mark)
{
    const struct calendar *calendar = pool->calendar;
    for (size_t i = mark; calendar && calendar->placed > 0 && i < ledger->journal->len; i++) {
        const struct effect *effect = ledger->journal->pdata[i];
        const struct promise_row *row = &effect->entry.subject;
        if (effect->type != EFFECT_PROMISE || effect->pool != pool || effect->entry.was.count > 0 ||
            !terms_running_lease(&row->terms, calendar->now))
            continue;
        const struct holder *holder =
            calendar_holder(calendar, terms_holder(&row->terms, row->project));
        if (holder && holder->promises > holder->leases)
            return true;
    }
    return false;
}

/* Whether the change of a promise may have made room, and not only moved it to make some. */
static bool frees_room(const struct log_row *entry)
{
    const struct terms *is = &entry->subject.terms;
    const struct terms *was = &entry->was;
    const struct details *a = terms_details(is);
    const struct details *b = terms_details(was);
    if (was->count == 0 || was->standing != STANDING_FIRM || a->parent ||
        g_str_equal(entry->cause.action, ACTION_REPLAN) ||
        g_str_equal(entry->cause.action, ACTION_REVISE))
        return false;
    return entry->subject.outcome != OUTCOME_OPEN || is->revision != was->revision ||
           is->start > was->start || is->end < was->end || is->count < was->count ||
           a->when.occurrences != b->when.occurrences || a->contract.plan != b->contract.plan;
}

/* What has been freed in the pool since the mark. A change of policy, or under one of the whole
 * site, may have made room anywhere. */
static struct range freed_since(const struct ledger *ledger, const struct pool *pool, size_t mark)
{
    struct range freed = {NEVER, 0, 0};
    for (size_t i = mark; i < ledger->journal->len; i++) {
        const struct effect *effect = ledger->journal->pdata[i];
        const struct log_row *entry = &effect->entry;
        bool elsewhere = effect->pool != pool;
        if (effect->type == EFFECT_POLICY || (effect->type == EFFECT_POOL && !elsewhere))
            return (struct range){0, NEVER, 0};
        if (effect->type != EFFECT_PROMISE || cause_is_time(&entry->cause) || !frees_room(entry))
            continue;
        const char *account = terms_account(&entry->was, entry->subject.project);
        if (elsewhere && ledger_policies_in_force(ledger, account, entry->subject.pool).site)
            return (struct range){0, NEVER, 0};
        if (!elsewhere)
            freed = (struct range){
                MIN(freed.first, entry->was.start),
                MAX(freed.stop, terms_overdue(&entry->was, entry->time) ? NEVER : entry->was.end),
                0};
    }
    return freed;
}

void queue_after_request(struct call *call, size_t mark)
{
    struct ledger *ledger = call->ledger;
    bool has_rules = ledger_has_policies(ledger);
    for (size_t i = mark; !has_rules && i < ledger->journal->len; i++)
        has_rules = ((struct effect *)ledger->journal->pdata[i])->type == EFFECT_POLICY;
    g_autoptr(GPtrArray) pools = ledger_mark(ledger) > mark ? ledger_pools(ledger) : NULL;
    for (guint i = 0; pools && i < pools->len; i++) {
        struct pool *pool = pools->pdata[i];
        if (pool->calendar ? !pool_has_queue(pool) && !pool_has_loans(pool) : !has_rules)
            continue;
        struct range freed = freed_since(ledger, pool, mark);
        if ((freed.first < freed.stop || queue_is_covered(ledger, pool, mark) ||
             reservation_may_yield(ledger, pool, mark)) &&
            ledger_load(ledger, pool, &ledger->trouble))
            queue_hand_on(ledger, pool, freed.first, freed.stop, &call->cause);
        if (pool->loaded_for == ledger->request)
            loans_take_back(ledger, pool, mark, &call->cause, NULL);
    }
}
