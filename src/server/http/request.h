/* The server's side of a request. Private to src/server. */
#ifndef EARMARK_SERVER_HTTP_REQUEST_H
#define EARMARK_SERVER_HTTP_REQUEST_H

#include "server/http/access_log.h"
#include "server/http/connections.h"
#include "server/http/libmhd.h"
#include "server/http/suspend.h"
#include "server/identity.h"
#include "server/route.h"
#include "server/routes/metrics.h"
#include "server/workers/dispatcher.h"

/* What all requests share. */
struct house {
    struct access_log *log;
    struct crew *crew;
    struct links *links;
    struct metrics *metrics;
    struct pauses *pauses;
    struct trust trust;
    struct yarn_settings yarn;
    bool test_clock;
};

struct visit_state {
    struct visit visit;
    struct house *house;
    struct MHD_Connection *connection;
    struct link *link;
    int64_t began; /* on the monotonic clock */
    char *target;  /* the path as it was sent */
    char method[16];
    GString *body; /* NULL until the headers have been seen to */
    bool screened, arrived;
    size_t room; /* taken from what all large bodies may hold together */
    struct caller caller;
    bool by_proxy;
    struct errand errand;              /* has a caller if the request went straight to a lane */
    void (*work)(struct visit *visit); /* what is being done on a thread of its own */
    const char *route;                 /* the name that it is counted under */
    /* Answers with an error in the form that the path's clients read, or is NULL for a reply's. */
    void (*answer_error)(struct visit *visit, unsigned status, const char *message);
    struct MHD_Response *response;
    unsigned status;
    size_t answer_length;
};

/* Answers with the reply, and the status that goes with it. */
void visit_answer_reply(struct visit *visit, const json_t *reply);

/* Answers with an error. It is false, for `return visit_reject(...)`. */
bool visit_reject(struct visit *visit, unsigned status, const char *format, ...)
    G_GNUC_PRINTF(3, 4);

/* Sets the visit's user, or else answers with why there is none. */
bool visit_prove(struct visit *visit);

/* Sets the visit's user to what the crew has found. */
void visit_show_caller(struct visit *visit);

/* Its Content-Length, or 0. */
size_t visit_stated_length(const struct visit *visit);

/* Whether a web page made the request. */
bool visit_is_from_page(const struct visit *visit);

#endif
