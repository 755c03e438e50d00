#include "admit/repair/reminders.h"

#include "contracts/contract.h"
#include "ledger/notices.h"
#include "model/placement.h"
#include "place/conflicts.h"
#include "policy/idle.h"

enum {
    MOST_CAUSES_NAMED = 5
};

static const struct cause time_passing = {0};

static GPtrArray *promises_during(const struct calendar *calendar, int64_t start, int64_t end)
{
    GPtrArray *promises = g_ptr_array_new();
    time_index_during(&calendar->time_index, start, end, promises);
    return promises;
}

static bool stays(const struct calendar *calendar, const struct terms *terms)
{
    return terms->kind == KIND_LEASE && terms->standing == STANDING_FIRM &&
           (calendar->until_released || terms->until_released);
}

/* (since, until] */
struct period {
    int64_t since, until;
    const struct cause *late; /* NULL unless what fell due in it is to be told only now */
};

static void remind(struct ledger *ledger, struct promise_ref ref, struct span span,
                   enum event event, int64_t time, struct period period)
{
    if (time <= period.since || time > period.until)
        return;
    struct promise_row row = promise_row_of(ref);
    struct notice notice = notice_about(ledger, &row, event);
    notice.time = MAX(time, ref.pool->told.until);
    notice.aspect = terms_intermittent(&row.terms) ? ASPECT_OCCURRENCE : ASPECT_WHOLE;
    notice.start = span.start;
    notice.end = span.end;
    ledger_notify(ledger, ref.pool, &notice, period.late ? period.late : &time_passing);
}

/* The occurrences that end by being reclaimed, whether or not they have been cut short yet. */
static GArray *forfeited(struct promise_ref ref, int64_t now, int64_t until)
{
    struct pool_rules sooner = ref.pool->row.rules;
    sooner.idle_after -= sooner.idle_after != NEVER;
    return idle_forfeits(ref.pool->calendar, &sooner, ref.promise, now, until);
}

static void remind_of_series(struct ledger *ledger, struct promise_ref ref, struct period period)
{
    int64_t lead = ref.pool->row.rules.notice;
    const GArray *spans = terms_spans(&ref.promise->terms);
    g_autoptr(GArray) lost = forfeited(ref, period.until, period.until + lead);
    for (guint i = spans_after(spans, period.since + lead); i < spans->len; i++) {
        struct span span = g_array_index(spans, struct span, i);
        if (span.start > period.until + lead)
            break;
        remind(ledger, ref, span, EVENT_STARTING, span.start - lead, period);
        if (span.end - span.start > 1 && !ranges_at(lost, span.end - 1))
            remind(ledger, ref, span, EVENT_ENDING, span.end - lead, period);
    }
}

/* A contract is told of each stretch in which some of its plan runs. */
static void remind_of_plan(struct ledger *ledger, struct promise_ref ref, struct period period)
{
    int64_t lead = ref.pool->row.rules.notice;
    g_autoptr(GArray) runs = contract_stretches(ref.promise->terms.details);
    FOR_EACH (const struct span, run, runs) {
        struct span span = *run;
        remind(ledger, ref, span, EVENT_STARTING, span.start - lead, period);
        remind(ledger, ref, span, EVENT_ENDING, span.end - lead, period);
    }
}

/* A scheduler's jobs are the scheduler's to tell of. */
static bool is_reminded_of(const struct pool *pool, const struct terms *terms)
{
    return terms->kind != KIND_OUTAGE && !terms_details(terms)->parent &&
           !(terms->kind == KIND_LEASE && *pool->row.cluster);
}

/* The firm promises and loans that may start or end `lead` after some instant of the period. */
static GPtrArray *promises_changing(const struct pool *pool, struct period period, int64_t lead)
{
    GPtrArray *promises = g_ptr_array_new();
    time_index_changing(&pool->calendar->time_index, period.since + lead, period.until + lead + 1,
                        promises);
    if (pool->loans)
        time_index_changing(&pool->loans->time_index, period.since + lead, period.until + lead + 1,
                            promises);
    return promises;
}

