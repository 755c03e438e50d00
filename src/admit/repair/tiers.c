/* Keeping owners' tiers in step with their promises. */
#include "policy/tiers.h"
#include "admit/limits/limits.h"
#include "admit/repair/private.h"
#include "base/instant.h"
#include "ledger/journal.h"
#include "ledger/policies.h"

/* What has happened under one share. */
struct tier_update {
    const struct policy *share;
    GHashTable *tested; /* by serial: the promise's newest effect */
    struct range gained, freed;
    bool pushes; /* a reservation has gained */
    bool afresh; /* the share itself has changed, so that no promise has priority to begin with */
};

static void widen(struct range *hull, const GArray *curve)
{
    FOR_EACH (const struct range, run, curve)
        *hull = (struct range){MIN(hull->first, run->first), MAX(hull->stop, run->stop), 0};
}

/* A share of the whole site leaves out the pools in which the project has one of their own. */
static GArray *past_of(struct ledger *ledger, const struct policy *share, const GPtrArray *pools,
                       int64_t start)
{
    GArray *past = ledger_past(ledger, share->project, policy_scope(share), MEASURE_WEIGHT, start);
    for (guint i = 0; i < pools->len; i++) {
        const char *name = ((struct pool *)pools->pdata[i])->row.name;
        g_autoptr(GArray) apart =
            ledger_share(ledger, share->project, name) == share
                ? NULL
                : ledger_past(ledger, share->project, name, MEASURE_WEIGHT, start);
        if (apart)
            ranges_subtract(past, apart);
    }
    return past;
}

/* A promise's first tier is part of the change that made it, and needs no entry of its own. */
static void set_tier(struct ledger *ledger, struct promise_ref part, bool priority,
                     struct effect *newest, const struct cause *cause)
{
    struct terms terms = part.promise->terms;
    if (terms.priority == priority)
        return;
    terms.priority = priority;
    if (newest) {
        newest->entry.subject.terms.priority = priority;
        calendar_change(part.pool->calendar, part.promise, &terms);
    } else {
        struct cause retiering = cause_after(cause, priority ? "promote" : "demote");
        ledger_change_promise(ledger, part, &terms, &retiering);
    }
}

static void clear_candidate(void *candidate)
{
    g_array_unref(((struct tier_candidate *)candidate)->cores);
}

static int by_age(const void *first, const void *second)
{
    return promise_compare(&((const struct tier_candidate *)first)->promise,
                           &((const struct tier_candidate *)second)->promise);
}

static void enlist(GArray *candidates, const struct tier_update *update, struct pool *pool,
                   struct range when, enum measure measure)
{
    g_autoptr(GPtrArray) promises = calendar_account(pool->calendar, update->share->project);
    for (guint i = 0; i < promises->len; i++) {
        const struct promise *promise = promises->pdata[i];
        const struct terms *terms = &promise->terms;
        if (terms->start >= when.stop || promise->held_until <= when.first)
            continue;
        struct tier_candidate candidate = {
            .pool = pool->row.name,
            .holder = promise->holder->name,
            .leased = terms->kind == KIND_LEASE,
            .tested = g_hash_table_contains(update->tested, &terms->serial),
            .priority = terms->priority && !update->afresh,
            .cores = held_curve(held_in(ledger_held(pool, terms), measure), when.first, when.stop),
            .promise = promise,
        };
        g_array_append_val(candidates, candidate);
    }
}

/* The candidates, with the tiers that one measure gives them. The caller unrefs them. */
static GArray *tiers_by(struct ledger *ledger, const struct tier_update *update,
                        enum measure measure)
{
    const struct policy *share = update->share;
    int64_t window = share->window == NEVER ? 1 : share->window;
    struct range when = {ledger->now, NEVER, 0};
    /* Leases that only gain change no tier but their own. */
    if (!update->pushes && update->freed.first == NEVER)
        when = (struct range){MAX(ledger->now, update->gained.first - window),
                              instant_after(window, update->gained.stop), 0};
    g_autoptr(GPtrArray) pools = ledger_scope_of(ledger, share->project, policy_scope(share));
    g_autoptr(GArray) past = past_of(ledger, share, pools, when.first - window + 1);
    GArray *candidates = g_array_new(FALSE, FALSE, sizeof(struct tier_candidate));
    g_array_set_clear_func(candidates, clear_candidate);
    for (guint i = 0; i < pools->len; i++)
        if (ledger_share(ledger, share->project, ((struct pool *)pools->pdata[i])->row.name) ==
            share)
            enlist(candidates, update, pools->pdata[i], when, measure);
    g_array_sort(candidates, by_age);
    tiers_assign(
        &(struct tier_input){{window, (area)share->owns_cores * window * measure_of_core(measure)},
                             past,
                             limits_horizon(ledger),
                             update->freed,
                             candidates});
    return candidates;
}

