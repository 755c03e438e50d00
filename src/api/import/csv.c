/* Importing a sheet of promises: each row is read as a request's fields are, and then booked. */
#include "api/booking/decision.h"
#include "api/handlers.h"
#include "api/import/cells.h"
#include "api/import/csv_contract.h"
#include "api/import/restore.h"
#include "api/render/reply.h"
#include "base/text.h"
#include "base/zone.h"

enum {
    /* Later ones get no offers, and do not name the promises in their way. */
    MOST_FULL_REFUSALS = 100
};

enum promise_column {
    PROMISE_POOL,
    PROMISE_PROJECT,
    PROMISE_STATE,
    PROMISE_ZONE,
};

/* A column's first heading is the name of its field, where it has one. */
static const struct column columns[] = {
    [PROMISE_POOL] = {{"pool", "type", "nodetype", "hardwaretype"}, COLUMN_EXPECTED},
    [PROMISE_PROJECT] = {{"project", "pid", "projectname", "account"}, COLUMN_OPTIONAL},
    [PROMISE_STATE] = {{"state"}, COLUMN_OPTIONAL},
    [PROMISE_ZONE] = {{"tz", "timezone"}, COLUMN_OPTIONAL},
    {{"kind"}, COLUMN_EXPECTED},
    {{"name", "experiment", "eid"}, COLUMN_OPTIONAL},
    {{"start", "starttime", "startdate", "starts", "begin", "from"}, COLUMN_EXPECTED},
    {{"end", "endtime", "enddate", "ends", "until", "to"}, COLUMN_OPTIONAL},
    {{"duration", "length"}, COLUMN_OPTIONAL},
    {{"nodes", "nodecount", "numnodes", "count", "size"}, COLUMN_OPTIONAL},
    {{"cores", "corecount", "numcores", "cpus"}, COLUMN_OPTIONAL},
    {{"slots"}, COLUMN_OPTIONAL},
    {{"slot"}, COLUMN_OPTIONAL},
    {{"on", "hosts", "hostlist", "nodelist", "nodenames"}, COLUMN_OPTIONAL},
    {{"per_node", "pernode"}, COLUMN_OPTIONAL},
    {{"placement"}, COLUMN_OPTIONAL},
    {{"reservation"}, COLUMN_OPTIONAL},
    {{"flexible"}, COLUMN_OPTIONAL},
    {{"first_available", "firstavailable"}, COLUMN_OPTIONAL},
    {{"by_name", "byname"}, COLUMN_OPTIONAL},
    {{"users"}, COLUMN_OPTIONAL},
    {{"groups"}, COLUMN_OPTIONAL},
    {{"accounts"}, COLUMN_OPTIONAL},
    {{"qos"}, COLUMN_OPTIONAL},
    {{"repeat", "rrule", "rule"}, COLUMN_OPTIONAL},
    {{"skipped"}, COLUMN_OPTIONAL},
    {{"changed"}, COLUMN_OPTIONAL},
    {{"arrival"}, COLUMN_OPTIONAL},
    {{"deadline", "due"}, COLUMN_OPTIONAL},
    {{"gang"}, COLUMN_OPTIONAL},
    {{"stages"}, COLUMN_OPTIONAL},
    {{"mode"}, COLUMN_OPTIONAL},
    {{"prefer"}, COLUMN_OPTIONAL},
    {{"fixed"}, COLUMN_OPTIONAL},
};

#define FIELD(member, type) FIELD_OF(struct args, member, FIELD_##type, "")
#define HISTORY(member, type) FIELD_OF(struct series_history, member, FIELD_##type, "")

static const struct field reservation_fields[] = {
    FIELD(flexible, FLAG),
    FIELD(first_available, FLAG),
    FIELD(users, LABELS),
    FIELD(groups, LABELS),
    FIELD(accounts, LABELS),
    FIELD(repeat, TEXT),
    {0},
};

