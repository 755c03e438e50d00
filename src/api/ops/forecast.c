/* What lies ahead for a pool: `forecast` and `conflicts`. */
#include "api/budgets.h"
#include "api/handlers.h"
#include "api/render/conflict.h"
#include "api/render/reply.h"

bool run_forecast(struct call *call, const struct args *args, json_t *reply)
{
    struct pool *pool = call_pool(call, args->pool);
    struct terms span = {0};
    if (!pool || !call_new_times(call, args, true, &span))
        return false;
    int64_t unit = args->unit.value == UNIT_CORES ? 1 : pool->row.cores;
    put_text(reply, "pool", args->pool);
    put_text(reply, "unit", unit_names[args->unit.value]);
    put_number(reply, "capacity", pool->calendar->capacity / unit);
    put_time(reply, "start", span.start);
    put_time(reply, "end", span.end);
    json_t *steps = put_list(reply, "steps");
    for (int64_t time = span.start; time < span.end;) {
        struct calendar_step step = calendar_step_at(pool->calendar, time, unit);
        json_t *item = append_object(steps);
        put_time(item, "start", time);
        put_number(item, "leased", step.leased);
        put_number(item, "reserved", step.reserved);
        put_number(item, "down", step.down);
        put_number(item, "free", step.free);
        time = reply_charge(call, item) ? step.end : NEVER;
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
