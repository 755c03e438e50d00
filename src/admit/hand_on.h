/* Handing freed room on to those who wait for it, or want to be early. */
#ifndef EARMARK_ADMIT_HAND_ON_H
#define EARMARK_ADMIT_HAND_ON_H

#include "admit/draft/draft.h"

/* Moves up, as far as there is room already, a promise that an update has just made `asap`. */
void queue_move_up(struct call *call, struct promise_ref ref);

/* Whether a holder in the queue has had a new firm promise of the other kind since the mark. Its
 * leases and reservations overlap, so that makes room for it though it frees none. */
bool queue_is_covered(const struct ledger *ledger, const struct pool *pool, size_t mark);

/* Offers what has been freed in [start, end) to the pool's queue, oldest first: those that wait are
 * granted if they fit, and those that want to be early move up. It does a bounded amount of work,
 * and never fails. */
pool_hand_on queue_hand_on;

/* Call it when a request has made all its changes, which are those since `mark`. Hands on what they
 * freed, and ends the loans whose place they need. */
void queue_after_request(struct call *call, size_t mark);

#endif
