#include "api/render/promise.h"

#include <inttypes.h>

#include "admit/queue.h"
#include "api/budgets.h"
#include "api/followers/followed.h"
#include "api/ops/approval.h"
#include "api/render/contract.h"
#include "api/render/reply.h"
#include "base/instant.h"
#include "contracts/contract.h"
#include "count/first_available.h"
#include "ledger/policies.h"
#include "place/conflicts.h"
#include "policy/idle.h"

const char *const promise_state_names[] = {"pending", "waiting",   "scheduled", "active",
                                           "ended",   "cancelled", NULL};

/* The series' occurrence that is running or next, or NULL. */
static const struct span *next_occurrence(const struct terms *terms, int64_t now)
{
    const GArray *spans = terms_spans(terms);
    guint index = terms_intermittent(terms) ? spans_after(spans, now) : 0;
    return terms_intermittent(terms) && index < spans->len
               ? &g_array_index(spans, struct span, index)
               : NULL;
}

static const char *state_of(const struct promise_row *promise, int64_t now)
{
    if (promise->outcome == OUTCOME_OPEN && promise->terms.standing == STANDING_WAITING)
        return "waiting";
    const struct span *next = next_occurrence(&promise->terms, now);
    if (promise->outcome == OUTCOME_OPEN && terms_contract(&promise->terms) &&
        terms_details(&promise->terms)->when.rule)
        return contract_next(&promise->terms, now).start <= now ? "active" : "scheduled";
    if (promise->outcome == OUTCOME_OPEN)
        return (next ? next->start : promise->terms.start) <= now ? "active" : "scheduled";
    if (promise->outcome == OUTCOME_PENDING)
        return row_is_pending(promise, now) ? "pending" : "cancelled";
    if (promise->outcome == OUTCOME_APPROVED)
        return "scheduled";
    return promise->outcome == OUTCOME_CANCELLED ? "cancelled" : "ended";
}

void put_outline(json_t *object, const struct promise_row *promise, int64_t time)
{
    struct promise_id id;
    promise_id_set(&id, promise->project, promise->name);
    put_text(object, "id", id.text);
    put_text(object, "kind", kind_name(promise->terms.kind));
    put_text(object, "pool", promise->pool);
    put_text(object, "project", promise->project);
    put_text(object, "name", promise->name);
    put_text(object, "state", state_of(promise, time));
    put_terms(object, &promise->terms);
    if (promise->outcome == OUTCOME_OPEN && terms_overdue(&promise->terms, time))
        put_flag(object, "overdue", true);
    if (promise->terms.standing == STANDING_BORROWED)
        put_flag(object, "preemptible", true);
}

void put_hosts(json_t *object, const char *key, const struct pool *pool, const GArray *nodes)
{
    g_autofree char *hosts = node_names_hostlist(pool_node_names(pool), nodes);
    put_text(object, key, hosts);
}

GArray *ids_on_node(const struct pool *pool, const struct terms *terms, enum resource resource,
                    int64_t node)
{
    int64_t a_node = shape_amount(pool_node(&pool->row), resource);
    int64_t first = node * a_node;
    const GArray *all = details_ids(terms_details(terms), resource);
    GArray *ids = !terms_partial(terms) ? ranges_of(first, first + a_node, 1)
                  : all                 ? ranges_between(all, first, first + a_node)
                                        : ranges_new();
    FOR_EACH (struct range, range, ids)
        *range = (struct range){range->first - first, range->stop - first, 1};
    return ids;
}

char *ids_text(const struct pool *pool, const struct terms *terms, enum resource resource,
               int64_t node)
{
    g_autoptr(GArray) ids = ids_on_node(pool, terms, resource, node);
    return ranges_text(ids);
}

static void put_ids(json_t *object, const char *key, const struct pool *pool,
                    const struct terms *terms, enum resource resource)
{
    g_autoptr(GArray) nodes = terms_nodes_at(terms, pool->calendar->now);
    json_t *ids = NULL;
    FOR_EACH (struct range, range, nodes) {
        for (int64_t node = range->first; node < range->stop; node++) {
            g_autofree char *text = ids_text(pool, terms, resource, node);
            ids = ids || !*text ? ids : put_object(object, key);
            if (*text)
                put_text(ids, node_name(pool_node_names(pool), node), text);
        }
    }
}

