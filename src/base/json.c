#include "base/json.h"

#include "base/bounds.h"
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
