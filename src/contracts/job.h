/* A job is one window of a contract, as the planner sees it: gangs to fit under a limit. */
#ifndef EARMARK_CONTRACTS_JOB_H
#define EARMARK_CONTRACTS_JOB_H

#include "base/budget.h"
#include "count/timeline.h"
#include "model/details.h"

/* A stage: so many gangs, each of which takes so much of each resource for `duration` without a
 * break. */
struct job_stage {
    int64_t gangs, duration;
    int64_t takes[RESOURCE_TYPES]; /* 0 of what the load doesn't count */
};

struct contract_job {
    int64_t arrival, deadline;
    enum mode mode;
    const struct job_stage *tasks;
    int count;
    GArray *waves; /* its plan, as struct wave that count gangs */
};

/* What is taken of each resource, by jobs that are planned and by all else. */
struct load {
    struct timeline taken[RESOURCE_TYPES];
    int64_t limit[RESOURCE_TYPES];
    int64_t work; /* about how many searches of the timeline have been made */
    struct budget *budget;
};

static inline void load_charge(struct load *load, int64_t searches)
{
    load->work += searches;
    budget_spend(load->budget, WORK_A_LOOKUP * searches);
}

/* Whether a search that may bring the load's work up to `most` can go on. */
static inline bool load_may_work(const struct load *load, int64_t most)
{
    return load->work < most && !budget_exceeded(load->budget);
}

void load_empty(struct load *load);

/* The first start from `from` to `latest` at which a gang of the stage fits, or NEVER. */
int64_t load_first_start(struct load *load, const struct job_stage *task, int64_t from,
                         int64_t latest);

/* Each gives an instant of [start, end), or `end`: the first without room for so many more gangs of
 * the stage, and the first at which the load differs from `start`'s. */
int64_t load_first_lacking(const struct load *load, const struct job_stage *task, int64_t gangs,
                           int64_t start, int64_t end);
int64_t load_next_change(const struct load *load, int64_t start, int64_t end);

/* Likewise, the first that is over a limit. */
int64_t load_first_over(const struct load *load, int64_t start, int64_t end);

/* How many more gangs of the stage could run throughout [start, end). */
int64_t load_gangs_fitting(const struct load *load, const struct job_stage *task, int64_t start,
                           int64_t end);

/* Adds the waves to the load or, with a sign of -1, takes them out. */
void load_count(struct load *load, const struct contract_job *job, const GArray *waves,
                int64_t sign);

/* Adds a wave to the job's plan, and to the load. */
void job_add_wave(struct load *load, struct contract_job *job, int stage, int64_t start,
                  int64_t gangs);

/* Takes the waves from this index on out of the job's plan, and out of the load. */
void job_drop_waves(struct load *load, struct contract_job *job, guint from);

/* Makes these waves the job's plan, which is empty, if they fit. */
bool job_try_waves(struct load *load, struct contract_job *job, const GArray *waves);

/* When the job's plan ends. */
int64_t job_end(const struct contract_job *job);

/* The least that any plan could take: in seconds, were there no limit, and of a resource times
 * seconds. */
int64_t job_length(const struct contract_job *job);
double job_area(const struct contract_job *job, enum resource resource);

/* The resource of which the job needs the most, for its limit. */
enum resource job_dominant(const struct load *load, const struct contract_job *job);

/* Whether so much of each resource, times seconds, is free in [start, end). */
bool load_has_area(struct load *load, const double *needed, int64_t start, int64_t end);

#endif
