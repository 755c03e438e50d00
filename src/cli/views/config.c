/* The configuration file, and what applying one changes. */
#include "cli/views/policy.h"

void view_config(const struct view *view, const json_t *reply)
{
    (void)view;
    (void)fputs(text_of(reply, "text"), stdout);
}

/* A list of members is shown by those that the other list lacks. */
static void say_value(enum tone tone, const char *mark, const json_t *setting, const char *side,
                      const char *other_side)
{
    const json_t *value = json_object_get(setting, side);
    g_autoptr(GHashTable) common = g_hash_table_new(g_str_hash, g_str_equal);
    g_autoptr(GString) text = g_string_new(json_string_value(value));
    for (size_t i = 0; i < count_of(setting, other_side); i++)
        g_hash_table_add(common, (char *)json_string_value(item_of(setting, other_side, i)));
    for (size_t i = 0; i < json_array_size(value); i++) {
        const char *name = json_string_value(json_array_get(value, i));
        if (!g_hash_table_contains(common, name))
            g_string_append_printf(text, "%s%s", text->len ? ", " : "", name);
    }
    if (text->len)
        announce(tone, mark, "  %s = %s", text_of(setting, "setting"), text->str);
}

void view_config_changes(const struct view *view, const json_t *reply)
{
    (void)view;
    size_t count = count_of(reply, "changes");
    for (size_t i = 0; i < count; i++) {
        const json_t *change = item_of(reply, "changes", i);
        bool added = has_text(change, "action", "add");
        const char *mark = has_text(change, "action", "remove") ? "-" : " ";
        announce(added ? TONE_GOOD : TONE_BAD, added ? "+" : mark, "[%s]",
                 text_of(change, "section"));
        for (size_t j = 0; j < count_of(change, "settings"); j++) {
            say_value(TONE_BAD, "-", item_of(change, "settings", j), "from", "to");
            say_value(TONE_GOOD, "+", item_of(change, "settings", j), "to", "from");
        }
    }
    if (count == 0)
        say("The site is as the file has it; nothing changes.");
    else if (flag_of(reply, "dry_run"))
        say("The file would change %s.", counted((int64_t)count, "section").text);
    else
        announce(TONE_GOOD, "Applied", "the file: %s changed.",
                 counted((int64_t)count, "section").text);
    say_excesses(reply);
}
