/* The commands: one for each operation, and a few that exist only on the command line. */
#ifndef EARMARK_CLI_COMMANDS_H
#define EARMARK_CLI_COMMANDS_H

#include "api/operations.h"
#include "base/text.h"

struct invocation;

enum exit_status {
    EXIT_DONE = 0,
    EXIT_NO = 1,
    EXIT_BAD_REQUEST = 2,
    EXIT_TROUBLE = 3,
};

/* A command that is not an operation. `usage` has no handler. */
struct tool {
    struct operation usage;
    /* Returns the exit status, and sets the failure if there is one to report. */
    enum exit_status (*run)(const struct invocation *invocation, json_t *request,
                            struct failure *failure);
};

extern const struct tool batch_tool, export_tool, replay_tool, wait_tool, use_tool;

/* Each is NULL-terminated. */
extern const struct tool *const server_tools[], *const backup_tools[], *const follow_tools[];

/* The options of every command, which no request carries but `now`. */
extern const struct field global_fields[];

/* Every command, in the order that help lists them. NULL after the last. */
const struct operation *command_at(size_t index);

/* NULL if the command is an operation. */
const struct tool *command_tool(const struct operation *command);

/* "pool add" for pool.add. */
struct short_text command_words(const struct operation *command);

/* "pool" for pool.add, and "fit" for fit. */
struct short_text command_family(const struct operation *command);

/* Whether the word only begins commands, as "pool" does. */
bool command_is_family(const char *word);

/* "dry-run" for dry_run. */
struct short_text option_name(const char *field_name);

/* The command that these NULL-terminated words begin with. `*used` is how many name it. */
const struct operation *command_find(char *const *words, size_t *used, struct failure *failure);

enum exit_status exit_status_of(const json_t *reply);

#endif
