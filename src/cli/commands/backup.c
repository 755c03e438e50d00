/* `backup` and `restore`, which work on the database itself. */
#include "store/backup.h"

#include <signal.h>

#include "base/json.h"
#include "cli/ask.h"
#include "cli/terminal.h"
#include "client/config.h"

struct copy_args {
    const char *file;
    struct number force;
};

#define FIELD(member, type, ...) FIELD_OF(struct copy_args, member, FIELD_##type, __VA_ARGS__)

static const struct field backup_fields[] = {
    FIELD(file, TEXT, "the file to write", .required = true),
    FIELD(force, FLAG, "replace the file if it exists"),
    {0},
};

static const struct field restore_fields[] = {
    FIELD(file, TEXT, "a backup, or the path or URL of another database", .required = true),
    FIELD(force, FLAG, "replace all that the database holds"),
    {0},
};

static void report(const struct invocation *invocation, const char *lead, const char *from,
                   const char *to, const struct inventory *inventory)
{
    g_autofree char *source = text_without_password(from);
    g_autofree char *target = text_without_password(to);
    g_autoptr(json_t) reply = json_object();
    put_flag(reply, "ok", true);
    put_number(reply, "pools", inventory->pools);
    put_number(reply, "promises", inventory->promises);
    put_number(reply, "changes", inventory->log_entries);
    if (invocation_flag(invocation, "json"))
        print_json(reply);
    else
        announce(TONE_GOOD, lead, "%s, %s and %s from %s to %s.",
                 counted(inventory->pools, "pool").text,
                 counted(inventory->promises, "promise").text,
                 counted(inventory->log_entries, "logged change").text, source, target);
}

/* Returns the database, which the caller frees. */
static char *read_args(const struct invocation *invocation, json_t *request, struct copy_args *args,
                       struct failure *failure)
{
    if (!fields_read(invocation->command->fields, request, NULL, args, failure))
        return NULL;
    if (g_str_equal(args->file, "-")) {
        failure_set(failure, FAILURE_INVALID,
                    "file: a backup can't go through a pipe; name a file");
        return NULL;
    }
    if (!invocation_value(invocation, "db") && !invocation_value(invocation, "server") &&
        !config_check_local(failure))
        return NULL;
    return ask_database(invocation, failure);
}

static struct partial_backup partial;

/* The signal has its usual effect again, so it ends the process once this returns. */
static void abandon(int number)
{
    partial_backup_remove(&partial);
    (void)raise(number);
}

/* One that is ignored, as under nohup, stays so. */
static void abandon_on_signals(void)
{
    static const int numbers[] = {SIGHUP,  SIGINT,  SIGQUIT, SIGTERM,
                                  SIGALRM, SIGUSR1, SIGUSR2, SIGXCPU};
    struct sigaction action = {.sa_handler = abandon, .sa_flags = (int)SA_RESETHAND};
    sigfillset(&action.sa_mask);
    for (size_t i = 0; i < G_N_ELEMENTS(numbers); i++) {
        struct sigaction old;
        if (sigaction(numbers[i], NULL, &old) == 0 && old.sa_handler != SIG_IGN)
            sigaction(numbers[i], &action, NULL);
    }
}

static enum exit_status run_backup(const struct invocation *invocation, json_t *request,
                                   struct failure *failure)
{
    struct copy_args args = {0};
    struct inventory inventory = {0};
    g_autofree char *database = read_args(invocation, request, &args, failure);
    abandon_on_signals();
    if (!database ||
        !store_backup(database, args.file, args.force.value, &partial, &inventory, failure))
        return EXIT_BAD_REQUEST;
    report(invocation, "Backed up", database, args.file, &inventory);
    return EXIT_DONE;
}

static enum exit_status run_restore(const struct invocation *invocation, json_t *request,
                                    struct failure *failure)
{
    struct copy_args args = {0};
    struct inventory inventory = {0};
    g_autofree char *database = read_args(invocation, request, &args, failure);
    if (!database || !store_restore(database, args.file, args.force.value, &inventory, failure))
        return EXIT_BAD_REQUEST;
    report(invocation, "Restored", args.file, database, &inventory);
    if (inventory.unchecked_tokens > 0)
        say_to(stderr, TONE_PLAIN, NULL,
               "earmark: %s carried over, and this database can't know of any revoked after the "
               "copy was made; go through 'earmark token list' before you serve it",
               counted(inventory.unchecked_tokens, "token").text);
    return EXIT_DONE;
}

static const struct tool backup_tool = {
    .usage =
        {
            .name = "backup",
            .summary = "Copy the whole site to one file, even while it is in use",
            .example = "backup site.backup",
            .arguments = {"file"},
            .fields = backup_fields,
        },
    .run = run_backup,
};

static const struct tool restore_tool = {
    .usage =
        {
            .name = "restore",
            .summary = "Fill the database from a backup, or move a site in from another database",
            .example = "restore site.backup --db restored.db",
            .arguments = {"file"},
            .fields = restore_fields,
        },
    .run = run_restore,
};

const struct tool *const backup_tools[] = {&backup_tool, &restore_tool, NULL};
