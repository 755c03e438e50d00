/* The target for what the server itself reads of a request: its path, query, headers and body. This
 * file stands in for libmicrohttpd and the dispatcher, so there is no socket and no thread.
 *
 * An input is a line such as "proxy GET /v1/list?all", the headers, and then after a line of %% any
 * body. The first word says who the peer is. ANA and ROOT stand for those users' tokens. */
#include <string.h>
#include <unistd.h>

#include "api/operations.h"
#include "base/json.h"
#include "base/scan.h"
#include "base/text.h"
#include "fuzz.h"
#include "server/routing.h"

/* meson.build has the linker call these in place of the real ones. */
#define STAND_IN(name) __typeof__(name) stand_in_##name __asm__("__wrap_" #name)
STAND_IN(connection_peer);
STAND_IN(dispatcher_ask);
STAND_IN(dispatcher_ask_as_admin);
STAND_IN(dispatcher_ask_as_server);
STAND_IN(dispatcher_can_write);
STAND_IN(metrics_route);

#define PROXY "192.0.2.1"

struct pair {
    GString *name, *value; /* the value may be NULL */
};

static struct server server;
static struct service *service;
static char *ana_token, *root_token;

static struct {
    struct peer peer;
    GArray *headers, *query;
    GString *answer;
} sent;

static void clear_pair(void *item)
{
    struct pair *pair = item;
    g_string_free(pair->name, TRUE);
    if (pair->value)
        g_string_free(pair->value, TRUE);
}

static GArray *pairs_of(enum MHD_ValueKind kind)
{
    return kind == MHD_HEADER_KIND ? sent.headers : sent.query;
}

static const char *value_of(const struct pair *pair)
{
    return pair->value ? pair->value->str : NULL;
}

static const char *look_up(struct MHD_Connection *handle, enum MHD_ValueKind kind, const char *name)
{
    (void)handle;
    FOR_EACH (const struct pair, pair, pairs_of(kind))
        if (g_ascii_strcasecmp(pair->name->str, name) == 0)
            return value_of(pair);
    return NULL;
}

static int visit(struct MHD_Connection *handle, enum MHD_ValueKind kind, MHD_KeyValueIterator take,
                 void *context)
{
    (void)handle;
    FOR_EACH (const struct pair, pair, pairs_of(kind))
        if (take && take(context, kind, pair->name->str, value_of(pair)) == MHD_NO)
            break;
    return (int)pairs_of(kind)->len;
}

static int visit_with_sizes(struct MHD_Connection *handle, enum MHD_ValueKind kind,
                            MHD_KeyValueIteratorN take, void *context)
{
    (void)handle;
    FOR_EACH (const struct pair, pair, pairs_of(kind))
        if (take(context, kind, pair->name->str, pair->name->len, value_of(pair),
                 pair->value ? pair->value->len : 0) == MHD_NO)
            break;
    return (int)pairs_of(kind)->len;
}

static struct MHD_Response *create_response(size_t length, void *body,
                                            enum MHD_ResponseMemoryMode mode)
{
    (void)mode;
    g_string_append_len(g_string_truncate(sent.answer, 0), body, (gssize)length);
    return (struct MHD_Response *)sent.answer;
}

static void destroy_response(struct MHD_Response *response)
{
    (void)response;
}

static enum MHD_Result add_header(struct MHD_Response *response, const char *name,
                                  const char *value)
{
    REQUIRE(response && !strpbrk(value, "\r\n"));
    if (g_str_equal(name, "Content-Type") && g_str_equal(value, "application/json")) {
        g_autoptr(json_t) body = json_loadb(sent.answer->str, sent.answer->len, 0, NULL);
        REQUIRE(json_is_object(body) || sent.answer->len == 0);
    }
    return MHD_YES;
}

const struct peer *stand_in_connection_peer(const struct connection *connection)
{
    (void)connection;
    return &sent.peer;
}

