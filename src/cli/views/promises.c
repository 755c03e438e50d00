/* Promises, one at a time and in tables. */
#include <inttypes.h>

#include "base/json.h"
#include "cli/ask.h"
#include "cli/views/contract.h"
#include "cli/views/details.h"
#include "cli/views/policy.h"
#include "cli/views/series.h"

/* "10 nodes of d710, from ... until ... (7d)" */
static char *terms_in_words(const struct view *view, const json_t *promise)
{
    if (is_contract(promise))
        return contract_in_words(view, promise);
    return g_strdup_printf(
        "%s of %s, %s", size_as_asked(view, promise).text, text_of(promise, "pool"),
        is_series(promise) ? series_text(promise).text : span_of(view, promise).text);
}

/* A promise in several pools has a sentence for each. */
static size_t count_parts(const json_t *reply)
{
    return MAX(count_of(reply, "parts"), 1);
}

static const json_t *part_at(const json_t *reply, size_t index)
{
    return count_of(reply, "parts") ? item_of(reply, "parts", index) : reply;
}

static void say_parts(const struct view *view, const char *lead, const json_t *reply)
{
    bool queued = has_text(reply, "state", "waiting");
    bool waits = queued || has_text(reply, "state", "pending");
    if (waits)
        lead = queued ? "On the waiting list:" : "Awaiting approval:";
    for (size_t i = 0; i < count_parts(reply); i++) {
        g_autofree char *terms = terms_in_words(view, part_at(reply, i));
        announce(waits ? TONE_WARNING : TONE_GOOD, lead, "%s: %s.", text_of(reply, "id"), terms);
        say_details(view, part_at(reply, i));
    }
    g_autofree char *preempted = joined(reply, "preempted");
    if (*preempted)
        say_detail("Preempts:", "%s", preempted);
    say_excesses(reply);
    say_conflict(view, TONE_WARNING, "Warning:", "is now", reply);
}

void view_booking(const struct view *view, const json_t *reply)
{
    static const char *const leads[] = {"Leased", "Reserved", "Planned", "Recorded the outage"};
    int kind =
        text_index(text_of(reply, "kind"), WORDS("lease", "reservation", "contract", "outage"));
    say_parts(view, leads[MAX(kind, 0)], reply);
    g_autofree char *leases = joined(reply, "already_leased");
    if (*leases)
        announce(TONE_WARNING, "Note:",
                 "the project's leases use its reservations first, so these already use it: %s.",
                 leases);
}

void view_approval(const struct view *view, const json_t *reply)
{
    say_parts(view, "Approved", reply);
}

void view_rejection(const struct view *view, const json_t *reply)
{
    say_parts(view, "Rejected", reply);
}

/* The reply is the whole series, in which a change to a later occurrence doesn't show. */
static void say_changed_occurrence(const struct view *view, const json_t *reply)
{
    const char *start = text_of(view->request, "start");
    g_autoptr(json_t) changed =
        ask_occurrence(view, reply, start ? start : occurrence_asked(view->request));
    if (changed && !flag_of(reply, "dry_run"))
        announce(TONE_GOOD, "Updated", "one occurrence of %s: %s, %s.", text_of(reply, "id"),
                 size_text(changed).text, span_of(view, changed).text);
    else
        announce(TONE_GOOD, "Updated", "one occurrence of %s.", text_of(reply, "id"));
    say_conflict(view, TONE_WARNING, "Warning:", "is now", reply);
}

void view_update(const struct view *view, const json_t *reply)
{
    if (has_text(view->request, "end", "now") &&
        (is_finished(reply) || json_object_get(reply, "occurrence")))
        view_release(view, reply);
    else if (occurrence_asked(view->request) && !json_object_get(reply, "approval"))
        say_changed_occurrence(view, reply);
    else
        say_parts(view, "Updated", reply);
}

static const char *release_lead(const json_t *released)
{
    return has_text(released, "state", "ended") ? "Released" : "Cancelled";
}

static void say_released_occurrence(const struct view *view, const json_t *series)
{
    const json_t *occurrence = json_object_get(series, "occurrence");
    const json_t *next = json_object_get(series, "next");
    announce(TONE_GOOD, release_lead(occurrence), "one occurrence of %s in %s, %s%s.",
             text_of(series, "id"), text_of(series, "pool"),
             is_contract(series) ? "with its window " : "", span_of(view, occurrence).text);
    if (next)
        say_detail("Next:", "%s", span_of(view, next).text);
    else if (is_finished(series))
        say("It was the last, so the series is over.");
}

void view_release(const struct view *view, const json_t *reply)
{
    if (!json_object_get(reply, "occurrence"))
        say_parts(view, release_lead(reply), reply);
    for (size_t i = 0; json_object_get(reply, "occurrence") && i < count_parts(reply); i++)
        say_released_occurrence(view, part_at(reply, i));
}

void view_show(const struct view *view, const json_t *reply)
{
    for (size_t i = 0; i < count_parts(reply); i++) {
        const json_t *part = part_at(reply, i);
        g_autofree char *terms = terms_in_words(view, part);
        if (i > 0)
            blank_line();
        say("%s, %s %s, is %s: %s.", text_of(part, "id"),
            has_text(part, "kind", "outage") ? "an" : "a", text_of(part, "kind"), state_of(part),
            terms);
        say_details(view, part);
        if (text_of(part, "user"))
            say_detail("Made by:", "%s; revision %" PRId64, text_of(part, "user"),
                       number_of(reply, "revision"));
        if (text_of(part, "ended_by"))
            say_detail("Ended by:", "%s", text_of(part, "ended_by"));
        print_plan(view, part);
        if (json_object_get(part, "occurrences"))
            print_occurrences(view, part);
    }
}

