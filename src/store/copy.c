#include "store/copy.h"

#include <string.h>

#include "store/schema.h"

/* The statements are interned, since their addresses must last. */
struct copied_table {
    const char *select, *insert, *count, *clear;
    const char *types; /* the first letter of each column's */
};

static bool read_table(struct sql_row *row, void *tables)
{
    struct copied_table table;
    const char **texts[] = {&table.select, &table.insert, &table.count, &table.clear, &table.types};
    for (size_t i = 0; i < G_N_ELEMENTS(texts); i++)
        *texts[i] = g_intern_string(sql_take_text(row));
    g_array_append_val(tables, table);
    return true;
}

/* Returns an empty database of this version, and adds its tables to the array. */
static struct store *open_model(int64_t version, GArray *tables, struct failure *failure)
{
    struct sql_query query =
        SQL_PLAIN("SELECT format('SELECT %s FROM %s', columns, name),"
                  " format('INSERT INTO %s (%s) VALUES (%s)', name, columns, places),"
                  " 'SELECT count(*) FROM ' || name, 'DELETE FROM ' || name, types FROM ("
                  "  SELECT t.name, group_concat(c.name) AS columns,"
                  "  group_concat('?' || (c.cid + 1)) AS places,"
                  "  group_concat(substr(c.type, 1, 1), '') AS types"
                  "  FROM sqlite_schema AS t, pragma_table_info(t.name) AS c"
                  "  WHERE t.type = 'table' GROUP BY t.name)");
    struct migrations migrations = schema_up_to(version);
    struct store *model = sql_connect_scratch(failure);
    if (model && schema_migrate(model, &migrations, &(bool){false}, failure) &&
        sql_run(model, query, read_table, tables, failure))
        return model;
    store_close(model);
    return NULL;
}

struct transfer {
    const struct copied_table *table;
    struct store *to;
    struct failure trouble; /* with `to` */
};

/* SQLite keeps a value of any type in any column. */
static bool is_of_type(struct sql_value value, char type)
{
    if (value.is_number || value.blob)
        return type == (value.is_number ? 'I' : 'B');
    return !value.text || type == 'T';
}

static bool copy_row(struct sql_row *row, void *context)
{
    struct transfer *transfer = context;
    const struct copied_table *table = transfer->table;
    size_t count = strlen(table->types);
    g_autofree struct sql_value *values = g_new(struct sql_value, count);
    for (size_t i = 0; i < count; i++) {
        values[i] = sql_take_value(row);
        if (!is_of_type(values[i], table->types[i]))
            return false;
    }
    struct sql_query insert = {.text = table->insert, .values = values, .count = count};
    return sql_write(transfer->to, insert, &transfer->trouble);
}

static bool copy_table(struct store *from, struct store *to, const struct copied_table *table,
                       struct failure *failure)
{
    struct transfer transfer = {.table = table, .to = to};
    struct sql_query select = {.text = table->select, .streamed = true};
    if (sql_run_script(to, table->clear, failure) &&
        sql_run(from, select, copy_row, &transfer, failure))
        return true;
    if (transfer.trouble.code != FAILURE_NONE)
        *failure = transfer.trouble;
    return false;
}

bool copy_tables(struct store *from, struct store *to, int64_t version, struct failure *failure)
{
    g_autoptr(GArray) tables = g_array_new(FALSE, FALSE, sizeof(struct copied_table));
    struct store *model = open_model(version, tables, failure);
    bool ok = model != NULL;
    store_close(model);
    FOR_EACH (const struct copied_table, table, tables)
        ok = ok && copy_table(from, to, table, failure);
    return ok;
}

bool copy_would_overwrite(struct store *store, int64_t version, bool *occupied,
                          struct failure *failure)
{
    g_autoptr(GArray) tables = g_array_new(FALSE, FALSE, sizeof(struct copied_table));
    struct store *model = open_model(version, tables, failure);
    bool ok = model != NULL;
    *occupied = false;
    FOR_EACH (const struct copied_table, table, tables) {
        int64_t at_first = 0;
        int64_t now = 0;
        ok = ok && sql_run(model, SQL_PLAIN(table->count), sql_read_number, &at_first, failure) &&
             sql_run(store, SQL_PLAIN(table->count), sql_read_number, &now, failure);
        *occupied |= now > at_first;
    }
    store_close(model);
    return ok;
}
