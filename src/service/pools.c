/* Adding, changing, listing and removing pools. */
#include <inttypes.h>

#include "base/size.h"
#include "service/handlers.h"
#include "service/reply.h"
#include "service/shortage.h"

static void put_pool(json_t *object, const struct pool *pool, int64_t now)
{
    const struct pool_row *row = &pool->row;
    struct calendar_step step = calendar_step_at(pool->calendar, now);
    put_text(object, "pool", row->name);
    put_number(object, "nodes", row->nodes);
    put_number(object, "cores", row->cores);
    put_text(object, "memory", row->mebibytes ? memory_text(row->mebibytes).text : NULL);
    put_number(object, "gpus", row->gpus);
    put_number(object, "headroom", row->headroom);
    put_flag(object, "advisory", row->advisory);
    put_flag(object, "until_released", row->until_released);
    put_number(object, "leased", step.leased);
    put_number(object, "reserved", step.reserved);
    put_number(object, "down", step.down);
    put_number(object, "free", step.free);
}

static bool apply_settings(struct call *call, const struct args *args, struct pool_row *row)
{
    if (args->nodes.given)
        row->nodes = args->nodes.value;
    if (args->headroom.given)
        row->headroom = args->headroom.value;
    if (args->advisory.given)
        row->advisory = args->advisory.value;
    if (args->until_released.given)
        row->until_released = args->until_released.value;
    return !args->headroom.given || row->headroom <= row->nodes ||
           invalid(call->failure, "headroom: %" PRId64 " is more than the pool's %s", row->headroom,
                   counted(row->nodes, "node").text);
}

bool run_pool_add(struct call *call, const struct args *args, json_t *reply)
{
    if (ledger_pool(call->ledger, args->pool))
        return invalid(call->failure, "pool: %s already exists; change it with 'pool set'",
                       quote(args->pool).text);
    struct pool_row row = {
        .cores = args->cores.given ? args->cores.value : 1,
        .mebibytes = args->memory.value,
        .gpus = args->gpus.value,
    };
    g_strlcpy(row.name, args->pool, sizeof row.name);
    if (!apply_settings(call, args, &row))
        return false;
    put_pool(reply, ledger_put_pool(call->ledger, &row, &call->cause), call->moment.now);
    return true;
}

/* Returns whether the pool's promises would ever need more than `nodes`, and sets the conflict. */
static bool outgrows(const struct pool *pool, int64_t nodes, struct shortage *shortage,
                     json_t *reply)
{
    const struct calendar *calendar = pool->calendar;
    shortage->at = timeline_first_above(&calendar->demand, calendar->now, NEVER, nodes);
    if (shortage->at == NEVER)
        return false;
    shortage->short_by = timeline_at(&calendar->demand, shortage->at) - nodes;
    put_conflict(reply, calendar, *shortage, NULL);
    return true;
}

/* The offer is the smallest size that the pool can have. */
static bool admit_shrinking(struct call *call, const struct pool *pool, const struct pool_row *row,
                            json_t *reply)
{
    struct shortage shortage;
    if (row->nodes >= pool->row.nodes || !outgrows(pool, row->nodes, &shortage, reply) ||
        row->advisory)
        return true;
    call->cause.forced = call->force;
    if (call->force)
        return true;
    int64_t peak = timeline_peak(&pool->calendar->demand, call->moment.now, NEVER);
    put_refusal(reply, "capacity", pool, (struct offers){MIN(peak, pool->row.nodes), NEVER, NEVER});
    g_autofree char *what = describe_shortage(call, reply, shortage);
    return failed(call->failure, FAILURE_REFUSED, "with %s, %s would be %s",
                  counted(row->nodes, "node").text, row->name, what);
}

bool run_pool_set(struct call *call, const struct args *args, json_t *reply)
{
    struct pool *pool = call_pool(call, args->pool);
    if (!pool)
        return false;
    struct pool_row row = pool->row;
    if (!apply_settings(call, args, &row))
        return false;
    /* Overdue leases that this lets go of don't count against a smaller size. */
    if (pool->row.until_released && !row.until_released) {
        struct pool_row letting_go = pool->row;
        letting_go.until_released = false;
        ledger_put_pool(call->ledger, &letting_go, &call->cause);
    }
    if (!admit_shrinking(call, pool, &row, reply))
        return false;
    put_pool(reply, ledger_put_pool(call->ledger, &row, &call->cause), call->moment.now);
    if (args->advisory.given && !row.advisory)
        put_conflicts(reply, call, pool);
    return true;
}

bool run_pool_list(struct call *call, const struct args *args, json_t *reply)
{
    (void)args;
    g_autoptr(GPtrArray) pools = call_pools(call, NULL);
    json_t *list = put_list(reply, "pools");
    for (guint i = 0; pools && i < pools->len; i++)
        put_pool(append_object(list), pools->pdata[i], call->moment.now);
    return pools != NULL;
}

bool run_pool_remove(struct call *call, const struct args *args, json_t *reply)
{
    struct pool *pool = call_pool(call, args->pool);
    if (!pool)
        return false;
    g_autoptr(GPtrArray) promises = calendar_during(pool->calendar, call->moment.now, NEVER);
    g_autoptr(GPtrArray) released = g_ptr_array_new_with_free_func(g_free);
    for (guint i = promises->len; i-- > 0;) {
        const struct promise *promise = promises->pdata[i];
        g_ptr_array_add(released, g_strdup(promise->id));
        if (promise->terms.kind == KIND_OUTAGE) {
            ledger_release_promise(call->ledger, (struct part){pool, promise}, &call->cause);
            g_ptr_array_remove_index_fast(promises, i);
        }
    }
    struct shortage shortage;
    call->cause.forced = outgrows(pool, 0, &shortage, reply);
    if (call->cause.forced && !call->force) {
        put_refusal(reply, "capacity", pool, NO_OFFERS);
        return failed(call->failure, FAILURE_REFUSED,
                      "%s still has %s, such as %s; release them first, or use force", args->pool,
                      counted(promises->len, "unfinished promise").text,
                      ((const struct promise *)promises->pdata[0])->id);
    }
    for (guint i = 0; i < promises->len; i++)
        ledger_release_promise(call->ledger, (struct part){pool, promises->pdata[i]}, &call->cause);
    ledger_remove_pool(call->ledger, pool, &call->cause);
    put_text(reply, "pool", args->pool);
    put_sorted(reply, "released", released);
    return true;
}
