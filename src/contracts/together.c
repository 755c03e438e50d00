#include "contracts/together.h"

#include <string.h>

#include "contracts/earliest.h"
#include "contracts/exhaustive.h"

enum {
    SPARING_ROUNDS = 2,
    PACKING_ROUNDS = 4,
    FEW_JOBS = 6,
    EXHAUSTIVE_WORK = 300000,
    MOST_WORK = 2000000,
};

struct member {
    struct contract_job *job;
    GArray *old;
};

struct team {
    struct load *load;
    struct member *members; /* in the order that they are planned */
    int count;
    int64_t most_work;
};

static int64_t urgency(const struct contract_job *job)
{
    return job->deadline - job_length(job) / 2;
}

static int by_urgency(const void *first, const void *second, void *unused)
{
    (void)unused;
    int64_t a = urgency(((const struct member *)first)->job);
    int64_t b = urgency(((const struct member *)second)->job);
    return (a > b) - (a < b);
}

static void drop_all(const struct team *team)
{
    for (int i = 0; i < team->count; i++)
        job_drop_waves(team->load, team->members[i].job, 0);
}

static void promote(const struct team *team, int from, int to)
{
    struct member promoted = team->members[from];
    memmove(team->members + to + 1, team->members + to, (size_t)(from - to) * sizeof promoted);
    team->members[to] = promoted;
}

/* Plans those from `first` to `stop` that have no plan. Returns the first that fails, or `stop`. */
static int plan_each(const struct team *team, int first, int stop)
{
    for (int i = first; i < stop; i++) {
        struct contract_job *job = team->members[i].job;
        if (job->waves->len == 0 &&
            (!load_may_work(team->load, team->most_work + 1) || !plan_earliest(team->load, job)))
            return i;
    }
    return stop;
}

/* Those without an old plan go first, the others keep theirs if they can, and the rest fill in. */
static bool plan_sparingly(const struct team *team)
{
    int first = 0;
    for (int i = 0; i < team->count; i++)
        if (team->members[i].old->len == 0)
            promote(team, i, first++);
    for (int round = 0; round < SPARING_ROUNDS && plan_each(team, 0, first) == first; round++) {
        for (int i = first; i < team->count; i++)
            job_try_waves(team->load, team->members[i].job, team->members[i].old);
        int failed = plan_each(team, first, team->count);
        if (failed == team->count)
            return true;
        drop_all(team);
        promote(team, failed, first++);
    }
    drop_all(team);
    return false;
}

static bool plan_packed(const struct team *team)
{
    g_qsort_with_data(team->members, team->count, sizeof *team->members, by_urgency, NULL);
    for (int round = 0; round < PACKING_ROUNDS; round++) {
        int failed = plan_each(team, 0, team->count);
        if (failed == team->count)
            return true;
        drop_all(team);
        if (failed == 0)
            break;
        promote(team, failed, 0);
    }
    return false;
}

/* One going back can make room for another, so it goes round until none does. */
static void put_back(const struct team *team)
{
    g_autofree bool *home = g_new0(bool, (size_t)team->count);
    for (bool again = true; again;) {
        again = false;
        for (int i = 0; i < team->count; i++) {
            const struct member *member = &team->members[i];
            if (home[i] || member->old->len == 0)
                continue;
            g_autoptr(GArray) moved = g_array_copy(member->job->waves);
            job_drop_waves(team->load, member->job, 0);
            home[i] = job_try_waves(team->load, member->job, member->old);
            again |= home[i];
            if (!home[i])
                job_try_waves(team->load, member->job, moved);
        }
    }
}

static bool has_area(const struct team *team)
{
    double needed[RESOURCE_TYPES] = {0};
    int64_t start = NEVER;
    int64_t end = 0;
    for (int i = 0; i < team->count; i++) {
        const struct contract_job *job = team->members[i].job;
        FOR_EACH_RESOURCE (resource)
            needed[resource] += job_area(job, resource);
        start = MIN(start, job->arrival);
        end = MAX(end, job->deadline);
    }
    return load_has_area(team->load, needed, start, end);
}

bool plan_together(struct load *load, struct contract_job *jobs, int count)
{
    g_autofree struct member *members = g_new(struct member, (size_t)count);
    struct team team = {load, members, count, load->work + MOST_WORK};
    for (int i = 0; i < count; i++)
        members[i] = (struct member){&jobs[i], g_array_copy(jobs[i].waves)};
    for (int i = 0; i < count; i++)
        g_array_set_size(jobs[i].waves, 0);
    g_qsort_with_data(members, count, sizeof *members, by_urgency, NULL);
    bool planned = has_area(&team) &&
                   (plan_sparingly(&team) || plan_packed(&team) ||
                    (count <= FEW_JOBS && plan_exhaustively(load, jobs, count, EXHAUSTIVE_WORK)));
    if (planned)
        put_back(&team);
    for (struct member *member = members; member < members + count; member++) {
        if (!planned)
            g_array_append_vals(member->job->waves, member->old->data, member->old->len);
        g_array_unref(member->old);
    }
    return planned;
}
