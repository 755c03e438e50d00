#include "store/schema.h"

#include <inttypes.h>

#include "base/text.h"
#include "store/sql.h"

enum {
    APPLICATION_ID = 0x45726d6b /* "Ermk" */
};

/* A released step is never edited: add another, and a sample to tests/samples. */
static const char *const steps[] = {
    "CREATE TABLE site ("
    "  clock INTEGER NOT NULL, test_clock INTEGER NOT NULL,"
    "  last_seq INTEGER NOT NULL, last_serial INTEGER NOT NULL);"
    "INSERT INTO site VALUES (0, 0, 0, 0);"

    "CREATE TABLE pool ("
    "  name TEXT NOT NULL, added_at INTEGER NOT NULL, removed_at INTEGER,"
    "  nodes INTEGER NOT NULL, cores INTEGER NOT NULL, mebibytes INTEGER NOT NULL,"
    "  gpus INTEGER NOT NULL, headroom INTEGER NOT NULL, advisory INTEGER NOT NULL,"
    "  until_released INTEGER NOT NULL);"
    "CREATE UNIQUE INDEX pool_current ON pool (name) WHERE removed_at IS NULL;"

    "CREATE TABLE member ("
    "  project TEXT NOT NULL, user_name TEXT NOT NULL,"
    "  PRIMARY KEY (project, user_name)) WITHOUT ROWID;"

    "CREATE TABLE promise ("
    "  serial INTEGER PRIMARY KEY, pool TEXT NOT NULL, project TEXT NOT NULL, name TEXT NOT NULL,"
    "  kind INTEGER NOT NULL, start_at INTEGER NOT NULL, end_at INTEGER NOT NULL,"
    "  nodes INTEGER NOT NULL, outstays INTEGER NOT NULL, outcome INTEGER NOT NULL, owner TEXT);"
    "CREATE INDEX promise_open ON promise ("
    "  pool, serial, project, name, kind, start_at, end_at, nodes, outstays, outcome)"
    "  WHERE outcome = 0;"
    "CREATE INDEX promise_id ON promise (project, name);"

    "CREATE TABLE log ("
    "  seq INTEGER PRIMARY KEY, at INTEGER NOT NULL, action TEXT NOT NULL, user_name TEXT,"
    "  via TEXT, forced INTEGER NOT NULL, detail TEXT,"
    "  was_start_at INTEGER NOT NULL, was_end_at INTEGER NOT NULL, was_nodes INTEGER NOT NULL,"
    "  serial INTEGER NOT NULL, pool TEXT, project TEXT, name TEXT, kind INTEGER NOT NULL,"
    "  start_at INTEGER NOT NULL, end_at INTEGER NOT NULL, nodes INTEGER NOT NULL,"
    "  outstays INTEGER NOT NULL, outcome INTEGER NOT NULL);"

    "CREATE TABLE request_key ("
    "  user_name TEXT NOT NULL, request_key TEXT NOT NULL, at INTEGER NOT NULL,"
    "  digest TEXT NOT NULL, reply TEXT NOT NULL, PRIMARY KEY (user_name, request_key));",

    "ALTER TABLE pool ADD COLUMN hosts TEXT;"
    "ALTER TABLE pool ADD COLUMN present BLOB;"
    "ALTER TABLE pool ADD COLUMN after_serial INTEGER NOT NULL DEFAULT 0;"
    "CREATE TABLE detail ("
    "  serial INTEGER PRIMARY KEY, flags INTEGER NOT NULL, slot_cores INTEGER NOT NULL,"
    "  slot_mebibytes INTEGER NOT NULL, slot_gpus INTEGER NOT NULL, wall_start INTEGER NOT NULL,"
    "  length INTEGER NOT NULL, expanded_until INTEGER NOT NULL, written_at INTEGER NOT NULL,"
    "  holder TEXT, reservation TEXT, guest TEXT, users TEXT, user_groups TEXT, accounts TEXT,"
    "  rule TEXT, zone TEXT, on_nodes BLOB, within_nodes BLOB, shares BLOB, spans BLOB,"
    "  skipped BLOB, placement BLOB, core_ids BLOB);",

    "ALTER TABLE detail ADD COLUMN stages BLOB;"
    "ALTER TABLE detail ADD COLUMN windows BLOB;"
    "ALTER TABLE detail ADD COLUMN plan BLOB;",
};

const struct migrations earmark_migrations = {steps, G_N_ELEMENTS(steps)};

static bool read_number(struct sql_row *row, void *number)
{
    *(int64_t *)number = sql_take_number(row);
    return true;
}

static bool read_known_version(struct store *store, int64_t latest, int64_t *version,
                               struct failure *failure)
{
    if (!sql_run(store, SQL_PLAIN("PRAGMA user_version"), read_number, version, failure))
        return false;
    return *version <= latest ||
           sql_reject(store,
                      phrase_of("is from a newer version of earmark: its format is %" PRId64
                                ", and this version reads up to %" PRId64,
                                *version, latest)
                          .text,
                      failure);
}

bool schema_still_current(struct store *store, struct failure *failure)
{
    int64_t version = 0;
    return read_known_version(store, earmark_migrations.latest, &version, failure);
}

/* Call it in a transaction, lest another process make the schema between the questions. */
static bool identify(struct store *store, int64_t latest, int64_t *version, struct failure *failure)
{
    int64_t application = 0;
    int64_t objects = 0;
    if (!sql_run(store, SQL_PLAIN("PRAGMA application_id"), read_number, &application, failure) ||
        !sql_run(store, SQL_PLAIN("SELECT count(*) FROM sqlite_schema"), read_number, &objects,
                 failure))
        return false;
    *version = 0;
    if (application == 0 && objects == 0)
        return true;
    if (application == APPLICATION_ID && !read_known_version(store, latest, version, failure))
        return false;
    return *version > 0 || sql_reject(store, "is not an earmark database", failure);
}

static bool migrate(struct store *store, const struct migrations *migrations, bool *created,
                    struct failure *failure)
{
    int64_t found = 0;
    if (!store_begin(store, true, failure) || !identify(store, migrations->latest, &found, failure))
        return false;
    for (int64_t version = found; version < migrations->latest; version++)
        if (!sql_run_script(store, migrations->steps[version], failure))
            return false;
    struct phrase stamp = phrase_of("PRAGMA application_id = %d; PRAGMA user_version = %" PRId64,
                                    APPLICATION_ID, migrations->latest);
    if (!sql_run_script(store, stamp.text, failure) || !store_commit(store, failure))
        return false;
    if (found == 0)
        *created = true;
    return true;
}

struct store *schema_open(const char *path, const struct migrations *migrations, bool *created,
                          struct failure *failure)
{
    struct store *store = sql_connect(path, failure);
    int64_t version = 0;
    if (store && store_begin(store, false, failure) &&
        identify(store, migrations->latest, &version, failure) && store_commit(store, failure) &&
        sql_configure(store, failure) &&
        (version == migrations->latest || migrate(store, migrations, created, failure)))
        return store;
    store_close(store);
    return NULL;
}

struct store *store_open(const char *path, bool *created, struct failure *failure)
{
    return schema_open(path, &earmark_migrations, created, failure);
}
