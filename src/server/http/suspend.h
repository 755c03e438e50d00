/* The thread that reads and writes all of a door's connections must never wait. A request that has
 * to wait pauses its connection, and libmicrohttpd repeats its last call when the pause ends.
 * Private to src/server. */
#ifndef EARMARK_SERVER_HTTP_SUSPEND_H
#define EARMARK_SERVER_HTTP_SUSPEND_H

#include "server/http/libmhd.h"

struct pauses;

struct pauses *pauses_create(void);
void pauses_destroy(struct pauses *pauses);

/* Lets no more begin, and waits until all have ended, as libmicrohttpd needs before it stops. */
void pauses_close(struct pauses *pauses);

/* Only from on_request(), which must then leave the request alone. False once they are closed. */
bool pause_begin(struct pauses *pauses, struct MHD_Connection *connection);

/* From any thread, which must then leave the request alone. */
void pause_end(struct pauses *pauses, struct MHD_Connection *connection);

#endif
