/* What becomes of a hold's jobs when it ends or is replaced. None is left held. */
#ifndef EARMARK_FOLLOW_ENDINGS_H
#define EARMARK_FOLLOW_ENDINGS_H

#include "follow/desired.h"

/* The hold of the same promise that takes over from one that is no longer wanted, or NULL. */
struct desired_hold *ending_successor(const struct step *step, const struct desired_holds *desired,
                                      const struct hold *hold);

/* Moves all the jobs to another hold, and removes the first. Those that run go only to one that is
 * `open` to them now, and otherwise outside. */
bool ending_hand_over(struct step *step, struct hold *from, const struct hold *to, bool open);

/* Sees to the jobs of a hold that is not wanted, and removes it, or ends it if some are left. */
bool ending_retire(struct step *step, const struct desired_holds *desired, struct hold *hold);

/* Sees to the jobs of the holds that end before the next step is sure to have run, since the
 * scheduler would kill or hold them. */
bool ending_anticipate(struct step *step, const struct desired_holds *desired);

#endif
