#define _GNU_SOURCE // NOLINT(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp): for memfd

#include "follow/kubernetes/connection.h"

#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "base/text.h"
#include "client/libcurl.h"
#include "follow/cluster.h"
#include "follow/kubernetes/kubeconfig.h"

enum {
    CONNECT_SECONDS = 10,
    REQUEST_SECONDS = 30,
    MOST_TRIES = 4,
    LONGEST_PAUSE_SECONDS = 3,
    PAGE_ITEMS = 500,
    MOST_REPLY_BYTES = 256 * 1024 * 1024,
    /* A watch that still has this much to say when it is cut off may have more. */
    BACKLOG_EVENTS = 500,
};

const struct unwanted_member unwanted_in_any[] = {
    {"managedFields", NULL}, {"template", NULL}, {"images", NULL}, {NULL, NULL}};

enum pem {
    PEM_AUTHORITY,
    PEM_CERTIFICATE,
    PEM_KEY,
    PEMS
};

struct kube_connection {
    char *file, *context;
    struct kube_login login;
    CURL *curl;
    char *base; /* of each URL */
    struct curl_slist *route;
    int pems[PEMS]; /* files in memory, since libcurl on GnuTLS reads these only from files */
};

static void hang_up(struct kube_connection *connection)
{
    g_clear_pointer(&connection->curl, libcurl.easy_cleanup);
    g_clear_pointer(&connection->route, libcurl.slist_free_all);
    g_clear_pointer(&connection->base, g_free);
    for (int i = 0; i < PEMS; i++) {
        if (connection->pems[i] >= 0)
            close(connection->pems[i]);
        connection->pems[i] = -1;
    }
    kube_login_clear(&connection->login);
}

void kube_disconnect(struct kube_connection *connection)
{
    hang_up(connection);
    g_free(connection->file);
    g_free(connection->context);
    g_free(connection);
}

static bool give_pem(struct kube_connection *connection, enum pem which, CURLoption option,
                     const char *text)
{
    if (!text)
        return true;
    int file = connection->pems[which] = memfd_create("pem", MFD_CLOEXEC);
    libcurl.easy_setopt(connection->curl, option, short_text_of("/proc/self/fd/%d", file).text);
    return write(file, text, strlen(text)) == (ssize_t)strlen(text);
}

/* The URL has the name that the certificate must have, and the connection goes to the server. */
static void choose_route(struct kube_connection *connection)
{
    const struct kube_login *login = &connection->login;
    g_autoptr(GUri) uri = login->server_name ? g_uri_parse(login->server, 0, NULL) : NULL;
    const char *host = uri ? g_uri_get_host(uri) : NULL;
    connection->base = host ? g_uri_join(0, g_uri_get_scheme(uri), NULL, login->server_name,
                                         g_uri_get_port(uri), g_uri_get_path(uri), NULL, NULL)
                            : g_strdup(login->server);
    if (host)
        connection->route = libcurl.slist_append(
            NULL, short_text_of(strchr(host, ':') ? "::[%s]:" : "::%s:", host).text);
    libcurl.easy_setopt(connection->curl, CURLOPT_CONNECT_TO, connection->route);
}

static size_t collect(const char *data, size_t size, size_t count, void *text)
{
    g_string_append_len(text, data, (gssize)(size * count));
    return ((GString *)text)->len > MOST_REPLY_BYTES ? 0 : size * count;
}

