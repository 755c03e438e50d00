/* Large reservations wait for an admin. The request is tried as usual, undone, and stored with the
 * promise that it would have made. That holds nothing, and approval runs the request anew. */
#ifndef EARMARK_API_OPS_APPROVAL_H
#define EARMARK_API_OPS_APPROVAL_H

#include "api/call.h"

/* Undoes all since `mark`, and stores the part, as it is now, as pending. That is the reply. */
bool approval_await(struct call *call, const char *op, const struct args *args,
                    struct promise_ref part, size_t mark, json_t *reply);

/* Fails if a pending promise has the name. */
bool approval_leaves_name(struct call *call, const struct pool *pool, const char *project,
                          const char *name);

/* Cancels what is pending under the id whose unfinished parts are `open`, and appends each to
 * `released` unless it is a change of one of those. */
bool approval_withdraw(struct call *call, const struct args *args, const GArray *open,
                       json_t *released, json_t *reply);

/* Fails if the reason for a release or rejection, which may be NULL, is too long. */
bool reason_is_short(struct call *call, const char *reason);

/* Cancels the pending changes of the promise, which stays as it is. They are the reply. */
bool approval_withdraw_change(struct call *call, const struct args *args, json_t *reply);

/* Cancels the pending changes of these parts, which are about to be updated: what the admin would
 * approve is no longer what was asked. */
bool approval_supersede(struct call *call, const GArray *parts);

/* For a pool that is being removed. */
bool approval_reject_all(struct call *call, struct pool *pool);

/* Whether the row is a request to change a promise, and not to make one. */
bool approval_is_of_change(const struct promise_row *row);

/* Sets `approval` for a row that has a request. */
void put_approval(json_t *object, const struct call *call, const struct promise_row *row);

/* Sets `change` to the latest change of the promise that is pending or was rejected, if any. */
bool put_requested_change(json_t *object, struct call *call, struct promise_ref part);

#endif
