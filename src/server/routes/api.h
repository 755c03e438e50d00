/* The routes under /v1/. Private to src/server. */
#ifndef EARMARK_SERVER_ROUTES_API_H
#define EARMARK_SERVER_ROUTES_API_H

#include "server/route.h"

#define API_PREFIX "/v1/"

void api_route(struct http_request *http);

/* The request that api_route() would ask, or NULL if it has some fault. It does not answer. */
json_t *api_sound_request(struct http_request *http);

/* The OpenAPI document, which the caller drops. */
json_t *openapi_document(void);

#endif
