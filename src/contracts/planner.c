#include "contracts/planner.h"

#include <string.h>

#include "contracts/contract.h"
#include "contracts/earliest.h"
#include "contracts/preference.h"
#include "contracts/together.h"
#include "count/availability.h"

enum {
    MOST_MOVED = 256,
    RINGS = 2,     /* of neighbours, and then of their neighbours */
    FEW_MOVED = 6, /* up to so many, the rings go on */
    MOST_FAILED_RESCUES = 64,
};

/* A window of a contract in the calendar that may move. */
struct movable_window {
    const struct promise *contract;
    struct span window;
    struct contract_job job;
    GArray *stored; /* its waves in the calendar */
    bool broken;
};

struct planner {
    const struct calendar *calendar;
    const struct promise *except;
    struct load load;
    bool counts[RESOURCE_TYPES];
    struct shape packed; /* see planner_pack(); all 0 if there is none */
    int failed_rescues;
    int64_t start, end;   /* the load has the calendar's demand in between */
    GPtrArray *contracts; /* oldest first; NULL until they are needed */
    GPtrArray *movables;  /* those that have been looked at */
    GHashTable *by_window;
    GArray *delays; /* struct delay */
};

static struct contract_job job_of(const struct planner *planner,
                                  const struct assignment *assignment)
{
    const struct calendar *calendar = planner->calendar;
    const GArray *stages = assignment->contract->contract.stages;
    struct job_stage *tasks = g_new0(struct job_stage, stages->len);
    struct job_stage *task = tasks;
    FOR_EACH (const struct stage, stage, stages) {
        struct shape slot = stage_slot(calendar, stage);
        int64_t a_node = shape_slots(calendar->node, slot);
        *task = (struct job_stage){stage->count / stage->gang, stage->duration, {0}};
        FOR_EACH_RESOURCE (resource)
            if (planner->counts[resource])
                task->takes[resource] = stage->gang * shape_amount(slot, resource);
        if (a_node == 0 || stage->gang > a_node * ranges_total(calendar->nodes))
            task->takes[RESOURCE_CORES] = MAX(task->takes[RESOURCE_CORES], calendar->capacity + 1);
        task++;
    }
    return (struct contract_job){MAX(assignment->arrival, calendar->now),
                                 assignment->deadline,
                                 assignment->contract->contract.mode,
                                 tasks,
                                 (int)stages->len,
                                 waves_new()};
}

static void job_clear(struct contract_job *job)
{
    g_free((struct job_stage *)job->tasks);
    g_array_unref(job->waves);
}

/* A job counts gangs, and a plan counts slots. */
static void append_plan(GArray *plan, const struct details *contract, const GArray *waves)
{
    FOR_EACH (const struct wave, wave, waves) {
        struct wave slots = *wave;
        slots.count *= contract_stage(contract, wave)->gang;
        g_array_append_val(plan, slots);
    }
}

static void free_movable(void *item)
{
    struct movable_window *movable = item;
    job_clear(&movable->job);
    g_array_unref(movable->stored);
    g_free(movable);
}

struct planner *planner_create(const struct calendar *calendar, int64_t headroom,
                               const struct promise *except, bool parts)
{
    struct planner *planner = g_new0(struct planner, 1);
    planner->calendar = calendar;
    planner->except = except;
    parts |= calendar_has(calendar, GROUP_PARTIAL);
    if (parts)
        calendar_count_all(calendar);
    FOR_EACH_RESOURCE (resource) {
        const struct counter *counter = &calendar->counters[resource];
        planner->counts[resource] = resource == RESOURCE_CORES || (parts && counter->in_force);
        if (planner->counts[resource])
            planner->load.limit[resource] =
                counter->capacity - headroom * shape_amount(calendar->node, resource);
    }
    planner->load.budget = calendar->budget;
    planner->movables = g_ptr_array_new_with_free_func(free_movable);
    planner->by_window = g_hash_table_new(NULL, NULL);
    planner->delays = g_array_new(FALSE, FALSE, sizeof(struct delay));
    return planner;
}

