#include "count/room.h"

/* More than any holder has, and small enough to add to. */
#define PLENTY (INT64_C(1) << 60)

struct ask ask_for(const struct calendar *calendar, const char *project, const struct terms *terms,
                   const struct promise *replaces, int64_t headroom)
{
    return (struct ask){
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
        .occurrences = terms_repeat(terms) ? terms_table(terms, DETAIL_SPANS) : NULL,
    };
}

struct ask ask_for_occurrence(const struct ask *series, const struct span *occurrence)
{
    struct ask ask = *series;
    ask.occurrences = NULL;
    ask.start = MAX(occurrence->start, series->calendar->now);
    ask.end = MAX(occurrence->end, ask.start);
    ask.count = occurrence->count;
    return ask;
}

static int64_t demand_limit(const struct ask *ask)
{
    return MAX(0, ask->calendar->capacity - ask->headroom);
}

/* How many cores the ask wants at `start` beyond those of the promise that it replaces. */
static struct run growth_at(const struct ask *ask, int64_t start, int64_t end)
{
    if (!ask->replaces)
        return (struct run){ask->count * ask->unit, end};
    struct span old = promise_count_at(ask->replaces, start, end);
    return (struct run){(ask->count - old.count) * ask->unit, old.end};
}

static int64_t credit_at(const struct ask *ask, int64_t time)
{
    return holder_credit(ask->holder, time, time + 1, ask->kind, PLENTY).value;
}

int64_t room_at(const struct ask *ask, int64_t time)
{
    const struct calendar *calendar = ask->calendar;
    int64_t unpromised = demand_limit(ask) - timeline_at(&calendar->demand, time);
    int64_t room = credit_at(ask, time) + MAX(0, unpromised);
    if (ask->kind == KIND_LEASE) {
        int64_t idle = calendar->capacity - timeline_at(&calendar->in_use, time);
        room = MIN(room, MAX(0, idle));
    }
    return (room - growth_at(ask, time, NEVER).value + ask->count * ask->unit) / ask->unit;
}

/* The holder is consulted only where the pool is too full to take the growth without credit. */
static int64_t first_lacking(const struct ask *ask, int64_t growth, int64_t start, int64_t end)
{
    const struct calendar *calendar = ask->calendar;
    int64_t level = demand_limit(ask) - growth;
    start = timeline_first_above(&calendar->demand, start, end, level);
    if (ask->kind == KIND_LEASE)
        end = timeline_first_above(&calendar->in_use, start, end, calendar->capacity - growth);
    while (start < end) {
        struct run credit = holder_credit(ask->holder, start, end, ask->kind, growth);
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

static int64_t first_enough(const struct ask *ask, int64_t growth, int64_t start, int64_t end)
{
    const struct calendar *calendar = ask->calendar;
    int64_t level = demand_limit(ask) - growth;
    /* There is room there in any case; sooner only on the holder's credit. */
    end = timeline_first_at_most(&calendar->demand, start, end, level);
    int64_t most_credit = growth;
    if (ask->kind == KIND_LEASE && ask->holder && start < end)
        most_credit = timeline_peak(&ask->holder->spare, start, end);
    while (start < end) {
        if (most_credit < growth)
            start =
                timeline_first_at_most(&calendar->demand, start, end, level + MAX(0, most_credit));
        if (start == end)
            break;
        struct run credit = holder_credit(ask->holder, start, end, ask->kind, growth);
        if (credit.value == 0)
            start = credit.end;
        else if (credit.value < growth)
            start =
                timeline_first_at_most(&calendar->demand, start, credit.end, level + credit.value);
        if (start == credit.end)
            continue;
        if (ask->kind != KIND_LEASE)
            return start;
        int64_t idle =
            timeline_first_at_most(&calendar->in_use, start, end, calendar->capacity - growth);
        if (idle == start)
            return start;
        start = idle;
    }
    return end;
}

int64_t room_first_lacking(const struct ask *ask, int64_t start, int64_t end)
{
    while (start < end) {
        struct run growth = growth_at(ask, start, end);
        start = growth.value > 0 ? first_lacking(ask, growth.value, start, growth.end) : growth.end;
        if (start < growth.end)
            return start;
    }
    return end;
}

int64_t room_first_enough(const struct ask *ask, int64_t start, int64_t end)
{
    while (start < end) {
        struct run growth = growth_at(ask, start, end);
        if (growth.value > 0)
            start = first_enough(ask, growth.value, start, growth.end);
        if (start < growth.end)
            return start;
    }
    return end;
}

static int64_t short_by(const struct ask *ask, int64_t time)
{
    const struct calendar *calendar = ask->calendar;
    int64_t growth = growth_at(ask, time, NEVER).value;
    int64_t raise = growth - credit_at(ask, time);
    int64_t excess = timeline_at(&calendar->demand, time) + raise - demand_limit(ask);
    if (raise > 0 && excess > 0)
        return excess;
    return timeline_at(&calendar->in_use, time) + growth - calendar->capacity;
}

bool room_admits(const struct ask *ask, struct shortage *shortage)
{
    FOR_EACH (const struct span, span, ask->occurrences) {
        struct ask one = ask_for_occurrence(ask, span);
        if (!room_admits(&one, shortage))
            return false;
    }
    if (ask->occurrences)
        return true;
    int64_t lacking = room_first_lacking(ask, ask->start, ask->end);
    if (lacking == ask->end)
        return true;
    if (shortage)
        *shortage = (struct shortage){lacking, units_for(short_by(ask, lacking), ask->unit)};
    return false;
}
