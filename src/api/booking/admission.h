/* The answer to a request for a new or changed promise, with a refusal's reason and offers. */
#ifndef EARMARK_API_BOOKING_ADMISSION_H
#define EARMARK_API_BOOKING_ADMISSION_H

#include "api/booking/decision.h"

/* Refuses a proposal with a new start or end beyond the booking horizon. */
bool admit_times(struct call *call, const struct booking_part *proposal, json_t *reply);

/* Decides on the booking's parts, which are then ready to enact, and moves contracts for them. The
 * reply gains a `conflict` if they are granted in spite of one, and the call's cause says if that
 * took force.
 */
bool admit(struct call *call, struct booking *booking, json_t *reply);

/* Sets `conflict` to what is in the way of a proposal that was not granted. */
void put_obstacle(json_t *reply, const struct booking_part *proposal);

#endif
