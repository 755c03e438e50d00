/* earmark, through its public header alone. */
#include <earmark.h>

#include "contender.h"

static struct earmark_promise promise_of(const struct booking *booking)
{
    return (struct earmark_promise){
        booking->project, booking->name, booking->is_lease ? EARMARK_LEASE : EARMARK_RESERVATION,
        booking->start,   booking->end,  booking->nodes};
}

static void *create(int64_t nodes)
{
    return earmark_calendar_create(nodes);
}

static void destroy(void *calendar)
{
    earmark_calendar_destroy(calendar);
}

static bool admit(void *calendar, struct booking *booking)
{
    struct earmark_promise promise = promise_of(booking);
    return earmark_calendar_admit(calendar, &promise, 0, NULL) == EARMARK_OK;
}

static void release(void *calendar, struct booking *booking)
{
    earmark_calendar_release(calendar, booking->project, booking->name);
}

static int64_t earliest_start(void *calendar, const struct booking *booking)
{
    struct earmark_promise promise = promise_of(booking);
    int64_t start = -1;
    promise.name = NULL;
    earmark_calendar_fit(calendar, &promise, EARMARK_FIND_START, 0, &start);
    return start;
}

static bool feasible(void *calendar, const struct booking *booking)
{
    struct earmark_promise promise = promise_of(booking);
    return earmark_calendar_check(calendar, &promise, 1, NULL) == EARMARK_OK;
}

const struct contender earmark_contender = {
    .name = "earmark",
    .create = create,
    .destroy = destroy,
    .admit = admit,
    .release = release,
    .earliest_start = earliest_start,
    .feasible = feasible,
};
