/* A back end: the verbs by which a follower reads and changes one kind of scheduler.
 *
 * A verb fails as FAILURE_UNAVAILABLE if the scheduler can't be reached or understood, which ends
 * the step; as FAILURE_REFUSED if something is in the way for now; and else as FAILURE_INVALID.
 *
 * create, resize, remove and move are called under the claim, and never in a dry run. Any other
 * verb that writes sees to both itself: with step_claim() and step->dry_run, or through actions.h.
 */
#ifndef EARMARK_FOLLOW_BACKEND_H
#define EARMARK_FOLLOW_BACKEND_H

#include "follow/cluster.h"

struct backend;
struct desired_hold;
struct desired_holds;
struct step;

/* For a scheduler in which holds can't simply be created and resized, or need more than that to be
 * kept. Each may be NULL. */
struct reconcile_hooks {
    /* In place of the reconciler and of all verbs and hooks for holds, where a hold is not one
     * thing in the scheduler. It marks each desired one as `kept` or says why not, and adds those
     * that the scheduler then has to the cluster. */
    bool (*apply)(struct step *step, struct desired_holds *desired);

    /* Sets `clashes` or `altered` in a hold of the scheduler's that only looks as desired. */
    void (*inspect)(const struct step *step, struct hold *has, const struct hold *wanted);

    /* Before each round, which is to change these struct desired_hold. */
    bool (*begin_round)(struct step *step, const struct desired_holds *desired,
                        const GPtrArray *due);

    /* In place of one create or resize. It may get only nearer to what is desired. */
    bool (*revise)(struct step *step, const struct desired_holds *desired,
                   const struct desired_hold *target);

    /* Gets a hold out of the way of one that it exchanges nodes with. `wanted` may be NULL. */
    bool (*set_aside)(struct step *step, struct hold *hold, const struct hold *wanted);

    /* Whether a hold that is not desired is a temporary one, made for that other. */
    bool (*serves)(const struct hold *hold, const struct hold *wanted);

    /* Whether one that has no jobs should still stay until its successor has been made. */
    bool (*is_worth_keeping)(const struct step *step, const struct hold *hold,
                             const struct hold *successor);

    /* After the last round of every step. It may give any desired hold a `shortfall`. */
    bool (*finish)(struct step *step, struct desired_holds *desired);
};

struct verbs {
    void (*destroy)(struct backend *backend);

    /* Fills the cluster's name and nodes, and the back end's capabilities. */
    bool (*observe_nodes)(struct backend *backend, struct cluster *cluster,
                          struct failure *failure);

    /* Fills its jobs and holds, which are empty. */
    bool (*observe_work)(struct backend *backend, struct cluster *cluster, struct failure *failure);

    bool (*create)(struct step *step, const struct hold *hold); /* or the hook `revise` */
    bool (*resize)(struct step *step, const struct hold *old, const struct hold *hold);
    bool (*remove)(struct step *step, const struct hold *hold);

    /* How users submit a job to these holds, or NULL. The caller frees it. */
    char *(*usage)(struct step *step, const char *holds, const struct desired_hold *first);

    /* The rest may be NULL. */

    /* Fills the jobs once the pools and the plan are known, where their ends depend on those. */
    bool (*observe_jobs)(struct step *step);

    /* Puts the jobs in these holds, or in none given NULL. Without it they stay as they are when
     * their hold is removed, and `remove` sees to them. */
    bool (*move)(struct step *step, const GPtrArray *jobs, const char *holds);

    /* Restates a desired hold in the scheduler's own terms: its access, which has the promise's
     * lists, and perhaps more at the end of its name. It sets the `remark` if some are left out.
     * After FAILURE_INVALID the access lets in nobody new. */
    bool (*restate)(struct step *step, struct desired_hold *target);

    /* Changes what `follower.pool` is told of the pool of such nodes, where the capabilities don't
     * say it all. Returns false if that can't be known for now. */
    bool (*describe)(struct step *step, const struct node *node, json_t *scheduler);

    /* The `projects` of `follower.users`, which the caller owns; or NULL if they are not known. */
    json_t *(*users)(struct step *step);

    /* Adds the jobs that have finished since then, as struct job, to the array. */
    bool (*history)(struct step *step, int64_t since, GArray *jobs);

    /* Makes the scheduler's limits and pending jobs agree with the reply to `shares`. */
    bool (*keep_shares)(struct step *step, const json_t *shares);

    /* Calls step_warn() for each setting that would keep a promise or one of these shares from
     * working, and says what to change. It writes nothing. */
    bool (*check)(struct step *step, const json_t *shares);

    /* Removes all else that followers of this database made, once the holds are gone. */
    bool (*undo)(struct step *step, const json_t *shares);

    struct reconcile_hooks hooks;
};

struct capabilities {
    bool ahead; /* it takes holds that have not started, and ends them itself */
    /* It can hold these on part of a node. Where it can't, whole nodes are promised instead. */
    bool gpus, memory;
};

struct backend {
    const struct verbs *verbs;
    const char *title; /* for messages */
    const char *tag;   /* the follower's, once it has one: it begins the names of its holds */
    struct capabilities can;
};

/* It follows only the nodes in these partitions, which have commas between them; or all, given
 * NULL. */
struct backend *slurm_backend(const char *partitions);
struct backend *exec_backend(const char *program);

/* Each text may be NULL, and must outlast the back end. */
struct kubernetes_settings {
    const char *kubeconfig, *context;
    const char *selector; /* by their labels, of the nodes to follow */
    int64_t notice; /* the seconds before a hold that its nodes close and their pods are told */
    bool evict_budgeted, evict_bare;
};

/* It fails if there is no usable kubeconfig. */
struct backend *kubernetes_backend(const struct kubernetes_settings *settings,
                                   struct failure *failure);

/* The YAML that an admin installs in that back end's cluster. The caller frees it. */
char *kubernetes_manifests(struct backend *backend, struct failure *failure);

#endif
