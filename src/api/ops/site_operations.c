/* The operations for pools, projects and the site as a whole. */
#include "api/handlers.h"
#include "api/ops/common_fields.h"
#include "api/paging.h"
#include "policy/policy.h"

#define POOL_SETTINGS                                                                              \
    FIELD(gpu_model, LABEL, "the model of its GPUs, such as h100"),                                \
        FIELD(features, LABELS, "labels that requests can ask for, such as ib,nvme"),              \
        FIELD(memory_per_core, MEMORY, "what a core takes if it names no memory (default: 1G)"),   \
        FIELD(headroom, COUNT, "nodes that only admins may promise", .most = MAX_NODES),           \
        FIELD(advisory, FLAG, "grant what doesn't fit, with a warning"),                           \
        FIELD(until_released, FLAG, "an overdue lease holds its nodes until it is released"),      \
        FIELD(lending, FLAG, "take preemptible leases, on whatever is idle"),                      \
        FIELD_IN(policy, public_share, DECIMAL, "the part that nobody may own, from 0 to 1",       \
                 .most = 1),                                                                       \
        FIELD_IN(policy, approval_above, DECIMAL,                                                  \
                 "reservations of more core-hours than this wait for an admin",                    \
                 .most = MAX_DECIMAL),                                                             \
        FIELD_IN(policy, overdue_grace, DURATION,                                                  \
                 "how much longer an overdue lease is taken to stay (default: 1h)"),               \
        FIELD_IN(policy, max_booked, DURATION,                                                     \
                 "a project's members may book the whole pool for so long in a year, or 'never' "  \
                 "for no limit (default: 30d)",                                                    \
                 .may_be_never = true),                                                            \
        FIELD_IN(policy, approval_longer, DURATION,                                                \
                 "an extension that makes a promise longer than this waits for an admin"),         \
        FIELD_IN(policy, notice, DURATION,                                                         \
                 "how long before a start, an end or reclaiming people are told (default: 1h)"),   \
        FIELD_IN(policy, idle_after, DURATION,                                                     \
                 "reclaim a reservation that has had no lease for so long"),                       \
        FIELD_IN(policy, rate, DECIMAL, "the cost of a core-hour from now on", .most = MILLION),   \
        FIELD_IN(policy, gpu_rate, DECIMAL, "the cost of a GPU-hour from now on",                  \
                 .most = MILLION),                                                                 \
        FIELD_IN(policy, charge, CHOICE, "what the rate is paid for (default: weight)",            \
                 .choices = charge_names)

const struct field running_lease_fields[] = {
    FIELD(project, NAME, "whose lease it is", REQUIRED),
    FIELD(name, NAME, "its name within the project", REQUIRED),
    SIZE,
    RESERVATION,
    TIMES("when it started"),
    FIELD(user, LABEL, "who runs it"),
    FIELD(qos, LABEL, "the QoS that it runs under"),
    FIELD_IN(follow, core_ids, TEXT, "in a followed pool, its cores, such as n1:0-3,8 n2:0-7"),
    {0},
};

