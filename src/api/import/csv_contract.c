#include "api/import/csv_contract.h"

#include "admit/admit.h"
#include "api/import/cells.h"
#include "api/operations.h"
#include "api/render/reply.h"
#include "api/render/verdict.h"
#include "base/instant.h"
#include "base/when.h"

#define FIELD(member) FIELD_OF(struct contract_row, member, FIELD_TIME, "")

static const struct field run_fields[] = {FIELD(start), FIELD(end), {0}};

static const char *cell_under(const struct sheet *sheet, const char *const *cells,
                              const char *heading)
{
    for (size_t i = 0; i < sheet->count; i++)
        if (cells[i] && g_str_equal(sheet->columns[i].headings[0], heading))
            return cells[i];
    return NULL;
}

bool cells_are_contract(const struct sheet *sheet, const char *const *cells)
{
    const char *kind = cell_under(sheet, cells, "kind");
    if (kind)
        return g_ascii_strcasecmp(kind, "contract") == 0;
    return cell_under(sheet, cells, "deadline") || cell_under(sheet, cells, "stages");
}

/* A "no" says nothing, so a sheet may have it in every row. */
static const char *first_filled(const struct sheet *sheet, const char *const *cells,
                                const char *const *headings)
{
    for (; *headings; headings++) {
        const char *cell = cell_under(sheet, cells, *headings);
        if (cell && flag_parse(cell) != 0)
            return *headings;
    }
    return NULL;
}

const char *cells_contract_only(const struct sheet *sheet, const char *const *cells)
{
    static const char *const headings[] = {"arrival", "deadline", "stages", "gang",
                                           "mode",    "prefer",   "fixed",  NULL};
    return first_filled(sheet, cells, headings);
}

/* Sets what no cell gives as it is: `start` and `end` stand in for a missing window. */
static bool put_defaults(struct import *import, const struct sheet *sheet, const char *const *cells,
                         json_t *request)
{
    const char *const defaults[][2] = {{"pool", import->pool},
                                       {"arrival", cell_under(sheet, cells, "start")},
                                       {"deadline", cell_under(sheet, cells, "end")}};
    for (size_t i = 0; i < G_N_ELEMENTS(defaults); i++)
        if (defaults[i][1])
            put_text(request, defaults[i][0], defaults[i][1]);
    if (import->skip_conflicts && cell_under(sheet, cells, "repeat"))
        put_flag(request, "skip_conflicts", true);
    const char *stages = cell_under(sheet, cells, "stages");
    return !stages ||
           json_object_set_new(request, "stages",
                               json_loads(stages, JSON_REJECT_DUPLICATES, NULL)) == 0 ||
           invalid(import->call->failure, "stages: %s is not a list in JSON", quote(stages).text);
}

bool contract_row_read(struct import *import, const struct sheet *sheet, const char *const *cells,
                       struct contract_row *row)
{
    static const char *const foreign[] = {"on",       "per_node",        "placement", "reservation",
                                          "flexible", "first_available", "users",     "groups",
                                          "accounts", "changed",         NULL};
    struct call *call = import->call;
    if (first_filled(sheet, cells, foreign))
        return invalid(call->failure, "a promise of kind contract can't have %s",
                       first_filled(sheet, cells, foreign));
    g_autofree const char **plain = g_memdup2(cells, sheet->count * sizeof *cells);
    for (size_t i = 0; i < sheet->count; i++)
        plain[i] = g_str_equal(sheet->columns[i].headings[0], "stages") ? NULL : plain[i];
    if (!put_defaults(import, sheet, cells, row->request) ||
        !cells_read(call, sheet, plain, operation_find("contract")->fields, row->request,
                    &row->args))
        return false;
    row->skipped = cell_under(sheet, cells, "skipped");
    if (row->skipped && !(row->args.repeat && row->args.name))
        return invalid(call->failure, "skipped is for a row with repeat and a name");
    if (row->args.repeat || !cell_under(sheet, cells, "arrival") ||
        !cell_under(sheet, cells, "deadline"))
        return true;
    g_autoptr(json_t) run = json_object();
    bool ok = cells_read(call, sheet, cells, run_fields, run, row);
    row->start.text = row->end.text = NULL;
    return ok;
}

bool contract_row_is_past(const struct contract_row *row, int64_t now)
{
    return !row->args.repeat &&
           (row->args.deadline.value <= now || (row->end.given && row->end.value <= now));
}