/* Whether any of the candidates has memory or GPUs out of proportion to its cores. */
static bool has_parts(const GArray *candidates)
{
    FOR_EACH (const struct tier_candidate, candidate, candidates) {
        const struct promise *promise = candidate->promise;
        if (terms_partial(&promise->terms) || terms_contract(&promise->terms))
            return true;
    }
    return false;
}

/* A share over a window goes by weight, and one at every instant binds each resource. */
static void assign(struct ledger *ledger, const struct tier_update *update,
                   const struct cause *cause)
{
    bool averaged = update->share->window != NEVER;
    g_autoptr(GArray) candidates =
        tiers_by(ledger, update, averaged ? MEASURE_WEIGHT : MEASURE_CORES);
    for (enum resource resource = RESOURCE_MEMORY;
         resource < RESOURCE_TYPES && !averaged && has_parts(candidates); resource++) {
        g_autoptr(GArray) others = tiers_by(ledger, update, measure_worth(resource));
        for (guint i = 0; i < others->len; i++) {
            const struct tier_candidate *other = &g_array_index(others, struct tier_candidate, i);
            g_array_index(candidates, struct tier_candidate, i).priority &=
                other->priority || other->cores->len == 0;
        }
    }
    FOR_EACH (struct tier_candidate, candidate, candidates) {
        struct promise_ref part = {ledger_pool(ledger, candidate->pool), candidate->promise};
        set_tier(ledger, part, candidate->priority,
                 g_hash_table_lookup(update->tested, &part.promise->terms.serial), cause);
    }
}

static void clear_update(void *update)
{
    g_hash_table_unref(((struct tier_update *)update)->tested);
}

static GArray *updates_new(void)
{
    GArray *updates = g_array_new(FALSE, FALSE, sizeof(struct tier_update));
    g_array_set_clear_func(updates, clear_update);
    return updates;
}

static struct tier_update *update_of(GArray *updates, const struct policy *share)
{
    FOR_EACH (struct tier_update, update, updates)
        if (update->share == share)
            return update;
    struct tier_update update = {.share = share,
                                 .tested = g_hash_table_new(g_int64_hash, g_int64_equal),
                                 .gained.first = NEVER,
                                 .freed.first = NEVER};
    g_array_append_val(updates, update);
    return &g_array_index(updates, struct tier_update, updates->len - 1);
}

/* A curve that is above 0 where it takes more of the share than `other` does. Another slot can have
 * more of one resource, and yet the same weight. */
static GArray *beyond(const struct policy *share, struct held held, const struct terms *other)
{
    GArray *curve = held_beyond(held, other);
    if (share->window == NEVER && held.terms && other &&
        !shape_equal(terms_details(held.terms)->slot, terms_details(other)->slot)) {
        FOR_EACH_RESOURCE (resource) {
            g_autoptr(GArray) more = held_beyond(held_in(held, measure_worth(resource)), other);
            ranges_raise(curve, more);
        }
    }
    return curve;
}