void planner_destroy(struct planner *planner)
{
    load_empty(&planner->load);
    if (planner->contracts)
        g_ptr_array_unref(planner->contracts);
    g_ptr_array_unref(planner->movables);
    g_hash_table_unref(planner->by_window);
    g_array_unref(planner->delays);
    g_free(planner);
}

void planner_pack(struct planner *planner, struct shape slot)
{
    planner->packed = slot;
}

/* The cores that are free, and yet of no use to the slots that are being packed. */
static void add_stranded(const struct planner *planner, GArray *batch, int64_t start, int64_t end)
{
    const struct calendar *calendar = planner->calendar;
    const struct timeline *demand = &calendar->counters[RESOURCE_CORES].demand;
    g_autoptr(GArray) slots = availability_of_slots(calendar, planner->packed, start, end);
    for (guint next = 0; start < end;) {
        struct range room = ranges_next(slots, &next, start);
        struct run taken = timeline_run(demand, start, MIN(room.stop, end), INT64_MIN, INT64_MAX);
        timeline_batch_add(
            batch, start, taken.end,
            MAX(0, calendar->capacity - taken.value - room.each * planner->packed.cores));
        start = taken.end;
    }
}

static void copy_demand(struct planner *planner, int64_t start, int64_t end)
{
    FOR_EACH_RESOURCE (resource) {
        if (!planner->counts[resource])
            continue;
        const struct timeline *demand = &planner->calendar->counters[resource].demand;
        GArray *batch = timeline_batch_new();
        if (resource == RESOURCE_CORES && planner->packed.cores > 0)
            add_stranded(planner, batch, start, end);
        for (int64_t time = start; time < end;) {
            struct run run = timeline_run(demand, time, end, INT64_MIN, INT64_MAX);
            timeline_batch_add(batch, time, run.end, run.value);
            budget_spend(planner->load.budget, WORK_A_LOOKUP);
            time = run.end;
        }
        timeline_add_batch(&planner->load.taken[resource], batch);
    }
}

static void cover(struct planner *planner, int64_t start, int64_t end)
{
    if (planner->start == planner->end)
        planner->start = planner->end = start;
    if (start < planner->start)
        copy_demand(planner, start, planner->start);
    if (end > planner->end)
        copy_demand(planner, planner->end, end);
    planner->start = MIN(planner->start, start);
    planner->end = MAX(planner->end, end);
}

void planner_suppose(struct planner *planner, enum resource resource, int64_t start, int64_t end,
                     int64_t amount)
{
    if (planner->counts[resource])
        timeline_add(&planner->load.taken[resource], start, end, amount);
}

void planner_confine(struct planner *planner, int64_t start, int64_t end, int64_t cores)
{
    struct timeline *taken = &planner->load.taken[RESOURCE_CORES];
    cover(planner, start, end);
    while (start < end) {
        struct run run = timeline_run(taken, start, end, INT64_MIN, INT64_MAX);
        timeline_add(taken, start, run.end,
                     MAX(0, planner->load.limit[RESOURCE_CORES] - run.value - cores));
        start = run.end;
    }
}

void planner_hold(struct planner *planner, const struct promise *contract)
{
    FOR_EACH (struct span, window, terms_details(&contract->terms)->contract.windows)
        g_hash_table_insert(planner->by_window, window, NULL);
}

void planner_delay(struct planner *planner, struct delay delay)
{
    g_array_append_val(planner->delays, delay);
}

int64_t planner_free_at(struct planner *planner, int64_t time)
{
    cover(planner, time, time + 1);
    return planner->load.limit[RESOURCE_CORES] -
           timeline_at(&planner->load.taken[RESOURCE_CORES], time);
}

