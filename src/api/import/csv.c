/* Importing a sheet of promises: each row is read as a request's fields are, and then booked. */
#include <string.h>

#include "admit/facts.h"
#include "api/handlers.h"
#include "api/import/cells.h"
#include "api/import/csv_contract.h"
#include "api/import/csv_times.h"
#include "api/import/restore.h"
#include "api/render/reply.h"
#include "base/instant.h"
#include "base/scan.h"
#include "base/text.h"
#include "base/when.h"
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
    PROMISE_KIND,
    PROMISE_START,
    PROMISE_START_DATE,
    PROMISE_START_TIME,
    PROMISE_END,
    PROMISE_END_DATE,
    PROMISE_END_TIME,
    PROMISE_DATE,
    PROMISE_DURATION,
    PROMISE_ARRIVAL,
    PROMISE_DEADLINE,
    PROMISE_SKIPPED,
    PROMISE_CHANGED,
};

/* A column's first heading is the name of its field, where it has one. */
static const struct column columns[] = {
    [PROMISE_POOL] = {{"pool", "type", "nodetype", "hardwaretype"}},
    [PROMISE_PROJECT] = {{"project", "pid", "projectname", "account"}},
    [PROMISE_STATE] = {{"state", "status"}},
    [PROMISE_ZONE] = {{"tz", "timezone"}},
    [PROMISE_KIND] = {{"kind"}},
    [PROMISE_START] = {{"start", "starts", "begin", "begins", "from"}},
    [PROMISE_START_DATE] = {{"start date", "begindate", "fromdate", "datefrom"}},
    [PROMISE_START_TIME] = {{"start time", "begintime", "fromtime", "timefrom", "time"}},
    [PROMISE_END] = {{"end", "ends", "until", "to", "finish"}},
    [PROMISE_END_DATE] = {{"end date", "todate", "dateto"}},
    [PROMISE_END_TIME] = {{"end time", "totime", "timeto"}},
    [PROMISE_DATE] = {{"date"}},
    [PROMISE_DURATION] = {{"duration", "length"}},
    [PROMISE_ARRIVAL] = {{"arrival"}},
    [PROMISE_DEADLINE] = {{"deadline", "due"}},
    [PROMISE_SKIPPED] = {{"skipped"}},
    [PROMISE_CHANGED] = {{"changed"}},
    {{"name", "experiment", "eid"}},
    {{"nodes", "nodecount", "numnodes", "count", "size"}},
    {{"gpus", "gpu", "gpucount", "numgpus"}},
    {{"cores", "corecount", "numcores", "cpus"}},
    {{"on", "hosts", "hostlist", "nodelist", "nodenames", "host", "hostname", "server", "servers",
      "machine", "machines"}},
    {{"placement"}},
    {{"flexible"}},
    {{"first_available"}},
    {{"lend"}},
    {{"preemptible"}},
    {{"by_name"}},
    {{"users"}},
    {{"groups"}},
    {{"accounts"}},
    {{"repeat", "rrule", "rule"}},
    {{"gang"}},
    {{"stages"}},
    {{"mode"}},
    {{"prefer"}},
    {{"fixed"}},
    {{"note"}},
};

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

