/* What the command line needs of a handle, beyond the public header. */
#ifndef EARMARK_CLIENT_CLIENT_H
#define EARMARK_CLIENT_CLIENT_H

#include "api/service.h"
#include "earmark.h"

/* Reads JSON of any type. A number too large for 64 bits is left for its field to report. */
json_t *client_parse(const char *text, size_t length, struct failure *failure);

/* An exchange with the request, or with the reply that says why it can't be read. */
struct exchange client_exchange(const char *text, size_t length);

/* One line, without its line feed. Free it with earmark_free(). */
char *client_dump(const json_t *reply);

/* As service_pretend() and service_answer(). */
bool client_pretend(struct earmark *earmark, const char *now, struct failure *failure);
void client_answer(struct earmark *earmark, struct exchange *exchanges, size_t count);

/* The path of its database, if that is a file that does not exist yet, and otherwise NULL. */
const char *client_missing_file(const struct earmark *earmark);

/* The database's path if it was created since this was last asked, or else NULL. */
const char *client_take_created(struct earmark *earmark);

#endif
