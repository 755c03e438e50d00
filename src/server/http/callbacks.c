#include "server/http/callbacks.h"

#include <pthread.h>
#include <string.h>

#include "base/json.h"
#include "server/routing.h"

enum {
    SMALL_BODY = 65536,     /* what is read from a caller who is not yet known */
    STATUS_ABANDONED = 499, /* logged for a request that got no answer from earmark */
};

/* One on a Unix socket has no session. */
static void present_certificate(const struct server *server, struct MHD_Connection *handle)
{
    const union MHD_ConnectionInfo *info =
        mhd.get_connection_info(handle, MHD_CONNECTION_INFO_GNUTLS_SESSION);
    if (info && info->tls_session)
        certificate_present(server->certificate, info->tls_session);
}

void on_connection(void *server, struct MHD_Connection *handle, void **connection,
                   enum MHD_ConnectionNotificationCode code)
{
    struct connections *connections = ((struct server *)server)->connections;
    if (code != MHD_CONNECTION_NOTIFY_STARTED) {
        connection_close(connections, *connection);
        return;
    }
    present_certificate(server, handle);
    *connection = connection_open(
        connections,
        mhd.get_connection_info(handle, MHD_CONNECTION_INFO_CONNECTION_FD)->connect_fd);
}

static void enter(struct http_request *http, enum phase phase)
{
    connection_enter(http->server->connections, http->connection, phase);
}

void *on_request_line(void *server, const char *target, struct MHD_Connection *handle)
{
    struct connection *connection =
        mhd.get_connection_info(handle, MHD_CONNECTION_INFO_SOCKET_CONTEXT)->socket_context;
    struct http_request *http = g_new(struct http_request, 1);
    *http = (struct http_request){
        .server = server,
        .handle = handle,
        .connection = connection,
        .began = g_get_monotonic_time(),
        .target = g_strndup(target ? target : "", target ? strcspn(target, "?") : 0),
        .sent_method = "-",
        .caller.may_pretend = ((struct server *)server)->settings->test_clock.value,
        .route = "other",
    };
    enter(http, PHASE_TRANSFER);
    return http;
}

static bool reject_size(struct http_request *http)
{
    return http_reject(http, MHD_HTTP_CONTENT_TOO_LARGE,
                       "the request is larger than the limit of %d MiB", MAX_REQUEST_BYTES >> 20);
}

/* Only so many large bodies are held at once. */
static bool make_room(struct http_request *http, size_t length)
{
    if (length > MAX_REQUEST_BYTES)
        return reject_size(http);
    if (length <= SMALL_BODY || http->room >= length)
        return true;
    if (!connections_take_room(http->server->connections, length - http->room))
        return http_reject(http, MHD_HTTP_SERVICE_UNAVAILABLE,
                           "too many large requests are arriving; send it again");
    http->room = length;
    return true;
}

static enum MHD_Result send_answer(struct http_request *http)
{
    http_add_header(http, "X-Content-Type-Options", "nosniff");
    if (!mhd.get_response_header(http->response, MHD_HTTP_HEADER_CACHE_CONTROL))
        http_add_header(http, MHD_HTTP_HEADER_CACHE_CONTROL, "no-store");
    if (http->status == MHD_HTTP_UNAUTHORIZED)
        http_add_header(http, MHD_HTTP_HEADER_WWW_AUTHENTICATE,
                        http->server->trust.munge ? "Bearer realm=\"earmark\", MUNGE"
                                                  : "Bearer realm=\"earmark\"");
    if (http->status == MHD_HTTP_SERVICE_UNAVAILABLE)
        http_add_header(http, MHD_HTTP_HEADER_RETRY_AFTER, "1");
    if (connections_draining(http->server->connections))
        http_add_header(http, MHD_HTTP_HEADER_CONNECTION, "close");
    enter(http, PHASE_TRANSFER);
    if (http->answer_length > SMALL_BODY)
        connection_allow(http->server->connections, http->connection, http->answer_length);
    return mhd.queue_response(http->handle, http->status, http->response);
}

/* No answer can be sent in the middle of a body, so the rest of a refused one is dropped, up to a
 * point. */
static bool receive_part(struct http_request *http, const char *part, size_t length)
{
    http->body_length += length;
    if (!http->response && make_room(http, http->body_length)) {
        g_string_append_len(http->received, part, (gssize)length);
        if (http->room > 0)
            connection_allow(http->server->connections, http->connection, length);
    }
    return http->body_length <= 2 * (size_t)MAX_REQUEST_BYTES;
}

static bool suspend(struct http_request *http)
{
    enter(http, PHASE_WORK);
    return suspension_begin(http->server->suspensions, http->handle);
}

static void resume(void *context)
{
    struct http_request *http = context;
    enter(http, PHASE_TRANSFER);
    suspension_end(http->server->suspensions, http->handle);
}

