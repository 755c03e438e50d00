/* What the store keeps, as typed rows. docs/format.md describes the tables. */
#ifndef EARMARK_STORE_ROWS_H
#define EARMARK_STORE_ROWS_H

#include "base/node_names.h"
#include "model/promise.h"
#include "policy/policy.h"

/* The site's one row. */
struct site_row {
    int64_t clock;   /* the time of the last write */
    bool test_clock; /* it was first written at a pretended time, and so takes more of those */
    int64_t last_seq;
    int64_t last_serial;
    /* Only read. They tell when the log may no longer lead on from what was read before. */
    uint64_t generation; /* a restore changes it */
    bool reconnected;    /* since it was last read, perhaps to a standby that took over */
};

/* The values are stored. */
enum scheduler_trait {
    TRAIT_WHOLE_FOR_GPUS = 1,   /* it can't hold GPUs on part of a node */
    TRAIT_WHOLE_FOR_MEMORY = 2, /* nor memory */
    TRAIT_LICENCES = 4,         /* the pool's nodes are its licences */
    TRAIT_WHOLE_FOR_CORES = 8,  /* it can't hold any part of a node */
};

/* What a pool's follower has told of the scheduler. All 0 where there is none. */
struct pool_scheduler {
    int64_t traits;
    int64_t max_mebibytes_per_core; /* that a job can have, so that cores hold memory too; or 0 */
    char *partitions;               /* a borrowed GRefString, or NULL; see ledger/partitions.h */
};

struct pool_row {
    char name[MAX_NAME_BYTES + 1];
    int64_t nodes;
    int64_t cores;     /* these three are for one node */
    int64_t mebibytes; /* 0 if not stated */
    int64_t gpus;
    int64_t mebibytes_per_core;         /* 0 if not stated; see pool_memory_per_core() */
    char gpu_model[MAX_NAME_BYTES + 1]; /* or "" */
    char *features;                     /* a borrowed GRefString with one on each line, or NULL */
    int64_t headroom;
    bool advisory;
    bool until_released;
    bool lending;                     /* it takes preemptible leases */
    char cluster[MAX_NAME_BYTES + 1]; /* whose follower enforces it, or "" */
    struct pool_scheduler scheduler;
    struct pool_rules rules;
    struct node_names *node_names; /* borrowed; NULL if the nodes have no names */
    int64_t after_serial; /* promises up to this one were in an earlier pool of the same name */
};

static inline struct shape pool_node(const struct pool_row *row)
{
    return (struct shape){row->cores, row->mebibytes, row->gpus};
}

/* What a new core takes if it names no memory. It is 0 in a pool that doesn't state its memory. */
static inline int64_t pool_memory_per_core(const struct pool_row *row)
{
    const int64_t usual = 1024;
    return row->mebibytes_per_core ? row->mebibytes_per_core
                                   : MIN(usual, row->mebibytes / row->cores);
}

/* The slot of a single core. */
static inline struct shape pool_core(const struct pool_row *row)
{
    return (struct shape){1, pool_memory_per_core(row), 0};
}

/* A copy of a row that is kept takes references to what it borrows. */
static inline void pool_row_ref(const struct pool_row *row)
{
    node_names_ref(row->node_names);
    if (row->features)
        g_ref_string_acquire(row->features);
    if (row->scheduler.partitions)
        g_ref_string_acquire(row->scheduler.partitions);
}

static inline void pool_row_unref(const struct pool_row *row)
{
    node_names_unref(row->node_names);
    if (row->features)
        g_ref_string_release(row->features);
    if (row->scheduler.partitions)
        g_ref_string_release(row->scheduler.partitions);
}

/* The values are stored. */
enum outcome {
    OUTCOME_OPEN = 0,
    OUTCOME_EXPIRED = 1,
    OUTCOME_RELEASED = 2,  /* after it started */
    OUTCOME_CANCELLED = 3, /* before it started */
    OUTCOME_PENDING = 4,   /* only a request, which holds nothing until it is approved */
    OUTCOME_APPROVED = 5,  /* such a request, now that the promise has a row of its own */
};

/* A contract is stored as a reservation that has stages. */
static inline enum kind stored_kind(const struct terms *terms)
{
    return terms_reserve(terms) ? KIND_RESERVATION : terms->kind;
}

struct promise_row {
    const char *pool;
    const char *project;
    const char *name;
    struct terms terms;
    enum outcome outcome;
    const char *ended_by; /* who released or rejected it, or NULL */
};

/* Who did what. */
struct cause {
    const char *action;
    const char *user; /* NULL when it was only time passing */
    const char *via;  /* the admin who acted as that user, or NULL */
    bool forced;
};

static inline bool cause_is_time(const struct cause *cause)
{
    return cause->user == NULL;
}

/* The cause of what follows from another. */
static inline struct cause cause_after(const struct cause *cause, const char *action)
{
    return (struct cause){action, cause->user, cause->via, false};
}

/* One effect. If it is on a promise, `subject` is the whole promise afterwards, and `was` has its
 * times and size before (a count of 0 for a new one); read from the log, both have its latest
 * details, but for the slot if the filter asks. Otherwise the subject's serial is 0, its pool or
 * project may be set, and `detail` says what changed. */
struct log_row {
    int64_t seq;
    int64_t time;
    struct cause cause;
    struct promise_row subject;
    struct terms was;
    const char *detail;
};

/* Each text that is not NULL must match. */
struct row_filter {
    const char *pool;
    const char *project;
    const char *name;
};

#endif