static void put_per_node(json_t *object, const struct pool *pool, const GArray *shares)
{
    g_autoptr(GString) text = g_string_new(NULL);
    FOR_EACH (const struct range, range, shares) {
        g_autoptr(GArray) nodes = ranges_of(range->first, range->stop, 1);
        g_autofree char *hosts = node_names_hostlist(pool_node_names(pool), nodes);
        g_string_append_printf(text, "%s%s:%" PRId64, text->len ? "," : "", hosts, range->each);
    }
    put_text(object, "per_node", text->str);
}

/* The instant whose nodes stand for the promise: now, or its start, or else its last. */
static int64_t telling_time(const struct promise_row *promise, int64_t now)
{
    const struct terms *terms = &promise->terms;
    if (promise->outcome == OUTCOME_EXPIRED || promise->outcome == OUTCOME_RELEASED)
        now = terms->end - 1;
    const struct span *next = next_occurrence(terms, now);
    if (terms_first_available(terms))
        next = &g_array_index(terms_details(terms)->when.arrivals, struct span, 0);
    return MAX(now, next ? next->start : terms->start);
}

/* An outage that names no nodes has some in the witness, but those are not the ones that are down.
 */
static void put_nodes(json_t *object, const struct pool *pool, const struct promise_row *promise,
                      int64_t now)
{
    const struct terms *terms = &promise->terms;
    if (terms_details(terms)->where.on)
        put_hosts(object, "on", pool, terms_details(terms)->where.on);
    else if (terms->kind == KIND_OUTAGE)
        return;
    if (terms_partial(terms) && terms_details(terms)->where.per_node)
        put_per_node(object, pool, terms_details(terms)->where.per_node);
    g_autoptr(GArray) nodes = terms_nodes_at(terms, telling_time(promise, now));
    if (nodes->len > 0)
        put_hosts(object, "placement", pool, nodes);
    if (promise->outcome != OUTCOME_OPEN || terms->kind == KIND_OUTAGE || terms->start > now)
        return;
    if (terms_partial(terms))
        put_ids(object, "core_ids", pool, terms, RESOURCE_CORES);
    if (pool->row.gpus > 0)
        put_ids(object, "gpu_ids", pool, terms, RESOURCE_GPUS);
}

static void put_occurrence(json_t *object, const struct terms *terms, const struct span *span)
{
    put_time(object, "start", span->start);
    put_time(object, "end", span->end);
    put_size(object, terms, span->count);
    if (span->start != span->nominal)
        put_time(object, "nominal", span->nominal);
}

void put_one_occurrence(json_t *series, const struct span *span, const char *state)
{
    g_autofree char *id =
        g_strconcat(text_of(series, "id"), "/", instant_utc(span->start).text, NULL);
    json_t *occurrence = put_object(series, "occurrence");
    put_text(occurrence, "id", id);
    put_time(occurrence, "start", span->start);
    put_time(occurrence, "end", span->end);
    put_text(occurrence, "state", state);
}

static void put_series(json_t *object, const struct promise_row *promise, int64_t now)
{
    const struct details *details = promise->terms.details;
    put_text(object, "repeat", details->when.rule);
    put_text(object, "tz", details->when.zone);
    /* These read back, with the rule and the zone, as the same series. */
    json_t *first = put_object(object, "first");
    put_text(first, "start",
             short_text_of("%.19s", instant_utc(MAX(details->when.wall_start, 0)).text).text);
    if (details->when.wall_length)
        put_text(first, "end",
                 short_text_of("%.19s",
                               instant_utc(details->when.wall_start + details->when.length).text)
                     .text);
    else
        put_number(first, "duration", details->when.length);
    const struct span *next = next_occurrence(&promise->terms, now);
    if (next && promise->outcome == OUTCOME_OPEN)
        put_occurrence(put_object(object, "next"), &promise->terms, next);
    json_t *skipped = put_list(object, "skipped");
    int64_t horizon = instant_horizon(now);
    FOR_EACH (const int64_t, start, details->when.skipped)
        if (*start <= horizon)
            append_text(skipped, instant_utc(*start).text);
}

static void put_names(json_t *object, const char *key, const char *lines)
{
    g_auto(GStrv) names = lines ? g_strsplit(lines, "\n", 0) : NULL;
    json_t *list = names ? put_list(object, key) : NULL;
    for (char **name = names; name && *name; name++)
        append_text(list, *name);
}

