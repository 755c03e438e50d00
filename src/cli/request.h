/* From a command line's arguments and options to a request. */
#ifndef EARMARK_CLI_REQUEST_H
#define EARMARK_CLI_REQUEST_H

#include "cli/invocation.h"

/* The fields that are given, with the files that they name read in. NULL on failure. */
json_t *request_build(const struct invocation *invocation, struct failure *failure);

/* Tells a person, in the command line's terms, of the first thing that is required and missing. */
bool request_check_complete(const json_t *request, const struct operation *command,
                            struct failure *failure);

/* Opens a file that the user named, or standard input for "-". Returns -1 on failure. */
int open_input(const char *path, struct failure *failure);

/* All of such a file, which must fit in a request. A byte that is not UTF-8 becomes U+FFFD, which
 * text_check_decoded() refuses where it matters. The caller frees it. */
char *read_text(const char *path, struct failure *failure);

#endif
