#include "server/http/callbacks.h"

#include <pthread.h>
#include <string.h>

#include "base/json.h"
#include "server/routing.h"

enum {
    SMALL_BODY = 65536,     /* what is read from a caller who is not yet known */
    STATUS_ABANDONED = 499, /* logged for a request that got no answer from earmark */
};

void on_connection(void *house, struct MHD_Connection *connection, void **link,
                   enum MHD_ConnectionNotificationCode code)
{
    struct links *links = ((struct house *)house)->links;
    if (code == MHD_CONNECTION_NOTIFY_STARTED)
        *link = link_open(
            links,
            mhd.get_connection_info(connection, MHD_CONNECTION_INFO_CONNECTION_FD)->connect_fd);
    else
        link_close(links, *link);
}

static void enter(struct visit_state *state, enum phase phase)
{
    link_enter(state->house->links, state->link, phase);
}

void *on_request_line(void *house, const char *target, struct MHD_Connection *connection)
{
    struct link *link =
        mhd.get_connection_info(connection, MHD_CONNECTION_INFO_SOCKET_CONTEXT)->socket_context;
    struct visit_state *state = g_new(struct visit_state, 1);
    *state = (struct visit_state){
        .visit.state = state,
        .house = house,
        .connection = connection,
        .link = link,
        .began = g_get_monotonic_time(),
        .target = g_strndup(target ? target : "", target ? strcspn(target, "?") : 0),
        .method = "-",
        .caller.may_pretend = ((struct house *)house)->test_clock,
        .route = "other",
    };
    enter(state, PHASE_TRANSFER);
    return state;
}

static bool reject_size(struct visit *visit)
{
    return visit_reject(visit, MHD_HTTP_CONTENT_TOO_LARGE,
                        "the request is larger than the limit of %d MiB", MAX_REQUEST_BYTES >> 20);
}

/* Only so many large bodies are held at once. */
static bool make_room(struct visit_state *state, size_t length)
{
    if (length > MAX_REQUEST_BYTES)
        return reject_size(&state->visit);
    if (length <= SMALL_BODY || state->room >= length)
        return true;
    if (!links_take_room(state->house->links, length - state->room))
        return visit_reject(&state->visit, MHD_HTTP_SERVICE_UNAVAILABLE,
                            "too many large requests are arriving; send it again");
    state->room = length;
    return true;
}

static enum MHD_Result send_answer(struct visit_state *state)
{
    struct visit *visit = &state->visit;
    visit_add_header(visit, "X-Content-Type-Options", "nosniff");
    if (!mhd.get_response_header(state->response, MHD_HTTP_HEADER_CACHE_CONTROL))
        visit_add_header(visit, MHD_HTTP_HEADER_CACHE_CONTROL, "no-store");
    if (state->status == MHD_HTTP_UNAUTHORIZED)
        visit_add_header(visit, MHD_HTTP_HEADER_WWW_AUTHENTICATE,
                         state->house->trust.munge ? "Bearer realm=\"earmark\", MUNGE"
                                                   : "Bearer realm=\"earmark\"");
    if (state->status == MHD_HTTP_SERVICE_UNAVAILABLE)
        visit_add_header(visit, MHD_HTTP_HEADER_RETRY_AFTER, "1");
    if (links_draining(state->house->links))
        visit_add_header(visit, MHD_HTTP_HEADER_CONNECTION, "close");
    enter(state, PHASE_TRANSFER);
    if (state->answer_length > SMALL_BODY)
        link_allow(state->house->links, state->link, state->answer_length);
    return mhd.queue_response(state->connection, state->status, state->response);
}

/* No answer can be sent in the middle of a body, so the rest of a refused one is dropped, up to a
 * point. */
static bool receive_part(struct visit_state *state, const char *part, size_t length)
{
    state->visit.body_length += length;
    if (!state->response && make_room(state, state->visit.body_length)) {
        g_string_append_len(state->body, part, (gssize)length);
        if (state->room > 0)
            link_allow(state->house->links, state->link, length);
    }
    return state->visit.body_length <= 2 * (size_t)MAX_REQUEST_BYTES;
}

static bool begin_pause(struct visit_state *state)
{
    enter(state, PHASE_WORK);
    return pause_begin(state->house->pauses, state->connection);
}

static void end_pause(void *context)
{
    struct visit_state *state = context;
    enter(state, PHASE_TRANSFER);
    pause_end(state->house->pauses, state->connection);
}

