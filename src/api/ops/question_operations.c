/* The operations that ask what is promised, and what would fit. */
#include "admit/what_fits.h"
#include "api/handlers.h"
#include "api/ops/common_fields.h"
#include "api/paging.h"

#define CHANGE                                                                                     \
    FIELD(project, NAME, "whose promise it is"),                                                   \
        FIELD(name, NAME, "an unfinished promise to edit, or else a new one"),                     \
        FIELD(kind, CHOICE, "of a new one (default: lease if it is named, else reservation)",      \
              .choices = kind_names),                                                              \
        NODES(0, "how many nodes; 0 removes it"), PARTS(0), SLOT, ON, PER_NODE, RESERVATION,       \
        QOS("its QoS"), TIMES("when it starts")

const char *const unit_names[] = {"nodes", "cores", "memory", "gpus", NULL};

const struct field change_fields[] = {CHANGE, {0}};

const struct operation question_operations[] = {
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
        .fields = FIELDS(
            POOL, FIELD(start, TIME, "when the chart starts (default: now)"),
            FIELD(end, END, "when it ends (default: with the last promise, or in 14d)"),
            FIELD(duration, DURATION, "how long it is, in place of an end"),
            FIELD(on, HOSTS, "only these nodes"),
            FIELD_IN(server, limit, COUNT,
                     "give only about so many bars, and a `next_cursor` if there are more",
                     .least = 1, .most = MAX_PAGE),
            FIELD_IN(server, cursor, TEXT, "go on from the page that had this `next_cursor`")),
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
        .fields =
            FIELDS(PROMISE_ID, TIMES("for a series, list the occurrences from then (default: now)"),
                   FIELD(serial, COUNT,
                         "the finished one with this serial, with all the occurrences that it ran",
                         .most = INT64_MAX)),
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
    {0},
};
