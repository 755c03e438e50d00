/* Help, made from the table of commands. */
#ifndef EARMARK_CLI_HELP_H
#define EARMARK_CLI_HELP_H

#include "cli/commands.h"

void help_overview(void);
void help_command(const struct operation *command);

#endif
