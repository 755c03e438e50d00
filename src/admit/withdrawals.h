/* What to release so that a pool has no conflict. */
#ifndef EARMARK_ADMIT_WITHDRAWALS_H
#define EARMARK_ADMIT_WITHDRAWALS_H

#include "admit/call.h"

struct withdrawal {
    struct promise_id id;
    struct span occurrence; /* or a contract's window. Its count is 0 for the whole promise. */
};

/* As struct withdrawal, most junior first. It changes nothing, but pointers to the pool's promises
 * don't outlast it. The caller unrefs the array. */
GArray *withdrawals_for(const struct call *call, struct pool *pool);

#endif
