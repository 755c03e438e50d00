#include "cli/commands/enforcement.h"

#include "api/render/reply.h"
#include "base/duration.h"
#include "cli/ask.h"
#include "cli/views/details.h"
#include "cli/views/view.h"

enum {
    PAUSE = G_USEC_PER_SEC / 10,
    QUIET = 3 * G_USEC_PER_SEC, /* after which it says why it waits */
};

const struct field enforcement_fields[] = {
    {.name = "wait",
     .type = FIELD_TEXT,
     .help = "in a followed pool, return when it is enforced, or after this long"},
    {0},
};

bool enforcement_can_be_awaited(const struct operation *command)
{
    return text_index(command->name, WORDS("reserve", "contract", "outage", "update")) >= 0;
}

/* The first of its parts that is still to be enforced, or NULL. */
static const json_t *unenforced_part(const json_t *reply)
{
    for (size_t i = 0; i < MAX(count_of(reply, "parts"), 1); i++) {
        const json_t *part = count_of(reply, "parts") ? item_of(reply, "parts", i) : reply;
        if (json_is_false(json_object_get(part, "enforced")))
            return part;
    }
    return NULL;
}

static const char *said_of(const json_t *part, const char *key)
{
    return text_of(json_object_get(part, "enforcement"), key);
}

/* Keeps the reply's own members, such as its warnings. */
static bool refresh(struct earmark *earmark, json_t *reply, const char *pool)
{
    g_autoptr(json_t) request = json_pack("{ss ss ss* si}", "op", "show", "id",
                                          text_of(reply, "id"), "pool", pool, "duration", 1);
    struct exchange exchange = {.request = request};
    ask_all(earmark, &exchange, 1);
    g_autoptr(json_t) shown = exchange.reply;
    if (!flag_of(shown, "ok"))
        return exit_status_of(shown) == EXIT_TROUBLE;
    json_object_del(reply, "core_ids_unverified");
    json_object_del(reply, "enforced");
    json_object_del(shown, "occurrences");
    json_object_del(shown, "whole");
    json_object_update(reply, shown);
    return true;
}

/* `until` is on the monotonic clock. */
static void keep_watch(const struct invocation *invocation, struct earmark *earmark, json_t *reply,
                       const char *pool, int64_t until)
{
    int64_t speak_at = g_get_monotonic_time() + QUIET;
    g_autofree char *said = NULL;
    for (const json_t *part = NULL; (part = unenforced_part(reply));) {
        if (g_strcmp0(said_of(part, "state"), "refused") == 0 || g_get_monotonic_time() >= until)
            return;
        g_autofree char *news =
            g_strdup_printf("earmark: waiting for %s: %s%s%s", text_of(part, "id"),
                            said_of(part, "reason"), said_of(part, "submit") ? "; meanwhile, " : "",
                            said_of(part, "submit") ? said_of(part, "submit") : "");
        if (g_get_monotonic_time() >= speak_at && g_strcmp0(said, news) != 0 &&
            !invocation_flag(invocation, "json")) {
            say_to(stderr, TONE_PLAIN, NULL, "%s", news);
            g_free(said);
            said = g_steal_pointer(&news);
        }
        g_usleep(PAUSE);
        if (!refresh(earmark, reply, pool))
            return;
    }
}

enum exit_status enforcement_await(const struct invocation *invocation, json_t *request,
                                   struct failure *failure)
{
    int64_t seconds = MAX_TIME;
    if (text_of(request, "wait") && !duration_parse(text_of(request, "wait"), &seconds, failure)) {
        failure_locate(failure, "wait");
        return EXIT_BAD_REQUEST;
    }
    json_object_del(request, "wait");
    put_text(request, "op", invocation->command->name);
    g_autoptr(json_t) reply = ask_once(invocation, request);
    bool is_made = flag_of(reply, "ok") && !flag_of(reply, "dry_run");
    bool is_pending = g_strcmp0(text_of(reply, "state"), "pending") == 0;
    if (is_made && !unenforced_part(reply) && !json_object_get(reply, "enforced"))
        reply_warn(reply, is_pending ? "it is enforced only once it is approved"
                                     : "no follower enforces it, so there is nothing to wait for");
    if (is_made) {
        struct earmark *earmark = ask_open(invocation);
        keep_watch(invocation, earmark, reply, text_of(request, "pool"),
                   g_get_monotonic_time() + seconds * G_USEC_PER_SEC);
        earmark_close(earmark);
    }
    if (invocation_flag(invocation, "json"))
        print_json(reply);
    else
        view_reply(invocation, request, reply);
    return is_made && (is_pending || unenforced_part(reply) || is_finished(reply))
               ? EXIT_NO
               : exit_status_of(reply);
}
