#include "cli/request.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <unistd.h>

#include "base/json.h"
#include "cli/includes.h"
#include "client/client.h"

enum {
    NOTICES_SHOWN = 20
};

int open_input(const char *path, struct failure *failure)
{
    int fd = g_str_equal(path, "-") ? dup(STDIN_FILENO) : open(path, O_RDONLY);
    if (fd < 0)
        failure_set(failure, FAILURE_INVALID, "%s can't be read: %s", quote(path).text,
                    g_strerror(errno));
    return fd;
}

static bool check_text(const GString *text, const char *path, struct failure *failure)
{
    if (text->len > MAX_REQUEST_BYTES)
        return invalid(failure, "%s is larger than the limit of %d MiB; split it", quote(path).text,
                       MAX_REQUEST_BYTES >> 20);
    return strlen(text->str) == text->len ||
           invalid(failure, "%s is not UTF-8 text; save the file as UTF-8", quote(path).text);
}

char *read_text(const char *path, struct failure *failure)
{
    int fd = open_input(path, failure);
    if (fd < 0)
        return NULL;
    g_autoptr(GString) text = g_string_new(NULL);
    char block[1 << 16];
    ssize_t count = 0;
    while (text->len <= MAX_REQUEST_BYTES && (count = read(fd, block, sizeof block)) > 0)
        g_string_append_len(text, block, count);
    bool ok = count >= 0
                  ? check_text(text, path, failure)
                  : invalid(failure, "%s can't be read: %s", quote(path).text, g_strerror(errno));
    close(fd);
    return ok ? g_utf8_make_valid(text->str, (gssize)text->len) : NULL;
}

/* One object, a list of them, or one on each line. */
static bool add_json(json_t *list, const char *text, struct failure *failure)
{
    struct failure as_whole;
    g_autoptr(json_t) whole = client_parse(text, strlen(text), &as_whole);
    if (whole)
        return (json_is_array(whole) ? json_array_extend : json_array_append)(list, whole) == 0;
    size_t before = json_array_size(list);
    g_auto(GStrv) lines = g_strsplit(text, "\n", 0);
    for (size_t i = 0; lines[i]; i++) {
        if (!*g_strstrip(lines[i]))
            continue;
        if (json_array_append_new(list, client_parse(lines[i], strlen(lines[i]), failure)) == 0)
            continue;
        if (json_array_size(list) > before)
            return failed_in(failure, "line %zu", i + 1);
        break;
    }
    /* An empty file is more likely a failed command's output than a list of nothing. */
    return json_array_size(list) > before || invalid(failure, "%s", as_whole.message);
}

/* project=a,name=x,nodes=3 */
static bool add_pairs(json_t *list, const struct field *fields, const char *text,
                      struct failure *failure)
{
    json_t *record = append_object(list);
    g_auto(GStrv) pairs = g_regex_split_simple(",(?=\\s*[\\w-]+\\s*=)", text, 0, 0);
    for (char **pair = pairs; *pair; pair++) {
        g_auto(GStrv) sides = g_strsplit(*pair, "=", 2);
        if (g_strv_length(sides) < 2)
            return invalid(failure, "%s is not of the form field=value", quote(*pair).text);
        const char *name = g_strdelimit(g_strstrip(sides[0]), "-", '_');
        if (json_object_get(record, name))
            return invalid(failure, "%s is given twice; repeat the option for each item",
                           quote(name).text);
        put(record, name, field_from_text(field_find(fields, name), g_strstrip(sides[1])));
    }
    return true;
}

static bool add_items(json_t *list, const struct field *field, const char *value,
                      struct failure *failure)
{
    const char *start = value + strspn(value, " \t\r\n");
    if (*start == '[' || *start == '{')
        return add_json(list, value, failure);
    if (field->type == FIELD_LABELS) {
        g_auto(GStrv) labels = g_strsplit(value, ",", 0);
        for (char **label = labels; *label; label++)
            if (*g_strstrip(*label))
                append_text(list, *label);
        return true;
    }
    if (strchr(value, '=') && !g_file_test(value, G_FILE_TEST_EXISTS))
        return add_pairs(list, field->items, value, failure);
    g_autofree char *text = read_text(value + (*value == '@'), failure);
    return text && text_check_decoded(text, failure) &&
           add_json(list, text_after_bom(text), failure);
}

static bool set_record(json_t *request, const struct field *field, const char *value,
                       struct failure *failure)
{
    g_autoptr(json_t) list = json_array();
    if (json_object_get(request, field->name))
        return invalid(failure, "it is given twice");
    if (!(*value == '{' ? add_json(list, value, failure)
                        : add_pairs(list, field->items, value, failure)))
        return false;
    return json_object_set(request, field->name, json_array_get(list, 0)) == 0;
}

