#include "store/postgres/dialect.h"

#include <stdlib.h>

/* Quoted text is matched so that nothing inside it is. */
#define TOKENS "'[^']*'|\\?\\d+|\\b(INTEGER|BLOB|(?<!AS )TEXT|WITHOUT ROWID)\\b"

static const char *respell_word(const char *word)
{
    /* In the collation "C", text sorts by its bytes, as it does in SQLite. */
    static const char *const pairs[][2] = {{"INTEGER", "BIGINT"},
                                           {"BLOB", "BYTEA"},
                                           {"TEXT", "TEXT COLLATE \"C\""},
                                           {"WITHOUT ROWID", ""}};
    for (size_t i = 0; i < G_N_ELEMENTS(pairs); i++)
        if (g_str_equal(word, pairs[i][0]))
            return pairs[i][1];
    return word;
}

static gboolean respell(const GMatchInfo *match, GString *out, void *context)
{
    const struct sql_query *query = context;
    g_autofree char *token = g_match_info_fetch(match, 0);
    size_t position = *token == '?' ? strtoul(token + 1, NULL, 10) : 0;
    if (position == 0 || position > query->count) {
        g_string_append(out, respell_word(token));
        return FALSE;
    }
    const struct sql_value *value = &query->values[position - 1];
    if (value->is_number || value->text || value->blob)
        g_string_append_printf(out, "$%zu", position);
    else
        g_string_append(out, "NULL");
    return FALSE;
}

char *dialect_statement(struct sql_query query)
{
    g_autoptr(GRegex) tokens = g_regex_new(TOKENS, 0, 0, NULL);
    return g_regex_replace_eval(tokens, query.text, -1, 0, 0, respell, &query, NULL);
}

char *dialect_script(const char *script)
{
    g_autofree char *body = g_strchomp(dialect_statement(SQL_PLAIN(script)));
    return g_strconcat("DO $script$ BEGIN ", body, !*body || g_str_has_suffix(body, ";") ? "" : ";",
                       " END $script$", NULL);
}