/* The lists are the project's own business. Others learn only that there are some. */
static void put_access(json_t *object, const struct call *call, const struct promise_row *promise)
{
    const struct access_lists *access = &promise->terms.details->access;
    if (!access->users && !access->groups && !access->accounts)
        return;
    struct failure ignored;
    struct call asking = *call;
    asking.failure = &ignored;
    if (!call_may_act(&asking, promise->project, KIND_RESERVATION)) {
        put_flag(object, "restricted", true);
        return;
    }
    put_names(object, "users", access->users);
    put_names(object, "groups", access->groups);
    put_names(object, "accounts", access->accounts);
}

/* Slots that were due have not arrived while the pool has them twice over, as when a lease is
 * overdue. */
static int64_t held_now(const struct calendar *calendar, const struct terms *terms)
{
    struct amount over = calendar_excess_at(calendar, calendar->now, ranges_total(calendar->nodes));
    int64_t unit = shape_amount(calendar_slot(calendar, terms), over.resource);
    return MAX(0, arrivals_held(terms, calendar->now) -
                      (unit > 0 ? units_for(MAX(0, over.value), unit) : 0));
}

static void put_policy_marks(json_t *object, const struct call *call,
                             const struct promise_row *promise)
{
    const struct terms *terms = &promise->terms;
    const struct details *details = terms_details(terms);
    int64_t now = call->moment.now;
    if (terms->priority ||
        (terms->kind != KIND_OUTAGE && terms->standing == STANDING_FIRM &&
         ledger_has_policies(call->ledger) &&
         ledger_share(call->ledger, terms_account(terms, promise->project), promise->pool)))
        put_text(object, "tier", terms->priority ? "priority" : "normal");
    if (details->qos)
        put_text(object, "qos", details->qos);
    if (details->reclaimed)
        put_flag(object, "reclaimed", true);
    if (details->request)
        put_approval(object, call, promise);
    const struct pool *pool =
        promise->outcome == OUTCOME_OPEN && terms->standing == STANDING_FIRM && terms_reserve(terms)
            ? ledger_pool(call->ledger, promise->pool)
            : NULL;
    if (!pool || pool->row.rules.idle_after == NEVER)
        return;
    if (details->exempt)
        put_flag(object, "exempt", true);
    const struct span *next = next_occurrence(terms, now);
    int64_t due = idle_due(pool->calendar, &pool->row.rules,
                           calendar_find(pool->calendar, promise->project, promise->name), now,
                           next ? next->start : now);
    if (due != NEVER)
        put_time(object, "reclaim_at", due);
}

static void put_sharing(json_t *object, const struct call *call, const struct promise_row *promise)
{
    const struct terms *terms = &promise->terms;
    const struct details *details = terms_details(terms);
    bool open = promise->outcome == OUTCOME_OPEN;
    if (open && terms->standing == STANDING_WAITING)
        put_number(object, "position",
                   queue_position(ledger_pool(call->ledger, promise->pool), terms));
    if (details->preempted_by)
        put_text(object, "preempted_by", *details->preempted_by ? details->preempted_by : NULL);
    if (details->queue.asap)
        put_flag(object, "asap", true);
    if (details->never_lent)
        put_flag(object, "lend", false);
}

/* Each name is looked at, however short their hostlist is. The pool may be NULL. */
static void charge_node_names(const struct call *call, const struct pool *pool,
                              const struct terms *terms)
{
    const GArray *on = terms_details(terms)->where.on;
    if (pool && pool_node_names(pool))
        budget_spend(ledger_budget(call->ledger),
                     WORK_A_LOOKUP * (on ? ranges_total(on) : MIN(terms->count, pool->row.nodes)));
}

