/* Who holds each node: a few lines for each set of like nodes. */
#include <inttypes.h>
#include <string.h>

#include "cli/views/contract.h"
#include "cli/views/details.h"
#include "cli/views/view.h"

/* Takes a line's worth from the front of a hostlist, ending it after a comma. */
static struct short_text take_hosts(const char **hosts)
{
    size_t length = strnlen(*hosts, HOSTS_IN_CELL + 1);
    if (length > HOSTS_IN_CELL) {
        const char *comma = g_strrstr_len(*hosts, HOSTS_IN_CELL, ",");
        length = comma ? (size_t)(comma - *hosts) : strcspn(*hosts, ",");
        length += (*hosts)[length] == ',';
    }
    struct short_text line = short_text_of("%.*s", (int)length, *hosts);
    *hosts += length;
    return line;
}

static struct short_text until_cell(const struct view *view, const json_t *holder)
{
    return short_text_of("%s%s", time_cell(view, holder, "end").text,
                         flag_of(holder, "overdue") ? " (overdue)" : "");
}

static struct short_text gpus_cell(const json_t *object, const char *key)
{
    return json_object_get(object, key) ? number_cell(object, key) : (struct short_text){0};
}

/* A line for each holder, one for what they leave free, and as many as the hostlist needs. */
static void add_group(struct table *table, const struct view *view, const json_t *group,
                      bool with_cores)
{
    const char *hosts = text_of(group, "hosts");
    struct short_text count = number_cell(group, "nodes");
    for (size_t i = 0; i < count_of(group, "holders"); i++, *count.text = '\0') {
        const json_t *holder = item_of(group, "holders", i);
        g_autofree char *id =
            g_strconcat(text_of(holder, "id"), flag_of(holder, "tentative") ? "*" : "", NULL);
        table_add(table, WORDS(take_hosts(&hosts).text, count.text, text_of(holder, "state"),
                               with_cores ? number_cell(holder, "cores").text : "",
                               text_of(holder, "core_ids"), gpus_cell(holder, "gpus").text,
                               text_of(holder, "gpu_ids"), id, until_cell(view, holder).text));
    }
    if (number_of(group, "free_cores") > 0 || number_of(group, "free_gpus") > 0)
        table_add(table, WORDS(take_hosts(&hosts).text, count.text, "free",
                               with_cores ? number_cell(group, "free_cores").text : "",
                               text_of(group, "free_core_ids"), gpus_cell(group, "free_gpus").text,
                               text_of(group, "free_gpu_ids"), "", ""));
    while (*hosts)
        table_add(table, WORDS(take_hosts(&hosts).text, "", "", "", "", "", "", "", ""));
}

static bool any_holder_has(const json_t *reply, const char *key)
{
    for (size_t i = 0; i < count_of(reply, "groups"); i++)
        for (size_t j = 0; j < count_of(item_of(reply, "groups", i), "holders"); j++)
            if (json_object_get(item_of(item_of(reply, "groups", i), "holders", j), key))
                return true;
    return false;
}

static void say_unplaced(const json_t *promise)
{
    if (has_text(promise, "kind", "outage"))
        announce(TONE_WARNING, "Also down:", "%s that the outage %s doesn't name.",
                 size_text(promise).text, text_of(promise, "id"));
    else
        announce(TONE_BAD, "Without a place:", "%s of %s.", promise_size(promise).text,
                 text_of(promise, "id"));
}

void view_nodes(const struct view *view, const json_t *reply)
{
    say("%s, %s on %s: %" PRId64 " leased, %" PRId64 " reserved, %" PRId64 " down, %" PRId64
        " free.",
        text_of(reply, "pool"), counted(number_of(reply, "nodes"), "node").text,
        spoken(view, reply, "at").text, number_of(reply, "leased"), number_of(reply, "reserved"),
        number_of(reply, "down"), number_of(reply, "free"));
    bool with_cores = any_holder_has(reply, "slots");
    struct table *table = table_create(WORDS("NODES", ">COUNT", "STATE", ">CORES", "CORE IDS",
                                             ">GPUS", "GPU IDS", "HELD BY", "UNTIL"));
    for (size_t i = 0; i < count_of(reply, "groups"); i++)
        add_group(table, view, item_of(reply, "groups", i), with_cores);
    table_finish(table);
    for (size_t i = 0; i < count_of(reply, "unplaced"); i++)
        say_unplaced(item_of(reply, "unplaced", i));
    say_borrowers(view, reply);
    if (with_cores)
        say("Cores%s are those of each node. A lease in a reservation has some of the "
            "reservation's.",
            number_of(reply, "gpus") ? " and GPUs" : "");
    if (any_holder_has(reply, "tentative"))
        say_tentative();
}
