/* `export`: asks for the promises or the pools, and has them written in a format. */
#include "cli/commands/export.h"

#include "base/json.h"
#include "cli/views/details.h"
#include "cli/views/view.h"

struct export_args {
    struct number format, all;
    const char *pool, *project;
};

#define FIELD(member, type, ...) FIELD_OF(struct export_args, member, FIELD_##type, __VA_ARGS__)

/* In the order of the format's choices. */
static exporter *const exporters[] = {export_csv, export_pools, export_ics};

static const struct field export_fields[] = {
    FIELD(format, CHOICE, "csv for promises, pools, or ics for calendar programs", .required = true,
          .choices = WORDS("csv", "pools", "ics")),
    FIELD(pool, NAME, "only this pool's promises"),
    FIELD(project, NAME, "only this project's promises"),
    FIELD(all, FLAG, "finished promises too"),
    {0},
};

/* The reply to the request. Sets the export's time, unless the reply is a failure. */
static json_t *ask_listing(struct export *export, json_t *request)
{
    g_autoptr(json_t) clock = json_pack("{ss}", "op", "clock");
    struct exchange exchanges[] = {{request, NULL}, {clock, NULL}};
    ask_all(export->earmark, exchanges, G_N_ELEMENTS(exchanges));
    export->now = time_of(exchanges[1].reply, "now");
    bool clock_failed = flag_of(exchanges[0].reply, "ok") && export->now == NEVER;
    json_decref(exchanges[!clock_failed].reply);
    return exchanges[clock_failed].reply;
}

json_t *export_show(struct export *export, const json_t *series, int64_t end)
{
    g_autoptr(json_t) request = json_pack("{ss ss ss}", "op", "show", "id", text_of(series, "id"),
                                          "pool", text_of(series, "pool"));
    struct exchange exchange = {request, NULL};
    put_time(request, "end", end);
    if (is_finished(series))
        put_number(request, "serial", number_of(series, "serial"));
    ask_all(export->earmark, &exchange, 1);
    g_autoptr(json_t) reply = exchange.reply;
    if (flag_of(reply, "ok"))
        return g_steal_pointer(&reply);
    failure_set(export->failure, FAILURE_UNAVAILABLE, "%s", text_of(reply, "message"));
    return NULL;
}

/* A request for approval was never a promise. */
static void drop_requests(json_t *reply)
{
    json_t *promises = json_object_get(reply, "promises");
    for (size_t i = json_array_size(promises); i-- > 0;)
        if (json_object_get(json_array_get(promises, i), "approval"))
            json_array_remove(promises, i);
}

static enum exit_status run_export(const struct invocation *invocation, json_t *request,
                                   struct failure *failure)
{
    struct export_args args = {0};
    if (!fields_read(export_fields, request, NULL, &args, failure))
        return EXIT_BAD_REQUEST;
    exporter *write = exporters[args.format.value];
    json_object_del(request, "format");
    put_text(request, "op", write == export_pools ? "pool.list" : "list");
    put_text(request, "now", invocation_value(invocation, "now"));
    g_autoptr(GString) out = g_string_new(NULL);
    struct export export = {ask_open(invocation), 0,   args.all.value,
                            args.project != NULL, out, failure};
    g_autoptr(json_t) reply = ask_listing(&export, request);
    drop_requests(reply);
    if (invocation_flag(invocation, "json"))
        print_json(reply);
    else if (!flag_of(reply, "ok"))
        view_reply(invocation, request, reply);
    else if (write(&export, reply))
        (void)fputs(out->str, stdout);
    earmark_close(export.earmark);
    return exit_status_of(reply);
}

const struct tool export_tool = {
    .usage =
        {
            .name = "export",
            .summary = "Write promises or pools as CSV that import reads back, or as iCalendar",
            .example = "export csv --pool d710",
            .arguments = {"format"},
            .fields = export_fields,
        },
    .run = run_export,
};
