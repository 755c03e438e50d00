#include "api/import/csv_columns.h"

#include <string.h>

#include "api/handlers.h"
#include "api/import/cells.h"
#include "api/import/csv_times.h"
#include "base/scan.h"
#include "base/text.h"
#include "base/when.h"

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

GArray *promise_columns(void)
{
    return columns_with_fields(columns, G_N_ELEMENTS(columns), change_fields);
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
static int meant_for(const struct import *import, const struct sheet *table,
                     const struct unused_column *unused)
{
    const struct call *call = import->call;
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
    bool is_other_pool = ledger_pool(call->ledger, cell) && g_strcmp0(cell, import->pool) != 0;
    return !table->has[PROMISE_POOL] && (like == PROMISE_POOL || is_other_pool) ? PROMISE_POOL : -1;
}

static bool check_unused(const struct import *import, const struct sheet *table)
{
    FOR_EACH (const struct unused_column, unused, table->unused) {
        int column = meant_for(import, table, unused);
        if (column >= 0)
            return invalid(import->call->failure,
                           "line %d: the header has no '%s' column, but %s looks like one; rename "
                           "or remove that",
                           table->header_line, columns[column].headings[0],
                           quote(unused->heading).text);
    }
    return true;
}

bool promise_columns_read(struct import *import, const char *text, struct sheet *table)
{
    if (!import_sheet(import, text, table))
        return false;
    if (!table->has[PROMISE_PROJECT] && !table->has[PROMISE_KIND])
        return invalid(import->call->failure,
                       "line %d: the header has no 'project' column (for a sheet of pools, use "
                       "'import pools')",
                       table->header_line);
    return check_unused(import, table) && read_times(import, table);
}