static void note_effect(struct ledger *ledger, struct effect *effect, GArray *updates)
{
    const struct log_row *entry = &effect->entry;
    const struct terms *terms = &entry->subject.terms;
    const char *account = terms_account(terms, entry->subject.project);
    const struct policy *share = ledger_share(ledger, account, entry->subject.pool);
    const struct terms *was = entry->was.count > 0 ? &entry->was : NULL;
    const struct terms *is = entry->subject.outcome == OUTCOME_OPEN ? terms : NULL;
    if (!share)
        return;
    struct tier_update *update = update_of(updates, share);
    g_autoptr(GArray) lost =
        beyond(share, (struct held){was, effect->node, ledger->now, MEASURE_WEIGHT}, is);
    g_autoptr(GArray) gained =
        beyond(share, (struct held){is, effect->node, ledger->now, MEASURE_WEIGHT}, was);
    widen(&update->freed, lost);
    if (gained->len > 0)
        update->gained =
            (struct range){MIN(update->gained.first, terms->start),
                           MAX(update->gained.stop, MAX(terms->end, ledger->now + 1)), 0};
    update->pushes |= gained->len > 0 && terms_reserve(terms);
    if (gained->len > 0 || g_hash_table_contains(update->tested, &terms->serial))
        g_hash_table_insert(update->tested, (void *)&terms->serial, effect);
}

static void assign_all(struct ledger *ledger, const GArray *updates, const struct cause *cause)
{
    FOR_EACH (const struct tier_update, update, updates)
        if (update->gained.first != NEVER || update->freed.first != NEVER)
            assign(ledger, update, cause);
}

void tiers_update(struct ledger *ledger, const struct cause *cause)
{
    if (cause_is_time(cause) || !ledger_has_policies(ledger))
        return;
    g_autoptr(GArray) updates = updates_new();
    for (guint i = ledger->tiered; i < ledger->journal->len; i++) {
        struct effect *effect = ledger->journal->pdata[i];
        if (effect->type != EFFECT_PROMISE || cause_is_time(&effect->entry.cause))
            continue;
        mark_uncovered_leases(ledger, effect);
        note_effect(ledger, effect, updates);
    }
    assign_all(ledger, updates, cause);
    ledger->tiered = ledger->journal->len;
}

void tiers_after_reclaiming(struct ledger *ledger, size_t mark)
{
    static const char *const actions[] = {ACTION_RECLAIM, ACTION_GRANT, ACTION_MOVE_UP, NULL};
    g_autoptr(GArray) updates = updates_new();
    for (size_t i = mark; i < ledger->journal->len; i++) {
        struct effect *effect = ledger->journal->pdata[i];
        if (effect->type == EFFECT_PROMISE && g_strv_contains(actions, effect->entry.cause.action))
            note_effect(ledger, effect, updates);
    }
    /* The ledger's time is an earlier one, which what is kept of the past doesn't allow for. */
    if (updates->len > 0)
        g_hash_table_remove_all(ledger->pasts);
    assign_all(ledger, updates, &(struct cause){0});
    if (updates->len > 0)
        g_hash_table_remove_all(ledger->pasts);
}

bool tiers_may_promote(struct ledger *ledger, struct promise_ref part)
{
    const char *project = part.promise->holder->account;
    const struct policy *share = ledger_share(ledger, project, part.pool->row.name);
    g_autoptr(GPtrArray) pools =
        share ? ledger_scope_of(ledger, project, policy_scope(share)) : g_ptr_array_new();
    for (guint i = 0; i < pools->len; i++) {
        g_autoptr(GPtrArray) promises =
            calendar_account(((struct pool *)pools->pdata[i])->calendar, project);
        for (guint j = 0; j < promises->len; j++)
            if (!((const struct promise *)promises->pdata[j])->terms.priority)
                return true;
    }
    return false;
}

void tiers_update_project(struct ledger *ledger, const char *project, const struct cause *cause)
{
    g_autoptr(GPtrArray) pools = ledger_scope(ledger, NULL);
    g_autoptr(GArray) updates = updates_new();
    for (guint i = 0; i < pools->len; i++) {
        struct pool *pool = pools->pdata[i];
        const struct policy *share = ledger_share(ledger, project, pool->row.name);
        g_autoptr(GPtrArray) promises = calendar_account(pool->calendar, project);
        g_ptr_array_sort(promises, promise_compare);
        for (guint j = 0; !share && j < promises->len; j++)
            set_tier(ledger, (struct promise_ref){pool, promises->pdata[j]}, false, NULL, cause);
        if (share)
            update_of(updates, share)->afresh = true;
    }
    FOR_EACH (struct tier_update, update, updates) {
        update->freed = (struct range){ledger->now, NEVER, 0};
        assign(ledger, update, cause);
    }
    ledger->tiered = ledger->journal->len;
}
