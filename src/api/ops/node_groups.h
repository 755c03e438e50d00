/* Folding a pool's nodes into groups that have the same occupants. The cost goes by the runs of
 * nodes, not by the nodes. */
#ifndef EARMARK_API_OPS_NODE_GROUPS_H
#define EARMARK_API_OPS_NODE_GROUPS_H

#include "api/call.h"

/* What a promise has on each of some nodes. */
struct occupant {
    const struct promise *promise;
    int64_t start, end;
    int64_t slots;
    const char *core_ids, *gpu_ids; /* may be NULL; equal texts must be one pointer */
};

struct occupied_run {
    struct occupant occupant;
    int64_t first, stop; /* the nodes */
};

struct node_group {
    GArray *nodes;     /* a set */
    GArray *occupants; /* in the order of the occupied runs */
};

/* Parts the set of nodes into struct node_group, by their lowest number. The occupied runs must
 * come in one order for all nodes, such as by promise and time. The caller unrefs the array. */
GArray *fold_nodes(const GArray *nodes, const GArray *occupied_runs, struct budget *budget);

/* The set of the pool's nodes that a view is of: those that `on` names, or all. The caller unrefs
 * it. */
GArray *nodes_in_view(struct call *call, const struct pool *pool, const char *on);

/* False for an outage that names no nodes: those that the witness gives it are not the ones that
 * are down. */
bool is_on_nodes(const struct promise *promise);

#endif
