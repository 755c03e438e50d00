/* From a POST's body, or a GET's query, to a request. */
#include "server/routes/api.h"

#include <string.h>

#include "api/operations.h"
#include "base/json.h"
#include "base/text.h"
#include "base/zone.h"
#include "client/client.h"
#include "client/remote.h"
#include "server/http/request.h"

struct query {
    const struct operation *operation;
    json_t *request;
    struct failure *failure;
};

static json_t *list_of(const char *text)
{
    json_t *list = json_array();
    g_auto(GStrv) items = g_strsplit(text, ",", 0);
    for (char **item = items; *item; item++)
        append_text(list, *item);
    return list;
}

/* Lists of records, and records, are given as JSON. */
static json_t *value_of(const struct field *field, const char *text, struct failure *failure)
{
    if (field && (field->type == FIELD_RECORDS || field->type == FIELD_RECORD))
        return client_parse(text, strlen(text), failure);
    if (field && field->type == FIELD_LABELS)
        return list_of(text);
    if (field && field->type == FIELD_FLAG && !*text)
        return json_true();
    gint64 seconds = 0;
    if (field && field->type == FIELD_DURATION &&
        g_ascii_string_to_signed(text, 10, 0, INT64_MAX, &seconds, NULL))
        return json_integer(seconds);
    /* In a query a + is a blank, but no time starts with one. */
    if (field && (field->type == FIELD_TIME || field->type == FIELD_END) && *text == ' ')
        return json_sprintf("+%s", text + 1);
    return field_from_text(field, text);
}

static bool read_parameter(const struct query *query, const char *name, const char *text)
{
    if (json_object_get(query->request, name))
        return invalid(query->failure, "%s is given twice", quote(name).text);
    const struct field *field =
        query->operation ? field_find(query->operation->fields, name) : NULL;
    json_t *value =
        value_of(field ? field : field_find(envelope_fields, name), text, query->failure);
    if (value)
        put(query->request, name, value);
    return value || failed_in(query->failure, "%s", name);
}

static enum MHD_Result on_parameter(void *context, enum MHD_ValueKind kind, const char *name,
                                    size_t name_length, const char *text, size_t length)
{
    (void)kind;
    const struct query *query = context;
    text = text ? text : "";
    if (name_length + length == 0)
        return MHD_YES;
    bool is_text =
        g_utf8_validate_len(name, name_length, NULL) && g_utf8_validate_len(text, length, NULL);
    return (is_text ? read_parameter(query, name, text)
                    : invalid(query->failure, "the query is not UTF-8 text"))
               ? MHD_YES
               : MHD_NO;
}

static json_t *read_query(const struct http_request *http, const struct operation *operation,
                          struct failure *failure)
{
    g_autoptr(json_t) request = json_object();
    mhd.get_connection_values_n(http->handle, MHD_GET_ARGUMENT_KIND, on_parameter,
                                &(struct query){operation, request, failure});
    return failure->code == FAILURE_NONE ? g_steal_pointer(&request) : NULL;
}

/* A field in the query would be passed over, and dry_run is one. */
static json_t *read_body(const struct http_request *http, struct failure *failure)
{
    if (mhd.get_connection_values(http->handle, MHD_GET_ARGUMENT_KIND, NULL, NULL) > 0) {
        failure_set(failure, FAILURE_INVALID, "a POST has its fields in its body, not in a query");
        return NULL;
    }
    const char *text = text_after_bom(http->body);
    size_t length = http->body_length - (size_t)(text - http->body);
    return length ? client_parse(text, length, failure) : json_object();
}

static bool name_operation(json_t *request, const char *op, struct failure *failure)
{
    const json_t *given = json_object_get(request, "op");
    if (given && !json_is_null(given) && g_strcmp0(json_string_value(given), op) != 0)
        return invalid(failure, "op: it is not the path's operation, %s", quote(op).text);
    if (json_is_object(request))
        put_text(request, "op", op);
    return true;
}

static bool read_zone(struct http_request *http, struct failure *failure)
{
    struct caller *caller = &http->caller;
    const char *name = http_header(http, ZONE_HEADER);
    if (name && !caller->zone)
        caller->zone = zone_load(name, failure);
    return !name || caller->zone || failed_in(failure, ZONE_HEADER);
}

/* NULL if the path names none. */
static const struct operation *operation_of(struct http_request *http)
{
    const struct operation *operation = operation_find(http->path + strlen(API_PREFIX));
    if (operation)
        http->route = operation->name;
    return operation;
}

static bool needs_post(const struct operation *operation)
{
    return operation && operation->access == ACCESS_WRITE;
}

static bool takes_method(const struct http_request *http, const struct operation *operation)
{
    return g_str_equal(http->method, "POST") ||
           (g_str_equal(http->method, "GET") && !needs_post(operation));
}

static void reject_method(struct http_request *http, const struct operation *operation)
{
    bool writes = needs_post(operation);
    http_reject(http, MHD_HTTP_METHOD_NOT_ALLOWED, "use POST%s",
                writes ? ", since this operation changes things" : " or GET");
    http_add_header(http, MHD_HTTP_HEADER_ALLOW, writes ? "POST" : "GET, HEAD, POST");
}

static json_t *read_request(struct http_request *http, const struct operation *operation,
                            struct failure *failure)
{
    failure->code = FAILURE_NONE;
    g_autoptr(json_t) request = g_str_equal(http->method, "GET")
                                    ? read_query(http, operation, failure)
                                    : read_body(http, failure);
    bool sound = request && name_operation(request, http->path + strlen(API_PREFIX), failure) &&
                 read_zone(http, failure);
    return sound ? g_steal_pointer(&request) : NULL;
}

bool api_read(struct http_request *http, struct failure *failure)
{
    const struct operation *operation = operation_of(http);
    if (!takes_method(http, operation) || !http_has_credentials(http))
        return true;
    http->request.body = read_request(http, operation, failure);
    return http->request.body != NULL;
}

void api_reject(struct http_request *http)
{
    if (http_prove(http))
        reject_method(http, operation_of(http));
}
