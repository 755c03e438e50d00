/* The names of a pool's nodes. Each has a number, which it keeps even while it is out of the pool,
 * so that what is stored by number stays true. A roster never changes: edits make a new one. */
#ifndef EARMARK_BASE_NODE_NAMES_H
#define EARMARK_BASE_NODE_NAMES_H

#include "base/failure.h"
#include "base/ranges.h"

struct roster;

/* `hostlist` has every name, by number. `present` is the set of those that are in the pool now. */
struct roster *roster_create(const char *hostlist, GArray *present);

/* Both take NULL. */
struct roster *roster_ref(struct roster *roster);
void roster_unref(struct roster *roster);

const char *roster_all(const struct roster *roster);
GArray *roster_present(const struct roster *roster);

/* The roster, which may be NULL, with these names present too, and then without the set `leaving`,
 * which may be NULL. New names are numbered in their natural order. */
struct roster *roster_edit(const struct roster *roster, GPtrArray *joining, const GArray *leaving,
                           struct failure *failure);

/* The node's number, or -1 if it is not in the pool now. */
int64_t roster_find(const struct roster *roster, const char *name);

const char *roster_name(const struct roster *roster, int64_t number);

/* The present names, borrowed, by number. The caller unrefs the array. */
GPtrArray *roster_names(const struct roster *roster);

/* The nodes that have any amount, as a hostlist in natural order. The caller frees it. */
char *roster_hostlist(const struct roster *roster, const GArray *nodes);

#endif
