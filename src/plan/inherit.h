/* What a new or changed promise keeps of its place, and what it still needs. Private to src/plan.
 */
#ifndef EARMARK_PLAN_INHERIT_H
#define EARMARK_PLAN_INHERIT_H

#include "plan/board.h"

/* Gives the board's subject the pieces that it keeps from the promise that it replaces, and wants
 * for slots that may go anywhere. Slots that must go on certain nodes are put there, whatever is in
 * the way, and are listed in `taken` as struct holding. A promise that shrinks keeps its busy
 * nodes, and needs nothing. Slots that lacked a place before are not asked for now. */
void inherit(struct board *board, GArray *taken);

#endif
