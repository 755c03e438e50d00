/* Telling paths from URLs. No message here repeats any of a URL, since it may hold a password. */
#include <string.h>

#include "store/postgres/libpq.h"
#include "store/store.h"

#define URL_FORM "postgresql://USER@HOST:PORT/DATABASE"

static bool matches(const char *pattern, const char *text)
{
    return g_regex_match_simple(pattern, text, G_REGEX_RAW | G_REGEX_DOTALL, 0);
}

bool store_is_url(const char *location)
{
    return strstr(location, "://") != NULL;
}

/* libpq would take part of such a password for a host or a user, and show it in its messages. */
static bool has_stray_at_sign(const char *url)
{
    return matches("^([^/@]*[/@]|[^@]*\\?[^@]*=).*@", strstr(url, "://") + strlen("://"));
}

static bool check_url(const char *url, struct failure *failure)
{
    if (!g_str_has_prefix(url, "postgresql://") && !g_str_has_prefix(url, "postgres://"))
        return invalid(failure, "the only kind of URL that names a database is " URL_FORM);
    if (has_stray_at_sign(url))
        return invalid(failure, "in a URL's user, password and parameters, write @ as %%40, / as "
                                "%%2F and ? as %%3F");
    if (!libpq_load(failure))
        return false;
    PQconninfoOption *options = pq.conninfoParse(url, NULL);
    bool parsed = options != NULL;
    pq.conninfoFree(options);
    return parsed || invalid(failure, "the URL is not of the form " URL_FORM "?NAME=VALUE, with "
                                      "names that libpq knows; write %% as %%25, and a second = "
                                      "as %%3D");
}

bool store_check_location(const char *location, struct failure *failure)
{
    if (store_is_url(location))
        return check_url(location, failure);
    if (matches("^(postgres(ql)?:|(host|dbname|user|password|service) *=)", location))
        return invalid(failure, "name a PostgreSQL database as " URL_FORM);
    return *location || invalid(failure, "it must be the path of a file or a URL, and is empty");
}