static const struct field history_fields[] = {
    HISTORY(skipped, TEXT),
    HISTORY(changed, TEXT),
    HISTORY(placement, TEXT),
    HISTORY(by_name, FLAG),
    {0},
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

struct promise_sheet {
    struct sheet_reader reader;
    struct import *import;
    GHashTable *refused; /* the ids of the reservations that were */
    bool has_rows;
};

struct promise_sheet_row {
    int line;
    int state;
    struct args args;
    struct series_history history;
    struct contract_row *contract; /* NULL for any other kind */
};

/* The name of a field that is given and that its kind of promise doesn't have, or NULL. */
static const char *misplaced_field(const struct promise_sheet_row *row)
{
    const struct args *args = &row->args;
    bool reserves = args->kind.value == KIND_RESERVATION;
    const struct {
        bool misplaced;
        const char *name;
    } fields[] = {
        {args->reservation.name && args->kind.value != KIND_LEASE, "reservation"},
        {!reserves && args->flexible.value, "flexible"},
        {!reserves && args->first_available.value, "first_available"},
        {!reserves && (args->users || args->groups || args->accounts), "users, groups or accounts"},
        {!reserves && args->repeat, "repeat"},
        {args->kind.value == KIND_OUTAGE &&
             (args->cores.given || args->slots.given || args->slot || args->per_node),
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
    return size_is_given(args) ||
           invalid(call->failure, "nodes is missing, and there is no cores, slots or on instead");
}

/* Checks what the fields alone can't, and fills in the defaults. */
static bool complete(struct call *call, struct promise_sheet_row *row)
{
    struct args *args = &row->args;
    if (!args->kind.given)
        args->kind.value = args->reservation.name ? KIND_LEASE : KIND_RESERVATION;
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

static bool read_contract(struct promise_sheet *sheet, const char *const *cells,
                          struct promise_sheet_row *row)
{
    if (!contract_row_read(sheet->import, &sheet->reader, cells, row->contract))
        return false;
    row->args = row->contract->args;
    row->args.kind.value = KIND_RESERVATION;
    return true;
}

static bool read_promise(struct promise_sheet *sheet, const char *const *cells, json_t *fields,
                         struct promise_sheet_row *row)
{
    struct call *call = sheet->import->call;
    const char *stray = cells_contract_only(&sheet->reader, cells);
    if (stray)
        return invalid(call->failure, "only a promise of kind contract can have %s", stray);
    row->args.pool = cells[PROMISE_POOL] ? cells[PROMISE_POOL] : sheet->import->pool;
    if (!cells_read(call, &sheet->reader, cells, change_fields, fields, &row->args) ||
        !cells_read(call, &sheet->reader, cells, reservation_fields, fields, &row->args) ||
        !cells_read(call, &sheet->reader, cells, history_fields, fields, &row->history) ||
        !complete(call, row))
        return false;
    row->args.skip_conflicts.value = row->args.repeat && sheet->import->skip_conflicts;
    return true;
}

static bool read_row(struct promise_sheet *sheet, const char *const *cells, json_t *fields,
                     struct promise_sheet_row *row)
{
    struct call *call = sheet->import->call;
    if (!(row->contract ? read_contract(sheet, cells, row)
                        : read_promise(sheet, cells, fields, row)))
        return false;
    row->state = cells[PROMISE_STATE] ? text_index(cells[PROMISE_STATE], state_names) : ROW_ACTIVE;
    return row->state >= 0 ||
           invalid(call->failure,
                   "state: %s is not one of: scheduled, active, overdue, ended, cancelled",
                   quote(cells[PROMISE_STATE]).text);
}

static bool lies_in_the_past(const struct promise_sheet_row *row, int64_t now)
{
    const struct args *args = &row->args;
    if (row->contract)
        return contract_row_is_past(row->contract, now);
    if (args->repeat || !args->start.given || args->end.given == args->duration.given)
        return false;
    int64_t end = args->end.given ? args->end.value : args->start.value + args->duration.value;
    return args->start.value < end && end <= now;
}

/* It holds its nodes whatever its end says, which only an admin can vouch for. */
static bool restore_overdue(struct import *import, const struct promise_sheet_row *row)
{
    struct call *call = import->call;
    struct args args = row->args;
    struct pool *pool = call_pool(call, args.pool);
    enum sync_effect effect = SYNC_UNCHANGED;
    if (!pool)
        return false;
    if (call->role != ROLE_ADMIN)
        return failed(call->failure, FAILURE_DENIED, "only an admin may record an overdue lease");
    if (args.kind.value != KIND_LEASE || !args.name)
        return invalid(call->failure, "state: only a lease with a name can be overdue");
    if (row->history.placement) {
        args.on = args.nodes.given ? row->history.placement : NULL;
        args.per_node = args.nodes.given ? NULL : row->history.placement;
        args.cores = args.slots = (struct number){0};
    }
    if (!record_running_lease(call, pool, &args, &effect))
        return false;
    append_id(json_object_get(import->reply, "imported"), args.project, args.name);
    return effect == SYNC_ADDED || invalid(call->failure, "name: '%s/%s' is in use in %s",
                                           args.project, args.name, args.pool);
}

/* Whether book() would go on to propose it. If not, book() is the one to say why. */
static bool is_bookable(struct call *call, const struct args *args)
{
    struct pool *pool = call_pool(call, args->pool);
    return pool && !(args->name && calendar_find(pool->calendar, args->project, args->name)) &&
           (args->reservation.name ||
            call_may_act(call, args->project, (enum kind)args->kind.value));
}

/* Fills the failure if the count alone refuses it. That takes no look at the other promises. */
static bool is_plainly_short(struct call *call, const struct args *args)
{
    g_autoptr(GArray) parts = booking_parts_new();
    g_autoptr(json_t) unused = json_object();
    struct booking booking = {.args = *args, .kind = (enum kind)args->kind.value, .parts = parts};
    if (call->force || !booking_propose(call, &booking, unused) ||
        !part_is_enforced(booking_part(&booking, 0)))
        return false;
    struct count_query query = part_query(call, booking_part(&booking, 0));
    struct shortage shortage;
    if (room_admits(&query, &shortage))
        return false;
    failure_set(call->failure, FAILURE_REFUSED, "%s would be %s short on %s", args->pool,
                counted(shortage.short_by, unit_of(&booking_part(&booking, 0)->draft.terms)).text,
                call_when(call, shortage.at).text);
    return true;
}

static bool lost_its_reservation(const struct promise_sheet *sheet, const struct args *args)
{
    struct call *call = sheet->import->call;
    const struct id *named = &args->reservation;
    const struct pool *pool = named->name ? call_pool(call, args->pool) : NULL;
    if (!pool || calendar_find(pool->calendar, named->project, named->name))
        return false;
    struct promise_id id;
    promise_id_set(&id, named->project, named->name);
    if (!g_hash_table_contains(sheet->refused, id.text))
        return false;
    failure_set(call->failure, FAILURE_REFUSED, "its reservation, %s, was refused", id.text);
    return true;
}

static bool book_row(struct promise_sheet *sheet, const struct promise_sheet_row *row,
                     json_t *outcome)
{
    struct call *call = sheet->import->call;
    const struct args *args = &row->args;
    const struct series_history *history = &row->history;
    if (row->contract)
        return contract_row_book(sheet->import, row->contract, outcome);
    if (lost_its_reservation(sheet, args))
        return false;
    if ((history->skipped || history->changed || history->placement || history->by_name.given) &&
        args->name && is_bookable(call, args)) {
        bool displaced = false;
        bool booked = book_restored(call, args, history, &displaced, outcome);
        if (booked && displaced)
            import_warn(sheet->import, row->line,
                        "it can't have that placement, and has other nodes");
        return booked;
    }
    return !(call->terse && is_bookable(call, args) && is_plainly_short(call, args)) &&
           book(call, args, (enum kind)args->kind.value, outcome);
}

static void note_refusal(struct promise_sheet *sheet, const struct promise_sheet_row *row,
                         json_t *outcome)
{
    struct import *import = sheet->import;
    const struct args *args = &row->args;
    struct short_text unnamed = short_text_of("line-%d", row->line);
    if (import->call->terse)
        json_object_clear(outcome);
    import_note_refusal(import, args->project, args->name ? args->name : unnamed.text, row->line,
                        outcome);
    if (args->name && args->kind.value == KIND_RESERVATION)
        g_hash_table_add(sheet->refused, g_strconcat(args->project, "/", args->name, NULL));
    import->call->terse |=
        json_array_size(json_object_get(import->reply, "refused")) >= MOST_FULL_REFUSALS;
}

static bool admit_row(struct promise_sheet *sheet, const struct promise_sheet_row *row)
{
    struct import *import = sheet->import;
    g_autoptr(json_t) outcome = json_object();
    if (book_row(sheet, row, outcome)) {
        json_array_append(json_object_get(import->reply, "imported"),
                          json_object_get(outcome, "id"));
        size_t skipped = json_array_size(json_object_get(outcome, "skipped"));
        if (json_object_get(outcome, "conflict"))
            import_warn(import, row->line, "it is recorded, although it leaves its pool short");
        if (row->args.skip_conflicts.value && skipped > 0)
            import_warn(
                import, row->line,
                short_text_of("it skips %s", counted((int64_t)skipped, "occurrence").text).text);
        return true;
    }
    if (import->call->failure->code != FAILURE_REFUSED)
        return false;
    note_refusal(sheet, row, outcome);
    return true;
}

static bool take_row(struct promise_sheet *sheet, const char *const *cells, int line)
{
    struct call *call = sheet->import->call;
    g_autoptr(json_t) fields = json_object();
    struct contract_row contract = {.request = fields};
    struct promise_sheet_row row = {
        .line = line, .contract = cells_are_contract(&sheet->reader, cells) ? &contract : NULL};
    if (!read_row(sheet, cells, fields, &row))
        return false;
    call->cause.forced = false;
    if (row.state == ROW_OVERDUE)
        return restore_overdue(sheet->import, &row);
    if (row.state < ROW_ENDED && !lies_in_the_past(&row, call->moment.now))
        return admit_row(sheet, &row);
    import_warn(sheet->import, line,
                row.state < ROW_ENDED ? "it is in the past, and is left out"
                                      : "it has finished, and is left out");
    return true;
}

/* A row's own zone is that of all its local times. */
static bool add_promise(const char *const *cells, int line, void *context, struct failure *failure)
{
    struct promise_sheet *sheet = context;
    struct call *call = sheet->import->call;
    sheet->has_rows = true;
    if (cell_says_total(cells[PROMISE_POOL]) && !ledger_pool(call->ledger, cells[PROMISE_POOL])) {
        import_warn(sheet->import, line, "it looks like a row of totals, and is left out");
        return true;
    }
    GTimeZone *usual = call->moment.zone;
    g_autoptr(GTimeZone) own = cells[PROMISE_ZONE] ? zone_load(cells[PROMISE_ZONE], failure) : NULL;
    if (cells[PROMISE_ZONE] && !own)
        return failed_in(failure, "tz");
    call->moment.zone = own ? own : usual;
    bool ok = take_row(sheet, cells, line);
    call->moment.zone = usual;
    return ok;
}

bool import_csv(struct import *import, const char *text)
{
    g_autoptr(GHashTable) refused = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    struct promise_sheet sheet = {
        {columns, G_N_ELEMENTS(columns), add_promise, .context = &sheet}, import, refused, false};
    struct failure *failure = import->call->failure;
    if (import_sheet(import, text, &sheet.reader))
        return true;
    if (!sheet.has_rows)
        g_strlcat(failure->message, " (for a sheet of pools, use 'import pools')",
                  sizeof failure->message);
    return false;
}
