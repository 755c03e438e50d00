#include "api/booking/trial.h"

#include "api/booking/decision.h"
#include "api/booking/limits.h"
#include "api/render/reply.h"
#include "base/instant.h"

struct booking booking_sized(const struct booking *booking, int64_t count)
{
    struct booking sized = *booking;
    *size_field(&sized.args, &booking_part(booking, 0)->draft.terms) =
        (struct number){true, count, NULL};
    return sized;
}

struct booking booking_ending(const struct booking *booking, int64_t end)
{
    struct booking ending = *booking;
    ending.args.end = (struct number){true, end, NULL};
    ending.args.duration = (struct number){0};
    return ending;
}

int64_t booking_length(const struct call *call, const struct booking *booking)
{
    const struct terms *terms = &booking_part(booking, 0)->draft.terms;
    if (booking->args.duration.given)
        return booking->args.duration.value;
    return length_between(MAX(terms->start, call->moment.now), terms->end);
}

struct booking booking_starting(const struct call *call, const struct booking *booking,
                                int64_t start)
{
    struct booking starting =
        booking_ending(booking, instant_after(start, booking_length(call, booking)));
    starting.args.start = (struct number){true, start, NULL};
    return starting;
}

bool booking_propose_quietly(const struct call *call, struct booking *booking)
{
    struct failure ignored = {0};
    struct call quiet = *call;
    quiet.failure = &ignored;
    g_autoptr(json_t) unused = json_object();
    booking->parts = booking_parts_new();
    return booking_propose(&quiet, booking, unused);
}

bool booking_try(const struct call *call, struct booking *booking, enum effort effort)
{
    struct call deciding = *call;
    bool granted = booking_propose_quietly(call, booking) && booking_is_permitted(call, booking);
    bool replanned = false;
    FOR_EACH (struct booking_part, part, booking->parts) {
        granted = granted && (try_fit(&deciding, part, effort) ||
                              (!booking->asks_only && !part_is_enforced(part)));
        replanned |= part->replanned;
    }
    return granted && (!replanned || booking_is_permitted(call, booking));
}
