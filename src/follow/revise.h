/* Bringing one hold to what is wanted. */
#ifndef EARMARK_FOLLOW_REVISE_H
#define EARMARK_FOLLOW_REVISE_H

#include "follow/desired.h"

/* Whether the scheduler's hold is as wanted. */
bool revise_is_needless(const struct step *step, const struct hold *has, const struct hold *wanted);

/* Whether a hold that has not started is on cores that a job or an earlier hold will still have. */
bool revise_clashes(const struct step *step, const struct hold *hold);

/* Whether a hold has jobs or cores to pass on to its successor. */
bool revise_is_of_use(const struct step *step, const struct hold *hold, const struct hold *next);

/* Creates, resizes or replaces the hold. It may get only nearer to what is wanted. */
bool revise(struct step *step, const struct desired_holds *desired, struct desired_hold *target);

/* Removes the hold, leaving its jobs with a stand-in that blocks nothing. `wanted` may be NULL. */
bool revise_set_aside(struct step *step, struct hold *hold, const struct hold *wanted);

/* Drops the nodes on which a fence would stall the jobs of a hold, and keep out nobody else. */
void revise_spare_whole_holds(const struct cluster *cluster, GArray *nodes);

#endif
