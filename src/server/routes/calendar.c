/* The calendar that a user subscribes to. Its secret is in the query, which is never logged. */
#include <string.h>

#include "api/notices/notices.h"
#include "base/json.h"
#include "server/route.h"

bool calendar_route(struct http_request *http)
{
    if (!g_str_equal(http->path, CALENDAR_PATH))
        return false;
    const char *secret = http_query(http, "secret");
    json_t *request = json_pack("{ss ss}", "op", "calendar.read", "secret",
                                secret && g_str_is_ascii(secret) ? secret : "");
    g_autoptr(json_t) reply = dispatcher_ask_as_admin(http->server->dispatcher, request);
    const char *text = text_of(reply, "text");
    if (text)
        http_answer(http, MHD_HTTP_OK, "text/calendar; charset=utf-8", text, strlen(text));
    else
        http_answer_reply(http, reply);
    return true;
}
