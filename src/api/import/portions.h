/* Other schedulers' reservations span pools. A portion is what one has in a single pool. */
#ifndef EARMARK_API_IMPORT_PORTIONS_H
#define EARMARK_API_IMPORT_PORTIONS_H

#include "api/import/import.h"
#include "formats/entry.h"

struct portion {
    struct pool *pool;
    GPtrArray *nodes; /* the names; NULL if any of the pool's will do */
    int64_t count;    /* of those nodes */
};

/* Each returns an array of struct portion, which the caller unrefs. */

/* The nodes by pool, given the table of import_node_pools(). One that is in none is invalid. */
GArray *portions_of_nodes(const GPtrArray *names, GHashTable *node_pools, struct failure *failure);

/* The nodes that the entry has, or may choose among. */
GArray *portions_of_entry(struct import *import, const struct entry *entry, GHashTable *node_pools);

/* How many of the entry's tasks the portion's nodes can hold. */
int64_t portion_room(const struct portion *portion, const struct entry *entry);

/* Gives the request its pool, size and nodes, for so many of the entry's tasks. */
void portion_put(json_t *request, const struct portion *portion, const struct entry *entry,
                 int64_t tasks);

/* Warns where the portions are not what the file takes them to be. */
void portions_compare(struct import *import, const GArray *portions, const struct entry *entry);

#endif
