#include "count/fit.h"

static int64_t series_size(const struct count_query *query)
{
    int64_t size = room_in_empty_pool(query);
    FOR_EACH (const struct span, span, query->occurrences) {
        struct count_query one = count_query_for_occurrence(query, span);
        if (one.start < one.end)
            size = MIN(size, fit_size(&one));
    }
    return size;
}

/* A binary search, in which each failure also shows a size that is the new upper bound. */
int64_t fit_size(const struct count_query *query)
{
    if (query->occurrences)
        return series_size(query);
    struct count_query trial = *query;
    int64_t fits = 0;
    int64_t at_most = room_at(query, query->start);
    while (fits < at_most) {
        trial.count = at_most - (at_most - fits) / 2;
        int64_t lacking = room_first_lacking(&trial, query->start, query->end);
        if (lacking == query->end)
            fits = trial.count;
        else
            at_most = room_at(query, lacking);
    }
    return fits;
}

static int64_t within(int64_t horizon, int64_t end)
{
    return end == NEVER ? NEVER : MIN(end, horizon);
}

int64_t fit_end(const struct count_query *queries, size_t count, int64_t horizon)
{
    int64_t end = NEVER;
    for (size_t i = 0; i < count; i++)
        end = room_first_lacking(&queries[i], queries[i].start, end);
    return within(horizon, end);
}

int64_t fit_start(const struct count_query *queries, size_t count, int64_t from, int64_t length,
                  int64_t horizon)
{
    int64_t latest = length == NEVER ? horizon : horizon - length;
    size_t agreeing = 0;
    for (size_t i = 0; agreeing < count && from != NEVER; i = i + 1 < count ? i + 1 : 0) {
        int64_t start = room_first_start(&queries[i], from, length, latest);
        agreeing = start == from ? agreeing + 1 : 1;
        from = start;
    }
    return from;
}

GArray *fit_options(const struct count_query *query, int64_t horizon)
{
    GArray *options = g_array_new(FALSE, FALSE, sizeof(struct fit_option));
    struct count_query trial = *query;
    for (int64_t time = query->start; time != NEVER;) {
        trial.count = room_at(query, time);
        if (trial.count == 0)
            break;
        time = room_first_lacking(&trial, time, NEVER);
        struct fit_option option = {trial.count, within(horizon, time)};
        g_array_append_val(options, option);
    }
    return options;
}
