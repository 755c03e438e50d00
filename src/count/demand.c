#include "count/demand.h"

#include "count/calendar.h"

/* One resource of a calendar. */
struct counting {
    const struct calendar *calendar;
    enum resource resource;
    struct counter *counter;
};

static int64_t slot_amount(struct counting counting, const struct terms *terms)
{
    return shape_amount(calendar_slot(counting.calendar, terms), counting.resource);
}

static void add_to(struct timeline *timeline, GArray *batch, struct range run)
{
    if (batch)
        timeline_batch_add(batch, run.first, run.stop, run.each);
    else
        timeline_add(timeline, run.first, run.stop, run.each);
}

static void add_demand(struct counting counting, int64_t start, int64_t end, int64_t amount)
{
    add_to(&counting.counter->demand, counting.counter->demand_batch,
           (struct range){start, end, amount});
}

static void add_in_use(struct counting counting, struct range run)
{
    add_to(&counting.counter->in_use, counting.counter->in_use_batch, run);
}

static void add_effect(struct counting counting, const struct holder *holder, int64_t start,
                       int64_t end, int64_t leased, int64_t reserved)
{
    for (int64_t time = start; time < end;) {
        struct run effect = holder_effect(holder, counting.resource, time, end, leased, reserved);
        add_demand(counting, time, effect.end, effect.value);
        time = effect.end;
    }
}

static void count_in_holder(struct counting counting, struct holder *holder, int64_t start,
                            int64_t end, int64_t leased, int64_t reserved)
{
    add_effect(counting, holder, start, end, leased, reserved);
    timeline_add(&holder->spare[counting.resource], start, end, reserved - leased);
}

static void count_down(struct counting counting, int64_t start, int64_t end, int64_t amount)
{
    add_demand(counting, start, end, amount);
    add_in_use(counting, (struct range){start, end, amount});
    timeline_add(&counting.counter->down, start, end, amount);
}

/* The other outages that name any of its nodes. */
static GPtrArray *outages_sharing_nodes(const struct calendar *calendar, const struct terms *terms)
{
    GPtrArray *sharing = g_ptr_array_new();
    FOR_EACH_KEY (struct promise, outage, calendar->groups[GROUP_NAMED_OUTAGES]) {
        const struct terms *other = &outage->terms;
        if (other->start >= terms->end || other->end <= terms->start)
            continue;
        g_autoptr(GArray) shared = g_array_copy(terms_details(other)->where.on);
        ranges_keep(shared, terms_details(terms)->where.on);
        if (shared->len > 0)
            g_ptr_array_add(sharing, outage);
    }
    return sharing;
}

/* One that names nodes counts, at each instant, for those that no other outage names. */
static void count_outage(struct counting counting, const struct promise *outage, int64_t each)
{
    const struct terms *terms = &outage->terms;
    GArray *on = terms_details(terms)->where.on;
    g_autoptr(GPtrArray) others =
        on ? outages_sharing_nodes(counting.calendar, terms) : g_ptr_array_new();
    for (int64_t time = terms->start; time < terms->end;) {
        struct span own = promise_count_at(outage, time, terms->end);
        g_autoptr(GArray) alone = on && own.count > 0 ? g_array_copy(on) : NULL;
        for (guint i = 0; alone && i < others->len; i++) {
            const struct promise *other = others->pdata[i];
            struct span theirs = promise_count_at(other, time, own.end);
            own.end = theirs.end;
            if (theirs.count > 0)
                ranges_drop(alone, other->terms.details->where.on);
        }
        count_down(counting, time, own.end, (alone ? ranges_total(alone) : own.count) * each);
        time = own.end;
    }
}

/* A first-available reservation doesn't wait for what its leases have beyond what it holds. This
 * takes that off the sums or, with a sign of -1, puts it back. */
static void offset_waiting(struct counting counting, const struct promise *reservation,
                           int64_t sign)
{
    const struct terms *terms = &reservation->terms;
    int64_t each = slot_amount(counting, terms);
    if (calendar_awaits_on_pin(counting.calendar, terms))
        return;
    int64_t awaited = terms->count * each;
    int64_t time = terms->start;
    FOR_EACH (const struct span, span, terms_details(terms)->when.arrivals) {
        while (time < span->start) {
            struct run spare = timeline_run(&reservation->holder->spare[counting.resource], time,
                                            span->start, -awaited, 0);
            add_demand(counting, time, spare.end, sign * spare.value);
            timeline_add(&counting.counter->waiting, time, spare.end, sign * spare.value);
            time = spare.end;
        }
        awaited -= span->count * each;
    }
}

/* The first-available reservation that the lease is in, or NULL. */
static const struct promise *waiting_host(const struct calendar *calendar,
                                          const struct promise *lease)
{
    if (!terms_by_name(&lease->terms))
        return NULL;
    FOR_EACH_KEY (const struct promise, host, calendar->groups[GROUP_FIRST_AVAILABLE])
        if (host->holder == lease->holder)
            return host;
    return NULL;
}

static void count_lease(struct counting counting, const struct promise *lease, struct range run)
{
    const struct promise *host = waiting_host(counting.calendar, lease);
    if (host)
        offset_waiting(counting, host, -1);
    count_in_holder(counting, lease->holder, run.first, run.stop, run.each, 0);
    add_in_use(counting, run);
    if (host)
        offset_waiting(counting, host, 1);
}

static void count_arrivals(struct counting counting, const struct promise *promise, int64_t each)
{
    const struct terms *terms = &promise->terms;
    if (each < 0)
        offset_waiting(counting, promise, -1);
    FOR_EACH (const struct span, span, terms_details(terms)->when.arrivals) {
        count_in_holder(counting, promise->holder, span->start, span->end, 0, span->count * each);
        if (calendar_awaits_on_pin(counting.calendar, terms))
            continue;
        add_demand(counting, terms->start, span->start, span->count * each);
        timeline_add(&counting.counter->waiting, terms->start, span->start, span->count * each);
    }
    if (each > 0)
        offset_waiting(counting, promise, 1);
}

