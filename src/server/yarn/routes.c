/* YARN's reservation API: its paths, its idea of who is asking, and its errors. */
#include <microhttpd.h>
#include <string.h>

#include "base/json.h"
#include "server/yarn/reservation.h"

#define ROOT "/ws/v1/cluster/reservation/"
#define COOKIE "hadoop.auth=u="

struct route {
    const char *path, *method;
    bool (*run)(struct yarn_call *call);
    bool takes_body, needs_clock;
    unsigned status;
};

/* Clients ask for /cluster first, to see that the server is up and to get their cookie. */
static bool greet(struct yarn_call *call)
{
    (void)call;
    return true;
}

static bool issue_id(struct yarn_call *call)
{
    put_text(call->answer, "reservation-id", yarn_new_id().text);
    return true;
}

static const struct route routes[] = {
    {"/cluster", "GET", greet, .status = MHD_HTTP_OK},
    {ROOT "new-reservation", "POST", issue_id, .status = MHD_HTTP_OK},
    {ROOT "submit", "POST", yarn_submit, true, true, MHD_HTTP_ACCEPTED},
    {ROOT "update", "POST", yarn_update, true, true, MHD_HTTP_OK},
    {ROOT "delete", "POST", yarn_delete, .takes_body = true, .status = MHD_HTTP_OK},
    {ROOT "list", "GET", yarn_list, .needs_clock = true, .status = MHD_HTTP_OK},
};

/* A slash at the end makes no difference. */
static const struct route *route_for(const char *path)
{
    size_t length = strlen(path) - (g_str_has_suffix(path, "/") ? 1 : 0);
    for (size_t i = 0; i < G_N_ELEMENTS(routes); i++)
        if (strlen(routes[i].path) == length && strncmp(routes[i].path, path, length) == 0)
            return &routes[i];
    return NULL;
}

static const char *exception_for(unsigned status)
{
    switch (status) {
    case MHD_HTTP_BAD_REQUEST:
        return "org.apache.hadoop.yarn.webapp.BadRequestException";
    case MHD_HTTP_UNAUTHORIZED:
        return "org.apache.hadoop.security.authorize.AuthorizationException";
    case MHD_HTTP_NOT_FOUND:
        return "java.io.IOException";
    default:
        return "java.lang.RuntimeException";
    }
}

void yarn_answer_error(struct http_request *http, unsigned status, const char *message)
{
    const char *exception = exception_for(status);
    g_autofree char *printable = text_printable(message);
    g_autoptr(json_t) body =
        json_pack("{s{ss ss+ ss}}", "RemoteException", "exception", strrchr(exception, '.') + 1,
                  "message", status == MHD_HTTP_BAD_REQUEST ? "java.lang.Exception: " : "",
                  printable, "javaClassName", exception);
    http_answer_json(http, status, body);
}

/* To YARN, no room and no right are both bad requests. */
static unsigned status_of_failure(const struct failure *failure)
{
    if (failure->code == FAILURE_UNAVAILABLE)
        return MHD_HTTP_SERVICE_UNAVAILABLE;
    return failure->code == FAILURE_NOT_FOUND ? MHD_HTTP_NOT_FOUND : MHD_HTTP_BAD_REQUEST;
}

/* The cookie only repeats a claim that anyone could make, so it isn't signed. */
static char *name_in_cookie(const char *header)
{
    g_auto(GStrv) cookies = g_strsplit(header ? header : "", ";", 0);
    for (char **cookie = cookies; *cookie; cookie++)
        if (g_str_has_prefix(g_strstrip(*cookie), COOKIE))
            return g_uri_unescape_string(*cookie + strlen(COOKIE), NULL);
    return NULL;
}

static void give_cookie(struct http_request *http)
{
    g_autofree char *name = g_uri_escape_string(http->user, NULL, FALSE);
    g_autofree char *cookie = g_strdup_printf(COOKIE "%s; Path=/; HttpOnly; SameSite=Strict", name);
    http_add_header(http, "Set-Cookie", cookie);
}

/* Credentials come before any claim. Returns why the caller is unknown, or NULL. */
static const char *identify(struct http_request *http)
{
    if (http->user)
        return NULL;
    if (!http->server->settings->yarn_trust_user_name.value)
        return "credentials are needed, such as a bearer token; user.name counts only if the "
               "server has --yarn-trust-user-name";
    g_autofree char *remembered = name_in_cookie(http_header(http, "Cookie"));
    const char *given = http_query(http, "user.name");
    if (!given && !remembered)
        return "say who is asking, with user.name or a bearer token";
    return http_claim(http, given ? given : remembered)
               ? NULL
               : "user.name: it is no user's name, or comes from a web page";
}

static json_t *read_body(const struct http_request *http, struct failure *failure)
{
    const char *text = text_after_bom(http->body);
    json_error_t error;
    g_autoptr(json_t) body = json_loadb(text, http->body_length - (size_t)(text - http->body),
                                        JSON_REJECT_DUPLICATES, &error);
    /* Some versions of Hadoop put it inside a root element. */
    json_t *inner = json_object_iter_value(json_object_iter(body));
    if (json_object_size(body) == 1 && json_object_get(inner, "reservation-id"))
        return json_incref(inner);
    if (json_is_object(body))
        return g_steal_pointer(&body);
    failure_set(failure, FAILURE_INVALID, "the body must be a JSON object%s%s", body ? "" : ": ",
                body ? "" : error.text);
    return NULL;
}

static bool read_clock(struct yarn_call *call)
{
    g_autoptr(json_t) reply = yarn_ask(call, json_pack("{ss}", "op", "clock"));
    call->now = time_of(reply, "now");
    return reply != NULL;
}

static void follow(const struct route *route, struct http_request *http, const char *project)
{
    struct failure failure = {0};
    g_autoptr(json_t) answer = json_object();
    g_autoptr(json_t) body = route->takes_body ? read_body(http, &failure) : json_object();
    struct yarn_call call = {
        .http = http, .project = project, .body = body, .answer = answer, .failure = &failure};
    if (!body || (route->needs_clock && !read_clock(&call)) || !route->run(&call))
        yarn_answer_error(http, status_of_failure(&failure), failure.message);
    else if (route->status == MHD_HTTP_ACCEPTED)
        http_answer(http, route->status, "application/json", "", 0);
    else
        http_answer_json(http, route->status, answer);
}

void yarn_route(struct http_request *http)
{
    const struct route *route = route_for(http->path);
    const char *unknown = identify(http);
    if (unknown) {
        yarn_answer_error(http, MHD_HTTP_UNAUTHORIZED, unknown);
        return;
    }
    if (!route) {
        yarn_answer_error(
            http, MHD_HTTP_NOT_FOUND,
            "of YARN's API there are only new-reservation, submit, update, delete and "
            "list, under " ROOT);
    } else if (!g_str_equal(http->method, route->method)) {
        yarn_answer_error(http, MHD_HTTP_METHOD_NOT_ALLOWED,
                          short_text_of("use %s", route->method).text);
        http_add_header(http, "Allow", route->method);
    } else {
        const char *project = http->server->settings->yarn_project;
        follow(route, http, project ? project : http->user);
    }
    if (http_query(http, "user.name"))
        give_cookie(http);
}
