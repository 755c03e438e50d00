#include "admit/offers/limited.h"

#include "admit/booking_limits.h"
#include "admit/offers/trial.h"
#include "base/duration.h"
#include "base/instant.h"

enum {
    MOST_RETRIES = 256,
    MOST_CREDITS = 48, /* of the holder's other promises, that a start is tried at */
};

static bool binds(const struct call *call, const struct booking *booking)
{
    return (booking->asks_only || !call->force) && booking_is_limited(call, booking);
}

struct retry {
    int count;
    int64_t at; /* the next start that is worth trying */
};

/* `retry` may be NULL. */
static bool is_permitted(const struct call *call, struct booking booking, struct retry *retry)
{
    size_t mark = ledger_mark(call->ledger);
    struct violation violation;
    bool valid = booking_draft_quietly(call, &booking);
    bool permitted = valid && booking_keeps_limits(call, &booking, &violation);
    if (!permitted && retry)
        retry->at =
            valid ? booking_retry_at(call, &booking, &violation, retry->count++ < MOST_CREDITS)
                  : NEVER;
    if (valid && booking_part(&booking, 0)->replanned)
        ledger_undo_to(call->ledger, mark);
    booking_clear(&booking);
    return permitted;
}

typedef struct booking variation(const struct booking *booking, int64_t value);

/* The last value in (fits, most] that is permitted, or else `fits`. */
static int64_t bisect(const struct call *call, const struct booking *booking, variation *vary,
                      int64_t fits, int64_t most)
{
    for (int64_t next = most; fits < most; next = most - (most - fits) / 2) {
        if (is_permitted(call, vary(booking, next), NULL))
            fits = next;
        else
            most = next - 1;
    }
    return fits;
}

int64_t permitted_size(const struct call *call, const struct booking *booking, int64_t at_most)
{
    return binds(call, booking) ? bisect(call, booking, booking_sized, 0, at_most) : at_most;
}

int64_t permitted_end(const struct call *call, const struct booking *booking, int64_t start,
                      int64_t at_most)
{
    int64_t most = MIN(at_most, instant_horizon(call->moment.now));
    if (!binds(call, booking))
        return at_most;
    /* Short ones are tried first, since they cost less to judge. */
    int64_t fits = start;
    for (int64_t reach = DAY; fits < most; reach *= 8) {
        int64_t until = MIN(most, start + reach);
        fits = bisect(call, booking, booking_ending, fits, until);
        if (fits < until)
            return fits;
    }
    return at_most == NEVER && is_permitted(call, booking_ending(booking, NEVER), NULL) ? NEVER
                                                                                        : fits;
}

int64_t permitted_start(const struct call *call, const struct booking *booking, int64_t from)
{
    int64_t horizon = instant_horizon(call->moment.now);
    int64_t refused = from - 1;
    struct retry retry = {0};
    if (!binds(call, booking))
        return from;
    while (!is_permitted(call, booking_starting(call, booking, from), &retry)) {
        if (retry.at > horizon || retry.count > MOST_RETRIES)
            return NEVER;
        refused = from;
        from = MAX(retry.at, from + 1);
    }
    /* Partly inside its holder's other promises, it may do a little sooner. */
    for (int64_t next = from - 1; refused + 1 < from; next = refused + (from - refused) / 2) {
        if (is_permitted(call, booking_starting(call, booking, next), NULL))
            from = next;
        else
            refused = next;
    }
    return from;
}
