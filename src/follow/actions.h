/* The back end's verbs as the reconciler uses them. Each renews the claim first, does nothing in a
 * dry run, and makes the step's picture of the cluster show the change. */
#ifndef EARMARK_FOLLOW_ACTIONS_H
#define EARMARK_FOLLOW_ACTIONS_H

#include "follow/step.h"

/* Returns the cluster's new hold, or NULL. */
struct hold *action_create(struct step *step, const struct hold *hold);

bool action_resize(struct step *step, struct hold *old, const struct hold *hold);

/* Frees the hold. */
bool action_remove(struct step *step, struct hold *hold);

/* Moves the jobs out of one hold and into another, or into none given NULL. */
bool action_move(struct step *step, const GPtrArray *jobs, const char *from, const char *to);

/* The jobs that run in the hold, or else those that wait for it. The caller unrefs the array. */
GPtrArray *jobs_in(const struct cluster *cluster, const struct hold *hold, bool running);

bool hold_has_jobs(const struct cluster *cluster, const struct hold *hold);

/* Tells of a change to a hold: "create NAME: its nodes, from ... until ...". */
void tell_of_hold(struct step *step, const char *verb, const struct hold *hold);

#endif