/* Every write is a dry run, so that no input depends on another. */
json_t *stand_in_dispatcher_ask(struct dispatcher *dispatcher, struct caller *caller, json_t *body,
                                struct turn *turn)
{
    (void)dispatcher;
    (void)turn;
    g_autoptr(json_t) copy = json_copy(body);
    if (request_writes(copy))
        put_flag(copy, "dry_run", true);
    struct request request = {.body = copy, .caller = caller};
    service_serve(service, &(struct request *){&request}, 1);
    if (request.deferral != DEFERRAL_NONE)
        service_run_slow(service, &request);
    g_strfreev(request.pools);
    return request.reply;
}

json_t *stand_in_dispatcher_ask_as_admin(struct dispatcher *dispatcher, json_t *body)
{
    g_autoptr(json_t) owned = body;
    REQUIRE(owned && !request_writes(owned));
    return stand_in_dispatcher_ask(dispatcher, &(struct caller){"earmark", .admin = true}, owned,
                                   NULL);
}

json_t *stand_in_dispatcher_ask_as_server(struct dispatcher *dispatcher, json_t *body)
{
    return stand_in_dispatcher_ask_as_admin(dispatcher, body);
}

bool stand_in_dispatcher_can_write(struct dispatcher *dispatcher)
{
    (void)dispatcher;
    return true;
}

void stand_in_metrics_route(struct http_request *http)
{
    if (http_prove(http))
        http_answer(http, MHD_HTTP_OK, "text/plain", "", 0);
}

static char *add_token(const char *user, bool admin)
{
    struct exchange exchange = {
        json_pack("{ss ss sb}", "op", "token.add", "user", user, "admin", admin), NULL};
    service_answer(service, &exchange, 1);
    g_autoptr(json_t) reply = exchange.reply;
    json_decref(exchange.request);
    REQUIRE(text_of(reply, "token"));
    return g_strdup(text_of(reply, "token"));
}

static void start(void)
{
    static struct server_settings settings = {
        .proxy_groups_header = "X-Groups", .yarn_project = "a", .yarn_trust_user_name.value = 1};
    struct failure failure = {0};
    settings.proxy = json_pack("[s]", PROXY);
    settings.admins = json_pack("[s]", "boss");
    server.settings = &settings;
    g_autofree char *path = site_copy();
    service = service_create(path, &failure);
    REQUIRE(trust_init(&server.trust, &settings, &failure) &&
            service_pretend(service, SITE_TIME, &failure));
    ana_token = add_token("ana", false);
    root_token = add_token("root", true);
    mhd = (struct libmhd){.lookup_connection_value = look_up,
                          .get_connection_values = visit,
                          .get_connection_values_n = visit_with_sizes,
                          .create_response_from_buffer = create_response,
                          .destroy_response = destroy_response,
                          .add_response_header = add_header};
    sent.answer = g_string_new(NULL);
}

static GString *unescaped(const char *text)
{
    GString *bytes = g_string_new(NULL);
    for (; *text; text++) {
        bool is_escape = *text == '%' && g_ascii_isxdigit(text[1]) && g_ascii_isxdigit(text[2]);
        g_string_append_c(bytes, is_escape ? (char)(g_ascii_xdigit_value(text[1]) * 16 +
                                                    g_ascii_xdigit_value(text[2]))
                                           : *text);
        text += is_escape ? 2 : 0;
    }
    return bytes;
}

static GArray *split_pairs(const char *text, const char *between, const char *within,
                           GString *(*decode)(const char *))
{
    GArray *pairs = g_array_new(FALSE, FALSE, sizeof(struct pair));
    g_array_set_clear_func(pairs, clear_pair);
    g_auto(GStrv) items = g_strsplit(text, between, 0);
    for (char **item = items; *item; item++) {
        g_auto(GStrv) sides = g_strsplit(*item, within, 2);
        if (sides[0])
            g_array_append_vals(
                pairs, &(struct pair){decode(sides[0]), sides[1] ? decode(sides[1]) : NULL}, 1);
    }
    return pairs;
}

static bool has_token(const struct http_request *http, const char *token)
{
    const char *header = http_header(http, "Authorization");
    return header && strstr(header, token);
}

