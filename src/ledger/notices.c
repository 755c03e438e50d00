#include "ledger/notices.h"

#include <string.h>

#include "base/instant.h"
#include "ledger/journal.h"
#include "model/placement.h"

struct notice notice_about(const struct ledger *ledger, const struct promise_row *row,
                           enum event event)
{
    return (struct notice){.time = ledger->now,
                           .event = event,
                           .pool = row->pool,
                           .project = row->project,
                           .name = row->name,
                           .serial = row->terms.serial,
                           .kind = row->terms.kind,
                           .start = row->terms.start,
                           .end = row->terms.end,
                           .user = row->terms.user};
}

void ledger_notify(struct ledger *ledger, struct pool *pool, const struct notice *notice,
                   const struct cause *cause)
{
    struct effect *effect = journal_add(ledger, EFFECT_NOTICE, &(struct log_row){.cause = *cause});
    effect->pool = pool;
    effect->entry.time = notice->time;
    effect->notice = notice_copy(notice);
    effect->notice->actor = effect->entry.cause.user;
}

struct telling {
    const struct effect *effect;
    notice_visitor *visit;
    void *context;
};

static void tell(const struct telling *telling, struct notice notice, enum event event)
{
    notice.event = event;
    telling->visit(&notice, telling->context);
}

static bool is_action(const struct telling *telling, const char *action)
{
    return g_strcmp0(telling->effect->entry.cause.action, action) == 0;
}

static bool is_request_for_change(const struct promise_row *row)
{
    const char *text = terms_details(&row->terms)->request;
    return text && strstr(text, "\"request\":{\"op\":\"update\"");
}

/* A row that holds nothing is told of only as a request for approval. */
static void tell_of_request(const struct telling *telling, struct notice notice)
{
    const struct promise_row *row = &telling->effect->entry.subject;
    notice.aspect = is_request_for_change(row) ? ASPECT_CHANGE : ASPECT_WHOLE;
    if (row->outcome == OUTCOME_PENDING)
        tell(telling, notice, EVENT_AWAITS_APPROVAL);
    else if (row->outcome == OUTCOME_APPROVED)
        tell(telling, notice, EVENT_APPROVED);
    else if (is_action(telling, "reject") || is_action(telling, "pool.remove"))
        tell(telling, notice, EVENT_REJECTED);
    else if (notice.aspect == ASPECT_WHOLE && notice.actor)
        tell(telling, notice, EVENT_WITHDRAWN);
}

/* A series forfeits at once all that it would have by the time that the pool is brought to, so the
 * warnings of all but the first are still to be given. */
static void tell_of_reclaiming(const struct telling *telling, struct notice notice)
{
    const struct effect *effect = telling->effect;
    const struct log_row *entry = &effect->entry;
    bool goes_on = entry->subject.outcome == OUTCOME_OPEN;
    if (!terms_intermittent(&entry->was)) {
        notice.start = notice.time;
        notice.end = entry->was.end;
        tell(telling, notice, EVENT_RECLAIMED);
        return;
    }
    const GArray *left = terms_spans(&entry->subject.terms);
    const GArray *had = terms_spans(&entry->was);
    notice.aspect = ASPECT_OCCURRENCE;
    for (guint i = spans_after(had, entry->time); i < had->len; i++) {
        struct span span = g_array_index(had, struct span, i);
        guint kept = spans_after(left, span.start);
        notice.start =
            goes_on && kept < left->len ? g_array_index(left, struct span, kept).end : entry->time;
        notice.end = span.end;
        if (notice.start >= notice.end || notice.start < span.start)
            continue;
        notice.time = notice.start - effect->notice_period;
        if (notice.time >= entry->time && notice.start > entry->time)
            tell(telling, notice, EVENT_RECLAIMING);
        notice.time = notice.start;
        tell(telling, notice, EVENT_RECLAIMED);
    }
}

