#include "server/http/request.h"

#include <stdlib.h>
#include <string.h>

#include "api/render/reply.h"
#include "base/json.h"
#include "base/text.h"
#include "client/client.h"

const char *http_query(const struct http_request *http, const char *name)
{
    return mhd.lookup_connection_value(http->handle, MHD_GET_ARGUMENT_KIND, name);
}

const char *http_header(const struct http_request *http, const char *name)
{
    return mhd.lookup_connection_value(http->handle, MHD_HEADER_KIND, name);
}

size_t http_stated_length(const struct http_request *http)
{
    const char *length = http_header(http, MHD_HTTP_HEADER_CONTENT_LENGTH);
    return length ? g_ascii_strtoull(length, NULL, 10) : 0;
}

bool http_is_from_page(const struct http_request *http)
{
    return http_header(http, "Origin") || http_header(http, "Sec-Fetch-Site");
}

void http_show_caller(struct http_request *http)
{
    const struct caller *caller = &http->caller;
    http->user = *caller->user ? caller->user : NULL;
    http->admin = http->user && caller->admin;
}

bool http_has_credentials(const struct http_request *http)
{
    return *http->caller.user || *http->caller.digest;
}

json_t *http_ask(struct http_request *http, json_t *request)
{
    struct failure failure;
    struct caller *caller = &http->caller;
    if (!http_has_credentials(http)) {
        failure_set(&failure, FAILURE_DENIED, NO_CREDENTIALS);
        return reply_of_failure(&failure, NULL);
    }
    json_t *reply = dispatcher_ask(http->server->dispatcher, caller, request, &http->turn);
    http_show_caller(http);
    return reply;
}

bool http_prove(struct http_request *http)
{
    http_show_caller(http);
    if (http->user)
        return true;
    g_autoptr(json_t) request = json_pack("{ss}", "op", "clock");
    g_autoptr(json_t) reply = http_ask(http, request);
    if (!http->user)
        http_answer_reply(http, reply);
    return http->user != NULL;
}

/* A page whose host name has been pointed at this server could otherwise claim any name. */
bool http_claim(struct http_request *http, const char *user)
{
    struct caller *caller = &http->caller;
    if (http_is_from_page(http) || !text_check_label(user, &(struct failure){0}))
        return false;
    g_strlcpy(caller->user, user, sizeof caller->user);
    *caller->digest = '\0';
    caller->admin = false;
    http_show_caller(http);
    return true;
}

void http_answer(struct http_request *http, unsigned status, const char *content_type,
                 const void *body, size_t length)
{
    if (http->response)
        mhd.destroy_response(http->response);
    http->response = mhd.create_response_from_buffer(length, (void *)body, MHD_RESPMEM_MUST_COPY);
    http->status = status;
    http->answer_length = length;
    if (content_type)
        http_add_header(http, MHD_HTTP_HEADER_CONTENT_TYPE, content_type);
}

void http_answer_json(struct http_request *http, unsigned status, const json_t *body)
{
    char *text = client_dump(body);
    size_t length = strlen(text);
    text[length] = '\n';
    http_answer(http, status, "application/json", text, length + 1);
    free(text);
}

void http_add_header(struct http_request *http, const char *name, const char *value)
{
    mhd.add_response_header(http->response, name, value);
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

/* The status that goes with one of the service's replies. */
static unsigned status_of_reply(const json_t *reply)
{
    for (enum failure_code code = FAILURE_REFUSED; code <= FAILURE_UNAVAILABLE; code++)
        if (has_error(reply, code))
            return statuses[code];
    return MHD_HTTP_OK;
}

static void answer_in_form(struct http_request *http, unsigned status, const json_t *reply)
{
    if (status != MHD_HTTP_OK && http->answer_error)
        http->answer_error(http, status, text_of(reply, "message"));
    else
        http_answer_json(http, status, reply);
}

void http_answer_reply(struct http_request *http, const json_t *reply)
{
    unsigned status = status_of_reply(reply);
    if (status == MHD_HTTP_FORBIDDEN && !http->user)
        status = MHD_HTTP_UNAUTHORIZED;
    /* The cause names the database, and is in the server's log. */
    if (status == MHD_HTTP_SERVICE_UNAVAILABLE && !http->user)
        http_reject(http, status,
                    "the server's database is away or busy; a change may or may not have been "
                    "stored, so send it again with the same key");
    else
        answer_in_form(http, status, reply);
}

bool http_reject(struct http_request *http, unsigned status, const char *format, ...)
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
    answer_in_form(http, status, reply);
    return false;
}
