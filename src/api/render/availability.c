#include "api/render/availability.h"

#include "base/json.h"

int64_t units_a_node(const struct pool *pool, enum unit unit)
{
    return unit == UNIT_NODES ? 1 : shape_amount(pool_node(&pool->row), resource_of_unit(unit));
}

/* A core or a GPU is free only with what comes with it when it is booked. */
GArray *pool_steps(const struct pool *pool, enum unit unit, int64_t start, int64_t end)
{
    const struct calendar *calendar = pool->calendar;
    const struct shape slots[RESOURCE_TYPES] = {
        pool_core(&pool->row), {.mebibytes = 1}, shape_for_gpus(calendar->node, 1)};
    enum resource resource = resource_of_unit(unit);
    return unit == UNIT_NODES ? availability_in_nodes(calendar, start, end)
                              : availability_in(calendar, resource, slots[resource], start, end);
}

void put_step(json_t *object, const struct pool *pool, enum unit unit,
              const struct calendar_step *step)
{
    int64_t stranded = pool->row.nodes * units_a_node(pool, unit) - step->leased - step->reserved -
                       step->down - step->free;
    put_number(object, "leased", step->leased);
    put_number(object, "reserved", step->reserved);
    put_number(object, "down", step->down);
    put_number(object, "free", step->free);
    if (stranded > 0)
        put_number(object, "stranded", stranded);
}

static void put_now(json_t *object, const struct pool *pool, enum unit unit)
{
    int64_t now = pool->calendar->now;
    g_autoptr(GArray) steps = pool_steps(pool, unit, now, now + 1);
    put_step(object, pool, unit, &g_array_index(steps, struct calendar_step, 0));
}

void put_use_now(json_t *object, const struct pool *pool)
{
    put_now(object, pool, UNIT_NODES);
    if (pool->row.gpus > 0)
        put_now(put_object(object, "gpu_use"), pool, UNIT_GPUS);
}
