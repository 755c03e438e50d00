/* The service answers requests from one database. It opens the database when a request first needs
 * it. It is for one thread at a time. */
#ifndef EARMARK_API_SERVICE_H
#define EARMARK_API_SERVICE_H

#include <jansson.h>

#include "base/bounds.h"
#include "base/failure.h"

struct service;

/* Its owner drops both references. */
struct exchange {
    json_t *request; /* NULL if it could not be read, in which case the reply is set already */
    json_t *reply;
};

/* Who asks a server. */
struct caller {
    char user[MAX_NAME_BYTES + 1]; /* empty until it is proved */
    bool admin;
    char digest[65];  /* of the token that is to prove it, or empty */
    GTimeZone *zone;  /* of their local times; borrowed, and NULL for the server's */
    bool may_pretend; /* their requests may carry `now` */
};

/* A request on someone's behalf. Its owner drops both references. */
struct request {
    json_t *body, *reply;  /* as in an exchange */
    struct caller *caller; /* NULL for whoever opened the database, who is an admin */
    char *
        deferred; /* set in place of the reply: the pool whose turn it needs. Its owner frees it. */
    bool searches; /* it was deferred for a search of its own, and not for another's */
};

/* What a service in a hurry must know: whether a write is being deliberated in the pool. */
struct haste {
    bool (*is_taken)(void *context, const char *pool);
    void *context;
};

/* If `database` is NULL, `trouble` says why, and is the answer to each request that needs one. */
struct service *service_create(const char *database, const struct failure *trouble);

/* NULL is allowed. */
void service_destroy(struct service *service);

/* Has the service deferred every request that needs a search, and every write to a pool that is
 * taken. Call it before the database is opened. The haste is borrowed, and NULL is none. */
void service_hurry(struct service *service, const struct haste *haste);

/* Opens the database now. */
bool service_open(struct service *service, struct failure *failure);

/* Sets the clock, as a request's `now` does. */
bool service_pretend(struct service *service, const char *now, struct failure *failure);

/* Answers in order, with an admin's rights. The writes share a commit, and are durable by the time
 * this returns. */
void service_answer(struct service *service, struct exchange *exchanges, size_t count);

/* The same, with each caller's rights. One caller's `now` counts only for their own request. */
void service_serve(struct service *service, struct request *const *requests, size_t count);

/* The same for one request, which may take long: a write is decided outside the write lock, unless
 * others keep changing what it depends on. */
void service_run_slow(struct service *service, struct request *request);

/* Whether the request, if it is valid, takes the database's write lock. */
bool request_writes(const json_t *request);

/* Whether the database was created since this was last asked. */
bool service_take_created(struct service *service);

#endif
