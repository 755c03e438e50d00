/* The operations for policy and metering. */
#include "api/declare.h"
#include "api/handlers.h"

#define OWN(member, type, ...) FIELD_IN(policy, member, type, __VA_ARGS__)
#define POLICY_ID                                                                                  \
    FIELD(pool, NAME, "the pool (default: the whole site)"),                                       \
        FIELD(project, NAME, "the project (default: each that has no policy of its own)"),         \
        FIELD_IN(people, each_user, FLAG,                                                          \
                 "the policy beside that one, which binds each user apart")
#define REQUEST_ID                                                                                 \
    FIELD(id, ID, "the promise that is pending, as project/name", REQUIRED),                       \
        FIELD(pool, NAME, "only its part in this pool")

const struct field quota_fields[] = {
    OWN(core_hours, DECIMAL, "the most that may be used or promised, by weight",
        .most = MAX_DECIMAL),
    OWN(gpu_hours, DECIMAL, "the most GPU-hours, likewise", .most = MAX_DECIMAL),
    OWN(window, DURATION, "in any stretch of this length", REQUIRED),
    {0},
};

const struct field job_fields[] = {
    FIELD(project, NAME, "whose job it was", REQUIRED),
    FIELD(name, NAME, "its name within the project", REQUIRED),
    FIELD(user, LABEL, "who ran it"),
    FIELD(cores, COUNT, "how many cores it had", REQUIRED, .least = 1, .most = MAX_SLOTS),
    FIELD(gpus, COUNT, "how many GPUs it had", .most = MAX_PER_NODE),
    FIELD(memory, MEMORY, "how much memory it had"),
    FIELD(start, TIME, "when it started", REQUIRED),
    FIELD(end, TIME, "when it ended", REQUIRED),
    FIELD(reservation, ID, "the reservation that it ran in, as project/name"),
    FIELD(qos, LABEL, "the QoS that it ran under"),
    FIELD(preemptible, FLAG, "it only borrowed what was idle, and so is not charged"),
    {0},
};

const struct operation policy_operations[] = {
    {
        .name = "policy.set",
        .summary = "Say what a project owns and may hold; what is left out stays",
        .example = "policy set d710 --project nsdi --owns 20 --window 30d --max-duration 14d",
        .arguments = {"pool"},
        .fields = FIELDS(
            POLICY_ID, OWN(owns, COUNT, "its share, in nodes", .least = 1, .most = MAX_NODES),
            OWN(owns_cores, COUNT, "its share, in cores", .least = 1, .most = MAX_CORES),
            OWN(owns_gpus, COUNT, "its share, in GPUs", .least = 1, .most = MAX_CORES),
            OWN(window, DURATION, "average the share over every stretch of this length"),
            FIELD(qos, LABEL, "the QoS of its share, which its reservations are tied to"),
            OWN(normal_qos, LABEL, "the QoS of its work beyond the share"),
            OWN(max_nodes, COUNT, "the most nodes that it may hold at once", .most = MAX_NODES),
            OWN(max_gpus, COUNT, "the most GPUs that it may hold at once", .most = MAX_CORES),
            OWN(max_duration, DURATION, "the longest that one promise may last"),
            OWN(reservations_per_year, COUNT, "how many may start in a calendar year",
                .most = MAX_SLOTS),
            OWN(quota, RECORD, "the most core-hours or GPU-hours in any window",
                .items = quota_fields),
            OWN(unset, LABELS, "settings to take away, such as quota")),
        .access = ACCESS_WRITE,
        .for_admins = true,
        .run = run_policy_set,
    },
    {
        .name = "policy.list",
        .summary = "List the policies",
        .example = "policy list",
        .arguments = {"pool"},
        .fields = FIELDS(FIELD(pool, NAME, "only those that apply in this pool"),
                         FIELD(project, NAME, "only this project's")),
        .run = run_policy_list,
    },
    {
        .name = "policy.remove",
        .summary = "Take a policy away",
        .example = "policy remove d710 --project nsdi",
        .arguments = {"pool"},
        .fields = FIELDS(POLICY_ID),
        .access = ACCESS_WRITE,
        .for_admins = true,
        .run = run_policy_remove,
    },
    {
        .name = "approve",
        .summary = "Admit a reservation that awaits approval",
        .example = "approve class/exam",
        .arguments = {"id"},
        .fields = FIELDS(REQUEST_ID, IF_REVISION),
        .access = ACCESS_WRITE,
        .for_admins = true,
        .run = run_approve,
    },
    {
        .name = "reject",
        .summary = "Turn down a reservation that awaits approval",
        .example = "reject class/exam --reason 'Ask again after the deadline'",
        .arguments = {"id"},
        .fields = FIELDS(REQUEST_ID, IF_REVISION, OWN(reason, TEXT, "why, for the project to see")),
        .access = ACCESS_WRITE,
        .for_admins = true,
        .run = run_reject,
    },
    {
        .name = "usage",
        .summary = "Show the core-hours that were used or stood idle, and their cost",
        .example = "usage d710 --start 2027-03-01 --by user --per month",
        .arguments = {"pool"},
        .fields = FIELDS(
            FIELD(pool, NAME, "the pool (default: the whole site)"),
            FIELD(project, NAME, "only this project's"),
            FIELD(start, TIME, "from when (default: the beginning)"),
            FIELD(end, END, "until when (default: now)"),
            FIELD(duration, DURATION, "for how long, in place of an end"),
            OWN(by, CHOICE, "a row for each of these (default: project)",
                CHOICES("project", "user", "promise")),
            OWN(per, CHOICE, "and for each of these, in local time", CHOICES("day", "month")),
            OWN(csv, FLAG, "give the rows as CSV")),
        .run = run_usage,
    },
    {
        .name = "usage.add",
        .summary = "Meter jobs that ran without a lease",
        .example = "usage add d710 --job project=class,name=j1,cores=8,start=-2h,end=-1h",
        .arguments = {"pool"},
        .fields = FIELDS(FIELD(pool, NAME, "the pool that they ran in", REQUIRED),
                         OWN(jobs, RECORDS, "the jobs, which are over", REQUIRED,
                             .most = MAX_ATOMIC_REQUESTS, .items = job_fields)),
        .access = ACCESS_WRITE,
        .for_admins = true,
        .run = run_usage_add,
    },
    {
        .name = "report",
        .summary = "Show what a project owns, has used and left idle, and still has",
        .example = "report class",
        .arguments = {"project"},
        .fields = FIELDS(FIELD(project, NAME, "the project", REQUIRED),
                         FIELD(pool, NAME, "only what applies in this pool")),
        .scans = true,
        .run = run_report,
    },
    {
        .name = "shares",
        .summary = "Show what each owner may run at priority now",
        .example = "shares",
        .fields =
            FIELDS(FIELD_IN(follow, cluster, NAME, "only what falls to this cluster's scheduler")),
        .for_admins = true,
        .run = run_shares,
    },
    {
        .name = "config.export",
        .summary = "Write the pools, projects and policies as one text file",
        .example = "config export",
        .fields = (const struct field[]){{0}},
        .for_admins = true,
        .run = run_config_export,
    },
    {
        .name = "config.apply",
        .summary = "Make the pools, projects and policies equal to a file's, or change nothing",
        .example = "config apply examples/site.conf --dry-run",
        .arguments = {"text"},
        .fields = FIELDS(FIELD(text, TEXT, "the file's contents", REQUIRED)),
        .access = ACCESS_WRITE,
        .for_admins = true,
        .run = run_config_apply,
    },
    {0},
};
