/* A calendar's sets of promises and of holders. Private to src/count. */
#ifndef EARMARK_COUNT_SETS_H
#define EARMARK_COUNT_SETS_H

#include <stddef.h>

#include "count/calendar.h"

/* The sets hold strings that lie inside their owners, which saves a pointer for each. */
static inline struct promise *promise_of(char *id)
{
    return id ? (struct promise *)(void *)(id - offsetof(struct promise, id)) : NULL;
}

static inline struct holder *holder_of(char *name)
{
    return name ? (struct holder *)(void *)(name - offsetof(struct holder, name)) : NULL;
}

/* In no order. The caller unrefs the array. */
GPtrArray *set_members(GHashTable *set);

/* The set for the promise's account. The calendar must have its `accounts`. */
GHashTable *calendar_account_set(struct calendar *calendar, const struct promise *promise);

#endif
