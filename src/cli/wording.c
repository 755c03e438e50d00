#include "cli/wording.h"

#include <inttypes.h>

#include "base/duration.h"
#include "base/instant.h"
#include "base/when.h"

enum {
    MOST_JOINED = 8
};

const char *text_of(const json_t *object, const char *key)
{
    return json_string_value(json_object_get(object, key));
}

int64_t number_of(const json_t *object, const char *key)
{
    return json_integer_value(json_object_get(object, key));
}

bool flag_of(const json_t *object, const char *key)
{
    return json_is_true(json_object_get(object, key));
}

int64_t time_of(const json_t *object, const char *key)
{
    const char *text = text_of(object, key);
    g_autoptr(GTimeZone) utc = g_time_zone_new_utc();
    struct failure ignored;
    int64_t time = NEVER;
    return text && when_parse(text, 0, utc, &time, &ignored) ? time : NEVER;
}

size_t count_of(const json_t *object, const char *key)
{
    return json_array_size(json_object_get(object, key));
}

const json_t *item_of(const json_t *object, const char *key, size_t index)
{
    return json_array_get(json_object_get(object, key), index);
}

struct phrase number_cell(const json_t *object, const char *key)
{
    return phrase_of("%" PRId64, number_of(object, key));
}

struct phrase time_cell(const struct view *view, const json_t *object, const char *key)
{
    return instant_local(time_of(object, key), view->zone);
}

struct phrase spoken(const struct view *view, const json_t *object, const char *key)
{
    return instant_spoken(time_of(object, key), view->zone);
}

struct phrase span_of(const struct view *view, const json_t *object)
{
    int64_t length = length_between(time_of(object, "start"), time_of(object, "end"));
    if (length == NEVER)
        return phrase_of("from %s, with no end", spoken(view, object, "start").text);
    if (length < 0)
        return phrase_of("due to end on %s", spoken(view, object, "end").text);
    return phrase_of("from %s until %s (%s)", spoken(view, object, "start").text,
                     spoken(view, object, "end").text, duration_text(length).text);
}

char *joined(const json_t *object, const char *key)
{
    GString *text = g_string_new(NULL);
    size_t shown = MIN(count_of(object, key), MOST_JOINED);
    for (size_t i = 0; i < shown; i++)
        g_string_append_printf(text, "%s%s", i ? ", " : "",
                               json_string_value(item_of(object, key, i)));
    int64_t more = (int64_t)(count_of(object, key) - shown) + number_of(object, "more");
    if (more > 0)
        g_string_append_printf(text, " and %" PRId64 " more", more);
    return g_string_free(text, FALSE);
}

void say_conflict(const struct view *view, enum tone tone, const char *lead, const char *verb,
                  const json_t *reply)
{
    const json_t *conflict = json_object_get(reply, "conflict");
    if (!json_is_object(conflict))
        return;
    const char *pool = text_of(conflict, "pool");
    g_autofree char *with = joined(conflict, "with");
    announce(tone, lead, "%s %s %s short on %s%s%s.", pool ? pool : text_of(reply, "pool"), verb,
             counted(number_of(conflict, "short_by"), "node").text,
             spoken(view, conflict, "at").text, *with ? ", beside " : "", with);
}

void say_zone(const struct view *view)
{
    const char *name = g_time_zone_get_identifier(view->zone);
    say("Times are in %s.", *name == '/' || *name == ':' ? "local time" : name);
}