static void remind_of_period(struct ledger *ledger, struct pool *pool, struct period period)
{
    int64_t lead = pool->row.rules.notice;
    g_autoptr(GPtrArray) promises = promises_changing(pool, period, lead);
    for (guint i = 0; i < promises->len; i++) {
        struct promise_ref ref = {pool, promises->pdata[i]};
        const struct terms *terms = &ref.promise->terms;
        struct span span = {.start = terms->start, .end = terms->end};
        if (!is_reminded_of(pool, terms))
            continue;
        if (terms_contract(terms)) {
            remind_of_plan(ledger, ref, period);
        } else if (terms_intermittent(terms)) {
            remind_of_series(ledger, ref, period);
        } else {
            remind(ledger, ref, span, EVENT_STARTING, span.start - lead, period);
            remind(ledger, ref, span, EVENT_ENDING, span.end - lead, period);
        }
    }
}

void reminders_catch_up(struct ledger *ledger, struct pool *pool, int64_t old_notice,
                        const struct cause *cause)
{
    int64_t now = pool->calendar->now;
    int64_t gained = pool->row.rules.notice - old_notice;
    if (gained > 0)
        remind_of_period(ledger, pool, (struct period){now - gained, now, cause});
}

static void tell_of_overdue(struct ledger *ledger, struct pool *pool, struct period period)
{
    g_autoptr(GPtrArray) promises = g_ptr_array_new();
    time_index_ending_by(&pool->calendar->time_index, period.until, promises);
    for (guint i = 0; i < promises->len; i++) {
        struct promise_ref ref = {pool, promises->pdata[i]};
        const struct terms *terms = &ref.promise->terms;
        struct span span = {.start = terms->start, .end = terms->end};
        if (is_reminded_of(pool, terms) && stays(pool->calendar, terms))
            remind(ledger, ref, span, EVENT_OVERDUE, span.end, period);
    }
}

/* A promise's serial, and for a warning the time that it is of. */
struct state_key {
    int64_t serial, time;
};

static guint hash_state(const void *key)
{
    const struct state_key *state = key;
    return g_int64_hash(&state->serial) * 31 + g_int64_hash(&state->time);
}

static gboolean same_state(const void *first, const void *second)
{
    const struct state_key *a = first;
    const struct state_key *b = second;
    return a->serial == b->serial && a->time == b->time;
}

/* What the review finds. The states are a map from struct state_key to the promise's id. */
struct state_review {
    struct ledger *ledger;
    struct pool *pool;
    const struct cause *cause; /* NULL if nothing is to be told */
    GHashTable *states;        /* NULL until there is one */
};

/* Returns whether it is news. */
static bool note_state(struct state_review *review, const struct promise *promise, int64_t time)
{
    struct state_key key = {promise->terms.serial, time};
    GHashTable *before = review->pool->told.states;
    if (!review->states)
        review->states = g_hash_table_new_full(hash_state, same_state, g_free, g_free);
    return g_hash_table_insert(review->states, g_memdup2(&key, sizeof key),
                               g_strdup(promise->id)) &&
           review->cause && !(before && g_hash_table_contains(before, &key));
}

static struct notice news_of(const struct state_review *review, const struct promise *promise,
                             enum event event)
{
    struct promise_row row = promise_row_of((struct promise_ref){review->pool, promise});
    struct notice notice = notice_about(review->ledger, &row, event);
    notice.time = review->pool->calendar->now;
    return notice;
}

/* The outages and overdue leases in force during the conflict, or else the request's action. The
 * caller frees it. */
static char *causes_of(const struct state_review *review, const struct conflict *conflict)
{
    const struct calendar *calendar = review->pool->calendar;
    g_autoptr(GPtrArray) during = calendar_during(calendar, conflict->start, conflict->end);
    g_ptr_array_sort(during, promise_compare);
    GString *text = g_string_new(NULL);
    int named = 0;
    for (guint i = during->len; i-- > 0 && named < MOST_CAUSES_NAMED;) {
        const struct promise *promise = during->pdata[i];
        bool outage = promise->terms.kind == KIND_OUTAGE;
        if (outage || terms_overdue(&promise->terms, calendar->now))
            g_string_append_printf(text, "%sthe %s %s", named++ ? ", " : "",
                                   outage ? "outage" : "overdue lease", promise->id);
    }
    if (named == 0 && !cause_is_time(review->cause))
        g_string_append_printf(text, "'%s' by %s", review->cause->action, review->cause->user);
    return g_string_free(text, text->len == 0);
}

static GHashTable *promises_at_risk(const struct calendar *calendar)
{
    GHashTable *set = g_hash_table_new(NULL, NULL);
    g_autoptr(GPtrArray) promises = conflicts_to_withdraw(calendar);
    for (guint i = 0; i < promises->len; i++)
        g_hash_table_add(set, promises->pdata[i]);
    return set;
}