/* NULL if that window of the contract can't move. */
static struct movable_window *movable_of(struct planner *planner, const struct promise *contract,
                                         const struct span *window)
{
    const struct calendar *calendar = planner->calendar;
    const struct details *details = contract->terms.details;
    void *known = NULL;
    if (g_hash_table_lookup_extended(planner->by_window, window, NULL, &known))
        return known;
    g_autoptr(GArray) waves = contract_waves(details, window->start, window->end);
    struct movable_window *movable = NULL;
    if (waves->len > 0 &&
        (g_array_index(waves, struct wave, 0).start > calendar->now ||
         promise_unannounced(contract)) &&
        !contract_is_leased(calendar, contract, window)) {
        movable = g_new0(struct movable_window, 1);
        struct contract_job job =
            job_of(planner, &(struct assignment){details, window->start, window->end});
        FOR_EACH (const struct delay, delay, planner->delays)
            if (delay->contract == contract && delay->window == window->start)
                job.arrival = MAX(job.arrival, delay->until);
        *movable = (struct movable_window){contract, *window, job, g_array_ref(waves), false};
        FOR_EACH (struct wave, wave, waves) {
            wave->count /= contract_stage(details, wave)->gang;
            FOR_EACH_RESOURCE (resource)
                movable->broken |= timeline_peak(&calendar->counters[resource].demand, wave->start,
                                                 wave->end) > calendar->counters[resource].capacity;
        }
        g_array_append_vals(job.waves, waves->data, waves->len);
        g_ptr_array_add(planner->movables, movable);
    }
    g_hash_table_insert(planner->by_window, (void *)window, movable);
    return movable;
}

static bool runs_during(const struct contract_job *job, int64_t start, int64_t end)
{
    FOR_EACH (const struct wave, wave, job->waves)
        if (wave->start < end && wave->end > start)
            return true;
    return false;
}

/* Those that run at some instant of [start, end), oldest first. The caller unrefs the array. */
static GPtrArray *movables_during(struct planner *planner, int64_t start, int64_t end,
                                  bool broken_too)
{
    if (!planner->contracts)
        planner->contracts = calendar_group(planner->calendar, GROUP_CONTRACTS);
    GPtrArray *found = g_ptr_array_new();
    for (guint i = 0; i < planner->contracts->len; i++) {
        const struct promise *contract = planner->contracts->pdata[i];
        const GArray *windows = terms_details(&contract->terms)->contract.windows;
        if (contract == planner->except || contract->terms.details->contract.fixed)
            continue;
        for (guint j = spans_after(windows, start);
             j < windows->len && (broken_too || found->len < MOST_MOVED); j++) {
            const struct span *window = &g_array_index(windows, struct span, j);
            if (window->start >= end)
                break;
            struct movable_window *movable = movable_of(planner, contract, window);
            if (movable && (broken_too || !movable->broken) &&
                runs_during(&movable->job, start, end))
                g_ptr_array_add(found, movable);
        }
    }
    return found;
}

/* What has to be made possible in [start, end). */
struct planning_goal {
    int64_t start, end;
    struct contract_job *job; /* one without a plan that is to get one, or NULL */
    bool must_fit;            /* the interval must end up within the limit */
};

enum progress {
    PROGRESS_DONE,
    PROGRESS_STUCK,
    PROGRESS_HOPELESS, /* moving more would not help */
};

static enum progress move_all(struct planner *planner, const GPtrArray *movables,
                              const struct planning_goal *goal)
{
    struct load *load = &planner->load;
    g_autofree struct contract_job *jobs = g_new(struct contract_job, movables->len + 1);
    int count = 0;
    for (; count < (int)movables->len; count++) {
        jobs[count] = ((struct movable_window *)movables->pdata[count])->job;
        cover(planner, jobs[count].arrival, jobs[count].deadline);
        load_count(load, &jobs[count], jobs[count].waves, -1);
    }
    bool hopeful = !goal->must_fit || load_first_over(load, goal->start, goal->end) == goal->end;
    if (goal->job) {
        hopeful = plan_somehow(load, goal->job);
        job_drop_waves(load, goal->job, 0);
        jobs[count++] = *goal->job;
    }
    if (hopeful && plan_together(load, jobs, count))
        return PROGRESS_DONE;
    for (int i = 0; i < count; i++)
        load_count(load, &jobs[i], jobs[i].waves, 1);
    return hopeful ? PROGRESS_STUCK : PROGRESS_HOPELESS;
}

