#include "admit/offers/trial.h"

#include "base/instant.h"

struct booking booking_sized(const struct booking *booking, int64_t count)
{
    struct booking sized = *booking;
    sized.request.size.unit =
        size_unit_for(&sized.request.size, &booking_part(booking, 0)->draft.terms);
    sized.request.size.count = count;
    return sized;
}

struct booking booking_ending(const struct booking *booking, int64_t end)
{
    struct booking ending = *booking;
    ending.request.times.end = GIVEN(end);
    ending.request.times.duration = (struct number){0};
    return ending;
}

int64_t booking_length(const struct call *call, const struct booking *booking)
{
    const struct terms *terms = &booking_part(booking, 0)->draft.terms;
    if (booking->request.times.duration.given)
        return booking->request.times.duration.value;
    return length_between(MAX(terms->start, call->moment.now), terms->end);
}

struct booking booking_starting(const struct call *call, const struct booking *booking,
                                int64_t start)
{
    struct booking starting =
        booking_ending(booking, instant_after(start, booking_length(call, booking)));
    starting.request.times.start = GIVEN(start);
    return starting;
}

void offers_begin(const struct booking *booking)
{
    FOR_EACH (const struct booking_part, part, booking->parts)
        part_suppose_overdue_stay(part);
}

void offers_end(const struct booking *booking)
{
    FOR_EACH (const struct booking_part, part, booking->parts)
        calendar_suppose_overdue_go(part->pool->calendar);
}
