#include "base/json.h"

#include "base/bounds.h"
#include "base/instant.h"
#include "base/text.h"
#include "base/when.h"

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

int64_t duration_of(const json_t *object, const char *key)
{
    return json_is_number(json_object_get(object, key)) ? number_of(object, key) : NEVER;
}

int64_t time_of(const json_t *object, const char *key)
{
    return time_in(json_object_get(object, key));
}

int64_t time_in(const json_t *value)
{
    const char *text = json_string_value(value);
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

void put(json_t *object, const char *key, json_t *value)
{
    json_object_set_new_nocheck(object, key, value);
}

/* A message may have been cut inside a character, and a user's name can be any bytes. */
static json_t *text_value(const char *text)
{
    g_autofree char *mended = g_utf8_validate(text, -1, NULL) ? NULL : g_utf8_make_valid(text, -1);
    return json_string_nocheck(mended ? mended : text);
}

void put_text(json_t *object, const char *key, const char *text)
{
    put(object, key, text ? text_value(text) : json_null());
}

void put_number(json_t *object, const char *key, int64_t number)
{
    put(object, key, json_integer(number));
}

void put_flag(json_t *object, const char *key, bool flag)
{
    put(object, key, json_boolean(flag));
}

void put_time(json_t *object, const char *key, int64_t time)
{
    put(object, key, time == NEVER ? json_null() : json_string_nocheck(instant_utc(time).text));
}

void put_sorted(json_t *object, const char *key, GPtrArray *texts)
{
    json_t *list = put_list(object, key);
    text_sort(texts);
    for (guint i = 0; i < texts->len; i++)
        append_text(list, texts->pdata[i]);
}

json_t *put_list(json_t *object, const char *key)
{
    json_t *list = json_array();
    put(object, key, list);
    return list;
}

json_t *put_object(json_t *object, const char *key)
{
    json_t *inner = json_object();
    put(object, key, inner);
    return inner;
}

json_t *append_object(json_t *list)
{
    json_t *object = json_object();
    json_array_append_new(list, object);
    return object;
}

void append_text(json_t *list, const char *text)
{
    json_array_append_new(list, text_value(text));
}
