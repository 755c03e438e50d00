#include "cli/views/details.h"

#include <inttypes.h>

#include "base/hostlist.h"
#include "base/json.h"
#include "base/ranges.h"
#include "cli/views/contract.h"
#include "cli/views/follow.h"
#include "cli/views/policy.h"
#include "cli/views/series.h"

enum {
    MOST_BORROWERS = 8,
    MOST_CORE_LINES = 8,
    LONGEST_NOTE_SHOWN = 200,
};

bool is_finished(const json_t *promise)
{
    return text_index(text_of(promise, "state"), WORDS("ended", "cancelled")) >= 0;
}

const char *state_of(const json_t *promise)
{
    return flag_of(promise, "overdue") ? "overdue" : text_of(promise, "state");
}

const char *occurrence_asked(const json_t *request)
{
    const char *id = text_of(request, "id");
    const char *name = id ? strchr(id, '/') : NULL;
    const char *start = name ? strchr(name + 1, '/') : NULL;
    return start ? start + 1 : text_of(request, "occurrence");
}

static bool is_pinned(const json_t *promise)
{
    return g_strcmp0(text_of(promise, "on"), text_of(promise, "placement")) == 0;
}

bool is_tentative(const json_t *promise)
{
    return text_of(promise, "placement") && !is_finished(promise) && !is_pinned(promise) &&
           (flag_of(promise, "flexible") || has_text(promise, "state", "scheduled"));
}

void say_tentative(void)
{
    say("* Tentative: it may be given other nodes until it starts, or while flexible and idle.");
}

static const char *firmness_of(const json_t *promise)
{
    if (!is_tentative(promise))
        return is_pinned(promise) && !has_text(promise, "kind", "outage") ? " (pinned)" : "";
    return flag_of(promise, "flexible") ? " (flexible: idle ones may be exchanged)"
                                        : " (tentative until it starts)";
}

static void say_nodes(const json_t *promise)
{
    const char *placement = text_of(promise, "placement");
    const char *shares = text_of(promise, "per_node");
    if (json_object_get(promise, "core_ids") && !text_of(promise, "on") && !is_tentative(promise))
        return; /* the core IDs say it all */
    if (placement && count_of(promise, "plan") > 1)
        say_detail("Nodes:", "%s %s%s", placement, is_tentative(promise) ? "at first" : "now",
                   firmness_of(promise));
    else if (placement)
        say_detail("Nodes:", "%s%s", shares ? shares : placement, firmness_of(promise));
    else if (flag_of(promise, "flexible"))
        say_detail("Nodes:", "%s", "any (flexible: only the count is promised)");
    if (text_of(promise, "on") && !is_pinned(promise))
        say_detail("Only on:", "%s", text_of(promise, "on"));
}

static void free_names(void *names)
{
    g_ptr_array_unref(names);
}

/* CUDA takes no ranges. */
static void say_devices(const char *label, const char *hosts, const char *ids)
{
    g_autoptr(GArray) set = ranges_parse(ids, MAX_PER_NODE);
    g_autoptr(GString) list = g_string_new(NULL);
    FOR_EACH (const struct range, run, set)
        for (int64_t id = run->first; id < run->stop; id++)
            g_string_append_printf(list, "%s%" PRId64, list->len ? "," : "", id);
    say_detail(label, "on %s, CUDA_VISIBLE_DEVICES=%s", hosts, list->str);
}

/* Nodes on which it has the same IDs share a line. */
static void say_ids(const json_t *promise, bool of_gpus)
{
    g_autoptr(GHashTable) nodes = g_hash_table_new_full(g_str_hash, g_str_equal, NULL, free_names);
    g_autoptr(GPtrArray) order = g_ptr_array_new();
    const char *node = NULL;
    json_t *value = NULL;
    json_object_foreach (json_object_get(promise, of_gpus ? "gpu_ids" : "core_ids"), node, value) {
        char *ids = (char *)json_string_value(value);
        if (!g_hash_table_contains(nodes, ids)) {
            g_hash_table_insert(nodes, ids, g_ptr_array_new());
            g_ptr_array_add(order, ids);
        }
        g_ptr_array_add(g_hash_table_lookup(nodes, ids), (char *)node);
    }
    for (guint i = 0; i < MIN(order->len, MOST_CORE_LINES); i++) {
        const GPtrArray *names = g_hash_table_lookup(nodes, order->pdata[i]);
        g_autofree char *hosts = hostlist_compress((const char *const *)names->pdata, names->len);
        if (of_gpus)
            say_devices(i ? "" : "GPUs:", hosts, order->pdata[i]);
        else
            say_detail(i ? "" : "Core IDs:", "%s on %s", (char *)order->pdata[i], hosts);
    }
    if (order->len > MOST_CORE_LINES)
        say_detail("", "and others, which the command 'nodes %s' lists", text_of(promise, "pool"));
}

/* In the unit of its size. */
static int64_t held_of(const json_t *promise)
{
    return number_of(promise, "held") * (has_text(promise, "unit", "gpus")
                                             ? number_of(json_object_get(promise, "slot"), "gpus")
                                             : 1);
}

static void say_held(const struct view *view, const json_t *promise)
{
    if (held_of(promise) < size_of(promise))
        say_detail("Holds:", "%" PRId64 " of its %s now, and all by %s", held_of(promise),
                   size_text(promise).text, spoken(view, promise, "full_at").text);
    else
        say_detail("Holds:", "all of its %s", size_text(promise).text);
}

