/* What a project owns and may hold, and what a pool asks of everyone. */
#ifndef EARMARK_POLICY_POLICY_H
#define EARMARK_POLICY_POLICY_H

#include "base/bounds.h"
#include "base/duration.h"
#include "base/text.h"

/* Core-seconds. Cores times seconds can pass 64 bits. */
__extension__ typedef __int128 area;

#define CORE_HOUR ((area)3600)

struct policy {
    char project[MAX_NAME_BYTES + 1]; /* "" for the defaults of projects that have no policy */
    char pool[MAX_NAME_BYTES + 1];    /* "" for the whole site */
    char qos[MAX_NAME_BYTES + 1];     /* these two are "" if they are not set */
    char normal_qos[MAX_NAME_BYTES + 1];
    bool each_user; /* it binds each user's promises apart, and has no share or QoS */
    /* Each of these is NEVER if it is not set. */
    int64_t owns_cores, window;
    int64_t max_nodes, max_gpus, max_duration, reservations_per_year;
    int64_t quota, gpu_quota; /* in millionths of a core-hour by weight, and of a GPU-hour */
    int64_t quota_window;     /* of both */
};

/* What a pool's rate is paid for. The values are stored. */
enum charge {
    CHARGE_WEIGHT = 0,
    CHARGE_CORES = 1,
};

/* Indexed by enum charge, and NULL-terminated. */
extern const char *const charge_names[];

struct tariff {
    int64_t rate, gpu_rate; /* in millionths, for a core-hour and a GPU-hour */
    int64_t charge;         /* an enum charge */
};

struct pool_rules {
    int64_t public_share;    /* in millionths */
    int64_t approval_above;  /* in millionths of a core-hour, or NEVER */
    int64_t idle_after;      /* or NEVER */
    int64_t idle_since;      /* when that was last changed */
    int64_t overdue_grace;   /* how long from now an overdue lease is taken to stay */
    int64_t approval_longer; /* or NEVER */
    int64_t notice;          /* how long before something happens people are told */
    int64_t max_booked;      /* in seconds of the whole pool, or NEVER */
    struct tariff tariff;
};

#define NO_POOL_RULES                                                                              \
    ((struct pool_rules){.approval_above = NEVER,                                                  \
                         .idle_after = NEVER,                                                      \
                         .notice = 3600,                                                           \
                         .approval_longer = NEVER,                                                 \
                         .overdue_grace = HOUR,                                                    \
                         .max_booked = 30 * DAY})

/* In the order that they are tested. */
enum rule {
    RULE_MAX_DURATION,
    RULE_MAX_NODES,
    RULE_MAX_GPUS,
    RULE_RESERVATIONS_PER_YEAR,
    RULE_QUOTA,
    RULE_GPU_QUOTA,
    RULE_PUBLIC_SHARE,
    RULE_MAX_BOOKED,
    RULES,
};

static inline bool rule_is_quota(enum rule rule)
{
    return rule == RULE_QUOTA || rule == RULE_GPU_QUOTA;
}

/* Indexed by enum rule. */
extern const char *const rule_names[];

/* One with nothing set. Either name may be NULL. */
struct policy policy_blank(const char *project, const char *pool);

/* A policy's pool as functions take it, where NULL is the whole site. */
static inline const char *policy_scope(const struct policy *policy)
{
    return *policy->pool ? policy->pool : NULL;
}

static inline bool policy_owns(const struct policy *policy)
{
    return policy->owns_cores != NEVER;
}

/* The rule's setting, or NEVER. */
int64_t policy_limit(const struct policy *policy, enum rule rule);

/* "owns_cores 64, window 30d", or "nothing set". The caller frees it. */
char *policy_text(const struct policy *policy);

/* So many millionths of a core-hour, in whole core-seconds. */
area area_of_hours(int64_t millionths);

/* "1234.5 core-hours" */
struct short_text area_text(area core_seconds);

/* The same, with another word for "core". */
struct short_text hours_text(area seconds, const char *of);

/* How many of these cores may be owned, or reserved by owners. */
int64_t ownable_cores(int64_t cores, int64_t public_share);

#endif
