/* Which promises have been reported idle, and since when. */
#ifndef EARMARK_STORE_TABLES_CHECKINS_H
#define EARMARK_STORE_TABLES_CHECKINS_H

#include "store/store.h"

/* For a report of the whole promise. */
#define ALL_NODES INT64_C(-1)

/* An unbroken run of reports that a promise is idle on a node. */
struct idle_run {
    int64_t node;
    int64_t since, seen_at; /* the first report, and the last */
    int64_t due;            /* when its people were told that it would be taken back, or 0 */
};

/* Those of the promise, by node, that were last seen then or later. NULL on failure. The caller
 * unrefs the array. */
GArray *store_read_idle_runs(struct store *store, int64_t serial, int64_t seen_since,
                             struct failure *failure);

bool store_write_idle_run(struct store *store, int64_t serial, const struct idle_run *run,
                          struct failure *failure);

/* Removes all of the promise's. */
bool store_end_idle_runs(struct store *store, int64_t serial, struct failure *failure);

/* Removes those that were last seen outside [first, last]. */
bool store_forget_idle_runs(struct store *store, int64_t first, int64_t last,
                            struct failure *failure);

#endif
