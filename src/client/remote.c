#include "client/remote.h"

#include <munge.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "api/dispatch.h"
#include "api/render/reply.h"
#include "api/service.h"
#include "api/serving/feed.h"
#include "base/json.h"
#include "base/text.h"
#include "base/zone.h"
#include "client/libcurl.h"

#define UNIX_SCHEME "unix:"

enum {
    CONNECT_SECONDS = 10,
    SILENT_SECONDS = 2 * MAX_FEED_WAIT,
    HTTP_UNAUTHORIZED = 401,
};

struct remote {
    struct settings settings;
    char *base;      /* the URL that paths are added to */
    GTimeZone *zone; /* the caller's */
    CURL *curl;      /* NULL until it is needed */
    pid_t opener;
    bool uses_munge; /* the server has asked for it */
    struct number pretended_now;
};

static const char *socket_of(const char *url)
{
    if (!g_str_has_prefix(url, UNIX_SCHEME))
        return NULL;
    url += strlen(UNIX_SCHEME);
    return g_str_has_prefix(url, "///") ? url + 2 : url;
}

bool remote_is_url(const char *text)
{
    return g_str_has_prefix(text, "http://") || g_str_has_prefix(text, "https://") ||
           socket_of(text);
}

static bool check_settings(const struct settings *settings, struct failure *failure)
{
    const char *url = settings->server;
    /* Neither is repeated, since it may hold a secret. */
    bool has_more = strpbrk(url, "@?# ") != NULL;
    if (!remote_is_url(url) || (has_more && !socket_of(url)))
        return invalid(failure, "server: it must be like http://HOST:PORT, https://HOST/PREFIX or "
                                "unix:PATH, with no user or query");
    for (const char *at = settings->token; at && *at; at++)
        if (!g_ascii_isgraph(*at))
            return invalid(failure, "token: it has a blank or some other stray character");
    return true;
}

struct remote *remote_create(const struct settings *settings, struct failure *failure)
{
    if (!libcurl_load(failure))
        return NULL;
    struct remote *remote = g_new0(struct remote, 1);
    remote->settings =
        (struct settings){.server = g_strstrip(g_strdup(settings->server)),
                          .token = settings->token ? g_strstrip(g_strdup(settings->token)) : NULL,
                          .ca_file = g_strdup(settings->ca_file),
                          .munge_socket = g_strdup(settings->munge_socket)};
    remote->zone = g_time_zone_new_local();
    const char *url = remote->settings.server;
    remote->base = g_str_has_prefix(url, UNIX_SCHEME)
                       ? g_strdup("http://localhost/")
                       : g_strconcat(url, g_str_has_suffix(url, "/") ? "" : "/", NULL);
    if (check_settings(&remote->settings, failure))
        return remote;
    remote_destroy(remote);
    return NULL;
}

/* A child of fork() must leave its parent's connection alone, and even closing TLS would use it. */
static void hang_up(struct remote *remote)
{
    if (remote->opener == getpid())
        libcurl.easy_cleanup(remote->curl);
    remote->curl = NULL;
}

void remote_destroy(struct remote *remote)
{
    if (!remote)
        return;
    hang_up(remote);
    settings_clear(&remote->settings);
    g_time_zone_unref(remote->zone);
    g_free(remote->base);
    g_free(remote);
}

/* Keeps the clock as the service does for a caller who has the database. */
static bool read_envelope(struct remote *remote, json_t *request, struct envelope *envelope,
                          struct failure *failure)
{
    if (json_is_null(json_object_get(request, "now")))
        remote->pretended_now = (struct number){0};
    struct moment moment = {remote->pretended_now.given ? remote->pretended_now.value
                                                        : g_get_real_time() / G_USEC_PER_SEC,
                            remote->zone};
    g_autoptr(GTimeZone) zone = NULL;
    if (!envelope_read(request, &moment, &zone, envelope, failure))
        return false;
    if (envelope->now.given)
        remote->pretended_now = envelope->now;
    return true;
}

bool remote_pretend(struct remote *remote, const char *now, struct failure *failure)
{
    g_autoptr(json_t) request = json_object();
    put_text(request, "now", now);
    return read_envelope(remote, request, &(struct envelope){0}, failure);
}

