/* An HTTP request: reading it, asking the service on its behalf, and answering it. Private to
 * src/server. */
#ifndef EARMARK_SERVER_HTTP_REQUEST_H
#define EARMARK_SERVER_HTTP_REQUEST_H

#include "server/http/access_log.h"
#include "server/http/certificate.h"
#include "server/http/connections.h"
#include "server/http/libmhd.h"
#include "server/http/suspend.h"
#include "server/identity.h"
#include "server/routes/metrics.h"
#include "server/workers/dispatcher.h"

/* What all requests share. */
struct server {
    const struct server_settings *settings;
    GArray *listeners;               /* struct listener */
    struct certificate *certificate; /* NULL if there is no TLS */
    struct access_log *log;
    struct dispatcher *dispatcher;
    struct connections *connections;
    struct metrics *metrics;
    struct notifier *notifier;
    struct suspensions *suspensions;
    struct trust trust;
};

/* It and all its text last until it is answered. */
struct http_request {
    const char *method; /* a HEAD arrives as "GET", and its answer's body is dropped */
    const char *path;   /* decoded, without the query */
    const char *body;   /* with a NUL after it; "" if there is none */
    size_t body_length;
    const char *user; /* who the credentials prove the caller to be; NULL if none were given */
    bool admin;

    /* The rest is not for routes to change. */
    struct server *server;
    struct MHD_Connection *handle;
    struct connection *connection;
    int64_t began; /* on the monotonic clock */
    char *target;  /* the path as it was sent */
    char sent_method[16];
    GString *received; /* NULL until the headers have been seen to */
    bool screened, arrived, read;
    struct failure
        *fault; /* of a request that can't be read, to be told to a known caller; owned */
    struct turn turn;
    size_t room; /* taken from what all large bodies may hold together */
    struct caller caller;
    bool by_proxy;
    struct request request; /* for the API, once it is read; it has a caller once it is sent */
    void (*work)(struct http_request *http); /* what is being done on a thread of its own */
    const char *route;                       /* the name that it is counted under */
    /* Answers with an error in the form that the path's clients read, or is NULL for a reply's. */
    void (*answer_error)(struct http_request *http, unsigned status, const char *message);
    struct MHD_Response *response;
    unsigned status;
    size_t answer_length;
};

/* Decoded, or NULL if it is absent. A header's name is matched in any case. */
const char *http_query(const struct http_request *http, const char *name);
const char *http_header(const struct http_request *http, const char *name);

/* Runs a request, such as {"op":"list"}, with the caller's rights, and returns the reply, which is
 * never NULL. The caller drops both. If `user` is NULL, the reply is `denied`. */
json_t *http_ask(struct http_request *http, json_t *request);

/* Takes an unproven name as `user`, with a member's rights. False if it can't be a user's name. */
bool http_claim(struct http_request *http, const char *user);

/* Each sets the answer. The body is copied, and the JSON stays the caller's. */
void http_answer(struct http_request *http, unsigned status, const char *content_type,
                 const void *body, size_t length);
void http_answer_json(struct http_request *http, unsigned status, const json_t *body);

/* Adds to the answer, after it is set. Every answer has X-Content-Type-Options: nosniff and, unless
 * the route gives another, Cache-Control: no-store. A 401 has WWW-Authenticate. */
void http_add_header(struct http_request *http, const char *name, const char *value);

/* Answers with the reply, and the status that goes with it. */
void http_answer_reply(struct http_request *http, const json_t *reply);

/* Answers with an error. It is false, for `return http_reject(...)`. */
bool http_reject(struct http_request *http, unsigned status, const char *format, ...)
    G_GNUC_PRINTF(3, 4);

/* They may be still to be proved. */
bool http_has_credentials(const struct http_request *http);

/* Sets the request's user, or else answers with why there is none. */
bool http_prove(struct http_request *http);

/* Sets the request's user to what the dispatcher has found. */
void http_show_caller(struct http_request *http);

/* Its Content-Length, or 0. */
size_t http_stated_length(const struct http_request *http);

/* Whether a web page made the request. */
bool http_is_from_page(const struct http_request *http);

#endif
