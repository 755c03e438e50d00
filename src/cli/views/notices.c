/* Notices, and who is sent them. */
#include "cli/ask.h"
#include "cli/views/view.h"

enum {
    LOOK_USEC = 250000,
    MOST_LOOKS = 100, /* which outlast one try at sending */
};

void view_notices(const struct view *view, const json_t *reply)
{
    size_t count = count_of(reply, "notices");
    const char *project = text_of(view->request, "project");
    if (count == 0 && project)
        say("There are no notices for %s.", project);
    else if (count == 0)
        say("There are no notices for you or your projects. For another project's, give "
            "--project.");
    for (size_t i = 0; i < count; i++) {
        const json_t *notice = item_of(reply, "notices", i);
        say("%s  %-10s  %s", time_cell(view, notice, "time").text, text_of(notice, "event"),
            text_of(notice, "message"));
    }
    if (flag_of(reply, "more"))
        say("There are more: give --after %" G_GINT64_FORMAT ".", number_of(reply, "seq"));
}

static const char *reader_of(const json_t *subscription)
{
    return text_of(subscription, text_of(subscription, "user") ? "user" : "project");
}

static const char *address_of(const json_t *subscription)
{
    return text_of(subscription, text_of(subscription, "email") ? "email" : "webhook");
}

void view_subscription(const struct view *view, const json_t *reply)
{
    g_autofree char *events = joined_up_to(reply, "events", SIZE_MAX);
    g_autofree char *test = command_for(view, "notify test", text_of(reply, "subscription"));
    announce(TONE_GOOD, "Subscribed", "%s, at %s.", reader_of(reply), address_of(reply));
    say_detail("Events", "%s", *events ? events : "all");
    say_detail("Times in", "%s", text_of(reply, "tz"));
    if (text_of(reply, "secret"))
        say_detail("Signed by", "%s", text_of(reply, "secret"));
    say("A server sends them. To try it: %s", test);
}

static struct short_text trouble_of(const struct view *view, const json_t *subscription)
{
    int64_t dropped = number_of(subscription, "dropped");
    struct short_text lost = dropped
                                 ? short_text_of("%s given up on", counted(dropped, "notice").text)
                                 : (struct short_text){""};
    if (!text_of(subscription, "last_error"))
        return lost;
    return short_text_of("%s (%s; next at %s)%s%s", text_of(subscription, "last_error"),
                         counted(number_of(subscription, "failures"), "failure").text,
                         time_cell(view, subscription, "next_try").text, dropped ? "; " : "",
                         lost.text);
}

void view_subscriptions(const struct view *view, const json_t *reply)
{
    if (count_of(reply, "subscriptions") == 0) {
        say("Nobody is sent notices. 'notify add' subscribes.");
        return;
    }
    struct table *table =
        table_create(WORDS("ID", "USER", "PROJECT", "TO", "EVENTS", "LAST SENT", "TROUBLE"));
    for (size_t i = 0; i < count_of(reply, "subscriptions"); i++) {
        const json_t *item = item_of(reply, "subscriptions", i);
        g_autofree char *events = joined_up_to(item, "events", SIZE_MAX);
        table_add(table, WORDS(text_of(item, "subscription"), text_of(item, "user"),
                               text_of(item, "project"), address_of(item), *events ? events : "all",
                               text_of(item, "sent") ? time_cell(view, item, "sent").text : "",
                               trouble_of(view, item).text));
    }
    table_finish(table);
}

void view_unsubscription(const struct view *view, const json_t *reply)
{
    (void)view;
    for (size_t i = 0; i < count_of(reply, "subscriptions"); i++) {
        const json_t *item = item_of(reply, "subscriptions", i);
        announce(TONE_GOOD, "Unsubscribed", "%s, at %s.", reader_of(item), address_of(item));
    }
}

/* The subscription once its test has been tried, or NULL if the looks run out first. */
static json_t *await_test(const struct view *view, const char *id, int *looks)
{
    for (; *looks > 0; --*looks) {
        g_autoptr(json_t) reply = ask_aside(
            view->invocation, json_pack("{ss ss}", "op", "notify.list", "subscription", id));
        json_t *item = json_array_get(json_object_get(reply, "subscriptions"), 0);
        if (!flag_of(item, "test"))
            return json_incref(item);
        g_usleep(LOOK_USEC);
    }
    return NULL;
}

void view_test_message(const struct view *view, const json_t *reply)
{
    int looks = flag_of(reply, "dry_run") ? 0 : MOST_LOOKS;
    for (size_t i = 0; i < count_of(reply, "subscriptions"); i++) {
        const json_t *item = item_of(reply, "subscriptions", i);
        g_autoptr(json_t) tried = await_test(view, text_of(item, "subscription"), &looks);
        if (!tried)
            announce(TONE_WARNING, "Waiting:",
                     "the test for %s goes when a server takes it. Is 'earmark serve' running?",
                     address_of(item));
        else if (text_of(tried, "last_error"))
            announce(TONE_BAD, "Failed:", "the test for %s: %s.", address_of(item),
                     text_of(tried, "last_error"));
        else
            announce(TONE_GOOD, "Sent", "a test to %s.", address_of(item));
    }
}

void view_calendar_address(const struct view *view, const json_t *reply)
{
    (void)view;
    if (count_of(reply, "revoked") > 0)
        announce(TONE_GOOD, "Revoked", "the calendar address that %s had.", text_of(reply, "user"));
    else if (flag_of(view->request, "revoke"))
        say("%s has no calendar address.", text_of(reply, "user"));
    if (!text_of(reply, "path") && !flag_of(view->request, "revoke") &&
        !flag_of(view->request, "dry_run"))
        say("The address was shown only the first time. Ask with another key to replace it.");
    if (!text_of(reply, "path"))
        return;
    say("Subscribe to this path at the server's address. It is shown only now, and whoever has it "
        "can read %s's calendar.",
        text_of(reply, "user"));
    say("  %s", text_of(reply, "path"));
}

void view_checkin(const struct view *view, const json_t *reply)
{
    if (count_of(reply, "promises") == 0)
        say("Nothing that you may change is running there.");
    for (size_t i = 0; i < count_of(reply, "promises"); i++) {
        const json_t *item = item_of(reply, "promises", i);
        const char *id = text_of(item, "id");
        if (flag_of(item, "reclaimed"))
            announce(TONE_WARNING, "Reclaimed", "%s, which has been idle since %s.", id,
                     spoken(view, item, "idle_since").text);
        else if (text_of(item, "reclaim_at"))
            say("%s is idle, and will be taken back %s.", id,
                spoken(view, item, "reclaim_at").text);
        else
            say("%s is %s.", id, flag_of(item, "busy") ? "in use" : "idle");
    }
}
