/* The forecast, as a bar for each step of time. */
#include <inttypes.h>
#include <string.h>

#include "base/duration.h"
#include "base/instant.h"
#include "base/ranges.h"
#include "base/zone.h"
#include "cli/views/details.h"
#include "cli/views/view.h"

enum {
    MOST_ROWS = 60,
    WIDEST_BAR = 50,
    NARROWEST_BAR = 10,
};

enum layer {
    LAYER_DOWN,
    LAYER_LEASED,
    LAYER_RESERVED,
    LAYERS,
};

static const char *const layer_keys[] = {"down", "leased", "reserved"};
static const char layer_marks[] = "x#=";
static const enum tone layer_tones[] = {TONE_WARNING, TONE_GOOD, TONE_CALM};

struct forecast_row {
    int64_t start;
    const json_t *step;
};

static void append_marks(GString *bar, char mark, enum tone tone, int count)
{
    if (count <= 0)
        return;
    g_string_append(bar, tone == TONE_PLAIN ? "" : tone_code(stdout, tone));
    while (count-- > 0)
        g_string_append_c(bar, mark);
    g_string_append(bar, tone == TONE_PLAIN ? "" : tone_code(stdout, TONE_PLAIN));
}

/* Whatever is not nothing gets a mark, free nodes included. */
static char *draw_bar(const json_t *step, int64_t capacity, int width)
{
    GString *bar = g_string_new(NULL);
    int64_t unpromised = number_of(step, "free");
    int room = width - (unpromised != 0);
    int drawn = 0;
    int to_come = 0;
    double total = 0;
    for (int layer = 0; layer < LAYERS; layer++)
        to_come += number_of(step, layer_keys[layer]) > 0;
    double whole = (double)MAX(capacity, 1) - (double)MIN(unpromised, 0);
    for (int layer = 0; layer < LAYERS; layer++) {
        if (number_of(step, layer_keys[layer]) == 0)
            continue;
        total += (double)number_of(step, layer_keys[layer]);
        to_come--;
        int edge = (int)(total / whole * width + 0.5);
        edge = CLAMP(edge, drawn + 1, room - to_come);
        append_marks(bar, layer_marks[layer], layer_tones[layer], edge - drawn);
        drawn = edge;
    }
    int stranded = (int)((double)number_of(step, "stranded") / whole * width + 0.5);
    stranded = unpromised == 0 ? width - drawn : MIN(stranded, room - drawn);
    append_marks(bar, ' ', TONE_PLAIN, number_of(step, "stranded") > 0 ? stranded : 0);
    drawn += number_of(step, "stranded") > 0 ? stranded : 0;
    append_marks(bar, unpromised < 0 ? '!' : '.', unpromised < 0 ? TONE_BAD : TONE_PLAIN,
                 width - drawn);
    return g_string_free(bar, FALSE);
}

static int64_t period_for(int64_t span)
{
    static const int64_t periods[] = {MINUTE,   10 * MINUTE, HOUR, 3 * HOUR,
                                      6 * HOUR, 12 * HOUR,   DAY};
    for (size_t i = 0; i < G_N_ELEMENTS(periods); i++)
        if (span / periods[i] < MOST_ROWS - 1)
            return periods[i];
    return (span / WEEK / (MOST_ROWS - 1) + 1) * WEEK;
}

/* Periods start on the hour, or at midnight, by the local clock. */
static int64_t period_end(int64_t time, int64_t period, GTimeZone *zone)
{
    int64_t wall = zone_to_wall(zone, time);
    int64_t end = zone_from_wall(zone, wall - wall % MIN(period, DAY) + period);
    return end > time ? end : time + period;
}

