/* The service's state, and one pass over some requests. Private to service.c and session.c. */
#ifndef EARMARK_API_SESSION_H
#define EARMARK_API_SESSION_H

#include <sys/types.h>

#include "api/budgets.h"
#include "api/service.h"
#include "ledger/optimistic.h"

struct service {
    char *database;
    struct failure no_database;
    struct store *store; /* these two are NULL until they are needed */
    struct ledger *ledger;
    pid_t opener;
    bool created;
    GTimeZone *local_zone;
    GTimeZone *recent_zone; /* while this is held, GLib need not load it again */
    struct number pretended_now;
    const struct pool_guard *guard; /* NULL outside a server */
};

enum transaction {
    TRANSACTION_NONE,
    TRANSACTION_READ,
    TRANSACTION_WRITE,
};

struct session {
    struct service *service;
    enum budget_kind budget;
    struct optimistic *optimistic; /* NULL unless its one write is decided outside the write lock */

    /* The rest starts as zeroes. */
    bool may_hold;    /* the write was quick enough for BUDGET_HOLDING */
    GHashTable *work; /* how much each user has had, in this pass */
    enum transaction transaction;
    bool is_open;           /* false too if that has failed to begin or commit */
    enum transaction most;  /* what the store is still trusted with */
    struct failure trouble; /* why that is not everything */
    bool turned_away;       /* the current request needed more */
    GHashTable *proved;     /* struct caller, by digest: the tokens seen in this transaction */
};

int64_t service_clock(const struct service *service);

/* A `now` counts from here on, even if the rest of its request is wrong. Null is the real clock. */
bool service_read_envelope(struct service *service, const struct request *request,
                           struct call *call, struct envelope *envelope);

/* Gives each request its reply, unless it is deferred or the session's `optimistic` is stale. A
 * request with no caller that is deferred ends the pass, so that those are answered in order. */
void session_run(struct session *session, struct request *const *requests, size_t count);

#endif
