/* A follower keeps one scheduler in step with the plan, by repeating one step:
 *
 *     observe the scheduler, and claim it          backend.h, step.h
 *     record what it has, as facts                 observed.h
 *     turn the plan into the holds that it needs   desired.h
 *     apply the difference, and read it back       reconcile.h
 *     report which promises are enforced           status.h
 *
 * It reaches earmark only by requests. Nothing that it remembers from one step to the next is
 * needed to be right, so it can be killed at any point.
 */
#ifndef EARMARK_FOLLOW_FOLLOWER_H
#define EARMARK_FOLLOW_FOLLOWER_H

#include "earmark.h"
#include "follow/backend.h"

struct follow_settings {
    bool dry_run;
    bool leave_jobs;  /* running jobs end with their hold, rather than being moved out of it */
    int64_t interval; /* the most seconds between steps */
    int64_t lapse; /* the seconds that what a back end puts up for a moment outlasts the follower */
    int64_t assumed_limit; /* how much longer a job without a limit is taken to run; or NEVER */
    void (*tell)(bool trouble, const char *text, void *context);
    void *context;
};

struct follower;

/* Takes over the back end. */
struct follower *follower_create(struct earmark *earmark, struct backend *backend,
                                 const struct follow_settings *settings);

/* Gives up its claim. */
void follower_destroy(struct follower *follower);

/* Fails as FAILURE_DENIED if it is no admin, or the cluster has another follower. `*changes` counts
 * what it did, or would do. */
bool follower_step(struct follower *follower, int64_t *changes, struct failure *failure);

/* Tells of each setting that would keep a promise or a policy from working. It needs no claim. */
bool follower_check(struct follower *follower, int64_t *findings, struct failure *failure);

/* Removes all that this database's followers made in the scheduler, and lets the jobs run on. */
bool follower_undo(struct follower *follower, int64_t *changes, struct failure *failure);

/* Whether there is something new to enforce, since a step that succeeded. It waits up to a second
 * for that, and asks only earmark. */
bool follower_await_news(struct follower *follower);

/* Lengthens a running Slurm job, if its lease may be. The caller owns the reply. */
json_t *follower_extend_job(struct follower *follower, const char *id, int64_t seconds);

#endif
