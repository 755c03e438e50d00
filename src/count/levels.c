/* Reading a calendar's sums: what is owed and in use, and when that changes. */
#include "count/calendar.h"

int64_t calendar_first_owing(const struct calendar *calendar, int64_t start, int64_t end,
                             int64_t level)
{
    while (start < end) {
        struct run waiting = timeline_run(&calendar->waiting, start, end, 0, INT64_MAX);
        start = timeline_first_above(&calendar->demand, start, waiting.end, level + waiting.value);
        if (start < waiting.end)
            break;
    }
    return MIN(start, end);
}

int64_t calendar_next_end(const struct calendar *calendar, int64_t start, int64_t end)
{
    g_autoptr(GPtrArray) during = calendar_during(calendar, start, end);
    int64_t next = NEVER;
    for (guint i = 0; i < during->len; i++) {
        struct span span = promise_count_at(during->pdata[i], start, NEVER);
        if (span.count == 0 && span.end != NEVER)
            span = promise_count_at(during->pdata[i], span.end, NEVER);
        next = MIN(next, span.end);
    }
    return next;
}

int64_t calendar_owed_at(const struct calendar *calendar, int64_t time)
{
    return timeline_at(&calendar->demand, time) - timeline_at(&calendar->waiting, time);
}

/* The units that the timeline takes at `start`, and until when, up to `end`, that stays so. */
static struct run units_run(const struct timeline *timeline, int64_t start, int64_t end,
                            int64_t unit)
{
    struct run run = timeline_run(timeline, start, end, INT64_MIN, INT64_MAX);
    run.value = units_for(run.value, unit);
    if (unit > 1) {
        end = timeline_first_above(timeline, run.end, end, run.value * unit);
        run.end = timeline_first_at_most(timeline, run.end, end, (run.value - 1) * unit);
    }
    return run;
}

struct calendar_step calendar_step_at(const struct calendar *calendar, int64_t time, int64_t unit)
{
    struct run demand = units_run(&calendar->demand, time, NEVER, unit);
    struct run in_use = units_run(&calendar->in_use, time, demand.end, unit);
    struct run down = units_run(&calendar->down, time, in_use.end, unit);
    return (struct calendar_step){
        .end = down.end,
        .leased = in_use.value - down.value,
        .reserved = demand.value - in_use.value,
        .down = down.value,
        .free = calendar->capacity / unit - demand.value,
    };
}
