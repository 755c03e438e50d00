#include "formats/settings.h"

#include <string.h>

#include "base/scan.h"
#include "base/text.h"

/* As comes with text that is pasted from a page. */
#define NO_BREAK_SPACE "\xc2\xa0"

static void clear_setting(void *setting)
{
    g_free(((struct section_setting *)setting)->key);
    g_free(((struct section_setting *)setting)->value);
}

static void clear_section(void *item)
{
    struct section *section = item;
    g_free(section->kind);
    g_free(section->name);
    g_array_unref(section->settings);
}

static bool is_quoted(const char *text)
{
    size_t length = strlen(text);
    return length >= 2 && (*text == '"' || *text == '\'') && text[length - 1] == *text;
}

static char *unquoted(const char *text)
{
    return is_quoted(text) ? g_strndup(text + 1, strlen(text) - 2) : g_strdup(text);
}

/* A comment starts with # or ;, at the start or after a blank. */
static char *value_in(char *text)
{
    for (char *at = is_quoted(g_strstrip(text)) ? NULL : text; at && *at; at++) {
        if (strchr("#;", *at) && (at == text || g_ascii_isspace(at[-1]))) {
            *at = '\0';
            break;
        }
    }
    if (is_quoted(g_strchomp(text)))
        return unquoted(text);
    GString *value = g_string_new(text);
    g_string_replace(value, NO_BREAK_SPACE, " ", 0);
    return g_strstrip(g_string_free(value, FALSE));
}

static bool add_section(GArray *sections, char *line, int number, struct failure *failure)
{
    char *close = strrchr(line, ']');
    const char *rest = close ? g_strchug(close + 1) : NULL;
    if (!rest || !strchr("#;", *rest))
        return invalid(failure, "%s is not of the form [kind name]", quote(line).text);
    *close = '\0';
    char *kind = g_strstrip(line + 1);
    size_t length = strcspn(kind, " \t");
    struct section section = {number, g_ascii_strdown(kind, (gssize)length),
                              unquoted(g_strchug(kind + length)),
                              g_array_new(FALSE, FALSE, sizeof(struct section_setting))};
    g_array_set_clear_func(section.settings, clear_setting);
    g_array_append_val(sections, section);
    return text_check_decoded(section.name, failure);
}

static bool add_setting(GArray *sections, char *line, int number, struct failure *failure)
{
    size_t length = strcspn(line, "=:");
    if (!line[length] || length == 0)
        return invalid(failure, "%s is not a [section], a line of key = value, or a # comment",
                       quote(line).text);
    if (sections->len == 0)
        return invalid(failure, "%s comes before the first [section]", quote(line).text);
    char *key = g_strdelimit(g_strchomp(g_ascii_strdown(line, (gssize)length)), "- ", '_');
    struct section_setting setting = {number, key, value_in(line + length + 1)};
    g_array_append_val(g_array_index(sections, struct section, sections->len - 1).settings,
                       setting);
    return text_check_decoded(setting.value, failure);
}

GArray *settings_parse(const char *text, struct failure *failure)
{
    g_autoptr(GArray) sections = g_array_new(FALSE, FALSE, sizeof(struct section));
    g_array_set_clear_func(sections, clear_section);
    const char *at = text_after_bom(text);
    for (int number = 1; *at; number++) {
        const char *start = at;
        g_autofree char *line = g_strstrip(g_strndup(start, scan_line(&at)));
        if (*line && *line != '#' && *line != ';' &&
            !(*line == '[' ? add_section : add_setting)(sections, line, number, failure)) {
            failure_locate(failure, "line %d", number);
            return NULL;
        }
    }
    return g_steal_pointer(&sections);
}

void settings_append(GString *text, const char *key, const char *value)
{
    const char *mark =
        is_quoted(value) || strpbrk(value, "#;") || strstr(value, NO_BREAK_SPACE) ? "\"" : "";
    g_string_append_printf(text, "%s = %s%s%s\n", key, mark, value, mark);
}
