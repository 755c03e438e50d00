#include "client/client.h"

#include <stdlib.h>
#include <string.h>

#include "api/render/reply.h"
#include "api/serving/feed.h"
#include "base/text.h"
#include "client/config.h"
#include "client/remote.h"

struct earmark {
    char *database;
    struct service *service; /* one of these two is NULL */
    struct remote *remote;
};

const char *earmark_version(void)
{
    return EARMARK_VERSION;
}

static struct earmark *open_as_set(const struct settings *settings, struct failure *trouble)
{
    struct earmark *earmark = g_new0(struct earmark, 1);
    if (trouble->code == FAILURE_NONE && settings->server)
        earmark->remote = remote_create(settings, trouble);
    else if (trouble->code == FAILURE_NONE)
        earmark->database = config_database(settings->db, trouble);
    if (!earmark->remote)
        earmark->service = service_create(earmark->database, trouble);
    return earmark;
}

struct earmark *earmark_open(const char *database)
{
    if (database && remote_is_url(database))
        return earmark_connect(database, NULL);
    struct failure trouble = {0};
    g_auto(settings_t) settings = {.db = g_strdup(database)};
    if (!database)
        config_complete(&settings, &trouble);
    return open_as_set(&settings, &trouble);
}

struct earmark *earmark_connect(const char *server, const char *token)
{
    struct failure trouble = {0};
    g_auto(settings_t) settings = {.server = g_strdup(server), .token = g_strdup(token)};
    if (config_complete(&settings, &trouble) && !settings.server)
        failure_set(&trouble, FAILURE_INVALID,
                    "no server is named; give one, or set EARMARK_SERVER");
    return open_as_set(&settings, &trouble);
}

void earmark_close(struct earmark *earmark)
{
    if (!earmark)
        return;
    service_destroy(earmark->service);
    remote_destroy(earmark->remote);
    g_free(earmark->database);
    g_free(earmark);
}

json_t *client_parse(const char *text, size_t length, struct failure *failure)
{
    if (length > MAX_REQUEST_BYTES) {
        failure_set(failure, FAILURE_INVALID, "the request is larger than the limit of %d MiB",
                    MAX_REQUEST_BYTES >> 20);
        return NULL;
    }
    json_error_t error;
    size_t flags = JSON_DECODE_ANY | JSON_REJECT_DUPLICATES;
    json_t *value = json_loadb(text, length, flags, &error);
    if (!value && json_error_code(&error) == json_error_numeric_overflow)
        value = json_loadb(text, length, flags | JSON_DECODE_INT_AS_REAL, &error);
    if (!value) {
        g_autofree char *problem = text_printable(error.text);
        struct short_text line =
            error.line > 1 ? short_text_of("line %d, ", error.line) : (struct short_text){""};
        failure_set(failure, FAILURE_INVALID, "it is not valid JSON at %scolumn %d: %s", line.text,
                    error.column,
                    json_error_code(&error) == json_error_null_character ? "text can't hold \\u0000"
                                                                         : problem);
    }
    return value;
}

struct exchange client_exchange(const char *text, size_t length)
{
    struct failure failure;
    json_t *request = client_parse(text, length, &failure);
    return (struct exchange){request, request ? NULL : reply_of_failure(&failure, NULL)};
}

char *client_dump(const json_t *reply)
{
    return json_dumps(reply, JSON_COMPACT | JSON_REAL_PRECISION(15));
}

bool client_pretend(struct earmark *earmark, const char *now, struct failure *failure)
{
    return earmark->remote ? remote_pretend(earmark->remote, now, failure)
                           : service_pretend(earmark->service, now, failure);
}

static void await_feed(struct service *service, struct exchange *exchange)
{
    int64_t start = g_get_monotonic_time();
    while (g_get_monotonic_time() - start <
           feed_patience(exchange->request, exchange->reply) * G_USEC_PER_SEC) {
        g_usleep(FEED_POLL_USEC);
        service_answer(service, exchange, 1);
    }
}

void client_answer(struct earmark *earmark, struct exchange *exchanges, size_t count)
{
    if (earmark->service)
        service_answer(earmark->service, exchanges, count);
    for (struct exchange *exchange = exchanges; exchange < exchanges + count; exchange++) {
        if (earmark->service)
            await_feed(earmark->service, exchange);
        else if (exchange->request)
            exchange->reply = remote_answer(earmark->remote, exchange->request);
    }
}

const char *client_missing_file(const struct earmark *earmark)
{
    const char *path = earmark->database;
    return path && g_path_is_absolute(path) && !g_file_test(path, G_FILE_TEST_EXISTS) ? path : NULL;
}

const char *client_take_created(struct earmark *earmark)
{
    return earmark->service && service_take_created(earmark->service) ? earmark->database : NULL;
}

char *earmark_call(struct earmark *earmark, const char *request)
{
    request = request ? request : "";
    struct exchange exchange = client_exchange(request, strnlen(request, MAX_REQUEST_BYTES + 1));
    client_answer(earmark, &exchange, 1);
    char *reply = client_dump(exchange.reply);
    json_decref(exchange.request);
    json_decref(exchange.reply);
    return reply;
}

void earmark_free(char *reply)
{
    free(reply);
}
