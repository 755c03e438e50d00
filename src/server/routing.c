#include "server/routing.h"

#include <string.h>

#include "base/json.h"
#include "server/routes/api.h"

enum {
    MOST_DEPTH = 32,
    MOST_CONTAINERS = 250000, /* objects and lists */
    MOST_VALUES = 2000000,
};

static bool is_get(const struct visit *visit, const char *path)
{
    return g_str_equal(visit->method, "GET") && g_str_equal(visit->path, path);
}

static bool is_yarns(const struct visit *visit)
{
    return g_str_has_prefix(visit->path, "/ws/") || g_str_equal(visit->path, "/cluster");
}

/* It tells anyone whether the database answers, and nothing more. */
static void health_route(struct visit *visit)
{
    struct house *house = visit->state->house;
    g_autoptr(json_t) request = json_pack("{ss}", "op", "clock");
    g_autoptr(json_t) reply = crew_ask(house->crew, &(struct caller){.user = "healthz"}, request);
    g_autoptr(json_t) healthy = json_pack("{sb}", "ok", true);
    if (flag_of(reply, "ok"))
        visit_answer_json(visit, MHD_HTTP_OK, healthy);
    else
        visit_reject(visit, MHD_HTTP_SERVICE_UNAVAILABLE, "the database is away");
}

static bool answer_public(struct visit *visit)
{
    if (is_get(visit, "/healthz")) {
        visit->state->route = "healthz";
        health_route(visit);
    } else if (g_str_equal(visit->method, "GET") && portal_route(visit)) {
        visit->state->route = "portal";
    }
    return visit->state->response != NULL;
}

/* No form, and no other site's script, can make a browser send this type unasked. */
static bool check_type(struct visit *visit)
{
    const char *type = visit_header(visit, MHD_HTTP_HEADER_CONTENT_TYPE);
    size_t length = type ? strcspn(type, "; ") : 0;
    bool is_json = length == strlen("application/json") &&
                   g_ascii_strncasecmp(type, "application/json", length) == 0;
    bool has_body =
        visit_stated_length(visit) || visit_header(visit, MHD_HTTP_HEADER_TRANSFER_ENCODING);
    bool matters = visit->state->by_proxy || (is_yarns(visit) && has_body);
    return is_json || !matters || !g_str_equal(visit->method, "POST") ||
           visit_reject(visit, MHD_HTTP_UNSUPPORTED_MEDIA_TYPE,
                        "the Content-Type must be application/json");
}

bool routing_screen(struct visit *visit)
{
    struct visit_state *state = visit->state;
    if (state->screened)
        return !state->response;
    state->screened = true;
    if (is_yarns(visit)) {
        state->route = "yarn";
        state->answer_error = yarn_answer_error;
    }
    if (strstr(state->target, "%00"))
        return visit_reject(visit, MHD_HTTP_BAD_REQUEST, "a path can't hold %%00");
    return !answer_public(visit) && identity_read(&state->house->trust, visit) && check_type(visit);
}

/* Parsed JSON can take a hundred times the room of its text, so its shape is looked at first. */
static bool has_modest_shape(const struct visit *visit)
{
    int depth = 0;
    int containers = 0;
    int values = 0;
    bool quoted = false;
    for (const char *at = visit->body; *at && depth <= MOST_DEPTH; at++) {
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

static void route(struct visit *visit)
{
    struct visit_state *state = visit->state;
    if (is_get(visit, API_PREFIX "openapi.json") || is_get(visit, "/openapi.json")) {
        state->route = "openapi";
        g_autoptr(json_t) document = visit_prove(visit) ? openapi_document() : NULL;
        if (document)
            visit_answer_json(visit, MHD_HTTP_OK, document);
    } else if (g_str_has_prefix(visit->path, API_PREFIX)) {
        api_route(visit);
    } else if (is_get(visit, "/metrics")) {
        state->route = "metrics";
        metrics_route(visit);
    } else if (is_yarns(visit)) {
        if ((!*state->caller.user && !*state->caller.digest) || visit_prove(visit))
            yarn_route(visit, &state->house->yarn);
    } else if (visit_prove(visit)) {
        visit_reject(visit, MHD_HTTP_NOT_FOUND, "there is no such path; the API is under /v1/");
    }
}

void routing_answer(struct visit *visit)
{
    if (!routing_screen(visit))
        return;
    if (has_modest_shape(visit))
        route(visit);
    else if (visit_prove(visit))
        visit_reject(visit, MHD_HTTP_BAD_REQUEST,
                     "a request may be nested %d deep, and hold %d values of which %d are objects "
                     "or lists",
                     MOST_DEPTH, MOST_VALUES, MOST_CONTAINERS);
}

json_t *routing_plain_request(struct visit *visit)
{
    struct visit_state *state = visit->state;
    bool is_plain = !state->screened && g_str_has_prefix(visit->path, API_PREFIX) &&
                    !strstr(state->target, "%00") && has_modest_shape(visit) &&
                    identity_read_token(&state->house->trust, visit);
    return is_plain ? api_sound_request(visit) : NULL;
}
