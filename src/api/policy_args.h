/* The fields that only policy and metering take. */
#ifndef EARMARK_API_POLICY_ARGS_H
#define EARMARK_API_POLICY_ARGS_H

#include "api/field.h"

enum state {
    STATE_PENDING,
    STATE_SCHEDULED,
    STATE_ACTIVE,
    STATE_ENDED,
    STATE_CANCELLED,
};

/* Indexed by enum state, and NULL-terminated. */
extern const char *const promise_state_names[];

enum grouping {
    BY_PROJECT,
    BY_USER,
    BY_PROMISE,
};

enum period {
    PER_DAY,
    PER_MONTH,
};

struct policy_args {
    struct number owns, owns_cores, window, max_nodes, max_duration, reservations_per_year;
    struct number public_share, approval_above, idle_after, rate;
    struct number core_hours, exempt, pending_change, state, by, per, csv;
    const char *normal_qos, *reason;
    json_t *quota, *unset, *jobs;
};

/* The members of `quota`, and the items of `jobs`. */
extern const struct field quota_fields[];
extern const struct field job_fields[];

#endif
