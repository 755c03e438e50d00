/* The one decision: may the drafts of a booking be recorded? Real requests, questions and the
 * trials of offers all come here. */
#ifndef EARMARK_ADMIT_DECIDE_H
#define EARMARK_ADMIT_DECIDE_H

#include "admit/part.h"

/* Refuses a part with a new start or end beyond the booking horizon. */
bool decide_times(struct call *call, const struct booking_part *part, struct verdict *verdict);

/* Holds the booking to the horizon, to policy, and to what each pool has. Its parts are then ready
 * to apply; a contract is recorded already. What it moves or records is the caller's to undo.
 *
 * The verdict gets the refusal, but no account of it. `*at_fault` is the part that it is about, or
 * that is granted in spite of a shortage; or NULL. The call's cause says if that took force. */
bool decide(struct call *call, struct booking *booking, enum effort effort, struct verdict *verdict,
            const struct booking_part **at_fault);

/* Drafts and decides, and says nothing of why it fails. The caller clears the booking, and undoes
 * what it did. */
bool decide_quietly(const struct call *call, struct booking *booking, enum effort effort);

/* Only the first half of that. */
bool booking_draft_quietly(const struct call *call, struct booking *booking);

#endif
