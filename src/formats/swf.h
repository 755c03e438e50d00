/* The Standard Workload Format of the Parallel Workloads Archive: a job on each line. */
#ifndef EARMARK_FORMATS_SWF_H
#define EARMARK_FORMATS_SWF_H

#include <stdint.h>

#include "base/failure.h"

enum {
    SWF_MOST_JOBS = 50000000,
    SWF_LONGEST_LINE = 1024 * 1024,
};

/* Times are seconds. What the trace does not know is 0 or less. */
struct swf_job {
    int64_t submit;
    int64_t run_time;
    int64_t allocated;
    int64_t requested;
    int64_t requested_time;
};

struct swf_trace {
    GArray *jobs;                 /* struct swf_job, in the file's order */
    int64_t max_procs, max_nodes; /* from the header; 0 if it has none */
};

/* Reads a plain or gzipped trace, and closes `fd`. On success the caller unrefs the jobs. No
 * value is further from 0 than MAX_TIME. */
bool swf_read(int fd, struct swf_trace *trace, struct failure *failure);

#endif
