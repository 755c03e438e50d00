/* Targets that make requests: as JSON, as files to import, as a command line, and in YARN's terms.
 */
#include <stdlib.h>
#include <string.h>

#include "base/json.h"
#include "base/scan.h"
#include "cli/request.h"
#include "cli/shorthands.h"
#include "client/client.h"
#include "fuzz.h"
#include "server/yarn/definition.h"

static const char *const first_requests[] = {
    "{'op':'pool.add','pool':'lab','nodes':'n[1-8]','cores':4,'memory':'16G','gpus':1}",
    "{'op':'pool.add','pool':'big','nodes':100,'until_released':true}",
    "{'op':'project.set','project':'a','members':['ana']}",
    "{'op':'policy.set','pool':'big','project':'a','owns':20,'window':'7d'}",
    "{'op':'reserve','pool':'lab','project':'a','name':'r','on':'n[1-2]','duration':'2d'}",
    "{'op':'lease','pool':'lab','project':'a','name':'x','cores':3,'duration':'1d'}",
    "{'op':'contract','pool':'big','project':'b','name':'c','nodes':60,'gang':20,'duration':'2h',"
    "'arrival':'+1h','deadline':'+1d'}",
    "{'op':'reserve','pool':'lab','project':'b','name':'s','nodes':2,'start':'+1d',"
    "'duration':'1h','repeat':'FREQ=DAILY;COUNT=4'}",
};

/* Nothing in a scratch site need reach the disk. */
int fdatasync(int fd);
int fdatasync(int fd)
{
    (void)fd;
    return 0;
}

/* Whatever is asked, a sound database never fails, and a no has its reason. */
static json_t *answer(struct earmark *earmark, struct exchange exchange)
{
    json_object_del(exchange.request, "wait");
    if (json_is_null(json_object_get(exchange.request, "now")))
        json_object_del(exchange.request, "now");
    client_answer(earmark, &exchange, 1);
    json_decref(exchange.request);
    REQUIRE(flag_of(exchange.reply, "ok") ||
            (text_of(exchange.reply, "message") &&
             g_strcmp0(text_of(exchange.reply, "error"), "unavailable") != 0));
    char *line = client_dump(exchange.reply);
    REQUIRE(line);
    earmark_free(line);
    return exchange.reply;
}

static void require_ok(struct earmark *earmark, const char *request)
{
    g_autofree char *line = g_strdelimit(g_strdup(request), "'", '"');
    g_autoptr(json_t) reply = answer(earmark, client_exchange(line, strlen(line)));
    if (!flag_of(reply, "ok") || count_of(reply, "disagreements") > 0)
        g_error("%s got %s", line, client_dump(reply));
}

static struct earmark *open_file(const char *path)
{
    struct earmark *earmark = earmark_open(path);
    REQUIRE(client_pretend(earmark, "2027-03-01T00:00:00Z", &(struct failure){0}));
    return earmark;
}

/* Each input gets its own copy of one small site. */
static struct earmark *open_site(void)
{
    static char *contents;
    static size_t size;
    if (!contents) {
        g_autofree char *path = scratch_file("first.db", "", 0);
        REQUIRE(remove(path) == 0); /* an empty file would be refused */
        struct earmark *earmark = open_file(path);
        for (size_t i = 0; i < G_N_ELEMENTS(first_requests); i++)
            require_ok(earmark, first_requests[i]);
        earmark_close(earmark);
        REQUIRE(g_file_get_contents(path, &contents, &size, NULL));
    }
    g_autofree char *path = scratch_file("site.db", contents, size);
    return open_file(path);
}

/* What was stored must read back, and keep every promise. */
static void close_site(struct earmark *earmark)
{
    require_ok(earmark, "{'op':'log'}");
    require_ok(earmark, "{'op':'verify'}");
    earmark_close(earmark);
}

static void fuzz_requests(const struct input *input)
{
    struct earmark *earmark = open_site();
    for (const char *at = input->text; *at;) {
        const char *line = at;
        json_decref(answer(earmark, client_exchange(line, scan_line(&at))));
    }
    close_site(earmark);
}

/* The first line is the format, or "config", and the rest is the file. */
static void fuzz_import(const struct input *input)
{
    const char *text = input->text;
    g_autofree char *format = g_strndup(input->text, scan_line(&text));
    json_t *request = g_str_equal(format, "config")
                          ? json_pack("{ss ss}", "op", "config.apply", "text", text)
                          : json_pack("{ss ss ss}", "op", "import", "format", format, "text", text);
    struct earmark *earmark = open_site();
    json_decref(answer(earmark, (struct exchange){request, NULL}));
    close_site(earmark);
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
