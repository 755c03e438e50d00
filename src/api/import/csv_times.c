#include "api/import/csv_times.h"

#include <inttypes.h>
#include <string.h>

#include "api/import/cells.h"
#include "base/date_time.h"
#include "base/scan.h"

enum date_order {
    DAY_FIRST,
    MONTH_FIRST,
    DATE_ORDERS,
};

/* A date whose year is last, such as 4/2/2027 or 04-02-27. */
struct slashed_date {
    const char *start, *end;
    int64_t first, second, year;
    bool short_year;
};

/* For each order, the first cell with a date that can have no other. */
struct order_evidence {
    const char *cells[DATE_ORDERS];
    int lines[DATE_ORDERS];
};

static bool scan_slashed(const char *at, struct slashed_date *date)
{
    date->start = at;
    char mark = 0;
    if (scan_digits(&at, &date->first) > 2 || !(mark = scan_one_of(&at, "/-")) ||
        !g_ascii_isdigit(*at) || scan_digits(&at, &date->second) > 2 || *at++ != mark)
        return false;
    int digits = scan_digits(&at, &date->year);
    date->short_year = digits == 2;
    date->end = at;
    return digits == 2 || digits == 4;
}

/* Finds the next one from `date->end` on. */
static bool next_slashed(struct slashed_date *date)
{
    for (const char *at = date->end; *at; at += strspn(at, G_CSET_DIGITS "/-:.")) {
        at += strcspn(at, G_CSET_DIGITS);
        if (*at && scan_slashed(at, date))
            return true;
    }
    return false;
}

static void note_orders(struct order_evidence *evidence, const char *cell, int line)
{
    for (struct slashed_date date = {.end = cell}; next_slashed(&date);) {
        enum date_order order = date.first > 12 ? DAY_FIRST : MONTH_FIRST;
        if ((date.first > 12) != (date.second > 12) && !evidence->cells[order]) {
            evidence->cells[order] = cell;
            evidence->lines[order] = line;
        }
    }
}

static struct short_text disagreement(const struct order_evidence *evidence)
{
    return short_text_of("the rows disagree: line %d has the day first, and line %d the month",
                         evidence->lines[DAY_FIRST], evidence->lines[MONTH_FIRST]);
}

/* 15/03/27 could have its year first, so it is left for when_parse() to refuse. */
static bool put_years_first(struct sheet *sheet, const struct order_evidence *evidence,
                            const char **cell, struct failure *failure)
{
    bool day_first = evidence->cells[DAY_FIRST];
    bool month_first = evidence->cells[MONTH_FIRST];
    g_autoptr(GString) text = NULL;
    const char *rest = *cell;
    for (struct slashed_date date = {.end = *cell}; next_slashed(&date);) {
        if (date.first > 12 || date.second > 12 || (date.short_year && !month_first) ||
            (date.first == date.second && !date.short_year))
            continue;
        if (day_first == month_first)
            return invalid(failure, "%s is ambiguous, and %s; put the year first, as in 2027-04-01",
                           quote(*cell).text,
                           day_first
                               ? disagreement(evidence).text
                               : "no other row shows whether the day or the month comes first");
        text = text ? text : g_string_new(NULL);
        g_string_append_printf(
            text, "%.*s%04" PRId64 "-%02" PRId64 "-%02" PRId64, (int)(date.start - rest), rest,
            date.year + (date.short_year ? 2000 : 0), day_first ? date.second : date.first,
            day_first ? date.first : date.second);
        rest = date.end;
    }
    if (text)
        *cell = g_string_chunk_insert(sheet->texts, g_string_append(text, rest)->str);
    return true;
}

bool times_settle_order(struct import *import, struct sheet *sheet, const int *columns)
{
    struct order_evidence evidence = {0};
    struct failure *failure = import->call->failure;
    for (guint i = 0; i < sheet->rows->len; i++) {
        const struct sheet_row *row = sheet->rows->pdata[i];
        for (const int *column = columns; *column >= 0; column++)
            if (row->cells[*column])
                note_orders(&evidence, row->cells[*column], row->line);
    }
    for (guint i = 0; i < sheet->rows->len; i++) {
        struct sheet_row *row = sheet->rows->pdata[i];
        for (const int *column = columns; *column >= 0; column++)
            if (row->cells[*column] &&
                !put_years_first(sheet, &evidence, &row->cells[*column], failure))
                return failed_in(failure, "line %d: %s", row->line,
                                 sheet->columns[*column].headings[0]);
    }
    if (evidence.cells[DAY_FIRST] && evidence.cells[MONTH_FIRST])
        import_warn(import, MAX(evidence.lines[DAY_FIRST], evidence.lines[MONTH_FIRST]),
                    disagreement(&evidence).text);
    return true;
}

bool times_join(struct sheet *sheet, struct time_cells cells, const char **day, const char **joined,
                struct failure *failure)
{
    const char *const parts[] = {cells.whole, cells.date, cells.time};
    const char *date = NULL;
    const char *clock = NULL;
    for (size_t i = 0; i < G_N_ELEMENTS(parts); i++) {
        if (!parts[i])
            continue;
        const char **part = is_time_of_day(parts[i]) ? &clock : &date;
        if (*part)
            return invalid(failure, "%s and %s are not a date and a time of day", quote(*part).text,
                           quote(parts[i]).text);
        *part = parts[i];
    }
    *joined = date ? date : clock;
    if (!clock || !(date || *day))
        return true;
    *day = date ? date : *day;
    g_autofree char *text = g_strconcat(*day, " ", clock, NULL);
    *joined = g_string_chunk_insert(sheet->texts, text);
    return true;
}
