/* The driver for SQLite: one file, shared by the processes of one machine. */
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <sqlite3.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/text.h"
#include "store/driver.h"
#include "store/signals.h"

#define APPLICATION_ID "0x45726d6b" /* "Ermk" */
#define CUT_SHORT "is damaged: its file has been cut short; restore it from a backup"
#define FAILING_DISK "can't be read or written; its disk may be full or failing"

enum {
    CHECKPOINT_PAGES = 1000, /* in the write-ahead log; SQLite's own default */
    RETRY_MS = 2,
    /* Less the umask. Only those who can write a database can use it, so others have no need to
     * read it. SQLite gives the side files the same mode. */
    NEW_FILE_MODE = 0660,
};

struct sqlite_connection {
    sqlite3 *db;
    GHashTable *statements; /* by the address of their text */
};

static sqlite3 *db_of(const struct store *store)
{
    return ((const struct sqlite_connection *)store->connection)->db;
}

static bool means_no_room(int error)
{
    return error == ENOSPC || error == EDQUOT || error == EFBIG;
}

/* For the errno of a call on one of its files. */
static bool explain_errno(const struct store *store, const char *problem, int error,
                          struct failure *failure)
{
    bool full = means_no_room(error);
    struct short_text words =
        short_text_of("%s: %s", full ? "is full" : problem, g_strerror(error));
    return sql_reject(store, words.text, failure);
}

/* SQLite keeps no errno for a commit, so it is cleared before each call that may write. */
static bool explain_for(struct store *store, sqlite3 *db, struct failure *failure)
{
    int error = means_no_room(errno) ? errno : EIO;
    int code = sqlite3_errcode(db);
    store->unwritable |= code == SQLITE_FULL || code == SQLITE_IOERR || code == SQLITE_READONLY;
    switch (code) {
    case SQLITE_BUSY:
        return sql_reject(
            store,
            short_text_of("is locked: another process held it for more than %d seconds",
                          LOCK_WAIT_MS / 1000)
                .text,
            failure);
    case SQLITE_FULL:
        return sql_reject(store, "is full: there is no room left on its disk", failure);
    case SQLITE_READONLY:
        return sql_reject(
            store, "is read-only: earmark must be able to write to it and to its folder", failure);
    case SQLITE_NOTADB:
        return sql_reject(store, "is not an earmark database", failure);
    case SQLITE_CORRUPT:
        return sql_reject(store, "is damaged; restore it from a backup", failure);
    case SQLITE_CANTOPEN:
        return explain_errno(store, "can't be opened",
                             sqlite3_system_errno(db) ? sqlite3_system_errno(db) : error, failure);
    case SQLITE_IOERR:
        return explain_errno(store, FAILING_DISK, error, failure);
    default:
        return sql_reject(store, short_text_of("failed: %s", sqlite3_errmsg(db)).text, failure);
    }
}

