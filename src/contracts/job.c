#include "contracts/job.h"

void load_empty(struct load *load)
{
    FOR_EACH_RESOURCE (resource)
        timeline_clear(&load->taken[resource]);
}

int64_t load_first_lacking(const struct load *load, const struct job_stage *task, int64_t gangs,
                           int64_t start, int64_t end)
{
    FOR_EACH_RESOURCE (resource)
        if (task->takes[resource] > 0)
            end = timeline_first_above(&load->taken[resource], start, end,
                                       load->limit[resource] - gangs * task->takes[resource]);
    return end;
}

int64_t load_first_start(struct load *load, const struct job_stage *task, int64_t from,
                         int64_t latest)
{
    int64_t too_short = 0;
    for (int i = 0, agreeing = 0; agreeing < RESOURCE_TYPES && from <= latest;
         i = (i + 1) % RESOURCE_TYPES) {
        struct stretch wanted = {from, latest, task->duration, load->limit[i] - task->takes[i]};
        int64_t start =
            task->takes[i] > 0 ? timeline_first_stretch(&load->taken[i], wanted, &too_short) : from;
        agreeing = start == from ? agreeing + 1 : 1;
        from = start;
    }
    load_charge(load, 1 + too_short);
    return from <= latest ? from : NEVER;
}

int64_t load_next_change(const struct load *load, int64_t start, int64_t end)
{
    FOR_EACH_RESOURCE (resource)
        end = timeline_run(&load->taken[resource], start, end, INT64_MIN, INT64_MAX).end;
    return end;
}

int64_t load_first_over(const struct load *load, int64_t start, int64_t end)
{
    FOR_EACH_RESOURCE (resource)
        end = timeline_first_above(&load->taken[resource], start, end, load->limit[resource]);
    return end;
}

int64_t load_gangs_fitting(const struct load *load, const struct job_stage *task, int64_t start,
                           int64_t end)
{
    int64_t gangs = INT64_MAX;
    FOR_EACH_RESOURCE (resource)
        if (task->takes[resource] > 0)
            gangs = MIN(
                gangs, (load->limit[resource] - timeline_peak(&load->taken[resource], start, end)) /
                           task->takes[resource]);
    return MAX(0, gangs);
}

static void count_wave(struct load *load, const struct contract_job *job, const struct wave *wave,
                       int64_t sign)
{
    const int64_t *takes = job->tasks[wave->stage].takes;
    FOR_EACH_RESOURCE (resource)
        if (takes[resource] > 0)
            timeline_add(&load->taken[resource], wave->start, wave->end,
                         sign * wave->count * takes[resource]);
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
        load_charge(load, 1);
        if (load_first_lacking(load, &job->tasks[wave->stage], wave->count, wave->start,
                               wave->end) < wave->end) {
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

double job_area(const struct contract_job *job, enum resource resource)
{
    double total = 0;
    for (const struct job_stage *task = job->tasks; task < job->tasks + job->count; task++) {
        double area = (double)task->gangs * (double)task->takes[resource] * (double)task->duration;
        total = job->mode == MODE_ANY && task > job->tasks ? MIN(total, area) : total + area;
    }
    return total;
}

enum resource job_dominant(const struct load *load, const struct contract_job *job)
{
    enum resource dominant = RESOURCE_CORES;
    FOR_EACH_RESOURCE (resource)
        if (job_area(job, resource) * (double)load->limit[dominant] >
            job_area(job, dominant) * (double)load->limit[resource])
            dominant = resource;
    return dominant;
}

static double free_area(struct load *load, enum resource resource, int64_t start, int64_t end)
{
    double area = 0;
    while (start < end) {
        struct run run =
            timeline_run(&load->taken[resource], start, end, INT64_MIN, load->limit[resource]);
        area += (double)(load->limit[resource] - run.value) * (double)(run.end - start);
        start = run.end;
        load_charge(load, 1);
    }
    return area;
}

bool load_has_area(struct load *load, const double *needed, int64_t start, int64_t end)
{
    FOR_EACH_RESOURCE (resource)
        if (needed[resource] > 0 && needed[resource] > free_area(load, resource, start, end))
            return false;
    return true;
}
