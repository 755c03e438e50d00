/* Every field that an operation can take, as fields_read() leaves it. operations.c says which
 * belong to each operation, and what they mean there. */
#ifndef EARMARK_API_ARGS_H
#define EARMARK_API_ARGS_H

#include "api/follow_args.h"
#include "api/policy_args.h"
#include "api/server_args.h"

enum find {
    FIND_SIZE,
    FIND_END,
    FIND_START,
};

enum unit {
    UNIT_NODES,
    UNIT_CORES,
};

enum import_format {
    IMPORT_CSV,
    IMPORT_POOLS,
    IMPORT_SLURM_CONF,
    IMPORT_SCONTROL,
    IMPORT_MAUI,
};

/* Indexed by enum find and enum unit. */
extern const char *const find_names[];
extern const char *const unit_names[];

struct args {
    const char *pool, *project, *name, *user, *text;
    const char *on, *per_node, *add, *remove, *repeat, *note, *qos;
    struct id id, reservation;
    struct number kind, start, end, duration, nodes, slots, occurrence, at;
    struct number flexible, first_available, skip_conflicts;
    struct number cores, memory, gpus, headroom, advisory, until_released;
    struct number all, find, unit, down, format, since, after, last;
    json_t *members, *changes, *leases, *requests;
    json_t *slot, *users, *groups, *accounts, *stages;
    struct number arrival, deadline, gang, mode, prefer, fixed;
    struct policy_args policy;
    struct server_args server;
    struct follow_args follow;
};

/* The fields that any request may carry. */
struct envelope {
    const char *op, *tz, *as, *key;
    struct number now, unprivileged, force, dry_run;
};

#endif
