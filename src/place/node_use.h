/* The rule for one node: of each resource, the sum over holders of max(leased, reserved) fits. */
#ifndef EARMARK_PLACE_NODE_USE_H
#define EARMARK_PLACE_NODE_USE_H

#include "model/promise.h"

/* Some of a node during [start, end). */
struct node_use {
    int64_t start, end;
    /* NULL if it offsets nothing: it is an outage, or its holder has only its kind. */
    const void *holder;
    enum kind kind;
    struct shape slot;
    int64_t slots;
};

/* Whether one is a lease and the other a reservation that it uses. */
static inline bool uses_offset(const struct node_use *a, const struct node_use *b)
{
    return a->holder && a->holder == b->holder && a->kind != b->kind;
}

static inline struct shape shape_plus(struct shape shape, struct shape slot, int64_t slots)
{
    return (struct shape){shape.cores + slots * slot.cores,
                          shape.mebibytes + slots * slot.mebibytes, shape.gpus + slots * slot.gpus};
}

/* The more of each resource. */
static inline struct shape shape_most(struct shape a, struct shape b)
{
    return (struct shape){MAX(a.cores, b.cores), MAX(a.mebibytes, b.mebibytes),
                          MAX(a.gpus, b.gpus)};
}

static inline bool shape_within(struct shape shape, struct shape most)
{
    return ((most.cores - shape.cores) | (most.mebibytes - shape.mebibytes) |
            (most.gpus - shape.gpus)) >= 0;
}

/* Until `end`, so many more slots would fit: below 0 if the node is overfull already. So many of
 * them would only use what their holder has of the other kind. */
struct free_slots {
    int64_t end;
    int64_t slots, covered;
};

/* The room for slots like `wanted`, from its start to its end, step by step. The caller unrefs
 * the array. The uses may be reordered. */
GArray *free_slots_over_time(GArray *uses, const struct node_use *wanted, struct shape node);

/* The least of those steps. */
struct free_slots free_slots_least(GArray *uses, const struct node_use *wanted, struct shape node);

/* The same, but quicker: once it finds that no slot fits, it doesn't say what is covered or
 * overfull. */
struct free_slots free_slots_throughout(GArray *uses, const struct node_use *wanted,
                                        struct shape node);

#endif
