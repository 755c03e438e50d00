/* The limits that earmark states. They keep every sum of times or sizes far inside 64 bits. */
#ifndef EARMARK_BASE_BOUNDS_H
#define EARMARK_BASE_BOUNDS_H

#include <stdint.h>

/* The end of what does not end. Compare with it, never add to it. */
#define NEVER INT64_MAX

/* 9999-12-31T23:59:59Z: the last instant, and the longest duration. */
#define MAX_TIME INT64_C(253402300799)

/* Numbers with a fraction are kept in millionths. */
#define MILLION INT64_C(1000000)
#define MAX_DECIMAL (MILLION * MILLION)

#define MAX_CORES INT64_C(100000000000) /* in a pool, or a promise */
#define MAX_MEBIBYTES (INT64_C(1) << 40)
#define MAX_TOTAL_MEBIBYTES (INT64_C(1) << 50) /* in the slots of a promise */

enum {
    HORIZON_YEARS = 10,
    MAX_NODES = 10000000,
    MAX_NAMED_NODES = 1000000,
    MAX_SLOTS = 1000000000,
    MAX_PER_NODE = 1000000, /* cores or GPUs */
    MAX_OCCURRENCES = 120000,
    MAX_NAME_BYTES = 255,
    MAX_REQUEST_BYTES = 16 * 1024 * 1024,
    MAX_ATOMIC_REQUESTS = 10000,
    MAX_BLOCKERS_NAMED = 100,
    MAX_STAGES = 1000,
    MAX_NOTE_BYTES = 256 * 1024,
    MAX_REASON_BYTES = 4096,
    MAX_EXCEPTIONS = 10000,
    MAX_GANGS = 200000,  /* in a contract */
    MAX_WAVES = 1000000, /* in the plan of one that recurs */
};

#endif
