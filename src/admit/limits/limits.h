/* Holding changes to the limits of policy. A change breaks one only where it is over it and makes
 * things worse, so what is over a limit already can still shrink. Failures of the store are as in
 * meter.h. */
#ifndef EARMARK_ADMIT_LIMITS_LIMITS_H
#define EARMARK_ADMIT_LIMITS_LIMITS_H

#include "ledger/journal.h"
#include "ledger/meter.h"
#include "policy/windows.h"

/* A change that has not been made yet. */
struct usage_change {
    struct pool *pool;
    const char *project, *name;
    const struct terms *was;   /* NULL for a new promise */
    const struct terms *terms; /* NULL to leave it out */
};

/* One rule of one policy, for one project; or a pool's public share. */
struct limit {
    enum rule rule;
    enum measure measure;        /* a rule that binds every resource is a limit for each */
    const struct policy *policy; /* NULL for the public share */
    const char *pool;            /* NULL for the whole site */
    char account[MAX_NAME_BYTES + 1];
    char user[MAX_NAME_BYTES + 1]; /* "" unless the policy binds each user */
    struct bound bound; /* in seconds, starts or the measure times seconds; see limit_weight() */
};

static inline const char *limit_user(const struct limit *limit)
{
    return *limit->user ? limit->user : NULL;
}

struct violation {
    struct limit limit;
    size_t index; /* of a change that it is about */
    int64_t at;   /* the first instant that fails */
    int64_t over; /* in the measure: by how much it fails then, for a limit at every instant */
    struct window worst;
    bool by_leases; /* it is the leases that it uncovers that break it */
    int64_t end;    /* of that window, year or promise */
};

/* What one of its measure counts for in the pool. Across the site, max_nodes counts parts of a
 * node. */
int64_t limit_weight(const struct limit *limit, const struct pool *pool);

/* How many of what it counts make one of what the policy states: nodes, cores, GPUs or
 * reservations. */
int64_t limit_unit(const struct ledger *ledger, const struct limit *limit);

/* The latest start of a window that policy looks at. */
int64_t limits_horizon(const struct ledger *ledger);

/* The leases for later that the change would leave outside their reservation, oldest first. The
 * caller unrefs the array. */
GPtrArray *leases_uncovered_by(const struct usage_change *change);

/* Returns whether the changes, together with those leases, keep to every limit. If not, fills in
 * the first. */
bool limits_are_kept(struct ledger *ledger, const struct usage_change *list, size_t count,
                     struct violation *violation);

/* What a limit on amounts measures in the windows that touch [start, end), without the amended
 * promises. The caller unrefs it. */
GArray *limit_usage_of_others(struct ledger *ledger, const struct limit *limit,
                              const struct usage_change *list, size_t count, int64_t start,
                              int64_t end);

/* The most cores that the promise may have at each instant of [start, end), by the limits that hold
 * at every instant; or NULL if there are none. The caller unrefs it. */
GArray *limits_allowance(struct ledger *ledger, const struct usage_change *change, int64_t start,
                         int64_t end);

/* The earliest start that could mend the violation, for changes with the same plain times; or
 * NEVER. Without `credits`, it may pass over one at which the holder's other promises would offset
 * it. */
int64_t limits_retry_at(struct ledger *ledger, const struct violation *violation,
                        const struct usage_change *list, size_t count, bool credits);

/* booked.c: a pool's max_booked. It depends on who asks, so none of the above allows for it. */

/* Whether it bounds what members book for this project. */
bool booked_is_bounded(const struct ledger *ledger, const struct pool *pool, const char *account);

/* As limits_are_kept() and limits_retry_at(), for one change where it does. */
bool booked_is_kept(struct ledger *ledger, const struct usage_change *change,
                    struct violation *violation);
int64_t booked_retry_at(struct ledger *ledger, const struct usage_change *change,
                        const struct violation *violation);

typedef void excess_visitor(struct promise_ref part, enum rule rule, void *context);

/* Visits each unfinished promise of the project that is over a limit, with the first such rule. */
void limits_each_excess(struct ledger *ledger, const char *project, const char *pool,
                        excess_visitor *visit, void *context);

/* How many of its yearly reservations the project has taken in the year that has `time`. */
int64_t starts_in_year(struct ledger *ledger, const char *project, const char *pool, int64_t time);

/* The same, of those that a limit counts. */
int64_t limit_starts_in_year(struct ledger *ledger, const struct limit *limit, int64_t time);

/* Marks as booked ahead the leases that an effect has left outside their reservation. */
void mark_uncovered_leases(struct ledger *ledger, const struct effect *effect);

#endif
