/* Services for requests that may take long, each used by one thread at a time. Private to
 * src/server.
 */
#ifndef EARMARK_SERVER_WORKERS_SERVICE_POOL_H
#define EARMARK_SERVER_WORKERS_SERVICE_POOL_H

#include "api/service.h"

struct service_pool;

struct service_pool *service_pool_create(void);

/* All must have been given back, and are destroyed too. */
void service_pool_destroy(struct service_pool *services);

/* Waits for one. The last to be given is the first to be taken, so that the others load nothing
 * until they are needed. */
struct service *service_pool_take(struct service_pool *services);
void service_pool_give(struct service_pool *services, struct service *service);

/* Has each idle one free what it has not used since the last call. */
void service_pool_forget_unused(struct service_pool *services);

#endif
