#include "model/shape.h"

#include "base/size.h"

__extension__ typedef __int128 wide;

const char *const resource_words[] = {"cores", "memory", "GPUs"};

struct short_text amount_text(enum resource resource, int64_t amount)
{
    return resource == RESOURCE_MEMORY
               ? short_text_of("%s of memory", memory_text(amount).text)
               : counted(amount, resource == RESOURCE_GPUS ? "GPU" : "core");
}

static int64_t scaled(wide amount, int64_t times, int64_t over)
{
    return over > 0 ? (int64_t)CLAMP(amount * times / over, -INT64_MAX / 4, INT64_MAX / 4) : 0;
}

int64_t shape_slots(struct shape room, struct shape slot)
{
    int64_t slots = INT64_MAX;
    FOR_EACH_RESOURCE (resource)
        if (shape_amount(slot, resource) > 0)
            slots = MIN(slots, shape_amount(room, resource) / shape_amount(slot, resource));
    return slots;
}

int64_t shape_worth(struct shape node, enum resource resource, int64_t amount)
{
    return scaled(amount, node.cores * WEIGHT_OF_A_CORE, shape_amount(node, resource));
}

/* The first of equals. */
static enum resource dominant_resource(struct shape node, struct shape slot)
{
    enum resource dominant = RESOURCE_CORES;
    FOR_EACH_RESOURCE (resource)
        if (shape_worth(node, resource, shape_amount(slot, resource)) >
            shape_worth(node, dominant, shape_amount(slot, dominant)))
            dominant = resource;
    return dominant;
}

int64_t shape_weight(struct shape node, struct shape slot)
{
    if (shape_equal(node, slot) || (slot.mebibytes == 0 && slot.gpus == 0))
        return slot.cores * WEIGHT_OF_A_CORE;
    enum resource dominant = dominant_resource(node, slot);
    return shape_worth(node, dominant, shape_amount(slot, dominant));
}

int64_t shape_share(struct shape node, enum resource resource, int64_t cores)
{
    return resource == RESOURCE_CORES ? cores
                                      : scaled(cores, shape_amount(node, resource), node.cores);
}

struct shape shape_for_gpus(struct shape node, int64_t gpus)
{
    return (struct shape){MAX(1, scaled(gpus, node.cores, node.gpus)),
                          scaled(gpus, node.mebibytes, node.gpus), gpus};
}

int64_t shape_free_gpus(struct shape node, struct shape left)
{
    if (node.cores >= node.gpus || left.cores == 0)
        return shape_slots(left, shape_for_gpus(node, 1));
    int64_t gpus = left.gpus;
    /* A share is rounded down. */
    FOR_EACH_RESOURCE (resource)
        if (shape_amount(node, resource) > 0)
            gpus = MIN(gpus, scaled((wide)(shape_amount(left, resource) + 1) * node.gpus - 1, 1,
                                    shape_amount(node, resource)));
    return gpus;
}
