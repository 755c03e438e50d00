/* Promises, one at a time and in tables. */
#include <inttypes.h>
#include <string.h>

#include "cli/view.h"

static const char *state_of(const json_t *promise)
{
    return flag_of(promise, "overdue") ? "overdue" : text_of(promise, "state");
}

/* A promise in several pools has a sentence for each. */
static void say_parts(const struct view *view, const char *lead, const json_t *reply)
{
    for (size_t i = 0; i < MAX(count_of(reply, "parts"), 1); i++) {
        const json_t *part = count_of(reply, "parts") ? item_of(reply, "parts", i) : reply;
        announce(TONE_GOOD, lead, "%s: %s of %s, %s.", text_of(part, "id"),
                 counted(number_of(part, "nodes"), "node").text, text_of(part, "pool"),
                 span_of(view, part).text);
    }
    say_conflict(view, TONE_WARNING, "Warning:", "is now", reply);
}

void view_booking(const struct view *view, const json_t *reply)
{
    const char *kind = text_of(reply, "kind");
    const char *lead = g_str_equal(kind, "lease") ? "Leased" : "Reserved";
    say_parts(view, g_str_equal(kind, "outage") ? "Recorded the outage" : lead, reply);
    g_autofree char *leases = joined(reply, "already_leased");
    if (*leases)
        announce(TONE_WARNING, "Note:",
                 "the project's leases use its reservations first, so these already use it: %s.",
                 leases);
}

void view_update(const struct view *view, const json_t *reply)
{
    say_parts(view, "Updated", reply);
}

void view_release(const struct view *view, const json_t *reply)
{
    say_parts(view, g_str_equal(state_of(reply), "ended") ? "Released" : "Cancelled", reply);
}

void view_show(const struct view *view, const json_t *reply)
{
    if (count_of(reply, "parts")) {
        print_promises(view, reply, "parts");
        return;
    }
    say("%s, %s, is %s: %s of %s, %s.", text_of(reply, "id"),
        phrase_of("%s %s", *text_of(reply, "kind") == 'o' ? "an" : "a", text_of(reply, "kind"))
            .text,
        state_of(reply), counted(number_of(reply, "nodes"), "node").text, text_of(reply, "pool"),
        span_of(view, reply).text);
}

void print_promises(const struct view *view, const json_t *reply, const char *key)
{
    struct table *table =
        table_create(CELLS("ID", "KIND", "POOL", ">NODES", "START", "END", "STATE"));
    for (size_t i = 0; i < count_of(reply, key); i++) {
        const json_t *item = item_of(reply, key, i);
        table_add(table, CELLS(text_of(item, "id"), text_of(item, "kind"), text_of(item, "pool"),
                               number_cell(item, "nodes").text, time_cell(view, item, "start").text,
                               time_cell(view, item, "end").text, state_of(item)));
    }
    table_finish(table);
    say_zone(view);
}

void view_list(const struct view *view, const json_t *reply)
{
    if (count_of(reply, "promises"))
        print_promises(view, reply, "promises");
    else
        say("There are no %spromises to list.", flag_of(view->request, "all") ? "" : "unfinished ");
}

static void describe_change(GString *text, const char *name, struct phrase before,
                            struct phrase after)
{
    if (!g_str_equal(before.text, after.text))
        g_string_append_printf(text, "%s%s %s -> %s", text->len ? ", " : "", name, before.text,
                               after.text);
}

