#include "count/room.h"

/* More than any holder has, and small enough to add to. */
#define PLENTY (INT64_C(1) << 60)

struct count_query count_query_for(const struct calendar *calendar, const char *project,
                                   const struct terms *terms, const struct promise *replaces,
                                   int64_t headroom)
{
    return (struct count_query){
        .calendar = calendar,
        .holder =
            replaces ? replaces->holder : calendar_holder(calendar, terms_holder(terms, project)),
        .replaces = replaces,
        .kind = terms->kind,
        .headroom = headroom * calendar->node.cores,
        .unit = calendar_slot(calendar, terms).cores,
        .start = MAX(terms_full_at(terms), calendar->now),
        .end = calendar_held_until(calendar, terms),
        .count = terms->count,
        .occurrences = terms_intermittent(terms) ? terms_spans(terms) : NULL,
    };
}

struct count_query count_query_for_occurrence(const struct count_query *series,
                                              const struct span *occurrence)
{
    struct count_query query = *series;
    query.occurrences = NULL;
    query.start = MAX(occurrence->start, series->calendar->now);
    query.end = MAX(occurrence->end, query.start);
    query.count = occurrence->count;
    return query;
}

static int64_t demand_limit(const struct count_query *query)
{
    return MAX(0, query->calendar->capacity - query->headroom);
}

/* How many cores the query wants at `start` beyond those of the promise that it replaces. */
static struct run growth_at(const struct count_query *query, int64_t start, int64_t end)
{
    if (!query->replaces)
        return (struct run){query->count * query->unit, end};
    struct span old = promise_count_at(query->replaces, start, end);
    return (struct run){(query->count - old.count) * query->unit, old.end};
}

static int64_t credit_at(const struct count_query *query, int64_t time)
{
    return holder_credit(query->holder, time, time + 1, query->kind, PLENTY).value;
}

int64_t room_at(const struct count_query *query, int64_t time)
{
    const struct calendar *calendar = query->calendar;
    int64_t unpromised = demand_limit(query) - timeline_at(&calendar->demand, time);
    int64_t room = credit_at(query, time) + MAX(0, unpromised);
    if (query->kind == KIND_LEASE) {
        int64_t idle = calendar->capacity - timeline_at(&calendar->in_use, time);
        room = MIN(room, MAX(0, idle));
    }
    return (room - growth_at(query, time, NEVER).value + query->count * query->unit) / query->unit;
}

/* The holder is consulted only where the pool is too full to take the growth without credit. */
static int64_t first_lacking(const struct count_query *query, int64_t growth, int64_t start,
                             int64_t end)
{
    const struct calendar *calendar = query->calendar;
    int64_t level = demand_limit(query) - growth;
    start = timeline_first_above(&calendar->demand, start, end, level);
    if (query->kind == KIND_LEASE)
        end = timeline_first_above(&calendar->in_use, start, end, calendar->capacity - growth);
    while (start < end) {
        struct run credit = holder_credit(query->holder, start, end, query->kind, growth);
        if (credit.value == 0)
            return start;
        if (credit.value < growth) {
            start =
                timeline_first_above(&calendar->demand, start, credit.end, level + credit.value);
            if (start < credit.end)
                return start;
        }
        start = timeline_first_above(&calendar->demand, credit.end, end, level);
    }
    return end;
}

static int64_t first_enough(const struct count_query *query, int64_t growth, int64_t start,
                            int64_t end)
{
    const struct calendar *calendar = query->calendar;
    int64_t level = demand_limit(query) - growth;
    /* There is room there in any case; sooner only on the holder's credit. */
    end = timeline_first_at_most(&calendar->demand, start, end, level);
    int64_t most_credit = growth;
    if (query->kind == KIND_LEASE && query->holder && start < end)
        most_credit = timeline_peak(&query->holder->spare, start, end);
    while (start < end) {
        if (most_credit < growth)
            start =
                timeline_first_at_most(&calendar->demand, start, end, level + MAX(0, most_credit));
        if (start == end)
            break;
        struct run credit = holder_credit(query->holder, start, end, query->kind, growth);
        if (credit.value == 0)
            start = credit.end;
        else if (credit.value < growth)
            start =
                timeline_first_at_most(&calendar->demand, start, credit.end, level + credit.value);
        if (start == credit.end)
            continue;
        if (query->kind != KIND_LEASE)
            return start;
        int64_t idle =
            timeline_first_at_most(&calendar->in_use, start, end, calendar->capacity - growth);
        if (idle == start)
            return start;
        start = idle;
    }
    return end;
}

int64_t room_first_lacking(const struct count_query *query, int64_t start, int64_t end)
{
    while (start < end) {
        struct run growth = growth_at(query, start, end);
        start =
            growth.value > 0 ? first_lacking(query, growth.value, start, growth.end) : growth.end;
        if (start < growth.end)
            return start;
    }
    return end;
}

int64_t room_first_enough(const struct count_query *query, int64_t start, int64_t end)
{
    while (start < end) {
        struct run growth = growth_at(query, start, end);
        if (growth.value > 0)
            start = first_enough(query, growth.value, start, growth.end);
        if (start < growth.end)
            return start;
    }
    return end;
}

static int64_t short_by(const struct count_query *query, int64_t time)
{
    const struct calendar *calendar = query->calendar;
    int64_t growth = growth_at(query, time, NEVER).value;
    int64_t raise = growth - credit_at(query, time);
    int64_t excess = timeline_at(&calendar->demand, time) + raise - demand_limit(query);
    if (raise > 0 && excess > 0)
        return excess;
    return timeline_at(&calendar->in_use, time) + growth - calendar->capacity;
}

bool room_admits(const struct count_query *query, struct shortage *shortage)
{
    FOR_EACH (const struct span, span, query->occurrences) {
        struct count_query one = count_query_for_occurrence(query, span);
        if (!room_admits(&one, shortage))
            return false;
    }
    if (query->occurrences)
        return true;
    int64_t lacking = room_first_lacking(query, query->start, query->end);
    if (lacking == query->end)
        return true;
    if (shortage)
        *shortage = (struct shortage){lacking, units_for(short_by(query, lacking), query->unit)};
    return false;
}
