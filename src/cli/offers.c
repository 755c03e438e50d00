/* A refusal, with each offer as the user's own command with one thing changed. */
#include <string.h>

#include "base/duration.h"
#include "base/instant.h"
#include "cli/view.h"

/* What an offer does to the command. Both lists end with NULL. */
struct amendment {
    const char *const *dropped;
    const char *const *added; /* an option's name, and then its value */
};

static void append_word(GString *line, const char *word)
{
    const char *plain = G_CSET_A_2_Z G_CSET_a_2_z G_CSET_DIGITS "_-+=/.,:@%";
    g_autofree char *quoted = g_shell_quote(word);
    g_string_append_printf(line, " %s", *word && !word[strspn(word, plain)] ? word : quoted);
}

static void append_option(GString *line, const char *name, const char *value)
{
    g_string_append_printf(line, " --%s", option_name(name).text);
    if (value)
        append_word(line, value);
}

/* A key stands for the refused request, so it can't go with another. */
static void print_command(const struct invocation *invocation, struct amendment amendment)
{
    g_autoptr(GString) line = g_string_new(" ");
    g_autoptr(GString) dashed = g_string_new(NULL);
    append_word(line, invocation->program);
    for (char **word = (char **)invocation->words->pdata; *word; word++)
        append_word(**word == '-' || dashed->len ? dashed : line, *word);
    for (guint i = 0; i < invocation->options->len; i++) {
        const struct option_given *option =
            &g_array_index(invocation->options, struct option_given, i);
        if (!g_str_equal(option->name, "key") && !g_strv_contains(amendment.dropped, option->name))
            append_option(line, option->name, option->value);
    }
    for (const char *const *added = amendment.added; *added; added += 2)
        append_option(line, added[0], added[1]);
    say("%s%s%s", line->str, dashed->len ? " --" : "", dashed->str);
}

static void print_offer(const struct view *view, const char *meaning, struct amendment amendment)
{
    bool by_command = !g_str_equal(text_of(view->request, "op"), "atomic");
    say("%s%s", meaning, by_command ? ":" : ".");
    if (by_command)
        print_command(view->invocation, amendment);
}

static void offer_start(const struct view *view, const json_t *offers, const json_t *asked,
                        bool after_others)
{
    struct phrase meaning = phrase_of("%s on %s", after_others ? "Or start" : "Start",
                                      spoken(view, offers, "start").text);
    struct phrase start = time_cell(view, offers, "start");
    int64_t length = length_between(time_of(asked, "start"), time_of(asked, "end"));
    if (length == NEVER || invocation_value(view->invocation, "duration"))
        print_offer(view, meaning.text,
                    (struct amendment){CELLS("start"), CELLS("start", start.text)});
    else
        print_offer(view, meaning.text,
                    (struct amendment){CELLS("start", "end"), CELLS("start", start.text, "duration",
                                                                    duration_text(length).text)});
}

void view_refusal(const struct view *view, const json_t *reply)
{
    const json_t *offers = json_object_get(reply, "offers");
    bool has_size = json_is_integer(json_object_get(offers, "size"));
    announce(TONE_BAD, "Refused:", "%s.", text_of(reply, "message"));
    if (g_str_equal(text_of(reply, "reason"), "headroom"))
        say("An admin could grant it.");
    if (has_size || text_of(offers, "end") || text_of(offers, "start"))
        blank_line();
    if (has_size)
        print_offer(
            view, phrase_of("Make it %s", counted(number_of(offers, "size"), "node").text).text,
            (struct amendment){CELLS("nodes"), CELLS("nodes", number_cell(offers, "size").text)});
    if (text_of(offers, "end"))
        print_offer(
            view,
            phrase_of("%s on %s", has_size ? "Or end" : "End", spoken(view, offers, "end").text)
                .text,
            (struct amendment){CELLS("end", "duration"),
                               CELLS("end", time_cell(view, offers, "end").text)});
    if (text_of(offers, "start"))
        offer_start(view, offers, json_object_get(reply, "asked"),
                    has_size || text_of(offers, "end"));
}
