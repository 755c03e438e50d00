#include "store/postgres/pipeline.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <poll.h>
#include <string.h>
#include <unistd.h>

#include "store/driver.h"
#include "store/postgres/dialect.h"

enum {
    GRACE_MS = 5000, /* of silence, beyond the wait for the lock */
    MOST_UNANSWERED = 1000,
    /* The server times out a client that hangs with the lock only if a sync was the last thing
     * sent. libpq sends by itself once it has 8 kB, so a sync must come sooner. */
    MOST_UNSYNCED_BYTES = 7000,
    FRAMING_BYTES = 64, /* at most, for a statement; a value takes 8 */
    MOST_PREPARED = 1000,
    NUMBER_BYTES = 24,
};

struct pipeline {
    PGconn *conn;
    GHashTable *prepared;  /* names, by the address of the text and the types of the values */
    int statements, syncs; /* not yet answered */
    size_t unsynced_bytes;
    int patience_ms; /* for silence; -1 for no limit */
};

/* libpq gives a line for each host that it tried, and indents its hints. */
static char *join_lines(const char *message)
{
    static const char lead[] = "connection to server ";
    g_auto(GStrv) lines = g_strsplit(message, "\n", -1);
    GString *joined = g_string_new(NULL);
    for (char **next = lines; *next; next++) {
        const char *line = *next + (g_str_has_prefix(*next, lead) ? strlen(lead) : 0);
        if (*line && !g_ascii_isspace(*line) && !strstr(joined->str, line))
            g_string_append_printf(joined, "%s%s", joined->len ? "; " : "", line);
    }
    return g_string_free(joined, FALSE);
}

static bool describe(struct problem *problem, const char *what, const char *message)
{
    g_autofree char *line = join_lines(message);
    g_autofree char *shown = text_printable(line);
    *problem = (struct problem){.words = short_text_of("%s: %s", what, shown)};
    return false;
}

static bool lost(const char *message, struct problem *problem)
{
    describe(problem, "has gone away", message);
    problem->hung_up = true;
    return false;
}

static bool explain(const struct pipeline *pipeline, const PGresult *result,
                    struct problem *problem)
{
    static const struct {
        const char *state, *words;
        bool unwritable;
    } meanings[] = {
        {"55P03", "is locked: another process held it for too long", false},
        {"53100", "is full", true},
        {"58", "can't be read or written; its disk may be full or failing", true},
        {"25006", "is read-only", true},
        {"42501", "does not allow this user enough", false},
        {"3F000", "lacks the schema that the search_path names", false},
        {"XX", "is damaged; restore it from a backup", false},
    };
    const char *state = pq.resultErrorField(result, PG_DIAG_SQLSTATE);
    const char *message = pq.resultErrorField(result, PG_DIAG_MESSAGE_PRIMARY);
    if (!state || !message)
        return lost(pq.errorMessage(pipeline->conn), problem);
    if (g_strcmp0(pq.resultErrorField(result, PG_DIAG_SEVERITY_NONLOCALIZED), "ERROR") != 0)
        return lost(message, problem);
    for (size_t i = 0; i < G_N_ELEMENTS(meanings); i++)
        if (g_str_has_prefix(state, meanings[i].state)) {
            describe(problem, meanings[i].words, message);
            problem->unwritable = meanings[i].unwritable;
            return false;
        }
    return describe(problem, "failed", message);
}

static bool await_result(struct pipeline *pipeline, struct problem *problem)
{
    PGconn *conn = pipeline->conn;
    while (pq.isBusy(conn)) {
        int unsent = pq.flush(conn);
        if (unsent < 0)
            return lost(pq.errorMessage(conn), problem);
        if (!pq.isBusy(conn)) /* flushing reads too */
            break;
        struct pollfd socket = {.fd = pq.socket(conn),
                                .events = unsent ? POLLIN | POLLOUT : POLLIN};
        int ready = poll(&socket, 1, pipeline->patience_ms);
        if (ready == 0)
            return describe(
                problem, "does not answer",
                short_text_of("it was silent for %d seconds", pipeline->patience_ms / 1000).text);
        if (ready < 0 && errno != EINTR)
            return describe(problem, "can't be waited for", g_strerror(errno));
        if (!pq.consumeInput(conn))
            return lost(pq.errorMessage(conn), problem);
    }
    return pq.status(conn) == CONNECTION_OK || lost(pq.errorMessage(conn), problem);
}

static bool send_sync(struct pipeline *pipeline, struct problem *problem)
{
    pipeline->unsynced_bytes = 0;
    pipeline->syncs++;
    return pq.pipelineSync(pipeline->conn) || lost(pq.errorMessage(pipeline->conn), problem);
}

