#include "cli/ask.h"

#include "base/json.h"
#include "cli/terminal.h"
#include "client/config.h"

struct earmark *ask_open(const struct invocation *invocation)
{
    const char *server = invocation_value(invocation, "server");
    return server ? earmark_connect(server, NULL)
                  : earmark_open(invocation_value(invocation, "db"));
}

char *ask_database(const struct invocation *invocation, struct failure *failure)
{
    if (!invocation_value(invocation, "server"))
        return config_database(invocation_value(invocation, "db"), failure);
    failure_set(failure, FAILURE_INVALID, "%s needs the database itself: give --db, not --server",
                command_words(invocation->command).text);
    return NULL;
}

void ask_all(struct earmark *earmark, struct exchange *exchanges, size_t count)
{
    client_answer(earmark, exchanges, count);
    const char *created = client_take_created(earmark);
    g_autofree char *name = created ? text_without_password(created) : NULL;
    if (name)
        say_to(stderr, TONE_PLAIN, NULL, "earmark: created the database %s", name);
}

json_t *ask_one(struct earmark *earmark, json_t *request)
{
    struct exchange exchange = {request, NULL};
    ask_all(earmark, &exchange, 1);
    return exchange.reply;
}

json_t *ask_once(const struct invocation *invocation, json_t *request)
{
    struct earmark *earmark = ask_open(invocation);
    json_t *reply = ask_one(earmark, request);
    earmark_close(earmark);
    return reply;
}

json_t *ask_aside_on(struct earmark *earmark, const struct invocation *invocation, json_t *request)
{
    put_text(request, "now", invocation_value(invocation, "now"));
    put_text(request, "tz", invocation_value(invocation, "tz"));
    g_autoptr(json_t) reply = ask_one(earmark, request);
    json_decref(request);
    return json_is_true(json_object_get(reply, "ok")) ? g_steal_pointer(&reply) : NULL;
}

json_t *ask_aside(const struct invocation *invocation, json_t *request)
{
    struct earmark *earmark = ask_open(invocation);
    json_t *reply = ask_aside_on(earmark, invocation, request);
    earmark_close(earmark);
    return reply;
}

void print_json(const json_t *reply)
{
    char *line = client_dump(reply);
    puts(line);
    earmark_free(line);
}
