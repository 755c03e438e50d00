#include "cli/invocation.h"

#include <string.h>

#include "base/duration.h"
#include "cli/commands/enforcement.h"
#include "cli/shorthands.h"

enum {
    MOST_LISTS = 5
};

static bool is_list(const struct field *field)
{
    return field->type == FIELD_LABELS || field->type == FIELD_RECORDS;
}

static void add_option(struct invocation *invocation, const char *name, const char *value)
{
    struct option_given option = {g_strdelimit(g_strdup(name), "-", '_'), g_strdup(value)};
    g_array_append_val(invocation->options, option);
}

static gboolean on_word(const char *name, const char *word, void *invocation, GError **error)
{
    (void)name;
    (void)error;
    g_ptr_array_add(((struct invocation *)invocation)->words, g_strdup(word));
    return TRUE;
}

static gboolean on_value(const char *name, const char *value, void *invocation, GError **error)
{
    (void)error;
    add_option(invocation, name + 2, value);
    return TRUE;
}

/* A flag takes the word after it only if that is yes, off or the like. */
static gboolean on_flag(const char *name, const char *value, void *invocation, GError **error)
{
    bool is_setting = value && flag_parse(value) >= 0;
    add_option(invocation, g_str_equal(name, "-h") ? "help" : name + 2, is_setting ? value : NULL);
    return !value || is_setting || on_word(name, value, invocation, error);
}

/* Before the command has its argument, the word after --weekly may be that. */
static gboolean on_days(const char *name, const char *value, void *invocation, GError **error)
{
    bool is_days = value && (((struct invocation *)invocation)->words->len > 1 || days_read(value));
    add_option(invocation, name + 2, is_days ? value : NULL);
    return !value || is_days || on_word(name, value, invocation, error);
}

/* The same goes for the word after --wait, unless it is meant as a duration. */
static gboolean on_wait(const char *name, const char *value, void *invocation, GError **error)
{
    struct failure ignored;
    int64_t seconds = 0;
    bool is_length = value && (((struct invocation *)invocation)->words->len > 1 ||
                               !value[strspn(value, G_CSET_DIGITS)] ||
                               duration_parse(value, &seconds, &ignored));
    add_option(invocation, name + 2, is_length ? value : NULL);
    return !value || is_length || on_word(name, value, invocation, error);
}

static gboolean on_negation(const char *name, const char *value, void *invocation, GError **error)
{
    (void)value;
    (void)error;
    add_option(invocation, name + strlen("--no-"), "off");
    return TRUE;
}

struct vocabulary {
    GOptionGroup *group;
    GHashTable *names; /* a set, which owns the text of the group's entries */
};

static void declare(struct vocabulary *vocabulary, const char *name, int flags,
                    GOptionArgFunc callback)
{
    if (g_hash_table_contains(vocabulary->names, name))
        return;
    char *kept = g_strdup(name);
    g_hash_table_add(vocabulary->names, kept);
    GOptionEntry entries[2] = {{kept, g_str_equal(name, "help") ? 'h' : 0, flags,
                                G_OPTION_ARG_CALLBACK, (void *)callback, NULL, NULL}};
    g_option_group_add_entries(vocabulary->group, entries);
}

/* As file names, values arrive as the bytes that were typed, whatever the locale. */
static void declare_fields(struct vocabulary *vocabulary, const struct field *fields)
{
    for (const struct field *field = fields; field->name; field++) {
        struct short_text name = option_name(field->name);
        if (field->type == FIELD_FLAG) {
            declare(vocabulary, name.text, G_OPTION_FLAG_FILENAME | G_OPTION_FLAG_OPTIONAL_ARG,
                    on_flag);
            declare(vocabulary, short_text_of("no-%s", name.text).text, G_OPTION_FLAG_NO_ARG,
                    on_negation);
            continue;
        }
        declare(vocabulary, name.text, G_OPTION_FLAG_FILENAME, on_value);
        name.text[strlen(name.text) - 1] = '\0';
        if (is_list(field))
            declare(vocabulary, name.text, G_OPTION_FLAG_FILENAME, on_value);
    }
}

/* The command is not known yet, so this takes the options of them all. The unknown ones are added
 * as flags, for check_options() to report. */
