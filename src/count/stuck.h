/* A node that is down counts once, whatever is stuck on it. So the sums leave out the slots that
 * can't leave such a node: a running lease's, its reservation's beside them, and those that a pin
 * has no other room for. What could move still counts, since it is owed another node.
 *
 * A curve here is ranges of slots over time. The caller unrefs each. */
#ifndef EARMARK_COUNT_STUCK_H
#define EARMARK_COUNT_STUCK_H

#include "count/calendar.h"

/* The promise's stuck slots, worked out afresh. */
GArray *stuck_slots(const struct calendar *calendar, const struct promise *promise);

/* All of its slots that are placed on nodes that are down, whether or not they could move. */
GArray *slots_on_down_nodes(const struct calendar *calendar, const struct promise *promise);

/* The rest are the calendar's, to keep its sums so. */

/* Call the first before a promise changes or goes, and the second once it has changed or come. */
void stuck_forget(struct calendar *calendar, const struct promise *promise);
void stuck_note(struct calendar *calendar, const struct promise *promise);

/* The same for all promises at once. */
void stuck_forget_all(struct calendar *calendar);
void stuck_note_all(struct calendar *calendar);

/* Call it once a running lease of this holder's that is or was exposed has come, changed or gone.
 */
void stuck_note_holder(struct calendar *calendar, const struct holder *holder);

/* Call it once the clock has moved from `before`. */
void stuck_note_time(struct calendar *calendar, int64_t before);

#endif
