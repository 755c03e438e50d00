/* Answers requests from many threads. It has several services, each with its own connection:
 *
 *     questions   a batch worker, on which they share a snapshot
 *     writes      a batch worker, on which they share a commit
 *     slow        a pool of services, for requests that need more than a brief budget
 *
 * The two workers share one cache, which has every pool. A slow service loads its own copy of the
 * pools that it needs, keeps in step through the log as a separate process would, and frees each
 * some seconds after it last used it.
 *
 * Every request goes to a batch worker first. A member has one slow request under way at a time,
 * so that nobody can take all the services, or all the memory. Private to src/server.
 */
#ifndef EARMARK_SERVER_WORKERS_DISPATCHER_H
#define EARMARK_SERVER_WORKERS_DISPATCHER_H

#include "api/service.h"
#include "server/http/access_log.h"

#define TOO_MANY_WAITING                                                                           \
    "too many requests are waiting for slow ones or for the feed; send it again later"

struct dispatcher;

/* Opens and loads the database. `now` is NULL for the real clock. */
struct dispatcher *dispatcher_create(const char *database, const char *now, struct access_log *log,
                                     struct failure *failure);

/* Nobody may be asking. NULL is allowed. */
void dispatcher_destroy(struct dispatcher *dispatcher);

/* A user's right to do slow work, which lasts until their answer is written out. Zeroes are none.
 */
struct turn {
    char *user;
    bool locked;   /* their other slow requests wait */
    int64_t began; /* on the monotonic clock */
};

/* Waits for the caller's turn, unless they have it. False if too many are waiting. */
bool dispatcher_take_turn(struct dispatcher *dispatcher, const struct caller *caller,
                          struct turn *turn);
void dispatcher_end_turn(struct dispatcher *dispatcher, struct turn *turn);

/* Returns the reply, which the caller drops, once any write is durable. It may take the turn, and a
 * feed may wait. */
json_t *dispatcher_ask(struct dispatcher *dispatcher, struct caller *caller, json_t *body,
                       struct turn *turn);

/* The same in steps, for a thread that must not wait. `tried` is called on another thread. After
 * that, dispatcher_finish() leaves the reply in the request. */
void dispatcher_begin(struct dispatcher *dispatcher, struct request *request,
                      void (*tried)(void *context), void *context);
bool dispatcher_would_wait(const struct request *request);
void dispatcher_finish(struct dispatcher *dispatcher, struct request *request, struct turn *turn);

/* Asks on the server's own behalf, and takes over the body. */
json_t *dispatcher_ask_as_server(struct dispatcher *dispatcher, json_t *body);
json_t *dispatcher_ask_as_admin(struct dispatcher *dispatcher, json_t *body);

/* False from when the disk fails a request until it takes a trial write, which this makes. */
bool dispatcher_can_write(struct dispatcher *dispatcher);

/* From now on no feed waits. */
void dispatcher_stop_waiting(struct dispatcher *dispatcher);

/* How many requests are slow, or wait for one that is, or wait on the feed. */
int dispatcher_waiting(struct dispatcher *dispatcher);

/* How many calendars are in memory, counting each copy. */
int dispatcher_calendars(struct dispatcher *dispatcher);

#endif
