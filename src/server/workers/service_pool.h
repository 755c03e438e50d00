/* Services for requests that may take long, each used by one thread at a time. Private to
 * src/server.
 */
#ifndef EARMARK_SERVER_WORKERS_SERVICE_POOL_H
#define EARMARK_SERVER_WORKERS_SERVICE_POOL_H

#include "api/service.h"

struct spares;

struct spares *spares_create(void);

/* All must have been given back, and are destroyed too. */
void spares_destroy(struct spares *spares);

/* Waits for one. The last to be given is the first to be taken, so that the others load nothing
 * until they are needed. */
struct service *spares_take(struct spares *spares);
void spares_give(struct spares *spares, struct service *service);

#endif
