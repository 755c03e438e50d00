#include "api/field.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "base/duration.h"
#include "base/instant.h"
#include "base/size.h"
#include "base/when.h"

const char *field_type_name(enum field_type type)
{
    static const char *const names[] = {
        [FIELD_NAME] = "name",     [FIELD_LABEL] = "name",     [FIELD_TEXT] = "text",
        [FIELD_ID] = "id",         [FIELD_CHOICE] = "choice",  [FIELD_FLAG] = "flag",
        [FIELD_COUNT] = "count",   [FIELD_MEMORY] = "memory",  [FIELD_TIME] = "time",
        [FIELD_END] = "time",      [FIELD_LABELS] = "names",   [FIELD_DURATION] = "duration",
        [FIELD_RECORDS] = "list",  [FIELD_HOSTS] = "hostlist", [FIELD_NODES] = "nodes",
        [FIELD_RECORD] = "object", [FIELD_DECIMAL] = "number",
    };
    return names[type];
}

const struct field *field_find(const struct field *fields, const char *name)
{
    for (; fields && fields->name; fields++)
        if (strcmp(fields->name, name) == 0)
            return fields;
    return NULL;
}

bool fields_check_known(const struct field *fields, const struct field *more, json_t *object,
                        struct failure *failure)
{
    const char *name = NULL;
    json_t *value = NULL;
    json_object_foreach (object, name, value) {
        if (field_find(fields, name) || field_find(more, name))
            continue;
        struct guess guess = {.typed = name};
        for (; fields->name; fields++)
            guess_offer(&guess, fields->name);
        for (; more && more->name; more++)
            guess_offer(&guess, more->name);
        return invalid(failure, "unknown field %s%s", quote(name).text, guess_hint(&guess).text);
    }
    return true;
}

static struct short_text shown(const json_t *value)
{
    if (json_is_string(value))
        return quote(json_string_value(value));
    if (json_is_array(value) || json_is_object(value))
        return short_text_of(json_is_array(value) ? "a list" : "an object");
    char *text = json_dumps(value, JSON_ENCODE_ANY | JSON_REAL_PRECISION(15));
    struct short_text short_text = short_text_of("%s", text);
    free(text);
    return short_text;
}

static bool mismatch(const json_t *value, const char *expected, struct failure *failure)
{
    return invalid(failure, "%s is not %s", shown(value).text, expected);
}

/* A JSON number without its fraction, saturated far beyond every limit. */
static int64_t whole_part(const json_t *number)
{
    if (json_is_integer(number))
        return json_integer_value(number);
    return (int64_t)CLAMP(json_real_value(number), -0x1p62, 0x1p62);
}

static bool is_whole(const json_t *value)
{
    return json_is_integer(value) ||
           (json_is_real(value) && (ABS(json_real_value(value)) >= 0x1p62 ||
                                    (double)whole_part(value) == json_real_value(value)));
}

static bool check_range(const json_t *value, int64_t number, int64_t least, int64_t most,
                        struct failure *failure)
{
    if (number < least)
        return invalid(failure, "%s is less than %" PRId64, shown(value).text, least);
    return number <= most ||
           invalid(failure, "%s is more than the limit of %" PRId64, shown(value).text, most);
}

static bool read_count(const struct field *field, const json_t *value, int64_t *count,
                       struct failure *failure)
{
    if (is_whole(value))
        *count = whole_part(value);
    else if (!json_is_string(value))
        return mismatch(value, "a whole number", failure);
    else if (!count_parse(json_string_value(value), count, failure))
        return false;
    return check_range(value, *count, field->least, field->most, failure);
}

static bool read_decimal(const struct field *field, const json_t *value, int64_t *millionths,
                         struct failure *failure)
{
    char text[G_ASCII_DTOSTR_BUF_SIZE];
    if (!json_is_number(value) && !json_is_string(value))
        return mismatch(value, "a number", failure);
    double number = json_number_value(value);
    if (number < 0 || number > (double)field->most)
        return check_range(value, number < 0 ? -1 : INT64_MAX, 0, field->most, failure);
    g_ascii_formatd(text, sizeof text, number > 0 && number < 1e-6 ? "%.18f" : "%.6f", number);
    return decimal_parse(json_is_string(value) ? json_string_value(value) : text, millionths,
                         failure) &&
           check_range(value, (*millionths + MILLION - 1) / MILLION, 0, field->most, failure);
}

