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
        from = load_first_start(load, task, from, latest);
        if (from == NEVER)
            return false;
        int64_t fitting =
            gangs == 1 ? 1
                       : MIN(gangs, load_gangs_fitting(load, task, from, from + task->duration));
        load_charge(load, 1);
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

/* The stages of one choice, as struct ranked: the one stage, or all of them with the hardest first,
 * by one measure or another. */
static GArray *stages_of_choice(const struct load *load, const struct contract_job *job, int choice)
{
    GArray *stages = g_array_sized_new(FALSE, FALSE, sizeof(struct ranked), (guint)job->count);
    if (job->mode == MODE_ANY)
        return g_array_append_vals(stages, &(struct ranked){0, choice}, 1);
    enum resource resource = job_dominant(load, job);
    for (int stage = 0; stage < job->count; stage++) {
        const struct job_stage *task = &job->tasks[stage];
        const double ranks[ORDERS] = {(double)task->takes[resource] * (double)task->duration,
                                      (double)task->duration, (double)task->takes[resource],
                                      -(double)task->duration};
        g_array_append_vals(stages, &(struct ranked){ranks[choice], stage}, 1);
    }
    g_array_sort(stages, by_rank);
    return stages;
}

static gboolean is_same_order(const void *first, const void *second)
{
    const struct ranked *other = (const void *)((const GArray *)second)->data;
    FOR_EACH (const struct ranked, item, (const GArray *)first)
        if (item->stage != other++->stage)
            return false;
    return true;
}

/* The first stage has the room to itself, so if all are needed, no plan ends before it does. That
 * raises `*least_end`. */
static bool plan_stages(struct load *load, struct contract_job *job, const GArray *stages,
                        int64_t *least_end)
{
    for (guint i = 0; i < stages->len; i++) {
        int stage = g_array_index(stages, struct ranked, i).stage;
        bool planned = plan_stage(load, job, stage, job->arrival);
        if (i == 0 && job->mode == MODE_ALL)
            *least_end = MAX(*least_end, planned ? job_end(job) : NEVER);
        if (!planned)
            return false;
    }
    return true;
}

/* Of the stages, or of the orders, the first that ends soonest. */
static bool plan_best_choice(struct load *load, struct contract_job *job)
{
    struct contract_job trial = *job;
    g_autoptr(GArray) best = NULL;
    g_autoptr(GPtrArray) tried = g_ptr_array_new_with_free_func((GDestroyNotify)g_array_unref);
    int choices = job->mode == MODE_ANY ? job->count : ORDERS;
    int64_t least_end = 0;
    for (int choice = 0; choice < choices && least_end <= trial.deadline; choice++) {
        GArray *stages = stages_of_choice(load, job, choice);
        bool is_new = job->mode == MODE_ANY ||
                      !g_ptr_array_find_with_equal_func(tried, stages, is_same_order, NULL);
        g_ptr_array_add(tried, stages);
        if (is_new && plan_stages(load, &trial, stages, &least_end)) {
            trial.deadline = job_end(&trial) - 1;
            if (trial.deadline < least_end || choice + 1 == choices)
                return true;
            details_set_array(&best, g_array_copy(trial.waves));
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
