#include "contracts/earliest.h"

enum {
    MOST_WORK_ON_GAPS = 3000000,
    ORDERS = 4,
};

bool plan_gangs(struct load *load, struct contract_job *job, int stage, int64_t gangs, int64_t from)
{
    const struct job_stage *task = &job->tasks[stage];
    int64_t latest = job->deadline - task->duration;
    while (gangs > 0) {
        from = from <= latest ? load_first_room(load, task, from, latest + 1) : from;
        if (from > latest)
            return false;
        int64_t end = from + task->duration;
        int64_t fitting = MIN(gangs, load_gangs_fitting(load, task, from, end));
        load_charge(load, 2);
        if (fitting == 0) {
            from = load_first_lacking(load, task, 1, from, end);
            continue;
        }
        job_add_wave(load, job, stage, from, fitting);
        gangs -= fitting;
    }
    return true;
}

static bool plan_stage(struct load *load, struct contract_job *job, int stage, int64_t from)
{
    return plan_gangs(load, job, stage, job->tasks[stage].gangs, from);
}

static const struct wave *last_wave(const struct contract_job *job)
{
    return &g_array_index(job->waves, struct wave, job->waves->len - 1);
}

/* No gang starts before its wave in `bounds` does. */
static bool plan_in_order(struct load *load, struct contract_job *job, const GArray *bounds)
{
    FOR_EACH (const struct wave, bound, bounds) {
        int64_t from = bound->start;
        if (job->waves->len > 0)
            from = MAX(from, last_wave(job)->stage == bound->stage ? last_wave(job)->start
                                                                   : last_wave(job)->end);
        if (!plan_gangs(load, job, (int)bound->stage, bound->count, from))
            return false;
    }
    return true;
}

/* Sets the bounds to the plan's starts, raised until each gang lasts until the next one starts.
 * Returns whether any was raised. */
static bool close_gaps(const struct contract_job *job, GArray *bounds)
{
    bool raised = false;
    int64_t next_start = 0;
    g_array_set_size(bounds, 0);
    for (guint i = job->waves->len; i-- > 0;) {
        struct wave wave = g_array_index(job->waves, struct wave, i);
        for (; wave.count > 0 && wave.end < next_start; wave.count--) {
            next_start -= wave.end - wave.start;
            g_array_append_vals(bounds, &(struct wave){next_start, 0, 1, wave.stage}, 1);
            raised = true;
        }
        if (wave.count > 0) {
            g_array_append_val(bounds, wave);
            next_start = wave.start;
        }
    }
    struct wave *waves = (struct wave *)(void *)bounds->data;
    for (guint i = 0; i < bounds->len / 2; i++) {
        struct wave swapped = waves[i];
        waves[i] = waves[bounds->len - 1 - i];
        waves[bounds->len - 1 - i] = swapped;
    }
    return raised;
}

static bool plan_sequence(struct load *load, struct contract_job *job)
{
    g_autoptr(GArray) bounds = waves_new();
    for (int stage = 0; stage < job->count; stage++)
        g_array_append_vals(bounds, &(struct wave){job->arrival, 0, job->tasks[stage].gangs, stage},
                            1);
    for (int64_t most = load->work + MOST_WORK_ON_GAPS;
         load_may_work(load, most) && plan_in_order(load, job, bounds);) {
        if (job->mode == MODE_ORDER || !close_gaps(job, bounds))
            return true;
        job_drop_waves(load, job, 0);
    }
    job_drop_waves(load, job, 0);
    return false;
}

struct ranked {
    double rank;
    int stage;
};

static int by_rank(const void *first, const void *second)
{
    const struct ranked *a = first;
    const struct ranked *b = second;
    return (a->rank < b->rank) - (a->rank > b->rank);
}

/* The hardest stage goes first, by one measure or another. */
static bool plan_side_by_side(struct load *load, struct contract_job *job, int order)
{
    g_autoptr(GArray) stages = g_array_new(FALSE, FALSE, sizeof(struct ranked));
    enum resource resource = job_dominant(load, job);
    for (int stage = 0; stage < job->count; stage++) {
        const struct job_stage *task = &job->tasks[stage];
        const double ranks[ORDERS] = {(double)task->takes[resource] * (double)task->duration,
                                      (double)task->duration, (double)task->takes[resource],
                                      -(double)task->duration};
        g_array_append_vals(stages, &(struct ranked){ranks[order], stage}, 1);
    }
    g_array_sort(stages, by_rank);
    FOR_EACH (struct ranked, item, stages)
        if (!plan_stage(load, job, item->stage, job->arrival))
            return false;
    return true;
}

/* Of the stages, or of the orders, the first that ends soonest. */
static bool plan_best_choice(struct load *load, struct contract_job *job)
{
    struct contract_job trial = *job;
    g_autoptr(GArray) best = NULL;
    for (int choice = 0; choice < (job->mode == MODE_ANY ? job->count : ORDERS); choice++) {
        if (job->mode == MODE_ANY ? plan_stage(load, &trial, choice, job->arrival)
                                  : plan_side_by_side(load, &trial, choice)) {
            trial.deadline = job_end(&trial) - 1;
            if (best)
                g_array_unref(best);
            best = g_array_copy(trial.waves);
        }
        job_drop_waves(load, &trial, 0);
    }
    return best && job_try_waves(load, job, best);
}

bool plan_earliest(struct load *load, struct contract_job *job)
{
    if (job->mode == MODE_ORDER || job->mode == MODE_ORDER_NO_GAP)
        return plan_sequence(load, job);
    if (job->count > 1)
        return plan_best_choice(load, job);
    bool planned = plan_stage(load, job, 0, job->arrival);
    if (!planned)
        job_drop_waves(load, job, 0);
    return planned;
}