static void tell_of_new_nodes(const struct telling *telling, struct notice notice)
{
    const struct log_row *entry = &telling->effect->entry;
    const struct node_names *names = pool_node_names(telling->effect->pool);
    if (!names || entry->was.start >= entry->time || entry->was.end <= entry->time)
        return;
    g_autoptr(GArray) had = terms_nodes_at(&entry->was, entry->time);
    g_autoptr(GArray) has = terms_nodes_at(&entry->subject.terms, entry->time);
    ranges_drop(had, has);
    if (had->len == 0 || has->len == 0)
        return;
    g_autofree char *hosts = node_names_hostlist(names, has);
    notice.aspect = ASPECT_NODES;
    notice.why = hosts;
    tell(telling, notice, EVENT_MOVED);
}

static void tell_of_change(const struct telling *telling, struct notice notice)
{
    const struct log_row *entry = &telling->effect->entry;
    bool open = entry->subject.outcome == OUTCOME_OPEN;
    if (is_action(telling, ACTION_RECLAIM))
        tell_of_reclaiming(telling, notice);
    else if (is_action(telling, ACTION_MOVE))
        tell_of_new_nodes(telling, notice);
    else if (is_action(telling, ACTION_GRANT) && entry->was.standing == STANDING_WAITING)
        tell(telling, notice, EVENT_GRANTED);
    else if (is_action(telling, ACTION_LAPSE))
        tell(telling, notice, EVENT_LAPSED);
    else if (is_action(telling, ACTION_PREEMPT))
        tell(telling, notice, EVENT_PREEMPTED);
    else if ((is_action(telling, ACTION_REPLAN) || is_action(telling, ACTION_MOVE_UP)) &&
             entry->subject.terms.start != entry->was.start &&
             entry->subject.terms.start >= entry->time)
        tell(telling, notice, EVENT_MOVED);
    else if (is_action(telling, "update"))
        tell(telling, notice, open ? EVENT_CHANGED : EVENT_WITHDRAWN);
    else if (!open && (is_action(telling, "release") || is_action(telling, "pool.remove")))
        tell(telling, notice, EVENT_WITHDRAWN);
}

static void notices_of_effect(const struct ledger *ledger, const struct effect *effect,
                              notice_visitor *visit, void *context)
{
    const struct promise_row *row = &effect->entry.subject;
    const struct details *details = terms_details(&row->terms);
    if (effect->type == EFFECT_NOTICE)
        visit(effect->notice, context);
    if (row->terms.serial == 0 || details->parent || row->terms.kind == KIND_OUTAGE)
        return;
    struct telling telling = {effect, visit, context};
    struct notice notice = notice_about(ledger, row, EVENT_CHANGED);
    notice.time = effect->entry.time;
    notice.actor = effect->entry.cause.user;
    const char *why = details->preempted_by ? details->preempted_by : details->reason;
    notice.why = why && *why ? why : NULL;
    if (effect->type == EFFECT_RECORD && details->request)
        tell_of_request(&telling, notice);
    else if (effect->type == EFFECT_PROMISE && effect->entry.was.count > 0)
        tell_of_change(&telling, notice);
}

struct keeping {
    struct ledger *ledger;
    int64_t time; /* of the write */
    struct failure *failure;
    bool ok;
};

static void store_notice(const struct notice *notice, void *context)
{
    struct keeping *keeping = context;
    struct notice dated = *notice;
    if (notice->actor) {
        dated.time = keeping->time;
        dated.log_seq = keeping->ledger->site.last_seq;
    }
    keeping->ok =
        keeping->ok && store_write_notice(keeping->ledger->store, &dated, keeping->failure);
}

/* A request's notices are dated when it has the write lock, and not when it began, so that none
 * comes before one that a reader has already had. */
bool notices_store(struct ledger *ledger, bool pretended, struct failure *failure)
{
    struct keeping keeping = {ledger, ledger->now, failure, true};
    if (!pretended)
        keeping.time = MAX(ledger->now, store_now(ledger->store));
    for (guint i = 0; keeping.ok && i < ledger->journal->len; i++)
        notices_of_effect(ledger, ledger->journal->pdata[i], store_notice, &keeping);
    for (guint i = ledger->journal->len; keeping.ok && i-- > 0;) {
        const struct effect *effect = ledger->journal->pdata[i];
        struct pool *pool = effect->pool;
        if (pool && effect->entry.time > pool->told.stored_until) {
            pool->told.stored_until = effect->entry.time;
            keeping.ok =
                store_write_told_until(ledger->store, pool->row.name, effect->entry.time, failure);
        }
    }
    return keeping.ok;
}

