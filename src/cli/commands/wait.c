/* `wait`: returns when a promise starts.
 *
 * Any write may move the promise, so it watches the time of the last write, which is cheap to ask
 * for, and looks at the promise again when that changes. Between questions it holds no lock.
 */
#include "api/render/reply.h"
#include "base/duration.h"
#include "base/instant.h"
#include "base/zone.h"
#include "cli/ask.h"
#include "cli/views/details.h"
#include "cli/views/view.h"

enum {
    PAUSE = G_USEC_PER_SEC / 4,
    /* A slow write can commit under the same time as the one before it, and so go unnoticed. */
    SECONDS_TRUSTED = 30,
};

struct wait_args {
    struct id id;
    const char *pool, *tz;
    struct number timeout;
};

#define FIELD(member, type, ...) FIELD_OF(struct wait_args, member, FIELD_##type, __VA_ARGS__)

static const struct field wait_fields[] = {
    FIELD(id, ID, "the promise, as project/name", .required = true),
    FIELD(pool, NAME, "only its part in this pool"),
    FIELD(timeout, DURATION, "give up after this long (default: never)"),
    FIELD(tz, LABEL, "the zone of local times, such as America/Denver"),
    {0},
};

struct watch {
    struct view view;
    struct earmark *earmark;
    json_t *reply;                 /* to the last `show`, or a failure */
    const json_t *part;            /* in the reply: the one that starts first */
    int64_t looked_at, last_write; /* by the database's clock */
    int64_t start;                 /* the next, as last seen */
};

static json_t *ask(const struct watch *watch, json_t *request)
{
    struct exchange exchange = {request, NULL};
    ask_all(watch->earmark, &exchange, 1);
    json_decref(request);
    return exchange.reply;
}

/* What has the start and end of its run that is under way or next. */
static const json_t *run_of(const json_t *promise)
{
    return json_object_get(promise, "next") ? json_object_get(promise, "next") : promise;
}

static int64_t next_start(const json_t *promise)
{
    bool has_none = text_of(promise, "repeat") && run_of(promise) == promise;
    return has_none ? NEVER : time_of(run_of(promise), "start");
}

static bool is_active(const json_t *promise)
{
    return g_strcmp0(text_of(promise, "state"), "active") == 0;
}

static void take_reply(struct watch *watch, json_t *reply)
{
    json_decref(watch->reply);
    watch->part = watch->reply = reply;
    for (size_t i = 0; i < count_of(reply, "parts"); i++)
        if (next_start(item_of(reply, "parts", i)) < next_start(watch->part))
            watch->part = item_of(reply, "parts", i);
}

static bool is_stale(const struct watch *watch, int64_t now, int64_t last_write)
{
    return !watch->reply || last_write != watch->last_write || now >= watch->start ||
           (now != watch->looked_at && last_write >= watch->looked_at) ||
           now - watch->looked_at >= SECONDS_TRUSTED;
}

static void look(struct watch *watch)
{
    g_autoptr(json_t) clock = ask(watch, json_pack("{ss}", "op", "clock"));
    int64_t now = time_of(clock, "now");
    if (!flag_of(clock, "ok")) {
        take_reply(watch, g_steal_pointer(&clock));
    } else if (is_stale(watch, now, time_of(clock, "last_write"))) {
        const json_t *request = watch->view.request;
        /* The duration keeps a series' occurrences out of the reply. */
        take_reply(watch, ask(watch, json_pack("{ss ss ss* si}", "op", "show", "id",
                                               text_of(request, "id"), "pool",
                                               text_of(request, "pool"), "duration", 1)));
        watch->looked_at = now;
        watch->last_write = time_of(clock, "last_write");
    }
}

static bool is_settled(const struct watch *watch)
{
    return !flag_of(watch->reply, "ok") || is_active(watch->part) || is_finished(watch->part);
}

