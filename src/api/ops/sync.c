/* `sync`: recording what another system says is so. Nothing here is admitted, or refused. */
#include <inttypes.h>
#include <string.h>

#include "api/booking/decision.h"
#include "api/followers/followed.h"
#include "api/followers/vacancy.h"
#include "api/handlers.h"
#include "api/render/conflict.h"
#include "api/render/reply.h"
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
    details_set_holder(ledger_edit_details(call->ledger, &fact->draft.terms), HOLDER_UNRESERVED,
                       fact->draft.project, NULL);
}

/* It runs whoever it is that runs it, and even if its reservation is over. */
static bool join_reservation(struct call *call, const struct args *lease, struct booking_part *fact)
{
    const struct id *id = &lease->reservation;
    const struct promise *reservation =
        id->name ? calendar_find(fact->draft.calendar, id->project, id->name) : NULL;
    if (!reservation && *fact->pool->row.cluster)
        keep_outside(call, fact);
    struct call forcing = *call;
    forcing.force = true;
    return !reservation || access_join(&forcing, lease, fact, NULL);
}

/* Whether a scheduler's job has been let out of a reservation, or an occurrence, that is over. */
static bool has_outlived(const struct pool *pool, const struct promise *job,
                         const struct args *lease, int64_t now)
{
    const char *id = terms_details(&job->terms)->reservation;
    if (!*pool->row.cluster || !id || lease->reservation.name || !lease->end.given)
        return false;
    const struct promise *reservation = calendar_find_id(pool->calendar, id);
    return !reservation || promise_count_at(reservation, now, now + 1).count == 0;
}

static bool record_lease(struct call *call, struct pool *pool, const struct args *lease,
                         struct vacancy *vacancy, enum sync_effect *effect)
{
    int64_t now = call->moment.now;
    const struct promise *old = calendar_find(pool->calendar, lease->project, lease->name);
    if (!check_kind(call, old, KIND_LEASE))
        return false;
    if (old && has_outlived(pool, old, lease, now)) {
        release(call, (struct promise_ref){pool, old});
        vacancy_clear(vacancy);
        bool ok = record_lease(call, pool, lease, vacancy, effect);
        *effect = SYNC_CHANGED;
        return ok;
    }
    if (!old && !lease->end.given && !lease->duration.given)
        return invalid(call->failure, "give an end, which may be 'never', or a duration");
    struct booking_part fact = {
        .pool = pool,
        .draft = {pool->calendar, lease->project, NULL, {.kind = KIND_LEASE, .start = now}}};
    struct terms *terms = &fact.draft.terms;
    int64_t start = old ? MIN(old->terms.start, now) : now;
    terms->end = old ? old->terms.end : 0;
    if (!call_read_end(call, lease, lease->start.given ? lease->start.value : start, &terms->end) ||
        !size_read(call, lease, &fact))
        return false;
    terms->until_released =
        terms->end <= now && ((old && old->terms.until_released) || !pool->row.until_released);
    if (!old && !join_reservation(call, lease, &fact))
        return false;
    if (lease->qos)
        details_set_text(&ledger_edit_details(call->ledger, terms)->qos, lease->qos);
    if (!followed_set_core_ids(call, pool, lease->follow.core_ids, terms))
        return false;
    struct call on_behalf = *call;
    if (lease->user && !old) {
        on_behalf.cause.via = call->cause.user;
        on_behalf.cause.user = lease->user;
    }
    *effect = SYNC_ADDED;
    if (!old && vacancy_takes(vacancy, &on_behalf, &fact, lease->name))
        return true;
    *effect = record(&on_behalf, &fact, lease->name, old);
    if (*effect != SYNC_UNCHANGED)
        vacancy_clear(vacancy);
    return true;
}

bool record_running_lease(struct call *call, struct pool *pool, const struct args *lease,
                          enum sync_effect *effect)
{
    __attribute__((cleanup(vacancy_clear))) struct vacancy vacancy = {0};
    return record_lease(call, pool, lease, &vacancy, effect);
}

struct lease_report {
    GPtrArray *added, *changed, *ended;
};

/* A lease is a fact even if a reservation has its name, so it then goes by another. */
static void free_name(const struct pool *pool, struct args *lease, struct short_text *other,
                      json_t *reply)
{
    const struct promise *namesake = calendar_find(pool->calendar, lease->project, lease->name);
    *other = short_text_of("%s~lease", lease->name);
    if (strlen(other->text) > MAX_NAME_BYTES)
        return;
    if (namesake && namesake->terms.kind != KIND_LEASE && reply) {
        g_autofree char *warning = g_strdup_printf(
            "'%s' is the name of an unfinished %s, so the lease is recorded as '%s~lease'",
            namesake->id, kind_name(namesake->terms.kind), namesake->id);
        reply_warn(reply, warning);
    }
    if (namesake ? namesake->terms.kind != KIND_LEASE
                 : calendar_find(pool->calendar, lease->project, other->text) != NULL)
        lease->name = other->text;
}

static bool read_lease(struct call *call, const struct pool *pool, json_t *item, struct args *lease,
                       struct short_text *other_name, json_t *reply)
{
    *lease = (struct args){0};
    if (!fields_read_all(running_lease_fields, item, &call->moment, lease, call->failure))
        return false;
    free_name(pool, lease, other_name, reply);
    return true;
}

