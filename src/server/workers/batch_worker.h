/* A thread with a service, which takes together all the requests that are waiting, so that they
 * share a transaction. Those of a user who has had their share of one wait for the next. Private to
 * src/server. */
#ifndef EARMARK_SERVER_WORKERS_BATCH_WORKER_H
#define EARMARK_SERVER_WORKERS_BATCH_WORKER_H

#include "api/service.h"

struct batch_worker;

/* Takes over the service. */
struct batch_worker *batch_worker_create(struct service *service);

/* Nobody may be in it. */
void batch_worker_destroy(struct batch_worker *worker);

/* Returns when the service has seen the request, and any write is durable. */
void batch_worker_pass(struct batch_worker *worker, struct request *request);

/* Returns at once, and calls `served` then instead, on the worker's thread. */
void batch_worker_send(struct batch_worker *worker, struct request *request,
                       void (*served)(void *context), void *context);

#endif
