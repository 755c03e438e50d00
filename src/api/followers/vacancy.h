/* A short way to record a followed pool's new jobs. Placing a lease looks at every promise in
 * force, which for thousands of jobs at once takes minutes. But most start on nodes where nothing
 * is in their way, and a tally of each node tells that at once. */
#ifndef EARMARK_API_FOLLOWERS_VACANCY_H
#define EARMARK_API_FOLLOWERS_VACANCY_H

#include "api/booking/proposal.h"

/* It starts as zeroes, and must be cleared whenever the pool is changed in any other way. */
struct vacancy {
    struct node_count *nodes; /* by number; NULL until it is needed */
};

void vacancy_clear(struct vacancy *vacancy);

/* Records a new lease that runs now on exact nodes, if it surely clashes with nothing there. */
bool vacancy_takes(struct vacancy *vacancy, struct call *call, struct booking_part *lease,
                   const char *name);

#endif
