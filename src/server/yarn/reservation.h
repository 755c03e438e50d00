/* A YARN reservation is a contract that is named by its id, and whose `yarn_origin` holds what a
 * contract has no other place for. Nothing else is kept, so any server can answer for it. */
#ifndef EARMARK_SERVER_YARN_RESERVATION_H
#define EARMARK_SERVER_YARN_RESERVATION_H

#include "admit/call.h"
#include "server/route.h"
#include "server/yarn/definition.h"

/* One request to one of the routes. */
struct yarn_call {
    struct http_request *http;
    const char *project; /* for the caller's new reservations */
    int64_t now;         /* in seconds */
    struct yarn_context context;
    const json_t *body;
    json_t *answer; /* an object, for the route to fill */
    struct failure *failure;
};

struct yarn_reservation {
    json_t *contract; /* as replies give it; NULL for no reservation */
    char *user;
    int64_t accepted_at; /* in milliseconds */
    struct yarn_definition definition;
};

typedef struct yarn_reservation yarn_reservation_t; /* for g_auto */
void yarn_reservation_clear(struct yarn_reservation *reservation);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(yarn_reservation_t, yarn_reservation_clear)

/* Takes over the request. Returns the reply if it is a yes, for the caller to drop. An
 * unknown pool or promise is FAILURE_INVALID, since YARN keeps 404 for malformed ids. */
json_t *yarn_ask(struct yarn_call *call, json_t *request);

/* The same for a `list`, but returns its promises, less any requests to change one. */
json_t *yarn_ask_list(struct yarn_call *call, json_t *request);

/* Fills a zeroed reservation. False if the promise is none of YARN's. */
bool yarn_reservation_of(json_t *promise, struct yarn_reservation *reservation);

/* The caller frees it with free(). */
char *yarn_submission(int64_t accepted_at, const struct yarn_definition *definition);

/* Whether it has yet to finish; whether it awaits approval; whether it was given up before all its
 * work had run. */
bool yarn_is_open(const struct yarn_reservation *reservation);
bool yarn_is_pending(const struct yarn_reservation *reservation);
bool yarn_is_deleted(const struct yarn_reservation *reservation);

/* The routes. */
bool yarn_submit(struct yarn_call *call);
bool yarn_update(struct yarn_call *call);
bool yarn_delete(struct yarn_call *call);
bool yarn_list(struct yarn_call *call);

#endif
