#include "cli/help.h"

#include <string.h>

#include "cli/commands/enforcement.h"
#include "cli/shorthands.h"
#include "cli/terminal.h"

static bool is_argument(const struct operation *command, const struct field *field)
{
    return g_strv_contains(command->arguments, field->name);
}

static struct short_text placeholder(const struct field *field, bool as_argument)
{
    if (field->choices) {
        g_autofree char *choices = g_strjoinv("|", (char **)field->choices);
        return short_text_of("%s", choices);
    }
    if (as_argument && (field->type == FIELD_RECORDS || g_str_equal(field->name, "text")))
        return short_text_of("FILE");
    bool by_name = as_argument || field->type == FIELD_TEXT;
    g_autofree char *upper =
        g_ascii_strup(by_name ? field->name : field_type_name(field->type), -1);
    return short_text_of("%s", field->type == FIELD_FLAG ? "" : upper);
}

static void print_entry(const char *term, const char *meaning, const char *note)
{
    enum {
        TERM_WIDTH = 24
    };
    bool fits = strlen(term) < TERM_WIDTH;
    if (!fits)
        say("  %s", term);
    say("  %-*s%s%s", TERM_WIDTH, fits ? term : "", meaning, note);
}

static void print_shorthands(void)
{
    for (const struct field *field = shorthand_fields; field->name; field++)
        print_entry(
            short_text_of("--%s%s", field->name, field->type == FIELD_FLAG ? "" : " [DAYS]").text,
            field->help, "");
}

static void print_option(const struct field *field)
{
    struct short_text term =
        short_text_of("--%s %s", option_name(field->name).text, placeholder(field, false).text);
    print_entry(term.text, field->help, field->required ? " (required)" : "");
    if (g_str_equal(field->name, "repeat"))
        print_shorthands();
}

static void print_global_options(void)
{
    for (const struct field *field = global_fields; field->name; field++)
        print_option(field);
}

static bool has_type(const struct field *fields, enum field_type type)
{
    while (fields->name && fields->type != type)
        fields++;
    return fields->name != NULL;
}

static void print_items(const struct field *field)
{
    for (const struct field *item = field->items; item && item->name; item++)
        print_entry(item->name, item->help, item->required ? " (required)" : "");
}

static void print_spellings(const struct field *fields)
{
    if (has_type(fields, FIELD_TIME)) {
        blank_line();
        say("A TIME is like 2027-04-01, '2027-04-01 09:00', 'tomorrow 15:00', Monday or +2h.");
    }
    if (has_type(fields, FIELD_DURATION))
        say("A DURATION is like 90m, 2h30m, 7d or 1-12:00:00.");
    for (const struct field *field = fields; field->name; field++) {
        if (field->type == FIELD_RECORD) {
            blank_line();
            say("Give the %s as field=value,field=value. Its fields:", field->name);
            print_items(field);
        }
        if (field->type != FIELD_RECORDS)
            continue;
        blank_line();
        say("Give the %s as JSON, or a file of it ('-' for standard input)%s", field->name,
            field->items ? ", or repeat the" : ".");
        if (field->items)
            say("option with field=value,field=value for each. Their fields:");
        print_items(field);
    }
}

static bool is_for_writes(const struct field *field)
{
    return text_index(field->name, WORDS("dry_run", "force", "key")) >= 0;
}

