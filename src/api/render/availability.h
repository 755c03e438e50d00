/* What a pool has taken and free, as replies give it. */
#ifndef EARMARK_API_RENDER_AVAILABILITY_H
#define EARMARK_API_RENDER_AVAILABILITY_H

#include "api/args.h"
#include "count/availability.h"
#include "ledger/ledger.h"

/* The units that follow nodes are the resources, in their order. */
static inline enum resource resource_of_unit(enum unit unit)
{
    return (enum resource)(unit - UNIT_CORES);
}

/* How many of the unit one of the pool's nodes has. */
int64_t units_a_node(const struct pool *pool, enum unit unit);

/* The steps of [start, end), for a unit that the pool has. The caller unrefs them. */
GArray *pool_steps(const struct pool *pool, enum unit unit, int64_t start, int64_t end);

/* Sets `leased`, `reserved`, `down` and `free`, and `stranded` if any are. */
void put_step(json_t *object, const struct pool *pool, enum unit unit,
              const struct calendar_step *step);

/* Sets those as they are now: for nodes, and in `gpu_use` for its GPUs, if it has any. */
void put_use_now(json_t *object, const struct pool *pool);

#endif