static void *work_and_resume(void *context)
{
    struct http_request *http = context;
    http->work(http);
    if (http->response)
        dispatcher_end_turn(http->server->dispatcher, &http->turn);
    resume(http);
    return NULL;
}

/* Does work that may wait on a thread of its own. If there is none to be had, everybody waits. */
static enum MHD_Result run_on_thread(struct http_request *http,
                                     void (*work)(struct http_request *http))
{
    http->work = work;
    if (!suspend(http))
        return MHD_NO;
    pthread_t thread = 0;
    if (pthread_create(&thread, NULL, work_and_resume, http) == 0)
        pthread_detach(thread);
    else
        work_and_resume(http);
    return MHD_YES;
}

/* Only a known caller may send a large body. */
static void check_sender(struct http_request *http)
{
    size_t length = http_stated_length(http);
    if (routing_screen(http) && (length > MAX_REQUEST_BYTES || http_prove(http)))
        make_room(http, length);
}

static void finish_call(struct http_request *http)
{
    struct request *request = &http->request;
    dispatcher_finish(http->server->dispatcher, request, &http->turn);
    json_decref(g_steal_pointer(&request->body));
    g_autoptr(json_t) reply = g_steal_pointer(&request->reply);
    http_show_caller(http);
    http_answer_reply(http, reply);
}

/* Takes the request a step further. Most calls of the API need no thread of their own. */
static enum MHD_Result advance(struct http_request *http)
{
    struct request *request = &http->request;
    if (!http->read) {
        http->body = http->received->str;
        if (routing_read_may_wait(http))
            return run_on_thread(http, routing_read);
        routing_read(http);
    }
    if (http->response)
        return send_answer(http);
    if (!request->body)
        return run_on_thread(http, routing_answer);
    if (!request->caller) {
        request->caller = &http->caller;
        if (!suspend(http))
            return MHD_NO;
        dispatcher_begin(http->server->dispatcher, request, resume, http);
        return MHD_YES;
    }
    if (http->turn.user || dispatcher_would_wait(request))
        return run_on_thread(http, finish_call);
    finish_call(http);
    return send_answer(http);
}

/* The request has all arrived. */
static enum MHD_Result answer(struct http_request *http)
{
    if (http->response)
        return send_answer(http);
    /* If it were suspended at the first of these calls, libmicrohttpd would go on reading
     * afterwards, and hang up on a caller who has closed their own side. */
    if (!http->arrived) {
        http->arrived = true;
        return MHD_YES;
    }
    return advance(http);
}

enum MHD_Result on_request(void *server, struct MHD_Connection *handle, const char *path,
                           const char *method, const char *version, const char *part,
                           size_t *part_length, void **context)
{
    (void)server;
    (void)handle;
    (void)version;
    struct http_request *http = *context;
    if (!http->path) {
        http->method = g_str_equal(method, "HEAD") ? "GET" : method;
        http->path = path;
        g_strlcpy(http->sent_method, method, sizeof http->sent_method);
    }
    size_t length = http->received ? http->body_length + *part_length : http_stated_length(http);
    if (length > SMALL_BODY && !http->screened)
        return run_on_thread(http, check_sender);
    if (!http->received) {
        http->received = g_string_new(NULL);
        enter(http, PHASE_TRANSFER);
        /* An answer that doesn't wait for the body costs the connection. */
        return http->response ? send_answer(http) : MHD_YES;
    }
    if (*part_length == 0)
        return answer(http);
    bool goes_on = receive_part(http, part, *part_length);
    *part_length = 0;
    return goes_on ? MHD_YES : MHD_NO;
}

void on_completion(void *server, struct MHD_Connection *handle, void **context,
                   enum MHD_RequestTerminationCode code)
{
    (void)server;
    (void)handle;
    (void)code;
    struct http_request *http = g_steal_pointer(context);
    if (!http)
        return;
    unsigned status = http->response ? http->status : STATUS_ABANDONED;
    int64_t microseconds = g_get_monotonic_time() - http->began;
    access_log_add(http->server->log, http, status, microseconds);
    metrics_count(http->server->metrics, http->route, status, microseconds);
    if (http->room > 0)
        connections_give_room(http->server->connections, http->room);
    enter(http, PHASE_IDLE);
    if (http->response)
        mhd.destroy_response(http->response);
    if (http->received)
        g_string_free(http->received, TRUE);
    if (http->caller.zone)
        g_time_zone_unref(http->caller.zone);
    json_decref(http->request.body);
    json_decref(http->request.reply);
    g_strfreev(http->request.pools);
    dispatcher_end_turn(http->server->dispatcher, &http->turn);
    g_free(http->fault);
    g_free(http->target);
    g_free(http);
}
