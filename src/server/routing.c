#include "server/routing.h"

#include <string.h>

#include "base/json.h"
#include "server/route.h"
#include "server/routes/api.h"

enum {
    MOST_DEPTH = 32,
    MOST_CONTAINERS = 250000, /* objects and lists */
    MOST_VALUES = 2000000,
};

static bool is_get(const struct http_request *http, const char *path)
{
    return g_str_equal(http->method, "GET") && g_str_equal(http->path, path);
}

static bool is_yarns(const struct http_request *http)
{
    return g_str_has_prefix(http->path, "/ws/") || g_str_equal(http->path, "/cluster");
}

/* It tells anyone whether the database answers and takes writes, and nothing more. */
static void health_route(struct http_request *http)
{
    g_autoptr(json_t) reply =
        dispatcher_ask_as_server(http->server->dispatcher, json_pack("{ss}", "op", "clock"));
    g_autoptr(json_t) healthy = json_pack("{sb}", "ok", true);
    if (!flag_of(reply, "ok"))
        http_reject(http, MHD_HTTP_SERVICE_UNAVAILABLE, "the database is away");
    else if (!dispatcher_can_write(http->server->dispatcher))
        http_reject(http, MHD_HTTP_SERVICE_UNAVAILABLE,
                    "the database takes no writes: its disk is full, failing or read-only");
    else
        http_answer_json(http, MHD_HTTP_OK, healthy);
}

static bool answer_public(struct http_request *http)
{
    if (is_get(http, "/healthz")) {
        http->route = "healthz";
        health_route(http);
    } else if (g_str_equal(http->method, "GET") && portal_route(http)) {
        http->route = "portal";
    } else if (g_str_equal(http->method, "GET") && calendar_route(http)) {
        http->route = "calendar";
    }
    return http->response != NULL;
}

/* No form, and no other site's script, can make a browser send this type unasked. */
static bool check_type(struct http_request *http)
{
    const char *type = http_header(http, MHD_HTTP_HEADER_CONTENT_TYPE);
    size_t length = type ? strcspn(type, "; ") : 0;
    bool is_json = length == strlen("application/json") &&
                   g_ascii_strncasecmp(type, "application/json", length) == 0;
    bool has_body =
        http_stated_length(http) || http_header(http, MHD_HTTP_HEADER_TRANSFER_ENCODING);
    bool matters = http->by_proxy || (is_yarns(http) && has_body);
    return is_json || !matters || !g_str_equal(http->method, "POST") ||
           http_reject(http, MHD_HTTP_UNSUPPORTED_MEDIA_TYPE,
                       "the Content-Type must be application/json");
}

bool routing_screen(struct http_request *http)
{
    if (http->screened)
        return !http->response;
    http->screened = true;
    if (is_yarns(http)) {
        http->route = "yarn";
        http->answer_error = yarn_answer_error;
    }
    if (strstr(http->target, "%00"))
        return http_reject(http, MHD_HTTP_BAD_REQUEST, "a path can't hold %%00");
    return !answer_public(http) && identity_read(&http->server->trust, http) && check_type(http);
}

/* Parsed JSON can take a hundred times the room of its text, so its shape is looked at first. */
static bool has_modest_shape(const struct http_request *http)
{
    int depth = 0;
    int containers = 0;
    int values = 0;
    bool quoted = false;
    for (const char *at = http->body; *at && depth <= MOST_DEPTH; at++) {
        if (quoted && *at == '\\' && at[1]) {
            at++;
        } else if (*at == '"') {
            quoted = !quoted;
        } else if (!quoted) {
            containers += *at == '{' || *at == '[';
            depth += (*at == '{' || *at == '[') - (*at == '}' || *at == ']');
            values += *at == ',';
        }
    }
    return depth <= MOST_DEPTH && containers <= MOST_CONTAINERS && values < MOST_VALUES;
}

static bool is_openapi(const struct http_request *http)
{
    return is_get(http, API_PREFIX "openapi.json") || is_get(http, "/openapi.json");
}

static bool is_api(const struct http_request *http)
{
    return g_str_has_prefix(http->path, API_PREFIX) && !is_openapi(http);
}

static bool check_shape(const struct http_request *http, struct failure *failure)
{
    return has_modest_shape(http) ||
           invalid(failure,
                   "a request may be nested %d deep, and hold %d values of which %d are objects "
                   "or lists",
                   MOST_DEPTH, MOST_VALUES, MOST_CONTAINERS);
}

bool routing_read_may_wait(const struct http_request *http)
{
    return !is_api(http) || http->room > 0 || identity_may_wait(http);
}

void routing_read(struct http_request *http)
{
    struct failure failure;
    http->read = true;
    if (!routing_screen(http))
        return;
    /* A large body is parsed in its sender's turn, for the room that it then takes. */
    if (http->room > 0 &&
        !dispatcher_take_turn(http->server->dispatcher, &http->caller, &http->turn))
        http_reject(http, MHD_HTTP_SERVICE_UNAVAILABLE, TOO_MANY_WAITING);
    else if (!check_shape(http, &failure) || (is_api(http) && !api_read(http, &failure)))
        http->fault = g_memdup2(&failure, sizeof failure);
}

void routing_answer(struct http_request *http)
{
    if (http->fault) {
        if (http_prove(http))
            http_reject(http, MHD_HTTP_BAD_REQUEST, "%s", http->fault->message);
    } else if (is_openapi(http)) {
        http->route = "openapi";
        g_autoptr(json_t) document = http_prove(http) ? openapi_document() : NULL;
        if (document)
            http_answer_json(http, MHD_HTTP_OK, document);
    } else if (is_api(http)) {
        api_reject(http);
    } else if (is_get(http, "/metrics")) {
        http->route = "metrics";
        metrics_route(http);
    } else if (is_yarns(http)) {
        if (!http_has_credentials(http) || http_prove(http))
            yarn_route(http);
    } else if (http_prove(http)) {
        http_reject(http, MHD_HTTP_NOT_FOUND, "there is no such path; the API is under /v1/");
    }
}
