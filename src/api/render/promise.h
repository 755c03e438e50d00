/* A promise, as replies give it. */
#ifndef EARMARK_API_RENDER_PROMISE_H
#define EARMARK_API_RENDER_PROMISE_H

#include "api/call.h"

/* Sets the promise's names, state at that time, times and size. */
void put_outline(json_t *object, const struct promise_row *promise, int64_t time);

/* Sets every member that describes a promise. */
void put_promise(json_t *object, const struct call *call, const struct promise_row *promise);
void put_open_promise(json_t *object, const struct call *call, struct promise_ref part);

/* Sets `whole` for a reservation and, for a series, the `occurrences` that touch [start, end). */
void put_occurrences_shown(json_t *object, const struct call *call, struct promise_ref part,
                           int64_t start, int64_t end);

/* Sets a member to the nodes that have any amount, as a hostlist. */
void put_hosts(json_t *object, const char *key, const struct pool *pool, const GArray *nodes);

/* Adds the occurrences that a finished series ran. The caller charges for the reply. */
void put_occurrences_run(json_t *object, const struct call *call,
                         const struct promise_row *promise);

/* The IDs that a promise on these terms has on one node, as "0-3,8". The caller frees it. */
char *ids_text(const struct pool *pool, const struct terms *terms, enum resource resource,
               int64_t node);

/* The same as a set, which the caller unrefs. */
GArray *ids_on_node(const struct pool *pool, const struct terms *terms, enum resource resource,
                    int64_t node);

void put_log_entry(json_t *item, const struct log_row *entry);

/* Tells a series, which has its id, which of its occurrences the reply is about. */
void put_one_occurrence(json_t *series, const struct span *span, const char *state);

#endif
