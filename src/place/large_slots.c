#include "place/large_slots.h"

#include "place/overlaps.h"

enum {
    MOST_SLOTS_A_NODE = 4 /* smaller ones waste too little */
};

/* How many like `slot` fit on a node by this resource, and the rule that follows for other sizes:
 * the weights of what is on one node add up to no more than that. */
struct size_class {
    int64_t (*amount)(struct shape shape);
    int64_t a_node, slots_a_node;
};

static int64_t cores_of(struct shape shape)
{
    return shape.cores;
}

static int64_t memory_of(struct shape shape)
{
    return shape.mebibytes;
}

static int64_t gpus_of(struct shape shape)
{
    return shape.gpus;
}

/* How many of the node's slots_a_node + 1 equal shares the slot is larger than. */
static struct shape weight_of(const struct size_class *size, struct shape slot)
{
    int64_t shares = units_for(size->amount(slot) * (size->slots_a_node + 1), size->a_node);
    return (struct shape){.cores = MAX(0, shares - 1)};
}

/* Outages may name the same nodes, so they are left out, which keeps a proof sound. */
static bool overflows(const struct witness *witness, const struct unplaced *unplaced,
                      const struct size_class *size, struct placement_result *result)
{
    g_autoptr(GArray) allocations = witness_allocations(witness, unplaced->start, unplaced->end);
    g_autoptr(GArray) uses = g_array_new(FALSE, FALSE, sizeof(struct node_use));
    FOR_EACH (struct allocation, allocation, allocations) {
        struct piece piece = allocation->piece;
        struct node_use use =
            witness_use(witness, allocation->promise, piece.start, piece.end,
                        (piece.nodes.stop - piece.nodes.first) * piece.nodes.each);
        use.slot = weight_of(size, use.slot);
        if (use.slot.cores > 0 && use.kind != KIND_OUTAGE)
            g_array_append_val(uses, use);
    }
    struct node_use wanted =
        witness_use(witness, unplaced->promise, unplaced->start, unplaced->end, 1);
    wanted.slot = weight_of(size, wanted.slot);
    struct shape pool = {.cores = size->slots_a_node * ranges_total(witness->calendar->nodes)};
    g_autoptr(GArray) steps = free_slots_over_time(uses, &wanted, pool);
    int64_t time = unplaced->start;
    FOR_EACH (struct free_slots, step, steps) {
        if (step->slots >= 0 && step->slots < unplaced->slots) {
            result->obstacle = OBSTACLE_CAPACITY;
            result->shortage =
                (struct shortage){time, unplaced->slots - step->slots, RESOURCE_CORES};
            result->retry_at = step->end;
            return true;
        }
        time = step->end;
    }
    return false;
}

bool proves_too_many_large(const struct witness *witness, struct placement_result *result)
{
    int64_t (*const amounts[])(struct shape) = {gpus_of, memory_of, cores_of};
    g_autoptr(GPtrArray) suspects = placement_suspects(witness->calendar);
    FOR_EACH (const struct unplaced, unplaced, suspects->len == 0 ? witness->unplaced : NULL) {
        struct shape slot = terms_details(&unplaced->promise->terms)->slot;
        for (size_t i = 0; i < G_N_ELEMENTS(amounts); i++) {
            struct size_class size = {amounts[i], amounts[i](witness->calendar->node), 0};
            size.slots_a_node = amounts[i](slot) > 0 ? size.a_node / amounts[i](slot) : 0;
            if (size.slots_a_node > 0 && size.slots_a_node <= MOST_SLOTS_A_NODE &&
                overflows(witness, unplaced, &size, result))
                return true;
        }
    }
    return false;
}
