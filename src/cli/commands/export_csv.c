/* Promises and pools as CSV, in the form that `import` reads. A row is first an object of its
 * cells, so that a column is written only if some row has something for it. */
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "api/operations.h"
#include "base/duration.h"
#include "base/instant.h"
#include "base/json.h"
#include "base/ranges.h"
#include "base/size.h"
#include "base/zone.h"
#include "cli/commands/export.h"
#include "cli/views/contract.h"
#include "cli/views/details.h"
#include "cli/views/policy.h"
#include "cli/views/series.h"
#include "formats/sheet.h"

/* A heading that starts with '?' is left out if no row has that cell. */
static void write_sheet(GString *out, const char *const *headings, const json_t *rows)
{
    g_autoptr(GPtrArray) columns = g_ptr_array_new();
    for (; *headings; headings++) {
        const char *name = *headings + (**headings == '?');
        bool needed = name == *headings;
        for (size_t i = 0; !needed && i < json_array_size(rows); i++)
            needed = text_of(json_array_get(rows, i), name) != NULL;
        if (needed)
            g_ptr_array_add(columns, (char *)name);
    }
    sheet_write_row(out, (const char *const *)columns->pdata, columns->len);
    g_autofree const char **cells = g_new(const char *, columns->len);
    for (size_t i = 0; i < json_array_size(rows); i++) {
        for (guint j = 0; j < columns->len; j++) {
            const char *cell = text_of(json_array_get(rows, i), columns->pdata[j]);
            cells[j] = cell ? cell : "";
        }
        sheet_write_row(out, cells, columns->len);
    }
}

static void copy_texts(json_t *row, const json_t *object, const char *const *keys)
{
    for (; *keys; keys++)
        if (text_of(object, *keys))
            json_object_set(row, *keys, json_object_get(object, *keys));
}

static void put_filled(json_t *row, const char *key, const GString *text)
{
    if (text->len > 0)
        put_text(row, key, text->str);
}

static void put_slot(json_t *row, const json_t *slot)
{
    g_autoptr(GString) text = g_string_new(NULL);
    g_string_printf(text, "cores=%" PRId64, number_of(slot, "cores"));
    if (text_of(slot, "memory"))
        g_string_append_printf(text, ",memory=%s", text_of(slot, "memory"));
    if (number_of(slot, "gpus"))
        g_string_append_printf(text, ",gpus=%" PRId64, number_of(slot, "gpus"));
    put_filled(row, "slot", text);
}

/* With all that comes with them, since their share may have been another when they were booked. */
static void put_gpu_cells(json_t *row, const json_t *promise)
{
    const char *memory = text_of(json_object_get(promise, "slot"), "memory");
    int64_t mebibytes = 0;
    struct failure ignored;
    put_text(row, "gpus", number_cell(promise, "gpus").text);
    put_text(row, "cores", number_cell(promise, "cores").text);
    if (memory && memory_parse(memory, &mebibytes, &ignored))
        put_text(row, "memory", memory_text(mebibytes * number_of(promise, "slots")).text);
    if (flag_of(promise, "spread"))
        put_text(row, "spread", "yes");
    copy_texts(row, promise, WORDS("on"));
}

static void put_size_cells(json_t *row, const json_t *promise)
{
    bool in_gpus = has_text(promise, "unit", "gpus");
    /* An overdue lease is recorded by its slots on each node. */
    if (in_gpus && !flag_of(promise, "overdue")) {
        put_gpu_cells(row, promise);
        return;
    }
    if (in_gpus || g_str_equal(unit_word(promise), "slot"))
        put_slot(row, json_object_get(promise, "slot"));
    if (text_of(promise, "per_node")) {
        copy_texts(row, promise, WORDS("per_node"));
        return;
    }
    struct short_text key = short_text_of("%ss", in_gpus ? "slot" : unit_word(promise));
    put_text(row, key.text, number_cell(promise, key.text).text);
    copy_texts(row, promise, WORDS("on"));
}

/* Of a list such as "0-3,8". */
static int64_t count_ids(const char *ids)
{
    int64_t count = 0;
    for (char *at = (char *)ids; g_ascii_isdigit(*at); at += *at == ',') {
        int64_t first = g_ascii_strtoll(at, &at, 10);
        count += (*at == '-' ? g_ascii_strtoll(at + 1, &at, 10) : first) - first + 1;
    }
    return count;
}