/* Those that the lists let in or, with `denied`, keep out: "users a, b; groups c". */
static char *names_listed(const json_t *promise, bool denied)
{
    static const char *const keys[] = {"users", "groups", "accounts"};
    if (flag_of(promise, "restricted") && !denied)
        return g_strdup("those on a list that only its project may see");
    GString *text = g_string_new(NULL);
    for (size_t i = 0; i < G_N_ELEMENTS(keys); i++) {
        struct short_text joint = short_text_of("%s%s ", text->len ? "; " : "", keys[i]);
        for (size_t j = 0; j < count_of(promise, keys[i]); j++) {
            const char *name = json_string_value(item_of(promise, keys[i], j));
            if ((*name == '-') != denied)
                continue;
            g_string_append_printf(text, "%s%s", joint.text, name + denied);
            joint = short_text_of(", ");
        }
    }
    return g_string_free(text, FALSE);
}

static void say_access(const json_t *promise)
{
    g_autofree char *allowed = names_listed(promise, false);
    g_autofree char *denied = names_listed(promise, true);
    if (*allowed || *denied)
        say_detail("Open to:", "%s", *allowed ? allowed : "everybody");
    if (*denied)
        say_detail("But not:", "%s", denied);
    if (flag_of(promise, "by_name") && !json_object_get(promise, "enforced")) {
        g_autoptr(GString) option = g_string_new("--reservation");
        append_word(option, text_of(promise, "id"));
        say_detail("To use:", "a lease must name it, with %s", option->str);
    }
}

static void say_whole(const struct view *view, const json_t *promise)
{
    if (flag_of(promise, "whole")) {
        say_detail("Whole:", "yes, %s", "nothing stands in its way");
    } else if (held_of(promise) < size_of(promise) && text_of(promise, "full_at")) {
        say_detail("Whole:", "%s", "not yet");
    } else {
        g_autofree char *command = command_for(view, "conflicts", text_of(promise, "pool"));
        say_detail("Whole:", "no, it is in a conflict; see %s", command);
    }
}

/* A note may be long, or a program's, so only its start is shown. */
static void say_history(const json_t *promise)
{
    const char *note = text_of(promise, "note");
    const char *reason = json_object_get(promise, "approval") ? NULL : text_of(promise, "reason");
    if (note) {
        g_autofree char *start =
            g_utf8_substring(note, 0, MIN(g_utf8_strlen(note, -1), LONGEST_NOTE_SHOWN));
        say_detail("Note:", "%s%s", start, note[strlen(start)] ? "..." : "");
    }
    if (reason)
        say_detail("Reason:", "%s", reason);
}

static void say_sharing(const struct view *view, const json_t *promise)
{
    if (json_object_get(promise, "position"))
        say_detail("In line:",
                   "number %s. It holds nothing until room is freed, and is cancelled if its start "
                   "comes first.",
                   number_cell(promise, "position").text);
    if (flag_of(promise, "asap") && has_text(promise, "state", "scheduled"))
        say_detail("Starts:", "%s at the latest, and sooner if room is freed.",
                   spoken(view, promise, "start").text);
    if (json_object_get(promise, "preempted_by"))
        say_detail("Ended:", "%s%s.",
                   text_of(promise, "preempted_by") ? "preempted by " : "its nodes left the pool",
                   text_of(promise, "preempted_by") ? text_of(promise, "preempted_by") : "");
    else if (flag_of(promise, "preemptible") && !is_finished(promise))
        say_detail("Borrowed:", "%s", "it ends, without notice, when its place is needed.");
    if (json_is_false(json_object_get(promise, "lend")))
        say_detail("Lending:", "%s", "its idle nodes are not lent.");
}

void say_details(const struct view *view, const json_t *promise)
{
    say_sharing(view, promise);
    say_history(promise);
    if (is_finished(promise) || json_object_get(promise, "approval")) {
        say_policy_marks(view, promise);
        if (text_of(promise, "placement") && has_text(promise, "state", "ended"))
            say_detail("Nodes:", "%s", text_of(promise, "placement"));
        return;
    }
    if (is_series(promise))
        say_series(view, promise);
    if (is_contract(promise))
        say_contract(view, promise);
    say_nodes(promise);
    say_ids(promise, true);
    if (!json_equal(json_object_get(promise, "core_ids"), json_object_get(promise, "gpu_ids")))
        say_ids(promise, false);
    if (flag_of(promise, "first_available"))
        say_held(view, promise);
    if (json_object_get(promise, "whole"))
        say_whole(view, promise);
    if (text_of(promise, "reservation"))
        say_detail("Within:", "the reservation %s", text_of(promise, "reservation"));
    say_access(promise);
    say_policy_marks(view, promise);
    say_enforcement(view, promise);
}

void say_borrowers(const struct view *view, const json_t *reply)
{
    size_t count = count_of(reply, "borrowers");
    for (size_t i = 0; i < MIN(count, MOST_BORROWERS); i++) {
        const json_t *loan = item_of(reply, "borrowers", i);
        const char *hosts = text_of(loan, "hosts");
        announce(TONE_PLAIN, "Borrowed:", "%s has %s%s%s until that is needed%s.",
                 text_of(loan, "id"), size_text(loan).text, hosts ? " on " : "",
                 hosts_cell(hosts, HOSTS_IN_CELL).text,
                 text_of(loan, "end")
                     ? short_text_of(", or until %s", spoken(view, loan, "end").text).text
                     : "");
    }
    if (count > MOST_BORROWERS)
        say("--json has %s.", counted((int64_t)(count - MOST_BORROWERS), "more loan").text);
}
