/* A holder is whose leases and reservations offset each other: it adds max(leased, reserved) to
 * a pool's demand. Every function takes NULL for a holder that has no promises. */
#ifndef EARMARK_COUNT_HOLDER_H
#define EARMARK_COUNT_HOLDER_H

#include <glib.h>

#include "count/timeline.h"
#include "model/promise.h"

struct holder {
    struct timeline spare[RESOURCE_TYPES]; /* reserved - leased, of those that are counted */
    int64_t promises, leases;
    GHashTable *lease_set; /* the calendar's; NULL until it has had one */
    /* If not 0, nobody has yet been told the nodes or plans of its promises from this serial on.
     * Whoever sets it clears it before the request ends. */
    int64_t unannounced_from;
    const char *account; /* the project that answers for it */
    char name[];         /* its key, as terms_holder() gives it; the account follows */
};

/* Such a promise may be moved even if it has started. */
static inline bool promise_unannounced(const struct promise *promise)
{
    int64_t from = promise->holder ? promise->holder->unannounced_from : 0;
    return from > 0 && promise->terms.serial >= from;
}

/* How the demand for a resource changes at `start` if the holder leases and reserves that much more
 * (or less), and until when, up to `end`, that stays so. */
struct run holder_effect(const struct holder *holder, enum resource resource, int64_t start,
                         int64_t end, int64_t leased, int64_t reserved);

/* How much of `amount` more of this kind the holder could add at `start` without raising demand,
 * and until when, up to `end`, that stays so. */
struct run holder_credit(const struct holder *holder, enum resource resource, int64_t start,
                         int64_t end, enum kind kind, int64_t amount);

/* The first instant of [start, end) at which it has leased more of something than it has reserved,
 * or `end`. */
int64_t holder_first_uncovered(const struct holder *holder, int64_t start, int64_t end);

/* Whether any of its leases has started by then. */
bool holder_has_lease_by(const struct holder *holder, int64_t time);

#endif
