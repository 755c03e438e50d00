/* The operations that make, change and end promises. */
#include "api/handlers.h"
#include "api/ops/common_fields.h"
#include "contracts/contract.h"

#define NAME_FIELD FIELD(name, NAME, "its name within the project (default: generated)")
#define LISTS                                                                                      \
    FIELD(users, LABELS, "only these users may lease in it; -name keeps one out"),                 \
        FIELD(groups, LABELS, "or the members of these Unix groups"),                              \
        FIELD(accounts, LABELS, "or the members of these projects")
#define EXEMPT FIELD_IN(policy, exempt, FLAG, "as an admin, keep it from being reclaimed when idle")
#define NOTE FIELD(note, TEXT, "any text to keep with it")
#define EXCEPT                                                                                     \
    FIELD(except, LABELS, "dates, or starts, that the series leaves out", .most = MAX_EXCEPTIONS)
#define REPEAT                                                                                     \
    FIELD(repeat, TEXT, "make it a series, by a rule such as FREQ=WEEKLY;BYDAY=MO"), EXCEPT,       \
        FIELD(skip_conflicts, FLAG, "leave out the occurrences that don't fit")
#define OCCURRENCE FIELD(occurrence, TIME, "of a series, only the occurrence that starts then")
#define TURN                                                                                       \
    FIELD(asap, FLAG, "start as soon as it fits, and sooner if room is freed"),                    \
        FIELD(waitlist, FLAG, "if there is no room, wait until some is freed")
#define LEND FIELD(lend, FLAG, "let preemptible leases use its idle nodes (default: yes)")
#define BOOKING                                                                                    \
    POOL_CHOICE, TURN, FIELD(project, NAME, "the project that it is for", REQUIRED), NAME_FIELD,   \
        SIZE, TIMES_FROM_NOW, NOTE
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

const struct field slot_fields[] = {
    FIELD(cores, COUNT, "cores (default: 1)", .least = 1, .most = MAX_PER_NODE),
    FIELD(memory, MEMORY, "memory, such as 4G (default: the pool's memory_per_core for each)"),
    FIELD(gpus, COUNT, "GPUs", .most = MAX_PER_NODE),
    {0},
};

const struct field stage_fields[] = {STAGE, {0}};

const struct operation promise_operations[] = {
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
    {0},
};
