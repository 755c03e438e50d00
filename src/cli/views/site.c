/* Pools, projects, the clock, and what `verify` found. */
#include <inttypes.h>

#include "cli/views/follow.h"
#include "cli/views/policy.h"
#include "cli/views/view.h"

static char *settings_of(const struct view *view, const json_t *pool)
{
    g_autoptr(GStrvBuilder) builder = g_strv_builder_new();
    g_autoptr(GString) features = g_string_new("has");
    for (size_t i = 0; i < count_of(pool, "features"); i++)
        g_string_append_printf(features, " %s", json_string_value(item_of(pool, "features", i)));
    if (count_of(pool, "features") > 0)
        g_strv_builder_add(builder, features->str);
    if (number_of(pool, "headroom"))
        g_strv_builder_add(builder,
                           short_text_of("headroom %" PRId64, number_of(pool, "headroom")).text);
    if (flag_of(pool, "advisory"))
        g_strv_builder_add(builder, "advisory");
    if (flag_of(pool, "until_released"))
        g_strv_builder_add(builder, "until released");
    if (flag_of(pool, "lending"))
        g_strv_builder_add(builder, "lends what is idle");
    add_follower_settings(builder, view, pool);
    add_pool_rules(builder, pool);
    g_auto(GStrv) settings = g_strv_builder_end(builder);
    return g_strjoinv(", ", settings);
}

void view_pool(const struct view *view, const json_t *reply)
{
    g_autofree char *settings = settings_of(view, reply);
    announce(TONE_GOOD, has_text(view->request, "op", "pool.add") ? "Added" : "Updated",
             "the pool %s: %s of %s%s%s.", text_of(reply, "pool"),
             counted(number_of(reply, "nodes"), "node").text, shape_text(reply).text,
             *settings ? "; " : "", settings);
    if (text_of(reply, "hosts") && number_of(reply, "nodes"))
        say_detail("Nodes:", "%s", text_of(reply, "hosts"));
    say_conflict(view, TONE_WARNING, "Warning:", "is now", reply);
    say_excesses(reply);
    if (json_object_get(reply, "conflicts"))
        view_conflicts(view, reply);
}

void view_pools(const struct view *view, const json_t *reply)
{
    if (count_of(reply, "pools") == 0) {
        say("There are no pools yet. Add one: %s pool add NAME --nodes COUNT",
            view->invocation->program);
        return;
    }
    struct table *table =
        table_create(WORDS("POOL", ">NODES", ">CORES", ">MEMORY", ">GPUS", "MODEL", ">LEASED",
                           ">RESERVED", ">DOWN", ">FREE", ">FREE GPUS", "SETTINGS", "HOSTS"));
    for (size_t i = 0; i < count_of(reply, "pools"); i++) {
        const json_t *pool = item_of(reply, "pools", i);
        const json_t *gpus = json_object_get(pool, "gpu_use");
        g_autofree char *settings = settings_of(view, pool);
        table_add(table,
                  WORDS(text_of(pool, "pool"), number_cell(pool, "nodes").text,
                        number_cell(pool, "cores").text, text_of(pool, "memory"),
                        number_of(pool, "gpus") ? number_cell(pool, "gpus").text : "",
                        text_of(pool, "gpu_model"), number_cell(pool, "leased").text,
                        number_cell(pool, "reserved").text, number_cell(pool, "down").text,
                        number_cell(pool, "free").text, gpus ? number_cell(gpus, "free").text : "",
                        settings, hosts_cell(text_of(pool, "hosts"), HOSTS_IN_CELL).text));
    }
    table_finish(table);
}

void view_pool_removal(const struct view *view, const json_t *reply)
{
    (void)view;
    g_autofree char *released = joined(reply, "released");
    announce(TONE_GOOD, "Removed", "the pool %s%s%s.", text_of(reply, "pool"),
             *released ? ", and released " : "", released);
}

