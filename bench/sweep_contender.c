/* The baseline: a plain list of bookings, sorted into events and swept for every question. It
 * follows the same per-project rule as earmark, so their answers must agree. */
#include <glib.h>

#include "contender.h"
#include "workload.h"

struct sweep {
    int64_t capacity;
    GPtrArray *bookings;
};

struct event {
    int64_t time;
    int64_t nodes;
    const struct booking *booking;
};

struct tally {
    int64_t held[PROJECTS][2]; /* reserved, leased */
    int64_t demand;
};

static void *create(int64_t nodes)
{
    return g_memdup2(&(struct sweep){nodes, g_ptr_array_new()}, sizeof(struct sweep));
}

static void destroy(void *calendar)
{
    g_ptr_array_unref(((struct sweep *)calendar)->bookings);
    g_free(calendar);
}

static void load(void *calendar, struct booking *booking)
{
    g_ptr_array_add(((struct sweep *)calendar)->bookings, booking);
}

static void release(void *calendar, struct booking *booking)
{
    g_ptr_array_remove_fast(((struct sweep *)calendar)->bookings, booking);
}

static int by_time(const void *first, const void *second)
{
    const struct event *a = first;
    const struct event *b = second;
    return (a->time > b->time) - (a->time < b->time);
}

static void tally_add(struct tally *tally, const struct booking *booking, int64_t nodes)
{
    int64_t *held = tally->held[booking->project_number];
    tally->demand -= MAX(held[0], held[1]);
    held[booking->is_lease] += nodes;
    tally->demand += MAX(held[0], held[1]);
}

static int64_t earliest_start(void *calendar, const struct booking *wanted)
{
    const struct sweep *sweep = calendar;
    g_autoptr(GArray) events = g_array_new(FALSE, FALSE, sizeof(struct event));
    for (guint i = 0; i < sweep->bookings->len; i++) {
        const struct booking *booking = sweep->bookings->pdata[i];
        struct event ends[] = {{booking->start, booking->nodes, booking},
                               {booking->end, -booking->nodes, booking}};
        g_array_append_vals(events, ends, 2);
    }
    g_array_sort(events, by_time);

    struct tally tally = {0};
    int64_t start = wanted->start;
    tally_add(&tally, wanted, wanted->nodes);
    for (guint i = 0; i + 1 < events->len; i++) {
        const struct event *event = &g_array_index(events, struct event, i);
        if (event->time >= start + wanted->end - wanted->start)
            break;
        tally_add(&tally, event->booking, event->nodes);
        if (event[1].time > event->time && tally.demand > sweep->capacity)
            start = MAX(start, event[1].time);
    }
    return start;
}

static bool feasible(void *calendar, const struct booking *booking)
{
    return earliest_start(calendar, booking) == booking->start;
}

static bool admit(void *calendar, struct booking *booking)
{
    bool fits = feasible(calendar, booking);
    if (fits)
        load(calendar, booking);
    return fits;
}

const struct contender sweep_contender = {
    "sort and sweep", create, destroy, load, admit, release, earliest_start, feasible,
};