static bool log_in(struct kube_connection *connection, struct failure *failure)
{
    const struct kube_login *login = &connection->login;
    hang_up(connection);
    if (!kube_login_read(&connection->login, connection->file, connection->context, failure)) {
        kube_login_clear(&connection->login);
        return false;
    }
    /* Its admin's `kubectl config use-context` must not turn it on another cluster. */
    if (!connection->context)
        connection->context = g_strdup(login->context);
    CURL *curl = connection->curl = libcurl.easy_init();
    choose_route(connection);
    libcurl.easy_setopt(curl, CURLOPT_NOSIGNAL, 1L);
    libcurl.easy_setopt(curl, CURLOPT_USERAGENT, "earmark/" EARMARK_VERSION);
    libcurl.easy_setopt(curl, CURLOPT_CONNECTTIMEOUT, (long)CONNECT_SECONDS);
    libcurl.easy_setopt(curl, CURLOPT_TIMEOUT, (long)REQUEST_SECONDS);
    libcurl.easy_setopt(curl, CURLOPT_WRITEFUNCTION, collect);
    libcurl.easy_setopt(curl, CURLOPT_PROXY, login->proxy);
    libcurl.easy_setopt(curl, CURLOPT_SSL_VERIFYPEER, login->insecure ? 0L : 1L);
    libcurl.easy_setopt(curl, CURLOPT_SSL_VERIFYHOST, login->insecure ? 0L : 2L);
    if (login->authority)
        libcurl.easy_setopt(curl, CURLOPT_CAPATH, NULL);
    return (give_pem(connection, PEM_AUTHORITY, CURLOPT_CAINFO, login->authority) &&
            give_pem(connection, PEM_CERTIFICATE, CURLOPT_SSLCERT, login->certificate) &&
            give_pem(connection, PEM_KEY, CURLOPT_SSLKEY, login->key)) ||
           failed(failure, FAILURE_UNAVAILABLE, "no file can be made for its certificates");
}

struct kube_connection *kube_connect(const char *file, const char *context, struct failure *failure)
{
    if (!libcurl_load(failure))
        return NULL;
    struct kube_connection *connection = g_new(struct kube_connection, 1);
    *connection = (struct kube_connection){g_strdup(file), g_strdup(context), .pems = {-1, -1, -1}};
    if (!log_in(connection, failure))
        g_clear_pointer(&connection, kube_disconnect);
    return connection;
}

struct kube_call {
    const char *method, *path, *body;
    GString *reply;
    long status;
};

static bool perform(struct kube_connection *connection, struct kube_call *call,
                    struct failure *failure)
{
    CURL *curl = connection->curl;
    char problem[CURL_ERROR_SIZE] = "";
    g_autofree char *url = g_strconcat(connection->base, call->path, NULL);
    g_autofree char *bearer = g_strconcat("Authorization: Bearer ", connection->login.token, NULL);
    struct curl_slist *headers = libcurl.slist_append(
        libcurl.slist_append(NULL, "Accept: application/json"),
        g_str_equal(call->method, "PATCH") ? "Content-Type: application/merge-patch+json"
                                           : "Content-Type: application/json");
    if (connection->login.token)
        headers = libcurl.slist_append(headers, bearer);
    libcurl.easy_setopt(curl, CURLOPT_URL, url);
    libcurl.easy_setopt(curl, CURLOPT_HTTPHEADER, headers);
    libcurl.easy_setopt(curl, CURLOPT_POSTFIELDS, call->body);
    if (!call->body)
        libcurl.easy_setopt(curl, CURLOPT_HTTPGET, 1L);
    libcurl.easy_setopt(curl, CURLOPT_CUSTOMREQUEST, call->method);
    libcurl.easy_setopt(curl, CURLOPT_WRITEDATA, g_string_truncate(call->reply, 0));
    libcurl.easy_setopt(curl, CURLOPT_ERRORBUFFER, problem);
    CURLcode code = libcurl.easy_perform(curl);
    libcurl.easy_setopt(curl, CURLOPT_ERRORBUFFER, NULL);
    libcurl.slist_free_all(headers);
    libcurl.easy_getinfo(curl, CURLINFO_RESPONSE_CODE, &call->status);
    /* libcurl's detail has timings in it, which would make each retry's message news. */
    bool is_timed = code == CURLE_COULDNT_CONNECT || code == CURLE_OPERATION_TIMEDOUT;
    return code == CURLE_OK ||
           failed(failure, FAILURE_UNAVAILABLE, "%s: %s", quote(connection->login.server).text,
                  *problem && !is_timed ? problem : libcurl.easy_strerror(code));
}

