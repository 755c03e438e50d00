#include "store/sql.h"

#include <sqlite3.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/text.h"

enum {
    LOCK_WAIT_MS = 10000,
    RETRY_MS = 2,
};

struct store {
    sqlite3 *db;
    char *path;
    pid_t opener;
    GHashTable *statements; /* by the address of their text */
};

bool sql_reject(const struct store *store, const char *problem, struct failure *failure)
{
    g_autofree char *path = text_printable(store->path);
    return failed(failure, FAILURE_UNAVAILABLE, "database %s %s", path, problem);
}

static struct phrase describe_problem(sqlite3 *db)
{
    const char *reason = g_strerror(sqlite3_system_errno(db));
    switch (sqlite3_errcode(db)) {
    case SQLITE_BUSY:
        return phrase_of("is locked: another process held it for more than %d seconds",
                         LOCK_WAIT_MS / 1000);
    case SQLITE_FULL:
        return phrase_of("is full: there is no room left on its disk");
    case SQLITE_READONLY:
        return phrase_of("is read-only: earmark must be able to write to it and to its folder");
    case SQLITE_NOTADB:
        return phrase_of("is not an earmark database");
    case SQLITE_CORRUPT:
        return phrase_of("is damaged; restore it from a backup");
    case SQLITE_CANTOPEN:
        return phrase_of("can't be opened: %s", reason);
    case SQLITE_IOERR:
        return phrase_of("can't be read or written; its disk may be full or failing: %s", reason);
    default:
        return phrase_of("failed: %s", sqlite3_errmsg(db));
    }
}

static bool explain(const struct store *store, struct failure *failure)
{
    return sql_reject(store, describe_problem(store->db).text, failure);
}

static void finalize(void *statement)
{
    sqlite3_finalize(statement);
}

/* Polls evenly. SQLite's own wait backs off, and so misses the short gaps between the commits of
 * a long batch. */
static int wait_for_lock(void *unused, int attempts)
{
    (void)unused;
    if (attempts >= LOCK_WAIT_MS / RETRY_MS)
        return 0;
    sqlite3_sleep(RETRY_MS);
    return 1;
}

/* SQLite takes a file of one byte, or a device, for an empty database, and writes over it. */
static bool only_seems_empty(const char *path)
{
    struct stat status;
    if (stat(path, &status) != 0 || S_ISDIR(status.st_mode))
        return false;
    return !S_ISREG(status.st_mode) || status.st_size == 1;
}

struct store *sql_connect(const char *path, struct failure *failure)
{
    struct store *store = g_new0(struct store, 1);
    store->path = g_strdup(path);
    store->opener = getpid();
    store->statements = g_hash_table_new_full(NULL, NULL, NULL, finalize);

    /* With a folder in front, SQLite can't take the name for ":memory:" or a URI. */
    g_autofree char *file = g_strconcat(g_path_is_absolute(path) ? "" : "./", path, NULL);
    int flags = SQLITE_OPEN_READWRITE | SQLITE_OPEN_CREATE | SQLITE_OPEN_NOMUTEX;
    if (only_seems_empty(file)) {
        sql_reject(store, "is not an earmark database", failure);
    } else if (sqlite3_open_v2(file, &store->db, flags, NULL) != SQLITE_OK) {
        explain(store, failure);
    } else if (sqlite3_db_readonly(store->db, "main")) {
        /* Even a reader would leave read-only side files, which then lock out every writer. */
        sql_reject(store, "is read-only: earmark must be able to write to it, even to read it",
                   failure);
    } else {
        sqlite3_busy_handler(store->db, wait_for_lock, NULL);
        return store;
    }
    store_close(store);
    return NULL;
}

void store_close(struct store *store)
{
    if (!store)
        return;
    /* A child of fork() holds none of the locks that would make a last checkpoint safe. */
    if (store->opener != getpid())
        sqlite3_db_config(store->db, SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, 1, NULL);
    g_hash_table_unref(store->statements);
    sqlite3_close(store->db);
    g_free(store->path);
    g_free(store);
}

