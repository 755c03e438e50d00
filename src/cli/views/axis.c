#include "cli/views/axis.h"

#include <string.h>

#include "base/duration.h"
#include "base/zone.h"

/* Each divides a day. */
static const int64_t round_lengths[] = {
    MINUTE,   2 * MINUTE, 5 * MINUTE, 10 * MINUTE, 15 * MINUTE, 20 * MINUTE, 30 * MINUTE, HOUR,
    2 * HOUR, 3 * HOUR,   4 * HOUR,   6 * HOUR,    8 * HOUR,    12 * HOUR,   DAY};

static int64_t next_length(int64_t length)
{
    for (size_t i = 0; i < G_N_ELEMENTS(round_lengths); i++)
        if (round_lengths[i] > length)
            return round_lengths[i];
    return length + (length < WEEK ? DAY : WEEK);
}

/* Long columns keep to the wall clock when it changes, and short ones to elapsed time. */
static bool lay_out(struct axis *axis, int64_t start, int64_t end, int width)
{
    int64_t wall = zone_to_wall(axis->zone, start);
    int64_t lead = wall % MIN(axis->step, DAY);
    axis->edges[0] = start - lead;
    for (axis->columns = 1; axis->columns <= width; axis->columns++) {
        int64_t offset = axis->columns * axis->step - lead;
        int64_t edge =
            axis->step > HOUR ? zone_from_wall(axis->zone, wall + offset) : start + offset;
        axis->edges[axis->columns] = edge;
        if (edge >= end)
            return true;
    }
    return false;
}

void axis_init(struct axis *axis, int64_t start, int64_t end, int width, GTimeZone *zone)
{
    *axis = (struct axis){.zone = zone, .step = MINUTE};
    while (!lay_out(axis, start, end, MIN(width, MOST_COLUMNS)))
        axis->step = next_length(axis->step);
}

int axis_column(const struct axis *axis, int64_t time)
{
    int column = 0;
    for (int last = axis->columns - 1; column < last;) {
        int middle = (column + last + 1) / 2;
        if (axis->edges[middle] <= time)
            column = middle;
        else
            last = middle - 1;
    }
    return column;
}

static char *label_at(const struct axis *axis, int64_t wall)
{
    g_autoptr(GDateTime) time = g_date_time_new_from_unix_utc(wall);
    const char *date = axis->step > 2 * DAY ? "%F" : "%b %d";
    return time ? g_date_time_format(time, wall % DAY ? "%R" : date) : g_strdup("");
}

/* The ticks within a day are at multiples of this, which leaves room for their labels. */
static int64_t tick_period(int64_t step)
{
    int64_t period = step;
    while (period < DAY && (period % step != 0 || period / step <= (int64_t)strlen("Mar 01")))
        period = next_length(period);
    return MIN(period, DAY);
}

void axis_draw(const struct axis *axis, GString *labels, GString *ruler)
{
    int64_t period = tick_period(axis->step);
    int clear = 0; /* the first column that is clear of the last tick's label, drawn or not */
    for (int column = 0; column < axis->columns; column++) {
        int64_t wall = zone_to_wall(axis->zone, axis->edges[column]);
        bool ticked = wall % period == 0 && column >= clear;
        g_autofree char *label = ticked ? label_at(axis, wall) : NULL;
        g_string_append_c(ruler, ticked ? '|' : '-');
        clear = ticked ? column + (int)strlen(label) + 1 : clear;
        if (ticked && column + (int)strlen(label) <= axis->columns)
            g_string_append_printf(labels, "%*s%s", column - (int)labels->len, "", label);
    }
}
