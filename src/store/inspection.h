/* Reading a database that may be damaged, to say how. A NULL pool is all of them.
 *
 * The rows are streamed, so a visitor must run nothing on the store. */
#ifndef EARMARK_STORE_INSPECTION_H
#define EARMARK_STORE_INSPECTION_H

#include "store/store.h"

/* `pool` and `id` may be NULL. */
typedef void flaw_visitor(const char *pool, const char *id, const char *flaw, void *context);

/* Visits what the database's own check finds, and each index that it lacks. */
bool store_each_flaw(struct store *store, flaw_visitor *visit, void *context,
                     struct failure *failure);

/* Visits each row that refers to one that is not there, or that contradicts it. */
bool store_each_broken_reference(struct store *store, const char *pool, flaw_visitor *visit,
                                 void *context, struct failure *failure);

/* A row of `meter`, as it is stored. */
struct stored_interval {
    int64_t serial, start, end, cores;
};

typedef void stored_interval_visitor(const struct stored_interval *interval, void *context);

bool store_each_stored_interval(struct store *store, const char *pool,
                                stored_interval_visitor *visit, void *context,
                                struct failure *failure);

/* One that is not `sound` holds what earmark would never write, and its texts may be NULL. */
typedef void stored_promise_visitor(const struct promise_row *promise, bool sound, void *context);

/* Visits every promise, finished or not. */
bool store_each_stored_promise(struct store *store, const char *pool, stored_promise_visitor *visit,
                               void *context, struct failure *failure);

/* Visits the whole log, oldest first, without details. Any text may be NULL. */
bool store_each_stored_entry(struct store *store, log_visitor *visit, void *context,
                             struct failure *failure);

/* A pool, which may have been removed. */
struct stored_pool {
    const char *name;
    int64_t after_serial, cores;
    bool older_than_meter;
};

typedef void stored_pool_visitor(const struct stored_pool *pool, void *context);

/* Visits all that there have been, oldest first. */
bool store_each_stored_pool(struct store *store, stored_pool_visitor *visit, void *context,
                            struct failure *failure);

#endif
