#include "count/room.h"

#include "base/instant.h"

enum {
    TAIL_SHARE = 8
};

/* More than any holder has, and small enough to add to. */
#define PLENTY (INT64_C(1) << 60)

struct count_query count_query_for(const struct calendar *calendar, const char *project,
                                   const struct terms *terms, const struct promise *replaces,
                                   int64_t headroom)
{
    if (terms_partial(terms))
        calendar_count_all(calendar);
    return (struct count_query){
        .calendar = calendar,
        .holder =
            replaces ? replaces->holder : calendar_holder(calendar, terms_holder(terms, project)),
        .replaces = replaces,
        .kind = terms->kind,
        .headroom = headroom,
        .slot = calendar_slot(calendar, terms),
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

/* The query, for one resource. */
struct asking {
    const struct count_query *query;
    enum resource resource;
    const struct counter *counter;
    int64_t unit, old_unit; /* in a slot, and in one of the promise that it replaces */
    int64_t limit;          /* of demand */
};

/* Fills in one for each resource that can limit the query, and returns how many there are. */
static inline int askings_of(const struct count_query *query, struct asking *asks)
{
    const struct calendar *calendar = query->calendar;
    struct shape old =
        query->replaces ? calendar_slot(calendar, &query->replaces->terms) : query->slot;
    int count = 0;
    FOR_EACH_RESOURCE (resource) {
        if (resource > RESOURCE_CORES && !calendar->counts_all)
            break;
        if (!calendar_limits(calendar, query->slot, resource))
            continue;
        const struct counter *counter = &calendar->counters[resource];
        int64_t kept = query->headroom * shape_amount(calendar->node, resource);
        asks[count++] = (struct asking){query,
                                        resource,
                                        counter,
                                        shape_amount(query->slot, resource),
                                        shape_amount(old, resource),
                                        MAX(0, counter->capacity - kept)};
    }
    return count;
}

/* How much the query wants at `start` beyond what the promise that it replaces has. */
static struct run growth_at(const struct asking *ask, int64_t start, int64_t end)
{
    const struct count_query *query = ask->query;
    if (!query->replaces)
        return (struct run){query->count * ask->unit, end};
    struct span old = promise_count_at(query->replaces, start, end);
    return (struct run){query->count * ask->unit - old.count * ask->old_unit, old.end};
}

static int64_t credit_at(const struct asking *ask, int64_t time)
{
    return holder_credit(ask->query->holder, ask->resource, time, time + 1, ask->query->kind,
                         PLENTY)
        .value;
}

static int64_t slots_at(const struct asking *ask, int64_t time)
{
    const struct counter *counter = ask->counter;
    int64_t unpromised = ask->limit - timeline_at(&counter->demand, time);
    int64_t room = credit_at(ask, time) + MAX(0, unpromised);
    if (ask->query->kind == KIND_LEASE) {
        int64_t idle = counter->capacity - timeline_at(&counter->in_use, time);
        room = MIN(room, MAX(0, idle));
    }
    return (room - growth_at(ask, time, NEVER).value + ask->query->count * ask->unit) / ask->unit;
}

/* The holder is consulted only where the pool is too full to take the growth without credit. */
static int64_t first_lacking(const struct asking *ask, int64_t growth, int64_t start, int64_t end)
{
    const struct counter *counter = ask->counter;
    int64_t level = ask->limit - growth;
    start = timeline_first_above(&counter->demand, start, end, level);
    if (ask->query->kind == KIND_LEASE)
        end = timeline_first_above(&counter->in_use, start, end, counter->capacity - growth);
    while (start < end) {
        struct run credit =
            holder_credit(ask->query->holder, ask->resource, start, end, ask->query->kind, growth);
        if (credit.value == 0)
            return start;
        if (credit.value < growth) {
            start = timeline_first_above(&counter->demand, start, credit.end, level + credit.value);
            if (start < credit.end)
                return start;
        }
        start = timeline_first_above(&counter->demand, credit.end, end, level);
    }
    return end;
}

static int64_t first_enough(const struct asking *ask, int64_t growth, int64_t start, int64_t end)
{
    const struct counter *counter = ask->counter;
    int64_t level = ask->limit - growth;
    /* There is room there in any case; sooner only on the holder's credit. */
    end = timeline_first_at_most(&counter->demand, start, end, level);
    int64_t most_credit = growth;
    if (ask->query->kind == KIND_LEASE && ask->query->holder && start < end)
        most_credit = timeline_peak(&ask->query->holder->spare[ask->resource], start, end);
    while (start < end) {
        if (most_credit < growth)
            start =
                timeline_first_at_most(&counter->demand, start, end, level + MAX(0, most_credit));
        if (start == end)
            break;
        struct run credit =
            holder_credit(ask->query->holder, ask->resource, start, end, ask->query->kind, growth);
        if (credit.value == 0)
            start = credit.end;
        else if (credit.value < growth)
            start =
                timeline_first_at_most(&counter->demand, start, credit.end, level + credit.value);
        if (start == credit.end)
            continue;
        if (ask->query->kind != KIND_LEASE)
            return start;
        int64_t idle =
            timeline_first_at_most(&counter->in_use, start, end, counter->capacity - growth);
        if (idle == start)
            return start;
        start = idle;
    }
    return end;
}

static int64_t first_lacking_of(const struct asking *ask, int64_t start, int64_t end)
{
    while (start < end) {
        struct run growth = growth_at(ask, start, end);
        start = growth.value > 0 ? first_lacking(ask, growth.value, start, growth.end) : growth.end;
        if (start < growth.end)
            return start;
    }
    return end;
}

static int64_t first_enough_of(const struct asking *ask, int64_t start, int64_t end)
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

static int64_t short_by(const struct asking *ask, int64_t time)
{
    const struct counter *counter = ask->counter;
    int64_t growth = growth_at(ask, time, NEVER).value;
    int64_t raise = growth - credit_at(ask, time);
    int64_t excess = timeline_at(&counter->demand, time) + raise - ask->limit;
    if (raise > 0 && excess > 0)
        return excess;
    return timeline_at(&counter->in_use, time) + growth - counter->capacity;
}

int64_t room_in_empty_pool(const struct count_query *query)
{
    struct asking asks[RESOURCE_TYPES];
    int64_t room = INT64_MAX;
    for (int i = askings_of(query, asks); i-- > 0;)
        room = MIN(room, asks[i].counter->capacity / asks[i].unit);
    return room;
}

int64_t room_at(const struct count_query *query, int64_t time)
{
    struct asking asks[RESOURCE_TYPES];
    int64_t room = INT64_MAX;
    for (int i = askings_of(query, asks); i-- > 0;)
        room = MIN(room, slots_at(&asks[i], time));
    return room;
}

static inline int64_t first_lacking_any(const struct asking *asks, int count, int64_t start,
                                        int64_t end)
{
    while (count-- > 0)
        end = first_lacking_of(&asks[count], start, end);
    return end;
}

static inline int64_t first_enough_all(const struct asking *asks, int count, int64_t start,
                                       int64_t end)
{
    if (count == 1)
        return first_enough_of(asks, start, end);
    for (int i = 0, agreeing = 0; agreeing < count && start < end; i = (i + 1) % count) {
        int64_t enough = first_enough_of(&asks[i], start, end);
        agreeing = enough == start ? agreeing + 1 : 1;
        start = enough;
    }
    return MIN(start, end);
}

int64_t room_first_lacking(const struct count_query *query, int64_t start, int64_t end)
{
    struct asking asks[RESOURCE_TYPES];
    return first_lacking_any(asks, askings_of(query, asks), start, end);
}

int64_t room_first_enough(const struct count_query *query, int64_t start, int64_t end)
{
    struct asking asks[RESOURCE_TYPES];
    return first_enough_all(asks, askings_of(query, asks), start, end);
}

int64_t room_first_start(const struct count_query *query, int64_t start, int64_t length,
                         int64_t latest)
{
    struct asking asks[RESOURCE_TYPES];
    int count = askings_of(query, asks);
    for (bool crowded = false; start <= latest; crowded = true) {
        int64_t end = instant_after(start, length);
        /* A lack near the end rules out every start before it, so in a crowd look there first. */
        int64_t tail = crowded && end != NEVER ? end - length / TAIL_SHARE : end;
        int64_t lacking = first_lacking_any(asks, count, tail, end);
        if (lacking == end) {
            lacking = first_lacking_any(asks, count, start, tail);
            if (lacking == tail)
                return start;
        }
        start = first_enough_all(asks, count, lacking, latest + 1);
    }
    return NEVER;
}

static struct shortage shortage_at(const struct count_query *query, int64_t time)
{
    struct asking asks[RESOURCE_TYPES];
    struct shortage worst = {.at = time};
    for (int i = 0, count = askings_of(query, asks); i < count; i++) {
        const struct asking *ask = &asks[i];
        if (count > 1 && first_lacking_of(ask, time, time + 1) > time)
            continue;
        int64_t slots = units_for(short_by(ask, time), ask->unit);
        if (slots > worst.short_by)
            worst = (struct shortage){time, slots, ask->resource};
    }
    return worst;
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
        *shortage = shortage_at(query, lacking);
    return false;
}
