/* The back end for Slurm, which it reaches through Slurm's own commands. Private to this folder.
 * docs/slurm.md says what it can hold. */
#ifndef EARMARK_FOLLOW_SLURM_SLURM_H
#define EARMARK_FOLLOW_SLURM_SLURM_H

#include "base/text.h"
#include "follow/desired.h"

/* 2090: Slurm's own "infinite" is a year. */
#define SLURM_NEVER INT64_C(3786912000)

/* Nothing is reserved after that, which leaves room to work in. */
#define STAGING (SLURM_NEVER + 1000)
#define PARKING (SLURM_NEVER + 2000) /* for holds that are postponed */

/* A QoS that an owner's jobs have inside the owner's reservations ends with this. */
#define INSIDE_SUFFIX "-reserved"

/* Versions, as 100 * major + minor. */
enum {
    NO_CORE_LISTS = 2311,  /* CoreCnt takes only a total, and CoreIDs comes at once */
    NO_NOBODY = 2511,      /* the user of that name can't be in a reservation */
    HOLDS_GPUS = 2605,     /* before, reservations of GPUs let outsiders in, or keep too many out */
    MAY_CAP_MEMORY = 2302, /* a default over MaxMemPerNode is not known to stop a job */
    SUBACCOUNTS = 2302,    /* a partition's accounts stand for those below them too */
};

