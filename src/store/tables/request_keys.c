#include "store/tables/request_keys.h"

#include "store/sql.h"

static bool read_key(struct sql_row *row, void *context)
{
    struct key_row *key = context;
    key->digest = g_strdup(sql_take_text(row));
    key->reply = g_strdup(sql_take_text(row));
    return key->digest && key->reply;
}

bool store_read_key(struct store *store, struct key_row *row, struct failure *failure)
{
    return sql_run(
        store,
        SQL("SELECT digest, reply FROM request_key WHERE user_name = ?1 AND request_key = ?2",
            SQL_TEXT(row->user), SQL_TEXT(row->key)),
        read_key, row, failure);
}

bool store_write_key(struct store *store, const struct key_row *row, int64_t now,
                     struct failure *failure)
{
    return sql_write(store,
                     SQL("INSERT INTO request_key (user_name, request_key, at, digest, reply)"
                         " VALUES (?1, ?2, ?3, ?4, ?5)",
                         SQL_TEXT(row->user), SQL_TEXT(row->key), SQL_NUMBER(now),
                         SQL_TEXT(row->digest), SQL_TEXT(row->reply)),
                     failure);
}

bool store_forget_keys(struct store *store, int64_t time, struct failure *failure)
{
    return sql_write(store, SQL("DELETE FROM request_key WHERE at < ?1", SQL_NUMBER(time)),
                     failure);
}
