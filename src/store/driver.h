/* What each kind of database supplies. Private to src/store. */
#ifndef EARMARK_STORE_DRIVER_H
#define EARMARK_STORE_DRIVER_H

#include <sys/types.h>

#include "store/sql.h"

enum {
    LOCK_WAIT_MS = 10000
};

struct store {
    const struct driver *driver;
    void *connection; /* the driver's own; NULL if it has nothing to close */
    char *name;       /* for messages */
    enum sql_opening opening;
    pid_t opener;
    bool reconnected; /* see sql_take_reconnected() */
    bool unwritable;  /* see store_take_unwritable() */
};

struct sql_row {
    const struct driver *driver;
    void *result; /* the driver's own */
    int column;
};

/* Most functions are as sql.h or store.h describes their namesakes. */
struct driver {
    bool (*open)(struct store *store, const char *location, struct failure *failure);
    /* `inherited` says that this is a child of fork(), whose parent may still be using it. */
    void (*close)(struct store *store, bool inherited);
    bool (*configure)(struct store *store, struct failure *failure); /* may be NULL */
    /* Fails if its storage has lost its end. It is called in a transaction, and may be NULL. */
    bool (*check_whole)(struct store *store, struct failure *failure);
    bool (*run)(struct store *store, struct sql_query query, sql_row_reader *read, void *context,
                struct failure *failure);
    bool (*run_script)(struct store *store, const char *script, struct failure *failure);
    bool (*begin)(struct store *store, bool for_writing, struct failure *failure);
    bool (*commit)(struct store *store, struct failure *failure);
    void (*rollback)(struct store *store);
    int64_t (*now)(const struct store *store); /* in microseconds */

    /* The row's current column. */
    int64_t (*number)(const struct sql_row *row);
    const char *(*text)(const struct sql_row *row);
    struct sql_value (*blob)(const struct sql_row *row);
    struct sql_value (*value)(const struct sql_row *row);

    const char *census; /* selects whether it is marked as earmark's, and whether it has anything */
    const char *version;    /* selects the format's version */
    const char *stamp;      /* a script that marks it, once the version is put at its end */
    const char *foreign;    /* the problem with one that holds something else */
    const char *indexes;    /* selects the names of those that can be used */
    const char *self_check; /* selects two NULLs and each fault in its pages; may be NULL */
};

extern const struct driver sqlite_driver, postgres_driver;

/* Fails, for a row that its reader turned down. */
bool sql_reject_row(const struct store *store, struct failure *failure);

/* Adds to a commit's failure that the writes may have been stored all the same. Returns false. */
bool sql_doubt_commit(struct failure *failure);

#endif
