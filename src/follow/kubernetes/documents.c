#define _GNU_SOURCE // NOLINT(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp): for memmem

#include "follow/kubernetes/documents.h"

#include <string.h>
#include <yaml.h>

#include "base/text.h"

#define BLANKS " \t\r\n"

enum {
    /* Aliases can make a small text endless, or huge. */
    MOST_DEPTH = 50,
    MOST_VALUES = 1000000,
};

static json_t *scalar_of(const yaml_node_t *node)
{
    static const char *const words[] = {"true", "false", "null", "~", "", NULL};
    const char *text = (const char *)node->data.scalar.value;
    int word = node->data.scalar.style == YAML_PLAIN_SCALAR_STYLE ? text_index(text, words) : -1;
    if (word < 0)
        return json_string(text);
    return word < 2 ? json_boolean(word == 0) : json_null();
}

static json_t *value_of(yaml_document_t *document, int index, int depth, int *values_left);

static json_t *mapping_of(yaml_document_t *document, const yaml_node_t *node, int depth,
                          int *values_left)
{
    g_autoptr(json_t) object = json_object();
    for (const yaml_node_pair_t *pair = node->data.mapping.pairs.start;
         pair < node->data.mapping.pairs.top; pair++) {
        const yaml_node_t *key = yaml_document_get_node(document, pair->key);
        g_autoptr(json_t) value = value_of(document, pair->value, depth + 1, values_left);
        if (!value || key->type != YAML_SCALAR_NODE)
            return NULL;
        if (g_str_equal(key->data.scalar.value, "<<"))
            json_object_update_missing(object, value);
        else
            json_object_set(object, (const char *)key->data.scalar.value, value);
    }
    return g_steal_pointer(&object);
}

static json_t *value_of(yaml_document_t *document, int index, int depth, int *values_left)
{
    const yaml_node_t *node = yaml_document_get_node(document, index);
    if (depth > MOST_DEPTH || --*values_left < 0)
        return NULL;
    if (node->type == YAML_SCALAR_NODE)
        return scalar_of(node);
    if (node->type == YAML_MAPPING_NODE)
        return mapping_of(document, node, depth, values_left);
    g_autoptr(json_t) list = json_array();
    for (const yaml_node_item_t *item = node->data.sequence.items.start;
         item < node->data.sequence.items.top; item++)
        if (json_array_append_new(list, value_of(document, *item, depth + 1, values_left)) != 0)
            return NULL;
    return g_steal_pointer(&list);
}

static bool load_all(yaml_parser_t *parser, json_t *documents, struct failure *failure)
{
    int values_left = MOST_VALUES;
    for (;;) {
        yaml_document_t document;
        if (!yaml_parser_load(parser, &document))
            return parser->error == YAML_READER_ERROR
                       ? invalid(failure, "byte %zu: %s", parser->problem_offset, parser->problem)
                       : invalid(failure, "line %zu: %s", parser->problem_mark.line + 1,
                                 parser->problem);
        bool is_over = !yaml_document_get_root_node(&document);
        json_t *value = is_over ? NULL : value_of(&document, 1, 0, &values_left);
        yaml_document_delete(&document);
        if (!value)
            return is_over ||
                   invalid(failure, "it is too deep or too large, or has a key that is not text");
        json_array_append_new(documents, value);
    }
}

json_t *documents_from_yaml(const char *text, size_t length, struct failure *failure)
{
    g_autoptr(json_t) documents = json_array();
    yaml_parser_t parser;
    yaml_parser_initialize(&parser);
    yaml_parser_set_input_string(&parser, (const unsigned char *)text, length);
    bool ok = load_all(&parser, documents, failure);
    yaml_parser_delete(&parser);
    return ok ? g_steal_pointer(&documents) : NULL;
}

/* Both take the start of a value, and stop at a NUL. */
static const char *after_string(const char *at)
{
    for (at++; *(at += strcspn(at, "\"\\")) == '\\';)
        at += at[1] ? 2 : 1;
    return *at ? at + 1 : at;
}

static const char *after_container(const char *at)
{
    for (int depth = 0; *at;) {
        if (*at == '"') {
            at = after_string(at);
            continue;
        }
        depth += (*at == '{' || *at == '[') - (*at == '}' || *at == ']');
        at++;
        if (depth == 0)
            break;
    }
    return at;
}

/* Given a string that ends at `stop`: where the value after it ends, if that is unwanted. */
static const char *after_unwanted(const char *key, const char *stop,
                                  const struct unwanted_member *member)
{
    const char *value = *stop == ':' ? stop + 1 + (stop[1] == ' ') : stop;
    if (value == stop || (*value != '{' && *value != '['))
        return NULL;
    size_t length = (size_t)(stop - key) - 2;
    while (member->key && (strncmp(member->key, key + 1, length) != 0 || member->key[length]))
        member++;
    const char *end = member->key ? after_container(value) : NULL;
    return end && member->unless &&
                   memmem(value, (size_t)(end - value), member->unless, strlen(member->unless))
               ? NULL
               : end;
}

void drop_members(GString *json, const struct unwanted_member *members)
{
    char *kept = json->str;
    const char *from = json->str;
    for (const char *at = from; (at = strchr(at, '"'));) {
        const char *stop = after_string(at);
        const char *end = after_unwanted(at, stop, members);
        at = end ? end : stop;
        if (!end)
            continue;
        size_t length = (size_t)(stop + 1 - from);
        memmove(kept, from, length);
        kept += length;
        *kept++ = '0';
        from = end;
    }
    g_string_erase(json, kept - json->str, from - kept);
}

/* Just inside the list under the outermost object's key "items", or NULL. */
static const char *start_of_items(const char *at)
{
    for (at += strspn(at, BLANKS "{"); (at = strpbrk(at, "\"{["));) {
        bool is_key = g_str_has_prefix(at, "\"items\"");
        at = *at == '"' ? after_string(at) : after_container(at);
        at += strspn(at, BLANKS ":");
        if (is_key && *at == '[')
            return at + 1;
    }
    return NULL;
}

void take_items(GString *json, void (*take)(const json_t *item, void *context), void *context)
{
    const char *first = start_of_items(json->str);
    const char *at = first;
    if (!first)
        return;
    for (;;) {
        json_error_t error;
        g_autoptr(json_t) item = json_loadb(at, json->len - (size_t)(at - json->str),
                                            JSON_ALLOW_NUL | JSON_DISABLE_EOF_CHECK, &error);
        if (!item)
            break;
        take(item, context);
        at += error.position;
        at += strspn(at, BLANKS ",");
    }
    g_string_erase(json, first - json->str, at - first);
}

json_t *member_at(const json_t *object, const char *path)
{
    for (const char *dot = NULL; (dot = strchr(path, '.')); path = dot + 1)
        object = json_object_getn(object, path, (size_t)(dot - path));
    return json_object_get(object, path);
}

const char *text_at(const json_t *object, const char *path)
{
    return json_string_value(member_at(object, path));
}
