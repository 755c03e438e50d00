/* The service answers requests from one database. It opens the database when a request first needs
 * it. It is for one thread at a time. */
#ifndef EARMARK_API_SERVICE_H
#define EARMARK_API_SERVICE_H

#include <jansson.h>
#include <stdatomic.h>

#include "base/bounds.h"
#include "base/failure.h"

struct service;
struct yarn_context;

/* Its owner drops both references. */
struct exchange {
    json_t *request; /* NULL if it could not be read, in which case the reply is set already */
    json_t *reply;
};

/* Who asks a server. */
struct caller {
    char user[MAX_NAME_BYTES + 1]; /* empty until it is proved */
    bool admin;
    const char *groups;              /* as a trusted proxy gave them; borrowed, and may be NULL */
    char digest[65];                 /* of the token that is to prove it, or empty */
    GTimeZone *zone;                 /* of their local times; borrowed, and NULL for the server's */
    bool may_pretend;                /* their requests may carry `now` */
    const struct yarn_context *yarn; /* borrowed; NULL unless YARN's routes ask */
};

/* Why a request has no reply yet. */
enum deferral {
    DEFERRAL_NONE,
    DEFERRAL_TURN,   /* its user has had their share of the transaction: serve it in the next */
    DEFERRAL_BUDGET, /* it needs more than a brief budget: see service_run_slow() */
    DEFERRAL_POOL,   /* it would change a pool that another request holds */
};

/* A request on someone's behalf. Its owner drops both references, and frees the pools. */
struct request {
    json_t *body, *reply;  /* as in an exchange */
    struct caller *caller; /* NULL for whoever opened the database, who is an admin */
    enum deferral deferral;
    GStrv pools;     /* those that it changed when it was last decided, sorted; may be NULL */
    bool unwritable; /* it was tried in a transaction that the disk would not take */
};

/* How the services of one server keep from making each other's slow writes stale. */
struct pool_guard {
    bool (*is_held)(void *context, const char *pool);
    void (*hold)(void *context, const char *pool); /* waits for those who asked earlier */
    void (*release)(void *context, const char *pool);
    void *context;
    atomic_int *calendars; /* how many they have in memory, together */
};

/* If `database` is NULL, `trouble` says why, and is the answer to each request that needs one. */
struct service *service_create(const char *database, const struct failure *trouble);

/* NULL is allowed. */
void service_destroy(struct service *service);

/* Has the service defer every write to a pool that is held. Call it before the service is opened.
 * The guard is borrowed. */
void service_guard(struct service *service, const struct pool_guard *guard);

/* Opens the database now, unless it is open. */
bool service_open(struct service *service, bool may_create, struct failure *failure);

/* From now on the service uses the other's cache, and their threads take turns with it, a
 * transaction each. Both must be open, on one database. */
void service_share_cache(struct service *service, struct service *other);

/* Frees the calendars that an open service has not used since the last call. */
void service_forget_unused(struct service *service);

/* Sets the clock, as a request's `now` does. */
bool service_pretend(struct service *service, const char *now, struct failure *failure);

/* Answers in order, with an admin's rights. Brief writes share a commit, and all are durable by the
 * time this returns. */
void service_answer(struct service *service, struct exchange *exchanges, size_t count);

/* Answers in one transaction, with each caller's rights and a brief budget, or else defers. One
 * caller's `now` counts only for their own request. */
void service_serve(struct service *service, struct request *const *requests, size_t count);

/* Answers one request with its full budget. A write is decided outside the write lock. If others
 * make that stale, it is decided again while its pools are held and, failing that, under the lock;
 * but a member may keep others waiting for only so much work. */
void service_run_slow(struct service *service, struct request *request);

/* Whether the request, if it is valid, takes the database's write lock. */
bool request_writes(const json_t *request);

/* Whether the database was created since this was last asked. */
bool service_take_created(struct service *service);

#endif
