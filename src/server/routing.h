/* Which route answers a request, and what is turned away before any does. Private to src/server. */
#ifndef EARMARK_SERVER_ROUTING_H
#define EARMARK_SERVER_ROUTING_H

#include "server/http/request.h"

/* Does all that needs only the headers, unless it has been done. False if it has answered. It may
 * wait. */
bool routing_screen(struct http_request *http);

/* Answers a request that has all arrived. It may wait. */
void routing_answer(struct http_request *http);

/* The request, if it is a sound call of the API with a token, and so needs nothing more than to be
 * asked. Otherwise NULL. It neither waits nor answers. */
json_t *routing_plain_request(struct http_request *http);

#endif
