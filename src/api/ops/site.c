/* What belongs to the whole site: the projects' members, and the clock. */
#include "api/handlers.h"
#include "api/paging.h"
#include "api/render/reply.h"
#include "base/text.h"

static void put_project(json_t *object, const char *project, char *const *members)
{
    put_text(object, "project", project);
    json_t *list = put_list(object, "members");
    for (; *members; members++)
        append_text(list, *members);
}

static char **sorted_without_repeats(const json_t *names)
{
    g_autoptr(GPtrArray) sorted = g_ptr_array_new();
    for (size_t i = 0; i < json_array_size(names); i++)
        g_ptr_array_add(sorted, (char *)json_string_value(json_array_get(names, i)));
    text_sort(sorted);
    g_autoptr(GStrvBuilder) unique = g_strv_builder_new();
    for (guint i = 0; i < sorted->len; i++)
        if (i == 0 || !g_str_equal(sorted->pdata[i], sorted->pdata[i - 1]))
            g_strv_builder_add(unique, sorted->pdata[i]);
    return g_strv_builder_end(unique);
}

bool run_project_set(struct call *call, const struct args *args, json_t *reply)
{
    char *const *before = ledger_members(call->ledger, args->project, call->failure);
    if (!before)
        return false;
    g_auto(GStrv) members = sorted_without_repeats(args->members);
    put_project(reply, args->project, members);
    if (!g_strv_equal((const char *const *)before, (const char *const *)members))
        ledger_put_members(call->ledger, args->project, g_steal_pointer(&members), &call->cause);
    return true;
}

bool run_project_list(struct call *call, const struct args *args, json_t *reply)
{
    g_autoptr(GPtrArray) projects = ledger_projects(call->ledger, call->failure);
    json_t *list = put_list(reply, "projects");
    for (guint i = 0; projects && i < projects->len; i++)
        put_project(append_object(list), projects->pdata[i],
                    ledger_members(call->ledger, projects->pdata[i], call->failure));
    return projects && page_cut(call, args, reply, "projects", (const char *[]){"project", NULL});
}

bool run_clock(struct call *call, const struct args *args, json_t *reply)
{
    (void)args;
    const struct site_row *site = ledger_site(call->ledger);
    put_time(reply, "now", call->moment.now);
    put_time(reply, "last_write", site->last_seq ? site->clock : NEVER);
    put_flag(reply, "test_clock", site->test_clock);
    return true;
}

static void note_revival(const struct promise_row *promise, void *revived)
{
    append_id(revived, promise->project, promise->name);
}

bool run_clock_reset(struct call *call, const struct args *args, json_t *reply)
{
    (void)args;
    put_time(reply, "now", call->clock);
    put_time(reply, "was", call->moment.now);
    json_t *revived = put_list(reply, "revived");
    return call->clock == call->moment.now || clock_reset(call->ledger, call->clock, &call->cause,
                                                          note_revival, revived, call->failure);
}
