#include "formats/entry.h"

GPtrArray *entries_new(void)
{
    return g_ptr_array_new_with_free_func((GDestroyNotify)entry_destroy);
}

struct entry *entry_create(struct origin origin, const char *name)
{
    struct entry *entry = g_new0(struct entry, 1);
    entry->origin = origin;
    entry->name = name;
    entry->cores_on = g_hash_table_new(g_str_hash, g_str_equal);
    for (int list = 0; list < ACCESS_LISTS; list++)
        entry->access[list] = g_ptr_array_new();
    return entry;
}

void entry_destroy(struct entry *entry)
{
    if (!entry)
        return;
    g_hash_table_unref(entry->cores_on);
    for (int list = 0; list < ACCESS_LISTS; list++)
        g_ptr_array_unref(entry->access[list]);
    g_free(entry);
}

const char *entry_first_admitted(const struct entry *entry, enum access_list list)
{
    const GPtrArray *names = entry->access[list];
    for (guint i = 0; i < names->len; i++)
        if (*(const char *)names->pdata[i] != '-')
            return names->pdata[i];
    return NULL;
}

const char *entry_project(const struct entry *entry)
{
    const char *account =
        entry->project ? entry->project : entry_first_admitted(entry, LIST_ACCOUNTS);
    return account ? account : entry->name;
}

bool entry_has_access_list(const struct entry *entry)
{
    for (int list = 0; list < ACCESS_LISTS; list++)
        if (entry->access[list]->len > 0)
            return true;
    return false;
}

void entry_keep_denials(struct entry *entry, enum access_list list)
{
    GPtrArray *names = entry->access[list];
    guint kept = 0;
    for (guint i = 0; i < names->len; i++)
        if (*(const char *)names->pdata[i] == '-')
            names->pdata[kept++] = names->pdata[i];
    g_ptr_array_set_size(names, (int)kept);
}

static void append_names(GString *text, const struct entry *entry, bool denied, const char *lead)
{
    static const char *const nouns[] = {"user", "group", "project"};
    for (int list = 0; list < ACCESS_LISTS; list++) {
        for (guint i = 0; i < entry->access[list]->len; i++) {
            const char *name = entry->access[list]->pdata[i];
            if ((*name == '-') != denied)
                continue;
            g_string_append_printf(text, "%sthe %s %s", lead, nouns[list],
                                   quote(name + denied).text);
            lead = ", ";
        }
    }
}

char *entry_access_text(const struct entry *entry)
{
    if (!entry_has_access_list(entry))
        return g_strdup_printf("the project %s", quote(entry_project(entry)).text);
    GString *text = g_string_new(NULL);
    append_names(text, entry, false, "");
    if (text->len == 0)
        g_string_append(text, "everybody");
    append_names(text, entry, true, " except ");
    return g_string_free(text, FALSE);
}
