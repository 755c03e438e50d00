/* From a request to its handler: the envelope, the caller's rights, and the fields. */
#ifndef EARMARK_API_DISPATCH_H
#define EARMARK_API_DISPATCH_H

#include "api/call.h"
#include "api/operations.h"

/* Reads the fields that any request may carry. If `tz` is one, the moment takes that zone, and
 * `*zone` is a reference to it for the caller to drop. */
bool envelope_read(json_t *request, struct moment *moment, GTimeZone **zone,
                   struct envelope *envelope, struct failure *failure);

/* The operation that the envelope names, if it knows all the request's fields. */
const struct operation *dispatch_find(json_t *request, const struct envelope *envelope,
                                      struct failure *failure);

/* Narrows the call's rights as the envelope says, and fails unless they cover the operation. */
bool dispatch_authorize(struct call *call, const struct operation *operation,
                        const struct envelope *envelope);

/* Reads the fields and runs the handler, whose changes are the caller's to keep or undo. Returns
 * the reply; the call's failure has the code FAILURE_NONE unless it is an error. */
json_t *dispatch_run(struct call *call, const struct operation *operation, json_t *request);

/* Readies one of an atomic's requests for its handler. `call` is a copy of the atomic's, so the
 * request starts with its rights, force and zone, and can only narrow the rights. `zone` is as for
 * envelope_read(). NULL on failure. */
const struct operation *dispatch_inner(struct call *call, json_t *request, GTimeZone **zone,
                                       struct args *args);

#endif
