#include "store/backup.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/instant.h"
#include "base/text.h"
#include "store/copy.h"
#include "store/schema.h"
#include "store/signals.h"
#include "store/tables/tokens.h"

/* Returns the database, in a transaction that holds its snapshot. */
static struct store *open_snapshot(const char *location, enum sql_opening opening, int64_t *version,
                                   struct failure *failure)
{
    struct store *store = sql_connect(location, opening, failure);
    if (store && store_begin(store, false, failure) &&
        schema_identify(store, &earmark_migrations, version, failure) &&
        schema_require_site(store, *version, failure))
        return store;
    store_close(store);
    return NULL;
}

static bool read_inventory(struct sql_row *row, void *context)
{
    struct inventory *inventory = context;
    inventory->pools = sql_take_number(row);
    inventory->promises = sql_take_number(row);
    inventory->log_entries = sql_take_number(row);
    return true;
}

static bool take_inventory(struct store *store, struct inventory *inventory,
                           struct failure *failure)
{
    return sql_run(
        store,
        SQL_PLAIN("SELECT (SELECT count(*) FROM pool WHERE removed_at IS NULL),"
                  " (SELECT count(*) FROM promise WHERE name NOT LIKE '/%'),"
                  " (SELECT count(*) FROM log WHERE name IS NULL OR name NOT LIKE '/%')"),
        read_inventory, inventory, failure);
}

/* Makes an empty database a copy of the snapshot. */
static bool fill(struct store *empty, struct store *snapshot, int64_t version,
                 struct failure *failure)
{
    struct migrations migrations = schema_up_to(version);
    return schema_migrate(empty, &migrations, &(bool){false}, failure) &&
           store_begin(empty, true, failure) && copy_tables(snapshot, empty, version, failure) &&
           store_commit(empty, failure);
}

static bool check_target(const char *file, bool force, struct failure *failure)
{
    g_autofree char *log = g_strconcat(file, "-wal", NULL);
    if (g_file_test(log, G_FILE_TEST_EXISTS))
        return invalid(failure, "%s is a database in use; choose another name", quote(file).text);
    if (!g_file_test(file, G_FILE_TEST_EXISTS))
        return true;
    if (!g_file_test(file, G_FILE_TEST_IS_REGULAR))
        return invalid(failure, "%s is not a plain file; name the file to write", quote(file).text);
    return force || invalid(failure, "%s exists; choose another name, or replace it with --force",
                            quote(file).text);
}

static bool cannot_write(const char *file, struct failure *failure)
{
    const char *reason = g_strerror(errno);
    return failed(failure, FAILURE_UNAVAILABLE, "%s can't be written: %s", quote(file).text,
                  reason);
}

static bool rename_durably(const char *from, const char *to, struct failure *failure)
{
    g_autofree char *folder = g_path_get_dirname(to);
    int fd = open(folder, O_RDONLY | O_CLOEXEC);
    bool ok = (fd >= 0 && rename(from, to) == 0 && fsync(fd) == 0) || cannot_write(to, failure);
    if (fd >= 0)
        close(fd);
    return ok;
}

void partial_backup_remove(const struct partial_backup *partial)
{
    unlink(partial->journal);
    unlink(partial->file);
}

/* No handler finds a name half written, or a file whose name is not there yet. */
static bool create_partial(const char *file, struct partial_backup *partial,
                           struct failure *failure)
{
    g_autofree char *name = g_strconcat(file, ".partial-XXXXXX", NULL);
    sigset_t before = signals_hold();
    int fd = g_mkstemp(name);
    bool ok = fd >= 0 || cannot_write(file, failure);
    if (ok) {
        close(fd);
        g_strlcpy(partial->file, name, sizeof partial->file);
        g_snprintf(partial->journal, sizeof partial->journal, "%s-journal", name);
    }
    signals_restore(&before);
    return ok;
}

static bool write_file(const char *file, struct partial_backup *partial, struct store *snapshot,
                       int64_t version, struct inventory *inventory, struct failure *failure)
{
    if (!create_partial(file, partial, failure))
        return false;
    struct store *copy = sql_connect(partial->file, SQL_BLANK, failure);
    bool ok =
        copy && fill(copy, snapshot, version, failure) && take_inventory(copy, inventory, failure);
    store_close(copy);
    if (ok && rename_durably(partial->file, file, failure))
        return true;
    partial_backup_remove(partial);
    return false;
}

bool store_backup(const char *database, const char *file, bool force,
                  struct partial_backup *partial, struct inventory *inventory,
                  struct failure *failure)
{
    if (!store_check_location(file, failure))
        return false;
    if (store_is_url(file))
        return invalid(failure, "a backup is a file; to copy a site into PostgreSQL, use 'earmark "
                                "restore SOURCE --db URL'");
    int64_t version = 0;
    struct store *snapshot = open_snapshot(database, SQL_EXISTING, &version, failure);
    char *linked = realpath(file, NULL);
    const char *target = linked ? linked : file;
    bool ok = snapshot && check_target(target, force, failure) &&
              write_file(target, partial, snapshot, version, inventory, failure);
    free(linked);
    store_close(snapshot);
    return ok;
}

