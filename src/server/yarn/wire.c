#include "server/yarn/wire.h"

#include <inttypes.h>

#define ID_PREFIX "reservation_"
#define ID_FORMAT ID_PREFIX "%" PRId64 "_%04" PRId64

bool yarn_parse_number(const char *name, const char *text, int64_t *number, struct failure *failure)
{
    return !text || g_ascii_string_to_signed(text, 10, INT64_MIN, INT64_MAX, number, NULL) ||
           invalid(failure, "%s: %s is not a whole number", name, quote(text).text);
}

bool yarn_read_number(const json_t *object, const char *key, int64_t *number,
                      struct failure *failure)
{
    const json_t *value = json_object_get(object, key);
    *number = json_integer_value(value);
    if (json_is_string(value))
        return yarn_parse_number(key, json_string_value(value), number, failure);
    /* As from time.time() * 1000. The fraction is dropped. */
    if (json_is_real(value) && ABS(json_real_value(value)) < (double)INT64_MAX) {
        *number = (int64_t)json_real_value(value);
        return true;
    }
    return !value || json_is_null(value) || json_is_integer(value) ||
           invalid(failure, "%s: it must be a whole number", key);
}

bool yarn_read_text(const json_t *object, const char *key, const char **text,
                    struct failure *failure)
{
    const json_t *value = json_object_get(object, key);
    *text = json_string_value(value);
    return *text || !value || json_is_null(value) ||
           invalid(failure, "%s: it must be a string", key);
}

json_t *yarn_read_list(const json_t *object, const char *key)
{
    json_t *value = json_object_get(object, key);
    if (json_is_array(value))
        return json_incref(value);
    return value && !json_is_null(value) ? json_pack("[O]", value) : json_array();
}

void yarn_put_number(json_t *object, const char *key, int64_t number)
{
    put_text(object, key, short_text_of("%" PRId64, number).text);
}

void yarn_put_list(json_t *object, const char *key, json_t *list)
{
    if (json_array_size(list) > 0)
        json_object_set(object, key, json_array_size(list) == 1 ? json_array_get(list, 0) : list);
}

void yarn_put_resource(json_t *object, const char *key, int64_t memory, int64_t cores, int64_t gpus)
{
    json_t *resource = put_object(object, key);
    yarn_put_number(resource, "memory", memory);
    yarn_put_number(resource, "vCores", cores);
    if (gpus == 0)
        return;
    json_t *item = append_object(
        put_list(put_object(resource, "resourceInformations"), "resourceInformation"));
    put_text(item, "name", YARN_GPUS);
    yarn_put_number(item, "value", gpus);
}

bool yarn_parse_id(const char *text, struct short_text *id, struct failure *failure)
{
    if (!text)
        return invalid(failure, "reservation-id is missing; new-reservation gives one");
    g_auto(GStrv) parts = g_strsplit(text, "_", 4);
    if (!g_str_has_prefix(text, ID_PREFIX) || g_strv_length(parts) != 3)
        return failed(failure, FAILURE_NOT_FOUND,
                      "reservation-id: %s is not of the form reservation_1800000000000_0007",
                      quote(text).text);
    int64_t time = 0;
    int64_t serial = 0;
    if (!yarn_parse_number("reservation-id", parts[1], &time, failure) ||
        !yarn_parse_number("reservation-id", parts[2], &serial, failure))
        return false;
    *id = short_text_of(ID_FORMAT, time, serial);
    return true;
}

struct short_text yarn_new_id(void)
{
    return short_text_of(ID_FORMAT, g_get_real_time() / (G_USEC_PER_SEC / MILLISECONDS),
                         (int64_t)g_random_int_range(1, INT32_MAX));
}
