#include "server/http/request.h"

#include <stdlib.h>
#include <string.h>

#include "api/render/reply.h"
#include "base/json.h"
#include "base/text.h"
#include "client/client.h"

const char *visit_query(const struct visit *visit, const char *name)
{
    return mhd.lookup_connection_value(visit->state->connection, MHD_GET_ARGUMENT_KIND, name);
}

const char *visit_header(const struct visit *visit, const char *name)
{
    return mhd.lookup_connection_value(visit->state->connection, MHD_HEADER_KIND, name);
}

size_t visit_stated_length(const struct visit *visit)
{
    const char *length = visit_header(visit, MHD_HTTP_HEADER_CONTENT_LENGTH);
    return length ? g_ascii_strtoull(length, NULL, 10) : 0;
}

bool visit_is_from_page(const struct visit *visit)
{
    return visit_header(visit, "Origin") || visit_header(visit, "Sec-Fetch-Site");
}

void visit_show_caller(struct visit *visit)
{
    const struct caller *caller = &visit->state->caller;
    visit->user = *caller->user ? caller->user : NULL;
    visit->admin = visit->user && caller->admin;
}

json_t *visit_ask(struct visit *visit, json_t *request)
{
    struct failure failure;
    struct caller *caller = &visit->state->caller;
    if (!*caller->user && !*caller->digest) {
        failure_set(&failure, FAILURE_DENIED, NO_CREDENTIALS);
        return reply_of_failure(&failure, NULL);
    }
    json_t *reply = crew_ask(visit->state->house->crew, caller, request);
    visit_show_caller(visit);
    return reply;
}

bool visit_prove(struct visit *visit)
{
    visit_show_caller(visit);
    if (visit->user)
        return true;
    g_autoptr(json_t) request = json_pack("{ss}", "op", "clock");
    g_autoptr(json_t) reply = visit_ask(visit, request);
    if (!visit->user)
        visit_answer_reply(visit, reply);
    return visit->user != NULL;
}

/* A page whose host name has been pointed at this server could otherwise claim any name. */
bool visit_claim(struct visit *visit, const char *user)
{
    struct caller *caller = &visit->state->caller;
    if (visit_is_from_page(visit) || !text_check_label(user, &(struct failure){0}))
        return false;
    g_strlcpy(caller->user, user, sizeof caller->user);
    *caller->digest = '\0';
    caller->admin = false;
    visit_show_caller(visit);
    return true;
}

void visit_answer(struct visit *visit, unsigned status, const char *content_type, const void *body,
                  size_t length)
{
    struct visit_state *state = visit->state;
    if (state->response)
        mhd.destroy_response(state->response);
    state->response = mhd.create_response_from_buffer(length, (void *)body, MHD_RESPMEM_MUST_COPY);
    state->status = status;
    state->answer_length = length;
    if (content_type)
        visit_add_header(visit, MHD_HTTP_HEADER_CONTENT_TYPE, content_type);
}

void visit_answer_json(struct visit *visit, unsigned status, const json_t *body)
{
    char *text = client_dump(body);
    size_t length = strlen(text);
    text[length] = '\n';
    visit_answer(visit, status, "application/json", text, length + 1);
    free(text);
}

void visit_add_header(struct visit *visit, const char *name, const char *value)
{
    mhd.add_response_header(visit->state->response, name, value);
}

static bool has_error(const json_t *reply, enum failure_code code)
{
    return !g_strcmp0(text_of(reply, "error"), failure_code_name(code));
}

static const unsigned statuses[] = {
    [FAILURE_NONE] = MHD_HTTP_OK,
    [FAILURE_REFUSED] = MHD_HTTP_CONFLICT,
    [FAILURE_INVALID] = MHD_HTTP_BAD_REQUEST,
    [FAILURE_NOT_FOUND] = MHD_HTTP_NOT_FOUND,
    [FAILURE_DENIED] = MHD_HTTP_FORBIDDEN,
    [FAILURE_UNAVAILABLE] = MHD_HTTP_SERVICE_UNAVAILABLE,
};

unsigned status_of_reply(const json_t *reply)
{
    for (enum failure_code code = FAILURE_REFUSED; code <= FAILURE_UNAVAILABLE; code++)
        if (has_error(reply, code))
            return statuses[code];
    return MHD_HTTP_OK;
}

static void answer_in_form(struct visit *visit, unsigned status, const json_t *reply)
{
    if (status != MHD_HTTP_OK && visit->state->answer_error)
        visit->state->answer_error(visit, status, text_of(reply, "message"));
    else
        visit_answer_json(visit, status, reply);
}

void visit_answer_reply(struct visit *visit, const json_t *reply)
{
    unsigned status = status_of_reply(reply);
    if (status == MHD_HTTP_FORBIDDEN && !visit->user)
        status = MHD_HTTP_UNAUTHORIZED;
    /* The cause names the database, and is in the server's log. */
    if (status == MHD_HTTP_SERVICE_UNAVAILABLE && !visit->user)
        visit_reject(visit, status,
                     "the server's database is away or busy; a change may or may not have been "
                     "stored, so send it again with the same key");
    else
        answer_in_form(visit, status, reply);
}

bool visit_reject(struct visit *visit, unsigned status, const char *format, ...)
{
    enum failure_code code = status == MHD_HTTP_UNAUTHORIZED ? FAILURE_DENIED : FAILURE_INVALID;
    for (enum failure_code known = FAILURE_REFUSED; known <= FAILURE_UNAVAILABLE; known++)
        code = statuses[known] == status ? known : code;
    va_list arguments;
    va_start(arguments, format);
    g_autofree char *message = g_strdup_vprintf(format, arguments);
    va_end(arguments);
    struct failure failure;
    failure_set(&failure, code, "%s", message);
    g_autoptr(json_t) reply = reply_of_failure(&failure, NULL);
    answer_in_form(visit, status, reply);
    return false;
}
