/* A chart's time axis: columns of a round length, which start at round local times. */
#ifndef EARMARK_CLI_VIEWS_AXIS_H
#define EARMARK_CLI_VIEWS_AXIS_H

#include <glib.h>
#include <stdint.h>

enum {
    NARROWEST_CHART = 10,
    MOST_COLUMNS = 400,
};

struct axis {
    GTimeZone *zone;
    int64_t step;
    int columns;
    int64_t edges[MOST_COLUMNS + 1]; /* column i is [edges[i], edges[i + 1]) */
};

/* The finest axis that covers [start, end) in at most `width` columns, which is 2 or more. */
void axis_init(struct axis *axis, int64_t start, int64_t end, int width, GTimeZone *zone);

/* The column that has this instant, or else the nearest one. */
int axis_column(const struct axis *axis, int64_t time);

/* Two lines, no wider than the columns: times, and a ruler with a tick under the start of each. */
void axis_draw(const struct axis *axis, GString *labels, GString *ruler);

#endif
