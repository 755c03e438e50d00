/* What falls due as time passes and may hand on room, in the order of time. */
#include <string.h>

#include "admit/repair/private.h"
#include "ledger/policies.h"
#include "policy/idle.h"

/* Those of one instant are done in this order. */
enum occasion {
    /* A lease holds its contract's plan in place. */
    OCCASION_LEASE_LEAVES_CONTRACT,
    /* A running reservation can move under its holder's lease, and off the nodes that it had. */
    OCCASION_PINNED_LEASE_STARTS,
    /* After the last of these, the count alone decides. */
    OCCASION_CONSTRAINT_ENDS,
    OCCASION_IDLE,
};

struct due {
    int64_t time;
    enum occasion occasion;
    int64_t serial;
    struct pool *pool;
    char id[];
};

struct agenda {
    struct ledger *ledger;
    const GPtrArray *pools;
    GSequence *queue; /* of struct due */
    int64_t time;     /* that has been reached */
    int64_t until;
    int64_t last_change; /* to any of the pools, or -1 until that is needed */
    bool is_stale;       /* what was last done may have changed what else is due */
};

static int by_time(const void *first, const void *second, void *unused)
{
    const struct due *a = first;
    const struct due *b = second;
    (void)unused;
    if (a->time != b->time)
        return a->time > b->time ? 1 : -1;
    if (a->occasion != b->occasion)
        return a->occasion > b->occasion ? 1 : -1;
    return (a->serial > b->serial) - (a->serial < b->serial);
}

static void enqueue(struct agenda *agenda, struct promise_ref ref, enum occasion occasion,
                    int64_t time)
{
    if (time > agenda->until)
        return;
    size_t size = strlen(ref.promise->id) + 1;
    struct due *due = g_malloc(sizeof *due + size);
    *due = (struct due){time, occasion, ref.promise->terms.serial, ref.pool};
    memcpy(due->id, ref.promise->id, size);
    g_sequence_insert_sorted(agenda->queue, due, by_time, NULL);
}

static int64_t idle_time(const struct agenda *agenda, struct promise_ref ref)
{
    return idle_due(ref.pool->calendar, &ref.pool->row.rules, ref.promise, agenda->until,
                    agenda->until);
}

static void enqueue_idle(struct agenda *agenda, struct pool *pool)
{
    int64_t idle_after = pool->row.rules.idle_after;
    if (agenda->until < idle_after)
        return;
    g_autoptr(GPtrArray) begun = g_ptr_array_new();
    time_index_during(&pool->calendar->time_index, 0, agenda->until - idle_after + 1, begun);
    for (guint i = 0; i < begun->len; i++) {
        struct promise_ref ref = {pool, begun->pdata[i]};
        if (idle_applies(&ref.promise->terms))
            enqueue(agenda, ref, OCCASION_IDLE, idle_time(agenda, ref));
    }
}

static bool leaves_contract(const struct calendar *calendar, const struct terms *terms)
{
    const char *id = terms->kind == KIND_LEASE ? terms_details(terms)->reservation : NULL;
    const struct promise *host = id ? calendar_find_id(calendar, id) : NULL;
    return host && terms_contract(&host->terms) && host->terms.end > terms->end;
}

/* One that has ended is still in the calendar only if that has not been seen to. */
static void enqueue_ends(struct agenda *agenda, struct pool *pool)
{
    const struct calendar *calendar = pool->calendar;
    g_autoptr(GPtrArray) ending = g_ptr_array_new();
    time_index_ending_by(&calendar->time_index, agenda->until, ending);
    for (guint i = 0; i < ending->len; i++) {
        struct promise_ref ref = {pool, ending->pdata[i]};
        const struct terms *terms = &ref.promise->terms;
        if (terms->kind == KIND_LEASE && (calendar->until_released || terms->until_released))
            continue;
        if (leaves_contract(calendar, terms))
            enqueue(agenda, ref, OCCASION_LEASE_LEAVES_CONTRACT, terms->end);
        else if (terms_constrained(terms))
            enqueue(agenda, ref, OCCASION_CONSTRAINT_ENDS, terms->end);
    }
}

/* A change to any of the pools was made with all of them up to date. */
static int64_t seen_until(struct agenda *agenda, const struct pool *pool)
{
    int64_t time = MAX(agenda->time, passed_until(agenda->ledger, pool, agenda->until));
    if (pool->advanced)
        return time;
    if (agenda->last_change < 0)
        for (guint i = 0; i < agenda->pools->len; i++)
            agenda->last_change = after_last_change(agenda->ledger, agenda->pools->pdata[i],
                                                    agenda->last_change, agenda->until);
    return MAX(time, agenda->last_change);
}

static void enqueue_starts(struct agenda *agenda, struct pool *pool)
{
    if (pool->calendar->constrained == 0)
        return;
    int64_t since = seen_until(agenda, pool);
    g_autoptr(GPtrArray) running = g_ptr_array_new();
    time_index_during(&pool->calendar->time_index, since, agenda->until + 1, running);
    for (guint i = 0; i < running->len; i++) {
        struct promise_ref ref = {pool, running->pdata[i]};
        const struct terms *terms = &ref.promise->terms;
        if (terms->kind == KIND_LEASE && terms->start > since && terms_details(terms)->where.on &&
            !terms_by_name(terms))
            enqueue(agenda, ref, OCCASION_PINNED_LEASE_STARTS, terms->start);
    }
}

