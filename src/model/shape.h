/* Amounts of the things that a node has. */
#ifndef EARMARK_MODEL_SHAPE_H
#define EARMARK_MODEL_SHAPE_H

#include <stdbool.h>
#include <stdint.h>

#include "base/text.h"

struct shape {
    int64_t cores, mebibytes, gpus;
};

enum resource {
    RESOURCE_CORES,
    RESOURCE_MEMORY,
    RESOURCE_GPUS,
    RESOURCE_TYPES,
};

/* Indexed by enum resource: "cores", "memory" and "GPUs". */
extern const char *const resource_words[];

/* "3 cores", "64G of memory" or "1 GPU". The amount is not negative. */
struct short_text amount_text(enum resource resource, int64_t amount);

#define FOR_EACH_RESOURCE(each) for (enum resource each = 0; (each) < RESOURCE_TYPES; (each)++)

/* A weight counts parts of a core. Halves to tenths, and sixteenths, are whole numbers of them. */
#define WEIGHT_OF_A_CORE INT64_C(10080)

static inline int64_t shape_amount(struct shape shape, enum resource resource)
{
    return resource == RESOURCE_CORES    ? shape.cores
           : resource == RESOURCE_MEMORY ? shape.mebibytes
                                         : shape.gpus;
}

static inline bool shape_equal(struct shape a, struct shape b)
{
    return a.cores == b.cores && a.mebibytes == b.mebibytes && a.gpus == b.gpus;
}

/* How many such slots there is room for. The slot has something. */
int64_t shape_slots(struct shape room, struct shape slot);

/* The weight of the same share of a node's cores as the amount is of its resource, rounded down. It
 * is 0 if the node has none. */
int64_t shape_worth(struct shape node, enum resource resource, int64_t amount);

/* What the slot's dominant resource is worth: that of which it takes the largest share of a node.
 */
int64_t shape_weight(struct shape node, struct shape slot);

/* How much of the resource goes with so many of a node's cores, rounded down. */
int64_t shape_share(struct shape node, enum resource resource, int64_t cores);

/* So many of a node's GPUs, with their share of its memory and cores, and at least one core. */
struct shape shape_for_gpus(struct shape node, int64_t gpus);

/* The most GPUs that can be had, with their share, of what is left of a node: singly or, where it
 * has fewer cores than GPUs, together. */
int64_t shape_free_gpus(struct shape node, struct shape left);

#endif
