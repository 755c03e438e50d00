/* The part of a witness that a local search has looked at: some nodes, during a window of time.
 * A node is read from the index when it is first asked for, so the cost of a search follows what it
 * touches, and not the pool. Private to src/place. */
#ifndef EARMARK_PLACE_NEIGHBOURHOOD_H
#define EARMARK_PLACE_NEIGHBOURHOOD_H

#include "place/node_load.h"
#include "place/witness.h"

/* Some slots of one piece, which are all on one node or all pending. */
struct local_item {
    struct node_use use;
    const struct promise *promise;
    int64_t weight; /* of each slot: what it costs to evict */
    int64_t first_weight;
    int64_t kept_until;  /* the step of the search before which it is not to be evicted */
    int64_t piece_start; /* as the witness has it, which may be before now */
    bool fixed;
    bool given; /* the search was asked to place it, and has not yet */
    bool moved; /* the witness doesn't have it where it is */
};

struct local_node {
    GArray *items; /* struct local_item, by start */
    struct node_load load;
};

struct neighbourhood {
    struct witness *witness;
    int64_t start, end; /* only what lies wholly within these may move */
    GPtrArray *chunks;  /* each is NULL, or an array of struct local_node */
    GArray *changes;    /* each put and lift, in order */
    GArray *uses;       /* scratch */
    int64_t work;
    int64_t step; /* of the searches in it */
};

/* The window is some way round `unplaced`, an array of struct unplaced. */
void neighbourhood_init(struct neighbourhood *around, struct witness *witness,
                        const GArray *unplaced);
void neighbourhood_clear(struct neighbourhood *around);

/* The pointer lasts as long as the neighbourhood. */
struct local_node *neighbourhood_node(struct neighbourhood *around, int64_t number);

/* A pending item for those slots. */
struct local_item neighbourhood_item(const struct neighbourhood *around,
                                     const struct unplaced *unplaced);

/* How many slots like the item's would fit on the node. */
int64_t neighbourhood_room(struct neighbourhood *around, int64_t number,
                           const struct local_item *item);

/* Moves so many of a pending item's slots, which must fit, to the node. */
void neighbourhood_put(struct neighbourhood *around, int64_t number, struct local_item *item,
                       int64_t slots);

/* Takes so many slots of the node's item at `index` off it, and returns them. The items before that
 * index keep theirs. */
struct local_item neighbourhood_lift(struct neighbourhood *around, int64_t number, guint index,
                                     int64_t slots);

/* Takes back all but the first `kept` changes. */
void neighbourhood_undo(struct neighbourhood *around, guint kept);

/* Makes the moves on the witness. */
void neighbourhood_write_back(struct neighbourhood *around);

#endif
