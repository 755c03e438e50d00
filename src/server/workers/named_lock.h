/* Names that one thread at a time may hold, in the order of asking. Private to src/server. */
#ifndef EARMARK_SERVER_WORKERS_NAMED_LOCK_H
#define EARMARK_SERVER_WORKERS_NAMED_LOCK_H

#include <stdbool.h>

struct named_locks;

struct named_locks *named_locks_create(void);

/* No name may be held. */
void named_locks_destroy(struct named_locks *locks);

void named_lock(struct named_locks *locks, const char *name);
void named_unlock(struct named_locks *locks, const char *name);

/* Returns when all who hold or wait for the name now have had their turn. */
void named_locks_await(struct named_locks *locks, const char *name);

/* Whether anyone holds the name. */
bool named_locks_held(struct named_locks *locks, const char *name);

bool named_locks_any(struct named_locks *locks);

#endif
