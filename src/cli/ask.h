/* Sending the command line's requests to the database or server that it names. */
#ifndef EARMARK_CLI_ASK_H
#define EARMARK_CLI_ASK_H

#include "cli/invocation.h"
#include "client/client.h"

/* Close the handle with earmark_close(). */
struct earmark *ask_open(const struct invocation *invocation);

/* For a command that can't go through a server: the database's path or URL, which the caller frees.
 */
char *ask_database(const struct invocation *invocation, struct failure *failure);

/* Answers, and announces a database that this has created. */
void ask_all(struct earmark *earmark, struct exchange *exchanges, size_t count);

/* The same, for one request. The caller owns the reply. */
json_t *ask_one(struct earmark *earmark, json_t *request);

/* Opens, asks and closes. The caller owns the reply. */
json_t *ask_once(const struct invocation *invocation, json_t *request);

/* Asks something more while a reply is being shown, by the clock and in the zone that the command
 * gave. Takes over the request. The caller owns the reply, which is NULL unless it is ok. */
json_t *ask_aside(const struct invocation *invocation, json_t *request);

/* The same, through a handle that is open, so that the pools are loaded only once. */
json_t *ask_aside_on(struct earmark *earmark, const struct invocation *invocation, json_t *request);

/* Prints the reply as a line of JSON. */
void print_json(const json_t *reply);

#endif
