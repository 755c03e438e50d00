#include "cli/shorthands.h"

#include <string.h>

#include "base/json.h"
#include "base/text.h"

enum {
    DAYS = 7
};

static const char *const day_names[DAYS] = {"MONDAY", "TUESDAY",  "WEDNESDAY", "THURSDAY",
                                            "FRIDAY", "SATURDAY", "SUNDAY"};

const struct field shorthand_fields[] = {
    {.name = "daily", .type = FIELD_FLAG, .help = "repeat it every day"},
    {.name = "weekdays", .type = FIELD_FLAG, .help = "repeat it from Monday to Friday"},
    {.name = "weekly",
     .type = FIELD_TEXT,
     .help = "repeat it on days such as mon,wed (default: the start's)"},
    {0},
};

/* By two or more of its first letters, or -1. */
static int day_named(char *name)
{
    size_t length = strlen(g_strstrip(name));
    for (int day = 0; length >= 2 && day < DAYS; day++)
        if (g_ascii_strncasecmp(name, day_names[day], length) == 0)
            return day;
    return -1;
}

unsigned days_read(const char *text)
{
    g_auto(GStrv) items = g_strsplit(text, ",", 0);
    unsigned days = 0;
    for (char **item = items; *item; item++) {
        g_auto(GStrv) ends = g_strsplit(*item, "-", 2);
        int day = ends[0] ? day_named(ends[0]) : -1;
        int last = ends[0] && ends[1] ? day_named(ends[1]) : day;
        if (day < 0 || last < 0)
            return 0;
        for (; day != last; day = (day + 1) % DAYS)
            days |= 1U << day;
        days |= 1U << last;
    }
    return days;
}

static void put_weekly(json_t *request, unsigned days)
{
    g_autoptr(GString) rule = g_string_new("FREQ=WEEKLY");
    const char *joint = ";BYDAY=";
    for (int day = 0; day < DAYS; day++) {
        if (days & 1U << day) {
            g_string_append_printf(rule, "%s%.2s", joint, day_names[day]);
            joint = ",";
        }
    }
    put_text(request, "repeat", rule->str);
}

static bool expand(json_t *request, const struct field *field, const json_t *value,
                   struct failure *failure)
{
    const char *text = json_string_value(value);
    if (json_object_get(request, "repeat"))
        return invalid(failure, "give only one of --repeat, --daily, --weekdays and --weekly");
    if (text && field->type == FIELD_FLAG)
        return invalid(failure, "--%s takes no value", field->name);
    if (text && !days_read(text))
        return invalid(failure, "weekly: %s is not a list of days, such as mon,wed or mon-thu",
                       quote(text).text);
    if (g_str_equal(field->name, "daily"))
        put_text(request, "repeat", "FREQ=DAILY");
    else if (g_str_equal(field->name, "weekdays"))
        put_weekly(request, days_read("mon-fri"));
    else
        put_weekly(request, text ? days_read(text) : 0);
    return true;
}

/* Minutes after midnight if the member is only a time of day, such as 9:30, and otherwise -1. */
static int64_t time_of_day(const json_t *request, const char *key)
{
    const char *text = json_string_value(json_object_get(request, key));
    if (!text || !g_regex_match_simple("^[0-9]{1,2}:[0-9]{2}$", text, 0, 0))
        return -1;
    return g_ascii_strtoll(text, NULL, 10) * 60 + g_ascii_strtoll(strchr(text, ':') + 1, NULL, 10);
}

static void put_on_day(json_t *request, const char *key, const char *day)
{
    put(request, key, json_sprintf("%s %s", day, json_string_value(json_object_get(request, key))));
}

/* The rule picks the days of a new series, so its times need no date: it begins today. */
static void date_times(json_t *request, const char *start_key, const char *end_key)
{
    int64_t start = time_of_day(request, start_key);
    int64_t end = time_of_day(request, end_key);
    if (start >= 0)
        put_on_day(request, start_key, "today");
    if (start >= 0 && end >= 0)
        put_on_day(request, end_key, end > start ? "today" : "tomorrow");
}

bool shorthands_expand(json_t *request, struct failure *failure)
{
    for (const struct field *field = shorthand_fields; field->name; field++) {
        const json_t *value = json_object_get(request, field->name);
        if (value && !json_is_false(value) && !expand(request, field, value, failure))
            return false;
        json_object_del(request, field->name);
    }
    if (json_object_get(request, "repeat") && !json_object_get(request, "id")) {
        date_times(request, "start", "end");
        date_times(request, "arrival", "deadline");
    }
    return true;
}
