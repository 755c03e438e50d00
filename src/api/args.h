/* Every field that an operation can take, as fields_read() leaves it. The table of operations says
 * which belong to each, and what they mean there. */
#ifndef EARMARK_API_ARGS_H
#define EARMARK_API_ARGS_H

#include "api/field.h"

enum state {
    STATE_PENDING,
    STATE_WAITING,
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
    struct number owns, owns_cores, owns_gpus, window, max_nodes, max_gpus, max_duration,
        reservations_per_year;
    struct number public_share, approval_above, idle_after, rate, gpu_rate, charge;
    struct number overdue_grace, max_booked, notice, approval_longer;
    struct number core_hours, gpu_hours, exempt, pending_change, state, by, per, csv;
    const char *normal_qos, *reason;
    json_t *quota, *unset, *jobs;
};

/* The members of `quota`, and the items of `jobs`. */
extern const struct field quota_fields[];
extern const struct field job_fields[];

struct people_args {
    json_t *add, *remove, *leads;
    struct number everyone, extend, each_user;
};

struct notice_args {
    const char *subscription, *email, *webhook, *secret, *error, *node, *busy_gpus;
    struct number revoke, busy, mails, webhooks, seq, count, test;
    json_t *events;
};

struct server_args {
    const char *label, *token_id, *cursor;
    struct number admin, expires, limit, wait;
};

struct follow_args {
    const char *cluster, *into, *follower, *replaces, *core_ids, *version;
    struct number resign, metered, seen, terse, licences, max_memory_per_core, max_time;
    json_t *marks, *enforcement, *whole_nodes_for, *partitions, *projects;
};

enum unit {
    UNIT_NODES,
    UNIT_CORES,
    UNIT_MEMORY,
    UNIT_GPUS,
};

enum import_format {
    IMPORT_CSV,
    IMPORT_POOLS,
    IMPORT_SLURM_CONF,
    IMPORT_SCONTROL,
    IMPORT_MAUI,
};

/* Indexed by enum unit. */
extern const char *const unit_names[];

struct args {
    const char *pool, *project, *name, *user, *text;
    const char *on, *per_node, *add, *remove, *repeat, *note, *qos, *gpu_model;
    struct id id, reservation;
    struct number kind, start, end, duration, nodes, slots, occurrence, at;
    struct number flexible, first_available, spread, skip_conflicts;
    struct number restore, all_pools, if_revision, serial;
    struct number cores, memory, gpus, memory_per_core, headroom, advisory, until_released;
    struct number all, find, unit, down, format, since, after, last;
    json_t *members, *changes, *leases, *requests;
    json_t *except, *slot, *users, *groups, *accounts, *stages, *features;
    struct number arrival, deadline, gang, mode, prefer, fixed;
    json_t *pools, *needs;
    struct number asap, waitlist, preemptible, lend, lending;
    struct policy_args policy;
    struct people_args people;
    struct notice_args notice;
    struct server_args server;
    struct follow_args follow;
};

/* The fields that any request may carry. */
struct envelope {
    const char *op, *tz, *as, *key;
    struct number now, unprivileged, force, dry_run, count_work;
};

#endif