void help_command(const struct operation *command)
{
    g_autoptr(GString) usage = g_string_new(command_words(command).text);
    for (const char *const *name = command->arguments; *name; name++) {
        const struct field *field = field_find(command->fields, *name);
        bool or_id = field->type != FIELD_ID && field_find(command->fields, "id");
        g_string_append_printf(usage, field->required ? " %s%s" : " [%s%s]",
                               placeholder(field, true).text, or_id ? "|ID" : "");
    }
    say("%s.%s", command->summary, command->for_admins ? " For admins." : "");
    blank_line();
    announce(TONE_STRONG, "Usage:", "earmark %s [OPTIONS]", usage->str);
    announce(TONE_STRONG, "Example:", "earmark %s", command->example);
    if (command->fields->name)
        blank_line();
    for (const struct field *field = command->fields; field->name; field++)
        if (is_argument(command, field))
            print_entry(placeholder(field, true).text, field->help, "");
        else
            print_option(field);
    if (enforcement_can_be_awaited(command))
        print_entry("--wait [DURATION]", enforcement_fields->help, "");
    print_spellings(command->fields);
    blank_line();
    announce(TONE_STRONG, "Also:", "%s", "");
    for (const struct field *field = envelope_fields + 1; field->name; field++)
        if (command->run && !field_find(global_fields, field->name) &&
            (command->access == ACCESS_WRITE || !is_for_writes(field)))
            print_option(field);
    print_global_options();
}

/* A command is under the topic that has its first word, or else under the last. */
static const struct help_topic {
    const char *title;
    const char *const *words;
} topics[] = {
    {"Booking",
     WORDS("lease", "reserve", "contract", "outage", "update", "release", "wait", "atomic")},
    {"Looking",
     WORDS("fit", "forecast", "nodes", "gantt", "check", "conflicts", "list", "show", "log")},
    {"Pools, projects and policy", WORDS("pool", "project", "policy", "approve", "reject", "usage",
                                         "report", "shares", "config")},
    {"Being told", WORDS("notices", "notify", "calendar", "checkin")},
    {"Files", WORDS("import", "export", "batch", "replay")},
    {"Schedulers", WORDS("sync", "follow", "follower", "use", "extend-job")},
    {"The server and the database", NULL},
};

static const struct help_topic *topic_of(const struct operation *command)
{
    const struct help_topic *topic = topics;
    while (topic->words && !g_strv_contains(topic->words, command_family(command).text))
        topic++;
    return topic;
}

static void print_summary(const struct operation *command)
{
    say("  %-18s%s", command_words(command).text, command->summary);
}

static void print_topic(const struct help_topic *topic)
{
    announce(TONE_CALM, short_text_of(" %s", topic->title).text, "%s", "");
    for (size_t i = 0; command_at(i); i++)
        if (topic_of(command_at(i)) == topic)
            print_summary(command_at(i));
}

void help_family(const char *word)
{
    announce(TONE_STRONG, "Commands:", "%s", "");
    for (size_t i = 0; command_at(i); i++)
        if (g_str_equal(command_family(command_at(i)).text, word))
            print_summary(command_at(i));
    blank_line();
    say("'earmark %s COMMAND --help' gives a command's options and an example.", word);
}

void help_overview(void)
{
    say("earmark decides which promises about a cluster's nodes can be kept, and remembers them.");
    blank_line();
    announce(TONE_STRONG, "Usage:", "earmark COMMAND [ARGUMENT] [OPTIONS]");
    announce(TONE_STRONG, "Example:", "earmark pool add d710 --nodes 160");
    say("         earmark reserve d710 --project nsdi --nodes 100 --start Monday --duration 7d");
    say("         earmark forecast d710");
    blank_line();
    announce(TONE_STRONG, "Commands:", "%s", "");
    for (size_t i = 0; i < G_N_ELEMENTS(topics); i++)
        print_topic(&topics[i]);
    blank_line();
    announce(TONE_STRONG, "Options for every command:", "%s", "");
    print_global_options();
    blank_line();
    say("'earmark COMMAND --help' gives a command's options and an example. Without --db, the");
    say("database is $EARMARK_DB, or 'db' in ~/.config/earmark.conf or /etc/earmark.conf, or else");
    say("~/.local/share/earmark/earmark.db. $EARMARK_SERVER or 'server' names a server instead,");
    say("and $EARMARK_TOKEN says who you are to it. Exit status: 0 done or yes, 1 refused or no,");
    say("2 a bad request, 3 trouble with the database or server.");
}
