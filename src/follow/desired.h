/* The holds that the plan needs.
 *
 * The pieces of a promise, in all its pools, that start together are one hold. It lasts as long as
 * the longest, and gives up the others' nodes as they end; but a piece whose nodes are someone
 * else's by then is a hold of its own.
 */
#ifndef EARMARK_FOLLOW_DESIRED_H
#define EARMARK_FOLLOW_DESIRED_H

#include "follow/step.h"

struct desired_hold {
    struct hold *hold;
    char *stem;
    const json_t *promise; /* one of its parts, in the step's plan */
    GPtrArray *partitions; /* the names of those for its jobs, in all its pools; some may repeat */
    GArray *unheld;  /* the memory that was promised on each node, if the scheduler holds none */
    int64_t run;     /* NEVER, or what tells it from the promise's other runs */
    char *shortfall; /* why it has less than was promised, or NULL */
    bool impossible; /* it can't be put to the scheduler at all, for that reason */
    bool closed;     /* or it can, but not be opened to those whom it is for */
    char *remark;    /* on those of them who are left out, or NULL */
    char *awaiting;  /* what will pass by itself, and keeps it from being of use till then */
    bool kept;       /* the scheduler was last seen to have it */
    int writes;      /* that the scheduler took for it in this step */
    enum failure_code error; /* of the last attempt */
    char *reason;            /* for that */
};

struct desired_holds {
    GPtrArray *all; /* by start */
    GHashTable *by_name;
    GArray *awaited; /* the nodes on which first-available reservations wait for more */
};

/* There are none yet. */
void desired_init(struct desired_holds *desired);

/* Clear them either way. */
bool desired_from_plan(struct desired_holds *desired, struct step *step);
void desired_clear(struct desired_holds *desired);

/* The cores of one of a promise's pieces. The caller unrefs them. */
GArray *desired_piece_cores(const struct cluster *cluster, const json_t *promise,
                            const json_t *piece);

/* Takes over the reason. */
void desired_fall_short(struct desired_hold *target, char *reason);

/* Whether the scheduler's hold is as desired. */
bool desired_is_met(const struct step *step, const struct hold *has, const struct hold *wanted);

/* The follower's own holds that are not desired, or not as they are. The caller unrefs the array.
 */
GPtrArray *desired_outdated(const struct step *step, const struct desired_holds *desired);

#endif