int64_t ledger_told_until(const struct ledger *ledger, const struct pool *pool)
{
    int64_t until = ABS(pool->told.stored_until);
    for (guint i = 0; i < ledger->journal->len; i++) {
        const struct effect *effect = ledger->journal->pdata[i];
        if (effect->pool == pool)
            until = MAX(until, effect->entry.time);
    }
    return until;
}

bool pool_nothing_told(const struct pool *pool)
{
    return pool->told.stored_until < 0 && pool->calendar->now <= -pool->told.stored_until;
}

struct period_filter {
    struct ledger *ledger;
    int64_t first, last;
    notice_visitor *visit;
    void *context;
};

static void pass_if_within(const struct notice *notice, void *context)
{
    const struct period_filter *filter = context;
    if (notice->time >= filter->first && notice->time <= filter->last)
        filter->visit(notice, filter->context);
}

static void keep_lapse(const struct promise_row *row, void *context)
{
    const struct period_filter *filter = context;
    struct notice notice = notice_about(filter->ledger, row, EVENT_LAPSED);
    notice.time = row->terms.end;
    notice.aspect = is_request_for_change(row) ? ASPECT_CHANGE : ASPECT_WHOLE;
    if (notice.time >= filter->first)
        g_ptr_array_add(filter->context, notice_copy(&notice));
}

/* The newest promise of that name that is older than the change. */
struct changed_promise {
    int64_t before, serial, end;
};

static void note_namesake(const struct promise_row *row, void *context)
{
    struct changed_promise *found = context;
    if (!terms_details(&row->terms)->request && row->terms.serial < found->before &&
        row->terms.serial > found->serial)
        *found = (struct changed_promise){found->before, row->terms.serial,
                                          instant_after(1, row->terms.end)};
}

/* A change lapses just after its promise ends, if that is sooner. A request may have ended it, and
 * within that second the lapse would be put before notices that have been read. */
static bool date_lapse_of_change(struct ledger *ledger, struct notice *lapse,
                                 struct failure *failure)
{
    const struct pool *pool = ledger_pool(ledger, lapse->pool);
    const struct promise *open =
        pool ? calendar_find(pool->calendar, lapse->project, lapse->name) : NULL;
    if (open && open->terms.serial < lapse->serial)
        return true;
    struct changed_promise found = {lapse->serial, 0, NEVER};
    bool ok =
        ledger_each_finished(ledger, &(struct row_filter){lapse->pool, lapse->project, lapse->name},
                             note_namesake, &found, failure);
    lapse->time = MIN(lapse->time, found.end);
    return ok;
}

/* Nothing is written when a request lapses: it stays in the store as pending. */
static bool each_lapse(struct period_filter *filter, struct failure *failure)
{
    struct ledger *ledger = filter->ledger;
    g_autoptr(GPtrArray) lapses = g_ptr_array_new_with_free_func(g_free);
    bool ok = store_each_pending_promise(
        ledger->store, &(struct row_filter){0}, keep_lapse,
        &(struct period_filter){.ledger = ledger, .first = filter->first, .context = lapses},
        failure);
    for (guint i = 0; ok && i < lapses->len; i++) {
        struct notice *lapse = lapses->pdata[i];
        ok = lapse->aspect != ASPECT_CHANGE || date_lapse_of_change(ledger, lapse, failure);
        pass_if_within(lapse, filter);
    }
    return ok;
}

bool ledger_each_notice(struct ledger *ledger, int64_t first, int64_t last, notice_visitor *visit,
                        void *context, struct failure *failure)
{
    struct period_filter filter = {ledger, first, last, visit, context};
    if (!store_each_notice(ledger->store, first, last, visit, context, failure))
        return false;
    for (guint i = 0; i < ledger->journal->len; i++)
        notices_of_effect(ledger, ledger->journal->pdata[i], pass_if_within, &filter);
    return each_lapse(&filter, failure);
}
