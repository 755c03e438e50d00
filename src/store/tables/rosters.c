#include "store/tables/rosters.h"

#include "store/sql.h"

/* As a group's name. */
#define EVERYONE ""

struct roster_reading {
    GStrvBuilder *members, *leads, *groups;
    bool everyone;
};

static bool read_member(struct sql_row *row, void *context)
{
    struct roster_reading *reading = context;
    const char *user = sql_take_text(row);
    if (!user)
        return false;
    g_strv_builder_add(reading->members, user);
    if (sql_take_number(row))
        g_strv_builder_add(reading->leads, user);
    return true;
}

static bool read_group(struct sql_row *row, void *context)
{
    struct roster_reading *reading = context;
    const char *group = sql_take_text(row);
    if (g_strcmp0(group, EVERYONE) == 0)
        reading->everyone = true;
    else if (group)
        g_strv_builder_add(reading->groups, group);
    return group != NULL;
}

struct roster *store_read_roster(struct store *store, const char *project, struct failure *failure)
{
    g_autoptr(GStrvBuilder) members = g_strv_builder_new();
    g_autoptr(GStrvBuilder) leads = g_strv_builder_new();
    g_autoptr(GStrvBuilder) groups = g_strv_builder_new();
    struct roster_reading reading = {members, leads, groups, false};
    if (!sql_run(store,
                 SQL("SELECT user_name, is_lead FROM member WHERE project = ?1 ORDER BY user_name",
                     SQL_TEXT(project)),
                 read_member, &reading, failure) ||
        !sql_run(store,
                 SQL("SELECT group_name FROM member_group WHERE project = ?1 ORDER BY group_name",
                     SQL_TEXT(project)),
                 read_group, &reading, failure))
        return NULL;
    struct roster roster = {g_strv_builder_end(members), g_strv_builder_end(leads),
                            g_strv_builder_end(groups), reading.everyone};
    return g_memdup2(&roster, sizeof roster);
}

static bool write_group(struct store *store, const char *project, const char *group,
                        struct failure *failure)
{
    return sql_write(store,
                     SQL("INSERT INTO member_group (project, group_name) VALUES (?1, ?2)",
                         SQL_TEXT(project), SQL_TEXT(group)),
                     failure);
}

bool store_write_roster(struct store *store, const char *project, const struct roster *roster,
                        struct failure *failure)
{
    bool ok =
        sql_write(store, SQL("DELETE FROM member WHERE project = ?1", SQL_TEXT(project)),
                  failure) &&
        sql_write(store, SQL("DELETE FROM member_group WHERE project = ?1", SQL_TEXT(project)),
                  failure);
    for (char **user = roster->members; ok && *user; user++)
        ok = sql_write(store,
                       SQL("INSERT INTO member (project, user_name, is_lead) VALUES (?1, ?2, ?3)",
                           SQL_TEXT(project), SQL_TEXT(*user),
                           SQL_NUMBER(names_have(roster->leads, *user))),
                       failure);
    for (char **group = roster->groups; ok && *group; group++)
        ok = write_group(store, project, *group, failure);
    return ok && (!roster->everyone || write_group(store, project, EVERYONE, failure));
}

static bool read_project(struct sql_row *row, void *projects)
{
    const char *project = sql_take_text(row);
    if (project)
        g_hash_table_add(projects, g_strdup(project));
    return project != NULL;
}

bool store_find_projects_of(struct store *store, const char *user, GHashTable *projects,
                            struct failure *failure)
{
    return sql_run(store,
                   user ? SQL("SELECT project FROM member WHERE user_name = ?1", SQL_TEXT(user))
                        : SQL_PLAIN("SELECT DISTINCT project FROM member"),
                   read_project, projects, failure);
}

bool store_find_projects_with_groups(struct store *store, GHashTable *projects,
                                     struct failure *failure)
{
    return sql_run(store, SQL_PLAIN("SELECT DISTINCT project FROM member_group"), read_project,
                   projects, failure);
}
