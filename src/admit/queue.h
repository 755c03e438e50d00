/* Getting a turn: promises that start as soon as possible, the waiting list, and handing freed room
 * on to both. */
#ifndef EARMARK_ADMIT_QUEUE_H
#define EARMARK_ADMIT_QUEUE_H

#include "admit/draft/draft.h"

/* Applies `asap` and `waitlist` to a draft that has its times. A start that is given fixes it. */
bool queue_draft(struct call *call, const struct change_request *request,
                 struct booking_part *part);

/* Moves the drafted booking, which asks for `asap`, to the earliest start that fits. If there is
 * none it stays as it is, to be refused. */
bool queue_find_start(struct call *call, struct booking *booking, struct verdict *verdict);

/* Moves up, as far as there is room already, a promise that an update has just made `asap`. */
void queue_move_up(struct call *call, struct promise_ref ref);

/* Whether the refused booking could wait for room. */
bool queue_may_wait(const struct call *call, const struct booking *booking,
                    const struct verdict *verdict);

/* Puts it on its pool's waiting list. */
struct promise_ref queue_join(struct call *call, const struct booking *booking);

/* Its place on the waiting list, from 1. */
int64_t queue_position(const struct pool *pool, const struct terms *waiting);

/* Offers what has been freed in [start, end) to the pool's queue, oldest first: those that wait are
 * granted if they fit, and those that want to be early move up. It does a bounded amount of work,
 * and never fails. */
pool_hand_on queue_hand_on;

/* Call it when a request has made all its changes, which are those since `mark`. Hands on what they
 * freed, and ends the loans whose place they need. */
void queue_after_request(struct call *call, size_t mark);

#endif
