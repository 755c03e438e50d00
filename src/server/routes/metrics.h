/* What Prometheus reads. Private to src/server. */
#ifndef EARMARK_SERVER_ROUTES_METRICS_H
#define EARMARK_SERVER_ROUTES_METRICS_H

#include <stdint.h>

struct http_request;

struct metrics;

struct metrics *metrics_create(void);
void metrics_destroy(struct metrics *metrics);

/* `route` must be one of a fixed set of names, and last for ever. */
void metrics_count(struct metrics *metrics, const char *route, unsigned status,
                   int64_t microseconds);

void metrics_route(struct http_request *http);

#endif
