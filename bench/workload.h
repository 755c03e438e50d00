/* The workload: 50 projects, a tenth of the bookings leases, starts uniform over a year, lengths
 * log-uniform from an hour to 14 days, and 1 to 16 nodes. It is the same on every run. */
#ifndef EARMARK_BENCH_WORKLOAD_H
#define EARMARK_BENCH_WORKLOAD_H

#include <stddef.h>

#include "contender.h"

enum {
    PROJECTS = 50,
    QUESTIONS = 20000,
};

struct workload {
    int64_t nodes; /* few enough that some of the bookings drawn did not fit */
    size_t count;
    struct booking *bookings;  /* they fit together, with or without a per-project rule */
    struct booking *questions; /* drawn in the same way, whether they fit or not */
};

struct workload workload_create(size_t count);
void workload_clear(struct workload *workload);

#endif
