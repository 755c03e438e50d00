/* The decision on a new or changed promise, with a refusal's reason and offers. */
#ifndef EARMARK_SERVICE_ADMISSION_H
#define EARMARK_SERVICE_ADMISSION_H

#include "plan/room.h"
#include "service/call.h"

/* What is asked of one pool. */
struct proposal {
    struct pool *pool;
    const char *project;
    const struct promise *replaces; /* NULL for a new promise */
    struct terms terms;
};

/* The proposal as the engine takes it, under the caller's limits. */
struct ask proposal_ask(const struct call *call, const struct proposal *proposal);

/* How long the proposal would last if it started at another time. */
int64_t proposal_length(const struct call *call, const struct args *args,
                        const struct proposal *proposal);

/* Refuses a proposal with a new start or end beyond the booking horizon. */
bool admit_times(struct call *call, const struct proposal *proposal, json_t *reply);

/* Decides on the parts of one promise, each in another pool, and changes nothing. The reply gains
 * a `conflict` if they are granted in spite of one, and the call's cause says if that took force.
 */
bool admit(struct call *call, const struct args *args, const struct proposal *parts, size_t count,
           json_t *reply);

#endif