static struct short_text due_text(const struct watch *watch)
{
    if (has_text(watch->part, "state", "waiting"))
        return short_text_of("is on the waiting list for %s",
                             instant_spoken(watch->start, watch->view.zone).text);
    if (watch->start == NEVER)
        return short_text_of("has no occurrence before the booking horizon");
    return short_text_of("is due on %s", instant_spoken(watch->start, watch->view.zone).text);
}

/* `until` is on the monotonic clock. */
static void keep_watch(struct watch *watch, int64_t until)
{
    for (look(watch); !is_settled(watch); look(watch)) {
        bool is_news = next_start(watch->part) != watch->start;
        int64_t left = until - g_get_monotonic_time();
        watch->start = next_start(watch->part);
        if (left <= 0)
            return;
        if (is_news && !invocation_flag(watch->view.invocation, "json"))
            say_to(stderr, TONE_PLAIN, NULL, "earmark: waiting for %s, which %s",
                   text_of(watch->part, "id"), due_text(watch).text);
        g_usleep((gulong)MIN(left, PAUSE));
    }
}

/* Replaces the reply with a refusal, whose reason is the promise's state or `timeout`. */
static void give_up(struct watch *watch)
{
    struct failure failure = {0};
    const char *id = text_of(watch->part, "id");
    const char *state = text_of(watch->part, "state");
    g_autoptr(json_t) details = json_pack("{ss ss ss}", "id", id, "state", state, "reason",
                                          is_finished(watch->part) ? state : "timeout");
    if (is_finished(watch->part))
        failure_set(&failure, FAILURE_REFUSED, "%s %s", id,
                    g_str_equal(state, "ended") ? "has ended" : "was cancelled");
    else
        failure_set(&failure, FAILURE_REFUSED, "%s %s, and %s", id, due_text(watch).text,
                    json_object_get(watch->view.request, "timeout")
                        ? "the timeout has passed"
                        : "the clock that --now pretends stands still");
    take_reply(watch, reply_of_failure(&failure, details));
}

static void report(const struct watch *watch)
{
    if (invocation_flag(watch->view.invocation, "json"))
        print_json(watch->reply);
    else if (flag_of(watch->reply, "ok"))
        announce(TONE_GOOD, "Started", "%s in %s, %s.", text_of(watch->part, "id"),
                 text_of(watch->part, "pool"), span_of(&watch->view, run_of(watch->part)).text);
    else
        say_to(stderr, TONE_BAD, "earmark:", "%s", text_of(watch->reply, "message"));
}

/* A pretended clock moves only if someone writes at a later time, so that takes a timeout. */
static int64_t patience(const struct invocation *invocation, struct number timeout)
{
    if (timeout.given)
        return g_get_monotonic_time() + timeout.value * G_USEC_PER_SEC;
    return invocation_value(invocation, "now") ? 0 : INT64_MAX;
}

static enum exit_status run_wait(const struct invocation *invocation, json_t *request,
                                 struct failure *failure)
{
    struct wait_args args = {0};
    if (!fields_read(wait_fields, request, NULL, &args, failure))
        return EXIT_BAD_REQUEST;
    g_autoptr(GTimeZone) zone = args.tz ? zone_load(args.tz, failure) : g_time_zone_new_local();
    if (!zone)
        return EXIT_BAD_REQUEST;
    struct watch watch = {.view = {invocation, request, zone}, .earmark = ask_open(invocation)};
    const char *now = invocation_value(invocation, "now");
    if (!now || client_pretend(watch.earmark, now, failure))
        keep_watch(&watch, patience(invocation, args.timeout));
    earmark_close(watch.earmark);
    if (!watch.reply)
        return EXIT_BAD_REQUEST;
    if (flag_of(watch.reply, "ok") && !is_active(watch.part))
        give_up(&watch);
    report(&watch);
    enum exit_status status = exit_status_of(watch.reply);
    json_decref(watch.reply);
    return status;
}

const struct tool wait_tool = {
    .usage =
        {
            .name = "wait",
            .summary = "Return when a promise starts, wherever it has moved to",
            .example = "wait class/lab --timeout 12h",
            .arguments = {"id"},
            .fields = wait_fields,
        },
    .run = run_wait,
};
