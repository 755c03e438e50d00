/* Importing CSV: each row is read as a request's fields are, and then booked or added. */
#include <string.h>

#include "base/text.h"
#include "formats/sheet.h"
#include "service/handlers.h"
#include "service/import.h"
#include "service/reply.h"

/* A column's first heading is the name of its field, where it has one. */
enum promise_column {
    PROMISE_POOL,
    PROMISE_STATE = 8,
};

static const struct column promise_columns[] = {
    [PROMISE_POOL] = {{"pool", "type", "nodetype", "hardwaretype"}, COLUMN_EXPECTED},
    {{"project", "pid", "projectname", "account"}, COLUMN_OPTIONAL},
    {{"kind"}, COLUMN_EXPECTED},
    {{"name", "experiment", "eid"}, COLUMN_OPTIONAL},
    {{"start", "starttime", "startdate", "starts", "begin", "from"}, COLUMN_EXPECTED},
    {{"end", "endtime", "enddate", "ends", "until", "to"}, COLUMN_OPTIONAL},
    {{"duration", "length"}, COLUMN_OPTIONAL},
    {{"nodes", "nodecount", "numnodes", "count", "size"}, COLUMN_REQUIRED},
    [PROMISE_STATE] = {{"state"}, COLUMN_OPTIONAL},
};

enum pool_column {
    POOL_GIGABYTES = 8,
};

static const struct column pool_columns[] = {
    {{"pool", "type", "nodetype", "hardwaretype", "name"}, COLUMN_REQUIRED},
    {{"nodes", "nodecount", "numnodes", "count"}, COLUMN_REQUIRED},
    {{"cores", "corespernode", "cpus", "cpuspernode"}, COLUMN_OPTIONAL},
    {{"memory", "memorypernode", "ram"}, COLUMN_OPTIONAL},
    {{"gpus", "gpuspernode"}, COLUMN_OPTIONAL},
    {{"headroom"}, COLUMN_OPTIONAL},
    {{"advisory"}, COLUMN_OPTIONAL},
    {{"untilreleased"}, COLUMN_OPTIONAL},
    [POOL_GIGABYTES] = {{"memorygb", "memorygib", "ramgb"}, COLUMN_OPTIONAL},
};

enum row_state {
    ROW_SCHEDULED,
    ROW_ACTIVE,
    ROW_OVERDUE,
    ROW_ENDED,
    ROW_CANCELLED,
};

static const char *const state_names[] = {"scheduled", "active",    "overdue",
                                          "ended",     "cancelled", NULL};

/* The cells that have a field, as a request would give them. */
static json_t *row_object(const char *const *cells, const struct column *columns, size_t count,
                          const struct field *fields)
{
    json_t *object = json_object();
    for (size_t i = 0; i < count; i++) {
        const char *name = columns[i].headings[0];
        const struct field *field =
            field_find(fields, g_str_equal(name, "untilreleased") ? "until_released" : name);
        if (field && cells[i])
            put(object, field->name, field_from_text(field, cells[i]));
    }
    return object;
}

static void warn(const char *warning, void *context)
{
    reply_warn(((struct import *)context)->reply, warning);
}

static void warn_of_line(struct import *import, int line, const char *warning)
{
    g_autofree char *text = g_strdup_printf("line %d: %s", line, warning);
    reply_warn(import->reply, text);
}

static bool passes_over_totals(struct import *import, const char *pool, int line)
{
    static const char *const words[] = {"total", "total:", "totals", "grand total", "sum", NULL};
    bool is_total =
        pool && text_index(pool, words) >= 0 && !ledger_pool(import->call->ledger, pool);
    if (is_total)
        warn_of_line(import, line, "it looks like a row of totals, and is left out");
    return is_total;
}

static bool add_pool(const char *const *cells, int line, void *context, struct failure *failure)
{
    struct import *import = context;
    if (passes_over_totals(import, cells[0], line))
        return true;
    const struct field *fields = operation_find("pool.add")->fields;
    g_autoptr(json_t) row = row_object(cells, pool_columns, G_N_ELEMENTS(pool_columns), fields);
    const char *gigabytes = cells[POOL_GIGABYTES];
    if (gigabytes && !json_object_get(row, "memory"))
        put(row, "memory", json_sprintf("%s%s", gigabytes, strpbrk(gigabytes, "MGT") ? "" : "G"));
    struct args args = {0};
    g_autoptr(json_t) added = json_object();
    if (!fields_read(fields, row, &import->call->moment, &args, failure) ||
        !run_pool_add(import->call, &args, added))
        return false;
    append_text(json_object_get(import->reply, "imported"), args.pool);
    return true;
}

