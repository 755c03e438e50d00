#include "api/operations.h"

#include <string.h>

#include "admit/what_fits.h"
#include "api/declare.h"
#include "api/handlers.h"
#include "api/notices/notices.h"
#include "api/paging.h"
#include "contracts/contract.h"
#include "policy/policy.h"

#define COMMON(member, type, ...) FIELD_OF(struct envelope, member, FIELD_##type, __VA_ARGS__)

#define POOL FIELD(pool, NAME, "the pool, or node type", REQUIRED)
#define NODES(least_nodes, ...)                                                                    \
    FIELD(nodes, COUNT, __VA_ARGS__, .least = (least_nodes), .most = MAX_NODES)
#define NAME_FIELD FIELD(name, NAME, "its name within the project (default: generated)")
#define TIMES(start_help)                                                                          \
    FIELD(start, TIME, start_help), FIELD(end, END, "when it ends, or 'never'"),                   \
        FIELD(duration, DURATION, "how long it lasts, in place of an end")
#define TIMES_FROM_NOW TIMES("when it starts (default: now)")
#define PARTS(least_count)                                                                         \
    FIELD(cores, COUNT, "how many single cores; or with gpus, their cores in all",                 \
          .least = (least_count), .most = MAX_SLOTS),                                              \
        FIELD(slots, COUNT, "how many slots, in place of nodes", .least = (least_count),           \
              .most = MAX_SLOTS),                                                                  \
        FIELD(gpus, COUNT, "how many GPUs, on one node and with their share of it",                \
              .least = (least_count), .most = MAX_SLOTS),                                          \
        FIELD(spread, FLAG, "the GPUs may be on any nodes"),                                       \
        FIELD(memory, MEMORY, "with gpus, their memory in all (default: their share)")
#define SLOT                                                                                       \
    FIELD(slot, RECORD, "what each slot has, on one node (default: a core)", .items = slot_fields)
#define ON FIELD(on, HOSTS, "only on these nodes, such as n[01-04]; without a size, on all of them")
#define PER_NODE                                                                                   \
    FIELD(per_node, TEXT, "exactly so many cores or slots on each node, such as n[1-2]:8,n3:4")
#define SIZE NODES(1, "how many whole nodes"), PARTS(1), SLOT, ON, PER_NODE
#define RESERVATION FIELD(reservation, ID, "the reservation that it is in, as project/name")
#define LISTS                                                                                      \
    FIELD(users, LABELS, "only these users may lease in it; -name keeps one out"),                 \
        FIELD(groups, LABELS, "or the members of these Unix groups"),                              \
        FIELD(accounts, LABELS, "or the members of these projects")
#define QOS(help) FIELD(qos, LABEL, help)
#define EXEMPT FIELD_IN(policy, exempt, FLAG, "as an admin, keep it from being reclaimed when idle")
#define NOTE FIELD(note, TEXT, "any text to keep with it")
#define EXCEPT                                                                                     \
    FIELD(except, LABELS, "dates, or starts, that the series leaves out", .most = MAX_EXCEPTIONS)
#define REPEAT                                                                                     \
    FIELD(repeat, TEXT, "make it a series, by a rule such as FREQ=WEEKLY;BYDAY=MO"), EXCEPT,       \
        FIELD(skip_conflicts, FLAG, "leave out the occurrences that don't fit")
#define OCCURRENCE FIELD(occurrence, TIME, "of a series, only the occurrence that starts then")
#define POOL_CHOICE                                                                                \
    FIELD(pool, NAME, "the pool, or node type; or several, with commas"),                          \
        FIELD(pools, LABELS, "several pools, of which the first that has room is used"),           \
        FIELD(needs, LABELS, "any pool that has all of these features, or this GPU model")
#define TURN                                                                                       \
    FIELD(asap, FLAG, "start as soon as it fits, and sooner if room is freed"),                    \
        FIELD(waitlist, FLAG, "if there is no room, wait until some is freed")
#define LEND FIELD(lend, FLAG, "let preemptible leases use its idle nodes (default: yes)")
#define BOOKING                                                                                    \
    POOL_CHOICE, TURN, FIELD(project, NAME, "the project that it is for", REQUIRED), NAME_FIELD,   \
        SIZE, TIMES_FROM_NOW, NOTE
