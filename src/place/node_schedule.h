/* What a search solves: items, each of which needs one node for all of its interval,
 * and a schedule for each node that lists the items on it. Private to src/place.
 *
 *     node 0   [--a--)  [----b----)        pending: [--d--)
 *     node 1      [---c---)     [-e-)
 *
 * A schedule may be overfull, where the witness was so already. Nothing is ever put where it
 * doesn't fit.
 */
#ifndef EARMARK_PLACE_NODE_SCHEDULE_H
#define EARMARK_PLACE_NODE_SCHEDULE_H

#include "place/node_use.h"

enum {
    NOWHERE = -1
};

struct item {
    struct node_use use;
    const struct promise *promise; /* NULL for a pair, which stands for its followers */
    const GArray *pin;             /* the nodes that it is limited to, or NULL */
    int32_t node;                  /* where it is or, while pending, where it would like to be */
    int32_t first_node;            /* where the witness has it, or NOWHERE */
    int32_t leader;                /* the pair that it follows, or NOWHERE */
    int32_t weight;                /* how hard it has been to place */
    bool whole, fixed, flexible, yields;
};

struct schedule_entry {
    int64_t start, end;
    int64_t reach; /* the latest end of this entry and all before it */
    int32_t item;
    bool bound; /* it is fixed or pinned, and so can't go with its schedule */
};

struct node_schedule {
    struct schedule_entry *entries; /* by start */
    int32_t count, room;
    bool closed; /* its node is not in the pool */
};

struct schedules {
    struct shape node;
    GArray *items;
    GArray *pending; /* int32_t */
    struct node_schedule *of_node;
    int32_t count;
    int64_t work; /* about how many entries have been looked at */
};

/* `nodes` is the set of the open nodes, each below `count`. */
void schedules_init(struct schedules *schedules, struct shape node, const GArray *nodes,
                    int32_t count);
void schedules_clear(struct schedules *schedules);

/* The pointer lasts until an item is added. */
static inline struct item *schedules_item(const struct schedules *schedules, int32_t index)
{
    return &g_array_index(schedules->items, struct item, index);
}

/* The new item is in no schedule, and not pending. */
int32_t schedules_add_item(struct schedules *schedules, struct item item);

void schedules_put(struct schedules *schedules, int32_t item, int32_t node);
void schedules_lift(struct schedules *schedules, int32_t item);
void schedules_queue(struct schedules *schedules, int32_t item);

/* Puts `slots` of the item on the node. Returns an item for the rest of them, or NOWHERE. */
int32_t schedules_put_some(struct schedules *schedules, int32_t item, int32_t node, int64_t slots);

/* No entry before this index ends after `time`. */
int32_t schedule_seek(const struct node_schedule *schedule, int64_t time);

/* The first instant from `time` on at which the schedule has anything, or NEVER. */
int64_t schedule_empty_until(const struct node_schedule *schedule, int64_t time);

bool schedules_allow(const struct schedules *schedules, const struct item *item, int32_t node);

/* How many slots like the item's would fit on the node, beside all its items or the fixed ones. */
int64_t schedules_room(struct schedules *schedules, const struct item *item, int32_t node,
                       bool only_fixed);

/* Until when, from its start, one slot like the item's would fit on the node. */
int64_t schedules_room_until(struct schedules *schedules, const struct item *item, int32_t node);

/* Widens [*start, *end) until it cuts no entry of either schedule. Fails if it then has a bound
 * one. */
bool schedules_widen(struct schedules *schedules, int32_t one, int32_t other, int64_t *start,
                     int64_t *end);

/* Exchanges the schedules' entries within such an interval. All nodes are alike, so both still fit.
 */
void schedules_swap(struct schedules *schedules, int32_t one, int32_t other, int64_t start,
                    int64_t end);

#endif
