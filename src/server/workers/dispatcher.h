/* Answers requests from many threads. It has several services, each with its own connection and
 * cache, which keep in step through the log as separate processes would:
 *
 *     questions   a worker for the brief ones, which share a snapshot
 *     writes      a worker, in which they share a commit
 *     readers   services for the questions whose answers can be long
 *     slow   services for whatever the others have deferred
 *
 * Only a searcher searches. It takes its pool's turn first, and decides outside the write lock; the
 * worker holds back writes to that pool meanwhile, and no others. Private to src/server.
 */
#ifndef EARMARK_SERVER_WORKERS_DISPATCHER_H
#define EARMARK_SERVER_WORKERS_DISPATCHER_H

#include "api/service.h"

struct dispatcher;

/* Opens and loads the database. `now` is NULL for the real clock. */
struct dispatcher *dispatcher_create(const char *database, const char *now, bool *created,
                                     struct failure *failure);

/* Nobody may be asking. NULL is allowed. */
void dispatcher_destroy(struct dispatcher *dispatcher);

/* Returns the reply, which the caller drops, once any write is durable. A feed may wait. */
json_t *dispatcher_ask(struct dispatcher *dispatcher, struct caller *caller, json_t *body);

/* The same in steps, for a thread that must not wait, and a request that is brief. `tried` is
 * called on another thread. After that, dispatcher_finish() leaves the reply in the request. */
bool dispatcher_is_brief(const json_t *request);
void dispatcher_begin(struct dispatcher *dispatcher, struct request *request,
                      void (*tried)(void *context), void *context);
bool dispatcher_would_wait(const struct request *request);
void dispatcher_finish(struct dispatcher *dispatcher, struct request *request);

/* From now on no feed waits. */
void dispatcher_stop_waiting(struct dispatcher *dispatcher);

/* How many requests are searching, or waiting to, or waiting on the feed. */
int dispatcher_lingering(struct dispatcher *dispatcher);

#endif