/* They don't overlap, so none affects what another does to demand. */
static void count_occurrences(struct counting counting, const struct promise *promise, int64_t each)
{
    GArray *reserved = timeline_batch_new();
    FOR_EACH (const struct span, span, terms_details(&promise->terms)->when.occurrences) {
        add_effect(counting, promise->holder, span->start, span->end, 0, span->count * each);
        timeline_batch_add(reserved, span->start, span->end, span->count * each);
    }
    timeline_add_batch(&promise->holder->spare[counting.resource], reserved);
}

static void count_promise(struct counting counting, const struct promise *promise, int64_t sign)
{
    const struct terms *terms = &promise->terms;
    int64_t each = sign * slot_amount(counting, terms);
    int64_t amount = terms->count * each;
    if (each == 0)
        return;
    switch (terms->kind) {
    case KIND_RESERVATION:
        if (terms_intermittent(terms))
            count_occurrences(counting, promise, each);
        else if (terms_first_available(terms))
            count_arrivals(counting, promise, each);
        else
            count_in_holder(counting, promise->holder, terms->start, terms->end, 0, amount);
        break;
    case KIND_CONTRACT:
        break;
    case KIND_LEASE:
        count_lease(counting, promise, (struct range){terms->start, promise->held_until, amount});
        break;
    case KIND_OUTAGE:
        count_outage(counting, promise, each);
        break;
    }
}

void demand_count(struct calendar *calendar, const struct promise *promise, int64_t sign)
{
    FOR_EACH_RESOURCE (resource)
        if (calendar->counters[resource].in_force)
            count_promise((struct counting){calendar, resource, &calendar->counters[resource]},
                          promise, sign);
}

void demand_count_slots(struct calendar *calendar, const struct promise *promise,
                        const GArray *curve, int64_t sign)
{
    FOR_EACH_RESOURCE (resource) {
        struct counting counting = {calendar, resource, &calendar->counters[resource]};
        int64_t each =
            counting.counter->in_force ? sign * slot_amount(counting, &promise->terms) : 0;
        FOR_EACH (const struct range, run, each ? curve : NULL) {
            if (promise->terms.kind == KIND_LEASE)
                count_lease(counting, promise,
                            (struct range){run->first, run->stop, run->each * each});
            else
                count_in_holder(counting, promise->holder, run->first, run->stop, 0,
                                run->each * each);
        }
    }
}

int64_t counter_first_owing(const struct counter *counter, int64_t start, int64_t end,
                            int64_t level)
{
    while (start < end) {
        struct run waiting = timeline_run(&counter->waiting, start, end, 0, INT64_MAX);
        start = timeline_first_above(&counter->demand, start, waiting.end, level + waiting.value);
        if (start < waiting.end)
            break;
    }
    return MIN(start, end);
}

struct range counter_next_excess(const struct counter *counter, int64_t start, int64_t end)
{
    start = counter_first_owing(counter, start, end, counter->capacity);
    if (start == end)
        return (struct range){end, end, 0};
    struct run waiting = timeline_run(&counter->waiting, start, NEVER, 0, INT64_MAX);
    int64_t level = counter->capacity + waiting.value;
    int64_t stop = timeline_first_at_most(&counter->demand, start, waiting.end, level);
    return (struct range){start, stop, timeline_peak(&counter->demand, start, stop) - level};
}

int64_t calendar_first_owing(const struct calendar *calendar, int64_t start, int64_t end,
                             int64_t level)
{
    FOR_EACH_RESOURCE (resource)
        if (calendar_limits(calendar, calendar->node, resource))
            end = counter_first_owing(&calendar->counters[resource], start, end,
                                      shape_share(calendar->node, resource, level));
    return end;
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

int64_t counter_owed_at(const struct counter *counter, int64_t time)
{
    return timeline_at(&counter->demand, time) - timeline_at(&counter->waiting, time);
}

struct amount calendar_greater(const struct calendar *calendar, struct amount a, struct amount b)
{
    __extension__ typedef __int128 wide;
    return (wide)b.value * shape_amount(calendar->node, a.resource) >
                   (wide)a.value * shape_amount(calendar->node, b.resource)
               ? b
               : a;
}

static struct amount excess_of(const struct calendar *calendar, enum resource resource,
                               int64_t time, int64_t nodes)
{
    return (struct amount){resource, counter_owed_at(&calendar->counters[resource], time) -
                                         nodes * shape_amount(calendar->node, resource)};
}

struct amount calendar_excess_at(const struct calendar *calendar, int64_t time, int64_t nodes)
{
    struct amount most = excess_of(calendar, RESOURCE_CORES, time, nodes);
    for (enum resource resource = RESOURCE_MEMORY; resource < RESOURCE_TYPES; resource++)
        if (calendar_limits(calendar, calendar->node, resource))
            most = calendar_greater(calendar, most, excess_of(calendar, resource, time, nodes));
    return most;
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

struct calendar_step counter_step_at(const struct counter *counter, int64_t time, int64_t unit)
{
    struct run demand = units_run(&counter->demand, time, NEVER, unit);
    struct run in_use = units_run(&counter->in_use, time, demand.end, unit);
    struct run down = units_run(&counter->down, time, in_use.end, unit);
    return (struct calendar_step){
        .end = down.end,
        .leased = in_use.value - down.value,
        .reserved = demand.value - in_use.value,
        .down = down.value,
        .free = counter->capacity / unit - demand.value,
    };
}
