/* What the unfinished promises no longer tell of the past: cores that were held, reservations that
 * began, and rates that applied. */
#ifndef EARMARK_STORE_TABLES_METER_H
#define EARMARK_STORE_TABLES_METER_H

#include "policy/holdings.h"
#include "policy/metering.h"
#include "policy/policy.h"
#include "store/store.h"

/* What touches [start, end), of the project that answers for it, in the pool. NULL is any. */
struct meter_filter {
    const char *project, *pool;
    int64_t start, end;
    const char *user; /* who made the promise; it counts only with a project */
};

struct meter_row {
    const char *pool, *account, *holder;
    struct usage_interval interval; /* in cores */
    int64_t gpus, weight;
};

/* The row's run in a measure. The meter has only cores, GPUs and weight; of others it is 0. */
static inline struct range meter_run(const struct meter_row *row, enum measure measure)
{
    struct range run = row->interval.run;
    if (measure != MEASURE_CORES)
        run.each = measure == MEASURE_WEIGHT ? row->weight
                   : measure == MEASURE_GPUS ? row->gpus
                                             : 0;
    return run;
}

typedef void meter_visitor(const struct meter_row *row, void *context);

/* The intervals are cut to the filter's times. */
bool store_each_interval(struct store *store, const struct meter_filter *filter,
                         meter_visitor *visit, void *context, struct failure *failure);

/* `seq` is that of the log's entry. No two of its intervals have the same start. */
bool store_append_interval(struct store *store, const struct meter_row *row, int64_t seq,
                           struct failure *failure);

struct label {
    int64_t serial;
    const char *project, *name;
    const char *owner; /* may be NULL */
};

typedef void label_visitor(const struct label *label, void *context);

/* Visits the promises that have intervals in [start, end), and all that are open. */
bool store_each_label(struct store *store, int64_t start, int64_t end, label_visitor *visit,
                      void *context, struct failure *failure);

struct counted_start {
    const char *pool, *name;
    int64_t start;
    const char *user; /* is only written */
};

typedef void counted_start_visitor(const struct counted_start *counted_start, void *context);

/* The filter has a project. */
bool store_each_counted_start(struct store *store, const struct meter_filter *filter,
                              counted_start_visitor *visit, void *context, struct failure *failure);
bool store_add_counted_start(struct store *store, const char *project,
                             const struct counted_start *counted_start, struct failure *failure);

typedef void rate_visitor(const char *pool, int64_t since, const struct tariff *tariff,
                          void *context);

/* Whether one that was read from the store is within the limits. */
bool tariff_is_sound(const struct tariff *tariff);

/* Visits every rate that any pool has had, oldest first. */
bool store_each_rate(struct store *store, rate_visitor *visit, void *context,
                     struct failure *failure);
bool store_write_rate(struct store *store, const char *pool, int64_t since,
                      const struct tariff *tariff, struct failure *failure);

/* Forgets what lies after `now`, for a clock that is set back. */
bool store_rewind_meter(struct store *store, int64_t now, struct failure *failure);

#endif
