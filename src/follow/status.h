/* Telling earmark which promises the scheduler enforces. */
#ifndef EARMARK_FOLLOW_STATUS_H
#define EARMARK_FOLLOW_STATUS_H

#include "follow/desired.h"

/* Reports those that have something new to show. */
bool status_report(struct step *step, const struct desired_holds *desired);

/* Reports that none is enforced any more. */
bool status_report_undone(struct step *step);

#endif
