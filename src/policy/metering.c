#include "policy/metering.h"

#include "base/sorted.h"

struct usage_edge {
    int64_t time, cores;
    const struct usage_interval *interval;
};

struct in_force {
    int64_t serial, cores;
};

static void apply(GArray *reservations, const struct usage_edge *event)
{
    int64_t serial = event->interval->serial;
    guint index = FIRST_FROM(struct in_force, serial, reservations, serial);
    if (index == reservations->len ||
        g_array_index(reservations, struct in_force, index).serial != serial)
        g_array_insert_vals(reservations, index, &(struct in_force){serial, 0}, 1);
    struct in_force *reservation = &g_array_index(reservations, struct in_force, index);
    reservation->cores += event->cores;
    if (reservation->cores == 0)
        g_array_remove_index(reservations, index);
}

static void visit_idle(const GArray *reservations, struct range idle, interval_visitor *visit,
                       void *context)
{
    for (guint i = reservations->len; i-- > 0 && idle.each > 0;) {
        struct in_force newest = g_array_index(reservations, struct in_force, i);
        struct usage_interval part = {
            {idle.first, idle.stop, MIN(idle.each, newest.cores)}, newest.serial, false};
        visit(&part, context);
        idle.each -= part.run.each;
    }
}

void meter_holder(const GArray *intervals, interval_visitor *visit, void *context)
{
    bool reserves = false;
    FOR_EACH (const struct usage_interval, interval, intervals) {
        reserves |= !interval->leased;
        if (interval->leased)
            visit(interval, context);
    }
    g_autoptr(GArray) events = g_array_new(FALSE, FALSE, sizeof(struct usage_edge));
    FOR_EACH (const struct usage_interval, interval, reserves ? intervals : NULL) {
        struct usage_edge ends[] = {{interval->run.first, interval->run.each, interval},
                                    {interval->run.stop, -interval->run.each, interval}};
        g_array_append_vals(events, ends, 2);
    }
    g_array_sort(events, sorted_by_first_member);
    g_autoptr(GArray) reservations = g_array_new(FALSE, FALSE, sizeof(struct in_force));
    struct range idle = {0};
    FOR_EACH (const struct usage_edge, event, events) {
        idle.stop = event->time;
        if (idle.first < idle.stop)
            visit_idle(reservations, idle, visit, context);
        idle.first = event->time;
        idle.each += event->interval->leased ? -event->cores : event->cores;
        if (!event->interval->leased)
            apply(reservations, event);
    }
}
