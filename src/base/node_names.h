/* The names of a pool's nodes. Each has a number, which it keeps even while it is out of the pool,
 * so that what is stored by number stays true. They never change: an edit makes a new set. */
#ifndef EARMARK_BASE_NODE_NAMES_H
#define EARMARK_BASE_NODE_NAMES_H

#include "base/failure.h"
#include "base/ranges.h"

struct node_names;

/* `hostlist` has every name, by number. `present` is the set of those that are in the pool now. */
struct node_names *node_names_create(const char *hostlist, GArray *present);

/* Both take NULL. */
struct node_names *node_names_ref(struct node_names *node_names);
void node_names_unref(struct node_names *node_names);

const char *node_names_all(const struct node_names *node_names);
GArray *node_names_present(const struct node_names *node_names);

/* The names, which may be NULL, with these names present too, and then without the set `leaving`,
 * which may be NULL. New names are numbered in their natural order. */
struct node_names *node_names_edit(const struct node_names *node_names, GPtrArray *joining,
                                   const GArray *leaving, struct failure *failure);

/* The node's number, or -1 if it is not in the pool now. */
int64_t node_number(const struct node_names *node_names, const char *name);

const char *node_name(const struct node_names *node_names, int64_t number);

/* The present names, borrowed, by number. The caller unrefs the array. */
GPtrArray *node_names_list(const struct node_names *node_names);

/* The nodes that have any amount, as a hostlist in natural order. The caller frees it. */
char *node_names_hostlist(const struct node_names *node_names, const GArray *nodes);

#endif
