#include "store/tables/tokens.h"

#include "base/instant.h"
#include "store/sql.h"

#define TOKEN_COLUMNS "id, user_name, label, admin, added_at, expires_at, revoked_at"
#define MATCHES "(?1 IS NULL OR id = ?1) AND (?2 IS NULL OR user_name = ?2)"

struct token_visit {
    token_visitor *visit;
    void *context;
};

static bool read_token(struct sql_row *row, void *context)
{
    const struct token_visit *visit = context;
    struct token_row token;
    token.id = sql_take_text(row);
    token.user = sql_take_text(row);
    token.label = sql_take_text(row);
    token.admin = sql_take_number(row);
    token.added_at = sql_take_number(row);
    token.expires_at = sql_take_number(row);
    int64_t revoked_at = sql_take_number(row);
    token.revoked_at = revoked_at ? revoked_at : NEVER;
    bool sound = token.id && token.user && is_instant_or_never(token.added_at) &&
                 is_instant_or_never(token.expires_at) && is_instant_or_never(token.revoked_at);
    if (sound)
        visit->visit(&token, visit->context);
    return sound;
}

bool store_add_token(struct store *store, const struct token_row *token, const char *digest,
                     struct failure *failure)
{
    return sql_write(store,
                     SQL("INSERT INTO token (id, digest, user_name, label, admin, added_at,"
                         " expires_at) VALUES (?1, ?2, ?3, ?4, ?5, ?6, ?7)",
                         SQL_TEXT(token->id), SQL_TEXT(digest), SQL_TEXT(token->user),
                         SQL_TEXT(token->label), SQL_NUMBER(token->admin),
                         SQL_NUMBER(token->added_at), SQL_NUMBER(token->expires_at)),
                     failure);
}

bool store_find_token(struct store *store, const char *digest, token_visitor *visit, void *context,
                      struct failure *failure)
{
    return sql_run(store,
                   SQL("SELECT " TOKEN_COLUMNS " FROM token WHERE digest = ?1", SQL_TEXT(digest)),
                   read_token, &(struct token_visit){visit, context}, failure);
}

bool store_each_token(struct store *store, const char *id, const char *user, token_visitor *visit,
                      void *context, struct failure *failure)
{
    return sql_run(store,
                   SQL("SELECT " TOKEN_COLUMNS " FROM token WHERE " MATCHES
                       " ORDER BY user_name, id",
                       SQL_TEXT(id), SQL_TEXT(user)),
                   read_token, &(struct token_visit){visit, context}, failure);
}

bool store_revoke_tokens(struct store *store, const char *id, const char *user, int64_t now,
                         struct failure *failure)
{
    return sql_write(store,
                     SQL("UPDATE token SET revoked_at = ?3 WHERE revoked_at IS NULL AND " MATCHES,
                         SQL_TEXT(id), SQL_TEXT(user), SQL_NUMBER(now)),
                     failure);
}

struct revocation {
    char *id, *user, *label, *digest;
    int64_t admin, added_at, expires_at, revoked_at;
};

static void free_revocation(void *item)
{
    struct revocation *token = item;
    g_free(token->id);
    g_free(token->user);
    g_free(token->label);
    g_free(token->digest);
    g_free(token);
}

/* It turns down no row, since a restore is the way to mend a database. */
static bool read_revocation(struct sql_row *row, void *revoked)
{
    struct revocation *token = g_new(struct revocation, 1);
    token->id = g_strdup(sql_take_text(row));
    token->user = g_strdup(sql_take_text(row));
    token->label = g_strdup(sql_take_text(row));
    token->admin = sql_take_number(row);
    token->added_at = sql_take_number(row);
    token->expires_at = sql_take_number(row);
    token->revoked_at = sql_take_number(row);
    token->digest = g_strdup(sql_take_text(row));
    token->added_at = is_instant_or_never(token->added_at) ? token->added_at : 0;
    token->expires_at = is_instant_or_never(token->expires_at) ? token->expires_at : 0;
    token->revoked_at = CLAMP(token->revoked_at, 1, MAX_TIME);
    g_ptr_array_add(revoked, token);
    return true;
}

bool store_read_revocations(struct store *store, GPtrArray **revoked, struct failure *failure)
{
    *revoked = g_ptr_array_new_with_free_func(free_revocation);
    return sql_run(store,
                   SQL_PLAIN("SELECT " TOKEN_COLUMNS ", digest FROM token WHERE revoked_at <> 0"),
                   read_revocation, *revoked, failure);
}

bool store_write_revocations(struct store *store, const GPtrArray *revoked, struct failure *failure)
{
    bool ok = true;
    for (guint i = 0; ok && i < revoked->len; i++) {
        const struct revocation *token = revoked->pdata[i];
        ok = sql_write(store,
                       SQL("INSERT INTO token (" TOKEN_COLUMNS ", digest)"
                           " VALUES (?1, ?2, ?3, ?4, ?5, ?6, ?7, ?8)"
                           " ON CONFLICT (id) DO UPDATE SET revoked_at = ?7",
                           SQL_TEXT(token->id), SQL_TEXT(token->user), SQL_TEXT(token->label),
                           SQL_NUMBER(token->admin), SQL_NUMBER(token->added_at),
                           SQL_NUMBER(token->expires_at), SQL_NUMBER(token->revoked_at),
                           SQL_TEXT(token->digest)),
                       failure);
    }
    return ok;
}
