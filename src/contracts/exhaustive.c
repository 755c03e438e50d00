#include "contracts/exhaustive.h"

#include "contracts/earliest.h"

enum {
    MOST_GANGS = 128,
    MOST_STAGES = 24,
    MOST_DEPTH = 3000,
    MOST_GRID_POINTS = 200,
    MOST_INSTANTS = 1000,
};

/* A stage of a job, and how many of its gangs have not started. */
struct choice {
    struct contract_job *job;
    int stage;
    int64_t left;
};

struct plan_search {
    struct load *load;
    struct choice choices[MOST_STAGES];
    int count;
    int64_t origin, grid;   /* the grid is 0 if there is none */
    const GArray *instants; /* ranges: the only ones to try, or NULL */
    int64_t most_work;
    int depth;
};

static bool is_wanted(const struct choice *choice)
{
    const GArray *waves = choice->job->waves;
    return choice->left > 0 && (choice->job->mode != MODE_ANY || waves->len == 0 ||
                                g_array_index(waves, struct wave, 0).stage == choice->stage);
}

/* When the stage may start, or NEVER while the one before it has gangs left. */
static int64_t ready_at(const struct choice *choice)
{
    const struct contract_job *job = choice->job;
    int64_t ready = job->arrival;
    if (choice->stage == 0 || job->mode == MODE_ANY || job->mode == MODE_ALL)
        return ready;
    FOR_EACH (const struct wave, wave, job->waves)
        ready = wave->stage < choice->stage ? MAX(ready, wave->end) : ready;
    return choice[-1].left > 0 ? NEVER : ready;
}

/* Whether what the job has left could be done from `time` on, if each stage had the room to itself.
 */
static bool is_hopeful(struct plan_search *search, const struct choice *first, int64_t time)
{
    struct contract_job *job = first->job;
    bool ordered = job->mode == MODE_ORDER || job->mode == MODE_ORDER_NO_GAP;
    guint planned = job->waves->len;
    bool any_fits = false;
    bool all_fit = true;
    int64_t from = MAX(time, job->arrival);
    for (const struct choice *choice = first; choice < first + job->count; choice++) {
        if (!is_wanted(choice))
            continue;
        if (job->mode == MODE_ORDER_NO_GAP && planned > 0 && job_end(job) < time)
            return false;
        from = ready_at(choice) == NEVER ? from : MAX(from, ready_at(choice));
        bool fits = plan_gangs(search->load, job, choice->stage, choice->left, from);
        from = ordered ? job_end(job) : from;
        job_drop_waves(search->load, job, planned);
        any_fits |= fits;
        all_fit &= fits;
    }
    return all_fit || (job->mode == MODE_ANY && any_fits);
}

/* The next instant after `time` at which a gang might start. */
static int64_t next_instant(const struct plan_search *search, int64_t time)
{
    if (search->grid)
        return time + search->grid - (time - search->origin) % search->grid;
    FOR_EACH (const struct range, range, search->instants)
        if (range->stop > time + 1)
            return MAX(range->first, time + 1);
    if (search->instants)
        return NEVER;
    int64_t next = load_next_change(search->load, time, NEVER);
    for (const struct choice *choice = search->choices; choice < search->choices + search->count;
         choice++) {
        next = choice->job->arrival > time ? MIN(next, choice->job->arrival) : next;
        FOR_EACH (const struct wave, wave, choice->stage == 0 ? choice->job->waves : NULL)
            next = wave->end > time ? MIN(next, wave->end) : next;
    }
    return next;
}

static int64_t most_to_start(struct plan_search *search, const struct choice *choice, int64_t time)
{
    const struct contract_job *job = choice->job;
    const struct job_stage *task = &job->tasks[choice->stage];
    struct load *load = search->load;
    int64_t ready = is_wanted(choice) ? ready_at(choice) : NEVER;
    if (time < ready || time + task->duration > job->deadline)
        return 0;
    load_charge(load, 2);
    if (job->mode != MODE_ORDER_NO_GAP && time > ready &&
        load_gangs_fitting(load, task, time - 1, time) > 0)
        return 0;
    return MIN(choice->left, load_gangs_fitting(load, task, time, time + task->duration));
}

static bool search_from(struct plan_search *search, int64_t time);

static bool choose(struct plan_search *search, int64_t time, int index)
{
    int64_t most = 0;
    while (index < search->count &&
           (most = most_to_start(search, &search->choices[index], time)) == 0)
        index++;
    if (index == search->count)
        return search_from(search, next_instant(search, time));
    struct choice *choice = &search->choices[index];
    guint planned = choice->job->waves->len;
    for (int64_t gangs = most; gangs > 0 && load_may_work(search->load, search->most_work);
         gangs--) {
        job_add_wave(search->load, choice->job, choice->stage, time, gangs);
        choice->left -= gangs;
        if (choose(search, time, index + 1))
            return true;
        choice->left += gangs;
        job_drop_waves(search->load, choice->job, planned);
    }
    return choose(search, time, index + 1);
}

