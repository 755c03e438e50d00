/* The databases that targets work on. */
#include <stdio.h>
#include <string.h>

#include "base/json.h"
#include "base/scan.h"
#include "base/text.h"
#include "fuzz.h"

static const char *const first_requests[] = {
    "{'op':'pool.add','pool':'lab','nodes':'n[1-8]','cores':4,'memory':'16G','gpus':1}",
    "{'op':'pool.add','pool':'big','nodes':100,'until_released':true}",
    "{'op':'pool.add','pool':'default','nodes':4,'cores':8,'memory':'32G'}",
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
json_t *site_answer(struct earmark *earmark, struct exchange exchange)
{
    json_object_del(exchange.request, "wait");
    if (json_is_null(json_object_get(exchange.request, "now")))
        json_object_del(exchange.request, "now");
    client_answer(earmark, &exchange, 1);
    json_decref(exchange.request);
    REQUIRE(flag_of(exchange.reply, "ok") ||
            (text_of(exchange.reply, "message") &&
             g_strcmp0(text_of(exchange.reply, "error"), "unavailable") != 0));
    if (!flag_of(exchange.reply, "ok"))
        tell_rejected(text_of(exchange.reply, "message"));
    char *line = client_dump(exchange.reply);
    REQUIRE(line);
    earmark_free(line);
    return exchange.reply;
}

static void require_ok(struct earmark *earmark, const char *request)
{
    g_autofree char *line = g_strdelimit(g_strdup(request), "'", '"');
    g_autoptr(json_t) reply = site_answer(earmark, client_exchange(line, strlen(line)));
    if (!flag_of(reply, "ok") || count_of(reply, "disagreements") > 0)
        g_error("%s got %s", line, client_dump(reply));
}

static struct earmark *open_at(const char *path, const char *now)
{
    struct earmark *earmark = earmark_open(path);
    REQUIRE(!now || client_pretend(earmark, now, &(struct failure){0}));
    return earmark;
}

/* Makes a site by these requests, once, and then only copies it. */
static char *copy_of(GBytes **contents, const char *const *requests, size_t count, const char *now)
{
    if (!*contents) {
        g_autofree char *path = scratch_file("first.db", "", 0);
        REQUIRE(remove(path) == 0); /* an empty file would be refused */
        struct earmark *earmark = open_at(path, now);
        for (size_t i = 0; i < count; i++)
            require_ok(earmark, requests[i]);
        earmark_close(earmark);
        char *bytes = NULL;
        size_t size = 0;
        REQUIRE(g_file_get_contents(path, &bytes, &size, NULL));
        *contents = g_bytes_new_take(bytes, size);
    }
    return scratch_file("site.db", g_bytes_get_data(*contents, NULL), g_bytes_get_size(*contents));
}

char *site_copy(void)
{
    static GBytes *contents;
    return copy_of(&contents, first_requests, G_N_ELEMENTS(first_requests), SITE_TIME);
}

struct earmark *site_open(void)
{
    g_autofree char *path = site_copy();
    return open_at(path, SITE_TIME);
}

struct earmark *site_open_empty(void)
{
    static GBytes *contents;
    g_autofree char *path =
        copy_of(&contents, WORDS("{'op':'pool.add','pool':'other','nodes':1}"), 1, NULL);
    return open_at(path, NULL);
}

void site_close(struct earmark *earmark)
{
    require_ok(earmark, "{'op':'log'}");
    require_ok(earmark, "{'op':'verify'}");
    earmark_close(earmark);
}
