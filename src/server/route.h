/* How a family of paths plugs into the server. A route is called on many threads at once, so it
 * keeps no state of its own. It may block. */
#ifndef EARMARK_SERVER_ROUTE_H
#define EARMARK_SERVER_ROUTE_H

#include <glib.h>
#include <jansson.h>
#include <stdbool.h>

struct yarn_settings {
    bool trust_user_name; /* --yarn-trust-user-name */
    const char *project;  /* --yarn-project, or NULL */
};

/* One request. It and all its text last until the route returns. */
struct visit {
    const char *method; /* a HEAD arrives as "GET", and its answer's body is dropped */
    const char *path;   /* decoded, without the query */
    const char *body;   /* with a NUL after it; "" if there is none */
    size_t body_length;
    const char *user; /* who the credentials prove the caller to be; NULL if none were given */
    bool admin;
    struct visit_state *state; /* the server's own */
};

/* Decoded, or NULL if it is absent. A header's name is matched in any case. */
const char *visit_query(const struct visit *visit, const char *name);
const char *visit_header(const struct visit *visit, const char *name);

/* Runs a request, such as {"op":"list"}, with the caller's rights, and returns the reply, which is
 * never NULL. The caller drops both. If `user` is NULL, the reply is `denied`. */
json_t *visit_ask(struct visit *visit, json_t *request);

/* Takes an unproven name as `user`, with a member's rights. False if it can't be a user's name. */
bool visit_claim(struct visit *visit, const char *user);

/* Each sets the answer. The body is copied, and the JSON stays the caller's. */
void visit_answer(struct visit *visit, unsigned status, const char *content_type, const void *body,
                  size_t length);
void visit_answer_json(struct visit *visit, unsigned status, const json_t *body);

/* Adds to the answer, after it is set. Every answer has X-Content-Type-Options: nosniff and, unless
 * the route gives another, Cache-Control: no-store. A 401 has WWW-Authenticate. */
void visit_add_header(struct visit *visit, const char *name, const char *value);

/* The status that goes with one of the service's replies. */
unsigned status_of_reply(const json_t *reply);

/* Answers a GET of one of the portal's files, before anyone is authenticated, so `user` is NULL.
 * False if the path is not one. */
bool portal_route(struct visit *visit);

/* Answers every request whose path starts with /ws/ or is /cluster. Wrong credentials, requests
 * from other sites' pages and bodies that are not application/json have been turned away already.
 */
void yarn_route(struct visit *visit, const struct yarn_settings *settings);

/* Answers with an error as YARN would, such as for one of those. */
void yarn_answer_error(struct visit *visit, unsigned status, const char *message);

#endif