/* Those that are over go first, since the others may be on their nodes. */
static bool end_unlisted(struct call *call, struct pool *pool, const json_t *leases,
                         struct lease_report *report)
{
    g_autoptr(GHashTable) listed = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    for (size_t i = 0; i < json_array_size(leases); i++) {
        struct args lease;
        struct short_text other_name;
        if (!read_lease(call, pool, json_array_get(leases, i), &lease, &other_name, NULL) ||
            !(g_hash_table_add(listed, g_strconcat(lease.project, "/", lease.name, NULL)) ||
              invalid(call->failure, "'%s/%s' is listed twice", lease.project, lease.name)))
            return failed_in(call->failure, "leases: item %zu", i + 1);
    }
    g_autoptr(GPtrArray) in_force =
        calendar_during(pool->calendar, call->moment.now, call->moment.now + 1);
    for (guint i = 0; i < in_force->len; i++) {
        const struct promise *promise = in_force->pdata[i];
        if (promise->terms.kind == KIND_LEASE && !g_hash_table_contains(listed, promise->id)) {
            g_ptr_array_add(report->ended, g_strdup(promise->id));
            end_promise(call->ledger, (struct promise_ref){pool, promise}, &call->cause);
        }
    }
    return true;
}

/* Records those that name their nodes, or else those that don't. */
static bool record_listed(struct call *call, struct pool *pool, const json_t *leases, bool naming,
                          struct lease_report *report, json_t *reply)
{
    __attribute__((cleanup(vacancy_clear))) struct vacancy vacancy = {0};
    for (size_t i = 0; i < json_array_size(leases); i++) {
        json_t *item = json_array_get(leases, i);
        struct args lease;
        struct short_text other_name;
        enum sync_effect effect = SYNC_UNCHANGED;
        if ((json_object_get(item, "on") || json_object_get(item, "per_node")) != naming)
            continue;
        if (!read_lease(call, pool, item, &lease, &other_name, reply) ||
            !record_lease(call, pool, &lease, &vacancy, &effect))
            return failed_in(call->failure, "leases: item %zu", i + 1);
        if (effect != SYNC_UNCHANGED)
            g_ptr_array_add(effect == SYNC_ADDED ? report->added : report->changed,
                            g_strconcat(lease.project, "/", lease.name, NULL));
    }
    return true;
}

static bool sync_leases(struct call *call, struct pool *pool, const json_t *leases,
                        struct lease_report *report, json_t *reply)
{
    return end_unlisted(call, pool, leases, report) &&
           record_listed(call, pool, leases, true, report, reply) &&
           record_listed(call, pool, leases, false, report, reply);
}

static int64_t nodes_down(const struct pool *pool)
{
    return calendar_step_at(pool->calendar, pool->calendar->now, pool->row.cores).down;
}

/* Outages that people recorded stay: one may be for work on nodes that still look fine. */
static bool sync_down(struct call *call, struct pool *pool, struct number down, json_t *reply)
{
    const struct promise *own = calendar_find(pool->calendar, SITE_PROJECT, SYNC_OUTAGE);
    struct booking_part fact = {
        .pool = pool,
        .draft = {pool->calendar, SITE_PROJECT, NULL, {.kind = KIND_OUTAGE, .end = NEVER}}};
    if (!check_kind(call, own, KIND_OUTAGE))
        return false;
    if (own && down.value >= 0 && terms_details(&own->terms)->where.on)
        release(call, (struct promise_ref){pool, g_steal_pointer(&own)});
    if (down.value < 0 && !size_read(call, &(struct args){.on = down.text}, &fact))
        return failed_in(call->failure, "down");
    if (down.value >= 0)
        fact.draft.terms.count =
            down.value - nodes_down(pool) +
            (own && own->terms.start <= call->moment.now ? own->terms.count : 0);
    int64_t told = down.value < 0 ? fact.draft.terms.count : down.value;
    if (fact.draft.terms.count > 0)
        record(call, &fact, SYNC_OUTAGE, own);
    else if (own)
        release(call, (struct promise_ref){pool, own});
    if (told < nodes_down(pool))
        reply_warn(reply, short_text_of("down is %" PRId64 ", but outages in force keep %s out of "
                                        "service; release those that are over",
                                        told, counted(nodes_down(pool), "node").text)
                              .text);
    return true;
}

bool run_sync(struct call *call, const struct args *args, json_t *reply)
{
    struct pool *pool = call_pool(call, args->pool);
    g_autoptr(GPtrArray) added = g_ptr_array_new_with_free_func(g_free);
    g_autoptr(GPtrArray) changed = g_ptr_array_new_with_free_func(g_free);
    g_autoptr(GPtrArray) ended = g_ptr_array_new_with_free_func(g_free);
    struct lease_report report = {added, changed, ended};
    if (!pool || (args->down.given && !sync_down(call, pool, args->down, reply)) ||
        (args->leases && !sync_leases(call, pool, args->leases, &report, reply)))
        return false;
    if (ended->len > 0)
        repair_after_change(call->ledger, pool, call->moment.now, NEVER, &call->cause);
    put_text(reply, "pool", args->pool);
    put_sorted(reply, "added", added);
    put_sorted(reply, "changed", changed);
    put_sorted(reply, "ended", ended);
    put_number(reply, "down", nodes_down(pool));
    if (!args->follow.terse.value)
        put_conflicts(reply, call, pool);
    return true;
}