/* What is running can't be moved, so the promises after it rely on where it is. */
static void put_placement(json_t *row, const json_t *promise)
{
    bool settled = has_text(promise, "state", "active") && !is_tentative(promise) &&
                   !is_series(promise) && !flag_of(promise, "first_available") &&
                   !flag_of(promise, "preemptible");
    if (!settled || text_of(promise, "per_node"))
        return;
    if (!text_of(promise, "unit") &&
        g_strcmp0(text_of(promise, "on"), text_of(promise, "placement")) != 0)
        copy_texts(row, promise, WORDS("placement"));
    g_autoptr(GString) shares = g_string_new(NULL);
    const char *node = NULL;
    json_t *ids = NULL;
    json_object_foreach (json_object_get(promise, "core_ids"), node, ids)
        g_string_append_printf(shares, "%s%s:%" PRId64, shares->len ? "," : "", node,
                               count_ids(json_string_value(ids)) /
                                   number_of(json_object_get(promise, "slot"), "cores"));
    put_filled(row, "placement", shares);
}

/* With commas between them or, if a name could be misread so, as JSON. */
static void put_names(json_t *row, const json_t *promise, const char *key)
{
    g_autoptr(GString) text = g_string_new(NULL);
    bool plain = true;
    for (size_t i = 0; i < count_of(promise, key); i++) {
        const char *name = json_string_value(item_of(promise, key, i));
        g_string_append_printf(text, "%s%s", i ? "," : "", name);
        plain = plain && !strpbrk(name, ",;[");
    }
    char *json = plain ? NULL : json_dumps(json_object_get(promise, key), JSON_COMPACT);
    put_filled(row, key, json ? g_string_assign(text, json) : text);
    free(json);
}

static void put_reservation_cells(json_t *row, const json_t *promise)
{
    static const char *const flags[] = {"flexible", "first_available"};
    for (size_t i = 0; i < G_N_ELEMENTS(flags); i++)
        if (flag_of(promise, flags[i]))
            put_text(row, flags[i], "yes");
    if (json_is_false(json_object_get(promise, "lend")))
        put_text(row, "lend", "no");
    put_names(row, promise, "users");
    put_names(row, promise, "groups");
    put_names(row, promise, "accounts");
    /* An empty cell would let in those whom the lists keep out. */
    if (flag_of(promise, "restricted"))
        put_text(row, "users", "(hidden)");
    /* One that was pinned by an update stays its project's, as a new pinned one would not. */
    if (text_of(promise, "on") && !flag_of(promise, "by_name"))
        put_text(row, "by_name", "no");
}

/* One that is running starts at the time of the import, whenever it did start. */
static bool is_changed(const struct occurrence *occurrence, const json_t *series, int64_t now)
{
    return MAX(occurrence->start, now) != MAX(occurrence->nominal, now) ||
           occurrence->end != occurrence->nominal_end || occurrence->size != size_of(series);
}

static bool put_exceptions(json_t *row, struct export *export, const json_t *series)
{
    g_auto(exported_series_t) exported = {0};
    g_autoptr(GString) skipped = g_string_new(NULL);
    g_autoptr(GString) changed = g_string_new(NULL);
    if (!exported_series_read(&exported, export, series))
        return false;
    FOR_EACH (const struct occurrence, occurrence, exported.occurrences) {
        struct short_text nominal = instant_utc(occurrence->nominal);
        if (occurrence->size == 0)
            g_string_append_printf(skipped, "%s%s", skipped->len ? "; " : "", nominal.text);
        else if (is_changed(occurrence, series, export->now))
            g_string_append_printf(changed, "%soccurrence=%s,start=%s,end=%s,size=%" PRId64,
                                   changed->len ? "; " : "", nominal.text,
                                   instant_utc(occurrence->start).text,
                                   instant_utc(occurrence->end).text, occurrence->size);
    }
    put_filled(row, "skipped", skipped);
    put_filled(row, "changed", changed);
    return true;
}

/* A series' times are those of its first occurrence, on the clock of its zone. */
static bool put_series_cells(json_t *row, struct export *export, const json_t *series)
{
    const json_t *first = json_object_get(series, "first");
    json_object_del(row, "end");
    copy_texts(row, first, WORDS("start", "end"));
    if (!text_of(first, "end"))
        put_text(row, "duration", duration_text(number_of(first, "duration")).text);
    copy_texts(row, series, WORDS("repeat", "tz"));
    return is_finished(series) || put_exceptions(row, export, series);
}

