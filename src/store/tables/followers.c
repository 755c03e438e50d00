#include "store/tables/followers.h"

#include "store/sql.h"

static bool read_follower(struct sql_row *row, void *context)
{
    struct follower_row *follower = context;
    const char *tag = sql_take_text(row);
    const char *holder = sql_take_text(row);
    follower->expires_at = sql_take_number(row);
    follower->metered_until = sql_take_number(row);
    follower->seen_at = sql_take_number(row);
    return tag && holder &&
           g_strlcpy(follower->tag, tag, sizeof follower->tag) < sizeof follower->tag &&
           g_strlcpy(follower->holder, holder, sizeof follower->holder) < sizeof follower->holder;
}

bool store_read_follower(struct store *store, struct follower_row *row, struct failure *failure)
{
    return sql_run(store,
                   SQL("SELECT tag, holder, expires_at, metered_until, seen_at FROM follower"
                       " WHERE cluster_name = ?1",
                       SQL_TEXT(row->cluster)),
                   read_follower, row, failure);
}

bool store_write_follower(struct store *store, const struct follower_row *row,
                          struct failure *failure)
{
    return sql_write(
        store,
        SQL("INSERT INTO follower (cluster_name, tag, holder, expires_at, metered_until, seen_at)"
            " VALUES (?1, ?2, ?3, ?4, ?5, ?6) ON CONFLICT (cluster_name) DO UPDATE"
            " SET holder = ?3, expires_at = ?4, metered_until = ?5, seen_at = ?6",
            SQL_TEXT(row->cluster), SQL_TEXT(row->tag), SQL_TEXT(row->holder),
            SQL_NUMBER(row->expires_at), SQL_NUMBER(row->metered_until), SQL_NUMBER(row->seen_at)),
        failure);
}

static bool read_members(struct sql_row *row, void *members)
{
    *(char **)members = g_strdup(sql_take_text(row));
    return true;
}

bool store_read_follower_members(struct store *store, const char *cluster, char **members,
                                 struct failure *failure)
{
    *members = NULL;
    return sql_run(store,
                   SQL("SELECT members FROM follower WHERE cluster_name = ?1", SQL_TEXT(cluster)),
                   read_members, members, failure);
}

bool store_write_follower_members(struct store *store, const char *cluster, const char *members,
                                  struct failure *failure)
{
    return sql_write(store,
                     SQL("UPDATE follower SET members = ?2 WHERE cluster_name = ?1",
                         SQL_TEXT(cluster), SQL_TEXT(members)),
                     failure);
}
