/* A witness with a draft on it, as a promise that the calendar doesn't have. Private to src/place.
 */
#ifndef EARMARK_PLACE_TRIAL_H
#define EARMARK_PLACE_TRIAL_H

#include "place/place.h"

struct draft_trial {
    struct witness witness;
    struct promise *subject;
    struct holder *new_holder;
    GArray *taken;
};

/* The subject has no place yet. */
void trial_open(struct draft_trial *trial, const struct draft *draft);
void trial_close(struct draft_trial *trial);

#endif
