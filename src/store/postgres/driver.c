/* The driver for PostgreSQL: one schema, shared by any number of machines. Every failure drops the
 * connection, and the next transaction makes another. */
#include "store/driver.h"
#include "store/postgres/pipeline.h"

/* The write lock. Unlike a row's, it can be taken before there are tables, and it is given in turn.
 * Its number spells "Ermk". */
#define TAKE_LOCK "SELECT pg_advisory_xact_lock(1165127019)"

enum {
    /* After a failure that took this long, the next attempt is put off for as long again, so that
     * the requests that queued up meanwhile are answered at once. */
    SLOW_FAILURE_US = G_USEC_PER_SEC
};

struct postgres_connection {
    char *url;
    struct pipeline *pipeline; /* NULL after a failure */
    struct problem problem;    /* the latest */
    int64_t next_attempt;      /* on the monotonic clock */
    int64_t clock_offset;      /* the server's time less the monotonic clock, as last seen */
    bool writing;
};

struct postgres_cursor {
    PGresult *rows;
    int index;
    GPtrArray *blobs; /* those taken from this row */
};

static bool give_up(struct store *store, struct failure *failure)
{
    struct postgres_connection *connection = store->connection;
    pipeline_close(g_steal_pointer(&connection->pipeline), false);
    store->unwritable |= connection->problem.unwritable;
    return sql_reject(store, connection->problem.words.text, failure);
}

static bool dial(struct postgres_connection *connection)
{
    int64_t start = g_get_monotonic_time();
    pipeline_close(g_steal_pointer(&connection->pipeline), false);
    if (start < connection->next_attempt)
        return false;
    connection->pipeline = pipeline_open(connection->url, &connection->problem);
    int64_t end = g_get_monotonic_time();
    if (!connection->pipeline && end - start >= SLOW_FAILURE_US)
        connection->next_attempt = end + SLOW_FAILURE_US;
    return connection->pipeline != NULL;
}

static bool open_url(struct store *store, const char *url, struct failure *failure)
{
    struct postgres_connection *connection = store->connection =
        g_new0(struct postgres_connection, 1);
    connection->url = g_strdup(url);
    return dial(connection) || give_up(store, failure);
}

static void close_connection(struct store *store, bool inherited)
{
    struct postgres_connection *connection = store->connection;
    pipeline_close(connection->pipeline, inherited);
    g_free(connection->url);
    g_free(connection);
}

static bool post(struct postgres_connection *connection, struct sql_query query)
{
    return connection->pipeline && pipeline_send(connection->pipeline, query, &connection->problem);
}

static bool settle(struct postgres_connection *connection)
{
    return connection->pipeline && pipeline_settle(connection->pipeline, &connection->problem);
}

static void free_blob(void *blob)
{
    pq.freemem(blob);
}

static bool read_rows(PGresult *rows, sql_row_reader *read, void *context)
{
    g_autoptr(GPtrArray) blobs = g_ptr_array_new_with_free_func(free_blob);
    for (struct postgres_cursor cursor = {rows, 0, blobs}; cursor.index < pq.ntuples(rows);
         cursor.index++) {
        g_ptr_array_set_size(blobs, 0);
        if (!read(&(struct sql_row){.driver = &postgres_driver, .result = &cursor}, context))
            return false;
    }
    return true;
}

static bool run(struct store *store, struct sql_query query, sql_row_reader *read, void *context,
                struct failure *failure)
{
    struct postgres_connection *connection = store->connection;
    if (!post(connection, query))
        return give_up(store, failure);
    for (bool more = read != NULL; more;) {
        PGresult *rows = NULL;
        /* Settling first leaves the reader free to run statements of its own. */
        bool fetched = pipeline_fetch(connection->pipeline, &rows, &connection->problem) &&
                       (query.streamed || settle(connection));
        bool sound = !fetched || !rows || read_rows(rows, read, context);
        more = rows && query.streamed;
        pq.clear(rows);
        if (!fetched)
            return give_up(store, failure);
        if (!sound)
            return sql_reject_row(store, failure);
    }
    return true;
}

static bool run_script(struct store *store, const char *script, struct failure *failure)
{
    struct postgres_connection *connection = store->connection;
    return (settle(connection) &&
            pipeline_run_script(connection->pipeline, script, &connection->problem)) ||
           give_up(store, failure);
}