enum row_state {
    ROW_OPEN,
    ROW_UNDECIDED,
    ROW_WAITING,
    ROW_OVERDUE,
    ROW_ENDED,
    ROW_CANCELLED,
    ROW_STATES,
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

struct promise_sheet {
    struct sheet table;
    struct import *import;
    GHashTable *refused; /* the ids of the reservations that were */
    GPtrArray *early;    /* the rows of leases that came before their reservations */
    bool may_put_off;    /* such a row */
};

struct promise_sheet_row {
    int line;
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
static bool complete(struct call *call, struct promise_sheet_row *row)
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

static bool read_contract(struct promise_sheet *sheet, const char *const *cells,
                          struct promise_sheet_row *row)
{
    if (!contract_row_read(sheet->import, &sheet->table, cells, row->contract))
        return false;
    row->args = row->contract->args;
    row->args.kind.value = KIND_RESERVATION;
    return true;
}

static bool read_promise(struct promise_sheet *sheet, const char *const *cells, json_t *fields,
                         struct promise_sheet_row *row)
{
    struct call *call = sheet->import->call;
    const char *stray = cells_contract_only(&sheet->table, cells);
    if (stray)
        return invalid(call->failure, "only a promise of kind contract can have %s", stray);
    row->args.pool = cells[PROMISE_POOL] ? cells[PROMISE_POOL] : sheet->import->pool;
    if (!cells_read(call, &sheet->table, cells, change_fields, fields, &row->args) ||
        !cells_read(call, &sheet->table, cells, booking_fields, fields, &row->args) ||
        !cells_read(call, &sheet->table, cells, history_fields, fields, &row->history) ||
        !complete(call, row))
        return false;
    row->args.skip_conflicts.value = row->args.repeat && sheet->import->skip_conflicts;
    return true;
}

static bool read_state(const char *cell, enum row_state *state, struct failure *failure)
{
    for (*state = 0; *state < ROW_STATES; (*state)++)
        if (!cell || text_index(cell, state_words[*state]) >= 0)
            return true;
    return invalid(failure,
                   "state: %s is not one of: waiting, scheduled, active, overdue, ended, cancelled",
                   quote(cell).text);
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
    g_auto(change_request_t) lease = {0};
    if (!change_request_read(call, &args, &lease) ||
        !facts_record_lease(call, pool, &lease, NULL, &effect))
        return false;
    append_id(json_object_get(import->reply, "imported"), args.project, args.name);
    return effect == SYNC_ADDED || invalid(call->failure, "name: '%s/%s' is in use in %s",
                                           args.project, args.name, args.pool);
}

/* Whether book() would go on to propose it. If not, book() is the one to say why. */
static bool is_bookable(struct call *call, const struct args *args)
{
    struct pool *pool = call_pool(call, args->pool);
    return pool && !(args->name && pool_find(pool, args->project, args->name)) &&
           (args->reservation.name ||
            call_may_act(call, args->project, (enum kind)args->kind.value));
}

static bool lacks_its_reservation(const struct promise_sheet *sheet, const struct args *args)
{
    const struct id *named = &args->reservation;
    const struct pool *pool = named->name ? call_pool(sheet->import->call, args->pool) : NULL;
    return pool && !calendar_find(pool->calendar, named->project, named->name);
}

static bool lost_its_reservation(const struct promise_sheet *sheet, const struct args *args)
{
    struct promise_id id;
    if (!lacks_its_reservation(sheet, args))
        return false;
    promise_id_set(&id, args->reservation.project, args->reservation.name);
    if (!g_hash_table_contains(sheet->refused, id.text))
        return false;
    failure_set(sheet->import->call->failure, FAILURE_REFUSED, "its reservation, %s, was refused",
                id.text);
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
    return book(call, args, (enum kind)args->kind.value, outcome);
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
    import->call->unexplained = import->call->terse;
}

static bool admit_row(struct promise_sheet *sheet, const struct promise_sheet_row *row)
{
    struct import *import = sheet->import;
    g_autoptr(json_t) outcome = json_object();
    if (book_row(sheet, row, outcome)) {
        import_keep_movable(import, outcome, row->args.pool, row->history.placement != NULL);
        json_array_append(json_object_get(import->reply, "imported"),
                          json_object_get(outcome, "id"));
        size_t skipped = json_array_size(json_object_get(outcome, "skipped"));
        if (row->args.waitlist.value && !json_object_get(outcome, "position"))
            import_warn(import, row->line, "it was waiting, but there is room for it now");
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

static void warn_of_blanks(struct import *import, int line, const json_t *names)
{
    for (size_t i = 0; i < json_array_size(names); i++) {
        const char *name = json_string_value(json_array_get(names, i));
        if (strchr(name, ' ') && !strchr(name, ','))
            import_warn(import, line,
                        short_text_of("%s is taken for one name; put commas between several",
                                      quote(name).text)
                            .text);
    }
}

static void end_within_horizon(struct import *import, struct promise_sheet_row *row)
{
    struct args *args = &row->args;
    if (row->contract || args->repeat || !args->end.given ||
        !import_ends_too_late(import, args->start.value, args->end.value))
        return;
    args->end.value = NEVER;
    import_warn(import, row->line, ENDS_TOO_LATE);
}

static bool take_row(struct promise_sheet *sheet, struct sheet_row *source, enum row_state state)
{
    struct import *import = sheet->import;
    const char *const *cells = source->cells;
    g_autoptr(json_t) fields = json_object();
    struct contract_row contract = {.request = fields};
    struct promise_sheet_row row = {.line = source->line,
                                    .contract = cells_are_contract(&sheet->table, cells) ? &contract
                                                                                         : NULL};
    if (!(row.contract ? read_contract(sheet, cells, &row)
                       : read_promise(sheet, cells, fields, &row)))
        return false;
    import->call->cause.forced = false;
    if (state == ROW_OVERDUE)
        return restore_overdue(import, &row);
    if (lies_in_the_past(&row, import->call->moment.now)) {
        import_warn(import, row.line, "it is in the past, and is left out");
        return true;
    }
    if (sheet->may_put_off && lacks_its_reservation(sheet, &row.args) &&
        !lost_its_reservation(sheet, &row.args)) {
        g_ptr_array_add(sheet->early, source);
        return true;
    }
    if (state == ROW_WAITING && (row.contract || row.args.kind.value == KIND_OUTAGE))
        return invalid(import->call->failure,
                       "state: only a lease or a reservation can be waiting");
    row.args.waitlist.value = state == ROW_WAITING;
    if (state == ROW_UNDECIDED)
        import_warn(import, row.line,
                    "its state is not final, but it is asked for like the others");
    warn_of_blanks(import, row.line, row.args.users);
    warn_of_blanks(import, row.line, row.args.groups);
    end_within_horizon(import, &row);
    return admit_row(sheet, &row);
}

/* A row's own zone is that of all its local times. */
static bool add_promise(struct promise_sheet *sheet, struct sheet_row *row)
{
    struct call *call = sheet->import->call;
    const char *const *cells = row->cells;
    enum row_state state = ROW_OPEN;
    if (!read_state(cells[PROMISE_STATE], &state, call->failure))
        return false;
    const char *first = cells[sheet->table.has[PROMISE_POOL] ? PROMISE_POOL : PROMISE_PROJECT];
    bool is_total =
        cell_says_total(first) &&
        (cells[PROMISE_POOL] ? !ledger_pool(call->ledger, first) : !cells[PROMISE_START]);
    if (is_total || state >= ROW_ENDED) {
        import_warn(sheet->import, row->line,
                    is_total             ? "it looks like a row of totals, and is left out"
                    : state == ROW_ENDED ? "it has finished, and is left out"
                                         : "it is cancelled, and is left out");
        return true;
    }
    GTimeZone *usual = call->moment.zone;
    g_autoptr(GTimeZone) own =
        cells[PROMISE_ZONE] ? zone_load(cells[PROMISE_ZONE], call->failure) : NULL;
    if (cells[PROMISE_ZONE] && !own)
        return failed_in(call->failure, "tz");
    call->moment.zone = own ? own : usual;
    bool ok = take_row(sheet, row, state);
    call->moment.zone = usual;
    return ok;
}

static bool add_promises(struct promise_sheet *sheet, const GPtrArray *rows)
{
    for (guint i = 0; i < rows->len; i++) {
        struct sheet_row *row = rows->pdata[i];
        if (!add_promise(sheet, row))
            return failed_in(sheet->import->call->failure, "line %d", row->line);
    }
    return true;
}

/* Leaves each row's start and end in one cell. A date with no time at all is that whole day. */
static bool join_times(struct sheet *table, const char **cells, struct failure *failure)
{
    struct time_cells start = {cells[PROMISE_START], cells[PROMISE_START_DATE],
                               cells[PROMISE_START_TIME]};
    struct time_cells end = {cells[PROMISE_END], cells[PROMISE_END_DATE], cells[PROMISE_END_TIME]};
    const char *day = cells[PROMISE_DATE];
    if (!start.whole && !start.date && !start.time)
        start.date = day;
    if (day && start.date == day && !end.whole && !end.date && !end.time &&
        !cells[PROMISE_DURATION])
        end.time = "24:00";
    if (!times_join(table, start, &day, &cells[PROMISE_START], failure))
        return failed_in(failure, "start");
    return times_join(table, end, &day, &cells[PROMISE_END], failure) || failed_in(failure, "end");
}

static bool read_times(struct import *import, struct sheet *table)
{
    static const int dated[] = {PROMISE_START,   PROMISE_START_DATE, PROMISE_START_TIME,
                                PROMISE_END,     PROMISE_END_DATE,   PROMISE_END_TIME,
                                PROMISE_DATE,    PROMISE_ARRIVAL,    PROMISE_DEADLINE,
                                PROMISE_SKIPPED, PROMISE_CHANGED,    -1};
    if (!times_settle_order(import, table, dated))
        return false;
    for (guint i = 0; i < table->rows->len; i++) {
        struct sheet_row *row = table->rows->pdata[i];
        if (!join_times(table, row->cells, import->call->failure))
            return failed_in(import->call->failure, "line %d", row->line);
    }
    return true;
}

static bool has_start(const struct sheet *table)
{
    return table->has[PROMISE_START] || table->has[PROMISE_START_DATE] ||
           table->has[PROMISE_START_TIME] || table->has[PROMISE_DATE] ||
           table->has[PROMISE_ARRIVAL];
}

/* The column with a default that this one seems meant to be, by its heading or its cells, or -1. */
static int meant_for(const struct promise_sheet *sheet, const struct unused_column *unused)
{
    const struct sheet *table = &sheet->table;
    const struct call *call = sheet->import->call;
    const char *cell = unused->first ? unused->first : "";
    int like = sheet_column_like(table, unused->heading);
    int64_t time = 0;
    struct failure failure;
    bool is_time = strpbrk(cell, G_CSET_DIGITS) && strlen(cell) > strspn(cell, G_CSET_DIGITS) &&
                   when_parse(cell, call->moment.now, call->moment.zone, &time, &failure);
    if (!has_start(table) && (like == PROMISE_START || is_time))
        return PROMISE_START;
    if (!table->has[PROMISE_KIND] &&
        (like == PROMISE_KIND || text_index(cell, WORDS("lease", "reservation", "outage")) >= 0))
        return PROMISE_KIND;
    bool is_other_pool =
        ledger_pool(call->ledger, cell) && g_strcmp0(cell, sheet->import->pool) != 0;
    return !table->has[PROMISE_POOL] && (like == PROMISE_POOL || is_other_pool) ? PROMISE_POOL : -1;
}

static bool check_unused(const struct promise_sheet *sheet)
{
    FOR_EACH (const struct unused_column, unused, sheet->table.unused) {
        int column = meant_for(sheet, unused);
        if (column >= 0)
            return invalid(sheet->import->call->failure,
                           "line %d: the header has no '%s' column, but %s looks like one; rename "
                           "or remove that",
                           sheet->table.header_line, columns[column].headings[0],
                           quote(unused->heading).text);
    }
    return true;
}

static bool read_and_add(struct promise_sheet *sheet, const char *text)
{
    struct sheet *table = &sheet->table;
    struct failure *failure = sheet->import->call->failure;
    if (!import_sheet(sheet->import, text, table))
        return false;
    if (!table->has[PROMISE_PROJECT] && !table->has[PROMISE_KIND])
        return invalid(failure,
                       "line %d: the header has no 'project' column (for a sheet of pools, use "
                       "'import pools')",
                       table->header_line);
    if (!check_unused(sheet) || !read_times(sheet->import, table) ||
        !add_promises(sheet, table->rows))
        return false;
    sheet->may_put_off = false;
    return add_promises(sheet, sheet->early);
}

bool import_csv(struct import *import, const char *text)
{
    g_autoptr(GHashTable) refused = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    g_autoptr(GPtrArray) early = g_ptr_array_new();
    g_autoptr(GArray) all = columns_with_fields(columns, G_N_ELEMENTS(columns), change_fields);
    struct promise_sheet sheet = {
        {.columns = (struct column *)all->data, .count = all->len}, import, refused, early, true};
    bool ok = read_and_add(&sheet, text);
    sheet_clear(&sheet.table);
    return ok;
}