/* A single stage has the usual columns, and more are a list in JSON. */
static void put_stage_cells(json_t *row, const json_t *contract)
{
    const json_t *stage = item_of(contract, "stages", 0);
    const char *unit = stage_unit(stage);
    if (count_of(contract, "stages") > 1) {
        char *list = json_dumps(json_object_get(contract, "stages"), JSON_COMPACT);
        put_text(row, "stages", list);
        free(list);
        return;
    }
    put_text(row, unit, number_cell(stage, unit).text);
    if (json_object_get(stage, "slot"))
        put_slot(row, json_object_get(stage, "slot"));
    put_text(row, "duration", duration_text(number_of(stage, "duration")).text);
    if (number_of(stage, "gang") < number_of(stage, unit))
        put_text(row, "gang", number_cell(stage, "gang").text);
}

static void append_time(GString *list, int64_t time)
{
    g_string_append_printf(list, "%s%s", list->len ? "; " : "", instant_utc(time).text);
}

/* A window that is still open after its run counts as skipped, or an import would run it again. */
static bool put_skipped_windows(json_t *row, struct export *export, const json_t *contract)
{
    g_autoptr(GString) skipped = g_string_new(NULL);
    g_autoptr(GTimeZone) zone = zone_load(text_of(contract, "tz"), export->failure);
    struct recurrence pattern = series_pattern(contract);
    bool more = false;
    pattern.zone = zone;
    g_autoptr(GArray) recent = zone
                                   ? recurrence_expand(&pattern, export->now - pattern.length - DAY,
                                                       export->now, &more, export->failure)
                                   : NULL;
    FOR_EACH (const struct interval, window, recent)
        if (window->end > export->now && window->end < time_of(contract, "deadline"))
            append_time(skipped, window->start);
    for (size_t i = 0; i < count_of(contract, "skipped"); i++)
        if (time_in(item_of(contract, "skipped", i)) > export->now)
            append_time(skipped, time_in(item_of(contract, "skipped", i)));
    put_filled(row, "skipped", skipped);
    return recent || failed_in(export->failure, "%s", text_of(contract, "id"));
}

/* If it recurs, the window is the first, on the clock of its zone, and no one run stands for all.
 */
static bool put_contract_cells(json_t *row, struct export *export, const json_t *contract)
{
    const json_t *first = json_object_get(contract, "first");
    g_autoptr(json_t) left = contract_remainder(contract, export->now);
    put_stage_cells(row, left);
    copy_texts(row, left, WORDS("arrival", "deadline", "mode", "prefer", "repeat", "tz"));
    if (flag_of(contract, "fixed"))
        put_text(row, "fixed", "yes");
    if (!first)
        return true;
    json_object_del(row, "start");
    json_object_del(row, "end");
    put_text(row, "arrival", text_of(first, "start"));
    put_text(row, "deadline", text_of(first, "end"));
    return is_finished(contract) || put_skipped_windows(row, export, contract);
}

static char *key_of(const json_t *promise, const char *member)
{
    return g_strconcat(text_of(promise, "pool"), "/", text_of(promise, member), NULL);
}

struct export_sheet {
    struct export *export;
    json_t *rows;
    GHashTable
        *reservations; /* the key_of() each unfinished one, or contract, that has a row so far */
    bool with_state;
};

/* A lease may outlast the reservation that it named, and an import would then not find that. */
static bool is_in_reservation(const struct export_sheet *sheet, const json_t *lease)
{
    const char *id = text_of(lease, "reservation");
    g_autofree char *key = id ? key_of(lease, "reservation") : NULL;
    g_autofree char *own = g_strconcat(text_of(lease, "project"), "/", NULL);
    return id && (g_hash_table_contains(sheet->reservations, key) || is_finished(lease) ||
                  (sheet->export->one_project && !g_str_has_prefix(id, own)));
}

static bool add_row(struct export_sheet *sheet, const json_t *promise)
{
    json_t *row = append_object(sheet->rows);
    put_text(row, "end", "never");
    copy_texts(row, promise,
               WORDS("pool", "kind", "project", "name", "start", "end", "qos", "note"));
    if (!is_contract(promise)) {
        put_size_cells(row, promise);
        put_placement(row, promise);
    }
    if (flag_of(promise, "preemptible"))
        put_text(row, "preemptible", "yes");
    if (sheet->with_state)
        put_text(row, "state", state_of(promise));
    if (is_in_reservation(sheet, promise))
        copy_texts(row, promise, WORDS("reservation"));
    bool reserves = has_text(promise, "kind", "reservation");
    if ((reserves || is_contract(promise)) && !is_finished(promise))
        g_hash_table_add(sheet->reservations, key_of(promise, "id"));
    if (is_contract(promise))
        return put_contract_cells(row, sheet->export, promise);
    if (reserves)
        put_reservation_cells(row, promise);
    return !is_series(promise) || put_series_cells(row, sheet->export, promise);
}

