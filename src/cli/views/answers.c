/* The answers to `check`, `fit` and `conflicts`. */
#include "base/duration.h"
#include "base/instant.h"
#include "cli/views/view.h"

void view_check(const struct view *view, const json_t *reply)
{
    bool supposing = count_of(view->request, "changes");
    for (const struct field *field = change_fields; field->name; field++)
        supposing |= json_object_get(view->request, field->name) != NULL;
    if (flag_of(reply, "feasible")) {
        announce(TONE_GOOD, "Yes:", "every promise in %s %s.", text_of(reply, "pool"),
                 supposing ? "could still be kept" : "can be kept");
        return;
    }
    say_conflict(view, TONE_BAD, "No:", supposing ? "would be" : "is", reply);
    if (supposing && flag_of(reply, "admissible"))
        say("That is so without these changes too, and they make nothing worse.");
}

static struct short_text length_text(int64_t start, int64_t end)
{
    return end == NEVER ? short_text_of("no limit") : duration_text(end - start);
}

static void print_options(const struct view *view, const json_t *reply)
{
    const json_t *asked = json_object_get(reply, "asked");
    bool any = count_of(reply, "options") > 0;
    say("Starting on %s, %s has room for%s", spoken(view, asked, "start").text,
        text_of(reply, "pool"), any ? ":" : " nothing.");
    const char *units = text_of(reply, "unit") ? text_of(reply, "unit") : "nodes";
    if (!any) {
        say("Add --%s and --duration to find when something could start.",
            has_text(reply, "unit", "memory") ? "slots" : units);
        return;
    }
    g_autofree char *heading = g_ascii_strup(
        short_text_of(">%s", has_text(reply, "unit", "memory") ? "MiB" : units).text, -1);
    struct table *table = table_create(WORDS(heading, "UNTIL", "LASTING"));
    for (size_t i = 0; i < count_of(reply, "options"); i++) {
        const json_t *option = item_of(reply, "options", i);
        table_add(table,
                  WORDS(number_cell(option, "size").text, time_cell(view, option, "end").text,
                        length_text(time_of(asked, "start"), time_of(option, "end")).text));
    }
    table_finish(table);
}

static void say_end(const struct view *view, const json_t *reply, const char *subject)
{
    const json_t *asked = json_object_get(reply, "asked");
    int64_t start = time_of(asked, "start");
    int64_t end = time_of(reply, "end");
    if (end == start)
        say("There is no room for %s on %s.", subject, spoken(view, asked, "start").text);
    else if (end == NEVER)
        say("There is room for %s from %s on, with no limit.", subject,
            spoken(view, asked, "start").text);
    else
        say("There is room for %s from %s until %s (%s).", subject,
            spoken(view, asked, "start").text, spoken(view, reply, "end").text,
            duration_text(end - start).text);
}

void view_fit(const struct view *view, const json_t *reply)
{
    if (json_object_get(reply, "pools") && count_of(reply, "pools") == 0)
        say("No pool could ever hold that.");
    for (size_t i = 0; i < count_of(reply, "pools"); i++)
        view_fit(view, item_of(reply, "pools", i));
    if (json_object_get(reply, "pools"))
        return;
    const json_t *asked = json_object_get(reply, "asked");
    const char *find = text_of(reply, "find");
    const char *id = text_of(view->request, "id");
    g_autofree char *subject =
        id ? g_strdup(id)
           : g_strdup_printf("%s of %s", size_in_full(asked).text, text_of(reply, "pool"));
    if (!find)
        print_options(view, reply);
    else if (g_str_equal(find, "size"))
        say("There is room for %s of %s %s.", amount_of(reply, "size").text, text_of(reply, "pool"),
            span_of(view, asked).text);
    else if (g_str_equal(find, "end"))
        say_end(view, reply, subject);
    else if (time_of(reply, "start") == NEVER)
        say("There is never room for %s for that long.", subject);
    else
        say("The earliest start for %s for that long is %s.", subject,
            spoken(view, reply, "start").text);
    const char *candidates = text_of(reply, "candidates");
    if (candidates && *candidates)
        say("To choose the nodes%s, give --on some of: %s",
            !find && count_of(reply, "options") > 1 ? " for the first of these" : "", candidates);
}

void view_conflicts(const struct view *view, const json_t *reply)
{
    if (count_of(reply, "conflicts") == 0) {
        announce(TONE_GOOD, "No conflicts:", "every promise can be kept.");
        return;
    }
    announce(TONE_BAD, "Oversubscribed:", "these promises can't all be kept.");
    bool with_units = has_parts(reply, "conflicts");
    struct table *table = table_create(WORDS("POOL", "FROM", "UNTIL", ">SHORT BY", "PROMISES"));
    for (size_t i = 0; i < count_of(reply, "conflicts"); i++) {
        const json_t *conflict = item_of(reply, "conflicts", i);
        g_autofree char *with = joined(conflict, "with");
        table_add(table,
                  WORDS(text_of(conflict, "pool"), time_cell(view, conflict, "start").text,
                        time_cell(view, conflict, "end").text,
                        (with_units ? amount_of : number_cell)(conflict, "short_by").text, with));
    }
    table_finish(table);
    if (count_of(reply, "withdraw") == 0) {
        say_zone(view);
        return;
    }
    blank_line();
    say("Withdrawing these, the most junior first, would let the other promises be kept:");
    print_promises(view, reply, "withdraw");
}
