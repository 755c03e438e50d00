/* Who may act for each project. */
#include "api/handlers.h"
#include "api/paging.h"
#include "api/render/reply.h"

static void put_names(json_t *object, const char *key, char *const *names)
{
    json_t *list = put_list(object, key);
    for (; *names; names++)
        append_text(list, *names);
}

/* What a project doesn't use is left out. */
void put_roster(json_t *object, const struct roster *roster)
{
    put_names(object, "members", roster->members);
    if (*roster->leads)
        put_names(object, "leads", roster->leads);
    if (*roster->groups)
        put_names(object, "groups", roster->groups);
    if (roster->everyone)
        put_flag(object, "everyone", true);
}

static void mark_names(GHashTable *set, const json_t *names, bool present)
{
    for (size_t i = 0; i < json_array_size(names); i++) {
        char *name = (char *)json_string_value(json_array_get(names, i));
        if (present)
            g_hash_table_add(set, name);
        else
            g_hash_table_remove(set, name);
    }
}

/* The names that are given, or else the old ones. The set borrows them. */
static GHashTable *set_of(const json_t *given, char *const *old)
{
    GHashTable *set = g_hash_table_new(g_str_hash, g_str_equal);
    for (; !given && *old; old++)
        g_hash_table_add(set, *old);
    mark_names(set, given, true);
    return set;
}

static GStrv sorted_names(GHashTable *set, GHashTable *within)
{
    g_autoptr(GPtrArray) names = g_ptr_array_new();
    FOR_EACH_KEY (char, name, set)
        if (g_hash_table_contains(within, name))
            g_ptr_array_add(names, name);
    text_sort(names);
    g_ptr_array_add(names, NULL);
    return g_strdupv((char **)names->pdata);
}

/* A lead who is named becomes a member, and one who is no longer a member is no longer a lead. */
static struct roster *edited(const struct roster *old, const struct args *args)
{
    const struct people_args *given = &args->people;
    g_autoptr(GHashTable) members = set_of(args->members, old->members);
    g_autoptr(GHashTable) leads = set_of(given->leads, old->leads);
    g_autoptr(GHashTable) groups = set_of(args->groups, old->groups);
    mark_names(members, given->leads, true);
    mark_names(members, given->add, true);
    mark_names(members, given->remove, false);
    struct roster roster = {sorted_names(members, members), sorted_names(leads, members),
                            sorted_names(groups, groups),
                            given->everyone.given ? given->everyone.value : old->everyone};
    return g_memdup2(&roster, sizeof roster);
}

static bool check_fields(struct call *call, const struct args *args)
{
    const struct people_args *given = &args->people;
    if (!args->members && !given->add && !given->remove && !given->leads && !args->groups &&
        !given->everyone.given)
        return invalid(call->failure, "give members, add, remove, leads, groups or everyone");
    g_autoptr(GHashTable) kept = set_of(given->add, (char *[]){NULL});
    mark_names(kept, given->leads, true);
    for (size_t i = 0; i < json_array_size(given->remove); i++) {
        const char *user = json_string_value(json_array_get(given->remove, i));
        if (g_hash_table_contains(kept, user))
            return invalid(call->failure, "remove: %s is also in add or leads", quote(user).text);
    }
    return true;
}

static bool may_set(struct call *call, const struct roster *old, const struct roster *roster)
{
    if (call->role == ROLE_ADMIN)
        return true;
    if (call->role != ROLE_MEMBER || !names_have(old->leads, call->cause.user))
        return failed(call->failure, FAILURE_DENIED,
                      "only an admin, or a lead of the project, may use project.set");
    struct roster same_members = *roster;
    same_members.members = old->members;
    return roster_equal(old, &same_members) ||
           failed(call->failure, FAILURE_DENIED,
                  "only an admin may change a project's leads, groups or everyone");
}

bool run_project_set(struct call *call, const struct args *args, json_t *reply)
{
    const struct roster *old = ledger_roster(call->ledger, args->project, call->failure);
    if (!old)
        return false;
    struct roster *roster = edited(old, args);
    bool ok = may_set(call, old, roster) && check_fields(call, args);
    put_text(reply, "project", args->project);
    put_roster(reply, roster);
    if (ok && !roster_equal(old, roster))
        ledger_put_roster(call->ledger, args->project, g_steal_pointer(&roster), &call->cause);
    roster_free(roster);
    return ok;
}

/* Of another's project a user learns only whom to ask for a place in it, if it has leads. */
bool run_project_list(struct call *call, const struct args *args, json_t *reply)
{
    g_autoptr(GHashTable) own = call_projects(call);
    g_autoptr(GPtrArray) projects = own ? ledger_projects(call->ledger, call->failure) : NULL;
    json_t *list = put_list(reply, "projects");
    for (guint i = 0; projects && i < projects->len; i++) {
        const struct roster *roster =
            ledger_roster(call->ledger, projects->pdata[i], call->failure);
        bool whole = call->role == ROLE_ADMIN || g_hash_table_contains(own, projects->pdata[i]);
        if (!whole && !*roster->leads)
            continue;
        json_t *item = append_object(list);
        put_text(item, "project", projects->pdata[i]);
        if (whole)
            put_roster(item, roster);
        else
            put_names(item, "leads", roster->leads);
    }
    return projects && page_cut(call, args, reply, "projects", (const char *[]){"project", NULL});
}
