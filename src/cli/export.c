/* `export`: promises or pools as CSV, in the form that `import` reads. */
#include "cli/ask.h"
#include "cli/view.h"
#include "formats/sheet.h"
#include "service/reply.h"

struct export_args {
    struct number format, all;
    const char *pool, *project;
};

#define FIELD(member, type, ...) FIELD_OF(struct export_args, member, FIELD_##type, __VA_ARGS__)

static const struct field export_fields[] = {
    FIELD(format, CHOICE, "csv for promises, or pools", .required = true,
          .choices = CELLS("csv", "pools")),
    FIELD(pool, NAME, "only this pool's promises"),
    FIELD(project, NAME, "only this project's promises"),
    FIELD(all, FLAG, "finished promises too"),
    {0},
};

static void write_promise(GString *out, const json_t *promise, size_t columns)
{
    const char *end = text_of(promise, "end");
    sheet_write_row(out,
                    CELLS(text_of(promise, "pool"), text_of(promise, "kind"),
                          text_of(promise, "project"), text_of(promise, "name"),
                          text_of(promise, "start"), end ? end : "never",
                          number_cell(promise, "nodes").text,
                          flag_of(promise, "overdue") ? "overdue" : text_of(promise, "state")),
                    columns);
}

/* Facts are never refused, but on import they could shut out promises that came before them. */
static bool is_fact(const json_t *promise)
{
    return flag_of(promise, "overdue") || g_str_equal(text_of(promise, "kind"), "outage");
}

/* The state has a column only if it says what the times don't. */
static void write_promises(GString *out, const json_t *reply, bool with_state)
{
    static const char *const headings[] = {"pool",  "kind", "project", "name",
                                           "start", "end",  "nodes",   "state"};
    size_t count = count_of(reply, "promises");
    for (size_t i = 0; i < count; i++)
        with_state |= flag_of(item_of(reply, "promises", i), "overdue");
    size_t columns = G_N_ELEMENTS(headings) - !with_state;
    sheet_write_row(out, headings, columns);
    for (int facts = 0; facts < 2; facts++)
        for (size_t i = 0; i < count; i++)
            if (is_fact(item_of(reply, "promises", i)) == facts)
                write_promise(out, item_of(reply, "promises", i), columns);
}

static void write_pools(GString *out, const json_t *reply)
{
    static const char *const headings[] = {"pool", "nodes",    "cores",    "memory",
                                           "gpus", "headroom", "advisory", "until_released"};
    sheet_write_row(out, headings, G_N_ELEMENTS(headings));
    for (size_t i = 0; i < count_of(reply, "pools"); i++) {
        const json_t *pool = item_of(reply, "pools", i);
        const char *memory = text_of(pool, "memory");
        sheet_write_row(out,
                        CELLS(text_of(pool, "pool"), number_cell(pool, "nodes").text,
                              number_cell(pool, "cores").text, memory ? memory : "",
                              number_cell(pool, "gpus").text, number_cell(pool, "headroom").text,
                              flag_of(pool, "advisory") ? "yes" : "no",
                              flag_of(pool, "until_released") ? "yes" : "no"),
                        G_N_ELEMENTS(headings));
    }
}

static enum exit_status run_export(const struct invocation *invocation, json_t *request,
                                   struct failure *failure)
{
    struct export_args args = {0};
    if (!fields_read(export_fields, request, NULL, &args, failure))
        return EXIT_BAD_REQUEST;
    bool of_pools = args.format.value == IMPORT_POOLS;
    json_object_del(request, "format");
    put_text(request, "op", of_pools ? "pool.list" : "list");
    put_text(request, "now", invocation_value(invocation, "now"));
    g_autoptr(json_t) reply = ask_once(invocation, request);
    g_autoptr(GString) out = g_string_new(NULL);
    if (invocation_flag(invocation, "json"))
        print_json(reply);
    else if (!flag_of(reply, "ok"))
        view_reply(invocation, request, reply);
    else if (of_pools)
        write_pools(out, reply);
    else
        write_promises(out, reply, args.all.value);
    (void)fputs(out->str, stdout);
    return exit_status_of(reply);
}

const struct tool export_tool = {
    .usage =
        {
            .name = "export",
            .summary = "Write the promises, or the pools, as CSV that import reads back",
            .example = "export csv --pool d710",
            .arguments = {"format"},
            .fields = export_fields,
        },
    .run = run_export,
};
