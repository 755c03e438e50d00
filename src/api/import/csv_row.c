#include "api/import/csv_row.h"

#include "api/handlers.h"
#include "api/import/cells.h"
#include "api/import/csv_columns.h"
#include "api/render/reply.h"
#include "base/text.h"

#define FIELD(member, type) FIELD_OF(struct args, member, FIELD_##type, "")
#define HISTORY(member, type) FIELD_OF(struct series_history, member, FIELD_##type, "")

/* Beside those of a change. */
static const struct field booking_fields[] = {
    FIELD(flexible, FLAG),    FIELD(first_available, FLAG),
    FIELD(users, LABELS),     FIELD(groups, LABELS),
    FIELD(accounts, LABELS),  FIELD(repeat, TEXT),
    FIELD(note, TEXT),        FIELD(lend, FLAG),
    FIELD(preemptible, FLAG), {0},
};

static const struct field history_fields[] = {
    HISTORY(skipped, TEXT),
    HISTORY(changed, TEXT),
    HISTORY(placement, TEXT),
    HISTORY(by_name, FLAG),
    {0},
};

static const char *const state_words[ROW_STATES][12] = {
    [ROW_OPEN] = {"scheduled", "active", "confirmed", "approved", "accepted", "booked", "reserved",
                  "planned", "running", "in progress", "ok"},
    [ROW_UNDECIDED] = {"pending", "requested", "tentative", "provisional"},
    [ROW_WAITING] = {"waiting", "waitlisted", "waitlist", "waiting list"},
    [ROW_OVERDUE] = {"overdue"},
    [ROW_ENDED] = {"ended", "done", "finished", "complete", "completed", "expired", "released"},
    [ROW_CANCELLED] = {"cancelled", "canceled", "rejected", "declined", "denied", "withdrawn",
                       "deleted"},
};

/* The name of a field that is given and that its kind of promise doesn't have, or NULL. */
static const char *misplaced_field(const struct csv_row *row)
{
    const struct args *args = &row->args;
    bool reserves = args->kind.value == KIND_RESERVATION;
    const struct {
        bool misplaced;
        const char *name;
    } fields[] = {
        {args->reservation.name && args->kind.value != KIND_LEASE, "reservation"},
        {args->preemptible.value && args->kind.value != KIND_LEASE, "preemptible"},
        {!reserves && args->flexible.value, "flexible"},
        {!reserves && args->first_available.value, "first_available"},
        {!reserves && (args->users || args->groups || args->accounts), "users, groups or accounts"},
        {args->kind.value == KIND_LEASE && args->repeat, "repeat"},
        {args->kind.value == KIND_OUTAGE && (args->cores.given || args->slots.given ||
                                             args->gpus.given || args->slot || args->per_node),
         "parts of nodes"},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(fields); i++)
        if (fields[i].misplaced)
            return fields[i].name;
    return NULL;
}

static bool check_size(struct call *call, const struct args *args)
{
    const struct number *counts[] = {&args->nodes, &args->cores, &args->slots};
    static const char *const names[] = {"nodes", "cores", "slots"};
    for (size_t i = 0; i < G_N_ELEMENTS(counts); i++)
        if (counts[i]->given && counts[i]->value == 0)
            return invalid(call->failure, "%s: 0 is less than 1", names[i]);
    return args_have_size(args) ||
           invalid(call->failure,
                   "nodes is missing, and there is no gpus, cores, slots or on instead");
}

/* Checks what the fields alone can't, and fills in the defaults. */
static bool complete(struct call *call, struct csv_row *row)
{
    struct args *args = &row->args;
    args->gpus.given &= args->gpus.value > 0; /* a sheet may have 0 in the rows that need none */
    if (!args->kind.given)
        args->kind.value =
            args->reservation.name || args->preemptible.value ? KIND_LEASE : KIND_RESERVATION;
    if (args->kind.value == KIND_OUTAGE) {
        if (args->project && !g_str_equal(args->project, SITE_PROJECT))
            return invalid(call->failure, "project: an outage belongs to '%s', not to %s",
                           SITE_PROJECT, quote(args->project).text);
        args->project = SITE_PROJECT;
    }
    if (!args->pool || !args->project)
        return invalid(call->failure, "%s is missing", args->pool ? "project" : "pool");
    if (misplaced_field(row))
        return invalid(call->failure, "a promise of kind %s can't have %s",
                       kind_names[args->kind.value], misplaced_field(row));
    if ((row->history.skipped || row->history.changed) && !(args->repeat && args->name))
        return invalid(call->failure, "skipped and changed are for a row with repeat and a name");
    /* A sheet may have both columns filled in. */
    if (args->start.given && args->end.given &&
        args->end.value - args->start.value == args->duration.value)
        args->duration.given = false;
    return check_size(call, args);
}

static bool read_contract(struct import *import, const struct sheet *table,
                          const char *const *cells, struct csv_row *row)
{
    if (!contract_row_read(import, table, cells, row->contract))
        return false;
    row->args = row->contract->args;
    row->args.kind.value = KIND_RESERVATION;
    return true;
}

static bool read_promise(struct import *import, const struct sheet *table, const char *const *cells,
                         json_t *fields, struct csv_row *row)
{
    struct call *call = import->call;
    const char *stray = cells_contract_only(table, cells);
    if (stray)
        return invalid(call->failure, "only a promise of kind contract can have %s", stray);
    row->args.pool = cells[PROMISE_POOL] ? cells[PROMISE_POOL] : import->pool;
    if (!cells_read(call, table, cells, change_fields, fields, &row->args) ||
        !cells_read(call, table, cells, booking_fields, fields, &row->args) ||
        !cells_read(call, table, cells, history_fields, fields, &row->history) ||
        !complete(call, row))
        return false;
    row->args.skip_conflicts.value = row->args.repeat && import->skip_conflicts;
    return true;
}

bool csv_row_read(struct import *import, const struct sheet *table, const char *const *cells,
                  json_t *fields, struct csv_row *row)
{
    return row->contract ? read_contract(import, table, cells, row)
                         : read_promise(import, table, cells, fields, row);
}

bool row_state_read(const char *cell, enum row_state *state, struct failure *failure)
{
    for (*state = 0; *state < ROW_STATES; (*state)++)
        if (!cell || text_index(cell, state_words[*state]) >= 0)
            return true;
    return invalid(failure,
                   "state: %s is not one of: waiting, scheduled, active, overdue, ended, cancelled",
                   quote(cell).text);
}

bool csv_row_is_past(const struct csv_row *row, int64_t now)
{
    const struct args *args = &row->args;
    if (row->contract)
        return contract_row_is_past(row->contract, now);
    if (args->repeat || !args->start.given || args->end.given == args->duration.given)
        return false;
    int64_t end = args->end.given ? args->end.value : args->start.value + args->duration.value;
    return args->start.value < end && end <= now;
}
