/* Mutations that keep JSON well formed. */
#include <stdlib.h>
#include <string.h>

#include "api/operations.h"
#include "api/render/reply.h"
#include "fuzz.h"

size_t LLVMFuzzerMutate(uint8_t *data, size_t size, size_t room);

static const char edge_values[] =
    "[null, true, false, 0, 1, 2, 3, 7, -1, 0.5, 1e300, 3600, 1000001, 10000000, 1000000000,"
    " 4294967296, 253402300799, 9223372036854775807, -9223372036854775807, \"\", \"never\","
    " \"now\", \"+1s\", \"+1h\", \"-1d\", \"+3d\", \"+3653d\", \"9999-12-31\", \"1s\", \"90m\","
    " \"2d\", \"n1\", \"n[1-4]\", \"n[3-9]\", \"n1:2,n2:4\", \"a\", \"b\", \"lab\", \"big\","
    " \"a/x\", \"a/r\", \"b/c\", \"b/s\", \"FREQ=DAILY;COUNT=3\", \"America/Denver\", [], {},"
    " [\"ana\"], [{}], {\"cores\": 2}]";

struct member {
    json_t *object;
    const char *key;
};

static size_t draw(GRand *dice, size_t choices)
{
    return g_rand_int(dice) % choices;
}

static void list_members(json_t *value, GArray *members)
{
    const char *key = NULL;
    json_t *inner = NULL;
    json_object_foreach (value, key, inner) {
        g_array_append_vals(members, &(struct member){value, key}, 1);
        list_members(inner, members);
    }
    for (size_t i = 0; i < json_array_size(value); i++)
        list_members(json_array_get(value, i), members);
}

static json_t *edge_value(GRand *dice)
{
    g_autoptr(json_t) values = json_loads(edge_values, 0, NULL);
    return json_incref(json_array_get(values, draw(dice, json_array_size(values))));
}

static json_t *mutated_text(const char *text)
{
    char bytes[1024];
    size_t length = MIN(g_strlcpy(bytes, text, sizeof bytes), sizeof bytes - 1);
    length = LLVMFuzzerMutate((uint8_t *)bytes, length, MIN(length + 16, sizeof bytes));
    return json_stringn(bytes, length);
}

/* A field that the object's operation has, or that any request may have. */
static const struct field *some_field(const json_t *object, GRand *dice)
{
    const char *op = json_string_value(json_object_get(object, "op"));
    const struct operation *operation = op ? operation_find(op) : NULL;
    const struct field *fields = operation && draw(dice, 4) ? operation->fields : envelope_fields;
    size_t count = 0;
    while (fields[count].name)
        count++;
    return count ? &fields[draw(dice, count)] : envelope_fields;
}

static void add_field(json_t *object, GRand *dice)
{
    const struct field *field = some_field(object, dice);
    json_object_set_new(object, field->name,
                        field->type == FIELD_FLAG ? json_true() : edge_value(dice));
}

static void change(struct member member, GRand *dice)
{
    const json_t *old = json_object_get(member.object, member.key);
    size_t how = draw(dice, 8);
    if (how == 0)
        json_object_del(member.object, member.key);
    else if (how <= 2)
        add_field(member.object, dice);
    else if (how <= 4 && json_is_string(old))
        json_object_set_new(member.object, member.key, mutated_text(json_string_value(old)));
    else if (how <= 4 && json_is_integer(old))
        put_number(member.object, member.key, json_integer_value(old) / 2 + (int64_t)draw(dice, 9));
    else
        json_object_set_new(member.object, member.key, edge_value(dice));
}

size_t mutate_json(uint8_t *data, size_t size, size_t room, unsigned seed)
{
    g_autoptr(GRand) dice = g_rand_new_with_seed(seed);
    g_autofree char *text = g_strndup((const char *)data, size);
    g_auto(GStrv) lines = g_strsplit(text, "\n", 0);
    if (!lines[0])
        return 0;
    char **line = &lines[draw(dice, g_strv_length(lines))];
    g_autoptr(json_t) value = json_loads(*line, 0, NULL);
    g_autoptr(GArray) members = g_array_new(FALSE, FALSE, sizeof(struct member));
    list_members(value, members);
    if (members->len == 0)
        return 0;
    change(g_array_index(members, struct member, draw(dice, members->len)), dice);
    g_free(*line);
    *line = json_dumps(value, JSON_COMPACT);
    g_autofree char *whole = g_strjoinv("\n", lines);
    size_t length = strlen(whole);
    return length < room ? g_strlcpy((char *)data, whole, room) : 0;
}