bool sql_run_script(struct store *store, const char *script, struct failure *failure)
{
    return sqlite3_exec(store->db, script, NULL, NULL, NULL) == SQLITE_OK ||
           explain(store, failure);
}

/* When processes race to switch a new file to WAL, SQLite may give up without waiting. */
bool sql_configure(struct store *store, struct failure *failure)
{
    int64_t deadline = g_get_monotonic_time() + LOCK_WAIT_MS * G_TIME_SPAN_MILLISECOND;
    const char *settings = "PRAGMA synchronous = FULL; PRAGMA journal_mode = WAL;"
                           "PRAGMA cache_size = -32768";
    while (sqlite3_exec(store->db, settings, NULL, NULL, NULL) != SQLITE_OK) {
        if (sqlite3_errcode(store->db) != SQLITE_BUSY || g_get_monotonic_time() > deadline)
            return explain(store, failure);
        sqlite3_sleep(RETRY_MS);
    }
    return true;
}

static sqlite3_stmt *prepare(struct store *store, struct sql_query query)
{
    sqlite3_stmt *statement = g_hash_table_lookup(store->statements, query.text);
    if (!statement) {
        if (sqlite3_prepare_v3(store->db, query.text, -1, SQLITE_PREPARE_PERSISTENT, &statement,
                               NULL) != SQLITE_OK)
            return NULL;
        g_hash_table_insert(store->statements, (void *)query.text, statement);
    }
    for (size_t i = 0; i < query.count; i++) {
        const struct sql_value *value = &query.values[i];
        if (value->is_number)
            sqlite3_bind_int64(statement, (int)i + 1, value->number);
        else if (value->blob)
            sqlite3_bind_blob64(statement, (int)i + 1, value->blob, value->size, SQLITE_STATIC);
        else
            sqlite3_bind_text(statement, (int)i + 1, value->text, -1, SQLITE_STATIC);
    }
    return statement;
}

bool sql_run(struct store *store, struct sql_query query, sql_row_reader *read, void *context,
             struct failure *failure)
{
    sqlite3_stmt *statement = prepare(store, query);
    if (!statement)
        return explain(store, failure);
    int status = sqlite3_step(statement);
    while (status == SQLITE_ROW && (!read || read(&(struct sql_row){statement, 0}, context)))
        status = sqlite3_step(statement);
    if (status == SQLITE_ROW)
        sql_reject(store, "is damaged: it holds a row that earmark can't have written", failure);
    else if (status != SQLITE_DONE)
        explain(store, failure);
    sqlite3_reset(statement);
    return status == SQLITE_DONE;
}

int64_t sql_take_number(struct sql_row *row)
{
    return sqlite3_column_int64(row->statement, row->column++);
}

const char *sql_take_text(struct sql_row *row)
{
    return (const char *)sqlite3_column_text(row->statement, row->column++);
}

struct sql_value sql_take_blob(struct sql_row *row)
{
    struct sql_value value = {.blob = sqlite3_column_blob(row->statement, row->column)};
    value.size = value.blob ? (size_t)sqlite3_column_bytes(row->statement, row->column) : 0;
    row->column++;
    return value;
}

bool store_begin(struct store *store, bool for_writing, struct failure *failure)
{
    return sql_write(store, for_writing ? SQL_PLAIN("BEGIN IMMEDIATE") : SQL_PLAIN("BEGIN"),
                     failure);
}

bool store_commit(struct store *store, struct failure *failure)
{
    return sql_write(store, SQL_PLAIN("COMMIT"), failure);
}

void store_rollback(struct store *store)
{
    /* It fails only where SQLite has rolled back already. */
    (void)sqlite3_exec(store->db, "ROLLBACK", NULL, NULL, NULL);
}