#define PROMISE_ID                                                                                 \
    FIELD(id, ID, "the promise, as project/name; or one occurrence, as project/name/START",        \
          REQUIRED, .of_occurrence = true),                                                        \
        FIELD(pool, NAME, "only its part in this pool")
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

const char *const unit_names[] = {"nodes", "cores", "memory", "gpus", NULL};

const struct field envelope_fields[] = {
    COMMON(op, LABEL, "the operation, such as reserve"),
    COMMON(dry_run, FLAG, "answer, and change nothing"),
    COMMON(force, FLAG, "as an admin, record it even if it doesn't fit"),
    COMMON(as, LABEL, "act with this user's rights"),
    COMMON(unprivileged, FLAG, "act under an ordinary user's limits, for any project"),
    COMMON(key, LABEL, "a repeat with this key gets the first reply, and changes nothing"),
    COMMON(tz, LABEL, "the zone of local times, such as America/Denver"),
    COMMON(count_work, FLAG, "say how many units of work it took"),
    COMMON(now, TIME, "pretend that it is this time"),
    {0},
};

const struct field slot_fields[] = {
    FIELD(cores, COUNT, "cores (default: 1)", .least = 1, .most = MAX_PER_NODE),
    FIELD(memory, MEMORY, "memory, such as 4G (default: the pool's memory_per_core for each)"),
    FIELD(gpus, COUNT, "GPUs", .most = MAX_PER_NODE),
    {0},
};

#define GANG                                                                                       \
    FIELD(gang, COUNT, "how many must run at the same time (default: all)", .least = 1,            \
          .most = MAX_SLOTS)
#define STAGE                                                                                      \
    NODES(1, "how many whole nodes"), PARTS(1), SLOT,                                              \
        FIELD(duration, DURATION, "how long each gang runs"), GANG
#define CONTRACT(...)                                                                              \
    FIELD(arrival, TIME, "the earliest that a contract may start (default: now)"),                 \
        FIELD(deadline, TIME, "when a contract must be done", __VA_ARGS__),                        \
        FIELD(stages, RECORDS, "a contract's stages, each a size, a duration and a gang",          \
              .items = stage_fields, .most = MAX_STAGES),                                          \
        FIELD(mode, CHOICE, "which of the stages run, and how (default: all)",                     \
              .choices = mode_names),                                                              \
        FIELD(prefer, CHOICE, "where in the window (default: flat, which keeps the peak low)",     \
              .choices = preference_names),                                                        \
        FIELD(fixed, FLAG, "once it is planned, don't move it"), NOTE

const struct field stage_fields[] = {STAGE, {0}};

#define CHANGE                                                                                     \
    FIELD(project, NAME, "whose promise it is"),                                                   \
        FIELD(name, NAME, "an unfinished promise to edit, or else a new one"),                     \
        FIELD(kind, CHOICE, "of a new one (default: lease if it is named, else reservation)",      \
              .choices = kind_names),                                                              \
        NODES(0, "how many nodes; 0 removes it"), PARTS(0), SLOT, ON, PER_NODE, RESERVATION,       \
        QOS("its QoS"), TIMES("when it starts")

const struct field change_fields[] = {CHANGE, {0}};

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

