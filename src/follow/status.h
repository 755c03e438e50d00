/* Telling earmark which promises the scheduler enforces. */
#ifndef EARMARK_FOLLOW_STATUS_H
#define EARMARK_FOLLOW_STATUS_H

#include "follow/desired.h"

/* Reports those that have something new to show. */
bool status_report(struct step *step, const struct desired_holds *desired);

/* Reports that none is enforced any more. */
bool status_report_undone(struct step *step);

/* obstacles.c */

enum hold_obstacle_kind {
    HOLD_UNOBSTRUCTED,
    HOLD_OBSTRUCTED_FOR_NOW, /* jobs that will end */
    HOLD_OBSTRUCTED,
};

struct hold_obstacle {
    enum hold_obstacle_kind kind;
    char *reason; /* the caller's to free. With no obstacle, it is a risk or NULL. */
};

struct hold_obstacle obstacle_to(const struct cluster *cluster, const struct desired_hold *target);

#endif
