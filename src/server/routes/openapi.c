/* The OpenAPI document. The operations' paths and requests are made from their table, and added to
 * what server/openapi builds into the program. */
#include "server/routes/api.h"

#include <gio/gio.h>

#include "api/operations.h"
#include "base/json.h"
#include "base/text.h"

static json_t *response_named(const char *name)
{
    return json_pack("{ss}", "$ref", short_text_of("#/components/responses/%s", name).text);
}

static json_t *of_type(const char *type)
{
    return json_pack("{ss}", "type", type);
}

static json_t *text_or(const char *type)
{
    return json_pack("{s[oo]}", "oneOf", of_type("string"), of_type(type));
}

static json_t *record_schema(const struct field *fields, const struct field *more);

static json_t *value_schema(const struct field *field)
{
    switch (field->type) {
    case FIELD_FLAG:
        return of_type("boolean");
    case FIELD_COUNT:
        return json_pack("{ss ss sI sI}", "type", "integer", "format", "int64", "minimum",
                         (json_int_t)field->least, "maximum", (json_int_t)field->most);
    case FIELD_NODES:
    case FIELD_DURATION:
        return text_or("integer");
    case FIELD_DECIMAL:
    case FIELD_TIME:
    case FIELD_END:
        return text_or("number");
    case FIELD_LABELS:
        return json_pack("{ss so}", "type", "array", "items", of_type("string"));
    case FIELD_RECORDS:
        return json_pack("{ss so}", "type", "array", "items", record_schema(field->items, NULL));
    case FIELD_RECORD:
        return record_schema(field->items, NULL);
    default:
        return of_type("string");
    }
}

static json_t *field_schema(const struct field *field)
{
    json_t *schema = value_schema(field);
    put_text(schema, "description", field->help);
    json_t *choices = field->choices ? put_list(schema, "enum") : NULL;
    for (const char *const *choice = field->choices; choice && *choice; choice++)
        append_text(choices, *choice);
    return schema;
}

/* Without fields it is any object. */
static json_t *record_schema(const struct field *fields, const struct field *more)
{
    json_t *schema = of_type("object");
    if (!fields)
        return schema;
    json_t *properties = put_object(schema, "properties");
    g_autoptr(json_t) required = json_array();
    for (const struct field *field = fields; field->name; field++) {
        put(properties, field->name, field_schema(field));
        if (field->required)
            append_text(required, field->name);
    }
    for (; more && more->name; more++)
        put(properties, more->name, field_schema(more));
    if (json_array_size(required) > 0)
        json_object_set(schema, "required", required);
    put_flag(schema, "additionalProperties", false);
    return schema;
}

static json_t *json_content(json_t *schema)
{
    return json_pack("{s{so}}", "application/json", "schema", schema);
}

static void add_parameters(json_t *parameters, const struct field *fields)
{
    for (const struct field *field = fields; field->name; field++) {
        json_t *parameter = append_object(parameters);
        put_text(parameter, "name", field->name);
        put_text(parameter, "in", "query");
        put_flag(parameter, "required", field->required);
        if (field->type == FIELD_LABELS)
            put_flag(parameter, "explode", false);
        if (field->type == FIELD_RECORDS || field->type == FIELD_RECORD)
            put(parameter, "content", json_content(field_schema(field)));
        else
            put(parameter, "schema", field_schema(field));
    }
}

static const struct {
    const char *status, *response;
} failures[] = {
    {"400", "invalid"}, {"401", "unknown"},     {"403", "denied"},     {"404", "not_found"},
    {"409", "refused"}, {"503", "unavailable"}, {"default", "failed"},
};

static json_t *describe_method(const struct operation *operation, const char *suffix)
{
    json_t *method = json_object();
    put_text(method, "operationId",
             g_strdelimit(short_text_of("%s%s", operation->name, suffix).text, ".", '_'));
    put_text(method, "summary", operation->summary);
    if (operation->for_admins)
        put_text(method, "description", "For admins.");
    json_t *responses = put_object(method, "responses");
    put(responses, "200", response_named(operation->name));
    for (size_t i = 0; i < G_N_ELEMENTS(failures); i++)
        put(responses, failures[i].status, response_named(failures[i].response));
    return method;
}

static json_t *describe_path(const struct operation *operation)
{
    const struct field *common = envelope_fields + 1; /* the path gives its first, `op` */
    json_t *post = describe_method(operation, "");
    put(post, "requestBody",
        json_pack("{so}", "content", json_content(record_schema(operation->fields, common))));
    json_t *path = json_pack("{so}", "post", post);
    if (operation->access == ACCESS_WRITE)
        return path;
    json_t *get = describe_method(operation, "_by_query");
    json_t *parameters = put_list(get, "parameters");
    add_parameters(parameters, operation->fields);
    add_parameters(parameters, common);
    put(path, "get", get);
    return path;
}

json_t *openapi_document(void)
{
    g_autoptr(GBytes) file =
        g_resources_lookup_data("/earmark/openapi.json", G_RESOURCE_LOOKUP_FLAGS_NONE, NULL);
    json_t *document = json_loadb(g_bytes_get_data(file, NULL), g_bytes_get_size(file), 0, NULL);
    put_text(json_object_get(document, "info"), "version", EARMARK_VERSION);
    json_t *paths = json_object_get(document, "paths");
    const struct operation *operation = NULL;
    for (size_t i = 0; (operation = operation_at(i)); i++)
        put(paths, short_text_of(API_PREFIX "%s", operation->name).text, describe_path(operation));
    return document;
}