void put_promise(json_t *object, const struct call *call, const struct promise_row *promise)
{
    const struct details *details = promise->terms.details;
    int64_t now = call->moment.now;
    put_outline(object, promise, now);
    put_number(object, "serial", promise->terms.serial);
    put_number(object, "revision", promise->terms.revision);
    put_text(object, "user", promise->terms.user);
    if (promise->outcome != OUTCOME_OPEN && promise->outcome != OUTCOME_APPROVED &&
        !row_is_pending(promise, now))
        put_text(object, "ended_by", promise->ended_by);
    if (details && details->reason && *details->reason)
        put_text(object, "reason", details->reason);
    put_policy_marks(object, call, promise);
    put_sharing(object, call, promise);
    put_enforcement(object, call, promise);
    const struct pool *pool = ledger_pool(call->ledger, promise->pool);
    pool = pool && promise->terms.serial > pool->row.after_serial ? pool : NULL;
    if (pool && pool->row.gpus > 0 && !terms_partial(&promise->terms))
        put_number(object, "gpus", promise->terms.count * pool->row.gpus);
    if (!details)
        return;
    if (details->note)
        put_text(object, "note", details->note);
    charge_node_names(call, pool, &promise->terms);
    if (details->when.rule)
        put_series(object, promise, now);
    if (terms_contract(&promise->terms)) {
        put_contract(object, call, promise);
        return;
    }
    if (pool && pool_node_names(pool))
        put_nodes(object, pool, promise, now);
    if (details->reservation)
        put_text(object, "reservation", details->reservation);
    put_access(object, call, promise);
    if (terms_reserve(&promise->terms) && terms_by_name(&promise->terms))
        put_flag(object, "by_name", true);
    if (details->where.flexible)
        put_flag(object, "flexible", true);
    if (terms_first_available(&promise->terms)) {
        put_flag(object, "first_available", true);
        put_number(object, "held",
                   promise->outcome == OUTCOME_OPEN && pool
                       ? held_now(pool->calendar, &promise->terms)
                       : 0);
        put_time(object, "full_at", terms_full_at(&promise->terms));
    }
}

void put_open_promise(json_t *object, const struct call *call, struct promise_ref part)
{
    struct promise_row row = promise_row_of(part);
    put_promise(object, call, &row);
}

/* It has all its slots, and is in no conflict, while it runs or else when it next does. */
static bool is_whole(struct promise_ref part, int64_t now)
{
    const struct terms *terms = &part.promise->terms;
    const struct span *next = next_occurrence(terms, now);
    int64_t start = MAX(now, next ? next->start : terms->start);
    int64_t end = next ? next->end : terms->end;
    if (terms_contract(terms)) {
        start = MAX(now, contract_next(terms, now).start);
        end = contract_next(terms, now).end;
    }
    g_autoptr(GArray) conflicts =
        conflicts_find(part.pool->calendar, start, end == NEVER ? start + 1 : end);
    FOR_EACH (struct conflict, conflict, conflicts)
        if (conflict_involves(part.pool->calendar, conflict, part.promise))
            return false;
    return terms_full_at(terms) <= start;
}

void put_occurrences_shown(json_t *object, const struct call *call, struct promise_ref part,
                           int64_t start, int64_t end)
{
    const struct terms *terms = &part.promise->terms;
    if (terms_reserve(terms) && terms->standing == STANDING_FIRM)
        put_flag(object, "whole", is_whole(part, call->moment.now));
    end = MIN(end, instant_horizon(call->moment.now) + 1);
    if (terms_contract(terms) && terms_details(terms)->when.rule)
        put_windows(object, call, terms, start, end);
    if (!terms_intermittent(terms) || terms_contract(terms))
        return;
    json_t *list = put_list(object, "occurrences");
    FOR_EACH (const struct span, span, terms_spans(terms)) {
        if (span->end <= start || span->start >= end)
            continue;
        json_t *item = append_object(list);
        put_occurrence(item, terms, span);
        g_autoptr(GArray) nodes = terms_nodes_at(terms, MAX(span->start, call->moment.now));
        if (pool_node_names(part.pool) && nodes->len > 0)
            put_hosts(item, "placement", part.pool, nodes);
        if (!reply_charge(call, item))
            return;
    }
}

void put_occurrences_run(json_t *object, const struct call *call, const struct promise_row *promise)
{
    const struct terms *terms = &promise->terms;
    if (!terms_intermittent(terms) || terms_contract(terms) ||
        (promise->outcome != OUTCOME_EXPIRED && promise->outcome != OUTCOME_RELEASED))
        return;
    json_t *list = put_list(object, "occurrences");
    FOR_EACH (const struct span, span, terms_spans(terms)) {
        struct span run = {span->start, MIN(span->end, terms->end), span->count, span->nominal};
        if (run.start >= run.end)
            continue;
        put_occurrence(append_object(list), terms, &run);
        if (!budget_spend(ledger_budget(call->ledger), WORK_A_SPAN))
            return;
    }
}
