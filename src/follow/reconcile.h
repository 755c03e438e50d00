/* Making the scheduler's holds those that are wanted.
 *
 * It goes in rounds, and reads the scheduler back after each that wrote. A node that passes from
 * one hold to another is fenced first, and a hold that can't be resized is replaced by way of a
 * stand-in, which keeps its cores and jobs meanwhile:
 *
 *     create stand-in, move jobs, remove hold;  create hold, move jobs back, remove stand-in
 *
 * Each state on that way is one that a later round knows how to go on from.
 */
#ifndef EARMARK_FOLLOW_RECONCILE_H
#define EARMARK_FOLLOW_RECONCILE_H

#include "follow/desired.h"

/* Leaves in each desired hold whether it is kept, or why not. It fails only if the step can't go
 * on. */
bool reconcile(struct step *step, struct desired_holds *desired);

#endif
