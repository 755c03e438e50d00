/* What would be admitted: a query with its size, end or start left open.
 *
 * Where a function takes several queries, they are the parts of one promise in different pools, and
 * the answer holds for all of them. `horizon` is the last instant allowed as a start or an end.
 */
#ifndef EARMARK_COUNT_FIT_H
#define EARMARK_COUNT_FIT_H

#include "count/room.h"

/* The most slots, possibly 0. Only this one takes the query of a series. */
int64_t fit_size(const struct count_query *query);

/* The latest end: the start itself if nothing fits, and NEVER if nothing limits it. */
int64_t fit_end(const struct count_query *queries, size_t count, int64_t horizon);

/* The earliest start from `from` on for `length`, which may be NEVER. NEVER if there is none. */
int64_t fit_start(const struct count_query *queries, size_t count, int64_t from, int64_t length,
                  int64_t horizon);

struct fit_option {
    int64_t size;
    int64_t end;
};

/* The whole trade-off between size and end from the query's start, as struct fit_option, largest
 * first. The caller unrefs the array. */
GArray *fit_options(const struct count_query *query, int64_t horizon);

#endif
