/* A line on standard error for each request, and for all else that a server has to say. A thread of
 * its own writes them, so that a reader who falls behind holds nobody up. Private to src/server. */
#ifndef EARMARK_SERVER_HTTP_ACCESS_LOG_H
#define EARMARK_SERVER_HTTP_ACCESS_LOG_H

#include <glib.h>
#include <stdint.h>

struct access_log;
struct http_request;

struct access_log *access_log_create(void);

/* Writes what is left. If that is not read in a few seconds, the log and its thread are left to
 * the end of the process. */
void access_log_destroy(struct access_log *log);

/* If too much is waiting, the line is left out, and a later one says how many were. */
void access_log_add(struct access_log *log, const struct http_request *http, unsigned status,
                    int64_t microseconds);

/* Likewise, for a message. */
void access_log_say(struct access_log *log, const char *format, ...) G_GNUC_PRINTF(2, 3);

#endif