void view_project(const struct view *view, const json_t *reply)
{
    (void)view;
    g_autofree char *members = joined_up_to(reply, "members", SIZE_MAX);
    g_autofree char *leads = joined_up_to(reply, "leads", SIZE_MAX);
    g_autofree char *groups = joined_up_to(reply, "groups", SIZE_MAX);
    bool has_others = *groups || flag_of(reply, "everyone");
    announce(TONE_GOOD, "Set", "the members of %s: %s.", text_of(reply, "project"),
             *members     ? members
             : has_others ? "nobody by name"
                          : "nobody");
    if (*leads)
        say_detail("Leads", "%s", leads);
    if (has_others)
        say_detail("Groups", "%s", flag_of(reply, "everyone") ? "everyone" : groups);
}

void view_projects(const struct view *view, const json_t *reply)
{
    (void)view;
    if (count_of(reply, "projects") == 0) {
        say("No project has members. Admins can act for any project without them.");
        return;
    }
    struct table *table = table_create(WORDS("PROJECT", "LEADS", "GROUPS", "MEMBERS"));
    for (size_t i = 0; i < count_of(reply, "projects"); i++) {
        const json_t *project = item_of(reply, "projects", i);
        g_autofree char *members = joined_up_to(project, "members", SIZE_MAX);
        g_autofree char *leads = joined_up_to(project, "leads", SIZE_MAX);
        g_autofree char *groups = joined_up_to(project, "groups", SIZE_MAX);
        table_add(table, WORDS(text_of(project, "project"), leads,
                               flag_of(project, "everyone") ? "everyone" : groups, members));
    }
    table_finish(table);
}

void view_clock(const struct view *view, const json_t *reply)
{
    say("It is %s.", spoken(view, reply, "now").text);
    if (text_of(reply, "last_write"))
        say("The last write was on %s.", spoken(view, reply, "last_write").text);
    if (flag_of(reply, "test_clock"))
        say("This is a test database: it takes writes with --now.");
}

void view_clock_reset(const struct view *view, const json_t *reply)
{
    if (time_of(reply, "was") == time_of(reply, "now")) {
        say("The clock is not ahead: it is %s.", spoken(view, reply, "now").text);
        return;
    }
    announce(TONE_GOOD, "Set", "the clock back from %s to %s.", spoken(view, reply, "was").text,
             spoken(view, reply, "now").text);
    g_autofree char *revived = joined(reply, "revived");
    if (*revived)
        say("These had ended too soon, and are in force again: %s.", revived);
}

void view_operations(const struct view *view, const json_t *reply)
{
    (void)view;
    struct table *table = table_create(WORDS("OPERATION", "SUMMARY"));
    for (size_t i = 0; i < count_of(reply, "operations"); i++) {
        const json_t *operation = item_of(reply, "operations", i);
        table_add(table, WORDS(text_of(operation, "op"), text_of(operation, "summary")));
    }
    table_finish(table);
}

static void say_disagreement(const json_t *disagreement)
{
    const char *pool = text_of(disagreement, "pool");
    const char *id = text_of(disagreement, "id");
    say("  %-10s %s%s%s%s%s", text_of(disagreement, "topic"), id ? id : "",
        id && pool ? " in " : "", pool ? pool : "", id || pool ? ": " : "",
        text_of(disagreement, "message"));
}

void view_verify(const struct view *view, const json_t *reply)
{
    (void)view;
    const json_t *checked = json_object_get(reply, "checked");
    int64_t found = number_of(reply, "found");
    int64_t listed = (int64_t)count_of(reply, "disagreements");
    if (found == 0) {
        announce(TONE_GOOD,
                 "All agrees:", "%s, %s (%" PRId64 " unfinished), the meter and the log.",
                 counted(number_of(checked, "pools"), "pool").text,
                 counted(number_of(checked, "promises"), "promise").text,
                 number_of(checked, "unfinished"));
        return;
    }
    announce(TONE_BAD, "Found", "%s:", counted(found, "disagreement").text);
    for (int64_t i = 0; i < listed; i++)
        say_disagreement(item_of(reply, "disagreements", (size_t)i));
    if (found > listed)
        say("  and %" PRId64 " more of those kinds.", found - listed);
    say("Nothing was changed. Keep a copy of the database; then restore a backup that passes, or "
        "release the promises that are named and book them again.");
}
