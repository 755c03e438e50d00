/* A job is one window of a contract, as the planner sees it: gangs to fit under a limit. */
#ifndef EARMARK_CONTRACTS_JOB_H
#define EARMARK_CONTRACTS_JOB_H

#include "base/budget.h"
#include "count/timeline.h"
#include "model/details.h"

/* A stage: so many gangs, each of which takes `cores` for `duration` without a break. */
struct job_stage {
    int64_t gangs, cores, duration;
};

struct contract_job {
    int64_t arrival, deadline;
    enum mode mode;
    const struct job_stage *tasks;
    int count;
    GArray *waves; /* its plan, as struct wave that count gangs */
};

/* The cores that are taken, by jobs that are planned and by all else. */
struct load {
    struct timeline taken;
    int64_t limit;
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

/* The least that any plan could take: in seconds, were there no limit, and in core-seconds. */
int64_t job_length(const struct contract_job *job);
double job_area(const struct contract_job *job);

/* The core-seconds that are free in [start, end). */
double load_free_area(struct load *load, int64_t start, int64_t end);

#endif
