/* `sync`: recording what another system says is so. Nothing here is admitted, or refused. */
#include <inttypes.h>

#include "base/text.h"
#include "service/handlers.h"
#include "service/reply.h"
#include "service/shortage.h"

/* The outage that stands for the down nodes that no other outage accounts for. */
#define SYNC_OUTAGE "sync-down"

/* Adds the promise, or gives these terms to `old`, which keeps its start if it has started. */
static enum sync_effect record(struct call *call, struct pool *pool, const char *project,
                               const char *name, const struct promise *old, struct terms terms)
{
    terms.start = call->moment.now;
    if (!old) {
        ledger_add_promise(call->ledger, pool, project, name, &terms, &call->cause);
        return SYNC_ADDED;
    }
    terms.serial = old->terms.serial;
    terms.start = MIN(terms.start, old->terms.start);
    if (terms_equal(&terms, &old->terms))
        return SYNC_UNCHANGED;
    ledger_change_promise(call->ledger, (struct part){pool, old}, &terms, &call->cause);
    return SYNC_CHANGED;
}

static bool check_kind(struct call *call, const struct promise *promise, enum kind kind)
{
    return !promise || promise->terms.kind == kind ||
           invalid(call->failure, "name: '%s' is in use by an unfinished %s", promise->id,
                   kind_names[promise->terms.kind]);
}

bool record_running_lease(struct call *call, struct pool *pool, const struct args *lease,
                          enum sync_effect *effect)
{
    int64_t now = call->moment.now;
    const struct promise *old = calendar_find(pool->calendar, lease->project, lease->name);
    if (!check_kind(call, old, KIND_LEASE))
        return false;
    if (!old && !lease->end.given && !lease->duration.given)
        return invalid(call->failure, "give an end, which may be 'never', or a duration");
    struct terms terms = old ? old->terms : (struct terms){.kind = KIND_LEASE, .start = now};
    int64_t start = lease->start.given ? lease->start.value : MIN(terms.start, now);
    if (!call_read_end(call, lease, start, &terms.end))
        return false;
    terms.nodes = lease->nodes.value;
    terms.outstays = terms.end <= now && (terms.outstays || !pool->row.until_released);
    *effect = record(call, pool, lease->project, lease->name, old, terms);
    return true;
}

struct lease_report {
    GHashTable *listed; /* a set of promises */
    GPtrArray *added, *changed, *ended;
};

static bool sync_lease(struct call *call, struct pool *pool, json_t *item,
                       struct lease_report *report)
{
    struct args lease = {0};
    enum sync_effect effect = SYNC_UNCHANGED;
    if (!fields_read_all(running_lease_fields, item, &call->moment, &lease, call->failure) ||
        !record_running_lease(call, pool, &lease, &effect))
        return false;
    const struct promise *promise = calendar_find(pool->calendar, lease.project, lease.name);
    if (effect != SYNC_UNCHANGED)
        g_ptr_array_add(effect == SYNC_ADDED ? report->added : report->changed,
                        g_strdup(promise->id));
    return g_hash_table_add(report->listed, (void *)promise) ||
           invalid(call->failure, "'%s' is listed twice", promise->id);
}

static bool sync_leases(struct call *call, struct pool *pool, const json_t *leases,
                        struct lease_report *report)
{
    for (size_t i = 0; i < json_array_size(leases); i++)
        if (!sync_lease(call, pool, json_array_get(leases, i), report))
            return failed_in(call->failure, "leases: item %zu", i + 1);
    int64_t now = call->moment.now;
    g_autoptr(GPtrArray) in_force = calendar_during(pool->calendar, now, now + 1);
    for (guint i = 0; i < in_force->len; i++) {
        const struct promise *promise = in_force->pdata[i];
        if (promise->terms.kind == KIND_LEASE && !g_hash_table_contains(report->listed, promise)) {
            g_ptr_array_add(report->ended, g_strdup(promise->id));
            ledger_release_promise(call->ledger, (struct part){pool, promise}, &call->cause);
        }
    }
    return true;
}

/* Outages that people recorded stay: one may be for work on nodes that still look fine. */
static bool sync_down(struct call *call, struct pool *pool, int64_t down, json_t *reply)
{
    int64_t now = call->moment.now;
    const struct promise *own = calendar_find(pool->calendar, SITE_PROJECT, SYNC_OUTAGE);
    if (!check_kind(call, own, KIND_OUTAGE))
        return false;
    int64_t recorded = calendar_step_at(pool->calendar, now).down;
    if (own && own->terms.start <= now)
        recorded -= own->terms.nodes;
    if (down > recorded)
        record(call, pool, SITE_PROJECT, SYNC_OUTAGE, own,
               (struct terms){.kind = KIND_OUTAGE, .end = NEVER, .nodes = down - recorded});
    else if (own)
        ledger_release_promise(call->ledger, (struct part){pool, own}, &call->cause);
    if (down < recorded)
        reply_warn(reply, phrase_of("down is %" PRId64 ", but outages in force keep %s out of "
                                    "service; release those that are over",
                                    down, counted(recorded, "node").text)
                              .text);
    return true;
}

bool run_sync(struct call *call, const struct args *args, json_t *reply)
{
    struct pool *pool = call_pool(call, args->pool);
    g_autoptr(GHashTable) listed = g_hash_table_new(NULL, NULL);
    g_autoptr(GPtrArray) added = g_ptr_array_new_with_free_func(g_free);
    g_autoptr(GPtrArray) changed = g_ptr_array_new_with_free_func(g_free);
    g_autoptr(GPtrArray) ended = g_ptr_array_new_with_free_func(g_free);
    struct lease_report report = {listed, added, changed, ended};
    if (!pool || (args->leases && !sync_leases(call, pool, args->leases, &report)) ||
        (args->down.given && !sync_down(call, pool, args->down.value, reply)))
        return false;
    put_text(reply, "pool", args->pool);
    put_sorted(reply, "added", added);
    put_sorted(reply, "changed", changed);
    put_sorted(reply, "ended", ended);
    put_number(reply, "down", calendar_step_at(pool->calendar, call->moment.now).down);
    put_conflicts(reply, call, pool);
    return true;
}