/* Takes over the result, and keeps it in `*rows` if it has rows of the last statement. */
static bool take_result(struct pipeline *pipeline, PGresult *result, PGresult **rows,
                        struct problem *problem)
{
    ExecStatusType status = pq.resultStatus(result);
    bool has_rows = status == PGRES_TUPLES_OK || status == PGRES_SINGLE_TUPLE;
    bool ok = has_rows || status == PGRES_COMMAND_OK || status == PGRES_PIPELINE_SYNC ||
              explain(pipeline, result, problem);
    if (has_rows && pipeline->statements == 1)
        *rows = result;
    else
        pq.clear(result);
    pipeline->statements -= status == PGRES_TUPLES_OK || status == PGRES_COMMAND_OK;
    pipeline->syncs -= status == PGRES_PIPELINE_SYNC;
    return ok;
}

bool pipeline_fetch(struct pipeline *pipeline, PGresult **rows, struct problem *problem)
{
    *rows = NULL;
    if (pipeline->unsynced_bytes > 0 && !send_sync(pipeline, problem))
        return false;
    while (pipeline->syncs > 0 && !*rows) {
        if (!await_result(pipeline, problem))
            return false;
        /* A NULL comes between one statement's results and the next's. */
        PGresult *result = pq.getResult(pipeline->conn);
        if (result && !take_result(pipeline, result, rows, problem))
            return false;
    }
    return true;
}

bool pipeline_settle(struct pipeline *pipeline, struct problem *problem)
{
    PGresult *rows = NULL;
    while (pipeline->statements > 0 || pipeline->syncs > 0) {
        if (!pipeline_fetch(pipeline, &rows, problem))
            return false;
        pq.clear(rows);
    }
    return true;
}

/* Follows each call that hands libpq a statement, of about so many bytes. */
static bool dispatch(struct pipeline *pipeline, bool queued, size_t bytes, struct problem *problem)
{
    if (!queued)
        return lost(pq.errorMessage(pipeline->conn), problem);
    pipeline->statements++;
    pipeline->unsynced_bytes += FRAMING_BYTES + bytes;
    return pipeline->unsynced_bytes < MOST_UNSYNCED_BYTES || send_sync(pipeline, problem);
}

static Oid type_of(const struct sql_value *value)
{
    if (value->is_number)
        return TYPE_BIGINT;
    return value->blob ? TYPE_BYTEA : TYPE_TEXT;
}

static const char *prepare(struct pipeline *pipeline, struct sql_query query,
                           struct problem *problem)
{
    g_autofree Oid *types = g_new(Oid, query.count);
    g_autoptr(GString) key = g_string_new(NULL);
    g_string_printf(key, "%p ", (const void *)query.text);
    for (size_t i = 0; i < query.count; i++) {
        types[i] = type_of(&query.values[i]);
        g_string_append_c(key, (char)(types[i] + (query.values[i].text ? 'a' : 'A')));
    }
    char *name = g_hash_table_lookup(pipeline->prepared, key->str);
    if (name)
        return name;
    name = g_strdup_printf("s%u", g_hash_table_size(pipeline->prepared));
    g_hash_table_insert(pipeline->prepared, g_strdup(key->str), name);
    g_autofree char *text = dialect_statement(query);
    bool queued = pq.sendPrepare(pipeline->conn, name, text, (int)query.count, types);
    return dispatch(pipeline, queued, strlen(text) + 8 * query.count, problem) ? name : NULL;
}

static bool execute(struct pipeline *pipeline, const char *name, struct sql_query query,
                    struct problem *problem)
{
    size_t bytes = 0;
    g_autofree char *digits = g_malloc_n(query.count, NUMBER_BYTES);
    g_autofree const char **values = g_new(const char *, query.count);
    g_autofree int *sizes = g_new(int, query.count);
    g_autofree int *is_binary = g_new(int, query.count);
    for (size_t i = 0; i < query.count; i++) {
        const struct sql_value *value = &query.values[i];
        values[i] = value->blob ? (const char *)value->blob : value->text;
        sizes[i] = (int)value->size;
        is_binary[i] = value->blob != NULL;
        if (value->is_number) {
            values[i] = digits + i * NUMBER_BYTES;
            g_snprintf(digits + i * NUMBER_BYTES, NUMBER_BYTES, "%" PRId64, value->number);
        }
        bytes += 8 + (values[i] && !value->blob ? strlen(values[i]) : value->size);
    }
    bool queued =
        pq.sendQueryPrepared(pipeline->conn, name, (int)query.count, values, sizes, is_binary, 0) &&
        (!query.streamed || pq.setSingleRowMode(pipeline->conn));
    return dispatch(pipeline, queued, bytes, problem);
}

bool pipeline_send(struct pipeline *pipeline, struct sql_query query, struct problem *problem)
{
    const char *name = prepare(pipeline, query, problem);
    bool must_be_first = query.streamed || pipeline->statements >= MOST_UNANSWERED;
    return name && (!must_be_first || pipeline_settle(pipeline, problem)) &&
           execute(pipeline, name, query, problem);
}

