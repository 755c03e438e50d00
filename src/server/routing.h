/* Which route answers a request, and what is turned away before any does. Private to src/server. */
#ifndef EARMARK_SERVER_ROUTING_H
#define EARMARK_SERVER_ROUTING_H

#include "server/http/request.h"

/* Does all that needs only the headers, unless it has been done. False if it has answered. It may
 * wait. */
bool routing_screen(struct http_request *http);

/* Every request that has all arrived passes here, once. It is then answered, or is a call of the
 * API with a body to be asked, or is left for routing_answer(). */
void routing_read(struct http_request *http);
bool routing_read_may_wait(const struct http_request *http);

/* It may wait. */
void routing_answer(struct http_request *http);

#endif