static bool read_duration(const json_t *value, int64_t *seconds, struct failure *failure)
{
    if (is_whole(value))
        *seconds = whole_part(value);
    else if (!json_is_string(value))
        return mismatch(value, "a whole number of seconds, or text such as \"90m\"", failure);
    else if (!duration_parse(json_string_value(value), seconds, failure))
        return false;
    if (*seconds < 1)
        return mismatch(value, "at least a second", failure);
    return *seconds <= MAX_TIME || invalid(failure, "%s is too long", shown(value).text);
}

static bool read_time(const struct field *field, const json_t *value, const struct moment *moment,
                      int64_t *time, struct failure *failure)
{
    if (json_is_number(value)) {
        *time = whole_part(value);
        return (*time >= 0 && *time <= MAX_TIME) ||
               mismatch(value, "seconds since 1970, up to the year 9999", failure);
    }
    if (!json_is_string(value))
        return mismatch(value, "a time", failure);
    return when_parse(json_string_value(value), moment->now, moment->zone, time, failure) &&
           (*time != NEVER || field->type == FIELD_END ||
            invalid(failure, "only an end can be 'never'"));
}

static bool read_choice(const struct field *field, const json_t *value, int64_t *index,
                        struct failure *failure)
{
    *index = json_is_string(value) ? text_index(json_string_value(value), field->choices) : -1;
    if (*index >= 0)
        return true;
    g_autofree char *choices = g_strjoinv(", ", (char **)field->choices);
    return mismatch(value, short_text_of("one of: %s", choices).text, failure);
}

/* A hostlist has a letter or a bracket, and isn't a number such as 1e3. */
static bool read_nodes(const struct field *field, const json_t *value, int64_t *count,
                       struct failure *failure)
{
    const char *text = json_string_value(value);
    char *rest = NULL;
    if (text && g_ascii_isdigit(*text))
        g_ascii_strtod(text, &rest);
    if (text && strpbrk(text, G_CSET_A_2_Z G_CSET_a_2_z "[") && !(rest && !*rest))
        *count = -1;
    else if (text && !*text && field->may_be_empty)
        *count = 0;
    else
        return read_count(field, value, count, failure);
    return true;
}

static bool read_number(const struct field *field, const json_t *value, const struct moment *moment,
                        int64_t *number, struct failure *failure)
{
    switch (field->type) {
    case FIELD_CHOICE:
        return read_choice(field, value, number, failure);
    case FIELD_FLAG:
        *number = json_is_true(value);
        return json_is_boolean(value) || mismatch(value, "true or false", failure);
    case FIELD_NODES:
        return read_nodes(field, value, number, failure);
    case FIELD_COUNT:
        return read_count(field, value, number, failure);
    case FIELD_MEMORY:
        return json_is_string(value)
                   ? memory_parse(json_string_value(value), number, failure)
                   : mismatch(value, "an amount with a unit, such as \"64G\"", failure);
    case FIELD_DECIMAL:
        return read_decimal(field, value, number, failure);
    case FIELD_DURATION:
        *number = NEVER;
        return (field->may_be_never && g_strcmp0(json_string_value(value), "never") == 0) ||
               read_duration(value, number, failure);
    default:
        return read_time(field, value, moment, number, failure);
    }
}

static bool read_text(enum field_type type, const json_t *value, const char **text,
                      struct failure *failure)
{
    *text = json_string_value(value);
    if (!*text)
        return mismatch(value, "text", failure);
    if (type == FIELD_NAME)
        return text_check_name(*text, failure);
    return type != FIELD_LABEL || text_check_label(*text, failure);
}

static bool read_id(const struct field *field, const json_t *value, const struct moment *moment,
                    struct id *id, struct failure *failure)
{
    const char *text = json_string_value(value);
    const char *slash = text ? strchr(text, '/') : NULL;
    if (!slash || slash == text || !slash[1] || slash - text > MAX_NAME_BYTES)
        return mismatch(value, "of the form project/name", failure);
    g_strlcpy(id->project, text, (size_t)(slash - text) + 1);
    id->name = slash + 1;
    slash = field->of_occurrence ? strchr(id->name, '/') : NULL;
    if (slash && slash - id->name <= MAX_NAME_BYTES) {
        struct failure ignored;
        g_strlcpy(id->series, id->name, (size_t)(slash - id->name) + 1);
        id->name = id->series;
        id->occurrence.given = true;
        if (!when_parse(slash + 1, moment->now, moment->zone, &id->occurrence.value, &ignored) ||
            id->occurrence.value == NEVER)
            return mismatch(value, "of the form project/name or project/name/START", failure);
    }
    return text_check_name(id->project, failure) && text_check_name(id->name, failure);
}