struct slurm {
    struct backend backend;
    char **environment;
    char **partitions;       /* those that it follows, or NULL for all */
    json_t *settings;        /* of slurm.conf, as text by key */
    json_t *licences;        /* how many there are of each */
    json_t *partition_lines; /* scontrol's line for each, by name */
    int64_t configured_at;
    int version;
    bool has_accounting, has_lua, counts_memory;
    bool needs_associations; /* it knows only the users and accounts that have one */
    GArray *fence;           /* its nodes, or NULL if there is none */
    int64_t fence_end;
    GArray *loan; /* the nodes that are lent, or NULL if there is no loan */
    int64_t loan_end;
    json_t *borrowers;       /* when each job was last put in the loan */
    GPtrArray *scratch;      /* the names of the helper reservations that Slurm has */
    GHashTable *allocations; /* each running job's CPUs, which are asked for only once */
    GHashTable *made;        /* the cores on each node of the holds that this process made */
    json_t *ties;            /* for an owner's QoS, the one that stands for it inside holds */
    json_t *markers;         /* the names of the QoS that have one, as keys */
    json_t *displaced;       /* when later holds were moved in vain for one, by name and version */
    json_t *associations;    /* [{account, user, qos}] */
    json_t *parents;         /* the account above each, or null */
    json_t *qos;             /* {name: {priority, cpus, gpus, description}}, with -1 for no limit */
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

/* Fails as Slurm does when cores are not to be had. */
bool slurm_busy(struct step *step);

/* "StartTime=uts1798303752", or "StartTime=now" for a time that has come. */
struct short_text slurm_time(const char *key, int64_t time);

/* Each of these two takes further settings, NULL-terminated. */

/* On all of the hold's nodes, or on its cores and GPUs of them. Without `access` it is root's, and
 * its licences are left to an update, unless it has nothing else. */
bool slurm_create(struct step *step, const struct hold *hold, const char *const *settings);
bool slurm_update(struct step *step, const char *name, const char *const *settings);
bool slurm_delete(struct step *step, const char *name);

/* Whether a change failed for want of the reservation. Slurm purges one that has ended whenever it
 * likes. */
bool slurm_found_none(const struct step *step);

void slurm_add_access(GStrvBuilder *settings, const json_t *access);
void slurm_add_licences(GStrvBuilder *settings, const struct cluster *cluster,
                        const struct hold *hold);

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

/* Minutes and seconds, with hours and days in front if there are any. NEVER for any word. */
int64_t slurm_duration(const char *text);

/* The GPUs in a text such as "gpu:a100:2(S:0),gpu:1,mps:100", which may be NULL. */
int64_t slurm_count_gpus(const char *gres);

/* Those in a text such as "matlab:2,ansys", which may be NULL. The caller unrefs the ranges. */
GArray *slurm_licences_in(const struct cluster *cluster, const char *text);

bool slurm_not_understood(struct failure *failure, const char *command, const char *line);

/* config.c */

/* Reads the settings, partitions and licences, unless that was done a moment ago. */
bool slurm_configure(struct slurm *slurm, struct failure *failure);

/* "" if it has none. */
const char *slurm_setting(const struct slurm *slurm, const char *key);

/* nodes.c, holds.c, jobs.c, allocations.c */

bool slurm_observe_nodes(struct backend *backend, struct cluster *cluster, struct failure *failure);
bool slurm_observe_holds(struct slurm *slurm, struct cluster *cluster, struct failure *failure);
bool slurm_observe_jobs(struct slurm *slurm, struct cluster *cluster, struct failure *failure);

/* Fails as FAILURE_REFUSED if a new reservation of cores has others than were asked for, or some
 * that another has at the same time. */
bool slurm_read_back(struct step *step, const struct hold *hold);

/* Gives each running job its cores, GPUs and memory on each node. */
bool slurm_allocate(struct slurm *slurm, struct cluster *cluster, struct failure *failure);

/* Whether a pending job waits for nothing but room. */
bool slurm_could_start(const struct job *job);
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

/* Another hold that has some of its cores at the same time, or NULL. With `only_senior`, it is one
 * that this is to give way to: somebody else's, or the earlier. */
const struct hold *slurm_rival(const struct step *step, const struct hold *hold, bool only_senior);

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

/* The names of the reservations that there have been since then, by number. The caller owns them.
 */
json_t *slurm_past_holds(struct step *step, int64_t since);

/* Accounting's log of this action, from one time to another and with both: [{time, actor, where,
 * info}]. The caller owns it. */
json_t *slurm_transactions(struct step *step, const char *action, int64_t first, int64_t last);

/* Runs a command under the claim, except in a dry run. */
bool slurm_manage(struct step *step, const char *const *argv);

json_t *slurm_users(struct step *step);

/* old_qos.c */

/* Which of an owner's QoS and its companion version 0.1.0 added. */
enum old_qos {
    OLD_QOS_NONE,
    OLD_QOS_COMPANION,
    OLD_QOS_BOTH,
};

bool slurm_trace_qos(struct step *step, const char *name, enum old_qos *added);

/* markers.c */

struct short_text slurm_marker_name(const struct slurm *slurm, const char *qos);

/* Leaves one for each companion, and no others. */
bool slurm_keep_markers(struct step *step);

/* qos.c */

/* Whether it is a companion that this cluster's followers made or use. */
bool slurm_is_companion(const struct slurm *slurm, const char *name);

/* What users ask for, to get this QoS. */
struct short_text slurm_asked_qos(const struct slurm *slurm, const char *name);

/* Adds an owner's QoS and its companion if they are missing. Fails if the site has a QoS of the
 * companion's name. */
bool slurm_ensure_qos(struct step *step, const char *name, const char *project);

/* Each is -1 for no limit. */
bool slurm_limit_qos(struct step *step, const char *name, int64_t cpus, int64_t gpus);

/* To the project's account, and the companion to all who have it. */
bool slurm_grant_qos(struct step *step, const char *name, const char *project);

/* The owners' QoS that this cluster's followers have kept. The caller frees them. */
GStrv slurm_kept_qos(const struct slurm *slurm);

/* Lets nothing new start under one that no policy has, unless it is there for others too. */
bool slurm_close_qos(struct step *step, const char *name);

/* Puts one back as it was found, as far as that harms no job. */
bool slurm_give_up_qos(struct step *step, const char *name);
bool slurm_undo_qos(struct step *step, const json_t *shares);

/* A job that has started meanwhile, or may not have that QoS, keeps its own. */
bool slurm_change_job_qos(struct step *step, struct job *job, const char *qos, const char *why);

/* partitions.c */

/* As `scontrol` shows it, or "". */
const char *slurm_partition_line(const struct slurm *slurm, const char *partition);

/* Whether all jobs of the partition with this line get whole nodes. */
bool slurm_is_exclusive(const char *line);

bool slurm_is_default_partition(const struct slurm *slurm, const char *name);

/* The most that any job can have with each of the node's cores, if it has that for all; else 0. */
int64_t slurm_memory_per_core(const struct slurm *slurm, const struct node *node);

/* Whether accounting counts GPUs, and those of this model unless it is NULL. */
bool slurm_tracks_gpus(const struct slurm *slurm, const char *model);
bool slurm_describe(struct step *step, const struct node *node, json_t *scheduler);

/* Gives it a shortfall if a partition for its jobs is not up, or lacks its nodes. */
void slurm_check_partitions(const struct step *step, struct desired_hold *target);
char *slurm_usage(struct step *step, const char *holds, const struct desired_hold *first);

/* memory.c */

/* Whether jobs that ask for no memory leave enough for one another, however they fill the node. */
bool slurm_defaults_fit(const struct slurm *slurm, const struct node *node);

/* Raises the `memory_per_core` of the node's pool to what such a job gets. */
bool slurm_count_default_memory(struct step *step, const struct node *node);

/* Gives it a shortfall if it has part of a node where the defaults don't fit. */
void slurm_check_default_memory(const struct step *step, struct desired_hold *target);

/* lending.c */

struct short_text slurm_loan_name(const struct slurm *slurm);
bool slurm_lend(struct step *step, const struct desired_holds *desired);

/* check.c */

bool slurm_check(struct step *step, const json_t *shares);

/* The part of that which each step repeats, since policies come and go. */
void slurm_check_shares(struct step *step, const json_t *shares);

/* shares.c */

bool slurm_keep_shares(struct step *step, const json_t *shares);

#endif