/* Asks for a window that is just the run, and then widens that, which keeps the plan. */
static bool book_at_its_time(struct import *import, const struct contract_row *row, json_t *outcome)
{
    const struct args *args = &row->args;
    if (!row->start.given || !row->end.given || row->start.value < args->arrival.value ||
        row->end.value > args->deadline.value)
        return false;
    struct failure ignored = {0};
    struct call quiet = *import->call;
    struct import trial = *import;
    trial.call = &quiet;
    quiet.failure = &ignored;
    quiet.terse = true;
    g_autoptr(json_t) narrow = json_copy(row->request);
    g_autoptr(json_t) planned = json_object();
    put_time(narrow, "arrival", row->start.value);
    put_time(narrow, "deadline", row->end.value);
    size_t mark = ledger_mark(quiet.ledger);
    bool booked = import_request(&trial, "contract", narrow, planned) &&
                  !json_object_get(planned, "conflict");
    g_autoptr(json_t) wide = json_pack(
        "{sO* ss sI sI}", "id", json_object_get(planned, "id"), "pool", args->pool, "arrival",
        (json_int_t)args->arrival.value, "deadline", (json_int_t)args->deadline.value);
    if (booked && import_request(&trial, "update", wide, outcome))
        return true;
    json_object_clear(outcome);
    ledger_undo_to(quiet.ledger, mark);
    return false;
}

/* The arrivals that the cell names, as a set of times. A date alone is all of that day. */
static GArray *read_skipped(struct call *call, const char *cell)
{
    g_auto(GStrv) texts = g_strsplit_set(cell, ";\n", 0);
    g_autoptr(GArray) times = ranges_new();
    for (char **text = texts; *text; text++) {
        struct range stretch = {.each = 1};
        if (!*g_strstrip(*text))
            continue;
        if (!when_parse_stretch(*text, call->moment.now, call->moment.zone, &stretch.first,
                                &stretch.stop, call->failure))
            return NULL;
        g_array_append_val(times, stretch);
    }
    ranges_tidy(times);
    return g_steal_pointer(&times);
}

static struct promise_ref part_of(struct call *call, const struct args *args)
{
    struct pool *pool = call_pool(call, args->pool);
    return (struct promise_ref){pool, calendar_find(pool->calendar, args->project, args->name)};
}

static bool check_skips(struct call *call, const struct args *args, const GArray *allowed)
{
    FOR_EACH (const int64_t, arrival,
              terms_details(&part_of(call, args).promise->terms)->when.skipped)
        if (*arrival <= instant_horizon(call->moment.now) && !ranges_at(allowed, *arrival))
            return failed(call->failure, FAILURE_REFUSED,
                          "no plan in %s fits the window that opens on %s", args->pool,
                          call_when(call, *arrival).text);
    return true;
}

static bool give_up_windows(struct call *call, const struct args *args, const GArray *arrivals)
{
    g_autoptr(GArray) windows =
        g_array_copy(terms_details(&part_of(call, args).promise->terms)->contract.windows);
    FOR_EACH (const struct span, window, windows) {
        if (!ranges_at(arrivals, window->nominal))
            continue;
        g_autoptr(json_t) reply = json_object();
        g_auto(verdict_t) verdict = {0};
        struct released released;
        if (!put_verdict(reply, call, &verdict,
                         admit_release(call, part_of(call, args), GIVEN(window->nominal), &released,
                                       &verdict)))
            return false;
        if (!part_of(call, args).promise)
            return invalid(call->failure, "skipped: that leaves no occurrence");
    }
    return true;
}

/* The windows that it skips may be those with no plan, so it is booked with all that have one. */
static bool book_with_skips(struct import *import, const struct contract_row *row, json_t *outcome)
{
    struct call *call = import->call;
    g_autoptr(GArray) skipped = read_skipped(call, row->skipped);
    if (!skipped)
        return failed_in(call->failure, "skipped");
    g_autoptr(json_t) request = json_copy(row->request);
    put_flag(request, "skip_conflicts", import->skip_conflicts || !call->force);
    size_t mark = ledger_mark(call->ledger);
    if (import_request(import, "contract", request, outcome) &&
        (import->skip_conflicts || check_skips(call, &row->args, skipped)) &&
        give_up_windows(call, &row->args, skipped))
        return true;
    json_object_clear(outcome);
    ledger_undo_to(call->ledger, mark);
    return false;
}

bool contract_row_book(struct import *import, const struct contract_row *row, json_t *outcome)
{
    struct call *call = import->call;
    if (row->skipped)
        return book_with_skips(import, row, outcome);
    if (book_at_its_time(import, row, outcome) ||
        import_request(import, "contract", row->request, outcome))
        return true;
    /* A window that time has made too short is no fault of the file's. */
    if (call->failure->code == FAILURE_INVALID && !row->args.repeat && row->args.arrival.given &&
        row->args.arrival.value < call->moment.now &&
        g_str_has_prefix(call->failure->message, "deadline:"))
        call->failure->code = FAILURE_REFUSED;
    return false;
}
