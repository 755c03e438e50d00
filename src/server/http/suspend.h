/* The thread that reads and writes all of a listener's connections must never wait. A request that
 * has to wait suspends its connection, and libmicrohttpd repeats its last call when it is resumed.
 * Private to src/server. */
#ifndef EARMARK_SERVER_HTTP_SUSPEND_H
#define EARMARK_SERVER_HTTP_SUSPEND_H

#include "server/http/libmhd.h"

struct suspensions;

struct suspensions *suspensions_create(void);
void suspensions_destroy(struct suspensions *suspensions);

/* Lets no more begin, and waits until all have ended, as libmicrohttpd needs before it stops. */
void suspensions_close(struct suspensions *suspensions);

/* Only from on_request(), which must then leave the request alone. False once they are closed. */
bool suspension_begin(struct suspensions *suspensions, struct MHD_Connection *handle);

/* From any thread, which must then leave the request alone. */
void suspension_end(struct suspensions *suspensions, struct MHD_Connection *handle);

#endif
