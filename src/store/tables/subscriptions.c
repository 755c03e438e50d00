#include "store/tables/subscriptions.h"

#include "store/sql.h"

#define SUBSCRIPTION_COLUMNS                                                                       \
    "id, user_name, project, email, webhook, secret, zone, events, error, admin, sent_seq,"        \
    " sent_at, test_wanted, next_try, failures, failing_since, dropped"

#define TEXTS_OF(row)                                                                              \
    {                                                                                              \
        &(row)->id, &(row)->user, &(row)->project, &(row)->email, &(row)->webhook, &(row)->secret, \
            &(row)->zone, &(row)->events, &(row)->error                                            \
    }

/* Takes a struct subscription that was allocated with GLib. */
static void subscription_free(void *item)
{
    struct subscription *row = item;
    char **texts[] = TEXTS_OF(row);
    for (size_t i = 0; i < G_N_ELEMENTS(texts); i++)
        g_free(*texts[i]);
    g_free(row);
}

static bool is_bounded(int64_t number)
{
    return number >= 0 && number <= MAX_TIME;
}

static bool read_subscription(struct sql_row *from, void *rows)
{
    struct subscription *row = g_new0(struct subscription, 1);
    g_ptr_array_add(rows, row);
    char **texts[] = TEXTS_OF(row);
    for (size_t i = 0; i < G_N_ELEMENTS(texts); i++)
        *texts[i] = g_strdup(sql_take_text(from));
    row->admin = sql_take_number(from);
    row->sent_seq = sql_take_number(from);
    row->sent_at = sql_take_number(from);
    row->test_wanted = sql_take_number(from);
    row->next_try = sql_take_number(from);
    row->failures = sql_take_number(from);
    row->failing_since = sql_take_number(from);
    row->dropped = sql_take_number(from);
    return row->id && row->zone && !row->user != !row->project && !row->email != !row->webhook &&
           !row->webhook == !row->secret && row->sent_seq >= 0 && is_bounded(row->sent_at) &&
           is_bounded(row->next_try) && is_bounded(row->failures) &&
           is_bounded(row->failing_since) && is_bounded(row->dropped);
}

GPtrArray *store_read_subscriptions(struct store *store, const char *id, struct failure *failure)
{
    g_autoptr(GPtrArray) rows = g_ptr_array_new_with_free_func(subscription_free);
    bool ok = sql_run(store,
                      SQL("SELECT " SUBSCRIPTION_COLUMNS " FROM subscription"
                          " WHERE (?1 IS NULL OR id = ?1)"
                          " ORDER BY coalesce(project, ''), coalesce(user_name, ''), id",
                          SQL_TEXT(id)),
                      read_subscription, rows, failure);
    return ok ? g_steal_pointer(&rows) : NULL;
}

bool store_write_subscription(struct store *store, const struct subscription *row,
                              struct failure *failure)
{
    return store_remove_subscription(store, row->id, failure) &&
           sql_write(store,
                     SQL("INSERT INTO subscription (" SUBSCRIPTION_COLUMNS ") VALUES (?1, ?2, ?3,"
                         " ?4, ?5, ?6, ?7, ?8, ?9, ?10, ?11, ?12, ?13, ?14, ?15, ?16, ?17)",
                         SQL_TEXT(row->id), SQL_TEXT(row->user), SQL_TEXT(row->project),
                         SQL_TEXT(row->email), SQL_TEXT(row->webhook), SQL_TEXT(row->secret),
                         SQL_TEXT(row->zone), SQL_TEXT(row->events), SQL_TEXT(row->error),
                         SQL_NUMBER(row->admin), SQL_NUMBER(row->sent_seq),
                         SQL_NUMBER(row->sent_at), SQL_NUMBER(row->test_wanted),
                         SQL_NUMBER(row->next_try), SQL_NUMBER(row->failures),
                         SQL_NUMBER(row->failing_since), SQL_NUMBER(row->dropped)),
                     failure);
}

bool store_remove_subscription(struct store *store, const char *id, struct failure *failure)
{
    return sql_write(store, SQL("DELETE FROM subscription WHERE id = ?1", SQL_TEXT(id)), failure);
}