static bool read_list(const struct field *field, json_t *value, struct failure *failure)
{
    if (!json_is_array(value))
        return mismatch(value, "a list", failure);
    if (field->most && (int64_t)json_array_size(value) > field->most)
        return invalid(failure, "%zu items are more than the limit of %" PRId64,
                       json_array_size(value), field->most);
    size_t i = 0;
    json_t *item = NULL;
    json_array_foreach (value, i, item) {
        const char *label = NULL;
        bool ok = field->type == FIELD_LABELS
                      ? read_text(FIELD_LABEL, item, &label, failure)
                      : json_is_object(item) || mismatch(item, "an object", failure);
        if (!ok)
            return failed_in(failure, "item %zu", i + 1);
    }
    return true;
}

static bool read_field(const struct field *field, json_t *value, const struct moment *moment,
                       void *member, struct failure *failure)
{
    switch (field->type) {
    case FIELD_NAME:
    case FIELD_LABEL:
    case FIELD_TEXT:
    case FIELD_HOSTS:
        return read_text(field->type, value, member, failure);
    case FIELD_ID:
        return read_id(field, value, moment, member, failure);
    case FIELD_LABELS:
    case FIELD_RECORDS:
        *(json_t **)member = value;
        return read_list(field, value, failure);
    case FIELD_RECORD:
        *(json_t **)member = value;
        return json_is_object(value) || mismatch(value, "an object", failure);
    default:
        *(struct number *)member = (struct number){.given = true, .text = json_string_value(value)};
        return read_number(field, value, moment, &((struct number *)member)->value, failure);
    }
}

bool fields_read(const struct field *fields, json_t *object, const struct moment *moment,
                 void *target, struct failure *failure)
{
    for (const struct field *field = fields; field->name; field++) {
        json_t *value = json_object_get(object, field->name);
        if (!value || json_is_null(value)) {
            if (field->required)
                return invalid(failure, "%s is missing: %s", field->name, field->help);
        } else if (!read_field(field, value, moment, (char *)target + field->offset, failure)) {
            return failed_in(failure, "%s", field->name);
        }
    }
    return true;
}

bool fields_read_all(const struct field *fields, json_t *object, const struct moment *moment,
                     void *target, struct failure *failure)
{
    return fields_check_known(fields, NULL, object, failure) &&
           fields_read(fields, object, moment, target, failure);
}

static json_t *number_value(const struct field *field, const struct number *number)
{
    switch (field->type) {
    case FIELD_CHOICE:
        return json_string(field->choices[number->value]);
    case FIELD_FLAG:
        return json_boolean(number->value);
    case FIELD_MEMORY:
        return json_string(memory_text(number->value).text);
    case FIELD_DECIMAL:
        return json_string(decimal_text(number->value).text);
    case FIELD_NODES:
        return number->value < 0 ? json_string(number->text) : json_integer(number->value);
    default:
        return number->value == NEVER ? json_string("never") : json_integer(number->value);
    }
}

/* NULL if it is not given. */
static json_t *value_of(const struct field *field, const void *member)
{
    const struct id *id = member;
    const struct number *number = member;
    switch (field->type) {
    case FIELD_NAME:
    case FIELD_LABEL:
    case FIELD_TEXT:
    case FIELD_HOSTS:
        return json_string(*(const char *const *)member);
    case FIELD_ID:
        if (id->occurrence.given)
            return json_sprintf("%s/%s/%s", id->project, id->name,
                                instant_utc(id->occurrence.value).text);
        return id->name ? json_sprintf("%s/%s", id->project, id->name) : NULL;
    case FIELD_LABELS:
    case FIELD_RECORDS:
    case FIELD_RECORD:
        return json_incref(*(json_t *const *)member);
    default:
        return number->given ? number_value(field, number) : NULL;
    }
}

void fields_write(const struct field *fields, const void *source, json_t *object)
{
    for (const struct field *field = fields; field->name; field++)
        json_object_set_new(object, field->name,
                            value_of(field, (const char *)source + field->offset));
}

int flag_parse(const char *text)
{
    static const char *const words[] = {"no", "yes", "off", "on", "false", "true", "0", "1", NULL};
    int index = text_index(text, words);
    return index < 0 ? -1 : index % 2;
}

json_t *field_from_text(const struct field *field, const char *text)
{
    int flag = field && field->type == FIELD_FLAG ? flag_parse(text) : -1;
    return flag < 0 ? json_string(text) : json_boolean(flag);
}
