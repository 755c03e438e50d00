/* The service answers requests from one database, with an admin's rights. It opens the database
 * when a request first needs it. It is for one thread at a time. */
#ifndef EARMARK_SERVICE_SERVICE_H
#define EARMARK_SERVICE_SERVICE_H

#include <jansson.h>

#include "base/failure.h"

struct service;

/* Its owner drops both references. */
struct exchange {
    json_t *request; /* NULL if it could not be read, in which case the reply is set already */
    json_t *reply;
};

/* If `database` is NULL, `trouble` says why, and is the answer to each request that needs one. */
struct service *service_create(const char *database, const struct failure *trouble);

/* NULL is allowed. */
void service_destroy(struct service *service);

/* Sets the clock, as a request's `now` does. */
bool service_pretend(struct service *service, const char *now, struct failure *failure);

/* Answers in order. The writes share a commit, and are durable by the time this returns. */
void service_answer(struct service *service, struct exchange *exchanges, size_t count);

/* Whether the database was created since this was last asked. */
bool service_take_created(struct service *service);

#endif
