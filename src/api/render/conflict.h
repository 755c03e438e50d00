/* Telling where a pool falls short, and against whom. */
#ifndef EARMARK_API_RENDER_CONFLICT_H
#define EARMARK_API_RENDER_CONFLICT_H

#include "api/call.h"
#include "count/room.h"

/* Sets `conflict`, and returns it. It names `with` or, given NULL, all that are in force, but not
 * those in the set `left_out`, which may be NULL. */
json_t *put_conflict(json_t *reply, const struct calendar *calendar, struct shortage shortage,
                     const GPtrArray *with, GHashTable *left_out);

/* Sets `short_by` in nodes or, where that is no whole number, in cores with that `unit`. */
void put_cores_short(json_t *conflict, const struct calendar *calendar, int64_t cores);

/* Sets `conflict` to the first that the calendar has in [start, end), and returns its time, or
 * NEVER. Given a promise, it is the first that involves that one, which is not named. */
int64_t put_first_conflict(json_t *reply, const struct calendar *calendar, int64_t start,
                           int64_t end, const struct promise *left_out);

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
char *describe_shortage(const struct call *call, const json_t *reply, int64_t at);

#endif
