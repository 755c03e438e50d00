/* A request's way through the server, as libmicrohttpd's callbacks. The context of each is the
 * struct house. Private to src/server. */
#ifndef EARMARK_SERVER_HTTP_CALLBACKS_H
#define EARMARK_SERVER_HTTP_CALLBACKS_H

#include "server/http/libmhd.h"

void on_connection(void *house, struct MHD_Connection *connection, void **link,
                   enum MHD_ConnectionNotificationCode code);

/* Returns the request's struct visit_state. */
void *on_request_line(void *house, const char *target, struct MHD_Connection *connection);

/* Called after the headers, for each part of the body, and at its end. */
enum MHD_Result on_request(void *house, struct MHD_Connection *connection, const char *path,
                           const char *method, const char *version, const char *part,
                           size_t *part_length, void **visit_state);

void on_completion(void *house, struct MHD_Connection *connection, void **visit_state,
                   enum MHD_RequestTerminationCode code);

#endif
