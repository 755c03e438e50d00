/* The loans in a view of a pool. They hold nothing, and so are in none of its figures. But whoever
 * books or reboots a free node will want to know of them. */
#ifndef EARMARK_API_OPS_BORROWERS_H
#define EARMARK_API_OPS_BORROWERS_H

#include "api/call.h"

/* If the pool has any loans, sets `borrowers` to those that last past `time` and are on some of
 * this set of nodes, oldest first. */
void put_borrowers(json_t *reply, const struct call *call, const struct pool *pool,
                   const GArray *nodes, int64_t time);

#endif