/* Checks what the fields alone can't, and fills in the defaults. */
static bool complete_promise(struct call *call, struct args *args)
{
    if (!args->kind.given)
        args->kind.value = KIND_RESERVATION;
    if (args->kind.value == KIND_OUTAGE) {
        if (args->project && !g_str_equal(args->project, SITE_PROJECT))
            return invalid(call->failure, "project: an outage belongs to '%s', not to %s",
                           SITE_PROJECT, quote(args->project).text);
        args->project = SITE_PROJECT;
    }
    if (!args->pool || !args->project || !args->nodes.given)
        return invalid(call->failure, "%s is missing",
                       !args->nodes.given ? "nodes" : (args->pool ? "project" : "pool"));
    if (args->nodes.value == 0)
        return invalid(call->failure, "nodes: 0 is less than 1");
    /* A sheet may have both columns filled in. */
    if (args->start.given && args->end.given &&
        args->end.value - args->start.value == args->duration.value)
        args->duration.given = false;
    return true;
}

static bool lies_in_the_past(const struct args *args, int64_t now)
{
    if (!args->start.given || args->end.given == args->duration.given)
        return false;
    int64_t end = args->end.given ? args->end.value : args->start.value + args->duration.value;
    return args->start.value < end && end <= now;
}

/* It holds its nodes whatever its end says, which only an admin can vouch for. */
static bool restore_overdue(struct import *import, const struct args *args)
{
    struct call *call = import->call;
    struct pool *pool = call_pool(call, args->pool);
    enum sync_effect effect = SYNC_UNCHANGED;
    if (!pool)
        return false;
    if (call->role != ROLE_ADMIN)
        return failed(call->failure, FAILURE_DENIED, "only an admin may record an overdue lease");
    if (args->kind.value != KIND_LEASE || !args->name)
        return invalid(call->failure, "state: only a lease with a name can be overdue");
    if (!record_running_lease(call, pool, args, &effect))
        return false;
    append_id(json_object_get(import->reply, "imported"), args->project, args->name);
    return effect == SYNC_ADDED || invalid(call->failure, "name: '%s/%s' is in use in %s",
                                           args->project, args->name, args->pool);
}

static bool admit_row(struct import *import, const struct args *args, int line)
{
    struct call *call = import->call;
    g_autoptr(json_t) outcome = json_object();
    if (book(call, args, (enum kind)args->kind.value, outcome)) {
        json_t *id = json_object_get(outcome, "id");
        json_array_append(json_object_get(import->reply, "imported"), id);
        if (json_object_get(outcome, "conflict"))
            warn_of_line(import, line, "it is recorded, although it leaves its pool short");
        return true;
    }
    if (call->failure->code != FAILURE_REFUSED)
        return false;
    struct phrase unnamed = phrase_of("line-%d", line);
    import_note_refusal(import, args->project, args->name ? args->name : unnamed.text, line,
                        outcome);
    return true;
}

static bool add_promise(const char *const *cells, int line, void *context, struct failure *failure)
{
    struct import *import = context;
    struct call *call = import->call;
    if (passes_over_totals(import, cells[PROMISE_POOL], line))
        return true;
    g_autoptr(json_t) row =
        row_object(cells, promise_columns, G_N_ELEMENTS(promise_columns), change_fields);
    struct args args = {.pool = cells[PROMISE_POOL] ? cells[PROMISE_POOL] : import->pool};
    if (!fields_read(change_fields, row, &call->moment, &args, failure) ||
        !complete_promise(call, &args))
        return false;
    int state = cells[PROMISE_STATE] ? text_index(cells[PROMISE_STATE], state_names) : ROW_ACTIVE;
    if (state < 0)
        return invalid(failure,
                       "state: %s is not one of: scheduled, active, overdue, ended, cancelled",
                       quote(cells[PROMISE_STATE]).text);
    call->cause.forced = false;
    if (state == ROW_OVERDUE)
        return restore_overdue(import, &args);
    if (state < ROW_ENDED && !lies_in_the_past(&args, call->moment.now))
        return admit_row(import, &args, line);
    warn_of_line(import, line,
                 state < ROW_ENDED ? "it is in the past, and is left out"
                                   : "it has finished, and is left out");
    return true;
}

bool import_csv(struct import *import, const char *text)
{
    struct sheet_reader reader = {promise_columns, G_N_ELEMENTS(promise_columns), add_promise, warn,
                                  import};
    return sheet_read(text, &reader, import->call->failure);
}

bool import_pools(struct import *import, const char *text)
{
    struct sheet_reader reader = {pool_columns, G_N_ELEMENTS(pool_columns), add_pool, warn, import};
    return sheet_read(text, &reader, import->call->failure);
}
