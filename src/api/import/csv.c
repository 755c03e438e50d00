/* Importing a sheet of promises: which rows are booked, in what order, and what is said of them. */
#include <string.h>

#include "admit/facts.h"
#include "api/handlers.h"
#include "api/import/cells.h"
#include "api/import/csv_columns.h"
#include "api/import/csv_row.h"
#include "api/render/reply.h"
#include "base/instant.h"
#include "base/text.h"
#include "base/zone.h"

enum {
    /* Later ones get no offers, and do not name the promises in their way. */
    MOST_FULL_REFUSALS = 100
};

struct promise_sheet {
    struct sheet table;
    struct import *import;
    GHashTable *refused; /* the ids of the reservations that were */
    GPtrArray *early;    /* the rows of leases that came before their reservations */
    bool may_put_off;    /* such a row */
};

/* It holds its nodes whatever its end says, which only an admin can vouch for. */
static bool restore_overdue(struct import *import, const struct csv_row *row)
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

static bool book_row(struct promise_sheet *sheet, const struct csv_row *row, json_t *outcome)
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

static void note_refusal(struct promise_sheet *sheet, const struct csv_row *row, json_t *outcome)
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

static bool admit_row(struct promise_sheet *sheet, const struct csv_row *row)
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

static void end_within_horizon(struct import *import, struct csv_row *row)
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
    struct csv_row row = {.line = source->line,
                          .contract = cells_are_contract(&sheet->table, cells) ? &contract : NULL};
    if (!csv_row_read(import, &sheet->table, cells, fields, &row))
        return false;
    import->call->cause.forced = false;
    if (state == ROW_OVERDUE)
        return restore_overdue(import, &row);
    if (csv_row_is_past(&row, import->call->moment.now)) {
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
    if (!row_state_read(cells[PROMISE_STATE], &state, call->failure))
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

static bool read_and_add(struct promise_sheet *sheet, const char *text)
{
    if (!promise_columns_read(sheet->import, text, &sheet->table) ||
        !add_promises(sheet, sheet->table.rows))
        return false;
    sheet->may_put_off = false;
    return add_promises(sheet, sheet->early);
}

bool import_csv(struct import *import, const char *text)
{
    g_autoptr(GHashTable) refused = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    g_autoptr(GPtrArray) early = g_ptr_array_new();
    g_autoptr(GArray) all = promise_columns();
    struct promise_sheet sheet = {
        {.columns = (struct column *)all->data, .count = all->len}, import, refused, early, true};
    bool ok = read_and_add(&sheet, text);
    sheet_clear(&sheet.table);
    return ok;
}
