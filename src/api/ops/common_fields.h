/* The fields that the operations of several families take. */
#ifndef EARMARK_API_OPS_COMMON_FIELDS_H
#define EARMARK_API_OPS_COMMON_FIELDS_H

#include "api/declare.h"

#define POOL FIELD(pool, NAME, "the pool, or node type", REQUIRED)
#define POOL_CHOICE                                                                                \
    FIELD(pool, NAME, "the pool, or node type; or several, with commas"),                          \
        FIELD(pools, LABELS, "several pools, of which the first that has room is used"),           \
        FIELD(needs, LABELS, "any pool that has all of these features, or this GPU model")
#define PROMISE_ID                                                                                 \
    FIELD(id, ID, "the promise, as project/name; or one occurrence, as project/name/START",        \
          REQUIRED, .of_occurrence = true),                                                        \
        FIELD(pool, NAME, "only its part in this pool")
#define TIMES(start_help)                                                                          \
    FIELD(start, TIME, start_help), FIELD(end, END, "when it ends, or 'never'"),                   \
        FIELD(duration, DURATION, "how long it lasts, in place of an end")
#define TIMES_FROM_NOW TIMES("when it starts (default: now)")
#define NODES(least_nodes, ...)                                                                    \
    FIELD(nodes, COUNT, __VA_ARGS__, .least = (least_nodes), .most = MAX_NODES)
#define PARTS(least_count)                                                                         \
    FIELD(cores, COUNT, "how many single cores; or with gpus, their cores in all",                 \
          .least = (least_count), .most = MAX_SLOTS),                                              \
        FIELD(slots, COUNT, "how many slots, in place of nodes", .least = (least_count),           \
              .most = MAX_SLOTS),                                                                  \
        FIELD(gpus, COUNT, "how many GPUs, on one node and with their share of it",                \
              .least = (least_count), .most = MAX_SLOTS),                                          \
        FIELD(spread, FLAG, "the GPUs may be on any nodes"),                                       \
        FIELD(memory, MEMORY, "with gpus, their memory in all (default: their share)")
#define SLOT                                                                                       \
    FIELD(slot, RECORD, "what each slot has, on one node (default: a core)", .items = slot_fields)
#define ON FIELD(on, HOSTS, "only on these nodes, such as n[01-04]; without a size, on all of them")
#define PER_NODE                                                                                   \
    FIELD(per_node, TEXT, "exactly so many cores or slots on each node, such as n[1-2]:8,n3:4")
#define SIZE NODES(1, "how many whole nodes"), PARTS(1), SLOT, ON, PER_NODE
#define RESERVATION FIELD(reservation, ID, "the reservation that it is in, as project/name")
#define QOS(help) FIELD(qos, LABEL, help)

#endif
