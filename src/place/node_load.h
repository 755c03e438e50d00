/* How much of one node is in use, step by step through time. Private to src/place. */
#ifndef EARMARK_PLACE_NODE_LOAD_H
#define EARMARK_PLACE_NODE_LOAD_H

#include "place/node_use.h"

/* It lasts until the next step, and the last for ever. */
struct load_step {
    int64_t start;
    struct shape used;
};

/* The first step starts before every instant, and each differs from the one before. */
struct node_load {
    struct load_step *steps;
    guint count, room;
};

/* Makes it empty. It must be all zeroes, or have been reset before. */
void node_load_reset(struct node_load *load);
void node_load_clear(struct node_load *load);

/* The index of the step that is in force at `time`. */
guint node_load_seek(const struct node_load *load, int64_t time);

static inline int64_t node_load_step_end(const struct node_load *load, guint index)
{
    return index + 1 < load->count ? load->steps[index + 1].start : NEVER;
}

/* Adds so many slots, or takes them away, during [start, end). */
void node_load_add(struct node_load *load, int64_t start, int64_t end, struct shape slot,
                   int64_t slots);

/* Adds what the uses, an array of struct node_use, take together by the rule of node_use.h or, with
 * a sign of -1, takes it away. It is quickest if they are by start. */
void node_load_add_uses(struct node_load *load, const GArray *uses, int sign);

/* How many slots like `wanted` fit throughout its times, if it offsets nothing. */
int64_t node_load_room(const struct node_load *load, const struct node_use *wanted,
                       struct shape node);

#endif
