/* Names that one thread at a time may hold, in the order of asking. Private to src/server. */
#ifndef EARMARK_SERVER_WORKERS_POOL_LOCK_H
#define EARMARK_SERVER_WORKERS_POOL_LOCK_H

#include <stdbool.h>

struct turns;

struct turns *turns_create(void);

/* No name may be held. */
void turns_destroy(struct turns *turns);

void turns_take(struct turns *turns, const char *name);
void turns_end(struct turns *turns, const char *name);

/* Returns when all who hold or wait for the name now have had their turn. */
void turns_await(struct turns *turns, const char *name);

/* Whether anyone holds the name. It suits struct haste. */
bool turns_held(void *turns, const char *name);

bool turns_any(struct turns *turns);

#endif
