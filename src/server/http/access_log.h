/* A line on standard error for each request. A thread of its own writes them, so that a reader who
 * falls behind holds nobody up. Private to src/server. */
#ifndef EARMARK_SERVER_HTTP_ACCESS_LOG_H
#define EARMARK_SERVER_HTTP_ACCESS_LOG_H

#include <stdint.h>

struct access_log;
struct http_request;

struct access_log *access_log_create(void);

/* Writes what is left. */
void access_log_destroy(struct access_log *log);

/* If too much is waiting, the line is left out, and a later one says how many were. */
void access_log_add(struct access_log *log, const struct http_request *http, unsigned status,
                    int64_t microseconds);

#endif
