/* A thread with a service, which takes together all the errands that are waiting, so that they
 * share a transaction. Private to src/server. */
#ifndef EARMARK_SERVER_WORKERS_BATCH_WORKER_H
#define EARMARK_SERVER_WORKERS_BATCH_WORKER_H

#include "api/service.h"

struct batch_worker;

/* Takes over the service. */
struct batch_worker *lane_create(struct service *service);

/* Nobody may be in it. */
void lane_destroy(struct batch_worker *lane);

/* Returns when the service has seen the errand, and any write is durable. */
void lane_pass(struct batch_worker *lane, struct errand *errand);

/* Returns at once, and calls `served` then instead, on the lane's thread. */
void lane_send(struct batch_worker *lane, struct errand *errand, void (*served)(void *context),
               void *context);

#endif
