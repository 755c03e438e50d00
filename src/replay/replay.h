/* What waits would this many nodes have given? Runs a job trace through a calendar in memory.
 *
 * In order of submission, each job gets the earliest lease for its requested processors (else
 * those allocated) and requested time (else its run time). The start never moves. The lease is
 * released once the job has run, and releases come before submissions of the same second.
 */
#ifndef EARMARK_REPLAY_REPLAY_H
#define EARMARK_REPLAY_REPLAY_H

#include "formats/swf.h"

struct replay_result {
    int64_t jobs;
    int64_t skipped; /* no submit time, run time or size, or larger than the machine */
    int64_t total_wait;
    int64_t wait_p50, wait_p90, wait_p95, wait_p99, wait_max; /* by nearest rank */
    int64_t span;       /* from the first submission to the last release */
    double utilisation; /* node-seconds run, over those that the span had: 0 to 1 */
};

typedef void replay_progress(size_t done, size_t total);

/* The processors that the job is booked for, or 0 or less if the trace doesn't say. */
int64_t replay_job_size(const struct swf_job *job);

/* Sorts the jobs. `progress` may be NULL. Fails only if the times grow too large to add. */
bool replay_run(GArray *jobs, int64_t nodes, replay_progress *progress,
                struct replay_result *result, struct failure *failure);

#endif
