/* Getting a turn: promises that start as soon as possible, and the waiting list. */
#ifndef EARMARK_ADMIT_QUEUE_H
#define EARMARK_ADMIT_QUEUE_H

#include "admit/draft/draft.h"

/* Applies `asap` and `waitlist` to a draft that has its times. A start that is given fixes it. */
bool queue_draft(struct call *call, const struct change_request *request,
                 struct booking_part *part);

/* The first start from `from` on at which the drafted booking fits, or NEVER. */
int64_t queue_earliest_start(struct call *call, const struct booking *booking, int64_t from);

/* Moves the drafted booking, which asks for `asap`, to the earliest start that fits. If there is
 * none it stays as it is, to be refused. */
bool queue_find_start(struct call *call, struct booking *booking, struct verdict *verdict);

/* Whether the refused booking could wait for room. */
bool queue_may_wait(const struct call *call, const struct booking *booking,
                    const struct verdict *verdict);

/* Puts it on its pool's waiting list. */
struct promise_ref queue_join(struct call *call, const struct booking *booking);

/* Its place on the waiting list, from 1. */
int64_t queue_position(const struct pool *pool, const struct terms *waiting);

#endif
