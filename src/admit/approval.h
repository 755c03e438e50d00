/* Which promises must wait for an admin. */
#ifndef EARMARK_ADMIT_APPROVAL_H
#define EARMARK_ADMIT_APPROVAL_H

#include "admit/draft/draft.h"

/* The core-seconds that it holds from `start` on. What never ends is more than any amount. */
area area_during(const struct pool *pool, const struct terms *terms, int64_t start);

/* Whether this caller must wait for a promise on these terms. `was` is NULL for a new one. */
bool approval_needed(const struct call *call, const struct pool *pool, const struct terms *was,
                     const struct terms *terms);

/* The same, for a drafted part. */
bool part_needs_approval(const struct call *call, const struct booking_part *part);

/* Whether any request of this caller's could have to wait in the pool. */
bool approval_applies(const struct call *call, const struct pool *pool);

#endif
