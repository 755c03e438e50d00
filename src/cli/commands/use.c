/* `use`: prints a promise's "To use" line alone, since its name in the scheduler changes with each
 * occurrence. */
#include "cli/ask.h"
#include "cli/views/view.h"

static const struct field use_fields[] = {
    {.name = "id", .type = FIELD_ID, .help = "the promise, as project/name", .required = true},
    {0},
};

static enum exit_status run_use(const struct invocation *invocation, json_t *request,
                                struct failure *failure)
{
    struct id id = {0};
    if (!fields_read(use_fields, request, NULL, &id, failure))
        return EXIT_BAD_REQUEST;
    /* The duration keeps a series' occurrences out of the reply. */
    g_autoptr(json_t) question =
        json_pack("{ss ss si ss*}", "op", "show", "id", text_of(request, "id"), "duration", 1,
                  "now", invocation_value(invocation, "now"));
    g_autoptr(json_t) reply = ask_once(invocation, question);
    const json_t *enforcement = json_object_get(reply, "enforcement");
    const char *submit = text_of(enforcement, "submit");
    const char *reason =
        enforcement ? text_of(enforcement, "reason") : "it is over, or in no followed pool";
    if (invocation_flag(invocation, "json"))
        print_json(reply);
    else if (!flag_of(reply, "ok"))
        say_to(stderr, TONE_BAD, "earmark:", "%s", text_of(reply, "message"));
    else if (!flag_of(reply, "enforced") || !submit)
        say_to(stderr, submit ? TONE_WARNING : TONE_BAD, "earmark:", "%s %s: %s",
               text_of(reply, "id"), submit ? "is not enforced" : "takes no jobs",
               reason ? reason : "its scheduler doesn't say how");
    if (submit && !invocation_flag(invocation, "json"))
        say("%s", submit);
    return flag_of(reply, "ok") && !submit ? EXIT_NO : exit_status_of(reply);
}

const struct tool use_tool = {
    .usage = {.name = "use",
              .summary =
                  "Print the command that submits a job to a reservation's present or next run",
              .example = "use class/lab",
              .arguments = {"id"},
              .fields = use_fields},
    .run = run_use,
};
