#include "admit/facts.h"

#include <string.h>

#include "admit/admit.h"
#include "admit/part.h"
#include "admit/repair/loans.h"
#include "base/text.h"

static bool same_nodes(const struct terms *a, const struct terms *b)
{
    return memcmp(&terms_details(a)->slot, &terms_details(b)->slot, sizeof(struct shape)) == 0 &&
           ranges_equal(terms_details(a)->where.on, terms_details(b)->where.on) &&
           ranges_equal(terms_details(a)->where.per_node, terms_details(b)->where.per_node);
}

/* What is not told stays as it was. */
static bool same_labels(const struct terms *told, const struct terms *old)
{
    const char *qos = terms_details(told)->qos;
    const GArray *ids = terms_details(told)->core_ids;
    return (!qos || g_strcmp0(qos, terms_details(old)->qos) == 0) &&
           (!ids || ranges_equal(ids, terms_details(old)->core_ids));
}

/* Makes the terms the old ones, but for the end, size, nodes and labels that they tell. */
static void carry_over(struct ledger *ledger, struct terms *terms, const struct terms *old)
{
    const struct terms told = *terms;
    terms->serial = old->serial;
    terms->priority = old->priority;
    terms->start = MIN(terms->start, old->start);
    terms->details = old->details;
    if (!same_nodes(&told, old)) {
        struct details *details = ledger_edit_details(ledger, terms);
        details->slot = terms_details(&told)->slot;
        details->sizing = terms_details(&told)->sizing;
        const struct where *where = &terms_details(&told)->where;
        details_set_array(&details->where.on, where->on ? g_array_ref(where->on) : NULL);
        details_set_array(&details->where.within,
                          where->within ? g_array_ref(where->within) : NULL);
        details_set_array(&details->where.per_node,
                          where->per_node ? g_array_ref(where->per_node) : NULL);
    }
    if (!same_labels(&told, old)) {
        struct details *details = ledger_edit_details(ledger, terms);
        GArray *ids = terms_details(&told)->core_ids;
        if (terms_details(&told)->qos)
            details_set_text(&details->qos, terms_details(&told)->qos);
        if (ids)
            details_set_array(&details->core_ids, g_array_ref(ids));
    }
}

/* A lease that was booked without naming memory keeps what it was given, if it is told of likewise.
 */
static void keep_unnamed_memory(struct call *call, struct booking_part *fact)
{
    const struct details *old = terms_details(&fact->draft.replaces->terms);
    struct shape told = terms_details(&fact->draft.terms)->slot;
    bool unnamed = old->sizing != SIZING_SLOTS ||
                   old->slot.mebibytes == old->slot.cores * pool_memory_per_core(&fact->pool->row);
    if (!unnamed || old->slot.mebibytes == 0 ||
        !shape_equal(told, (struct shape){old->slot.cores, 0, old->slot.gpus}))
        return;
    struct details *details = ledger_edit_details(call->ledger, &fact->draft.terms);
    details->slot = old->slot;
    details->sizing = old->sizing;
}

/* Adds the promise, or gives its end and size to `old`, which keeps its start if it has started. */
static enum sync_effect record(struct call *call, struct booking_part *fact, const char *name,
                               const struct promise *old)
{
    struct terms *terms = &fact->draft.terms;
    terms->start = call->moment.now;
    if (old && calendar_slot(fact->draft.calendar, terms).cores !=
                   calendar_slot(fact->draft.calendar, &old->terms).cores) {
        release(call, (struct promise_ref){fact->pool, old});
        record(call, fact, name, NULL);
        return SYNC_CHANGED;
    }
    if (old) {
        fact->draft.replaces = old;
        keep_unnamed_memory(call, fact);
        carry_over(call->ledger, terms, &old->terms);
    }
    if (old && terms_equal(terms, &old->terms))
        return SYNC_UNCHANGED;
    try_fit(call, fact, EFFORT_BRIEF);
    apply_part(call, fact, name);
    placement_result_clear(&fact->result);
    return old ? SYNC_CHANGED : SYNC_ADDED;
}

static bool check_kind(struct call *call, const struct promise *promise, enum kind kind)
{
    return !promise || promise->terms.kind == kind ||
           invalid(call->failure, "name: '%s' is in use by an unfinished %s", promise->id,
                   kind_name(promise->terms.kind));
}

/* A scheduler keeps a job that is outside its project's reservations off their nodes. Were it
 * counted as using them, they would move onto the job's nodes, and their own be promised to others.
 */
static void keep_outside(struct call *call, struct booking_part *fact)
{
    details_set_unreserved_holder(ledger_edit_details(call->ledger, &fact->draft.terms),
                                  fact->draft.project);
}

/* Whether a scheduler's job has been let out of a reservation, or an occurrence, that is over. */
static bool has_outlived(const struct pool *pool, const struct promise *job,
                         const struct change_request *lease, int64_t now)
{
    const char *id = terms_details(&job->terms)->reservation;
    if (!*pool->row.cluster || !id || lease->reservation || !lease->times.end.given)
        return false;
    const struct promise *reservation = calendar_find_id(pool->calendar, id);
    return !reservation || promise_count_at(reservation, now, now + 1).count == 0;
}

/* It runs whoever it is that runs it, and even if its reservation is over. */
static bool join_reservation(struct call *call, const struct change_request *lease,
                             struct booking_part *fact)
{
    const struct id *id = lease->reservation;
    const struct promise *reservation =
        id ? calendar_find(fact->draft.calendar, id->project, id->name) : NULL;
    if (!reservation && *fact->pool->row.cluster)
        keep_outside(call, fact);
    struct call forcing = *call;
    g_auto(verdict_t) unused = {0};
    forcing.force = true;
    return !reservation || access_join(&forcing, lease, fact, &unused);
}

