/* The back end for Slurm, which it reaches through Slurm's own commands. Private to this folder.
 * docs/slurm.md says why each thing is done as it is. */
#ifndef EARMARK_FOLLOW_SLURM_SLURM_H
#define EARMARK_FOLLOW_SLURM_SLURM_H

#include "follow/desired.h"

/* 2090: Slurm's own "infinite" is a year. */
#define SLURM_NEVER INT64_C(3786912000)

/* Nothing is reserved after that, which leaves room to work in. */
#define STAGING (SLURM_NEVER + 1000)
#define PARKING (SLURM_NEVER + 2000) /* for holds that are postponed */

/* A QoS that an owner's jobs have inside the owner's reservations ends with this. */
#define INSIDE_SUFFIX "-reserved"

/* An argument vector. */
#define ARGS(...) ((const char *const[]){__VA_ARGS__, NULL})

struct slurm {
    struct backend backend;
    char **environment;
    char **partitions; /* those that it follows, or NULL for all */
    char *cluster;     /* NULL until its configuration has been read */
    bool has_accounting, has_lua;
    bool needs_associations; /* it knows only the users and accounts that have one */
    GArray *fence;           /* its nodes, or NULL if there is none */
    int64_t fence_end;
    GPtrArray *scratch;      /* the names of the helper reservations that Slurm has */
    GHashTable *allocations; /* each running job's CPUs, which are asked for only once */
    GHashTable *made;        /* the cores on each node of the holds that this process made */
    json_t *ties;            /* for an owner's QoS, the one that stands for it inside holds */
    json_t *displaced;       /* when later holds were moved in vain for one, by name and version */
    json_t *associations;    /* [{account, user, qos}] */
    json_t *qos;             /* {name: {priority, limit}} */
    GHashTable *associated;  /* "user=NAME" and "account=NAME" */
    int64_t accounts_read_at;
    guint accounts_read_for; /* the plan's digest then */
};

static inline struct slurm *slurm_of(const struct step *step)
{
    return (struct slurm *)step->backend;
}

/* commands.c */

char **slurm_environment(void);

/* The command's output, which the caller frees; or NULL, with Slurm's words as the failure. */
char *slurm_read(struct slurm *slurm, const char *const *argv, struct failure *failure);
bool slurm_do(struct step *step, const char *const *argv);

/* "StartTime=uts1798303752", or "StartTime=now" for a time that has come. */
struct short_text slurm_time(const char *key, int64_t time);

/* Each of these two takes further settings, NULL-terminated. */

/* On all of the hold's nodes, or on its cores of them. Without `access` it is root's. */
bool slurm_create(struct step *step, const struct hold *hold, const char *const *settings);
bool slurm_update(struct step *step, const char *name, const char *const *settings);
bool slurm_delete(struct step *step, const char *name);

/* Whether a change failed for want of the reservation. Slurm purges one that has ended whenever it
 * likes. */
bool slurm_found_none(const struct step *step);

void slurm_add_access(GStrvBuilder *settings, const json_t *access);

/* Cuts the text into lines, or into fields. Returns NULL after the last. */
char *slurm_cut(char **text, const char *separator);

/* The value of " Key=" in one of scontrol's lines, or NULL if it has none or that means none. The
 * caller frees it. */
char *slurm_value(const char *line, const char *key);

/* -1 unless the text, which may be NULL, is only digits. */
int64_t slurm_number(const char *text);
int64_t slurm_number_at(const char *line, const char *key);

/* Adds IDs such as "0-3,8" of one node, which has `threads` of them a core. */
bool slurm_add_ids(GArray *ids, const char *text, int64_t node, int64_t threads);

/* state.c, jobs.c */

bool slurm_observe_nodes(struct backend *backend, struct cluster *cluster, struct failure *failure);
bool slurm_observe_holds(struct slurm *slurm, struct cluster *cluster, struct failure *failure);
bool slurm_observe_jobs(struct slurm *slurm, struct cluster *cluster, struct failure *failure);
bool slurm_history(struct step *step, int64_t since, GArray *jobs);

/* names.c */

/* That of the hold that keeps this one's jobs and cores while it is made anew. */
char *name_of_stand_in(const char *name);
bool name_is_stand_in(const char *name);

/* Borrowed from the name, or NULL. */
const char *name_qos(const char *name);

/* Whether it can be a user, group, account or QoS on a command line: it is no option, and has no
 * separator. */
bool name_is_plain(const char *name);

/* Adds the QoS that its promise is tied to, if any, to a desired hold's name. */
bool name_tie(struct step *step, struct desired_hold *target);

/* replace.c */

void slurm_inspect(const struct step *step, struct hold *has, const struct hold *wanted);
bool slurm_revise(struct step *step, const struct desired_holds *desired,
                  const struct desired_hold *target);
bool slurm_set_aside(struct step *step, struct hold *hold, const struct hold *wanted);
bool slurm_stands_in(const struct hold *hold, const struct hold *wanted);
bool slurm_has_cores_for(const struct step *step, const struct hold *hold,
                         const struct hold *successor);

/* slurm.c */

/* `like`, which may be NULL, is a hold whose cores it should have, as far as it can. It leaves in
 * `hold` the start and cores that it got, which may be fewer, but are some that `like` lacks if
 * any such were asked for. */
bool slurm_create_like(struct step *step, struct hold *hold, struct hold *like);
bool slurm_can_resize(const struct hold *old, const struct hold *hold, int64_t now);

/* fence.c */

/* "<tag>.~<role>": no promise's hold has such a name. */
struct short_text slurm_scratch_name(const struct slurm *slurm, const char *role);
bool slurm_clear_scratch(struct step *step);

/* Starts no outsider's job on these nodes either, until the step ends or the fence lapses. */
bool slurm_fence(struct step *step, const GArray *nodes);
bool slurm_fence_handovers(struct step *step, const struct desired_holds *desired,
                           const GPtrArray *due);
bool slurm_leave_fence(struct step *step, const struct desired_holds *desired);
bool slurm_end_fence_at(struct step *step, int64_t end);

/* cores.c */

bool slurm_create_cores(struct step *step, struct hold *hold, struct hold *like);

/* Moves a hold that has not started out of everything's way, with the jobs that wait for it. */
bool slurm_postpone(struct step *step, struct hold *hold);

/* access.c */

bool slurm_restate(struct step *step, struct desired_hold *target);

/* accounts.c */

/* Reads the associations and QoS, unless that was done a moment ago. */
bool slurm_read_accounts(struct step *step);

/* Whether Slurm would refuse this "user" or "account". False if that can't be told. */
bool slurm_lacks_association(struct step *step, const char *key, const char *name);

/* Runs a command under the claim, except in a dry run. */
bool slurm_manage(struct step *step, const char *const *argv);

/* Adds the QoS if it is missing, and gives it the priority unless that is NULL. */
bool slurm_ensure_qos(struct step *step, const char *name, const char *priority);
bool slurm_limit_qos(struct step *step, const char *name, int64_t cpus);

/* To the project's account; or else, given NULL, to all who have the other QoS. */
bool slurm_grant_qos(struct step *step, const char *qos, const char *project, const char *other);

/* shares.c */

bool slurm_keep_shares(struct step *step, const json_t *shares);

#endif
