/* Admission: the way in for every request that makes, changes or ends a promise.
 *
 *     draft/      the request becomes terms for each pool
 *     decide.h    they are held to policy, and must fit
 *     part.h      they are recorded, and repair/ sees to what that freed or broke
 *     offers/     or they are refused, and changed requests are tried in their place
 *
 * Changes go to the ledger's journal. After a failure they are the caller's to undo. */
#ifndef EARMARK_ADMIT_ADMIT_H
#define EARMARK_ADMIT_ADMIT_H

#include "admit/verdict.h"

/* Grants and records the request, or fails. The caller must have the right to make it, and a new
 * promise a name that is free. */
bool admit(struct call *call, const struct change_request *request, struct verdict *verdict);

/* release.c */

/* What a release ended. */
struct released {
    struct promise_row promise; /* as it is now */
    struct span occurrence;     /* if only one was given up; as far as it ran */
    bool had_begun;
};

/* Gives up the promise or, if one is given, the occurrence or window that starts then. */
bool admit_release(struct call *call, struct promise_ref ref, struct number occurrence,
                   struct released *released, struct verdict *verdict);

/* Ends or cancels the promise whatever that breaks, and returns what is left of it. */
struct promise_row release(struct call *call, struct promise_ref ref);

/* pool.c */

/* Changes the pool. Where it loses nodes, or they shrink, that is admitted like any change, and the
 * offer for a pool given by count is the smallest size that it can have. */
bool admit_pool(struct call *call, struct pool *pool, const struct pool_row *row,
                struct verdict *verdict);

/* Ends all the promises of a pool that is to be removed. For any but outages that takes force. */
bool admit_pool_removal(struct call *call, struct pool *pool, struct verdict *verdict);

/* split.c */

/* Moves a set of the pool's named nodes, and what is promised on them, to the pool `into`. That is
 * loaded and has nodes of the same size, or else is made like the first. Short of force, it is
 * refused if a promise would lose its place. */
bool admit_split(struct call *call, struct pool *from, const GArray *leaving, const char *into,
                 struct verdict *verdict);

#endif
