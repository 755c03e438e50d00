/* The outcome of looking for nodes: who goes where, or what is in the way. */
#ifndef EARMARK_PLACE_RESULT_H
#define EARMARK_PLACE_RESULT_H

#include "count/room.h"
#include "place/repack.h"

enum hindrance {
    HINDRANCE_NONE,
    HINDRANCE_COUNT,       /* room.h says no */
    HINDRANCE_CAPACITY,    /* a proof: the nodes' shape, memory or GPUs */
    HINDRANCE_NODES_TAKEN, /* a proof: what can't move leaves no place */
    HINDRANCE_GAVE_UP,
};

struct move {
    const struct promise *promise;
    GArray *placement;
};

/* Starts as zeroes. */
struct arrangement {
    GArray *placement; /* the draft's */
    bool unsettled;
    GArray *moves; /* struct move, by serial: what goes elsewhere to make room */
    /* If there is no place: */
    enum hindrance hindrance;
    struct shortage shortage;
    const char *resource; /* "memory" or "GPUs", if that is what is short */
    GPtrArray *blockers;  /* the promises in the way, or NULL if it is all that are in force */
    int64_t retry_at;     /* with a proof, no start before this would do; or 0 */
};

void arrangement_clear(struct arrangement *arrangement);

/* Takes the placement of the board's subject, and those of the others that really differ. */
void arrangement_from(const struct board *board, struct arrangement *arrangement);

#endif
