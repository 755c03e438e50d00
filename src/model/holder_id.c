#include "model/holder_id.h"

#include <string.h>

#include "model/promise.h"

/* What follows the project and its slash in a key. */
#define UNNAMED "/"
#define UNRESERVED ""

static void set_holder(struct details *details, enum holder_scope scope, const char *account,
                       const char *key)
{
    details->holder.scope = scope;
    details_set_text(&details->holder.account, account);
    details_set_text(&details->holder.key, key);
}

void details_set_project_holder(struct details *details)
{
    set_holder(details, HOLDER_PROJECT, NULL, NULL);
}

void details_set_reservation_holder(struct details *details, const char *project, const char *name)
{
    g_autofree char *key = g_strconcat(project, "/", name ? name : UNNAMED, NULL);
    set_holder(details, HOLDER_RESERVATION, project, key);
}

void details_set_unreserved_holder(struct details *details, const char *project)
{
    g_autofree char *key = g_strconcat(project, "/", UNRESERVED, NULL);
    set_holder(details, HOLDER_UNRESERVED, project, key);
}

void details_set_holder_of(struct details *details, const struct terms *terms, const char *project)
{
    set_holder(details, terms_details(terms)->holder.scope, terms_account(terms, project),
               terms_holder(terms, project));
}

static enum holder_scope scope_of(const char *key)
{
    const char *slash = key ? strchr(key, '/') : NULL;
    if (!slash)
        return HOLDER_PROJECT;
    return g_str_equal(slash + 1, UNRESERVED) ? HOLDER_UNRESERVED : HOLDER_RESERVATION;
}

void details_set_holder_by_key(struct details *details, const char *key)
{
    g_autofree char *account = key ? g_strndup(key, strcspn(key, "/")) : NULL;
    set_holder(details, scope_of(key), account, key);
}
