#include "api/booking/offers_limited.h"

#include "api/booking/limits.h"
#include "api/booking/trial.h"
#include "base/duration.h"
#include "base/instant.h"

enum {
    MOST_RETRIES = 256,
    MOST_CREDITS = 48, /* of the holder's other promises, that a start is tried at */
};

static bool binds(const struct call *call, const struct plea *plea)
{
    return (plea->asks_only || !call->force) && plea_is_limited(call, plea);
}

struct retry {
    int count;
    int64_t at; /* the next start that is worth trying */
};

/* `retry` may be NULL. */
static bool is_permitted(const struct call *call, struct plea plea, struct retry *retry)
{
    size_t mark = ledger_mark(call->ledger);
    struct breach breach;
    bool valid = plea_propose_quietly(call, &plea);
    bool permitted = valid && plea_keeps_limits(call, &plea, &breach);
    if (!permitted && retry)
        retry->at =
            valid ? plea_retry_at(call, &plea, &breach, retry->count++ < MOST_CREDITS) : NEVER;
    if (valid && plea_part(&plea, 0)->replanned)
        ledger_undo_to(call->ledger, mark);
    g_array_unref(plea.parts);
    return permitted;
}

typedef struct plea variation(const struct plea *plea, int64_t value);

/* The last value in (fits, most] that is permitted, or else `fits`. */
static int64_t bisect(const struct call *call, const struct plea *plea, variation *vary,
                      int64_t fits, int64_t most)
{
    for (int64_t next = most; fits < most; next = most - (most - fits) / 2) {
        if (is_permitted(call, vary(plea, next), NULL))
            fits = next;
        else
            most = next - 1;
    }
    return fits;
}

int64_t permitted_size(const struct call *call, const struct plea *plea, int64_t at_most)
{
    return binds(call, plea) ? bisect(call, plea, plea_sized, 0, at_most) : at_most;
}

int64_t permitted_end(const struct call *call, const struct plea *plea, int64_t start,
                      int64_t at_most)
{
    int64_t most = MIN(at_most, instant_horizon(call->moment.now));
    if (!binds(call, plea))
        return at_most;
    /* Short ones are tried first, since they cost less to judge. */
    int64_t fits = start;
    for (int64_t reach = DAY; fits < most; reach *= 8) {
        int64_t until = MIN(most, start + reach);
        fits = bisect(call, plea, plea_ending, fits, until);
        if (fits < until)
            return fits;
    }
    return at_most == NEVER && is_permitted(call, plea_ending(plea, NEVER), NULL) ? NEVER : fits;
}

int64_t permitted_start(const struct call *call, const struct plea *plea, int64_t from)
{
    int64_t horizon = instant_horizon(call->moment.now);
    int64_t refused = from - 1;
    struct retry retry = {0};
    if (!binds(call, plea))
        return from;
    while (!is_permitted(call, plea_starting(call, plea, from), &retry)) {
        if (retry.at > horizon || retry.count > MOST_RETRIES)
            return NEVER;
        refused = from;
        from = MAX(retry.at, from + 1);
    }
    /* Partly inside its holder's other promises, it may do a little sooner. */
    for (int64_t next = from - 1; refused + 1 < from; next = refused + (from - refused) / 2) {
        if (is_permitted(call, plea_starting(call, plea, next), NULL))
            from = next;
        else
            refused = next;
    }
    return from;
}
