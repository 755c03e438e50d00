/* A request's way through the server, as libmicrohttpd's callbacks. The context of each is the
 * struct server. Private to src/server. */
#ifndef EARMARK_SERVER_HTTP_CALLBACKS_H
#define EARMARK_SERVER_HTTP_CALLBACKS_H

#include "server/http/libmhd.h"

void on_connection(void *server, struct MHD_Connection *handle, void **connection,
                   enum MHD_ConnectionNotificationCode code);

/* Returns the request's struct http_request. */
void *on_request_line(void *server, const char *target, struct MHD_Connection *handle);

/* Called after the headers, for each part of the body, and at its end. */
enum MHD_Result on_request(void *server, struct MHD_Connection *handle, const char *path,
                           const char *method, const char *version, const char *part,
                           size_t *part_length, void **context);

void on_completion(void *server, struct MHD_Connection *handle, void **context,
                   enum MHD_RequestTerminationCode code);

#endif
