/* The database: the truth about a site, shared safely between processes.
 *
 * Every read and write happens between store_begin() and store_commit() or store_rollback(). A row
 * handed to a callback lasts only for that call. Each failure is FAILURE_UNAVAILABLE, and after
 * one the caller must roll back. A write's failure may show only at a later call, or the commit.
 * A connection that was lost is made anew by the next store_begin().
 */
#ifndef EARMARK_STORE_STORE_H
#define EARMARK_STORE_STORE_H

#include "base/failure.h"
#include "store/rows.h"

struct store;

/* Whether a location is meant for a URL. Any other is the path of an SQLite file. */
bool store_is_url(const char *location);

/* Accepts a path or a PostgreSQL URL. Its failure is FAILURE_INVALID, and shows no password. */
bool store_check_location(const char *location, struct failure *failure);

/* Opens, creates or upgrades the database. One that is not earmark's, is read-only, or is from a
 * newer version is left as it was. `*created` is set only if this call made the schema. */
struct store *store_open(const char *location, bool *created, struct failure *failure);

/* The same, but it fails where that would create a site. */
struct store *store_open_existing(const char *location, struct failure *failure);

/* Makes a sizeable write on a connection of its own, and takes it back. */
bool store_probe(const char *location, struct failure *failure);

/* Whether, since this was last asked, a call has found the disk full, failing or read-only. */
bool store_take_unwritable(struct store *store);

/* NULL is allowed. */
void store_close(struct store *store);

/* A transaction sees one snapshot. One `for_writing` holds the database's single write lock. */
bool store_begin(struct store *store, bool for_writing, struct failure *failure);

/* Returns once the writes are durable. If it fails they may yet have been stored, all together, so
 * nothing that was cached can be trusted. */
bool store_commit(struct store *store, struct failure *failure);
void store_rollback(struct store *store);

/* The time where the database is, so that all who share it go by one clock. It does no I/O. */
int64_t store_now(const struct store *store);

bool store_read_site(struct store *store, struct site_row *site, struct failure *failure);
bool store_write_site(struct store *store, const struct site_row *site, struct failure *failure);

typedef void pool_visitor(const struct pool_row *pool, void *context);
bool store_each_pool(struct store *store, pool_visitor *visit, void *context,
                     struct failure *failure);
bool store_write_pool(struct store *store, const struct pool_row *pool, int64_t now,
                      struct failure *failure);
bool store_remove_pool(struct store *store, const char *name, int64_t now, struct failure *failure);

typedef void promise_visitor(const struct promise_row *promise, void *context);

/* Visits the pool's promises whose outcome is open. Finished ones add nothing to the cost. */
bool store_each_open_promise(struct store *store, const char *pool, promise_visitor *visit,
                             void *context, struct failure *failure);

/* Visits the open promises with this id, in whatever pools they are. */
bool store_each_open_namesake(struct store *store, const char *project, const char *name,
                              promise_visitor *visit, void *context, struct failure *failure);

bool store_each_pending_promise(struct store *store, const struct row_filter *filter,
                                promise_visitor *visit, void *context, struct failure *failure);

/* Visits all that are not open, pending ones too. */
bool store_each_finished_promise(struct store *store, const struct row_filter *filter,
                                 promise_visitor *visit, void *context, struct failure *failure);

/* Of those, by an index, only YARN's that are the last of their id and have a later deadline. */
bool store_each_finished_yarn_promise(struct store *store, const struct row_filter *filter,
                                      int64_t deadline_after, promise_visitor *visit, void *context,
                                      struct failure *failure);

/* Visits the promises that expired later than `time`, newest first. */
bool store_each_promise_expired_after(struct store *store, int64_t time, promise_visitor *visit,
                                      void *context, struct failure *failure);

/* Adds the promise, or replaces the one with its serial. Only a new one takes `owner`. Its
 * details are written apart. */
bool store_write_promise(struct store *store, const struct promise_row *promise,
                         struct failure *failure);

/* Adds or replaces the details of the promise with these terms. */
bool store_write_details(struct store *store, const struct terms *terms, struct failure *failure);

struct log_filter {
    struct row_filter subject;
    const char *user;     /* NULL for anyone */
    int64_t after;        /* a seq */
    int64_t since;        /* a time */
    bool principals;      /* leave out the children of contracts */
    bool slots_as_logged; /* each count comes with the slot that it had then: only to be shown */
    int64_t last;         /* only so many of the newest; 0 for all */
    int64_t first;        /* or only so many of the oldest, */
    int64_t until;        /* up to this seq */
};

typedef void log_visitor(const struct log_row *entry, void *context);

/* Visits the entries oldest first. */
bool store_each_log_entry(struct store *store, const struct log_filter *filter, log_visitor *visit,
                          void *context, struct failure *failure);
bool store_append_log(struct store *store, const struct log_row *entry, struct failure *failure);

/* The preemptible leases, finished or not, in no order. */
bool store_each_loan(struct store *store, int64_t ending_after, promise_visitor *visit,
                     void *context, struct failure *failure);

#endif
