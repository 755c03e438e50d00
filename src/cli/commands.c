#include "cli/commands.h"

#include <string.h>

static const struct tool *const calendar_tools[] = {&wait_tool,  &use_tool,    &export_tool,
                                                    &batch_tool, &replay_tool, NULL};

static const struct tool *tool_at(size_t index)
{
    const struct tool *const *families[] = {calendar_tools, server_tools, backup_tools,
                                            follow_tools};
    for (size_t i = 0; i < G_N_ELEMENTS(families); i++)
        for (const struct tool *const *tool = families[i]; *tool; tool++)
            if (index-- == 0)
                return *tool;
    return NULL;
}

const struct field global_fields[] = {
    {.name = "db", .type = FIELD_TEXT, .help = "the database (default: see 'earmark help')"},
    {.name = "server", .type = FIELD_TEXT, .help = "ask the server at this URL, not a database"},
    {.name = "json", .type = FIELD_FLAG, .help = "print the reply as JSON"},
    {.name = "now", .type = FIELD_TIME, .help = "pretend that it is this time"},
    {.name = "help", .type = FIELD_FLAG, .help = "show help, with an example"},
    {.name = "version", .type = FIELD_FLAG, .help = "show earmark's version"},
    {0},
};

const struct operation *command_at(size_t index)
{
    size_t count = 0;
    while (operation_at(count))
        count++;
    if (index < count)
        return operation_at(index);
    const struct tool *tool = tool_at(index - count);
    return tool ? &tool->usage : NULL;
}

const struct tool *command_tool(const struct operation *command)
{
    const struct tool *tool = NULL;
    for (size_t i = 0; (tool = tool_at(i)) && command != &tool->usage;)
        i++;
    return tool;
}

static struct short_text replaced(const char *text, const char *from, char to)
{
    struct short_text short_text = short_text_of("%s", text);
    g_strdelimit(short_text.text, from, to);
    return short_text;
}

struct short_text command_words(const struct operation *command)
{
    return replaced(command->name, ".", ' ');
}

struct short_text command_family(const struct operation *command)
{
    return short_text_of("%.*s", (int)strcspn(command->name, "."), command->name);
}

struct short_text option_name(const char *field_name)
{
    return replaced(field_name, "_", '-');
}

static const struct operation *command_named(const char *name)
{
    const struct operation *command = NULL;
    for (size_t i = 0; (command = command_at(i)) && !g_str_equal(command->name, name);)
        i++;
    return command;
}

bool command_is_family(const char *word)
{
    for (size_t i = 0; command_at(i); i++)
        if (g_str_equal(command_family(command_at(i)).text, word))
            return !command_named(word);
    return false;
}

/* Words that other tools use, and that no typo would lead from. */
static const char *familiar_word_for(const char *word)
{
    static const char *const pairs[][2] = {
        {"extend", "update"},           {"resize", "update"},       {"cancel", "release"},
        {"delete", "release"},          {"book", "reserve"},        {"ls", "list"},
        {"pools", "pool list"},         {"status", "pool list"},    {"feasible", "check"},
        {"version", "--version"},       {"pool show", "pool list"}, {"pool create", "pool add"},
        {"pool delete", "pool remove"},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(pairs); i++)
        if (g_str_equal(word, pairs[i][0]))
            return pairs[i][1];
    return NULL;
}

static void explain_unknown(char *const *words, struct failure *failure)
{
    struct short_text family = short_text_of("%s ", words[0]);
    struct short_text both = short_text_of("%s%s", family.text, words[1] ? words[1] : "");
    struct guess alone = {.typed = words[0], .best = familiar_word_for(words[0])};
    struct guess paired = {.typed = both.text, .best = familiar_word_for(both.text)};
    struct short_text swapped = short_text_of("%s %s", words[1] ? words[1] : "", words[0]);
    g_autoptr(GPtrArray) names = g_ptr_array_new_with_free_func(g_free);
    g_autoptr(GString) relatives = g_string_new(NULL);
    for (size_t i = 0; command_at(i); i++) {
        char *name = g_strdup(command_words(command_at(i)).text);
        g_ptr_array_add(names, name);
        guess_offer(strchr(name, ' ') && words[1] ? &paired : &alone, name);
        if (g_str_equal(name, swapped.text))
            paired = (struct guess){.typed = both.text, .best = name};
        if (g_str_has_prefix(name, family.text))
            g_string_append_printf(relatives, "%s'%s'", relatives->len ? ", " : "", name);
    }
    const char *typed = paired.best || (relatives->len && words[1]) ? both.text : words[0];
    struct short_text hint = guess_hint(paired.best ? &paired : &alone);
    if (relatives->len && !paired.best)
        hint = short_text_of("; there are %s", relatives->str);
    failure_set(failure, FAILURE_INVALID, "there is no command %s%s", quote(typed).text,
                *hint.text ? hint.text : "; 'earmark help' lists them");
}

const struct operation *command_find(char *const *words, size_t *used, struct failure *failure)
{
    const struct operation *command =
        words[1] ? command_named(short_text_of("%s.%s", words[0], words[1]).text) : NULL;
    *used = command ? 2 : 1;
    command = command ? command : command_named(words[0]);
    if (!command)
        explain_unknown(words, failure);
    return command;
}

enum exit_status exit_status_of(const json_t *reply)
{
    const char *error = json_string_value(json_object_get(reply, "error"));
    bool says_no = json_is_false(json_object_get(reply, "feasible")) ||
                   json_array_size(json_object_get(reply, "disagreements")) > 0 ||
                   json_array_size(json_object_get(reply, "refusals")) > 0;
    if (!error)
        return says_no ? EXIT_NO : EXIT_DONE;
    if (g_str_equal(error, failure_code_name(FAILURE_REFUSED)))
        return EXIT_NO;
    return g_str_equal(error, failure_code_name(FAILURE_UNAVAILABLE)) ? EXIT_TROUBLE
                                                                      : EXIT_BAD_REQUEST;
}
