/* The log and the feed, as a table of changes. */
#include <inttypes.h>

#include "cli/views/contract.h"
#include "cli/views/details.h"
#include "cli/views/view.h"

static void describe_change(GString *text, const char *name, struct short_text before,
                            struct short_text after)
{
    if (!g_str_equal(before.text, after.text))
        g_string_append_printf(text, "%s%s %s -> %s", text->len ? ", " : "", name, before.text,
                               after.text);
}

/* For the actions that change neither times nor size. */
static const char *meaning_of(const char *action)
{
    static const char *const meanings[][2] = {
        {"move", "given other nodes"},
        {"bind", "its core or GPU IDs changed"},
        {"reshape", "its pool's nodes changed"},
        {"fill", "gets sooner what it was waiting for"},
        {"grant", "granted from the waiting list"},
        {"renew", "more occurrences, as the horizon moved"},
        {"replan", "some of its work moved, between the same start and end"},
        {"unsettle", "may clash, or lack a place"},
        {"settle", "clashes with nothing now"},
        {"promote", "now of tier priority"},
        {"demote", "now of tier normal"},
        {"uncover", "no longer inside a reservation, so it counts as one"},
        {"use", "its idle time starts afresh"},
        {"warn", "its owner was warned that it stands idle"},
        {"reclaim", "what stood idle of its occurrences"},
        {"release", "one occurrence"},
        {"import", "same size, start and end"},
        {"update", "same size, start and end"},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(meanings); i++)
        if (g_str_equal(action, meanings[i][0]))
            return meanings[i][1];
    return "";
}

static void describe_resizing(GString *text, const json_t *was, const json_t *entry)
{
    if (!g_str_equal(unit_word(was), unit_word(entry))) {
        describe_change(text, "size", is_contract(entry) ? contract_size(was) : size_text(was),
                        promise_size(entry));
        return;
    }
    if (is_contract(entry) && json_object_get(entry, "gpus") && json_object_get(was, "gpus"))
        describe_change(text, "GPUs", number_cell(was, "gpus"), number_cell(entry, "gpus"));
    else
        describe_change(text, short_text_of("%ss", unit_word(entry)).text,
                        short_text_of("%" PRId64, size_of(was)),
                        short_text_of("%" PRId64, size_of(entry)));
    /* The slot of GPUs follows from their number, unless that is unchanged. */
    if (json_object_get(entry, "slot") && (text->len == 0 || !has_text(entry, "unit", "gpus")))
        describe_change(text, "slot", shape_text(json_object_get(was, "slot")),
                        shape_text(json_object_get(entry, "slot")));
}

static char *describe_entry(const struct view *view, const json_t *entry)
{
    const json_t *was = json_object_get(entry, "was");
    GString *text = g_string_new(text_of(entry, "detail"));
    if (was) {
        describe_resizing(text, was, entry);
        describe_change(text, "start", time_cell(view, was, "start"),
                        time_cell(view, entry, "start"));
        describe_change(text, "end", time_cell(view, was, "end"), time_cell(view, entry, "end"));
        if (is_finished(entry))
            g_string_append_printf(text, "%s%s", text->len ? ", " : "", state_of(entry));
        if (text->len == 0)
            g_string_append(text, meaning_of(text_of(entry, "action")));
    } else if (is_contract(entry) && !text_of(entry, "end")) {
        g_string_printf(text, "%s, first planned for %s", promise_size(entry).text,
                        time_cell(view, entry, "start").text);
    } else if (text_of(entry, "id")) {
        g_string_printf(text, "%s, %s%s to %s", promise_size(entry).text,
                        is_contract(entry) ? "planned for " : "",
                        time_cell(view, entry, "start").text, time_cell(view, entry, "end").text);
    }
    if (has_text(entry, "state", "pending"))
        g_string_append(text, ", awaiting approval");
    if (has_text(entry, "state", "waiting"))
        g_string_append(text, ", on the waiting list");
    if (flag_of(entry, "preemptible") && !was)
        g_string_append(text, ", preemptible");
    if (flag_of(entry, "forced"))
        g_string_append(text, " (forced)");
    return g_string_free(text, FALSE);
}

void view_log(const struct view *view, const json_t *reply)
{
    size_t count = count_of(reply, "entries");
    if (count == 0) {
        say("The log has no such entries.");
        return;
    }
    struct table *table =
        table_create(WORDS(">ENTRY", "TIME", "USER", "ACTION", "POOL", "SUBJECT", "CHANGE"));
    for (size_t i = 0; i < count; i++) {
        const json_t *entry = item_of(reply, "entries", i);
        const char *via = text_of(entry, "via");
        g_autofree char *user = via ? g_strdup_printf("%s as %s", via, text_of(entry, "user"))
                                    : g_strdup(text_of(entry, "user"));
        g_autofree char *change = describe_entry(view, entry);
        table_add(table, WORDS(number_cell(entry, "seq").text, time_cell(view, entry, "time").text,
                               user, text_of(entry, "action"), text_of(entry, "pool"),
                               text_of(entry, text_of(entry, "id") ? "id" : "project"), change));
    }
    table_finish(table);
    say_zone(view);
    if (!invocation_value(view->invocation, "last") &&
        (int64_t)count == number_of(view->request, "last"))
        say("These are the last %zu entries; --last 0 shows them all.", count);
}

void view_feed(const struct view *view, const json_t *reply)
{
    if (count_of(reply, "entries") > 0)
        view_log(view, reply);
    say("For %s, use --after %" PRId64 ".", flag_of(reply, "more") ? "more" : "later changes",
        number_of(reply, "seq"));
}