/* A disruption budget and a busy server both answer 429. */
static bool is_budgeted(const struct kube_call *call)
{
    return call->status == 429 && strstr(call->reply->str, "\"DisruptionBudget\"");
}

static bool explain(const struct kube_call *call, struct failure *failure)
{
    g_autoptr(json_t) status = json_loads(call->reply->str, 0, NULL);
    g_autofree char *message =
        text_of(status, "message") ? text_printable(text_of(status, "message")) : NULL;
    enum failure_code code = FAILURE_INVALID;
    if (call->status == 409 || call->status == 410 || is_budgeted(call))
        code = FAILURE_REFUSED;
    else if (call->status == 404)
        code = FAILURE_NOT_FOUND;
    else if (!message || call->status == 401 || call->status == 429 || call->status > 500)
        code = FAILURE_UNAVAILABLE;
    if (call->status == 401)
        return failed(failure, code, "it doesn't accept the follower's credentials");
    return message ? failed(failure, code, "%s", message)
                   : failed(failure, code, "%s %.*s gave status %ld", call->method,
                            (int)strcspn(call->path, "?"), call->path, call->status);
}

static bool send_call(struct kube_connection *connection, struct kube_call *call,
                      struct failure *failure)
{
    for (int tries = 1;; tries++) {
        if (connection->login.good_until <= real_now() && !log_in(connection, failure)) {
            failure->code = FAILURE_UNAVAILABLE;
            return false;
        }
        if (!perform(connection, call, failure))
            return false;
        if (call->status / 100 == 2)
            return true;
        curl_off_t pause = 0;
        libcurl.easy_getinfo(connection->curl, CURLINFO_RETRY_AFTER, &pause);
        if (call->status == 401 && tries == 1)
            connection->login.good_until = 0;
        else if (call->status == 429 && !is_budgeted(call) && tries < MOST_TRIES)
            g_usleep((gulong)CLAMP(pause, 1, LONGEST_PAUSE_SECONDS) * G_USEC_PER_SEC);
        else
            return explain(call, failure);
    }
}

static void take_listed(const json_t *object, void *context)
{
    const struct kube_reader *reader = context;
    reader->take(object, false, reader->context);
}

/* With a reader, the reply lacks the items that the reader has been given. */
static json_t *object_from(struct kube_connection *connection, struct kube_call call,
                           struct kube_reader *reader, struct failure *failure)
{
    GString *text = call.reply;
    if (!send_call(connection, &call, failure))
        return NULL;
    if (reader && reader->unwanted)
        drop_members(text, reader->unwanted);
    if (reader)
        take_items(text, take_listed, reader);
    /* Anyone can put a NUL in a pod, and that must not make the whole list unreadable. */
    g_autoptr(json_t) reply = json_loadb(text->str, text->len, JSON_ALLOW_NUL, NULL);
    if (json_is_object(reply))
        return g_steal_pointer(&reply);
    failure_set(failure, FAILURE_UNAVAILABLE, "its answer to %s %s is not a JSON object",
                call.method, call.path);
    return NULL;
}

json_t *kube_request(struct kube_connection *connection, const char *method, const char *path,
                     json_t *body, struct failure *failure)
{
    char *sent = body ? json_dumps(body, JSON_COMPACT) : NULL;
    json_decref(body);
    g_autoptr(GString) text = g_string_new(NULL);
    json_t *reply =
        object_from(connection, (struct kube_call){method, path, sent, text, 0}, NULL, failure);
    free(sent);
    return reply;
}

static void set_version(struct kube_reader *reader, const json_t *object)
{
    g_free(reader->version);
    reader->version = g_strdup(text_at(object, "metadata.resourceVersion"));
}

