/* Targets that make requests: as JSON, as files to import, as a command line, and in YARN's terms.
 */
#include <string.h>

#include "base/json.h"
#include "base/scan.h"
#include "cli/request.h"
#include "cli/shorthands.h"
#include "client/client.h"
#include "fuzz.h"
#include "server/yarn/definition.h"

static void fuzz_requests(const struct input *input)
{
    struct earmark *earmark = site_open();
    for (const char *at = input->text; *at;) {
        const char *line = at;
        json_decref(site_answer(earmark, client_exchange(line, scan_line(&at))));
    }
    site_close(earmark);
}

/* The first line is the format, or "config", and the rest is the file. */
static void fuzz_import(const struct input *input)
{
    const char *text = input->text;
    g_autofree char *format = g_strndup(input->text, scan_line(&text));
    json_t *request = g_str_equal(format, "config")
                          ? json_pack("{ss ss}", "op", "config.apply", "text", text)
                          : json_pack("{ss ss ss}", "op", "import", "format", format, "text", text);
    struct earmark *earmark = site_open();
    json_decref(site_answer(earmark, (struct exchange){request, NULL}));
    site_close(earmark);
}

/* Blanks part the words. The files that they name are looked for in the scratch folder alone. */
static void fuzz_command_line(const struct input *input)
{
    struct failure failure = {0};
    struct invocation invocation;
    g_autofree char *line = g_strconcat("earmark ", input->text, NULL);
    if (strstr(line, "..") || g_regex_match_simple("[ =@]/", line, G_REGEX_RAW, 0))
        return;
    g_auto(GStrv) words = g_strsplit(line, " ", 0);
    if (accepted(invocation_parse(&invocation, words, &failure), &failure) && invocation.command) {
        g_autoptr(json_t) request = request_build(&invocation, &failure);
        accepted(request && shorthands_expand(request, &failure), &failure);
    }
    invocation_clear(&invocation);
}

static void check_yarn_id(const char *text)
{
    struct failure failure = {0};
    struct short_text id;
    struct short_text again;
    if (text && accepted(yarn_parse_id(text, &id, &failure), &failure))
        REQUIRE(yarn_parse_id(id.text, &again, &failure) && g_str_equal(id.text, again.text));
}

static void fuzz_yarn(const struct input *input)
{
    struct failure failure = {0};
    g_autoptr(json_t) body = client_parse(input->text, input->size, &failure);
    g_auto(yarn_definition_t) definition = {0};
    g_auto(yarn_definition_t) again = {0};
    check_yarn_id(text_of(body, "reservation-id"));
    if (!accepted(body && yarn_definition_read(body, &definition, &failure), &failure))
        return;
    g_autoptr(json_t) written = json_object();
    yarn_definition_put(written, &definition);
    REQUIRE(yarn_definition_read(written, &again, &failure) &&
            yarn_definition_equal(&definition, &again));
    json_decref(yarn_definition_terms(&definition, NOW, true));
}

const struct target request_targets[] = {
    {"requests", fuzz_requests, .takes_json = true},
    {"import", fuzz_import, .needs_utf8 = true},
    {"command-line", .run = fuzz_command_line},
    {"yarn", fuzz_yarn, .takes_json = true},
    {0},
};
