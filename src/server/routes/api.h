/* The routes under /v1/. Private to src/server. */
#ifndef EARMARK_SERVER_ROUTES_API_H
#define EARMARK_SERVER_ROUTES_API_H

#include "server/route.h"

#define API_PREFIX "/v1/"

/* Gives the request its body, unless it has no credentials or the wrong method. It neither waits
 * nor answers. */
bool api_read(struct http_request *http, struct failure *failure);

/* Answers a request that got no body. */
void api_reject(struct http_request *http);

/* The OpenAPI document, which the caller drops. */
json_t *openapi_document(void);

#endif