static const struct operation calendar_operations[] = {
    {
        .name = "lease",
        .summary = "Hold nodes for work, now or later",
        .example = "lease d710 --project class --name lab --nodes 20 --duration 3d",
        .arguments = {"pool"},
        .fields = FIELDS(BOOKING,
                         FIELD(preemptible, FLAG, "borrow what is idle, until somebody needs it"),
                         RESERVATION, QOS("the QoS that it runs under")),
        .access = ACCESS_WRITE,
        .run = run_lease,
    },
    {
        .name = "reserve",
        .summary = "Set nodes aside for a project, whose leases then use them first",
        .example = "reserve d710 --project nsdi --nodes 100 --start 'Monday 09:00' --duration 7d",
        .arguments = {"pool"},
        .fields = FIELDS(
            BOOKING, LEND, REPEAT,
            FIELD(flexible, FLAG,
                  "promise only the count, so that idle nodes can step aside for pins"),
            FIELD(first_available, FLAG, "take what is free now, and the rest as it frees up"),
            LISTS, QOS("only leases of this QoS may be in it"), EXEMPT),
        .access = ACCESS_WRITE,
        .run = run_reserve,
    },
    {
        .name = "contract",
        .summary = "Have work done by a deadline, at a time that earmark picks",
        .example = "contract d710 --project bi --nodes 40 --gang 10 --duration 2h --deadline +1d",
        .arguments = {"pool"},
        .fields = FIELDS(POOL_CHOICE, FIELD(project, NAME, "the project that it is for", REQUIRED),
                         NAME_FIELD, STAGE, CONTRACT(REQUIRED), REPEAT,
                         QOS("only leases of this QoS may be in it")),
        .access = ACCESS_WRITE,
        .run = run_contract,
    },
    {
        .name = "outage",
        .summary = "Record that nodes are out of service, even if that breaks promises",
        .example = "outage d710 --name rack7 --nodes 16 --start tomorrow --duration 2d",
        .arguments = {"pool"},
        .fields = FIELDS(
            FIELD(pool, NAME, "the pool, or node type"),
            FIELD(all_pools, FLAG, "every node of the site, in place of a pool"), NAME_FIELD,
            NODES(1, "how many nodes"), FIELD(on, HOSTS, "which nodes"), TIMES_FROM_NOW,
            FIELD(repeat, TEXT, "make it a series, by a rule such as FREQ=MONTHLY;BYDAY=2TU"),
            EXCEPT, NOTE),
        .access = ACCESS_WRITE,
        .for_admins = true,
        .run = run_outage,
    },
    {
        .name = "update",
        .summary = "Extend, shorten, move or resize a promise; what is left out stays",
        .example = "update class/lab --end +5d",
        .arguments = {"id"},
        .fields = FIELDS(
            PROMISE_ID,
            FIELD(asap, FLAG, "let it move up when room is freed; false fixes its start"), LEND,
            NODES(1, "its new size"), PARTS(0),
            FIELD(on, HOSTS,
                  "pin it to these nodes; with cores or slots and one node, that node's part"),
            PER_NODE, FIELD(add, HOSTS, "nodes to add to it"),
            FIELD(remove, HOSTS, "nodes to take from it"),
            TIMES("its new start, if it has not started"),
            FIELD_IN(people, extend, DURATION, "add so much to its end"), OCCURRENCE,
            FIELD(restore, FLAG, "admit again the occurrence that was skipped"), IF_REVISION,
            REPEAT, LISTS, CONTRACT(.required = false), GANG,
            QOS("a lease's QoS, or the one that a reservation is tied to"), EXEMPT),
        .access = ACCESS_WRITE,
        .run = run_update,
    },
    {
        .name = "release",
        .summary = "End a promise now, or cancel one that has not started",
        .example = "release class/lab",
        .arguments = {"id"},
        .fields = FIELDS(PROMISE_ID, OCCURRENCE, IF_REVISION,
                         FIELD_IN(policy, reason, TEXT, "why, for the project to see"),
                         FIELD_IN(policy, pending_change, FLAG,
                                  "withdraw only the change that awaits approval")),
        .access = ACCESS_WRITE,
        .run = run_release,
    },
    {
        .name = "fit",
        .summary = "Find the most nodes, the latest end or the earliest start that would fit",
        .example = "fit d710 --project class --find start --nodes 50 --duration 2d",
        .arguments = {"pool"},
        .fields = FIELDS(
            POOL_CHOICE, FIELD(id, ID, "ask about changing this promise, not about a new one"),
            FIELD(project, NAME, "who would ask (default: a project with no promises)"),
            FIELD(kind, CHOICE, "what they would ask for (default: lease)",
                  CHOICES("lease", "reservation")),
            FIELD(find, CHOICE, "what to find (default: the whole trade-off of size and end)",
                  .choices = find_names),
            FIELD(unit, CHOICE, "what a size is found in (default: nodes)", .choices = unit_names),
            SIZE, RESERVATION, TIMES("when it starts, at the earliest (default: now)")),
        .run = run_fit,
    },
    {
        .name = "forecast",
        .summary = "Show how many nodes or GPUs are leased, reserved, down and free over time",
        .example = "forecast d710 --duration 14d",
        .arguments = {"pool"},
        .fields =
            FIELDS(POOL, TIMES_FROM_NOW,
                   FIELD(unit, CHOICE, "what to count (default: nodes)", .choices = unit_names)),
        .run = run_forecast,
    },
    {
        .name = "nodes",
        .summary = "Show who holds each node and core, now or later",
        .example = "nodes gpu --at 'tomorrow 09:00'",
        .arguments = {"pool"},
        .fields = FIELDS(POOL, FIELD(at, TIME, "the time to look at (default: now)"),
                         FIELD(on, HOSTS, "only these nodes")),
        .run = run_nodes,
    },
    {
        .name = "gantt",
        .summary = "Chart who holds each node over time, or each promise if nodes have no names",
        .example = "gantt d710 --duration 7d",
        .arguments = {"pool"},
        .fields =
            FIELDS(POOL, FIELD(start, TIME, "when the chart starts (default: now)"),
                   FIELD(end, END, "when it ends (default: with the last promise, or in 14d)"),
                   FIELD(duration, DURATION, "how long it is, in place of an end"),
                   FIELD(on, HOSTS, "only these nodes")),
        .run = run_gantt,
    },
    {
        .name = "check",
        .summary = "Ask whether every promise could be kept, with some changes or none",
        .example = "check d710 --change project=class,name=lab,nodes=30,end=+4d",
        .arguments = {"pool"},
        .fields =
            FIELDS(POOL, FIELD(changes, RECORDS, "the changes to suppose", .items = change_fields),
                   CHANGE),
        .run = run_check,
    },
    {
        .name = "conflicts",
        .summary = "List where promises can't all be kept, and which to withdraw",
        .example = "conflicts d710",
        .arguments = {"pool"},
        .fields = FIELDS(FIELD(pool, NAME, "the pool (default: all)")),
        .scans = true,
        .run = run_conflicts,
    },
    {
        .name = "list",
        .summary = "List promises",
        .example = "list d710 --project class",
        .arguments = {"pool"},
        .fields = FIELDS(FIELD(pool, NAME, "only this pool's"),
                         FIELD(project, NAME, "only this project's"),
                         FIELD(name, NAME, "only those of this name"),
                         FIELD(user, LABEL, "only those that this user made"),
                         FIELD(all, FLAG, "finished ones too"),
                         FIELD_IN(policy, state, CHOICE, "only those in this state",
                                  .choices = promise_state_names),
                         PAGE_FIELDS),
        .run = run_list,
    },
    {
        .name = "show",
        .summary = "Show one promise",
        .example = "show class/lab",
        .arguments = {"id"},
        .fields = FIELDS(PROMISE_ID,
                         TIMES("for a series, list the occurrences from then (default: now)")),
        .run = run_show,
    },
    {
        .name = "log",
        .summary = "Show who changed what, oldest first",
        .example = "log d710 --last 20",
        .arguments = {"pool"},
        .fields = FIELDS(
            FIELD(pool, NAME, "only changes in this pool"),
            FIELD(project, NAME, "only this project's"), FIELD(id, ID, "only this promise's"),
            FIELD(user, LABEL, "only those that this user made"),
            FIELD(since, TIME, "only those from this time on"),
            FIELD(after, COUNT, "only those after this entry's number", .most = INT64_MAX),
            FIELD(last, COUNT, "only so many of the newest; 0 for all", .most = INT64_MAX),
            PAGE_FIELDS),
        .for_admins = true,
        .scans = true,
        .run = run_log,
    },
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

static const struct operation *const families[] = {calendar_operations, policy_operations,
                                                   server_operations, notice_operations,
                                                   follow_operations};

const struct operation *operation_at(size_t index)
{
    for (size_t i = 0; i < G_N_ELEMENTS(families); i++)
        for (const struct operation *operation = families[i]; operation->name; operation++)
            if (index-- == 0)
                return operation;
    return NULL;
}

const struct operation *operation_find(const char *name)
{
    for (size_t i = 0; i < G_N_ELEMENTS(families); i++)
        for (const struct operation *operation = families[i]; operation->name; operation++)
            if (strcmp(operation->name, name) == 0)
                return operation;
    return NULL;
}
