/* A pool's conflicts, and what to withdraw. */
#ifndef EARMARK_API_RENDER_CONFLICT_H
#define EARMARK_API_RENDER_CONFLICT_H

#include "api/call.h"

/* Sets `conflicts`, `drop` and `withdraw`, or adds the pool's to those that the reply has. */
void put_conflicts(json_t *reply, const struct call *call, struct pool *pool);

#endif
