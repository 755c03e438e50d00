#include "formats/conf.h"

#include <inttypes.h>
#include <string.h>

#include "base/bounds.h"
#include "base/ranges.h"
#include "base/scan.h"

#define ORIGIN_MARK "earmark-line "

struct conf_cursor conf_start(struct reading *reading, const char *text)
{
    return (struct conf_cursor){.reading = reading, .at = text_after_bom(text)};
}

static const char *keep_trimmed(struct reading *reading, const char *start, const char *end)
{
    g_autofree char *copy = g_strndup(start, (size_t)(end - start));
    const char *first = copy;
    scan_blanks(&first);
    const char *stop = first;
    for (const char *at = first; !scan_end(&at);)
        stop = ++at;
    copy[stop - copy] = '\0';
    return reading_keep(reading, first);
}

/* Moves past a line, and returns where its text ends. */
static const char *take_line(struct conf_cursor *cursor)
{
    const char *start = cursor->at;
    cursor->last.line++;
    cursor->last.position++;
    return start + scan_line(&cursor->at);
}

bool conf_next_raw(struct conf_cursor *cursor, struct conf_line *line)
{
    const char *start = cursor->at;
    if (*start == '\0')
        return false;
    const char *end = take_line(cursor);
    *line = (struct conf_line){cursor->last, keep_trimmed(cursor->reading, start, end), ""};
    return true;
}

void conf_append_origin(GString *text, const char *file, int line)
{
    g_autofree char *shown = text_printable(file ? file : "");
    if (text->len > 0 && text->str[text->len - 1] != '\n')
        g_string_append_c(text, '\n');
    g_string_append_printf(text, "#" ORIGIN_MARK "%d %s\n", line, shown);
}

static void follow_origin(struct conf_cursor *cursor, const char *comment)
{
    if (!g_str_has_prefix(comment, ORIGIN_MARK))
        return;
    const char *at = comment + strlen(ORIGIN_MARK);
    int64_t line = 0;
    if (!scan_digits(&at, &line) || line > MAX_REQUEST_BYTES)
        return;
    cursor->last.line = (int)line - 1;
    cursor->last.file = scan_end(&at) ? NULL : reading_keep(cursor->reading, at);
}

/* Appends a line up to its comment. Returns whether a backslash continues it. */
static bool append_part(struct conf_cursor *cursor, GString *text, const char **comment)
{
    const char *at = cursor->at;
    const char *end = take_line(cursor);
    size_t start = text->len;
    for (; at < end && *at != '#'; at++) {
        if (at[0] == '\\' && at[1] == '#')
            at++;
        g_string_append_c(text, *at);
    }
    *comment = at < end ? keep_trimmed(cursor->reading, at + 1, end) : "";
    while (text->len > start && g_ascii_isspace(text->str[text->len - 1]))
        g_string_truncate(text, text->len - 1);
    if (text->len == start || text->str[text->len - 1] != '\\')
        return false;
    g_string_truncate(text, text->len - 1);
    return true;
}

bool conf_next(struct conf_cursor *cursor, struct conf_line *line)
{
    if (*cursor->at == '\0')
        return false;
    g_autoptr(GString) text = g_string_new(NULL);
    bool goes_on = append_part(cursor, text, &line->comment);
    line->origin = cursor->last;
    while (goes_on && *cursor->at)
        goes_on = append_part(cursor, text, &line->comment);
    line->text = keep_trimmed(cursor->reading, text->str, text->str + text->len);
    follow_origin(cursor, line->comment);
    return true;
}

/* If a key and its '=' are at `at`, returns where they end. */
static const char *after_key(const char *at)
{
    if (!g_ascii_isalpha(*at))
        return NULL;
    while (g_ascii_isalnum(*at) || *at == '_')
        at++;
    scan_blanks(&at);
    return *at == '=' ? at + 1 : NULL;
}

static const char *next_key(const char *at)
{
    const char *quote_end = *at == '"' ? strchr(at + 1, '"') : NULL;
    for (at = quote_end ? quote_end : at; *at;)
        if (!scan_blanks(&at))
            at++;
        else if (after_key(at))
            break;
    return at;
}

static const char *keep_value(struct reading *reading, const char *start, const char *end)
{
    const char *value = keep_trimmed(reading, start, end);
    size_t length = strlen(value);
    bool quoted = length >= 2 && value[0] == '"' && value[length - 1] == '"';
    return quoted ? keep_trimmed(reading, value + 1, value + length - 1) : value;
}

static GArray *read_settings(struct reading *reading, const char *text,
                             const char *const *free_keys)
{
    GArray *settings = g_array_new(FALSE, FALSE, sizeof(struct setting));
    for (const char *at = text; !scan_end(&at);) {
        struct setting setting = {.key = ""};
        const char *value = after_key(at);
        if (value) {
            setting.key = keep_trimmed(reading, at, value - 1);
            at = value;
        }
        const char *end =
            *at != '"' && text_index(setting.key, free_keys) >= 0 ? at + strlen(at) : next_key(at);
        setting.value = keep_value(reading, at, end);
        g_array_append_val(settings, setting);
        at = end;
    }
    return settings;
}

GArray *conf_settings(struct reading *reading, const char *text)
{
    return read_settings(reading, text, WORDS(NULL));
}

GArray *conf_listed_settings(struct reading *reading, const char *text)
{
    return read_settings(reading, text, WORDS("Comment", "Reason", "Extra"));
}

GPtrArray *conf_items(struct reading *reading, const char *text, const char *separators)
{
    GPtrArray *items = g_ptr_array_new();
    for (const char *at = text; *at; scan_one_of(&at, separators)) {
        const char *start = at;
        for (int depth = 0; *at && (depth > 0 || !strchr(separators, *at)); at++)
            depth += (strchr("[({", *at) != NULL) - (strchr("])}", *at) != NULL);
        const char *item = keep_trimmed(reading, start, at);
        if (*item)
            g_ptr_array_add(items, (char *)item);
    }
    return items;
}

bool conf_number(struct setting setting, int64_t least, int64_t most, int64_t *number,
                 struct failure *failure)
{
    const char *at = setting.value;
    return (scan_digits(&at, number) && *at == '\0' && *number >= least && *number <= most) ||
           invalid(failure, "%s: %s is not a whole number from %" PRId64 " to %" PRId64,
                   setting.key, quote(setting.value).text, least, most);
}

bool conf_count_cores(struct setting setting, int64_t ids_per_core, int64_t *cores,
                      struct failure *failure)
{
    g_autoptr(GArray) set = ranges_parse(setting.value, MAX_PER_NODE - 1);
    if (!set)
        return invalid(failure, "%s: %s is not a list of IDs such as 0-3,8", setting.key,
                       quote(setting.value).text);
    FOR_EACH (struct range, ids, set)
        *ids = (struct range){ids->first / ids_per_core, (ids->stop - 1) / ids_per_core + 1, 1};
    ranges_tidy(set);
    ranges_level(set, 1);
    *cores = ranges_total(set);
    return true;
}
