#include "store/schema.h"

#include <inttypes.h>

#include "base/text.h"
#include "store/driver.h"

struct migrations schema_up_to(int64_t version)
{
    struct migrations migrations = earmark_migrations;
    migrations.latest = version;
    return migrations;
}

static bool read_known_version(struct store *store, const struct migrations *migrations,
                               int64_t *version, struct failure *failure)
{
    if (!sql_run(store, SQL_PLAIN(store->driver->version), sql_read_number, version, failure))
        return false;
    if (*version > 0 && *version < migrations->oldest)
        return sql_reject(store,
                          short_text_of("is from a build of earmark that was never released: its "
                                        "format is %" PRId64 "; open it once with earmark 0.1.0",
                                        *version)
                              .text,
                          failure);
    return *version <= migrations->latest ||
           sql_reject(store,
                      short_text_of("is from a newer version of earmark: its format is %" PRId64
                                    ", and this version reads up to %" PRId64,
                                    *version, migrations->latest)
                          .text,
                      failure);
}

bool schema_still_current(struct store *store, struct failure *failure)
{
    int64_t version = 0;
    return read_known_version(store, &earmark_migrations, &version, failure);
}

struct schema_state {
    bool marked, occupied;
};

static bool read_census(struct sql_row *row, void *context)
{
    struct schema_state *census = context;
    census->marked = sql_take_number(row);
    census->occupied = sql_take_number(row);
    return true;
}

bool schema_identify(struct store *store, const struct migrations *migrations, int64_t *version,
                     struct failure *failure)
{
    struct schema_state census = {0};
    *version = 0;
    if (!sql_run(store, SQL_PLAIN(store->driver->census), read_census, &census, failure) ||
        (census.marked && !read_known_version(store, migrations, version, failure)))
        return false;
    if (census.marked && store->driver->check_whole && !store->driver->check_whole(store, failure))
        return false;
    return !census.occupied || *version > 0 || sql_reject(store, store->driver->foreign, failure);
}

bool schema_require_site(const struct store *store, int64_t version, struct failure *failure)
{
    return version > 0 || sql_reject(store, "is empty: it holds no site", failure);
}

bool schema_migrate(struct store *store, const struct migrations *migrations, bool *created,
                    struct failure *failure)
{
    int64_t found = 0;
    if (!store_begin(store, true, failure) || !schema_identify(store, migrations, &found, failure))
        return false;
    for (int64_t version = MAX(found + 1, migrations->oldest); version <= migrations->latest;
         version++)
        if (!sql_run_script(store, migrations->steps[version - migrations->oldest], failure))
            return false;
    struct short_text stamp = short_text_of("%s%" PRId64, store->driver->stamp, migrations->latest);
    if (!sql_run_script(store, stamp.text, failure) || !store_commit(store, failure))
        return false;
    if (found == 0)
        *created = true;
    return true;
}

static bool prepare(struct store *store, const struct migrations *migrations, bool *created,
                    struct failure *failure)
{
    int64_t version = 0;
    return store_begin(store, false, failure) &&
           schema_identify(store, migrations, &version, failure) &&
           (created || schema_require_site(store, version, failure)) &&
           store_commit(store, failure) && sql_configure(store, failure) &&
           (version == migrations->latest ||
            schema_migrate(store, migrations, created ? created : &(bool){false}, failure));
}

struct store *schema_open(const char *location, const struct migrations *migrations, bool *created,
                          struct failure *failure)
{
    struct store *store = sql_connect(location, created ? SQL_CREATE : SQL_EXISTING, failure);
    if (store && prepare(store, migrations, created, failure))
        return store;
    store_close(store);
    return NULL;
}

struct store *store_open(const char *location, bool *created, struct failure *failure)
{
    return schema_open(location, &earmark_migrations, created, failure);
}

struct store *store_open_existing(const char *location, struct failure *failure)
{
    return schema_open(location, &earmark_migrations, NULL, failure);
}
