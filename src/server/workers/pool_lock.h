/* Names that one thread at a time may hold, in the order of asking. Private to src/server. */
#ifndef EARMARK_SERVER_WORKERS_POOL_LOCK_H
#define EARMARK_SERVER_WORKERS_POOL_LOCK_H

#include <stdbool.h>

struct pool_locks;

struct pool_locks *pool_locks_create(void);

/* No name may be held. */
void pool_locks_destroy(struct pool_locks *locks);

void pool_lock(struct pool_locks *locks, const char *name);
void pool_unlock(struct pool_locks *locks, const char *name);

/* Returns when all who hold or wait for the name now have had their turn. */
void pool_locks_await(struct pool_locks *locks, const char *name);

/* Whether anyone holds the name. It suits struct haste. */
bool pool_locks_held(void *locks, const char *name);

bool pool_locks_any(struct pool_locks *locks);

#endif
