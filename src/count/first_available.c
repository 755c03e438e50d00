#include "count/first_available.h"

int64_t arrivals_full_at(const struct count_query *query, int64_t from)
{
    for (;;) {
        int64_t lacking = room_first_lacking(query, from, query->end);
        if (lacking == query->end)
            return from;
        from = room_first_enough(query, lacking, query->end);
    }
}

int64_t arrivals_held(const struct terms *terms, int64_t time)
{
    int64_t held = 0;
    FOR_EACH (const struct span, span, terms_details(terms)->when.arrivals)
        held += span->start <= time ? span->count : 0;
    return held;
}

/* Takes arrivals as ranges [time, time + 1), and keeps the earliest `terms->count` of them. */
static GArray *spans_of(GArray *arrivals, const struct terms *terms)
{
    GArray *spans = spans_new();
    int64_t left = terms->count;
    ranges_tidy(arrivals);
    FOR_EACH (struct range, range, arrivals) {
        for (int64_t time = range->first; time < range->stop && left > 0; time++) {
            struct span span = {time, terms->end, MIN(range->each, left), 0};
            g_array_append_val(spans, span);
            left -= span.count;
        }
    }
    return spans;
}

static void arrive(GArray *arrivals, int64_t time, int64_t count)
{
    g_array_append_vals(arrivals, &(struct range){time, time + 1, count}, 1);
}

GArray *arrivals_adjust(const struct calendar *calendar, const struct terms *old,
                        const struct terms *terms, int64_t full_at)
{
    g_autoptr(GArray) arrivals = ranges_new();
    int64_t earliest = MAX(terms->start, calendar->now);
    int64_t given = 0;
    FOR_EACH (const struct span, span, old ? terms_details(old)->when.arrivals : NULL) {
        if (span->start < terms->end) {
            arrive(arrivals, MAX(span->start, earliest), span->count);
            given += span->count;
        }
    }
    arrive(arrivals, full_at, MAX(0, terms->count - given));
    return spans_of(arrivals, terms);
}

GArray *arrivals_bring_forward(const struct calendar *calendar, const struct terms *terms,
                               int64_t time, int64_t count)
{
    g_autoptr(GArray) arrivals = ranges_new();
    arrive(arrivals, time, count);
    FOR_EACH (const struct span, span, terms_details(terms)->when.arrivals) {
        int64_t sooner = span->start > time ? MIN(count, span->count) : 0;
        count -= sooner;
        arrive(arrivals, MAX(span->start, calendar->now), span->count - sooner);
    }
    return spans_of(arrivals, terms);
}

/* How much more of the resource it could have at `time`, and until when that stays so. */
static struct run unclaimed_at(const struct calendar *calendar, enum resource resource,
                               const struct promise *promise, const GPtrArray *waiting,
                               int64_t time)
{
    const struct counter *counter = &calendar->counters[resource];
    struct run demand = timeline_run(&counter->demand, time, NEVER, INT64_MIN, INT64_MAX);
    int64_t unclaimed = counter->capacity - demand.value;
    int64_t until = demand.end;
    for (guint i = 0; i < waiting->len; i++) {
        const struct promise *waiter = waiting->pdata[i];
        const struct terms *terms = &waiter->terms;
        if (terms->serial < promise->terms.serial || calendar_awaits_on_pin(calendar, terms))
            continue;
        int64_t awaited = 0;
        until = terms->start > time ? MIN(until, terms->start) : until;
        FOR_EACH (const struct span, span, terms_details(terms)->when.arrivals) {
            until = span->start > time ? MIN(until, span->start) : until;
            if (terms->start <= time && time < span->start)
                awaited += span->count * shape_amount(calendar_slot(calendar, terms), resource);
        }
        unclaimed += awaited;
        /* A junior's leases keep what they have beyond what it holds. */
        if (waiter != promise && awaited > 0) {
            struct run spare =
                timeline_run(&waiter->holder->spare[resource], time, until, -awaited, 0);
            unclaimed += spare.value;
            until = spare.end;
        }
    }
    return (struct run){MAX(0, unclaimed), until};
}

/* The most slots that it could have at `time`, and until when that stays so. */
static struct run available_at(const struct calendar *calendar, const struct promise *promise,
                               const GPtrArray *waiting, int64_t time)
{
    struct shape slot = calendar_slot(calendar, &promise->terms);
    struct run more = {INT64_MAX, NEVER};
    FOR_EACH_RESOURCE (resource) {
        if (!calendar_limits(calendar, slot, resource))
            continue;
        struct run unclaimed = unclaimed_at(calendar, resource, promise, waiting, time);
        more.value = MIN(more.value, unclaimed.value / shape_amount(slot, resource));
        more.end = MIN(more.end, unclaimed.end);
    }
    return (struct run){arrivals_held(&promise->terms, time) + more.value, more.end};
}

GArray *arrivals_possible(const struct calendar *calendar, const struct promise *promise)
{
    const struct terms *terms = &promise->terms;
    g_autoptr(GPtrArray) waiting = calendar_group(calendar, GROUP_FIRST_AVAILABLE);
    GArray *levels = spans_new();
    for (int64_t time = MAX(terms->start, calendar->now); time < terms_full_at(terms);) {
        struct run available = available_at(calendar, promise, waiting, time);
        struct span level = {time, terms->end, MIN(available.value, terms->count), 0};
        /* It must be able to keep a slot, so an earlier level is no higher than this one. */
        while (levels->len > 0 &&
               g_array_index(levels, struct span, levels->len - 1).count >= level.count) {
            level.start = g_array_index(levels, struct span, levels->len - 1).start;
            g_array_set_size(levels, levels->len - 1);
        }
        g_array_append_val(levels, level);
        time = available.end;
    }
    return levels;
}

GArray *arrivals_chances(const struct calendar *calendar, const struct terms *terms, guint most)
{
    GArray *times = g_array_new(FALSE, FALSE, sizeof(int64_t));
    for (int64_t time = MAX(terms->start, calendar->now);
         time < terms_full_at(terms) && times->len < most;
         time = calendar_next_end(calendar, time, terms->end))
        g_array_append_val(times, time);
    return times;
}

GArray *arrivals_awaited_pins(const struct calendar *calendar)
{
    GArray *pins = g_array_new(FALSE, FALSE, sizeof(struct allocation));
    g_autoptr(GPtrArray) waiting = calendar_group(calendar, GROUP_FIRST_AVAILABLE);
    for (guint i = 0; i < waiting->len; i++) {
        const struct promise *promise = waiting->pdata[i];
        const struct terms *terms = &promise->terms;
        struct allocation pin = {promise,
                                 {MAX(terms->start, calendar->now), terms_full_at(terms), {0}}};
        if (pin.piece.start >= pin.piece.end || !calendar_awaits_on_pin(calendar, terms))
            continue;
        FOR_EACH (const struct range, nodes, terms->details->where.on) {
            pin.piece.nodes = *nodes;
            g_array_append_val(pins, pin);
        }
    }
    return pins;
}
