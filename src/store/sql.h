/* All that the rest of the store needs of a database. Private to src/store.
 *
 * Each statement is written once, in what SQLite and PostgreSQL have in common: values are ?1, ?2,
 * and the types are INTEGER, TEXT and BLOB. docs/format.md lists the traps.
 */
#ifndef EARMARK_STORE_SQL_H
#define EARMARK_STORE_SQL_H

#include "store/store.h"

struct sql_value {
    bool is_number;
    int64_t number;
    const char *text; /* with this and the blob NULL, it is SQL's NULL */
    const uint8_t *blob;
    size_t size;
};

#define SQL_NUMBER(value) ((struct sql_value){.is_number = true, .number = (value)})
#define SQL_TEXT(value) ((struct sql_value){.text = (value)})

struct sql_query {
    const char *text; /* must be a literal: its address finds the prepared statement */
    const struct sql_value *values;
    size_t count;
    bool streamed; /* its rows may not fit in memory, and its reader runs nothing on this store */
};

/* SQL("SELECT ... WHERE pool = ?1", SQL_TEXT(name)) */
#define SQL(sql, ...)                                                                              \
    ((struct sql_query){.text = (sql),                                                             \
                        .values = (const struct sql_value[]){__VA_ARGS__},                         \
                        .count = G_N_ELEMENTS(((const struct sql_value[]){__VA_ARGS__}))})
#define SQL_PLAIN(sql) ((struct sql_query){.text = (sql)})

/* A result row, whose columns are taken from left to right. */
struct sql_row;

int64_t sql_take_number(struct sql_row *row);
const char *sql_take_text(struct sql_row *row);
struct sql_value sql_take_blob(struct sql_row *row);

/* Whatever the column holds, NULL included. */
struct sql_value sql_take_value(struct sql_row *row);

/* Returns false if the row holds what earmark would never have written. */
typedef bool sql_row_reader(struct sql_row *row, void *context);

/* A reader of one number, into an int64_t. */
bool sql_read_number(struct sql_row *row, void *number);

/* Runs one statement. With `read` NULL it may not wait for the answer, and its failure is then that
 * of a later statement, or of the commit. */
bool sql_run(struct store *store, struct sql_query query, sql_row_reader *read, void *context,
             struct failure *failure);

static inline bool sql_write(struct store *store, struct sql_query query, struct failure *failure)
{
    return sql_run(store, query, NULL, NULL, failure);
}

static inline bool sql_stream(struct store *store, struct sql_query query, sql_row_reader *read,
                              void *context, struct failure *failure)
{
    query.streamed = true;
    return sql_run(store, query, read, context, failure);
}

/* Runs several statements that take no values, for as long as they take. */
bool sql_run_script(struct store *store, const char *script, struct failure *failure);

enum sql_opening {
    SQL_CREATE,   /* a file is made if there is none */
    SQL_EXISTING, /* it is not */
    SQL_ARCHIVE,  /* nor need the file be writable */
    SQL_BLANK,    /* the caller has just made the file, and it is empty */
};

/* Opens the file or URL without reading or writing any of it. */
struct store *sql_connect(const char *location, enum sql_opening opening, struct failure *failure);

/* An empty SQLite database, which is gone once it is closed. */
struct store *sql_connect_scratch(struct failure *failure);

/* Makes the database fit to be shared. Call it only on one that is ours. */
bool sql_configure(struct store *store, struct failure *failure);

/* Whether the connection has been made anew since this was last asked. */
bool sql_take_reconnected(struct store *store);

/* Fails with "database <path> <problem>". */
bool sql_reject(const struct store *store, const char *problem, struct failure *failure);

#endif
