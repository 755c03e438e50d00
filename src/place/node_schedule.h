/* The puzzle that a search solves: units, each of which needs one node for all of its interval,
 * and a lane for each node that lists the units on it. Private to src/place.
 *
 *     lane 0   [--a--)  [----b----)        pending: [--d--)
 *     lane 1      [---c---)     [-e-)
 *
 * A lane may be overfull, where the witness was so already. Nothing is ever put where it doesn't
 * fit.
 */
#ifndef EARMARK_PLACE_NODE_SCHEDULE_H
#define EARMARK_PLACE_NODE_SCHEDULE_H

#include "place/node_use.h"

enum {
    NOWHERE = -1
};

struct unit {
    struct node_use use;
    const struct promise *promise; /* NULL for a track, which stands for its followers */
    const GArray *pin;             /* the nodes that it is limited to, or NULL */
    int32_t node;                  /* where it is or, while pending, where it would like to be */
    int32_t leader;                /* the track that it follows, or NOWHERE */
    int32_t weight;                /* how hard it has been to place */
    bool whole, fixed, fluid, yields;
};

struct schedule_entry {
    int64_t start, end;
    int64_t reach; /* the latest end of this entry and all before it */
    int32_t unit;
    bool bound; /* it is fixed or pinned, and so can't go with its lane */
};

struct node_schedule {
    struct schedule_entry *entries; /* by start */
    int32_t count, room;
    bool closed; /* its node is not in the pool */
};

struct lanes {
    struct shape node;
    GArray *units;
    GArray *pending; /* int32_t */
    struct node_schedule *lanes;
    int32_t count;
    int64_t work; /* about how many entries have been looked at */
};

/* `nodes` is the set of the open lanes, each below `count`. */
void lanes_init(struct lanes *lanes, struct shape node, const GArray *nodes, int32_t count);
void lanes_clear(struct lanes *lanes);

/* The pointer lasts until a unit is added. */
static inline struct unit *lanes_unit(const struct lanes *lanes, int32_t index)
{
    return &g_array_index(lanes->units, struct unit, index);
}

/* The new unit is in no lane, and not pending. */
int32_t lanes_add_unit(struct lanes *lanes, struct unit unit);

void lanes_put(struct lanes *lanes, int32_t unit, int32_t node);
void lanes_lift(struct lanes *lanes, int32_t unit);
void lanes_queue(struct lanes *lanes, int32_t unit);

/* Puts `slots` of the unit on the node. Returns a unit for the rest of them, or NOWHERE. */
int32_t lanes_put_some(struct lanes *lanes, int32_t unit, int32_t node, int64_t slots);

/* No entry before this index ends after `time`. */
int32_t lane_seek(const struct node_schedule *lane, int64_t time);

/* The first instant from `time` on at which the lane has anything, or NEVER. */
int64_t lane_empty_until(const struct node_schedule *lane, int64_t time);

bool lanes_allow(const struct lanes *lanes, const struct unit *unit, int32_t node);

/* How many slots like the unit's would fit on the node, beside all its units or the fixed ones. */
int64_t lanes_room(struct lanes *lanes, const struct unit *unit, int32_t node, bool only_fixed);

/* Until when, from its start, one slot like the unit's would fit on the node. */
int64_t lanes_room_until(struct lanes *lanes, const struct unit *unit, int32_t node);

/* Widens [*start, *end) until it cuts no entry of either lane. Fails if it then has a bound one. */
bool lanes_widen(struct lanes *lanes, int32_t one, int32_t other, int64_t *start, int64_t *end);

/* Exchanges the lanes' entries within such an interval. All nodes are alike, so both still fit. */
void lanes_swap(struct lanes *lanes, int32_t one, int32_t other, int64_t start, int64_t end);

#endif
