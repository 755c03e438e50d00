/* Handing each call to the driver of the store's kind of database. */
#include <unistd.h>

#include "base/text.h"
#include "store/driver.h"

bool sql_reject(const struct store *store, const char *problem, struct failure *failure)
{
    return failed(failure, FAILURE_UNAVAILABLE, "database %s %s", store->name, problem);
}

bool sql_reject_row(const struct store *store, struct failure *failure)
{
    return sql_reject(store, "is damaged: it holds a row that earmark can't have written", failure);
}

bool sql_doubt_commit(struct failure *failure)
{
    return failed_in(failure, "the change may or may not have been stored; look, or send it again "
                              "with the same key");
}

static struct store *open_with(const struct driver *driver, const char *location,
                               enum sql_opening opening, struct failure *failure)
{
    g_autofree char *name = text_without_password(location ? location : "in the temporary folder");
    struct store *store = g_new0(struct store, 1);
    store->driver = driver;
    store->name = text_printable(name);
    store->opening = opening;
    store->opener = getpid();
    if (driver->open(store, location, failure))
        return store;
    store_close(store);
    return NULL;
}

struct store *sql_connect(const char *location, enum sql_opening opening, struct failure *failure)
{
    if (!store_check_location(location, failure))
        return NULL;
    return open_with(store_is_url(location) ? &postgres_driver : &sqlite_driver, location, opening,
                     failure);
}

struct store *sql_connect_scratch(struct failure *failure)
{
    return open_with(&sqlite_driver, NULL, SQL_CREATE, failure);
}

void store_close(struct store *store)
{
    if (!store)
        return;
    if (store->connection)
        store->driver->close(store, store->opener != getpid());
    g_free(store->name);
    g_free(store);
}

bool sql_configure(struct store *store, struct failure *failure)
{
    return !store->driver->configure || store->driver->configure(store, failure);
}

bool sql_take_reconnected(struct store *store)
{
    bool reconnected = store->reconnected;
    store->reconnected = false;
    return reconnected;
}

bool sql_run(struct store *store, struct sql_query query, sql_row_reader *read, void *context,
             struct failure *failure)
{
    return store->driver->run(store, query, read, context, failure);
}

bool sql_run_script(struct store *store, const char *script, struct failure *failure)
{
    return store->driver->run_script(store, script, failure);
}

bool store_begin(struct store *store, bool for_writing, struct failure *failure)
{
    return store->driver->begin(store, for_writing, failure);
}

bool store_commit(struct store *store, struct failure *failure)
{
    return store->driver->commit(store, failure);
}

void store_rollback(struct store *store)
{
    store->driver->rollback(store);
}

bool store_take_unwritable(struct store *store)
{
    bool unwritable = store->unwritable;
    store->unwritable = false;
    return unwritable;
}

int64_t store_now(const struct store *store)
{
    int64_t seconds = store->driver->now(store) / G_USEC_PER_SEC;
    return CLAMP(seconds, 0, MAX_TIME);
}

int64_t sql_take_number(struct sql_row *row)
{
    int64_t number = row->driver->number(row);
    row->column++;
    return number;
}

const char *sql_take_text(struct sql_row *row)
{
    const char *text = row->driver->text(row);
    row->column++;
    return text;
}

struct sql_value sql_take_blob(struct sql_row *row)
{
    struct sql_value blob = row->driver->blob(row);
    row->column++;
    return blob;
}

struct sql_value sql_take_value(struct sql_row *row)
{
    struct sql_value value = row->driver->value(row);
    row->column++;
    return value;
}

bool sql_read_number(struct sql_row *row, void *number)
{
    *(int64_t *)number = sql_take_number(row);
    return true;
}
