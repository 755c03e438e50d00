/* The operations for followers. */
#include "api/declare.h"
#include "api/followers/followed.h"

const struct field mark_fields[] = {
    FIELD(id, ID, "the promise, as project/name", REQUIRED),
    FIELD(pool, NAME, "the pool of this part of it", REQUIRED),
    FIELD_IN(follow, version, LABEL, "as the plan gave it (default: whichever it has now)"),
    FIELD_IN(follow, enforcement, RECORD, "what the promise is to show", REQUIRED),
    FIELD_IN(follow, core_ids, TEXT, "the cores that it holds, such as n1:0-3,8 n2:0-7"),
    {0},
};

const struct field partition_fields[] = {
    FIELD(name, LABEL, "what jobs call it", REQUIRED),
    FIELD_IN(follow, max_time, DURATION,
             "the longest that a job may run there (default: no limit)"),
    FIELD(accounts, LABELS, "who may use it: * for all, and -name to keep one out (default: all)"),
    {0},
};

const struct field account_fields[] = {
    FIELD(project, NAME, "the account", REQUIRED),
    FIELD(members, LABELS, "its users", REQUIRED),
    {0},
};

const struct operation follow_operations[] = {
    {
        .name = "pool.split",
        .summary = "Move some of a pool's nodes to another pool, with what is promised on them",
        .example = "pool split gpu --on g[081-160] --into v100",
        .arguments = {"pool"},
        .fields = FIELDS(
            FIELD(pool, NAME, "the pool", REQUIRED),
            FIELD(on, HOSTS, "the nodes that leave it", REQUIRED),
            FIELD_IN(follow, into, NAME, "a pool of nodes of that size, or a new one", REQUIRED)),
        .access = ACCESS_WRITE,
        .for_admins = true,
        .run = run_pool_split,
    },
    {
        .name = "follower.claim",
        .summary = "For followers: take or keep the sole right to act on a cluster, for a minute",
        .example = "follower claim hpc --follower head1:4711",
        .arguments = {"cluster"},
        .fields = FIELDS(
            FIELD_IN(follow, cluster, NAME, "the cluster", REQUIRED),
            FIELD_IN(follow, follower, LABEL, "who claims it", REQUIRED),
            FIELD_IN(follow, replaces, LABEL, "a follower that is known to be dead"),
            FIELD_IN(follow, resign, FLAG, "let the claim lapse now"),
            FIELD_IN(follow, seen, TIME, "when it last saw all of the cluster (default: now)"),
            FIELD_IN(follow, metered, TIME, "finished jobs are metered up to then")),
        .access = ACCESS_WRITE,
        .for_admins = true,
        .alone = true,
        .locked = true,
        .run = run_follower_claim,
    },
    {
        .name = "follower.plan",
        .summary = "For followers: list what a cluster's scheduler is to keep",
        .example = "follower plan hpc",
        .arguments = {"cluster"},
        .fields = FIELDS(FIELD_IN(follow, cluster, NAME, "the cluster", REQUIRED)),
        .for_admins = true,
        .run = run_follower_plan,
    },
    {
        .name = "follower.move",
        .summary = "For followers: move what has not started to other nodes, if they are free",
        .example = "follower move lab/course --pool gpu --start Monday --remove g1 --on 'g[2-4]'",
        .arguments = {"id"},
        .fields = FIELDS(FIELD(id, ID, "a reservation or contract, as project/name", REQUIRED),
                         FIELD(pool, NAME, "the followed pool of this part of it", REQUIRED),
                         FIELD(start, TIME, "when the run that is to move starts", REQUIRED),
                         FIELD(remove, HOSTS, "the nodes that it is to leave", REQUIRED),
                         FIELD(on, HOSTS, "those that it may go to", REQUIRED)),
        .access = ACCESS_WRITE,
        .for_admins = true,
        .run = run_follower_move,
    },
    {
        .name = "follower.report",
        .summary = "For followers: record which promises the scheduler enforces",
        .example = "follower report --marks '[]'",
        .fields = FIELDS(FIELD_IN(follow, marks, RECORDS, "what there is to say of each promise",
                                  REQUIRED, .items = mark_fields)),
        .access = ACCESS_WRITE,
        .for_admins = true,
        .run = run_follower_report,
    },
    {
        .name = "follower.pool",
        .summary =
            "For followers: record what a pool's scheduler can hold, and who may use its nodes",
        .example = "follower pool gpu --whole-nodes-for gpus,memory",
        .arguments = {"pool"},
        .fields =
            FIELDS(FIELD(pool, NAME, "a followed pool", REQUIRED),
                   FIELD_IN(follow, whole_nodes_for, LABELS,
                            "which of cores, gpus and memory it can't hold on part of a node"),
                   FIELD_IN(follow, max_memory_per_core, MEMORY,
                            "the most that a job can have with each core"),
                   FIELD_IN(follow, partitions, RECORDS,
                            "by which jobs reach the nodes, the usual one first",
                            .items = partition_fields),
                   FIELD_IN(follow, licences, FLAG, "it is a pool of licences")),
        .access = ACCESS_WRITE,
        .for_admins = true,
        .run = run_follower_pool,
    },
    {
        .name = "follower.users",
        .summary = "For followers: give projects the users of the scheduler's accounts",
        .example = "follower users hpc --projects '[]'",
        .arguments = {"cluster"},
        .fields = FIELDS(FIELD_IN(follow, cluster, NAME, "the cluster", REQUIRED),
                         FIELD_IN(follow, projects, RECORDS, "all its accounts", REQUIRED,
                                  .items = account_fields)),
        .access = ACCESS_WRITE,
        .for_admins = true,
        .alone = true,
        .locked = true,
        .run = run_follower_users,
    },
    {0},
};
