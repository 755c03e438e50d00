#include "api/paging.h"

#include <stdlib.h>
#include <string.h>

#include "api/render/reply.h"
#include "base/json.h"

/* A cursor is its key's JSON in hexadecimal, which no URL or shell needs escaped. */
static json_t *decode(const char *cursor)
{
    g_autoptr(GString) text = g_string_new(NULL);
    for (; g_ascii_isxdigit(cursor[0]) && g_ascii_isxdigit(cursor[1]); cursor += 2)
        g_string_append_c(
            text, (char)(g_ascii_xdigit_value(cursor[0]) << 4 | g_ascii_xdigit_value(cursor[1])));
    return *cursor ? NULL : json_loadb(text->str, text->len, 0, NULL);
}

bool page_read_cursor(struct call *call, const struct args *args, const char *types, json_t **key)
{
    if (!args->server.cursor)
        return true;
    *key = decode(args->server.cursor);
    bool sound = json_array_size(*key) == strlen(types);
    for (size_t i = 0; sound && types[i]; i++)
        sound =
            json_typeof(json_array_get(*key, i)) == (types[i] == 'i' ? JSON_INTEGER : JSON_STRING);
    return sound || invalid(call->failure, "cursor: it is not a next_cursor of this operation");
}

void page_put_cursor(json_t *reply, const struct args *args, json_t *key)
{
    char *text = key ? json_dumps(key, JSON_COMPACT) : NULL;
    g_autoptr(GString) cursor = g_string_new(NULL);
    for (const char *at = text; at && *at; at++)
        g_string_append_printf(cursor, "%02x", (unsigned char)*at);
    if (args->server.limit.given)
        put_text(reply, "next_cursor", key ? cursor->str : NULL);
    free(text);
    json_decref(key);
}

static bool comes_after(const json_t *item, const json_t *key, const char *const *members)
{
    int order = 0;
    for (size_t i = 0; !order && members[i]; i++)
        order = strcmp(text_of(item, members[i]), json_string_value(json_array_get(key, i)));
    return order > 0;
}

static json_t *key_of(const json_t *item, const char *const *members)
{
    json_t *key = json_array();
    for (; *members; members++)
        json_array_append(key, json_object_get(item, *members));
    return key;
}

bool page_cut(struct call *call, const struct args *args, json_t *reply, const char *list,
              const char *const *members)
{
    g_autofree char *types = g_strnfill(g_strv_length((char **)members), 's');
    g_autoptr(json_t) after = NULL;
    if (!page_read_cursor(call, args, types, &after))
        return false;
    g_autoptr(json_t) all = json_incref(json_object_get(reply, list));
    json_t *page = put_list(reply, list);
    size_t limit = args->server.limit.given ? (size_t)args->server.limit.value : SIZE_MAX;
    size_t next = 0;
    for (; next < json_array_size(all) && json_array_size(page) < limit; next++)
        if (!after || comes_after(json_array_get(all, next), after, members))
            json_array_append(page, json_array_get(all, next));
    page_put_cursor(reply, args,
                    next < json_array_size(all) ? key_of(json_array_get(all, next - 1), members)
                                                : NULL);
    return true;
}
