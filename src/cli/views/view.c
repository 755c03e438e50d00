#include "cli/views/view.h"

#include "base/zone.h"
#include "cli/ask.h"
#include "cli/views/follow.h"

static viewer view_atomic;

/* Inside an atomic, a newer server may answer an operation that this program doesn't know. */
static void view_json(const struct view *view, const json_t *reply)
{
    (void)view;
    print_json(reply);
}

static const struct {
    const char *op;
    viewer *show;
} viewers[] = {
    {"lease", view_booking},
    {"reserve", view_booking},
    {"contract", view_booking},
    {"outage", view_booking},
    {"update", view_update},
    {"release", view_release},
    {"fit", view_fit},
    {"forecast", view_forecast},
    {"nodes", view_nodes},
    {"gantt", view_gantt},
    {"check", view_check},
    {"conflicts", view_conflicts},
    {"list", view_list},
    {"show", view_show},
    {"log", view_log},
    {"pool.add", view_pool},
    {"pool.set", view_pool},
    {"pool.list", view_pools},
    {"pool.remove", view_pool_removal},
    {"project.set", view_project},
    {"project.list", view_projects},
    {"sync", view_sync},
    {"atomic", view_atomic},
    {"import", view_import},
    {"verify", view_verify},
    {"clock", view_clock},
    {"clock.reset", view_clock_reset},
    {"operations", view_operations},
    {"policy.set", view_policy},
    {"policy.list", view_policies},
    {"policy.remove", view_policy_removal},
    {"approve", view_approval},
    {"reject", view_rejection},
    {"usage", view_usage},
    {"usage.add", view_usage_added},
    {"report", view_report},
    {"shares", view_shares},
    {"config.export", view_config},
    {"config.apply", view_config_changes},
    {"token.add", view_token},
    {"token.list", view_tokens},
    {"token.revoke", view_revocation},
    {"whoami", view_whoami},
    {"notices", view_notices},
    {"notify.add", view_subscription},
    {"notify.list", view_subscriptions},
    {"notify.remove", view_unsubscription},
    {"notify.test", view_test_message},
    {"calendar.address", view_calendar_address},
    {"checkin", view_checkin},
    {"feed", view_feed},
    {"follower.claim", view_claim},
    {"follower.plan", view_follower_plan},
    {"follower.move", view_followed_move},
    {"follower.report", view_marks},
    {"pool.split", view_pool_split},
    {"follower.pool", view_followed_pool},
    {"follower.users", view_followed_members},
};

static viewer *viewer_of(const char *op)
{
    for (size_t i = 0; i < G_N_ELEMENTS(viewers); i++)
        if (g_str_equal(viewers[i].op, op))
            return viewers[i].show;
    return view_json;
}

static void say_warnings(const json_t *reply)
{
    for (size_t i = 0; i < count_of(reply, "warnings"); i++)
        say_to(stderr, TONE_WARNING, "earmark: warning:", "%s",
               json_string_value(item_of(reply, "warnings", i)));
}

static void view_atomic(const struct view *view, const json_t *reply)
{
    for (size_t i = 0; i < count_of(reply, "replies"); i++) {
        struct view inner = {view->invocation, item_of(view->request, "requests", i), view->zone};
        viewer_of(text_of(inner.request, "op"))(&inner, item_of(reply, "replies", i));
        say_warnings(item_of(reply, "replies", i));
    }
    say("Carried out %s together.", counted((int64_t)count_of(reply, "replies"), "request").text);
}

void view_reply(const struct invocation *invocation, const json_t *request, const json_t *reply)
{
    struct failure ignored;
    const char *tz = text_of(request, "tz");
    g_autoptr(GTimeZone) zone = tz ? zone_load(tz, &ignored) : NULL;
    /* A server may know a zone that this machine lacks. */
    zone = zone ? zone : g_time_zone_new_local();
    struct view view = {invocation, request, zone};
    if (flag_of(reply, "ok")) {
        if (flag_of(reply, "dry_run"))
            announce(TONE_WARNING, "Dry run:", "nothing is stored. The answer would be:");
        viewer_of(text_of(request, "op"))(&view, reply);
        if (text_of(reply, "next_cursor"))
            say("For the next page, use --cursor %s", text_of(reply, "next_cursor"));
    } else if (exit_status_of(reply) == EXIT_NO) {
        view_refusal(&view, reply);
    } else {
        say_to(stderr, TONE_BAD, "earmark:", "%s", text_of(reply, "message"));
    }
    say_warnings(reply);
}
