/* Telling where a pool falls short, and against whom. */
#ifndef EARMARK_SERVICE_SHORTAGE_H
#define EARMARK_SERVICE_SHORTAGE_H

#include "plan/room.h"
#include "service/call.h"

/* Sets `conflict`. `left_out` is a set of the promises that are not to be named, or NULL. */
void put_conflict(json_t *reply, const struct calendar *calendar, struct shortage shortage,
                  GHashTable *left_out);

/* Sets `conflicts`, `drop` and `withdraw`, or adds the pool's to those that the reply has. */
void put_conflicts(json_t *reply, const struct call *call, struct pool *pool);

/* The nearest requests that would be granted. Each is NEVER where there is none. */
struct offers {
    int64_t size, end, start;
};

#define NO_OFFERS ((struct offers){NEVER, NEVER, NEVER})

/* Completes a refusal, whose message is then the caller's to set. */
void put_refusal(json_t *reply, const char *reason, const struct pool *pool, struct offers offers);

/* "3 nodes short on <time>, beside a/x and b/y", with the names from the reply's conflict. The
 * caller frees it. */
char *describe_shortage(const struct call *call, const json_t *reply, struct shortage shortage);

#endif
