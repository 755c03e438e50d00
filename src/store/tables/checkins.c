#include "store/tables/checkins.h"

#include "store/sql.h"

static bool read_run(struct sql_row *row, void *runs)
{
    struct idle_run run;
    run.node = sql_take_number(row);
    run.since = sql_take_number(row);
    run.seen_at = sql_take_number(row);
    run.due = sql_take_number(row);
    g_array_append_val(runs, run);
    return run.since >= 0 && run.since <= MAX_TIME && run.due >= 0;
}

GArray *store_read_idle_runs(struct store *store, int64_t serial, int64_t seen_since,
                             struct failure *failure)
{
    g_autoptr(GArray) runs = g_array_new(FALSE, FALSE, sizeof(struct idle_run));
    bool ok = sql_run(store,
                      SQL("SELECT node, since_at, seen_at, due_at FROM idle_run"
                          " WHERE serial = ?1 AND seen_at >= ?2 ORDER BY node",
                          SQL_NUMBER(serial), SQL_NUMBER(seen_since)),
                      read_run, runs, failure);
    return ok ? g_steal_pointer(&runs) : NULL;
}

bool store_write_idle_run(struct store *store, int64_t serial, const struct idle_run *run,
                          struct failure *failure)
{
    return sql_write(store,
                     SQL("INSERT INTO idle_run (serial, node, since_at, seen_at, due_at)"
                         " VALUES (?1, ?2, ?3, ?4, ?5) ON CONFLICT (serial, node)"
                         " DO UPDATE SET since_at = ?3, seen_at = ?4, due_at = ?5",
                         SQL_NUMBER(serial), SQL_NUMBER(run->node), SQL_NUMBER(run->since),
                         SQL_NUMBER(run->seen_at), SQL_NUMBER(run->due)),
                     failure);
}

bool store_end_idle_runs(struct store *store, int64_t serial, struct failure *failure)
{
    return sql_write(store, SQL("DELETE FROM idle_run WHERE serial = ?1", SQL_NUMBER(serial)),
                     failure);
}

bool store_forget_idle_runs(struct store *store, int64_t first, int64_t last,
                            struct failure *failure)
{
    return sql_write(store,
                     SQL("DELETE FROM idle_run WHERE seen_at < ?1 OR seen_at > ?2",
                         SQL_NUMBER(first), SQL_NUMBER(last)),
                     failure);
}