static void review_conflicts(struct state_review *review)
{
    const struct calendar *calendar = review->pool->calendar;
    g_autoptr(GArray) conflicts = conflicts_find(calendar, calendar->now, NEVER);
    g_autoptr(GHashTable) at_risk = NULL;
    FOR_EACH (const struct conflict, conflict, conflicts) {
        g_autoptr(GPtrArray) concerned = conflict_promises(calendar, conflict);
        g_autofree char *causes = NULL;
        for (guint i = 0; i < concerned->len; i++) {
            const struct promise *promise = calendar_principal(calendar, concerned->pdata[i]);
            if (!is_reminded_of(review->pool, &promise->terms) || !note_state(review, promise, 0))
                continue;
            at_risk = at_risk ? at_risk : promises_at_risk(calendar);
            causes = causes ? causes : causes_of(review, conflict);
            struct notice notice = news_of(review, promise, EVENT_BROKEN);
            notice.aspect = g_hash_table_contains(at_risk, promise) ? ASPECT_AT_RISK : ASPECT_WHOLE;
            notice.start = conflict->start;
            notice.end = conflict->end;
            notice.why = causes;
            ledger_notify(review->ledger, review->pool, &notice, review->cause);
        }
    }
}

static void tell_of_mending(const struct state_review *review)
{
    GHashTableIter next;
    void *key = NULL;
    void *id = NULL;
    g_hash_table_iter_init(&next, review->pool->told.states);
    while (g_hash_table_iter_next(&next, &key, &id)) {
        const struct state_key *state = key;
        if (state->time != 0 || (review->states && g_hash_table_contains(review->states, key)))
            continue;
        const struct promise *promise = calendar_find_id(review->pool->calendar, id);
        if (promise && promise->terms.serial == state->serial) {
            struct notice notice = news_of(review, promise, EVENT_MENDED);
            ledger_notify(review->ledger, review->pool, &notice, review->cause);
        }
    }
}

/* A lease that stays until it is released gives no date for the timer to start from. */
static GArray *forfeits_foreseen(const struct pool *pool, const struct promise *promise,
                                 int64_t until)
{
    return idle_forfeits(pool->calendar, &pool->row.rules, promise, MAX_TIME,
                         until + pool->row.rules.notice);
}

static GPtrArray *reclaimable_by(const struct pool *pool, int64_t until)
{
    const struct pool_rules *rules = &pool->row.rules;
    return rules->idle_after == NEVER
               ? g_ptr_array_new()
               : promises_during(pool->calendar, pool->calendar->now, until + rules->notice + 1);
}

static void review_idleness(struct state_review *review)
{
    const struct pool *pool = review->pool;
    int64_t now = pool->calendar->now;
    g_autoptr(GPtrArray) promises = reclaimable_by(pool, now);
    for (guint i = 0; i < promises->len; i++) {
        const struct promise *promise = promises->pdata[i];
        g_autoptr(GArray) forfeits =
            idle_applies(&promise->terms) ? forfeits_foreseen(pool, promise, now) : NULL;
        FOR_EACH (const struct range, forfeit, forfeits) {
            if (forfeit->first <= now || forfeit->first - pool->row.rules.notice > now ||
                !note_state(review, promise, forfeit->first))
                continue;
            struct notice notice = news_of(review, promise, EVENT_RECLAIMING);
            notice.aspect = terms_intermittent(&promise->terms) ? ASPECT_OCCURRENCE : ASPECT_WHOLE;
            notice.start = forfeit->first;
            notice.end = forfeit->stop;
            ledger_notify(review->ledger, review->pool, &notice, review->cause);
        }
    }
}

static void review_states(struct ledger *ledger, struct pool *pool, const struct cause *cause)
{
    struct state_review review = {ledger, pool, cause, NULL};
    review_conflicts(&review);
    review_idleness(&review);
    if (pool->told.states) {
        if (cause)
            tell_of_mending(&review);
        g_hash_table_unref(pool->told.states);
    }
    pool->told.states = review.states;
    pool->told.reviewed = true;
}

/* After an upgrade, all that is then within its period of notice is news. */
void reminders_review(struct ledger *ledger, struct pool *pool)
{
    int64_t now = pool->calendar->now;
    if (now != pool->told.until)
        return;
    bool begins = !pool->told.reviewed && pool_nothing_told(pool);
    if (begins)
        remind_of_period(ledger, pool, (struct period){now - pool->row.rules.notice, now, NULL});
    review_states(ledger, pool, pool->told.reviewed || begins ? &time_passing : NULL);
}

