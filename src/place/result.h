/* The outcome of looking for nodes: who goes where, or what is in the way. */
#ifndef EARMARK_PLACE_RESULT_H
#define EARMARK_PLACE_RESULT_H

#include "count/room.h"
#include "place/repack.h"

enum obstacle {
    OBSTACLE_NONE,
    OBSTACLE_COUNT,       /* room.h says no */
    OBSTACLE_CAPACITY,    /* a proof: the nodes' shape */
    OBSTACLE_NODES_TAKEN, /* a proof: what can't move leaves no place */
    OBSTACLE_GAVE_UP,
};

struct move {
    const struct promise *promise;
    GArray *placement;
};

/* Starts as zeroes. */
struct placement_result {
    GArray *placement; /* the draft's */
    bool placement_broken;
    GArray *moves; /* struct move: what goes elsewhere to make room */
    /* If there is no place: */
    enum obstacle obstacle;
    struct shortage shortage;
    GPtrArray *blockers; /* the promises in the way, or NULL if it is all that are in force */
    int64_t retry_at;    /* with a proof, no start before this would do; or 0 */
};

void placement_result_clear(struct placement_result *result);

/* Takes the placement of the witness's subject, and those of the others that really differ. */
void placement_result_from(const struct witness *witness, struct placement_result *result);

#endif
