/* The settings on a NodeName line of a slurm.conf, and the shape of node that they describe. */
#ifndef EARMARK_FORMATS_SLURM_NODE_H
#define EARMARK_FORMATS_SLURM_NODE_H

#include "formats/conf.h"
#include "model/details.h"

/* Starts as zeroes, or as a copy of what NodeName=DEFAULT has set. 0 and NULL are "not given". */
struct slurm_node {
    int64_t cpus, boards, sockets, sockets_per_board, cores_per_socket, threads;
    int64_t mebibytes, gpus;
    int64_t system_cores, system_mebibytes; /* which jobs can't have */
    const char *system_cpus;
    const char *gpu_types, *gpu_models, *features; /* sorted, with commas; a type is as gpu:a40:2 */
    const char *down;                              /* its state, if that keeps jobs off it */
};

/* Whether the key tells a node's size, and so can be on no other kind of line. */
bool slurm_node_is_size(const char *key);

bool slurm_node_set(struct slurm_node *node, struct setting setting, struct reading *reading,
                    struct origin origin, struct failure *failure);

/* The same, for a setting in the output of `scontrol show node`. Most tell nothing of its shape. */
bool slurm_node_set_listed(struct slurm_node *node, struct setting setting, struct reading *reading,
                           struct origin origin, struct failure *failure);

/* What jobs can have of the node. The memory is 0 if it is unknown. */
bool slurm_node_shape(const struct slurm_node *node, struct shape *shape, struct reading *reading,
                      struct origin origin, struct failure *failure);

#endif