static bool explain(struct store *store, struct failure *failure)
{
    return explain_for(store, db_of(store), failure);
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

/* -1 if there is no such file. */
static off_t size_of(const char *file, const char *suffix)
{
    g_autofree char *path = g_strconcat(file, suffix, NULL);
    struct stat status;
    return stat(path, &status) == 0 ? status.st_size : -1;
}

/* SQLite takes a file of one byte, or a device, for an empty database, and writes over it. */
static bool only_seems_empty(const char *path)
{
    struct stat status;
    if (stat(path, &status) != 0 || S_ISDIR(status.st_mode))
        return false;
    return !S_ISREG(status.st_mode) || status.st_size == 1;
}

static bool open_named(struct store *store, const char *name, int flags, struct failure *failure)
{
    struct sqlite_connection *connection = store->connection = g_new0(struct sqlite_connection, 1);
    connection->statements = g_hash_table_new_full(NULL, NULL, NULL, finalize);
    errno = 0;
    if (sqlite3_open_v2(name, &connection->db, flags | SQLITE_OPEN_NOMUTEX, NULL) != SQLITE_OK)
        return explain(store, failure);
    sqlite3_busy_handler(connection->db, wait_for_lock, NULL);
    return true;
}

/* Without a write-ahead log beside it, the file is the whole database. */
static bool is_sealed(const char *file)
{
    return access(file, W_OK) != 0 && size_of(file, "-wal") < 0;
}

/* A database has its first page before it has its name, so an empty file has lost what it held. */
static bool check_not_emptied(const struct store *store, const char *file, struct failure *failure)
{
    return size_of(file, "") != 0 ||
           sql_reject(store,
                      "is empty, so it has lost whatever it held; stop all that use it, remove it "
                      "with any -wal and -shm files, and then restore a backup or start a new site",
                      failure);
}

static bool write_first_page(struct store *store, const char *file, struct failure *failure)
{
    sqlite3 *db = NULL;
    errno = 0;
    bool written = (sqlite3_open_v2(file, &db, SQLITE_OPEN_READWRITE, NULL) == SQLITE_OK &&
                    sqlite3_exec(db, "PRAGMA journal_mode = OFF; PRAGMA user_version = 0", NULL,
                                 NULL, NULL) == SQLITE_OK) ||
                   explain_for(store, db, failure);
    sqlite3_close(db);
    return written;
}

/* Of processes that race to do this, the first to link its file wins, and all open that one. */
static bool create_file(struct store *store, const char *file, struct failure *failure)
{
    g_autofree char *partial = g_strconcat(file, ".partial-XXXXXX", NULL);
    int fd = g_mkstemp_full(partial, O_RDWR | O_CLOEXEC, NEW_FILE_MODE);
    if (fd < 0)
        return explain_errno(store, "can't be opened", errno, failure);
    close(fd);
    bool ok = write_first_page(store, partial, failure) &&
              (link(partial, file) == 0 || errno == EEXIST ||
               explain_errno(store, "can't be created", errno, failure));
    unlink(partial);
    return ok;
}

static bool create_if_missing(struct store *store, const char *name, struct failure *failure)
{
    /* This follows a symbolic link even to a file that is not there yet. */
    char file[PATH_MAX];
    sqlite3_vfs *system = sqlite3_vfs_find(NULL);
    if ((system->xFullPathname(system, name, sizeof file, file) & 0xff) != SQLITE_OK)
        return true; /* opening it will say why */
    bool has_log = size_of(file, "-wal") >= 0;
    if (size_of(file, "") >= 0)
        return true;
    if (has_log)
        return sql_reject(
            store,
            "is missing, but its -wal file is there and may hold its last writes; put "
            "it back, or remove the -wal and -shm files to start a new site",
            failure);
    /* A signal would leave the partial file behind. */
    sigset_t before = signals_hold();
    bool ok = create_file(store, file, failure);
    signals_restore(&before);
    return ok;
}

static bool open_file(struct store *store, const char *path, struct failure *failure)
{
    enum sql_opening opening = store->opening;
    if (!path)
        return open_named(store, "", SQLITE_OPEN_READWRITE, failure);
    /* With a folder in front, SQLite can't take the name for ":memory:" or a URI. */
    g_autofree char *file = g_strconcat(g_path_is_absolute(path) ? "" : "./", path, NULL);
    if (only_seems_empty(file))
        return sql_reject(store, "is not an earmark database", failure);
    if ((opening == SQL_CREATE && !create_if_missing(store, file, failure)) ||
        (opening != SQL_BLANK && !check_not_emptied(store, file, failure)))
        return false;
    if (access(file, F_OK) != 0 && errno == ENOENT)
        return failed(failure, FAILURE_UNAVAILABLE, "there is no database %s", store->name);
    if (opening == SQL_ARCHIVE && is_sealed(file)) {
        g_autofree char *escaped = g_uri_escape_string(file, NULL, FALSE);
        g_autofree char *uri = g_strconcat("file:", escaped, "?immutable=1", NULL);
        return open_named(store, uri, SQLITE_OPEN_READONLY | SQLITE_OPEN_URI, failure);
    }
    /* Even a reader would leave read-only side files, which then lock out every writer. */
    return open_named(store, file, SQLITE_OPEN_READWRITE, failure) &&
           (!sqlite3_db_readonly(db_of(store), "main") ||
            sql_reject(store, "is read-only: earmark must be able to write to it, even to read it",
                       failure));
}

static bool has_moved(sqlite3 *db)
{
    int moved = 0;
    sqlite3_file_control(db, "main", SQLITE_FCNTL_HAS_MOVED, &moved);
    return moved;
}

static void close_file(struct store *store, bool inherited)
{
    struct sqlite_connection *connection = store->connection;
    /* A child of fork() holds none of the locks that would make a last checkpoint safe. And one
     * into an emptied file would hide what has happened. */
    const char *file = connection->db ? sqlite3_db_filename(connection->db, "main") : NULL;
    if (inherited || (file && size_of(file, "") == 0))
        sqlite3_db_config(connection->db, SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, 1, NULL);
    g_hash_table_unref(connection->statements);
    sqlite3_close(connection->db);
    g_free(connection);
}

static bool run_script(struct store *store, const char *script, struct failure *failure)
{
    errno = 0;
    return sqlite3_exec(db_of(store), script, NULL, NULL, NULL) == SQLITE_OK ||
           explain(store, failure);
}

/* Takes the place of SQLite's automatic checkpoint, which runs beside writers. Before 3.51.3, one
 * that begins while a writer resets the log counts new pages as copied, and so loses commits:
 * https://sqlite.org/wal.html#walresetbug. So a second connection holds the write lock meanwhile.
 * SQLITE_CHECKPOINT_FULL won't do, since it goes on without the lock if it can't get it. The only
 * other checkpoint is that of the last connection to close, which has the file to itself.
 *
 * The commit stands whatever happens here, and the next one tries again. */
static int checkpoint(void *unused, sqlite3 *db, const char *schema, int pages)
{
    (void)unused;
    if (pages < CHECKPOINT_PAGES)
        return SQLITE_OK;
    sqlite3 *writer = NULL;
    if (!has_moved(db) &&
        sqlite3_open_v2(sqlite3_db_filename(db, schema), &writer, SQLITE_OPEN_READWRITE, NULL) ==
            SQLITE_OK &&
        sqlite3_exec(writer, "BEGIN IMMEDIATE", NULL, NULL, NULL) == SQLITE_OK)
        sqlite3_wal_checkpoint(db, schema);
    sqlite3_close(writer);
    return SQLITE_OK;
}

/* When processes race to switch a new file to WAL, SQLite may give up without waiting. */
static bool configure(struct store *store, struct failure *failure)
{
    int64_t deadline = g_get_monotonic_time() + LOCK_WAIT_MS * G_TIME_SPAN_MILLISECOND;
    const char *settings = "PRAGMA synchronous = FULL; PRAGMA journal_mode = WAL";
    sqlite3_wal_hook(db_of(store), checkpoint, NULL);
    errno = 0;
    while (sqlite3_exec(db_of(store), settings, NULL, NULL, NULL) != SQLITE_OK) {
        if (sqlite3_errcode(db_of(store)) != SQLITE_BUSY || g_get_monotonic_time() > deadline)
            return explain(store, failure);
        sqlite3_sleep(RETRY_MS);
    }
    return true;
}

static sqlite3_stmt *prepare(struct store *store, struct sql_query query)
{
    GHashTable *statements = ((struct sqlite_connection *)store->connection)->statements;
    sqlite3_stmt *statement = g_hash_table_lookup(statements, query.text);
    if (!statement) {
        if (sqlite3_prepare_v3(db_of(store), query.text, -1, SQLITE_PREPARE_PERSISTENT, &statement,
                               NULL) != SQLITE_OK)
            return NULL;
        g_hash_table_insert(statements, (void *)query.text, statement);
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

static bool run(struct store *store, struct sql_query query, sql_row_reader *read, void *context,
                struct failure *failure)
{
    errno = 0;
    sqlite3_stmt *statement = prepare(store, query);
    if (!statement)
        return explain(store, failure);
    int status = sqlite3_step(statement);
    while (
        status == SQLITE_ROW &&
        (!read || read(&(struct sql_row){.driver = &sqlite_driver, .result = statement}, context)))
        status = sqlite3_step(statement);
    if (status == SQLITE_ROW)
        sql_reject_row(store, failure);
    else if (status != SQLITE_DONE)
        explain(store, failure);
    sqlite3_reset(statement);
    return status == SQLITE_DONE;
}

static int64_t column_number(const struct sql_row *row)
{
    return sqlite3_column_int64(row->result, row->column);
}

static const char *column_text(const struct sql_row *row)
{
    return (const char *)sqlite3_column_text(row->result, row->column);
}

static struct sql_value column_blob(const struct sql_row *row)
{
    struct sql_value value = {.blob = sqlite3_column_blob(row->result, row->column)};
    value.size = value.blob ? (size_t)sqlite3_column_bytes(row->result, row->column) : 0;
    return value;
}

static struct sql_value column_value(const struct sql_row *row)
{
    switch (sqlite3_column_type(row->result, row->column)) {
    case SQLITE_INTEGER:
        return SQL_NUMBER(column_number(row));
    case SQLITE_BLOB:
        return column_blob(row);
    default:
        return SQL_TEXT(column_text(row));
    }
}

/* SQLite would go on with the file that it has open, which nobody else can find. Opening the new
 * one instead is not safe while other connections share the old one's side files. */
static bool check_in_place(const struct store *store, struct failure *failure)
{
    const char *file = sqlite3_db_filename(db_of(store), "main");
    if (!*file || store->opening == SQL_BLANK)
        return true;
    if (has_moved(db_of(store)))
        return sql_reject(
            store,
            "was moved, removed or replaced while in use; put it back, or restart this program",
            failure);
    return check_not_emptied(store, file, failure);
}

/* SQLite misses whole pages, but reads zeroes for the lost part of one. A full disk can leave such
 * a page too, and then the log still has it. */
static bool check_whole(struct store *store, struct failure *failure)
{
    const char *file = sqlite3_db_filename(db_of(store), "main");
    int64_t page = 0;
    int64_t sound = 0;
    if (!sql_run(store, SQL_PLAIN("PRAGMA page_size"), sql_read_number, &page, failure))
        return false;
    if (!*file || size_of(file, "") % page == 0)
        return true;
    if (size_of(file, "-wal") > 0 &&
        sql_run(store, SQL_PLAIN("SELECT integrity_check = 'ok' FROM pragma_integrity_check"),
                sql_read_number, &sound, failure) &&
        sound)
        return true;
    /* A checkpoint could fill the page out, and so hide the damage. */
    sqlite3_db_config(db_of(store), SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, 1, NULL);
    return sql_reject(store, CUT_SHORT, failure);
}

static bool begin(struct store *store, bool for_writing, struct failure *failure)
{
    return check_in_place(store, failure) &&
           sql_write(store, for_writing ? SQL_PLAIN("BEGIN IMMEDIATE") : SQL_PLAIN("BEGIN"),
                     failure);
}

/* If only the sync has failed, the change is in the log, where recovery may find it. */
static bool commit(struct store *store, struct failure *failure)
{
    if (sql_write(store, SQL_PLAIN("COMMIT"), failure))
        return true;
    return sqlite3_extended_errcode(db_of(store)) == SQLITE_IOERR_FSYNC &&
           sql_doubt_commit(failure);
}

static void rollback(struct store *store)
{
    /* It fails only where SQLite has rolled back already. */
    (void)sqlite3_exec(db_of(store), "ROLLBACK", NULL, NULL, NULL);
}

/* All who share the file are on this machine. */
static int64_t now(const struct store *store)
{
    (void)store;
    return g_get_real_time();
}

const struct driver sqlite_driver = {
    .open = open_file,
    .close = close_file,
    .configure = configure,
    .check_whole = check_whole,
    .run = run,
    .run_script = run_script,
    .begin = begin,
    .commit = commit,
    .rollback = rollback,
    .now = now,
    .number = column_number,
    .text = column_text,
    .blob = column_blob,
    .value = column_value,
    .census = "SELECT application_id = " APPLICATION_ID ","
              " application_id <> 0 OR EXISTS (SELECT 1 FROM sqlite_schema)"
              " FROM pragma_application_id",
    .version = "PRAGMA user_version",
    .stamp = "PRAGMA application_id = " APPLICATION_ID "; PRAGMA user_version = ",
    .foreign = "is not an earmark database",
    .indexes = "SELECT name FROM sqlite_schema WHERE type = 'index'",
    .self_check = "SELECT NULL, NULL, 'SQLite finds the file damaged: ' || integrity_check"
                  " FROM pragma_integrity_check WHERE integrity_check <> 'ok'",
};