/* Returns the source in the present format: itself, or an upgraded copy. */
static struct store *open_source(const char *location, struct failure *failure)
{
    int64_t version = 0;
    struct store *source = open_snapshot(location, SQL_ARCHIVE, &version, failure);
    if (!source)
        return NULL;
    bool ok = false;
    if (version == earmark_migrations.latest) {
        ok = store_commit(source, failure);
    } else {
        struct store *old = source;
        source = sql_connect_scratch(failure);
        ok = source && fill(source, old, version, failure) &&
             schema_migrate(source, &earmark_migrations, &(bool){false}, failure);
        store_close(old);
    }
    if (ok)
        return source;
    store_close(source);
    return NULL;
}

static void note_pool(const struct pool_row *pool, void *names)
{
    g_ptr_array_add(names, g_strdup(pool->name));
}

static void pass_over(const struct promise_row *promise, void *unused)
{
    (void)promise;
    (void)unused;
}

/* Reads what a process does when it starts, so that a sound site is never replaced by one that
 * won't load. */
static bool check_loads(struct store *store, struct site_row *site, struct failure *failure)
{
    g_autoptr(GPtrArray) pools = g_ptr_array_new_with_free_func(g_free);
    bool ok =
        store_read_site(store, site, failure) && store_each_pool(store, note_pool, pools, failure);
    for (guint i = 0; ok && i < pools->len; i++)
        ok = store_each_open_promise(store, pools->pdata[i], pass_over, NULL, failure);
    return ok;
}

/* No number is given out twice, so those who follow the log see this entry and miss none after. */
static bool log_replacement(struct store *store, const struct site_row *replaced,
                            struct site_row site, struct failure *failure)
{
    struct short_text detail = short_text_of("all is as it was after entry %" PRId64 ", at %s",
                                             site.last_seq, instant_utc(site.clock).text);
    site.last_seq = MAX(site.last_seq, replaced->last_seq) + 1;
    site.last_serial = MAX(site.last_serial, replaced->last_serial);
    struct log_row entry = {
        .seq = site.last_seq,
        .time = site.test_clock ? site.clock : MAX(site.clock, store_now(store)),
        .cause = {.action = "restore", .user = g_get_user_name()},
        .detail = detail.text,
    };
    return store_append_log(store, &entry, failure) && store_write_site(store, &site, failure);
}

static bool start_generation(struct store *store, struct failure *failure)
{
    int64_t generation = (int64_t)g_random_int() << 31 | g_random_int();
    return sql_write(store, SQL("UPDATE site SET generation = ?1", SQL_NUMBER(generation)),
                     failure);
}

static bool check_replaceable(struct store *store, bool force, struct site_row *site,
                              bool *occupied, struct failure *failure)
{
    if (!store_read_site(store, site, failure))
        return false;
    *occupied = site->last_seq > 0;
    if (!*occupied && !copy_would_overwrite(store, earmark_migrations.latest, occupied, failure))
        return false;
    if (force || !*occupied)
        return true;
    sql_reject(store, "holds a site already; back it up, and then replace it with --force",
               failure);
    failure->code = FAILURE_INVALID;
    return false;
}

static bool count_live_tokens(struct store *store, struct inventory *inventory,
                              struct failure *failure)
{
    return sql_run(store,
                   SQL("SELECT count(*) FROM token WHERE revoked_at IS NULL AND expires_at > ?1",
                       SQL_NUMBER(store_now(store))),
                   sql_read_number, &inventory->unchecked_tokens, failure);
}

bool store_restore(const char *database, const char *source, bool force,
                   struct inventory *inventory, struct failure *failure)
{
    struct store *from = open_source(source, failure);
    struct store *to = from ? store_open(database, &(bool){false}, failure) : NULL;
    struct site_row replaced = {0};
    struct site_row restored = {0};
    bool occupied = false;
    g_autoptr(GPtrArray) revoked = NULL;
    bool ok = to && store_begin(to, true, failure) &&
              check_replaceable(to, force, &replaced, &occupied, failure) &&
              store_begin(from, false, failure) && check_loads(from, &restored, failure) &&
              take_inventory(from, inventory, failure) &&
              store_read_revocations(to, &revoked, failure) &&
              copy_tables(from, to, earmark_migrations.latest, failure) &&
              store_write_revocations(to, revoked, failure) &&
              (occupied || count_live_tokens(to, inventory, failure)) &&
              (replaced.last_seq == 0 || log_replacement(to, &replaced, restored, failure)) &&
              start_generation(to, failure) && store_commit(to, failure);
    store_close(to);
    store_close(from);
    return ok;
}
