#include "contracts/preference.h"

#include "contracts/earliest.h"
#include "contracts/exhaustive.h"

enum {
    EXHAUSTIVE_WORK = 400000,
    CROWDED_WORK = 20000, /* where the load changes too often for the search to have much hope */
    FEW_CHANGES = 64,
    FLATTENING_WORK = 1000000,
};

static bool is_crowded(const struct load *load, const struct contract_job *job)
{
    int64_t time = job->arrival;
    for (int i = 0; i < FEW_CHANGES && time < job->deadline; i++)
        time = load_next_change(load, time, job->deadline);
    return time < job->deadline;
}

bool plan_somehow(struct load *load, struct contract_job *job)
{
    return plan_earliest(load, job) ||
           (job->mode == MODE_ALL && job->count > 1 &&
            plan_exhaustively(load, job, 1,
                              is_crowded(load, job) ? CROWDED_WORK : EXHAUSTIVE_WORK));
}

/* Plans the job in a mirror, with time and its stages running backwards. Returns the waves, or
 * NULL. */
static GArray *latest_waves(const struct load *load, const struct contract_job *job)
{
    int64_t mirror = job->arrival + job->deadline;
    struct load mirrored = {.budget = load->budget};
    FOR_EACH_RESOURCE (resource) {
        GArray *batch = timeline_batch_new();
        for (int64_t time = job->arrival; time < job->deadline;) {
            struct run run =
                timeline_run(&load->taken[resource], time, job->deadline, INT64_MIN, INT64_MAX);
            timeline_batch_add(batch, mirror - run.end, mirror - time, run.value);
            time = run.end;
        }
        timeline_add_batch(&mirrored.taken[resource], batch);
        mirrored.limit[resource] = load->limit[resource];
    }
    g_autofree struct job_stage *tasks = g_new(struct job_stage, (size_t)job->count);
    for (int stage = 0; stage < job->count; stage++)
        tasks[stage] = job->tasks[job->count - 1 - stage];
    g_autoptr(GArray) waves = waves_new();
    bool planned =
        plan_somehow(&mirrored, &(struct contract_job){job->arrival, job->deadline, job->mode,
                                                       tasks, job->count, waves});
    load_empty(&mirrored);
    FOR_EACH (struct wave, wave, waves)
        *wave = (struct wave){mirror - wave->end, mirror - wave->start, wave->count,
                              job->count - 1 - wave->stage};
    return planned ? g_steal_pointer(&waves) : NULL;
}

static int64_t peak_under(const struct timeline *taken, const struct contract_job *job)
{
    int64_t peak = 0;
    FOR_EACH (const struct wave, wave, job->waves)
        peak = MAX(peak, timeline_peak(taken, wave->start, wave->end));
    return peak;
}

/* A binary search for the lowest limit that it fits under. */
void plan_flatten(struct load *load, struct contract_job *job, enum resource resource)
{
    g_autoptr(GArray) best = g_array_copy(job->waves);
    int64_t peak = peak_under(&load->taken[resource], job);
    int64_t limit = load->limit[resource];
    job_drop_waves(load, job, 0);
    int64_t most_work = load->work + FLATTENING_WORK;
    for (int64_t too_low = 0; too_low + 1 < peak && load_may_work(load, most_work);) {
        load->limit[resource] = too_low + (peak - too_low) / 2;
        if (!plan_earliest(load, job)) {
            too_low = load->limit[resource];
            continue;
        }
        peak = peak_under(&load->taken[resource], job);
        g_array_append_vals(g_array_set_size(best, 0), job->waves->data, job->waves->len);
        job_drop_waves(load, job, 0);
    }
    load->limit[resource] = limit;
    job_try_waves(load, job, best);
}

void plan_prefer(struct load *load, struct contract_job *job, enum preference preference)
{
    if (preference == PREFER_FLAT)
        plan_flatten(load, job, job_dominant(load, job));
    if (preference != PREFER_LATE)
        return;
    g_autoptr(GArray) before = g_array_copy(job->waves);
    job_drop_waves(load, job, 0);
    g_autoptr(GArray) later = latest_waves(load, job);
    job_try_waves(load, job, later ? later : before);
}
