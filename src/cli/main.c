#include <errno.h>
#include <locale.h>
#include <signal.h>

#include "api/render/reply.h"
#include "cli/ask.h"
#include "cli/commands/enforcement.h"
#include "cli/help.h"
#include "cli/request.h"
#include "cli/shorthands.h"
#include "cli/views/view.h"

enum {
    LOG_ENTRIES_SHOWN = 50
};

/* People think of a pool that has GPUs in those. */
static void prefer_gpus(struct earmark *earmark, const struct invocation *invocation,
                        json_t *request)
{
    const char *const sizes[] = {"unit",  "id",   "nodes", "cores",    "gpus",
                                 "slots", "slot", "on",    "per_node", "reservation"};
    for (size_t i = 0; i < G_N_ELEMENTS(sizes); i++)
        if (json_object_get(request, sizes[i]))
            return;
    g_autoptr(json_t) list =
        ask_aside_on(earmark, invocation, json_pack("{ss}", "op", "pool.list"));
    for (size_t i = 0; i < count_of(list, "pools"); i++)
        if (has_text(item_of(list, "pools", i), "pool", text_of(request, "pool")) &&
            number_of(item_of(list, "pools", i), "gpus") > 0)
            put_text(request, "unit", "gpus");
}

static enum exit_status run_operation(const struct invocation *invocation, json_t *request)
{
    bool for_program = invocation_flag(invocation, "json");
    put_text(request, "op", invocation->command->name);
    if (!for_program && g_str_equal(invocation->command->name, "log") &&
        !json_object_get(request, "last") && !json_object_get(request, "limit") &&
        !json_object_get(request, "cursor"))
        put_number(request, "last", LOG_ENTRIES_SHOWN);
    struct earmark *earmark = ask_open(invocation);
    if (!for_program && field_find(invocation->command->fields, "unit"))
        prefer_gpus(earmark, invocation, request);
    g_autoptr(json_t) reply = ask_one(earmark, request);
    earmark_close(earmark);
    if (for_program)
        print_json(reply);
    else
        view_reply(invocation, request, reply);
    return exit_status_of(reply);
}

static enum exit_status run(const struct invocation *invocation, struct failure *failure)
{
    if (invocation_flag(invocation, "version")) {
        say("earmark %s", earmark_version());
        return EXIT_DONE;
    }
    if (!invocation->command || invocation_flag(invocation, "help")) {
        if (invocation->command)
            help_command(invocation->command);
        else if (invocation->arguments[0])
            help_family(invocation->arguments[0]);
        else
            help_overview();
        return invocation_flag(invocation, "help") ? EXIT_DONE : EXIT_BAD_REQUEST;
    }
    g_autoptr(json_t) request = request_build(invocation, failure);
    const struct tool *tool = command_tool(invocation->command);
    if (!request || !shorthands_expand(request, failure))
        return EXIT_BAD_REQUEST;
    if (!invocation_flag(invocation, "json") &&
        !request_check_complete(request, invocation->command, failure))
        return EXIT_BAD_REQUEST;
    if (enforcement_can_be_awaited(invocation->command) && json_object_get(request, "wait"))
        return enforcement_await(invocation, request, failure);
    return tool ? tool->run(invocation, request, failure) : run_operation(invocation, request);
}

static enum exit_status report(const struct failure *failure, bool as_json)
{
    g_autoptr(json_t) reply = reply_of_failure(failure, NULL);
    if (as_json)
        print_json(reply);
    else
        say_to(stderr, TONE_BAD, "earmark:", "%s", failure->message);
    return exit_status_of(reply);
}

int main(int argc, char **argv)
{
    /* Names are UTF-8 in any locale, and tables must know how wide they are. */
    (void)setlocale(LC_CTYPE, "C.UTF-8");
    /* A limit on file size is then a failed write like any other. */
    (void)signal(SIGXFSZ, SIG_IGN);
    if (argc < 1)
        return EXIT_BAD_REQUEST;
    struct failure failure = {0};
    struct invocation invocation;
    enum exit_status status = EXIT_DONE;
    if (invocation_parse(&invocation, argv, &failure))
        status = run(&invocation, &failure);
    if (failure.code != FAILURE_NONE) {
        bool as_json = g_strv_contains((const char *const *)argv, "--json");
        enum exit_status of_failure = report(&failure, as_json);
        status = MAX(status, of_failure);
    }
    invocation_clear(&invocation);
    if (fflush(stdout) == 0 && !ferror(stdout))
        return (int)status;
    say_to(stderr, TONE_BAD, "earmark:", "the output can't be written: %s", g_strerror(errno));
    return EXIT_TROUBLE;
}