/* First only those in the interval may move, and then those that are in their way too. */
static bool run_goal(struct planner *planner, const struct planning_goal *goal)
{
    int64_t start = goal->start;
    int64_t end = goal->end;
    enum progress outcome = PROGRESS_STUCK;
    for (guint ring = 0, moved = 0; outcome == PROGRESS_STUCK; ring++) {
        g_autoptr(GPtrArray) movables = movables_during(planner, start, end, false);
        if (movables->len == moved || (ring >= RINGS && movables->len > FEW_MOVED) ||
            (ring > 0 && movables->len == MOST_MOVED))
            break;
        if (budget_exceeded(planner->calendar->budget))
            break;
        moved = movables->len;
        outcome = move_all(planner, movables, goal);
        for (guint i = 0; i < movables->len; i++) {
            start = MIN(start, ((struct movable_window *)movables->pdata[i])->job.arrival);
            end = MAX(end, ((struct movable_window *)movables->pdata[i])->job.deadline);
        }
    }
    return outcome == PROGRESS_DONE;
}

static bool plan_job(struct planner *planner, struct contract_job *job, enum preference preference)
{
    if (budget_exceeded(planner->calendar->budget))
        return false;
    cover(planner, job->arrival, job->deadline);
    if (!plan_somehow(&planner->load, job) &&
        !run_goal(planner, &(struct planning_goal){job->arrival, job->deadline, job, false}))
        return false;
    plan_prefer(&planner->load, job, preference);
    return true;
}

bool planner_assign(struct planner *planner, const struct assignment *assignment, GArray *plan)
{
    struct contract_job job = job_of(planner, assignment);
    bool planned = plan_job(planner, &job, assignment->contract->contract.preference);
    append_plan(plan, assignment->contract, job.waves);
    job_clear(&job);
    return planned;
}

/* How many of the stage's slots the load is over by at that instant. */
static int64_t slots_over(const struct planner *planner, struct shape slot, int64_t time)
{
    const struct load *load = &planner->load;
    int64_t slots = 0;
    FOR_EACH_RESOURCE (resource) {
        int64_t over = timeline_at(&load->taken[resource], time) - load->limit[resource];
        if (over > 0 && shape_amount(slot, resource) > 0)
            slots = MAX(slots, units_for(over, shape_amount(slot, resource)));
    }
    return slots;
}

struct wave planner_overbook(struct planner *planner, const struct assignment *assignment,
                             GArray *plan)
{
    struct load *load = &planner->load;
    struct contract_job job = job_of(planner, assignment);
    int64_t limit[RESOURCE_TYPES];
    memcpy(limit, load->limit, sizeof limit);
    cover(planner, job.arrival, job.deadline);
    enum resource dominant = job_dominant(load, &job);
    FOR_EACH_RESOURCE (resource) {
        load->limit[resource] = timeline_peak(&load->taken[resource], job.arrival, job.deadline);
        for (int stage = 0; stage < job.count; stage++)
            load->limit[resource] += job.tasks[stage].gangs * job.tasks[stage].takes[resource];
    }
    plan_earliest(load, &job);
    plan_flatten(load, &job, dominant);
    memcpy(load->limit, limit, sizeof limit);
    struct wave worst = {.start = NEVER};
    FOR_EACH (struct wave, wave, job.waves) {
        struct shape slot =
            stage_slot(planner->calendar, contract_stage(assignment->contract, wave));
        int64_t at = load_first_lacking(load, &job.tasks[wave->stage], 0, wave->start, wave->end);
        if (at < MIN(wave->end, worst.start))
            worst =
                (struct wave){at, at + 1, slots_over(planner, slot, at) * slot.cores, wave->stage};
    }
    append_plan(plan, assignment->contract, job.waves);
    job_clear(&job);
    return worst;
}