bool pipeline_run_script(struct pipeline *pipeline, const char *script, struct problem *problem)
{
    g_autofree char *text = dialect_script(script);
    int patience_ms = pipeline->patience_ms;
    pipeline->patience_ms = -1;
    bool queued = pq.sendQueryParams(pipeline->conn, text, 0, NULL, NULL, NULL, NULL, 0);
    bool ok =
        dispatch(pipeline, queued, strlen(text), problem) && pipeline_settle(pipeline, problem);
    pipeline->patience_ms = patience_ms;
    return ok;
}

/* A setting that the URL or the database's admin has made stands, but a commit always waits for the
 * disk. The time limits free the lock when its holder hangs, or its machine is lost. A plan that
 * scans a table while it is small would be kept as it grows, so none scans where an index serves.
 */
static bool configure(struct pipeline *pipeline, struct problem *problem)
{
    struct sql_query settings =
        SQL("SELECT set_config(name, wanted, false) FROM pg_settings JOIN (VALUES"
            " ('lock_timeout', CAST(?1 AS TEXT)), ('idle_in_transaction_session_timeout', '60s'),"
            " ('tcp_keepalives_idle', '5'), ('tcp_keepalives_interval', '2'),"
            " ('tcp_keepalives_count', '3'), ('tcp_user_timeout', '15s'), ('jit', 'off'),"
            " ('enable_seqscan', 'off'), ('synchronous_commit', 'on')) AS ours (name, wanted) "
            "USING (name)"
            " WHERE source = 'default' OR (name = 'synchronous_commit' AND setting = 'off')",
            SQL_NUMBER(LOCK_WAIT_MS));
    struct sql_query lock_wait =
        SQL_PLAIN("SELECT CAST(1000 * extract(epoch FROM"
                  " CAST(current_setting('lock_timeout') AS interval)) AS INTEGER)");
    PGresult *rows = NULL;
    if (!pipeline_send(pipeline, settings, problem) ||
        !pipeline_send(pipeline, lock_wait, problem) || !pipeline_fetch(pipeline, &rows, problem))
        return false;
    int64_t wait_ms = g_ascii_strtoll(pq.getvalue(rows, 0, 0), NULL, 10);
    pq.clear(rows);
    if (wait_ms > 0)
        pipeline->patience_ms = (int)MIN(wait_ms + GRACE_MS, INT_MAX);
    return pipeline_settle(pipeline, problem);
}

static bool check_connection(PGconn *conn, struct problem *problem)
{
    if (pq.status(conn) != CONNECTION_OK || pq.setnonblocking(conn, 1) != 0 ||
        !pq.enterPipelineMode(conn))
        return describe(problem, "can't be opened", pq.errorMessage(conn));
    const char *encoding = pq.parameterStatus(conn, "server_encoding");
    return g_strcmp0(encoding, "UTF8") == 0 || g_strcmp0(encoding, "SQL_ASCII") == 0 ||
           describe(problem, "can't hold every name", "create it with the encoding UTF8");
}

static void ignore_notice(void *unused, const char *message)
{
    (void)unused;
    (void)message;
}

struct pipeline *pipeline_open(const char *url, struct problem *problem)
{
    /* The URL overrides those before it, and NULL leaves one to its variable. A standby's answers
     * may be stale, so none is used unasked. */
    const char *const names[] = {"connect_timeout",
                                 "target_session_attrs",
                                 "keepalives_idle",
                                 "keepalives_interval",
                                 "keepalives_count",
                                 "fallback_application_name",
                                 "dbname",
                                 "client_encoding",
                                 NULL};
    const char *const values[] = {g_getenv("PGCONNECT_TIMEOUT") ? NULL : "5",
                                  g_getenv("PGTARGETSESSIONATTRS") ? NULL : "read-write",
                                  "5",
                                  "2",
                                  "3",
                                  "earmark",
                                  url,
                                  "UTF8",
                                  NULL};
    struct pipeline *pipeline = g_new0(struct pipeline, 1);
    pipeline->conn = pq.connectdbParams(names, values, 1);
    pipeline->prepared = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free);
    pipeline->patience_ms = LOCK_WAIT_MS + GRACE_MS;
    pq.setNoticeProcessor(pipeline->conn, ignore_notice, NULL);
    if (check_connection(pipeline->conn, problem) && configure(pipeline, problem))
        return pipeline;
    pipeline_close(pipeline, false);
    return NULL;
}

bool pipeline_is_worn(const struct pipeline *pipeline)
{
    return g_hash_table_size(pipeline->prepared) > MOST_PREPARED;
}

void pipeline_close(struct pipeline *pipeline, bool inherited)
{
    if (!pipeline)
        return;
    /* libpq says goodbye as it closes, which would end the parent's session. */
    if (inherited) {
        int nowhere = open("/dev/null", O_RDWR | O_CLOEXEC);
        dup2(nowhere, pq.socket(pipeline->conn));
        close(nowhere);
    }
    pq.finish(pipeline->conn);
    g_hash_table_unref(pipeline->prepared);
    g_free(pipeline);
}
