#include "count/fit.h"

#include "base/instant.h"

enum {
    TAIL_SHARE = 8
};

static int64_t series_size(const struct ask *ask)
{
    int64_t size = ask->calendar->capacity / ask->unit;
    FOR_EACH (const struct span, span, ask->occurrences) {
        struct ask one = ask_for_occurrence(ask, span);
        if (one.start < one.end)
            size = MIN(size, fit_size(&one));
    }
    return size;
}

/* A binary search, in which each failure also shows a size that is the new upper bound. */
int64_t fit_size(const struct ask *ask)
{
    if (ask->occurrences)
        return series_size(ask);
    struct ask trial = *ask;
    int64_t fits = 0;
    int64_t at_most = room_at(ask, ask->start);
    while (fits < at_most) {
        trial.count = at_most - (at_most - fits) / 2;
        int64_t lacking = room_first_lacking(&trial, ask->start, ask->end);
        if (lacking == ask->end)
            fits = trial.count;
        else
            at_most = room_at(ask, lacking);
    }
    return fits;
}

static int64_t within(int64_t horizon, int64_t end)
{
    return end == NEVER ? NEVER : MIN(end, horizon);
}

int64_t fit_end(const struct ask *asks, size_t count, int64_t horizon)
{
    int64_t end = NEVER;
    for (size_t i = 0; i < count; i++)
        end = room_first_lacking(&asks[i], asks[i].start, end);
    return within(horizon, end);
}

static int64_t earliest_start(const struct ask *ask, int64_t start, int64_t length, int64_t latest)
{
    for (bool crowded = false; start <= latest; crowded = true) {
        int64_t end = instant_after(start, length);
        /* A lack near the end rules out every start before it, so in a crowd look there first. */
        int64_t tail = crowded && end != NEVER ? end - length / TAIL_SHARE : end;
        int64_t lacking = room_first_lacking(ask, tail, end);
        if (lacking == end) {
            lacking = room_first_lacking(ask, start, tail);
            if (lacking == tail)
                return start;
        }
        start = room_first_enough(ask, lacking, latest + 1);
    }
    return NEVER;
}

int64_t fit_start(const struct ask *asks, size_t count, int64_t from, int64_t length,
                  int64_t horizon)
{
    int64_t latest = length == NEVER ? horizon : horizon - length;
    size_t agreeing = 0;
    for (size_t i = 0; agreeing < count && from != NEVER; i = (i + 1) % count) {
        int64_t start = earliest_start(&asks[i], from, length, latest);
        agreeing = start == from ? agreeing + 1 : 1;
        from = start;
    }
    return from;
}

GArray *fit_options(const struct ask *ask, int64_t horizon)
{
    GArray *options = g_array_new(FALSE, FALSE, sizeof(struct fit_option));
    struct ask trial = *ask;
    for (int64_t time = ask->start; time != NEVER;) {
        trial.count = room_at(ask, time);
        if (trial.count == 0)
            break;
        time = room_first_lacking(&trial, time, NEVER);
        struct fit_option option = {trial.count, within(horizon, time)};
        g_array_append_val(options, option);
    }
    return options;
}