static bool list_pages(struct kube_connection *connection, const char *path,
                       struct kube_reader *reader, struct failure *failure)
{
    g_autofree char *token = NULL;
    g_autoptr(GString) text = g_string_new(NULL); /* it grows to megabytes, so the pages share it */
    reader->begin(reader->context);
    reader->pages = 0;
    do {
        g_autofree char *query =
            g_strdup_printf("%s%climit=%d%s%s", path, strchr(path, '?') ? '&' : '?', PAGE_ITEMS,
                            token ? "&continue=" : "", token ? token : "");
        g_autoptr(json_t) page = object_from(
            connection, (struct kube_call){"GET", query, NULL, text, 0}, reader, failure);
        if (!page)
            return false;
        if (!json_object_get(page, "items"))
            return failed(failure, FAILURE_UNAVAILABLE, "its answer to GET %s is no list", path);
        for (size_t i = 0; i < count_of(page, "items"); i++)
            take_listed(item_of(page, "items", i), reader);
        set_version(reader, page);
        reader->pages++;
        const char *next = text_at(page, "metadata.continue");
        g_free(token);
        token = next && *next ? g_uri_escape_string(next, NULL, FALSE) : NULL;
    } while (token);
    return true;
}

bool kube_list(struct kube_connection *connection, const char *path, struct kube_reader *reader,
               struct failure *failure)
{
    for (int tries = 0; tries < MOST_TRIES; tries++) {
        if (list_pages(connection, path, reader, failure))
            return true;
        if (failure->code != FAILURE_REFUSED)
            break;
    }
    g_clear_pointer(&reader->version, g_free);
    return false;
}

static void clear_list(void *list)
{
    json_array_clear(list);
}

static void add_to_list(const json_t *object, bool is_gone, void *list)
{
    (void)is_gone;
    json_array_append(list, (json_t *)object);
}

json_t *kube_list_all(struct kube_connection *connection, const char *path, struct failure *failure)
{
    g_autoptr(json_t) list = json_array();
    struct kube_reader reader = {clear_list, add_to_list, list, unwanted_in_any, NULL, 0};
    bool ok = kube_list(connection, path, &reader, failure);
    g_free(reader.version);
    return ok ? g_steal_pointer(&list) : NULL;
}

/* A version that is too old comes as an ERROR among the events, with status 200. */
static bool take_events(struct kube_reader *reader, GString *text, int *count,
                        struct failure *failure)
{
    if (reader->unwanted)
        drop_members(text, reader->unwanted);
    for (const char *line = text->str, *end = NULL; (end = strchr(line, '\n')); line = end + 1) {
        g_autoptr(json_t) event = json_loadb(line, (size_t)(end - line), JSON_ALLOW_NUL, NULL);
        const json_t *object = json_object_get(event, "object");
        const char *type = text_of(event, "type");
        if (!type || g_str_equal(type, "ERROR") || !text_at(object, "metadata.resourceVersion"))
            return failed(failure, FAILURE_REFUSED, "the watch has expired");
        if (!g_str_equal(type, "BOOKMARK"))
            reader->take(object, g_str_equal(type, "DELETED"), reader->context);
        set_version(reader, object);
        ++*count;
    }
    return true;
}

bool kube_catch_up(struct kube_connection *connection, const char *path, struct kube_reader *reader,
                   struct failure *failure)
{
    g_autoptr(GString) text = g_string_new(NULL);
    for (int tries = 0; tries < MOST_TRIES; tries++) {
        g_autofree char *version = g_uri_escape_string(reader->version, NULL, FALSE);
        g_autofree char *query = g_strdup_printf(
            "%s?watch=1&allowWatchBookmarks=true&timeoutSeconds=1&resourceVersion=%s", path,
            version);
        int count = 0;
        if (!send_call(connection, &(struct kube_call){"GET", query, NULL, text, 0}, failure) ||
            !take_events(reader, text, &count, failure))
            return false;
        if (count < BACKLOG_EVENTS)
            return true;
    }
    return failed(failure, FAILURE_REFUSED, "the watch has fallen behind");
}
