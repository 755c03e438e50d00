/* Adds up what the meter and the loans tell, by project, user or promise, and by period. */
#ifndef EARMARK_API_POLICY_USAGE_SUMS_H
#define EARMARK_API_POLICY_USAGE_SUMS_H

#include "api/call.h"
#include "ledger/meter.h"

struct usage_question {
    struct meter_filter filter; /* it ends by now */
    enum grouping by;
    struct number per;    /* an enum period; without it, there is one period */
    GHashTable *projects; /* the set of those that are wanted, or NULL for all */
};

struct usage_amounts {
    area used, idle; /* core-seconds */
    area charged;    /* weight times seconds */
    area gpu_seconds;
    area borrowed, borrowed_gpu_seconds;
    area cost; /* weight times seconds times millionths */
};

/* Its texts last as long as the sums. */
struct usage_row {
    int64_t start, end;
    const char *project, *user;
    const struct label *promise; /* NULL unless the rows go by promise */
    const char *pool;            /* of that promise */
    struct usage_amounts amounts;
};

struct usage_sums;

/* NULL if the call fails. */
struct usage_sums *usage_sums_create(struct call *call, const struct usage_question *question);
void usage_sums_destroy(struct usage_sums *sums);

typedef struct usage_sums usage_sums_t;
G_DEFINE_AUTOPTR_CLEANUP_FUNC(usage_sums_t, usage_sums_destroy)

/* When anything was first held, or NEVER. */
int64_t usage_sums_earliest(const struct usage_sums *sums);

/* Visits the rows that have any amount, by period, project, promise and user. */
void usage_sums_each_row(const struct usage_sums *sums,
                         void (*visit)(const struct usage_row *row, void *context), void *context);

#endif