/* It goes out with the statements that begin a transaction, and so costs no round trip. */
static bool read_clock(struct postgres_connection *connection)
{
    PGresult *rows = NULL;
    if (!post(connection, SQL_PLAIN("SELECT CAST(1000000 * extract(epoch FROM clock_timestamp())"
                                    " AS INTEGER)")) ||
        !pipeline_fetch(connection->pipeline, &rows, &connection->problem))
        return false;
    connection->clock_offset =
        g_ascii_strtoll(pq.getvalue(rows, 0, 0), NULL, 10) - g_get_monotonic_time();
    pq.clear(rows);
    return settle(connection);
}

static int64_t now(const struct store *store)
{
    const struct postgres_connection *connection = store->connection;
    return g_get_monotonic_time() + connection->clock_offset;
}

/* A writer must see what was committed while it waited, and nothing changes once it has the lock.
 */
static bool try_begin(struct postgres_connection *connection)
{
    if (!connection->writing)
        return post(connection, SQL_PLAIN("BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY")) &&
               read_clock(connection);
    return post(connection, SQL_PLAIN("BEGIN ISOLATION LEVEL READ COMMITTED READ WRITE")) &&
           post(connection, SQL_PLAIN(TAKE_LOCK)) && read_clock(connection);
}

static bool begin(struct store *store, bool for_writing, struct failure *failure)
{
    struct postgres_connection *connection = store->connection;
    connection->writing = for_writing;
    if (connection->pipeline && !pipeline_is_worn(connection->pipeline)) {
        if (try_begin(connection))
            return true;
        if (!connection->problem.hung_up)
            return give_up(store, failure);
    }
    store->reconnected = true;
    return (dial(connection) && try_begin(connection)) || give_up(store, failure);
}

/* Settling first tells writes that surely failed from those whose fate is unknown. */
static bool commit(struct store *store, struct failure *failure)
{
    struct postgres_connection *connection = store->connection;
    if (!settle(connection))
        return give_up(store, failure);
    if (post(connection, SQL_PLAIN("COMMIT")) && settle(connection))
        return true;
    give_up(store, failure);
    return connection->writing && sql_doubt_commit(failure);
}

static void rollback(struct store *store)
{
    struct postgres_connection *connection = store->connection;
    if (!post(connection, SQL_PLAIN("ROLLBACK")) || !settle(connection))
        pipeline_close(g_steal_pointer(&connection->pipeline), false);
}

static const char *column_text(const struct sql_row *row)
{
    const struct postgres_cursor *cursor = row->result;
    return pq.getisnull(cursor->rows, cursor->index, row->column)
               ? NULL
               : pq.getvalue(cursor->rows, cursor->index, row->column);
}

/* A condition's truth is spelled t or f. */
static int64_t column_number(const struct sql_row *row)
{
    const char *text = column_text(row);
    if (!text)
        return 0;
    return *text == 't' ? 1 : g_ascii_strtoll(text, NULL, 10);
}

static struct sql_value column_blob(const struct sql_row *row)
{
    const char *text = column_text(row);
    size_t size = 0;
    uint8_t *blob = text ? pq.unescapeBytea((const unsigned char *)text, &size) : NULL;
    if (blob)
        g_ptr_array_add(((struct postgres_cursor *)row->result)->blobs, blob);
    return (struct sql_value){.blob = size > 0 ? blob : NULL, .size = size};
}

static struct sql_value column_value(const struct sql_row *row)
{
    const char *text = column_text(row);
    Oid type = pq.ftype(((struct postgres_cursor *)row->result)->rows, row->column);
    if (!text || type == TYPE_TEXT)
        return SQL_TEXT(text);
    return type == TYPE_BYTEA ? column_blob(row) : SQL_NUMBER(column_number(row));
}

const struct driver postgres_driver = {
    .open = open_url,
    .close = close_connection,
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
    .census = "SELECT bool_or(relname = 'earmark_format'), count(*) FROM pg_class"
              " WHERE relkind IN ('r', 'p')"
              " AND relnamespace = (SELECT oid FROM pg_namespace WHERE nspname = current_schema())",
    .version = "SELECT version FROM earmark_format",
    .stamp = "CREATE TABLE IF NOT EXISTS earmark_format AS SELECT 0 AS version;"
             "UPDATE earmark_format SET version = ",
    .foreign = "is not an earmark database: it has other tables, and earmark needs a database or a "
               "schema of its own",
    .indexes = "SELECT relname FROM pg_index JOIN pg_class ON pg_class.oid = indexrelid"
               " WHERE indisvalid AND pg_table_is_visible(indexrelid)",
};
