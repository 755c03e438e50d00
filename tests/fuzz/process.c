/* Stands in for follow/process.c: the input is the other program's output, and nothing is run. */
#include "follow/process.h"

#include <string.h>

#include "fuzz.h"

static const char *transcript;

void replay_commands(const char *text)
{
    transcript = text;
}

/* squeue and sacct are asked to part their fields with a mark, for which the input has '|'. */
static char *mark_in(const char *const *argv)
{
    for (; *argv; argv++) {
        const char *first = strchr(*argv, '|');
        const char *last = first ? strchr(first + 1, '|') : NULL;
        if (last)
            return g_strndup(first, (size_t)(last - first) + 1);
    }
    return g_strdup("|");
}

static bool is_heading_of(const char *heading, const char *const *argv)
{
    g_autofree char *line = g_strndup(heading, strcspn(heading, "\n"));
    g_auto(GStrv) words = g_strsplit(line, " ", 0);
    for (char **word = words; *word; word++)
        if (!g_strv_contains(argv, *word))
            return false;
    return strchr(heading, '\n') != NULL;
}

bool process_run(const char *const *argv, char **environment, struct finished *finished,
                 struct failure *failure)
{
    (void)environment;
    const char *heading = strstr(transcript, "$ ");
    while (heading && !is_heading_of(heading + strlen("$ "), argv))
        heading = strstr(heading + 1, "$ ");
    if (!heading)
        return failed(failure, FAILURE_UNAVAILABLE, "%s is away", argv[0]);
    const char *before = strchr(heading, '\n');
    const char *next = strstr(before, "\n$ ");
    g_autofree char *mark = mark_in(argv);
    GString *output = g_string_new_len(before + 1, next ? next - before : -1);
    g_string_replace(output, "|", mark, 0);
    *finished = (struct finished){true, g_string_free(output, FALSE), g_strdup("")};
    return true;
}

struct dialogue *dialogue_open(const char *program, struct failure *failure)
{
    (void)program;
    (void)failure;
    return g_malloc(1);
}

void dialogue_close(struct dialogue *dialogue)
{
    g_free(dialogue);
}

char *dialogue_ask(struct dialogue *dialogue, const char *line, struct failure *failure)
{
    (void)dialogue;
    (void)line;
    (void)failure;
    return g_strdup(transcript);
}
