/* What lies ahead for a pool: `forecast` and `conflicts`. */
#include "api/budgets.h"
#include "api/handlers.h"
#include "api/ops/borrowers.h"
#include "api/render/availability.h"
#include "api/render/conflict.h"
#include "api/render/reply.h"

bool run_forecast(struct call *call, const struct args *args, json_t *reply)
{
    struct pool *pool = call_pool(call, args->pool);
    struct terms span = {0};
    if (!pool || !call_new_times(call, args, true, &span))
        return false;
    enum unit unit = (enum unit)args->unit.value;
    if (units_a_node(pool, unit) == 0)
        return invalid(call->failure, "unit: %s %s", args->pool,
                       unit == UNIT_GPUS ? "has no GPUs" : "doesn't state its memory");
    put_text(reply, "pool", args->pool);
    put_text(reply, "unit", unit_names[args->unit.value]);
    put_number(reply, "capacity", pool->row.nodes * units_a_node(pool, unit));
    put_time(reply, "start", span.start);
    put_time(reply, "end", span.end);
    put_borrowers(reply, call, pool, pool->calendar->nodes, span.start);
    json_t *steps = put_list(reply, "steps");
    g_autoptr(GArray) found = pool_steps(pool, unit, span.start, span.end);
    FOR_EACH (const struct calendar_step, step, found) {
        json_t *item = append_object(steps);
        put_time(item, "start", span.start);
        put_step(item, pool, unit, step);
        span.start = step->end;
        if (!reply_charge(call, item))
            break;
    }
    return true;
}

bool run_conflicts(struct call *call, const struct args *args, json_t *reply)
{
    g_autoptr(GPtrArray) pools = call_pools(call, args->pool);
    put_list(reply, "conflicts");
    put_list(reply, "drop");
    put_list(reply, "withdraw");
    for (guint i = 0; pools && i < pools->len; i++)
        put_conflicts(reply, call, pools->pdata[i]);
    return pools != NULL;
}
