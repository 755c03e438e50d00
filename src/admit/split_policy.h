/* What becomes of a pool's policies when some of its nodes move to another. */
#ifndef EARMARK_ADMIT_SPLIT_POLICY_H
#define EARMARK_ADMIT_SPLIT_POLICY_H

#include "admit/call.h"

struct split {
    struct call *call;
    struct pool *from, *into;
    const GArray *leaving;
    int64_t last_serial; /* before any promise moved */
};

/* Gives a new pool the old one's policies, without their shares. */
void split_copy_limits(const struct split *split);

/* Divides what each owner has. Call it once the promises and the nodes have moved. */
void split_divide_shares(const struct split *split);

#endif
