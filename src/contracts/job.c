#include "contracts/job.h"

static void count_wave(struct load *load, const struct contract_job *job, const struct wave *wave,
                       int64_t sign)
{
    timeline_add(&load->taken, wave->start, wave->end,
                 sign * wave->count * job->tasks[wave->stage].cores);
    load_charge(load, 2);
}

void load_count(struct load *load, const struct contract_job *job, const GArray *waves,
                int64_t sign)
{
    FOR_EACH (const struct wave, wave, waves)
        count_wave(load, job, wave, sign);
}

void job_add_wave(struct load *load, struct contract_job *job, int stage, int64_t start,
                  int64_t gangs)
{
    struct wave wave = {start, start + job->tasks[stage].duration, gangs, stage};
    g_array_append_val(job->waves, wave);
    count_wave(load, job, &wave, 1);
}

void job_drop_waves(struct load *load, struct contract_job *job, guint from)
{
    for (guint i = from; i < job->waves->len; i++)
        count_wave(load, job, &g_array_index(job->waves, struct wave, i), -1);
    g_array_set_size(job->waves, from);
}

bool job_try_waves(struct load *load, struct contract_job *job, const GArray *waves)
{
    FOR_EACH (const struct wave, wave, waves) {
        int64_t level = load->limit - wave->count * job->tasks[wave->stage].cores;
        load_charge(load, 1);
        if (timeline_first_above(&load->taken, wave->start, wave->end, level) < wave->end) {
            job_drop_waves(load, job, 0);
            return false;
        }
        job_add_wave(load, job, (int)wave->stage, wave->start, wave->count);
    }
    return true;
}

int64_t job_end(const struct contract_job *job)
{
    int64_t end = job->arrival;
    FOR_EACH (const struct wave, wave, job->waves)
        end = MAX(end, wave->end);
    return end;
}

int64_t job_length(const struct contract_job *job)
{
    int64_t length = job->tasks[0].duration;
    for (const struct job_stage *task = job->tasks + 1; task < job->tasks + job->count; task++) {
        if (job->mode == MODE_ANY)
            length = MIN(length, task->duration);
        else
            length = job->mode == MODE_ALL ? MAX(length, task->duration) : length + task->duration;
    }
    return length;
}

double job_area(const struct contract_job *job)
{
    double total = 0;
    for (const struct job_stage *task = job->tasks; task < job->tasks + job->count; task++) {
        double area = (double)task->gangs * (double)task->cores * (double)task->duration;
        total = job->mode == MODE_ANY && task > job->tasks ? MIN(total, area) : total + area;
    }
    return total;
}

double load_free_area(struct load *load, int64_t start, int64_t end)
{
    double area = 0;
    while (start < end) {
        struct run run = timeline_run(&load->taken, start, end, INT64_MIN, load->limit);
        area += (double)(load->limit - run.value) * (double)(run.end - start);
        start = run.end;
        load_charge(load, 1);
    }
    return area;
}
