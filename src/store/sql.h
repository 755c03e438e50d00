/* All that the rest of the store needs of SQLite. Private to src/store. */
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
};

/* SQL("SELECT ... WHERE pool = ?1", SQL_TEXT(name)) */
#define SQL(text, ...)                                                                             \
    ((struct sql_query){text, (const struct sql_value[]){__VA_ARGS__},                             \
                        G_N_ELEMENTS(((const struct sql_value[]){__VA_ARGS__}))})
#define SQL_PLAIN(text) ((struct sql_query){text, NULL, 0})

/* A result row, whose columns are taken from left to right. */
struct sql_row {
    struct sqlite3_stmt *statement;
    int column;
};

int64_t sql_take_number(struct sql_row *row);
const char *sql_take_text(struct sql_row *row);
struct sql_value sql_take_blob(struct sql_row *row);

/* Returns false if the row holds what earmark would never have written. */
typedef bool sql_row_reader(struct sql_row *row, void *context);

/* Runs one statement. `read` may be NULL. */
bool sql_run(struct store *store, struct sql_query query, sql_row_reader *read, void *context,
             struct failure *failure);

static inline bool sql_write(struct store *store, struct sql_query query, struct failure *failure)
{
    return sql_run(store, query, NULL, NULL, failure);
}

/* Runs several statements that take no values. */
bool sql_run_script(struct store *store, const char *script, struct failure *failure);

/* Opens the file without reading or writing any of it. */
struct store *sql_connect(const char *path, struct failure *failure);

/* Turns on write-ahead logging. Call it only on a database that is ours. */
bool sql_configure(struct store *store, struct failure *failure);

/* Fails with "database <path> <problem>". */
bool sql_reject(const struct store *store, const char *problem, struct failure *failure);

#endif
