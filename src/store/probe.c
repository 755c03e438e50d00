/* Whether a database takes writes. */
#include "store/sql.h"

enum {
    /* More than a usual commit needs, lest the probe fit in room that is of no use to those. */
    PROBE_WORDS = 32 * 1024
};

/* It is kept as an expired key of no user, which the next purge removes if it is left behind. */
static bool write_padding(struct store *store, const char *padding, struct failure *failure)
{
    return store_begin(store, true, failure) &&
           sql_write(store, SQL_PLAIN("DELETE FROM request_key WHERE user_name = ''"), failure) &&
           (!padding ||
            sql_write(store,
                      SQL("INSERT INTO request_key (user_name, request_key, at, digest, reply)"
                          " VALUES ('', '', 0, '', ?1)",
                          SQL_TEXT(padding)),
                      failure)) &&
           store_commit(store, failure);
}

bool store_probe(const char *location, struct failure *failure)
{
    /* PostgreSQL would compress what is not random. */
    g_autoptr(GString) padding = g_string_new(NULL);
    for (int i = 0; i < PROBE_WORDS; i++)
        g_string_append_printf(padding, "%08x", g_random_int());
    struct store *store = store_open_existing(location, failure);
    bool ok =
        store && write_padding(store, padding->str, failure) && write_padding(store, NULL, failure);
    store_close(store);
    return ok;
}