static bool has_area(struct plan_search *search, int64_t time)
{
    double needed[RESOURCE_TYPES] = {0};
    int64_t deadline = time;
    for (const struct choice *choice = search->choices; choice < search->choices + search->count;
         choice++) {
        const struct job_stage *task = &choice->job->tasks[choice->stage];
        if (choice->job->mode != MODE_ANY && choice->left > 0) {
            FOR_EACH_RESOURCE (resource)
                needed[resource] +=
                    (double)choice->left * (double)task->takes[resource] * (double)task->duration;
            deadline = MAX(deadline, choice->job->deadline);
        }
    }
    return load_has_area(search->load, needed, time, deadline);
}

static bool search_from(struct plan_search *search, int64_t time)
{
    bool done = true;
    for (int i = 0; i < search->count; i++)
        done &= !is_wanted(&search->choices[i]);
    if (done || time == NEVER || !load_may_work(search->load, search->most_work) ||
        search->depth >= MOST_DEPTH)
        return done;
    for (int i = 0; i < search->count; i += search->choices[i].job->count)
        if (!is_hopeful(search, &search->choices[i], time))
            return false;
    search->depth++;
    done = has_area(search, time) && choose(search, time, 0);
    search->depth--;
    return done;
}

static int64_t common_divisor(int64_t a, int64_t b)
{
    return b == 0 ? a : common_divisor(b, a % b);
}

/* 0 if it would be too fine to try. */
static int64_t grid_for(const struct plan_search *search, int64_t end)
{
    int64_t grid = 0;
    for (const struct choice *choice = search->choices; choice < search->choices + search->count;
         choice++) {
        grid = common_divisor(grid, choice->job->tasks[choice->stage].duration);
        grid = common_divisor(grid, choice->job->arrival - search->origin);
    }
    for (int64_t time = search->origin;
         time < end && grid > 0 && (end - search->origin) / grid <= MOST_GRID_POINTS;
         time = load_next_change(search->load, time, end))
        grid = common_divisor(grid, time - search->origin);
    return grid > 0 && (end - search->origin) / grid <= MOST_GRID_POINTS ? grid : 0;
}

static void add_instant(GArray *instants, int64_t time)
{
    g_array_append_vals(instants, &(struct range){time, time + 1, 1}, 1);
}

/* Adds each instant again, later by the duration and, without gaps, earlier by it. */
static void shift_by_gang(GArray *instants, const struct choice *choice)
{
    int64_t duration = choice->job->tasks[choice->stage].duration;
    g_autoptr(GArray) known = g_array_copy(instants);
    FOR_EACH (const struct range, range, known) {
        struct range shifted[] = {{range->first + duration, range->stop + duration, 1},
                                  {range->first - duration, range->stop - duration, 1}};
        g_array_append_vals(instants, shifted, choice->job->mode == MODE_ORDER_NO_GAP ? 2 : 1);
    }
    ranges_tidy(instants);
    ranges_level(instants, 1);
}

/* The arrivals and the changes in the load, give or take the durations of some gangs; or NULL if
 * those are too many to try. */
static GArray *instants_for(const struct plan_search *search, int64_t end)
{
    g_autoptr(GArray) instants = ranges_new();
    for (int64_t time = search->origin; time < end && instants->len <= MOST_INSTANTS;
         time = load_next_change(search->load, time, end))
        add_instant(instants, time);
    for (int i = 0; i < search->count; i++)
        add_instant(instants, search->choices[i].job->arrival);
    for (int i = 0; i < search->count; i++) {
        for (int64_t gang = 0; gang < search->choices[i].left; gang++) {
            if (instants->len > MOST_INSTANTS)
                return NULL;
            shift_by_gang(instants, &search->choices[i]);
        }
    }
    return ranges_between(instants, search->origin, end);
}

bool plan_exhaustively(struct load *load, struct contract_job *jobs, int count, int64_t work)
{
    struct plan_search search = {.load = load, .origin = NEVER, .most_work = load->work + work};
    int64_t gangs = 0;
    int64_t end = 0;
    bool gapless = false;
    for (struct contract_job *job = jobs; job < jobs + count; job++) {
        for (int stage = 0; stage < job->count; stage++) {
            gangs += job->tasks[stage].gangs;
            if (search.count == MOST_STAGES || gangs > MOST_GANGS)
                return false;
            search.choices[search.count++] = (struct choice){job, stage, job->tasks[stage].gangs};
        }
        search.origin = MIN(search.origin, job->arrival);
        end = MAX(end, job->deadline);
        gapless |= job->mode == MODE_ORDER_NO_GAP;
    }
    search.grid = gapless ? grid_for(&search, end) : 0;
    if (search_from(&search, search.origin))
        return true;
    g_autoptr(GArray) instants = gapless && !search.grid ? instants_for(&search, end) : NULL;
    search.instants = instants;
    return instants && search_from(&search, search.origin);
}