void notices_after_request(struct ledger *ledger, const struct cause *cause)
{
    g_auto(GStrv) names = ledger_changed_pools(ledger);
    for (char **name = names; *name; name++) {
        struct pool *pool = ledger_pool(ledger, *name);
        if (pool)
            review_states(ledger, pool, cause);
    }
}

void reminders_resume(struct ledger *ledger, struct pool *pool, int64_t time)
{
    if (pool->advanced && pool->told.until <= time)
        return;
    pool->told.until = MIN(ledger_told_until(ledger, pool), time);
    pool->told.reviewed = false;
}

static void note_instant(GArray *instants, int64_t time, struct period period)
{
    if (time > period.since && time <= period.until)
        g_array_append_vals(instants, &(struct range){time, time + 1, 1}, 1);
}

/* Notes each instant that is `lead` before something starts or ends. */
static void note_edges(GArray *instants, const struct calendar *calendar, int64_t lead,
                       struct period period)
{
    g_autoptr(GPtrArray) promises =
        promises_during(calendar, period.since, period.until + lead + 1);
    for (guint i = 0; i < promises->len; i++) {
        const struct terms *terms = &((const struct promise *)promises->pdata[i])->terms;
        note_instant(instants, terms->start - lead, period);
        note_instant(instants, terms->end - lead, period);
        FOR_EACH (const struct span, span, terms_spans(terms)) {
            note_instant(instants, span->start - lead, period);
            note_instant(instants, span->end - lead, period);
        }
        FOR_EACH (const struct piece, piece, terms_details(terms)->placement) {
            note_instant(instants, piece->start - lead, period);
            note_instant(instants, piece->end - lead, period);
        }
    }
}

static bool has_overdue_by(const struct calendar *calendar, int64_t time)
{
    g_autoptr(GPtrArray) due = g_ptr_array_new();
    time_index_ending_by(&calendar->time_index, time, due);
    for (guint i = 0; i < due->len; i++)
        if (stays(calendar, &((const struct promise *)due->pdata[i])->terms))
            return true;
    return calendar_has(calendar, GROUP_OVERDUE);
}

/* Time ends a conflict by passing it, and makes one only through an overdue lease. */
static GArray *review_instants(const struct pool *pool, struct period period)
{
    const struct calendar *calendar = pool->calendar;
    GArray *instants = ranges_new();
    bool overdue = has_overdue_by(calendar, period.until);
    if (overdue || pool->told.states)
        note_edges(instants, calendar, 0, period);
    if (overdue && calendar->overdue_grace > 1)
        note_edges(instants, calendar, calendar->overdue_grace - 1, period);
    g_autoptr(GPtrArray) promises = reclaimable_by(pool, period.until);
    for (guint i = 0; i < promises->len; i++) {
        g_autoptr(GArray) forfeits = forfeits_foreseen(pool, promises->pdata[i], period.until);
        FOR_EACH (const struct range, forfeit, forfeits)
            note_instant(instants, forfeit->first - pool->row.rules.notice, period);
    }
    ranges_tidy(instants);
    return instants;
}

static void step_to(struct ledger *ledger, struct pool *pool, int64_t time, clock_setter *set_clock)
{
    struct period period = {pool->told.until, time, NULL};
    remind_of_period(ledger, pool, period);
    tell_of_overdue(ledger, pool, period);
    pool->told.until = time;
    set_clock(ledger, pool, time);
}

void reminders_pass_time(struct ledger *ledger, struct pool *pool, int64_t time,
                         clock_setter *set_clock)
{
    if (time <= pool->told.until) {
        set_clock(ledger, pool, time);
        return;
    }
    if (pool->calendar->now != pool->told.until)
        set_clock(ledger, pool, pool->told.until);
    reminders_review(ledger, pool);
    g_autoptr(GArray) instants =
        review_instants(pool, (struct period){pool->told.until, time - 1, NULL});
    FOR_EACH (const struct range, range, instants) {
        for (int64_t instant = range->first; instant < range->stop; instant++) {
            step_to(ledger, pool, instant, set_clock);
            reminders_review(ledger, pool);
        }
    }
    step_to(ledger, pool, time, set_clock);
}
