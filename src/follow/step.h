/* What the parts of a follower's step share. Private to src/follow. */
#ifndef EARMARK_FOLLOW_STEP_H
#define EARMARK_FOLLOW_STEP_H

#include "base/json.h"
#include "base/text.h"
#include "follow/follower.h"

struct follower {
    struct earmark *earmark;
    struct backend *backend;
    struct follow_settings settings;
    char *id, *tag;
    char *cluster;      /* that it has claimed */
    int64_t claimed_at; /* on the monotonic clock */
    bool has_checked;
    int64_t seen;    /* when the last step that was finished began, or 0 */
    json_t *unsplit; /* why these nodes could not leave their pool, and when to try again */
    json_t *users;   /* as they were last told */
    int64_t metered;
    int64_t seq;       /* of the log, when it last read the plan */
    guint plan_digest; /* of what there was to enforce then */
    json_t *synced;    /* a digest of each pool's last `sync` */
    int64_t synced_at, metered_at;
    GHashTable *backoffs; /* the reconciler's, by name of hold */
    GHashTable *warned;   /* the warnings of the last step, which are not repeated */
};

struct step {
    struct follower *follower;
    struct backend *backend;
    struct cluster *cluster;
    struct failure *failure;
    bool dry_run;
    bool undoing;       /* no hold is to stay, and no job to end with one */
    json_t *dry_writes; /* in a dry run, the writes that would have been made */
    json_t *pools;      /* the cluster's, by name */
    json_t *plan;
    json_t *projects; /* with their members, once they are needed */
    GHashTable *warned;
    int64_t changes; /* that it has told of */
    int64_t writes;  /* to holds and jobs, which call for reading them back */
};

/* Observes the scheduler. Close the step either way. */
bool step_open(struct step *step, struct follower *follower, struct failure *failure);
void step_close(struct step *step);

/* Observes its jobs and holds anew. */
bool step_review(struct step *step);

/* Takes or renews the claim, if that is due. Call it before each change to the scheduler. */
bool step_claim(struct step *step);

/* Learns the tag without claiming anything, to tell whose the holds are. */
bool step_learn_tag(struct step *step);

/* These three take over the request. A dry run is answered as if its writes had been made. */

/* The reply, whatever it says. The caller owns it. */
json_t *follower_send(struct follower *follower, json_t *request);

/* The reply, or NULL unless it is ok. The caller owns it. */
json_t *step_ask(struct step *step, json_t *request);

/* The same, for a request or a list of them that is to be carried out whole. */
json_t *step_write(struct step *step, json_t *requests);

/* It differs whenever what there is to enforce does. */
guint plan_digest(const json_t *plan);
bool step_read_plan(struct step *step);

/* The list of the project's members, which may be NULL. */
bool step_members(struct step *step, const char *project, const json_t **members);

/* Whether the scheduler holds "gpus" or "memory" on part of a node, in this promise's pool. */
bool step_pool_holds(const struct step *step, const json_t *promise, const char *resource);

/* Tells of a change, such as "create x", or that it would be made. */
void step_tell(struct step *step, const char *format, ...) G_GNUC_PRINTF(2, 3);

void step_warn(struct step *step, const char *format, ...) G_GNUC_PRINTF(2, 3);

/* After a failure: whether the step can't go on. */
bool step_is_over(const struct step *step);

/* After a failure: returns false if the step can't go on, and otherwise makes it a warning. */
bool step_warn_and_go_on(struct step *step, const char *subject);

#endif