static bool draft_lease(struct call *call, const struct change_request *lease,
                        const struct promise *old, struct booking_part *fact)
{
    const struct time_request *times = &lease->times;
    struct terms *terms = &fact->draft.terms;
    int64_t now = call->moment.now;
    if (!old && !times->end.given && !times->duration.given)
        return invalid(call->failure, "give an end, which may be 'never', or a duration");
    int64_t start = old ? MIN(old->terms.start, now) : now;
    terms->end = old ? old->terms.end : 0;
    if (!times_read_end(call, times, times->start.given ? times->start.value : start,
                        &terms->end) ||
        !size_read(call, &lease->size, fact))
        return false;
    terms->until_released = terms->end <= now &&
                            ((old && old->terms.until_released) || !fact->pool->row.until_released);
    if (!old && !join_reservation(call, lease, fact))
        return false;
    if (lease->qos)
        details_set_text(&ledger_edit_details(call->ledger, terms)->qos, lease->qos);
    return !lease->adjust || lease->adjust(call, fact, lease->adjust_context);
}

/* A loan that runs is no more a promise for that. Only its end can be told. */
static bool record_loan(struct call *call, struct promise_ref loan,
                        const struct time_request *times, enum sync_effect *effect)
{
    struct terms terms = loan.promise->terms;
    if (!times_read_end(call, times, times->start.given ? times->start.value : terms.start,
                        &terms.end))
        return false;
    *effect = SYNC_UNCHANGED;
    if (terms.end <= call->moment.now || terms.end == loan.promise->terms.end)
        return true;
    *effect = SYNC_CHANGED;
    loans_keep_place(call->ledger, loan.pool, &terms);
    ledger_change_promise(call->ledger, loan, &terms, &call->cause);
    return true;
}

bool facts_record_lease(struct call *call, struct pool *pool, const struct change_request *lease,
                        const char *user, enum sync_effect *effect)
{
    int64_t now = call->moment.now;
    const struct promise *old = pool_find(pool, lease->project, lease->name);
    if (old && old->terms.standing == STANDING_BORROWED)
        return record_loan(call, (struct promise_ref){pool, old}, &lease->times, effect);
    /* What runs has the better claim to the name. */
    if (old && old->terms.standing == STANDING_WAITING)
        end_promise(call->ledger, (struct promise_ref){pool, g_steal_pointer(&old)}, &call->cause);
    if (!check_kind(call, old, KIND_LEASE))
        return false;
    bool outlived = old && has_outlived(pool, old, lease, now);
    if (outlived)
        release(call, (struct promise_ref){pool, g_steal_pointer(&old)});
    struct booking_part fact = {
        .pool = pool,
        .draft = {pool->calendar, lease->project, NULL, {.kind = KIND_LEASE, .start = now}}};
    if (!draft_lease(call, lease, old, &fact))
        return false;
    struct call on_behalf = *call;
    if (user && !old) {
        on_behalf.cause.via = call->cause.user;
        on_behalf.cause.user = user;
    }
    *effect = record(&on_behalf, &fact, lease->name, old);
    if (outlived)
        *effect = SYNC_CHANGED;
    return true;
}

GPtrArray *facts_end_others(struct call *call, struct pool *pool, GHashTable *running)
{
    GPtrArray *ended = g_ptr_array_new_with_free_func(g_free);
    g_autoptr(GPtrArray) in_force =
        calendar_during(pool->calendar, call->moment.now, call->moment.now + 1);
    if (pool->loans)
        g_ptr_array_extend_and_steal(in_force, calendar_all(pool->loans));
    for (guint i = 0; i < in_force->len; i++) {
        const struct promise *promise = in_force->pdata[i];
        if (promise->terms.kind == KIND_LEASE && !g_hash_table_contains(running, promise->id)) {
            g_ptr_array_add(ended, g_strdup(promise->id));
            end_promise(call->ledger, (struct promise_ref){pool, promise}, &call->cause);
        }
    }
    return ended;
}

int64_t nodes_down(const struct pool *pool)
{
    return counter_step_at(&pool->calendar->counters[RESOURCE_CORES], pool->calendar->now,
                           pool->row.cores)
        .down;
}

bool facts_record_down(struct call *call, struct pool *pool, struct number down, int64_t *told)
{
    const struct promise *own = calendar_find(pool->calendar, SITE_PROJECT, SYNC_OUTAGE);
    struct booking_part fact = {
        .pool = pool,
        .draft = {pool->calendar, SITE_PROJECT, NULL, {.kind = KIND_OUTAGE, .end = NEVER}}};
    g_auto(size_request_t) named = {.on = node_list_new(down.value < 0 ? down.text : NULL)};
    if (!check_kind(call, own, KIND_OUTAGE))
        return false;
    if (own && down.value >= 0 && terms_details(&own->terms)->where.on)
        release(call, (struct promise_ref){pool, g_steal_pointer(&own)});
    if (down.value < 0 && !size_read(call, &named, &fact))
        return failed_in(call->failure, "down");
    if (down.value >= 0)
        fact.draft.terms.count =
            down.value - nodes_down(pool) +
            (own && own->terms.start <= call->moment.now ? own->terms.count : 0);
    *told = down.value < 0 ? fact.draft.terms.count : down.value;
    if (fact.draft.terms.count > 0)
        record(call, &fact, SYNC_OUTAGE, own);
    else if (own)
        release(call, (struct promise_ref){pool, own});
    return true;
}
