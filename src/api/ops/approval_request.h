/* A request that awaits approval: how it is stored, read back and shown. approval.c settles it. */
#ifndef EARMARK_API_OPS_APPROVAL_REQUEST_H
#define EARMARK_API_OPS_APPROVAL_REQUEST_H

#include "api/call.h"

/* Its `user`, `request` and so on, or NULL if the terms have none. The caller drops it. */
json_t *approval_stored(const struct terms *terms);

/* A change lapses with its promise too. The row's pool is loaded. */
bool approval_has_lapsed(const struct call *call, const struct promise_row *row);

/* The promise that it would change. There is none for a new one. */
struct promise_ref approval_subject(struct pool *pool, const struct promise_row *row);

#endif