const struct operation site_operations[] = {
    {
        .name = "pool.add",
        .summary = "Add a pool: the nodes of one type",
        .example = "pool add d430 --nodes 160 --cores 16 --memory 64G",
        .arguments = {"pool"},
        .fields =
            FIELDS(POOL,
                   FIELD(nodes, NODES, "how many nodes, or their names, such as n[01-64]", REQUIRED,
                         .least = 1, .most = MAX_NODES),
                   FIELD(cores, COUNT, "cores in each node (default: its GPUs, or 1)", .least = 1,
                         .most = MAX_PER_NODE),
                   FIELD(memory, MEMORY, "memory in each node, such as 64G"),
                   FIELD(gpus, COUNT, "GPUs in each node", .most = MAX_PER_NODE), POOL_SETTINGS),
        .access = ACCESS_WRITE,
        .for_admins = true,
        .run = run_pool_add,
    },
    {
        .name = "pool.set",
        .summary = "Change a pool's size or settings",
        .example = "pool set d710 --headroom 4 --advisory off",
        .arguments = {"pool"},
        .fields = FIELDS(
            POOL,
            FIELD(nodes, NODES, "its new size, or the names of all its nodes", .most = MAX_NODES),
            FIELD(add, HOSTS, "nodes to add"), FIELD(remove, HOSTS, "nodes to take out"),
            FIELD(cores, COUNT, "cores in each node", .least = 1, .most = MAX_PER_NODE),
            FIELD(memory, MEMORY, "memory in each node"),
            FIELD(gpus, COUNT, "GPUs in each node", .most = MAX_PER_NODE),
            FIELD_IN(follow, cluster, NAME, "the cluster whose follower enforces it, or 'none'"),
            POOL_SETTINGS,
            FIELD_IN(policy, unset, LABELS, "settings to take away, such as idle_after")),
        .access = ACCESS_WRITE,
        .for_admins = true,
        .run = run_pool_set,
    },
    {
        .name = "pool.list",
        .summary = "List the pools, and how busy they are now",
        .example = "pool list",
        .fields = FIELDS(PAGE_FIELDS),
        .run = run_pool_list,
    },
    {
        .name = "pool.remove",
        .summary = "Remove a pool that has no leases or reservations left",
        .example = "pool remove pc3000",
        .arguments = {"pool"},
        .fields = FIELDS(POOL),
        .access = ACCESS_WRITE,
        .for_admins = true,
        .run = run_pool_remove,
    },
    {
        .name = "project.set",
        .summary = "Say who may act for a project",
        .example = "project set class --members alice,bob",
        .arguments = {"project"},
        .fields =
            FIELDS(FIELD(project, NAME, "the project", REQUIRED),
                   FIELD(members, LABELS, "all of its users"),
                   FIELD_IN(people, add, LABELS, "users to add to them"),
                   FIELD_IN(people, remove, LABELS, "users to take from them"),
                   FIELD_IN(people, leads, LABELS,
                            "who may change its members, and promises that are not their own"),
                   FIELD(groups, LABELS,
                         "admit the users of these Unix groups, or of those that a proxy names"),
                   FIELD_IN(people, everyone, FLAG, "admit all who can sign in")),
        .access = ACCESS_WRITE,
        .run = run_project_set,
    },
    {
        .name = "project.list",
        .summary = "List the projects that have members",
        .example = "project list",
        .fields = FIELDS(PAGE_FIELDS),
        .scans = true,
        .run = run_project_list,
    },
    {
        .name = "sync",
        .summary = "Make a pool's running leases and down nodes equal to your own records",
        .example = "sync d710 --down 2 --lease project=class,name=lab,nodes=20,end=+2d",
        .arguments = {"pool"},
        .fields = FIELDS(
            POOL,
            FIELD(leases, RECORDS, "every lease that runs now", .items = running_lease_fields),
            FIELD_IN(follow, terse, FLAG, "leave out the conflicts, which are slow to work out"),
            FIELD(down, NODES, "how many nodes are down now, or which", .may_be_empty = true,
                  .most = MAX_NODES)),
        .access = ACCESS_WRITE,
        .for_admins = true,
        .run = run_sync,
    },
    {
        .name = "atomic",
        .summary = "Carry out all of several requests, or none",
        .example = "atomic examples/two-types.json",
        .arguments = {"requests"},
        .fields = FIELDS(FIELD(requests, RECORDS, "the requests, in order", REQUIRED,
                               .most = MAX_ATOMIC_REQUESTS)),
        .access = ACCESS_WRITE,
        .alone = true,
        .run = run_atomic,
    },
    {
        .name = "import",
        .summary = "Add the promises or pools in a CSV file, or in Slurm's or Maui's files",
        .example = "import csv examples/bookings.csv",
        .arguments = {"format", "text"},
        .fields =
            FIELDS(FIELD(format, CHOICE,
                         "csv, scontrol or maui for promises; pools or slurm-conf for pools",
                         REQUIRED, CHOICES("csv", "pools", "slurm-conf", "scontrol", "maui")),
                   FIELD(text, TEXT, "the file's contents", REQUIRED),
                   FIELD(pool, NAME, "the pool of entries that name no pool or node"),
                   FIELD(skip_conflicts, FLAG, "leave out a series' occurrences that don't fit")),
        .access = ACCESS_WRITE,
        .scans = true,
        .run = run_import,
    },
    {
        .name = "verify",
        .summary = "Work everything out again from the stored rows, and report any disagreement",
        .example = "verify",
        .arguments = {"pool"},
        .fields = FIELDS(FIELD(pool, NAME, "the pool (default: all)")),
        .for_admins = true,
        .alone = true,
        .scans = true,
        .needs_site = true,
        .run = run_verify,
    },
    {
        .name = "clock",
        .summary = "Show the time that earmark goes by",
        .example = "clock",
        .fields = (const struct field[]){{0}},
        .run = run_clock,
    },
    {
        .name = "clock.reset",
        .summary = "Set back a database's clock that ran ahead",
        .example = "clock reset",
        .fields = (const struct field[]){{0}},
        .access = ACCESS_WRITE,
        .for_admins = true,
        .alone = true,
        .locked = true,
        .run = run_clock_reset,
    },
    {
        .name = "operations",
        .summary = "Describe every operation and its fields, for programs",
        .example = "operations --json",
        .fields = (const struct field[]){{0}},
        .access = ACCESS_NONE,
        .run = run_operations,
    },
    {0},
};
