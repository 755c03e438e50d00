/* How a family of paths plugs into the server. A route is called on many threads at once, so it
 * keeps no state of its own. It may block. */
#ifndef EARMARK_SERVER_ROUTE_H
#define EARMARK_SERVER_ROUTE_H

#include "server/http/request.h"

/* Answers a GET of one of the portal's files, before anyone is authenticated, so `user` is NULL.
 * False if the path is not one. */
bool portal_route(struct http_request *http);

/* The same for a calendar, whose address is its credential. */
bool calendar_route(struct http_request *http);

/* Answers every request whose path starts with /ws/ or is /cluster. Wrong credentials, requests
 * from other sites' pages and bodies that are not application/json have been turned away already.
 */
void yarn_route(struct http_request *http);

/* Answers with an error as YARN would, such as for one of those. */
void yarn_answer_error(struct http_request *http, unsigned status, const char *message);

#endif
