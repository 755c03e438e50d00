/* Telling earmark which promises the scheduler enforces. */
#ifndef EARMARK_FOLLOW_STATUS_H
#define EARMARK_FOLLOW_STATUS_H

#include "follow/desired.h"

/* Reports those that have something new to show. */
bool status_report(struct step *step, const struct desired_holds *desired);

/* Reports that none is enforced any more. */
bool status_report_undone(struct step *step);

/* obstacles.c */

enum obstacle_kind {
    OBSTACLE_NONE,
    OBSTACLE_PASSING, /* jobs that will end */
    OBSTACLE_LASTING,
};

struct obstacle {
    enum obstacle_kind kind;
    char *reason; /* the caller's to free. With no obstacle, it is a risk or NULL. */
};

struct obstacle obstacle_to(const struct cluster *cluster, const struct desired_hold *target);

#endif
