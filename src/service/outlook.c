/* What lies ahead for a pool: `forecast` and `conflicts`. */
#include "service/handlers.h"
#include "service/reply.h"
#include "service/shortage.h"

/* Only a million forced promises, each for the largest pool, could reach the clamp. */
static int64_t scaled(int64_t nodes, int64_t each)
{
    return CLAMP(nodes, INT64_MIN / each, INT64_MAX / each) * each;
}

bool run_forecast(struct call *call, const struct args *args, json_t *reply)
{
    struct pool *pool = call_pool(call, args->pool);
    struct terms span = {0};
    if (!pool || !call_new_times(call, args, true, &span))
        return false;
    int64_t each = args->unit.value == UNIT_CORES ? MAX(pool->row.cores, 1) : 1;
    put_text(reply, "pool", args->pool);
    put_text(reply, "unit", unit_names[args->unit.value]);
    put_number(reply, "capacity", pool->row.nodes * each);
    put_time(reply, "start", span.start);
    put_time(reply, "end", span.end);
    json_t *steps = put_list(reply, "steps");
    for (int64_t time = span.start; time < span.end;) {
        struct calendar_step step = calendar_step_at(pool->calendar, time);
        json_t *item = append_object(steps);
        put_time(item, "start", time);
        put_number(item, "leased", scaled(step.leased, each));
        put_number(item, "reserved", scaled(step.reserved, each));
        put_number(item, "down", scaled(step.down, each));
        put_number(item, "free", scaled(step.free, each));
        time = step.end;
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