/* What sets a promise apart from a plain one, in a few words. */
static char *notes_on(const struct view *view, const json_t *promise)
{
    g_autoptr(GStrvBuilder) notes = g_strv_builder_new();
    if (is_series(promise))
        g_strv_builder_add(notes, rule_text(promise).text);
    if (flag_of(promise, "first_available") && !is_finished(promise) &&
        number_of(promise, "held") < size_of(promise))
        g_strv_builder_add(notes, short_text_of("holds %" PRId64, number_of(promise, "held")).text);
    if (json_object_get(promise, "position"))
        g_strv_builder_add(
            notes,
            short_text_of("number %" PRId64 " in line", number_of(promise, "position")).text);
    if (flag_of(promise, "asap") && has_text(promise, "state", "scheduled"))
        g_strv_builder_add(notes, "may start sooner");
    if (flag_of(promise, "preemptible"))
        g_strv_builder_add(notes,
                           json_object_get(promise, "preempted_by") ? "preempted" : "preemptible");
    if (flag_of(promise, "flexible"))
        g_strv_builder_add(notes, "flexible");
    if (count_of(promise, "stages") > 1)
        g_strv_builder_add(notes, work_text(promise).text);
    if (text_of(promise, "deadline"))
        g_strv_builder_add(notes,
                           short_text_of("due %s", time_cell(view, promise, "deadline").text).text);
    if (is_contract(promise) && (may_move(promise) || flag_of(promise, "fixed")))
        g_strv_builder_add(notes, may_move(promise) ? "may move" : "fixed");
    if (flag_of(promise, "by_name") && !is_contract(promise))
        g_strv_builder_add(notes, "by name");
    if (text_of(promise, "reservation"))
        g_strv_builder_add(notes, short_text_of("in %s", text_of(promise, "reservation")).text);
    add_policy_notes(notes, view, promise);
    g_auto(GStrv) texts = g_strv_builder_end(notes);
    return g_strjoinv("; ", texts);
}

static void add_promise(struct table *table, const struct view *view, const json_t *promise,
                        bool with_units)
{
    const json_t *next = json_object_get(promise, "next");
    const json_t *times = next ? next : promise;
    const json_t *sized = is_contract(promise) ? promise : times;
    g_autofree char *notes = notes_on(view, promise);
    struct short_text hosts =
        short_text_of("%s%s", hosts_cell(text_of(promise, "placement"), HOSTS_IN_CELL).text,
                      is_tentative(promise) ? "*" : "");
    table_add(table,
              WORDS(text_of(promise, "id"), text_of(promise, "kind"), text_of(promise, "pool"),
                    (with_units ? promise_size(sized) : number_cell(sized, "nodes")).text,
                    time_cell(view, times, "start").text, time_cell(view, times, "end").text,
                    state_of(promise), hosts.text, notes));
}

void print_promises(const struct view *view, const json_t *reply, const char *key)
{
    bool with_units = has_parts(reply, key);
    bool any_tentative = false;
    bool any_series = false;
    bool any_stages = false;
    struct table *table = table_create(WORDS("ID", "KIND", "POOL", with_units ? ">SIZE" : ">NODES",
                                             "START", "END", "STATE", "ON", "NOTES"));
    for (size_t i = 0; i < count_of(reply, key); i++) {
        const json_t *promise = item_of(reply, key, i);
        add_promise(table, view, promise, with_units);
        any_tentative |= is_tentative(promise);
        any_series |= json_object_get(promise, "next") != NULL;
        any_stages |= count_of(promise, "stages") > 1;
    }
    table_finish(table);
    if (any_tentative)
        say_tentative();
    if (any_series)
        say("A series is shown by its running or next occurrence.");
    if (any_stages)
        say("A contract's size is that of its largest stage.");
    say_zone(view);
}

void view_list(const struct view *view, const json_t *reply)
{
    if (count_of(reply, "promises"))
        print_promises(view, reply, "promises");
    else if (text_of(view->request, "state"))
        say("There are no %s promises to list.", text_of(view->request, "state"));
    else
        say("There are no %spromises to list.", flag_of(view->request, "all") ? "" : "unfinished ");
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
    if (json_object_get(reply, "conflicts"))
        view_conflicts(view, reply);
}

static void list_imported_pools(const json_t *reply)
{
    struct table *table = table_create(
        WORDS("POOL", ">NODES", ">CORES", ">MEMORY", ">GPUS", "MODEL", "HOSTLIST", "FEATURES"));
    for (size_t i = 0; i < count_of(reply, "pools"); i++) {
        const json_t *pool = item_of(reply, "pools", i);
        g_autofree char *features = joined_up_to(pool, "features", SIZE_MAX);
        table_add(table, WORDS(text_of(pool, "pool"), number_cell(pool, "nodes").text,
                               number_cell(pool, "cores").text, text_of(pool, "memory"),
                               number_of(pool, "gpus") ? number_cell(pool, "gpus").text : "",
                               text_of(pool, "gpu_model"),
                               hosts_cell(text_of(pool, "hosts"), HOSTS_IN_CELL).text, features));
    }
    table_finish(table);
}

void view_import(const struct view *view, const json_t *reply)
{
    bool of_pools =
        text_index(text_of(view->request, "format"), WORDS("pools", "slurm-conf")) >= 0 ||
        json_object_get(reply, "pools");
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