/* Facts follow the promises: they are never refused, but could shut out promises that were made
 * before they were known. What is not firm comes last, and has only what those leave. */
static int turn_of(const json_t *promise)
{
    if (has_text(promise, "state", "waiting") || flag_of(promise, "preemptible"))
        return 2;
    return flag_of(promise, "overdue") || has_text(promise, "kind", "outage");
}

/* An import takes the order of the rows as their seniority. */
static int in_import_order(const void *first, const void *second)
{
    const json_t *a = *(const json_t *const *)first;
    const json_t *b = *(const json_t *const *)second;
    if (turn_of(a) != turn_of(b))
        return turn_of(a) - turn_of(b);
    return (number_of(a, "serial") > number_of(b, "serial")) -
           (number_of(a, "serial") < number_of(b, "serial"));
}

bool export_csv(struct export *export, const json_t *reply)
{
    g_autoptr(GPtrArray) promises = g_ptr_array_new();
    g_autoptr(GHashTable) reservations =
        g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    g_autoptr(json_t) rows = json_array();
    struct export_sheet sheet = {export, rows, reservations, export->with_finished};
    for (size_t i = 0; i < count_of(reply, "promises"); i++) {
        g_ptr_array_add(promises, (json_t *)item_of(reply, "promises", i));
        sheet.with_state |= flag_of(item_of(reply, "promises", i), "overdue") ||
                            has_text(item_of(reply, "promises", i), "state", "waiting");
    }
    g_ptr_array_sort(promises, in_import_order);
    for (guint i = 0; i < promises->len; i++)
        if (!add_row(&sheet, promises->pdata[i]))
            return false;
    write_sheet(export->out,
                WORDS("pool", "kind", "project", "name", "start", "end", "?duration", "nodes",
                      "?gpus", "?spread", "?cores", "?memory", "?slots", "?slot", "?on",
                      "?per_node", "?placement", "?reservation", "?flexible", "?first_available",
                      "?lend", "?preemptible", "?by_name", "?users", "?groups", "?accounts", "?qos",
                      "?arrival", "?deadline", "?gang", "?stages", "?mode", "?prefer", "?fixed",
                      "?repeat", "?tz", "?skipped", "?changed", "?note",
                      sheet.with_state ? "state" : "?state"),
                rows);
    return true;
}

/* A member of a pool, as its field reads it back. */
static void put_setting_cell(json_t *row, const json_t *pool, const struct field *field)
{
    const char *name = field->name;
    const json_t *value = json_object_get(pool, name);
    if (json_is_string(value))
        copy_texts(row, pool, WORDS(name));
    else if (json_is_null(value) && field->may_be_never)
        put_text(row, name, "never");
    else if (json_is_array(value))
        put_names(row, pool, name);
    else if (json_is_boolean(value))
        put_text(row, name, json_is_true(value) ? "yes" : "no");
    else if (json_is_number(value) && field->type == FIELD_DECIMAL)
        put_text(row, name, decimal_cell(pool, name, 6).text);
    else if (json_is_number(value) && (field->type == FIELD_COUNT || field->type == FIELD_NODES))
        put_text(row, name, number_cell(pool, name).text);
    else if (number_of(pool, name) > 0)
        put_text(row, name, duration_text(number_of(pool, name)).text);
}

bool export_pools(struct export *export, const json_t *reply)
{
    static const char *const usual[] = {"pool",     "nodes",    "cores",          "memory", "gpus",
                                        "headroom", "advisory", "until_released", NULL};
    g_autoptr(GStrvBuilder) builder = g_strv_builder_new();
    g_strv_builder_addv(builder, (const char **)usual);
    g_autoptr(json_t) rows = json_array();
    for (size_t i = 0; i < count_of(reply, "pools"); i++)
        copy_texts(append_object(rows), item_of(reply, "pools", i), WORDS("hosts"));
    for (const struct field *field = operation_find("pool.add")->fields; field->name; field++) {
        if (!g_strv_contains(usual, field->name))
            g_strv_builder_add(builder, short_text_of("?%s", field->name).text);
        for (size_t i = 0; i < json_array_size(rows); i++)
            put_setting_cell(json_array_get(rows, i), item_of(reply, "pools", i), field);
    }
    g_strv_builder_add(builder, "?hosts");
    g_auto(GStrv) headings = g_strv_builder_end(builder);
    write_sheet(export->out, (const char *const *)headings, rows);
    return true;
}
