/* Whom a caller may act for. */
#include <grp.h>
#include <pwd.h>

#include "admit/draft/draft.h"
#include "store/tables/rosters.h"

enum {
    RECORD_BYTES = 1 << 20 /* for a user's or a group's entry */
};

static bool is_in_unix_group(const char *user, const char *name)
{
    g_autofree char *buffer = g_malloc(RECORD_BYTES);
    struct group group;
    struct group *found_group = NULL;
    if (getgrnam_r(name, &group, buffer, RECORD_BYTES, &found_group) != 0 || !found_group)
        return false;
    if (g_strv_contains((const char *const *)group.gr_mem, user))
        return true;
    struct passwd account;
    struct passwd *found_user = NULL;
    return getpwnam_r(user, &account, buffer, RECORD_BYTES, &found_user) == 0 && found_user &&
           account.pw_gid == group.gr_gid;
}

bool access_group_is_unknown(const char *name)
{
    g_autofree char *buffer = g_malloc(RECORD_BYTES);
    struct group group;
    struct group *found = NULL;
    return getgrnam_r(name, &group, buffer, RECORD_BYTES, &found) == 0 && !found;
}

bool call_is_in_group(const struct call *call, const char *group)
{
    g_auto(GStrv) named = g_strsplit(call->groups ? call->groups : "", ",", 0);
    for (char **name = named; *name; name++)
        if (g_str_equal(g_strstrip(*name), group))
            return true;
    return is_in_unix_group(call->cause.user, group);
}

static bool admits_caller(const struct call *call, const struct roster *roster)
{
    bool admitted = roster->everyone || names_have(roster->members, call->cause.user);
    for (char **group = roster->groups; !admitted && *group; group++)
        admitted = call_is_in_group(call, *group);
    return admitted;
}

bool call_is_member(struct call *call, const char *project)
{
    const struct roster *roster = ledger_roster(call->ledger, project, call->failure);
    return roster && admits_caller(call, roster);
}

bool call_may_act(struct call *call, const char *project, enum kind kind)
{
    if (kind == KIND_OUTAGE && call->role != ROLE_ADMIN)
        return failed(call->failure, FAILURE_DENIED,
                      "only an admin may record or change an outage");
    if (call->role != ROLE_MEMBER)
        return true;
    const struct roster *roster = ledger_roster(call->ledger, project, call->failure);
    return roster && (admits_caller(call, roster) ||
                      failed(call->failure, FAILURE_DENIED, "%s is not a member of the project %s",
                             quote(call->cause.user).text, quote(project).text));
}

bool call_may_change(struct call *call, const char *project, const struct terms *terms)
{
    const char *user = call->cause.user;
    if (g_strcmp0(terms_details(terms)->guest, user) == 0)
        return true;
    if (!call_may_act(call, project, terms->kind))
        return false;
    if (call->role != ROLE_MEMBER || g_strcmp0(terms->user, user) == 0)
        return true;
    char *const *leads = ledger_roster(call->ledger, project, call->failure)->leads;
    return !*leads || names_have(leads, user) ||
           failed(call->failure, FAILURE_DENIED,
                  "that is not %s's own; only its maker, or a lead of %s such as %s, may change it",
                  quote(user).text, quote(project).text, quote(*leads).text);
}

GHashTable *call_projects(struct call *call)
{
    struct store *store = ledger_store(call->ledger);
    g_autoptr(GHashTable) projects = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    g_autoptr(GHashTable) open = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    if (!store_find_projects_of(store, call->cause.user, projects, call->failure) ||
        !store_find_projects_with_groups(store, open, call->failure))
        return NULL;
    FOR_EACH_KEY (const char, project, open) {
        const struct roster *roster = ledger_roster(call->ledger, project, call->failure);
        if (!roster)
            return NULL;
        if (admits_caller(call, roster))
            g_hash_table_add(projects, g_strdup(project));
    }
    return g_steal_pointer(&projects);
}