/* Nobody is taken for a user or an admin without one of the proofs. */
static void check_caller(const struct http_request *http)
{
    const char *named = http_header(http, USUAL_PROXY_HEADER);
    const char *site = http_header(http, "Sec-Fetch-Site");
    bool by_token = (has_token(http, root_token) && g_str_equal(http->user, "root")) ||
                    (has_token(http, ana_token) && g_str_equal(http->user, "ana") && !http->admin);
    bool by_proxy = g_str_equal(sent.peer.name, PROXY) && g_strcmp0(named, http->user) == 0 &&
                    http->admin == g_str_equal(http->user, "boss");
    bool by_socket = sent.peer.is_local && g_str_equal(http->user, g_get_user_name());
    bool by_claim = g_strcmp0(http->route, "yarn") == 0 && !http->admin;
    REQUIRE(by_token || by_proxy ||
            ((by_socket || by_claim) && !site && !http_header(http, "Origin")));
    REQUIRE(g_strcmp0(site, "cross-site") != 0 &&
            text_check_label(http->user, &(struct failure){0}));
}

static void answer(struct http_request *http)
{
    routing_read(http);
    g_autoptr(json_t) body = http->request.body;
    if (body) {
        const struct operation *operation = operation_find(http->path + strlen("/v1/"));
        REQUIRE(g_str_equal(http->method, "POST") || !operation ||
                operation->access != ACCESS_WRITE);
        g_autoptr(json_t) reply = http_ask(http, body);
        http_answer_reply(http, reply);
    } else if (!http->response) {
        routing_answer(http);
    }
    if (http->status >= MHD_HTTP_BAD_REQUEST)
        tell_rejected(sent.answer->str);
    /* YARN answers some bad requests with 503. */
    REQUIRE(http->response && http->status >= MHD_HTTP_OK &&
            (http->status < MHD_HTTP_INTERNAL_SERVER_ERROR || g_str_equal(http->route, "yarn")));
    if (http->user)
        check_caller(http);
    else
        REQUIRE(http->status >= MHD_HTTP_BAD_REQUEST ||
                text_index(http->route, WORDS("healthz", "portal", "calendar")) >= 0);
}

static void fuzz_http(const struct input *input)
{
    if (!service)
        start();
    const char *mark = strstr(input->text, "\n%%\n");
    const char *body = mark ? mark + strlen("\n%%\n") : input->text + input->size;
    g_autoptr(GString) head = g_string_new_len(input->text, mark ? mark - input->text : -1);
    g_string_replace(head, "ANA", ana_token, 0);
    g_string_replace(head, "ROOT", root_token, 0);
    char *headers = head->str + strcspn(head->str, "\n");
    g_autofree char *line = g_strndup(head->str, (size_t)(headers - head->str));
    g_auto(GStrv) words = g_strsplit(line, " ", 3);
    if (g_strv_length(words) < 3)
        return;
    g_auto(GStrv) target = g_strsplit(words[2], "?", 2);
    if (!target[0])
        return;
    sent.peer = (struct peer){g_str_equal(words[0], "socket"), geteuid(), "192.0.2.2"};
    if (g_str_equal(words[0], "proxy"))
        sent.peer = (struct peer){.name = PROXY};
    sent.headers = split_pairs(headers, "\n", ": ", g_string_new);
    sent.query =
        split_pairs(target[1] ? g_strdelimit(target[1], "+", ' ') : "", "&", "=", unescaped);
    g_autoptr(GString) path = unescaped(target[0]);
    struct http_request http = {.method = words[1],
                                .path = path->str,
                                .body = body,
                                .body_length = input->size - (size_t)(body - input->text),
                                .server = &server,
                                .target = target[0],
                                .route = "other"};
    answer(&http);
    g_clear_pointer(&http.caller.zone, g_time_zone_unref);
    g_free(http.fault);
    g_array_unref(sent.headers);
    g_array_unref(sent.query);
}

const struct target http_targets[] = {
    {"http", .run = fuzz_http},
    {0},
};