static size_t collect(char *bytes, size_t size, size_t count, void *text)
{
    g_string_append_len(text, bytes, (gssize)(size * count));
    return size * count;
}

static CURL *handle_of(struct remote *remote)
{
    if (remote->curl && remote->opener == getpid())
        return remote->curl;
    CURL *curl = remote->curl = libcurl.easy_init();
    remote->opener = getpid();
    libcurl.easy_setopt(curl, CURLOPT_NOSIGNAL, 1L);
    libcurl.easy_setopt(curl, CURLOPT_USERAGENT, "earmark/" EARMARK_VERSION);
    libcurl.easy_setopt(curl, CURLOPT_CONNECTTIMEOUT, (long)CONNECT_SECONDS);
    libcurl.easy_setopt(curl, CURLOPT_LOW_SPEED_LIMIT, 1L);
    libcurl.easy_setopt(curl, CURLOPT_LOW_SPEED_TIME, (long)SILENT_SECONDS);
    libcurl.easy_setopt(curl, CURLOPT_WRITEFUNCTION, collect);
    libcurl.easy_setopt(curl, CURLOPT_UNIX_SOCKET_PATH, socket_of(remote->settings.server));
    if (remote->settings.ca_file)
        libcurl.easy_setopt(curl, CURLOPT_CAINFO, remote->settings.ca_file);
    /* The environment's web proxy would see the credentials. */
    if (!g_str_has_prefix(remote->base, "https:"))
        libcurl.easy_setopt(curl, CURLOPT_PROXY, "");
    return curl;
}

static char *munge_header(const struct remote *remote, struct failure *failure)
{
    munge_ctx_t context = munge_ctx_create();
    if (remote->settings.munge_socket)
        munge_ctx_set(context, MUNGE_OPT_SOCKET, remote->settings.munge_socket);
    char *credential = NULL;
    char *header = NULL;
    if (munge_encode(&credential, context, MUNGE_PAYLOAD, strlen(MUNGE_PAYLOAD)) == EMUNGE_SUCCESS)
        header = g_strconcat("Authorization: MUNGE ", credential, NULL);
    else
        failure_set(failure, FAILURE_DENIED,
                    "there are no credentials: EARMARK_TOKEN is not set, and MUNGE says: %s",
                    munge_ctx_strerror(context));
    free(credential);
    munge_ctx_destroy(context);
    return header;
}

/* A zone with no name that the server would take goes by its present offset. */
static char *zone_header(GTimeZone *zone)
{
    const char *name = g_time_zone_get_identifier(zone);
    const char *folder = strstr(name, "zoneinfo/");
    name = folder ? folder + strlen("zoneinfo/") : name + (*name == ':');
    g_autoptr(GTimeZone) named = zone_load(name, &(struct failure){0});
    g_autoptr(GDateTime) now = g_date_time_new_now(zone);
    g_autofree char *offset = g_date_time_format(now, "%:z");
    return g_strconcat(ZONE_HEADER ": ", named ? name : offset, NULL);
}

static struct curl_slist *make_headers(const struct remote *remote, struct failure *failure)
{
    g_autofree char *credentials = NULL;
    if (remote->settings.token)
        credentials = g_strconcat("Authorization: Bearer ", remote->settings.token, NULL);
    else if (remote->uses_munge)
        credentials = munge_header(remote, failure);
    if (remote->uses_munge && !credentials)
        return NULL;
    g_autofree char *zone = zone_header(remote->zone);
    struct curl_slist *headers = libcurl.slist_append(NULL, "Content-Type: application/json");
    headers = libcurl.slist_append(headers, zone);
    return credentials ? libcurl.slist_append(headers, credentials) : headers;
}

static json_t *read_reply(const struct remote *remote, const GString *text, struct failure *failure)
{
    g_autoptr(json_t) reply = json_loadb(text->str, text->len, 0, NULL);
    if (flag_of(reply, "ok") || (text_of(reply, "error") && text_of(reply, "message")))
        return g_steal_pointer(&reply);
    long status = 0;
    libcurl.easy_getinfo(remote->curl, CURLINFO_RESPONSE_CODE, &status);
    failure_set(failure, FAILURE_UNAVAILABLE,
                "the server %s answered with HTTP status %ld, and not as earmark does",
                quote(remote->settings.server).text, status);
    return NULL;
}

