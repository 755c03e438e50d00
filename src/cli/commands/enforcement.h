/* --wait: making or changing a promise, and returning once its scheduler enforces it. */
#ifndef EARMARK_CLI_COMMANDS_ENFORCEMENT_H
#define EARMARK_CLI_COMMANDS_ENFORCEMENT_H

#include "cli/invocation.h"

extern const struct field enforcement_fields[];

bool enforcement_can_be_awaited(const struct operation *command);

/* Carries out a request that has `wait`. It is no success if the scheduler refuses, or the time
 * passes, though the promise stands. */
enum exit_status enforcement_await(const struct invocation *invocation, json_t *request,
                                   struct failure *failure);

#endif