static bool split(struct invocation *invocation, char **argv, struct failure *failure)
{
    g_autoptr(GHashTable) names = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    g_autoptr(GOptionContext) context = g_option_context_new(NULL);
    struct vocabulary vocabulary = {g_option_group_new("", "", "", invocation, NULL), names};
    declare(&vocabulary, G_OPTION_REMAINING, G_OPTION_FLAG_FILENAME, on_word);
    declare_fields(&vocabulary, global_fields);
    declare_fields(&vocabulary, envelope_fields);
    declare(&vocabulary, "weekly", G_OPTION_FLAG_FILENAME | G_OPTION_FLAG_OPTIONAL_ARG, on_days);
    declare(&vocabulary, "wait", G_OPTION_FLAG_FILENAME | G_OPTION_FLAG_OPTIONAL_ARG, on_wait);
    declare_fields(&vocabulary, shorthand_fields);
    for (size_t i = 0; command_at(i); i++)
        declare_fields(&vocabulary, command_at(i)->fields);
    g_option_context_set_main_group(context, vocabulary.group);
    g_option_context_set_help_enabled(context, FALSE);
    g_option_context_set_ignore_unknown_options(context, TRUE);

    g_auto(GStrv) rest = g_strdupv(argv);
    g_autoptr(GError) error = NULL;
    if (!g_option_context_parse_strv(context, &rest, &error))
        return invalid(failure, "%s", error->message);
    for (char **word = rest + 1; *word && !g_str_equal(*word, "--"); word++) {
        (*word)[strcspn(*word, "=")] = '\0';
        if (!g_str_has_prefix(*word, "--"))
            return invalid(failure, "there is no option %s; options start with two dashes",
                           quote(*word).text);
        if (strchr(*word, '_'))
            return invalid(failure, "there is no option %s; options have - for _",
                           quote(*word).text);
        add_option(invocation, *word + 2, NULL);
    }
    return true;
}

static const struct field *field_of(const struct field *fields, const char *name)
{
    const struct field *field = field_find(fields, name);
    const struct field *plural = field_find(fields, short_text_of("%ss", name).text);
    return !field && plural && is_list(plural) ? plural : field;
}

/* Fills in the lists of fields that the command has options for, and returns how many there are. */
static size_t field_lists(const struct invocation *invocation,
                          const struct field *lists[MOST_LISTS])
{
    size_t count = 0;
    lists[count++] = global_fields;
    if (invocation->command)
        lists[count++] = invocation->command->fields;
    if (invocation->command && field_find(invocation->command->fields, "repeat"))
        lists[count++] = shorthand_fields;
    if (invocation->command && enforcement_can_be_awaited(invocation->command))
        lists[count++] = enforcement_fields;
    if (invocation->command && !command_tool(invocation->command))
        lists[count++] = envelope_fields + 1; /* the words give its first, `op` */
    return count;
}

const struct field *invocation_field(const struct invocation *invocation, const char *name)
{
    const struct field *lists[MOST_LISTS];
    const struct field *field = NULL;
    for (size_t i = field_lists(invocation, lists); !field && i-- > 0;)
        field = field_of(lists[i], name);
    return field;
}

/* The command's own option for what other tools, or other commands, call by this name. */
static const char *familiar_option_for(const struct invocation *invocation, const char *name)
{
    static const char *const pairs[][2] = {
        {"count", "nodes"},       {"size", "nodes"},      {"cpus", "cores"},
        {"hosts", "on"},          {"nodelist", "on"},     {"from", "start"},
        {"begin", "start"},       {"to", "end"},          {"until", "end"},
        {"time", "duration"},     {"for", "duration"},    {"length", "duration"},
        {"walltime", "duration"}, {"account", "project"}, {"start", "arrival"},
        {"end", "deadline"},      {"due", "deadline"},    {"port", "listen"},
        {"timezone", "tz"},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(pairs); i++)
        if (g_str_equal(name, pairs[i][0]) && invocation_field(invocation, pairs[i][1]))
            return pairs[i][1];
    return NULL;
}

