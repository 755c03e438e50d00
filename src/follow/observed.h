/* From the scheduler to earmark. What it has is recorded even if that breaks promises. */
#ifndef EARMARK_FOLLOW_OBSERVED_H
#define EARMARK_FOLLOW_OBSERVED_H

#include "follow/step.h"

/* Records the nodes, others' holds, the running jobs and what is down, and then reads the plan. */
bool observed_record(struct step *step);

/* Gives projects the users of the scheduler's accounts. */
bool observed_record_users(struct step *step);

/* Meters the jobs that came and went between steps, if that is due. */
bool observed_meter(struct step *step);

/* Those of them that are over. What is metered twice counts once. */
bool observed_meter_jobs(struct step *step, const GArray *jobs);

/* The steps of observed_record(). */

/* pools.c: gives each node a pool that is marked as this cluster's, and fills the step's pools. */
bool observed_record_pools(struct step *step);

/* kinds.c: the steps of that. `taken` has the names of all pools as its keys. */
bool observed_split_pools(struct step *step, json_t *taken);
bool observed_add_pools(struct step *step, json_t *taken);

/* A node of each pool's main kind. The caller unrefs the array. */
GPtrArray *observed_typical_nodes(const struct cluster *cluster);

/* foreign.c: keeps a pinned promise for each hold that is not the follower's own. */
bool observed_record_foreign(struct step *step);

/* Whether a promise in the plan is one of those. */
bool observed_is_foreign(const json_t *promise);

/* The first of the names that a project can have. */
const char *observed_project(const char *account, const char *otherwise);

/* A list of the sizes and pins, as members of requests, that come to these cores, which are in one
 * pool, with the GPUs and memory on their nodes. Those may be NULL. A promise's slots are all
 * alike, so there can be several. The caller owns it. */
json_t *observed_sizes(const struct cluster *cluster, const GArray *cores, const GArray *gpus,
                       const GArray *mebibytes);

/* The name of the promise for one of those sizes: "job-7", "job-7~2" and so on. */
struct short_text observed_part_name(const char *name, size_t index);

/* Gives a request an end, which is "never" if that is beyond the horizon. */
void observed_put_end(json_t *request, int64_t end, int64_t horizon);

#endif
