#include "model/roster.h"

struct roster *roster_copy(const struct roster *roster)
{
    struct roster copy = {g_strdupv(roster->members), g_strdupv(roster->leads),
                          g_strdupv(roster->groups), roster->everyone};
    return g_memdup2(&copy, sizeof copy);
}

void roster_free(void *item)
{
    struct roster *roster = item;
    if (!roster)
        return;
    g_strfreev(roster->members);
    g_strfreev(roster->leads);
    g_strfreev(roster->groups);
    g_free(roster);
}

static bool same_names(char *const *first, char *const *second)
{
    return g_strv_equal((const char *const *)first, (const char *const *)second);
}

bool roster_equal(const struct roster *first, const struct roster *second)
{
    return same_names(first->members, second->members) && same_names(first->leads, second->leads) &&
           same_names(first->groups, second->groups) && first->everyone == second->everyone;
}

static void append_names(GString *text, const char *lead, char *const *names)
{
    for (char *const *name = names; *name; name++)
        g_string_append_printf(text, "%s%s", name == names ? lead : ", ", *name);
}

char *roster_text(const struct roster *roster)
{
    GString *text = g_string_new(*roster->members ? "" : "no members");
    append_names(text, "members ", roster->members);
    append_names(text, "; leads ", roster->leads);
    append_names(text, "; groups ", roster->groups);
    g_string_append(text, roster->everyone ? "; everyone" : "");
    return g_string_free(text, FALSE);
}
