#include "replay/replay.h"

#include <inttypes.h>

#include "base/sorted.h"
#include "base/text.h"
#include "count/fit.h"

#define PROJECT "trace"

/* Far past any trace, and safe to add a duration to. */
#define NO_HORIZON (INT64_MAX / 4)

enum {
    JOBS_PER_PROGRESS_CALL = 512
};

struct release {
    int64_t time;
    const struct promise *lease;
};

struct replay {
    struct calendar *calendar;
    GTree *releases; /* a set of struct release, earliest first */
    GArray *waits;
    int64_t last_release;
    double node_seconds;
};

static int by_submit(const void *a, const void *b)
{
    return compare_numbers(((const struct swf_job *)a)->submit,
                           ((const struct swf_job *)b)->submit);
}

static int by_release(const void *first, const void *second, void *unused)
{
    const struct release *a = first;
    const struct release *b = second;
    (void)unused;
    return a->time != b->time ? compare_numbers(a->time, b->time)
                              : compare_numbers(a->lease->terms.serial, b->lease->terms.serial);
}

int64_t replay_job_size(const struct swf_job *job)
{
    return job->requested > 0 ? job->requested : job->allocated;
}

static void release_by(struct replay *replay, int64_t now)
{
    for (GTreeNode *first = NULL; (first = g_tree_node_first(replay->releases));) {
        const struct release *release = g_tree_node_key(first);
        const struct promise *lease = release->lease;
        if (release->time > now)
            break;
        g_tree_remove(replay->releases, release);
        calendar_remove(replay->calendar, lease);
    }
    calendar_set_now(replay->calendar, now, NULL, NULL);
}

/* Returns the job's wait, or NEVER. */
static int64_t submit(struct replay *replay, const struct swf_job *job)
{
    release_by(replay, job->submit);
    int64_t length = job->requested_time > 0 ? job->requested_time : job->run_time;
    struct terms terms = {.kind = KIND_LEASE, .serial = replay->waits->len + 1};
    terms.count = replay_job_size(job);
    struct count_query query = count_query_for(replay->calendar, PROJECT, &terms, NULL, 0);
    terms.start = fit_start(&query, 1, job->submit, length, NO_HORIZON);
    if (terms.start == NEVER)
        return NEVER;
    terms.end = terms.start + length;

    int64_t ran = MIN(job->run_time, length);
    struct release *release = g_new(struct release, 1);
    release->time = terms.start + ran;
    release->lease = calendar_add(replay->calendar, PROJECT,
                                  short_text_of("%" PRId64, terms.serial).text, &terms);
    g_tree_insert(replay->releases, release, NULL);
    replay->last_release = MAX(replay->last_release, release->time);
    replay->node_seconds += (double)ran * (double)terms.count;
    return terms.start - job->submit;
}

static int64_t percentile(const GArray *sorted, int64_t percent)
{
    int64_t rank = (sorted->len * percent + 99) / 100;
    return g_array_index(sorted, int64_t, rank - 1);
}

static void summarize(struct replay *replay, int64_t first_submit, struct replay_result *result)
{
    result->jobs = replay->waits->len;
    if (result->jobs == 0)
        return;
    g_array_sort(replay->waits, sorted_by_first_member);
    result->wait_p50 = percentile(replay->waits, 50);
    result->wait_p90 = percentile(replay->waits, 90);
    result->wait_p95 = percentile(replay->waits, 95);
    result->wait_p99 = percentile(replay->waits, 99);
    result->wait_max = percentile(replay->waits, 100);
    result->span = replay->last_release - first_submit;
    result->utilisation =
        replay->node_seconds / ((double)result->span * (double)replay->calendar->capacity);
}

bool replay_run(GArray *jobs, int64_t nodes, replay_progress *progress,
                struct replay_result *result, struct failure *failure)
{
    g_autoptr(GTree) releases = g_tree_new_full(by_release, NULL, g_free, NULL);
    g_autoptr(GArray) waits = g_array_new(FALSE, FALSE, sizeof(int64_t));
    struct replay replay = {calendar_create(nodes), releases, waits, 0, 0};
    int64_t first_submit = NEVER;
    bool ok = true;
    *result = (struct replay_result){0};
    g_array_sort(jobs, by_submit); /* stable */
    for (guint i = 0; ok && i < jobs->len; i++) {
        const struct swf_job *job = &g_array_index(jobs, struct swf_job, i);
        int64_t size = replay_job_size(job);
        if (progress && i % JOBS_PER_PROGRESS_CALL == 0)
            progress(i, jobs->len);
        if (job->submit < 0 || job->run_time <= 0 || size <= 0 || size > nodes) {
            result->skipped++;
            continue;
        }
        first_submit = MIN(first_submit, job->submit);
        int64_t wait = submit(&replay, job);
        g_array_append_val(waits, wait);
        ok =
            wait != NEVER && !__builtin_add_overflow(result->total_wait, wait, &result->total_wait);
    }
    summarize(&replay, first_submit, result);
    calendar_destroy(replay.calendar);
    return ok || invalid(failure, "the jobs' waits add up to more seconds than can be counted");
}