int64_t planner_earliest_deadline(struct planner *planner, const struct assignment *assignment,
                                  int64_t latest)
{
    struct contract_job job = job_of(planner, assignment);
    int64_t end = NEVER;
    while (end == NEVER && job.deadline < latest && !budget_exceeded(planner->calendar->budget)) {
        job.deadline = MIN(job.deadline + 3 * (job.deadline - job.arrival), latest);
        cover(planner, job.arrival, job.deadline);
        end = plan_earliest(&planner->load, &job) ? job_end(&job) : NEVER;
    }
    job_drop_waves(&planner->load, &job, 0);
    job_clear(&job);
    return end;
}

bool planner_relieve(struct planner *planner, int64_t start, int64_t end)
{
    const struct load *load = &planner->load;
    cover(planner, start, end);
    while ((start = load_first_over(load, start, end)) < end) {
        int64_t until = start;
        FOR_EACH_RESOURCE (resource)
            until = MAX(until, timeline_first_at_most(&load->taken[resource], start, end,
                                                      load->limit[resource]));
        if (!run_goal(planner, &(struct planning_goal){start, until, NULL, true}))
            return false;
    }
    return true;
}

bool planner_vacate(struct planner *planner, int64_t start, int64_t end)
{
    planner_suppose(planner, RESOURCE_CORES, start, end, planner->calendar->capacity);
    return run_goal(planner, &(struct planning_goal){start, end, NULL, false});
}

static bool is_over_limit(const struct load *load, const struct contract_job *job)
{
    FOR_EACH (const struct wave, wave, job->waves)
        if (load_first_lacking(load, &job->tasks[wave->stage], 0, wave->start, wave->end) <
            wave->end)
            return true;
    return false;
}

static void rescue(struct planner *planner, struct movable_window *movable)
{
    struct contract_job *job = &movable->job;
    cover(planner, job->arrival, job->deadline);
    if (!is_over_limit(&planner->load, job))
        return;
    g_autoptr(GArray) before = g_array_copy(job->waves);
    job_drop_waves(&planner->load, job, 0);
    movable->broken =
        !plan_job(planner, job, movable->contract->terms.details->contract.preference);
    planner->failed_rescues += movable->broken;
    FOR_EACH (struct wave, wave, movable->broken ? before : NULL)
        job_add_wave(&planner->load, job, (int)wave->stage, wave->start, wave->count);
}

void planner_rescue(struct planner *planner, int64_t start, int64_t end, const struct promise *only)
{
    g_autoptr(GPtrArray) movables = movables_during(planner, start, end, true);
    int64_t shut = only ? planner->calendar->capacity : 0;
    planner_suppose(planner, RESOURCE_CORES, start, end, shut);
    for (guint i = movables->len; i-- > 0 && planner->failed_rescues < MOST_FAILED_RESCUES;)
        if (!only || ((struct movable_window *)movables->pdata[i])->contract == only)
            rescue(planner, movables->pdata[i]);
    planner_suppose(planner, RESOURCE_CORES, start, end, -shut);
}

static void clear_replan(void *replan)
{
    g_array_unref(((struct replan *)replan)->plan);
}

static bool has_moved(const struct movable_window *movable)
{
    const GArray *waves = movable->job.waves;
    return waves->len != movable->stored->len ||
           memcmp(waves->data, movable->stored->data, waves->len * sizeof(struct wave)) != 0;
}

GArray *planner_moves(const struct planner *planner)
{
    GArray *moves = g_array_new(FALSE, FALSE, sizeof(struct replan));
    g_array_set_clear_func(moves, clear_replan);
    g_autoptr(GHashTable) plans = g_hash_table_new(NULL, NULL);
    for (guint i = 0; i < planner->movables->len; i++) {
        const struct movable_window *movable = planner->movables->pdata[i];
        const struct details *contract = movable->contract->terms.details;
        if (!has_moved(movable))
            continue;
        GArray *plan = g_hash_table_lookup(plans, contract);
        if (!plan) {
            plan = g_array_copy(contract->contract.plan);
            g_hash_table_insert(plans, (void *)contract, plan);
            g_array_append_vals(moves, &(struct replan){movable->contract, plan}, 1);
        }
        plan_drop(plan, movable->window.start, movable->window.end);
        append_plan(plan, contract, movable->job.waves);
    }
    return moves;
}
