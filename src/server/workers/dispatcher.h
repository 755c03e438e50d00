/* Answers requests from many threads. It has several services, each with its own connection and
 * cache, which keep in step through the log as separate processes would:
 *
 *     questions   a lane for the brief ones, which share a snapshot
 *     writes      a lane, in which they share a commit
 *     surveyors   spares for the questions whose answers can be long
 *     searchers   spares for whatever the others have put off
 *
 * Only a searcher searches. It takes its pool's turn first, and decides outside the write lock; the
 * lane holds back writes to that pool meanwhile, and no others. Private to src/server.
 */
#ifndef EARMARK_SERVER_WORKERS_DISPATCHER_H
#define EARMARK_SERVER_WORKERS_DISPATCHER_H

#include "api/service.h"

struct crew;

/* Opens and loads the database. `now` is NULL for the real clock. */
struct crew *crew_create(const char *database, const char *now, bool *created,
                         struct failure *failure);

/* Nobody may be asking. NULL is allowed. */
void crew_destroy(struct crew *crew);

/* Returns the reply, which the caller drops, once any write is durable. A feed may wait. */
json_t *crew_ask(struct crew *crew, struct caller *caller, json_t *request);

/* The same in steps, for a thread that must not wait, and a request that is brief. `tried` is
 * called on another thread. After that, crew_finish() leaves the reply in the errand. */
bool crew_is_brief(const json_t *request);
void crew_begin(struct crew *crew, struct errand *errand, void (*tried)(void *context),
                void *context);
bool crew_would_wait(const struct errand *errand);
void crew_finish(struct crew *crew, struct errand *errand);

/* From now on no feed waits. */
void crew_stop_waiting(struct crew *crew);

/* How many requests are searching, or waiting to, or waiting on the feed. */
int crew_lingering(struct crew *crew);

#endif