static bool set_field(json_t *request, const struct field *field, const char *value,
                      struct failure *failure)
{
    json_t *earlier = json_object_get(request, field->name);
    if (value && !g_utf8_validate(value, -1, NULL))
        return invalid(failure, "%s: %s is not UTF-8", field->name, quote(value).text);
    if (value && (field->type == FIELD_LABELS || field->type == FIELD_RECORDS))
        return add_items(earlier ? earlier : put_list(request, field->name), field, value,
                         failure) ||
               failed_in(failure, "%s", field->name);
    if (value && field->type == FIELD_RECORD)
        return set_record(request, field, value, failure) || failed_in(failure, "%s", field->name);
    g_autoptr(json_t) given = value ? field_from_text(field, value) : json_true();
    if (earlier && !json_equal(earlier, given))
        return invalid(failure, "%s is given twice", field->name);
    put(request, field->name, g_steal_pointer(&given));
    return true;
}

/* Where a command takes a pool or an id, the slash tells which. An argument for text is a file. */
static bool set_argument(json_t *request, const struct operation *command, const char *name,
                         const char *word, struct failure *failure)
{
    const struct field *field = field_find(command->fields, name);
    const struct field *id = field_find(command->fields, "id");
    if (id && strchr(word, '/'))
        field = id;
    if (!g_str_equal(name, "text"))
        return set_field(request, field, word, failure);
    const char *format = json_string_value(json_object_get(request, "format"));
    bool has_includes = format && g_ascii_strcasecmp(format, "slurm-conf") == 0;
    g_autofree char *text = (has_includes ? read_with_includes : read_text)(word, failure);
    return text && set_field(request, field, text, failure);
}

/* For a word that the command has no place for. */
static const char *advice_on(const char *word)
{
    if (g_unichar_type(g_utf8_get_char_validated(word, -1)) == G_UNICODE_DASH_PUNCTUATION)
        return "an option starts with two plain hyphens";
    if (strchr(word, '='))
        return "options are written as --field value";
    return "a value needs an option before it, and quotes if it has a space";
}

static bool set_arguments(json_t *request, const struct invocation *invocation,
                          struct failure *failure)
{
    const struct operation *command = invocation->command;
    for (size_t i = 0; invocation->arguments[i]; i++) {
        const char *word = invocation->arguments[i];
        if (!command->arguments[i])
            return invalid(failure, "%s is not expected here; %s. For example: earmark %s",
                           quote(word).text, advice_on(word), command->example);
        if (!set_argument(request, command, command->arguments[i], word, failure))
            return false;
    }
    return true;
}

/* In place of a list, the stages' file may have one object with `stages` and other fields of the
 * command. The command line's own options count for more. */
static bool lift_stages(json_t *request, const struct operation *command, struct failure *failure)
{
    const json_t *list = json_object_get(request, "stages");
    g_autoptr(json_t) whole = json_incref(json_array_get(list, 0));
    if (json_array_size(list) != 1 || !json_object_get(whole, "stages"))
        return true;
    json_object_del(whole, "op");
    if (!fields_check_known(command->fields, NULL, whole, failure))
        return failed_in(failure, "stages");
    json_object_del(request, "stages");
    return json_object_update_missing(request, whole) == 0;
}

json_t *request_build(const struct invocation *invocation, struct failure *failure)
{
    g_autoptr(json_t) request = json_object();
    if (!set_arguments(request, invocation, failure))
        return NULL;
    for (guint i = 0; i < invocation->options->len; i++) {
        const struct option_given *option =
            &g_array_index(invocation->options, struct option_given, i);
        const struct field *field = invocation_field(invocation, option->name);
        if (field != field_find(global_fields, option->name) &&
            !set_field(request, field, option->value, failure))
            return NULL;
    }
    /* A program that gives no place to start from learns where the end is; a person wants to read.
     */
    if (g_str_equal(invocation->command->name, "notices") && !json_object_get(request, "after") &&
        !json_object_get(request, "last"))
        put_number(request, "last", NOTICES_SHOWN);
    return lift_stages(request, invocation->command, failure) ? g_steal_pointer(&request) : NULL;
}

bool request_check_complete(const json_t *request, const struct operation *command,
                            struct failure *failure)
{
    for (const struct field *field = command->fields; field->name; field++) {
        if (!field->required || json_object_get(request, field->name))
            continue;
        struct short_text name = g_strv_contains(command->arguments, field->name)
                                     ? short_text_of("the %s", field->name)
                                     : short_text_of("--%s", option_name(field->name).text);
        struct short_text lack = g_str_equal(field->name, "text")
                                     ? short_text_of("the file is missing")
                                     : short_text_of("%s is missing: %s", name.text, field->help);
        return invalid(failure, "%s. For example: earmark %s", lack.text, command->example);
    }
    return true;
}