static char *describe_entry(const struct view *view, const json_t *entry)
{
    const json_t *was = json_object_get(entry, "was");
    GString *text = g_string_new(text_of(entry, "detail"));
    if (was) {
        describe_change(text, "nodes", number_cell(was, "nodes"), number_cell(entry, "nodes"));
        describe_change(text, "start", time_cell(view, was, "start"),
                        time_cell(view, entry, "start"));
        describe_change(text, "end", time_cell(view, was, "end"), time_cell(view, entry, "end"));
        if (text_index(state_of(entry), CELLS("ended", "cancelled")) >= 0)
            g_string_append_printf(text, "%s%s", text->len ? ", " : "", state_of(entry));
    } else if (text_of(entry, "id")) {
        g_string_printf(text, "%s, %s to %s", counted(number_of(entry, "nodes"), "node").text,
                        time_cell(view, entry, "start").text, time_cell(view, entry, "end").text);
    }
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
        table_create(CELLS(">ENTRY", "TIME", "USER", "ACTION", "POOL", "SUBJECT", "CHANGE"));
    for (size_t i = 0; i < count; i++) {
        const json_t *entry = item_of(reply, "entries", i);
        const char *via = text_of(entry, "via");
        g_autofree char *user = via ? g_strdup_printf("%s as %s", via, text_of(entry, "user"))
                                    : g_strdup(text_of(entry, "user"));
        g_autofree char *change = describe_entry(view, entry);
        table_add(table, CELLS(number_cell(entry, "seq").text, time_cell(view, entry, "time").text,
                               user, text_of(entry, "action"), text_of(entry, "pool"),
                               text_of(entry, text_of(entry, "id") ? "id" : "project"), change));
    }
    table_finish(table);
    say_zone(view);
    if (!invocation_value(view->invocation, "last") &&
        (int64_t)count == number_of(view->request, "last"))
        say("These are the last %zu entries; --last 0 shows them all.", count);
}

void view_sync(const struct view *view, const json_t *reply)
{
    static const char *const keys[] = {"added", "changed", "ended"};
    announce(TONE_GOOD, "Synced", "%s: %s added, %zu changed, %zu ended; %s down.",
             text_of(reply, "pool"), counted((int64_t)count_of(reply, "added"), "lease").text,
             count_of(reply, "changed"), count_of(reply, "ended"),
             counted(number_of(reply, "down"), "node").text);
    for (size_t i = 0; i < G_N_ELEMENTS(keys); i++) {
        g_autofree char *ids = joined(reply, keys[i]);
        if (*ids)
            say("  %s: %s", keys[i], ids);
    }
    view_conflicts(view, reply);
}

static struct phrase shortened(const char *hostlist)
{
    const int width = 40;
    return phrase_of("%.*s%s", width, hostlist, strlen(hostlist) > (size_t)width ? "..." : "");
}

static void list_imported_pools(const json_t *reply)
{
    struct table *table =
        table_create(CELLS("POOL", ">NODES", ">CORES", ">MEMORY", ">GPUS", "HOSTLIST", "FEATURES"));
    for (size_t i = 0; i < count_of(reply, "pools"); i++) {
        const json_t *pool = item_of(reply, "pools", i);
        table_add(table,
                  CELLS(text_of(pool, "pool"), number_cell(pool, "nodes").text,
                        number_cell(pool, "cores").text, text_of(pool, "memory"),
                        number_of(pool, "gpus") ? number_cell(pool, "gpus").text : "",
                        shortened(text_of(pool, "hostlist")).text, text_of(pool, "features")));
    }
    table_finish(table);
}

void view_import(const struct view *view, const json_t *reply)
{
    bool of_pools = text_index(text_of(view->request, "format"), CELLS("pools", "slurm-conf")) >= 0;
    bool has_table = count_of(reply, "pools") > 0;
    g_autofree char *imported = has_table ? g_strdup("") : joined(reply, "imported");
    announce(TONE_GOOD, "Imported", "%s%s%s.",
             counted((int64_t)count_of(reply, "imported"), of_pools ? "pool" : "promise").text,
             *imported ? ": " : "", imported);
    if (has_table)
        list_imported_pools(reply);
    for (size_t i = 0; i < count_of(reply, "refused"); i++) {
        const json_t *refusal = item_of(reply, "refusals", i);
        announce(TONE_BAD, "Refused", "%s, on line %" PRId64 ": %s.",
                 json_string_value(item_of(reply, "refused", i)), number_of(refusal, "line"),
                 text_of(refusal, "message"));
    }
}