static json_t *post(struct remote *remote, const char *op, const json_t *request,
                    struct failure *failure)
{
    struct curl_slist *headers = make_headers(remote, failure);
    if (!headers)
        return NULL;
    CURL *curl = handle_of(remote);
    g_autofree char *url = g_strconcat(remote->base, "v1/", op, NULL);
    g_autoptr(GString) text = g_string_new(NULL);
    char *body = json_dumps(request, JSON_COMPACT);
    char problem[CURL_ERROR_SIZE] = "";
    libcurl.easy_setopt(curl, CURLOPT_URL, url);
    libcurl.easy_setopt(curl, CURLOPT_HTTPHEADER, headers);
    libcurl.easy_setopt(curl, CURLOPT_POSTFIELDS, body);
    libcurl.easy_setopt(curl, CURLOPT_WRITEDATA, text);
    libcurl.easy_setopt(curl, CURLOPT_ERRORBUFFER, problem);
    CURLcode code = libcurl.easy_perform(curl);
    libcurl.easy_setopt(curl, CURLOPT_ERRORBUFFER, NULL);
    libcurl.slist_free_all(headers);
    free(body);
    if (code == CURLE_OK)
        return read_reply(remote, text, failure);
    long sent = 0;
    libcurl.easy_getinfo(curl, CURLINFO_REQUEST_SIZE, &sent);
    failure_set(failure, FAILURE_UNAVAILABLE, "the server %s %s: %s%s",
                quote(remote->settings.server).text, sent ? "did not answer" : "can't be reached",
                *problem ? problem : libcurl.easy_strerror(code),
                sent && request_writes(request) ? "; the change may or may not have been stored, "
                                                  "so look, or send it again with the same key"
                                                : "");
    return NULL;
}

static bool is_asked_for_munge(const struct remote *remote)
{
    long status = 0;
    struct curl_header *challenge = NULL;
    libcurl.easy_getinfo(remote->curl, CURLINFO_RESPONSE_CODE, &status);
    return status == HTTP_UNAUTHORIZED &&
           libcurl.easy_header(remote->curl, "WWW-Authenticate", 0, CURLH_HEADER, -1, &challenge) ==
               CURLHE_OK &&
           strstr(challenge->value, "MUNGE");
}

/* An operation that this version lacks may be one that the server has. */
static bool can_be_sent(json_t *request, const struct envelope *envelope, struct failure *failure)
{
    const char *op = envelope->op;
    return (op && g_ascii_islower(*op) && !op[strspn(op, G_CSET_a_2_z "._")]) ||
           dispatch_find(request, envelope, failure);
}

static json_t *send_request(struct remote *remote, json_t *request, struct failure *failure)
{
    struct envelope envelope = {0};
    if (!read_envelope(remote, request, &envelope, failure) ||
        !can_be_sent(request, &envelope, failure))
        return NULL;
    g_autoptr(json_t) sent = json_copy(request);
    if (remote->pretended_now.given)
        put_number(sent, "now", remote->pretended_now.value);
    /* libcurl sends a request again if a connection that it has used before dies under it. */
    if (remote->curl && !envelope.key && request_writes(request)) {
        g_autofree char *key = g_uuid_string_random();
        put_text(sent, "key", key);
    }
    json_t *reply = post(remote, envelope.op, sent, failure);
    if (!reply || remote->settings.token || !is_asked_for_munge(remote))
        return reply;
    /* Either this is the first time, or libcurl has sent it again with a credential that was spent.
     * It sends nothing again on a new connection. */
    json_decref(reply);
    remote->uses_munge = true;
    libcurl.easy_setopt(remote->curl, CURLOPT_FRESH_CONNECT, 1L);
    reply = post(remote, envelope.op, sent, failure);
    libcurl.easy_setopt(remote->curl, CURLOPT_FRESH_CONNECT, 0L);
    return reply;
}

json_t *remote_answer(struct remote *remote, json_t *request)
{
    struct failure failure;
    struct number earlier_now = remote->pretended_now;
    json_t *reply = send_request(remote, request, &failure);
    const char *message = text_of(reply, "message");
    if (message && g_str_has_prefix(message, "now: "))
        remote->pretended_now = earlier_now;
    return reply ? reply : reply_of_failure(&failure, NULL);
}
