#include "store/inspection.h"

#include "store/driver.h"
#include "store/schema.h"

#define IN_POOL(column) " AND (?1 IS NULL OR " column " = ?1)"
#define CURRENT_POOLS "(SELECT name FROM pool WHERE removed_at IS NULL)"

/* Each selects a pool, an id and what is wrong. */
static const char *const references[] = {
    "SELECT NULL, NULL, 'the table ''detail'' has a row for the serial ' || serial"
    " || ', which no promise has' FROM detail WHERE ?1 IS NULL"
    " AND NOT EXISTS (SELECT 1 FROM promise WHERE promise.serial = detail.serial)",

    "SELECT pool, project || '/' || name, 'it is unfinished, but its pool does not exist'"
    " FROM promise WHERE outcome = 0 AND pool NOT IN " CURRENT_POOLS IN_POOL("pool"),

    /* After a split, the reservation may be in another pool. */
    "SELECT DISTINCT pool, NULL, 'a lease names the reservation ''' || id || ''', which there has"
    " never been' FROM (SELECT reservation AS id FROM detail WHERE reservation IS NOT NULL EXCEPT"
    " SELECT project || '/' || name FROM promise WHERE kind = 1) AS unknown"
    " JOIN detail ON reservation = id JOIN promise USING (serial) WHERE 1 = 1" IN_POOL("pool"),

    "SELECT meter.pool, NULL, 'the meter charges ' || meter.project || ' for the serial '"
    " || serial || ', which is no promise of this pool'"
    " FROM meter LEFT JOIN promise USING (serial)"
    " WHERE (promise.pool IS NULL OR promise.pool <> meter.pool)" IN_POOL("meter.pool"),

    "SELECT meter.pool, promise.project || '/' || name, 'the meter has it under '"
    " || meter.project || ' as ' || CASE WHEN leased = 0 THEN 'reserved' ELSE 'leased' END"
    " || ', which is the wrong project or kind'"
    " FROM meter JOIN promise USING (serial) LEFT JOIN detail USING (serial)"
    " WHERE ((leased <> 0) <> (kind = 0) OR meter.project || '/' <> substr(coalesce(detail.holder,"
    " promise.project) || '/', 1, length(meter.project) + 1))" IN_POOL("meter.pool"),

    "SELECT DISTINCT pool, NULL, 'the table ''began'' counts reservations in it, but there has"
    " never been such a pool' FROM began WHERE pool NOT IN (SELECT name FROM pool)" IN_POOL("pool"),

    "SELECT name, NULL, 'its rate is not the last one in the table ''pool_rate'', by which usage"
    " is priced; set another rate, and then the right one' FROM pool WHERE removed_at IS NULL"
    " AND rate <> coalesce((SELECT pool_rate.rate FROM pool_rate WHERE pool_rate.pool = name"
    " ORDER BY since_at DESC LIMIT 1), -1)" IN_POOL("name"),

    "SELECT pool, NULL, 'there is a policy for it, but there is no such pool' FROM policy"
    " WHERE pool <> '' AND pool NOT IN " CURRENT_POOLS IN_POOL("pool"),

    ("SELECT NULL, NULL, 'the table ''site'' has ' || count(*) || ' rows, and should have one'"
     " FROM site WHERE ?1 IS NULL HAVING count(*) > 1"),
};

struct inspection_visit {
    union {
        flaw_visitor *flaw;
        stored_interval_visitor *interval;
        stored_pool_visitor *pool;
    };
    void *context;
};

static bool read_flaw(struct sql_row *row, void *context)
{
    const struct inspection_visit *visit = context;
    const char *pool = sql_take_text(row);
    const char *id = sql_take_text(row);
    visit->flaw(pool, id, sql_take_text(row), visit->context);
    return true;
}

static bool add_name(struct sql_row *row, void *names)
{
    g_hash_table_add(names, g_strdup(sql_take_text(row)));
    return true;
}

static bool each_missing_index(struct store *store, flaw_visitor *visit, void *context,
                               struct failure *failure)
{
    g_autoptr(GHashTable) present = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    if (!sql_run(store, SQL_PLAIN(store->driver->indexes), add_name, present, failure))
        return false;
    g_autoptr(GRegex) creation = g_regex_new("CREATE (?:UNIQUE )?INDEX (\\w+)[^;]*", 0, 0, NULL);
    for (int64_t i = 0; i <= earmark_migrations.latest - earmark_migrations.oldest; i++) {
        g_autoptr(GMatchInfo) match = NULL;
        g_regex_match(creation, earmark_migrations.steps[i], 0, &match);
        for (; g_match_info_matches(match); g_match_info_next(match, NULL)) {
            g_autofree char *name = g_match_info_fetch(match, 1);
            g_autofree char *flaw = g_match_info_expand_references(
                match, "the index \\1 is missing or unusable; backup and restore make it anew",
                NULL);
            if (!g_hash_table_contains(present, name))
                visit(NULL, NULL, flaw, context);
        }
    }
    return true;
}

bool store_each_flaw(struct store *store, flaw_visitor *visit, void *context,
                     struct failure *failure)
{
    return (!store->driver->self_check ||
            sql_run(store, SQL_PLAIN(store->driver->self_check), read_flaw,
                    &(struct inspection_visit){.flaw = visit, context}, failure)) &&
           each_missing_index(store, visit, context, failure);
}

bool store_each_broken_reference(struct store *store, const char *pool, flaw_visitor *visit,
                                 void *context, struct failure *failure)
{
    for (size_t i = 0; i < G_N_ELEMENTS(references); i++)
        if (!sql_stream(store, SQL(references[i], SQL_TEXT(pool)), read_flaw,
                        &(struct inspection_visit){.flaw = visit, context}, failure))
            return false;
    return true;
}

static bool read_interval(struct sql_row *row, void *context)
{
    const struct inspection_visit *visit = context;
    struct stored_interval interval;
    interval.serial = sql_take_number(row);
    interval.start = sql_take_number(row);
    interval.end = sql_take_number(row);
    interval.cores = sql_take_number(row);
    visit->interval(&interval, visit->context);
    return true;
}

bool store_each_stored_interval(struct store *store, const char *pool,
                                stored_interval_visitor *visit, void *context,
                                struct failure *failure)
{
    return sql_stream(
        store,
        SQL("SELECT serial, start_at, end_at, cores FROM meter WHERE ?1 IS NULL OR pool = ?1",
            SQL_TEXT(pool)),
        read_interval, &(struct inspection_visit){.interval = visit, context}, failure);
}

static bool read_pool(struct sql_row *row, void *context)
{
    const struct inspection_visit *visit = context;
    struct stored_pool pool;
    pool.name = sql_take_text(row);
    pool.after_serial = sql_take_number(row);
    pool.cores = sql_take_number(row);
    pool.older_than_meter = sql_take_number(row) == 0;
    bool sound = pool.name && pool.cores > 0 && pool.cores <= MAX_PER_NODE;
    if (sound)
        visit->pool(&pool, visit->context);
    return sound;
}

bool store_each_stored_pool(struct store *store, stored_pool_visitor *visit, void *context,
                            struct failure *failure)
{
    return sql_run(store,
                   SQL_PLAIN("SELECT name, after_serial, cores, (SELECT count(*) FROM pool_rate"
                             " WHERE pool_rate.pool = name AND since_at > 0"
                             " AND since_at = added_at) FROM pool ORDER BY after_serial, added_at"),
                   read_pool, &(struct inspection_visit){.pool = visit, context}, failure);
}