static void *work_aside(void *context)
{
    struct visit_state *state = context;
    state->work(&state->visit);
    end_pause(state);
    return NULL;
}

/* Does work that may wait on a thread of its own. If there is none to be had, everybody waits. */
static enum MHD_Result step_aside(struct visit_state *state, void (*work)(struct visit *visit))
{
    state->work = work;
    if (!begin_pause(state))
        return MHD_NO;
    pthread_t thread = 0;
    if (pthread_create(&thread, NULL, work_aside, state) == 0)
        pthread_detach(thread);
    else
        work_aside(state);
    return MHD_YES;
}

/* Only a known caller may send a large body. */
static void vet_sender(struct visit *visit)
{
    size_t length = visit_stated_length(visit);
    if (routing_screen(visit) && (length > MAX_REQUEST_BYTES || visit_prove(visit)))
        make_room(visit->state, length);
}

/* Most requests go straight to a lane, and need no thread. */
static enum MHD_Result start_answer(struct visit_state *state)
{
    state->visit.body = state->body->str;
    g_autoptr(json_t) request = routing_plain_request(&state->visit);
    if (!request || !crew_is_brief(request))
        return step_aside(state, routing_answer);
    state->errand =
        (struct errand){.exchange.request = g_steal_pointer(&request), .caller = &state->caller};
    if (!begin_pause(state))
        return MHD_NO;
    crew_begin(state->house->crew, &state->errand, end_pause, state);
    return MHD_YES;
}

static void finish_errand(struct visit *visit)
{
    struct errand *errand = &visit->state->errand;
    crew_finish(visit->state->house->crew, errand);
    visit_show_caller(visit);
    visit_answer_reply(visit, errand->exchange.reply);
}

/* The request has all arrived. */
static enum MHD_Result answer(struct visit_state *state)
{
    if (state->response)
        return send_answer(state);
    /* If it were paused at the first of these calls, libmicrohttpd would go on reading afterwards,
     * and hang up on a caller who has closed their own side. */
    if (!state->arrived) {
        state->arrived = true;
        return MHD_YES;
    }
    if (!state->errand.caller)
        return start_answer(state);
    if (crew_would_wait(&state->errand))
        return step_aside(state, finish_errand);
    finish_errand(&state->visit);
    return send_answer(state);
}

enum MHD_Result on_request(void *house, struct MHD_Connection *connection, const char *path,
                           const char *method, const char *version, const char *part,
                           size_t *part_length, void **visit_state)
{
    (void)house;
    (void)connection;
    (void)version;
    struct visit_state *state = *visit_state;
    struct visit *visit = &state->visit;
    if (!visit->path) {
        visit->method = g_str_equal(method, "HEAD") ? "GET" : method;
        visit->path = path;
        g_strlcpy(state->method, method, sizeof state->method);
    }
    size_t length = state->body ? visit->body_length + *part_length : visit_stated_length(visit);
    if (length > SMALL_BODY && !state->screened)
        return step_aside(state, vet_sender);
    if (!state->body) {
        state->body = g_string_new(NULL);
        enter(state, PHASE_TRANSFER);
        /* An answer that doesn't wait for the body costs the connection. */
        return state->response ? send_answer(state) : MHD_YES;
    }
    if (*part_length == 0)
        return answer(state);
    bool goes_on = receive_part(state, part, *part_length);
    *part_length = 0;
    return goes_on ? MHD_YES : MHD_NO;
}

void on_completion(void *house, struct MHD_Connection *connection, void **visit_state,
                   enum MHD_RequestTerminationCode code)
{
    (void)house;
    (void)connection;
    (void)code;
    struct visit_state *state = g_steal_pointer(visit_state);
    if (!state)
        return;
    unsigned status = state->response ? state->status : STATUS_ABANDONED;
    int64_t microseconds = g_get_monotonic_time() - state->began;
    access_log_add(state->house->log, state, status, microseconds);
    metrics_count(state->house->metrics, state->route, status, microseconds);
    if (state->room > 0)
        links_give_room(state->house->links, state->room);
    enter(state, PHASE_IDLE);
    if (state->response)
        mhd.destroy_response(state->response);
    if (state->body)
        g_string_free(state->body, TRUE);
    if (state->caller.zone)
        g_time_zone_unref(state->caller.zone);
    json_decref(state->errand.exchange.request);
    json_decref(state->errand.exchange.reply);
    g_free(state->errand.put_off);
    g_free(state->target);
    g_free(state);
}