/* Starts afresh from the calendars, which no longer show what ended at this very instant. */
static void enqueue_all(struct agenda *agenda)
{
    agenda->is_stale = false;
    struct due idle_now = {.time = agenda->time, .occasion = OCCASION_IDLE};
    g_sequence_remove_range(g_sequence_search(agenda->queue, &idle_now, by_time, NULL),
                            g_sequence_get_end_iter(agenda->queue));
    for (guint i = 0; i < agenda->pools->len; i++) {
        struct pool *pool = agenda->pools->pdata[i];
        enqueue_idle(agenda, pool);
        if (pool_has_queue(pool)) {
            enqueue_ends(agenda, pool);
            enqueue_starts(agenda, pool);
        }
    }
}

/* Limits may make a request look at every pool. All are brought up first, since what time did
 * during a trial would be undone with it. */
static void serve_queue_of(struct agenda *agenda, struct pool *pool)
{
    struct ledger *ledger = agenda->ledger;
    if (!pool_has_queue(pool))
        return;
    for (guint i = 0; i < agenda->pools->len; i++) {
        struct pool *each = agenda->pools->pdata[i];
        if (!each->advanced || each->calendar->now < agenda->time)
            advance_pool_to(ledger, each, agenda->time);
    }
    size_t mark = ledger_mark(ledger);
    ledger->hand_on(ledger, pool, agenda->time, NEVER, &(struct cause){0});
    tiers_after_reclaiming(ledger, mark);
    agenda->is_stale |= ledger_mark(ledger) > mark;
}

/* Those whose queues may gain if the reservation goes: its own and, if a policy of the whole site
 * counts it, all. The caller unrefs the array. */
static GPtrArray *pools_that_may_gain(const struct agenda *agenda, struct promise_ref ref)
{
    const char *account = terms_account(&ref.promise->terms, ref.promise->project);
    bool anywhere = ledger_policies_in_force(agenda->ledger, account, ref.pool->row.name).site;
    GPtrArray *pools = g_ptr_array_new();
    for (guint i = 0; i < agenda->pools->len; i++) {
        struct pool *pool = agenda->pools->pdata[i];
        if ((anywhere || pool == ref.pool) && pool_has_queue(pool))
            g_ptr_array_add(pools, pool);
    }
    return pools;
}

/* Changing a series takes time by its length, so all that it will forfeit goes at once, unless an
 * occurrence can bear on other promises meanwhile. */
static bool forfeits_singly(const struct agenda *agenda, struct promise_ref ref,
                            const GPtrArray *gaining)
{
    const struct calendar *calendar = ref.pool->calendar;
    bool has_movable = calendar->placed > 0 || calendar_has(calendar, GROUP_CONTRACTS);
    return terms_intermittent(&ref.promise->terms) &&
           (gaining->len > 0 || (has_movable && time_may_move(calendar, agenda->until)));
}

static void reclaim_if_idle(struct agenda *agenda, struct promise_ref ref, const char *id)
{
    struct ledger *ledger = agenda->ledger;
    const struct calendar *calendar = ref.pool->calendar;
    /* A shortage that has arisen meanwhile has stopped its timer. */
    if (terms_details(&ref.promise->terms)->lacking && idle_time(agenda, ref) > agenda->time) {
        enqueue(agenda, ref, OCCASION_IDLE, idle_time(agenda, ref));
        return;
    }
    size_t mark = ledger_mark(ledger);
    bool was_short = calendar_has(calendar, GROUP_LEFT_SHORT);
    bool promotes = tiers_may_promote(ledger, ref);
    g_autoptr(GPtrArray) gaining = pools_that_may_gain(agenda, ref);
    bool singly = promotes || forfeits_singly(agenda, ref, gaining);
    reclaim(ledger, ref, singly ? agenda->time : agenda->until);
    bool reclaimed = ledger_mark(ledger) > mark;
    if (promotes)
        tiers_after_reclaiming(ledger, mark);
    for (guint i = 0; reclaimed && i < gaining->len; i++)
        serve_queue_of(agenda, gaining->pdata[i]);
    /* What that freed may have filled another sooner, or ended its shortage, and so started its
     * timer. */
    agenda->is_stale |= reclaimed && (calendar_has(calendar, GROUP_FIRST_AVAILABLE) || was_short);
    ref.promise = singly && !agenda->is_stale ? calendar_find_id(calendar, id) : NULL;
    if (ref.promise && idle_time(agenda, ref) > agenda->time)
        enqueue(agenda, ref, OCCASION_IDLE, idle_time(agenda, ref));
}

static void carry_out(struct agenda *agenda, const struct due *due)
{
    struct pool *pool = due->pool;
    advance_pool_to(agenda->ledger, pool, agenda->time);
    const struct promise *promise = calendar_find_id(pool->calendar, due->id);
    switch (due->occasion) {
    case OCCASION_LEASE_LEAVES_CONTRACT:
        serve_queue_of(agenda, pool);
        break;
    case OCCASION_PINNED_LEASE_STARTS:
        if (promise && promise->holder->promises > promise->holder->leases)
            serve_queue_of(agenda, pool);
        break;
    case OCCASION_CONSTRAINT_ENDS:
        if (pool->calendar->constrained == 0)
            serve_queue_of(agenda, pool);
        break;
    case OCCASION_IDLE:
        if (promise)
            reclaim_if_idle(agenda, (struct promise_ref){pool, promise}, due->id);
    }
}

void do_what_is_due(struct ledger *ledger, const GPtrArray *pools, int64_t until)
{
    g_autoptr(GSequence) queue = g_sequence_new(g_free);
    struct agenda agenda = {ledger, pools, queue, .until = until, .last_change = -1};
    enqueue_all(&agenda);
    while (!g_sequence_is_empty(queue)) {
        GSequenceIter *first = g_sequence_get_begin_iter(queue);
        const struct due *due = g_sequence_get(first);
        agenda.time = MAX(agenda.time, due->time);
        carry_out(&agenda, due);
        g_sequence_remove(first);
        if (agenda.is_stale)
            enqueue_all(&agenda);
    }
}