/* Another command's option is no typo, however like one of this command's it is. */
static const char *likely_option_for(const struct invocation *invocation, const char *name)
{
    const char *familiar = familiar_option_for(invocation, name);
    if (familiar)
        return familiar;
    for (size_t i = 0; command_at(i); i++)
        if (field_find(command_at(i)->fields, name))
            return NULL;
    const struct field *lists[MOST_LISTS];
    struct guess guess = {.typed = name};
    for (size_t i = field_lists(invocation, lists); i-- > 0;)
        for (const struct field *field = lists[i]; field->name; field++)
            guess_offer(&guess, field->name);
    return guess.best;
}

static bool reject_option(const struct invocation *invocation, const char *name,
                          struct failure *failure)
{
    const char *likely = likely_option_for(invocation, name);
    struct short_text words =
        invocation->command ? command_words(invocation->command) : short_text_of(" ");
    struct short_text hint =
        likely ? short_text_of("did you mean '--%s'?", option_name(likely).text)
               : short_text_of("'earmark %s' lists them",
                               g_strstrip(short_text_of("help %s", words.text).text));
    return invalid(failure, "%s has no option %s; %s", invocation->command ? words.text : "earmark",
                   quote(short_text_of("--%s", option_name(name).text).text).text, hint.text);
}

static const struct option_given *find_option(const struct invocation *invocation, const char *name)
{
    for (guint i = 0; i < invocation->options->len; i++)
        if (g_str_equal(g_array_index(invocation->options, struct option_given, i).name, name))
            return &g_array_index(invocation->options, struct option_given, i);
    return NULL;
}

/* In `--name --dry-run` the name was forgotten, and to go on would book for real. */
static bool took_an_option(const struct invocation *invocation, const char *value, char **argv)
{
    if (!value || !g_str_has_prefix(value, "--") ||
        !g_strv_contains((const char *const *)argv, value))
        return false;
    g_autofree char *name = g_strdelimit(g_strndup(value + 2, strcspn(value + 2, "=")), "-", '_');
    return invocation_field(invocation, name) != NULL;
}

static bool check_options(const struct invocation *invocation, char **argv, struct failure *failure)
{
    for (guint i = 0; i < invocation->options->len; i++) {
        const struct option_given *option =
            &g_array_index(invocation->options, struct option_given, i);
        const struct field *field = invocation_field(invocation, option->name);
        if (!field)
            return reject_option(invocation, option->name, failure);
        if (took_an_option(invocation, option->value, argv))
            return invalid(failure, "--%s needs a value", option_name(option->name).text);
        const struct option_given *first = find_option(invocation, option->name);
        if (!is_list(field) && g_strcmp0(first->value, option->value) != 0)
            return invalid(failure, "--%s is given twice", option_name(option->name).text);
    }
    return true;
}

static void clear_option(void *option)
{
    g_free(((struct option_given *)option)->name);
    g_free(((struct option_given *)option)->value);
}

bool invocation_parse(struct invocation *invocation, char **argv, struct failure *failure)
{
    *invocation = (struct invocation){
        .program = argv[0],
        .words = g_ptr_array_new_with_free_func(g_free),
        .options = g_array_new(FALSE, FALSE, sizeof(struct option_given)),
    };
    g_array_set_clear_func(invocation->options, clear_option);
    bool ok = split(invocation, argv, failure);
    g_ptr_array_add(invocation->words, NULL);
    char **words = (char **)invocation->words->pdata;
    if (!ok)
        return false;
    if (words[0] && g_str_equal(words[0], "help")) {
        add_option(invocation, "help", NULL);
        words++;
    }
    invocation->arguments = words;
    if (words[0] && !words[1] && command_is_family(words[0]) && invocation_flag(invocation, "help"))
        return true;
    size_t used = 0;
    invocation->command = words[0] ? command_find(words, &used, failure) : NULL;
    invocation->arguments = words + used;
    if (words[0] && !invocation->command)
        return false;
    return invocation_flag(invocation, "help") || check_options(invocation, argv, failure);
}

void invocation_clear(struct invocation *invocation)
{
    g_ptr_array_unref(invocation->words);
    g_array_unref(invocation->options);
}

const char *invocation_value(const struct invocation *invocation, const char *name)
{
    const struct option_given *option = find_option(invocation, name);
    return option ? option->value : NULL;
}

bool invocation_flag(const struct invocation *invocation, const char *name)
{
    const struct option_given *option = find_option(invocation, name);
    return option && (!option->value || flag_parse(option->value) == 1);
}
