/* Making the scheduler's holds those that are wanted.
 *
 * It goes in rounds, and reads the scheduler back after each that wrote. Holds shrink before others
 * grow, and one gives up a node before another gets it. Whatever state a round is cut short in, a
 * later one goes on from that.
 */
#ifndef EARMARK_FOLLOW_RECONCILE_H
#define EARMARK_FOLLOW_RECONCILE_H

#include "follow/desired.h"

/* Leaves in each desired hold whether it is kept, or why not. It fails only if the step can't go
 * on. */
bool reconcile(struct step *step, struct desired_holds *desired);

#endif