/* With a period, each row is the busiest of the steps that it touches. */
static GArray *choose_rows(const json_t *reply, int64_t period, GTimeZone *zone)
{
    GArray *rows = g_array_new(FALSE, FALSE, sizeof(struct forecast_row));
    int64_t boundary = 0;
    for (size_t i = 0; i < count_of(reply, "steps"); i++) {
        const json_t *step = item_of(reply, "steps", i);
        struct forecast_row row = {time_of(step, "start"), step};
        if (!period || i == 0) {
            boundary = period ? period_end(row.start, period, zone) : 0;
            g_array_append_val(rows, row);
            continue;
        }
        while (boundary <= row.start) {
            struct forecast_row next = {
                boundary, boundary < row.start ? item_of(reply, "steps", i - 1) : step};
            g_array_append_val(rows, next);
            boundary = period_end(boundary, period, zone);
        }
        struct forecast_row *last = &g_array_index(rows, struct forecast_row, rows->len - 1);
        if (number_of(step, "free") < number_of(last->step, "free"))
            last->step = step;
    }
    const json_t *final = item_of(reply, "steps", count_of(reply, "steps") - 1);
    struct forecast_row after = {boundary, final};
    if (g_array_index(rows, struct forecast_row, rows->len - 1).step != final &&
        boundary < time_of(reply, "end"))
        g_array_append_val(rows, after);
    return rows;
}

static void print_rows(const struct view *view, const GArray *rows, int64_t capacity)
{
    int time_width = 0;
    int width = (int)strlen("RESERVED");
    for (guint i = 0; i < rows->len; i++) {
        const struct forecast_row *row = &g_array_index(rows, struct forecast_row, i);
        time_width = MAX(time_width, (int)strlen(instant_local(row->start, view->zone).text));
        width = MAX(width, (int)strlen(number_cell(row->step, "free").text));
    }
    width = MAX(width, (int)strlen(short_text_of("%" PRId64, capacity).text));
    int bar_width = terminal_width() - time_width - 4 * (width + 1) - 3;
    bar_width = CLAMP(bar_width, NARROWEST_BAR, WIDEST_BAR);
    announce(TONE_STRONG,
             short_text_of("%-*s %*s %*s %*s %*s", time_width, "FROM", width, "LEASED", width,
                           "RESERVED", width, "DOWN", width, "FREE")
                 .text,
             "%s", "");
    for (guint i = 0; i < rows->len; i++) {
        const struct forecast_row *row = &g_array_index(rows, struct forecast_row, i);
        g_autofree char *bar = draw_bar(row->step, capacity, bar_width);
        printf("%-*s %*" PRId64 " %*" PRId64 " %*" PRId64 " %*" PRId64 "  %s\n", time_width,
               instant_local(row->start, view->zone).text, width, number_of(row->step, "leased"),
               width, number_of(row->step, "reserved"), width, number_of(row->step, "down"), width,
               number_of(row->step, "free"), bar);
    }
}

void view_forecast(const struct view *view, const json_t *reply)
{
    size_t count = count_of(reply, "steps");
    int64_t span = time_of(item_of(reply, "steps", count - 1), "start") - time_of(reply, "start");
    int64_t period = count > MOST_ROWS ? period_for(span) : 0;
    g_autoptr(GArray) rows = choose_rows(reply, period, view->zone);
    int64_t stranded = 0;
    FOR_EACH (const struct forecast_row, row, rows)
        stranded = MAX(stranded, number_of(row->step, "stranded"));
    say("%s, %s, %s:", text_of(reply, "pool"), amount_of(reply, "capacity").text,
        span_of(view, reply).text);
    print_rows(view, rows, number_of(reply, "capacity"));
    say("Bars: # leased, = reserved and idle, x down, . free, ! oversubscribed.");
    if (has_text(reply, "unit", "memory"))
        say("The figures are in MiB.");
    if (stranded > 0)
        say("Some are neither taken nor free: their nodes lack what must come with them.");
    if (period)
        say("Each row is the busiest moment of %s. For all %zu steps, narrow the span or use "
            "--json.",
            duration_text(period).text, count);
    say_borrowers(view, reply);
    if (count_of(reply, "borrowers") > 0)
        say("What is borrowed counts as free or reserved, since it gives way.");
}
