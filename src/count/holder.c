#include "count/holder.h"

/* max(leased, reserved) is leased + max(0, spare), so the effect depends on `spare` only between
 * 0 and the value that the change would bring to 0. Outside that band one run covers it all. */
struct run holder_effect(const struct holder *holder, enum resource resource, int64_t start,
                         int64_t end, int64_t leased, int64_t reserved)
{
    int64_t gain = reserved - leased;
    struct run spare = {0, end};
    if (holder)
        spare = timeline_run(&holder->spare[resource], start, end, MIN(0, -gain), MAX(0, -gain));
    return (struct run){leased + MAX(0, spare.value + gain) - MAX(0, spare.value), spare.end};
}

struct run holder_credit(const struct holder *holder, enum resource resource, int64_t start,
                         int64_t end, enum kind kind, int64_t amount)
{
    if (kind == KIND_OUTAGE)
        return (struct run){0, end};
    int64_t leased = kind == KIND_LEASE ? amount : 0;
    struct run effect = holder_effect(holder, resource, start, end, leased, amount - leased);
    return (struct run){amount - effect.value, effect.end};
}

int64_t holder_first_uncovered(const struct holder *holder, int64_t start, int64_t end)
{
    FOR_EACH_RESOURCE (resource)
        end = holder ? timeline_first_at_most(&holder->spare[resource], start, end, -1) : end;
    return end;
}

bool holder_has_lease_by(const struct holder *holder, int64_t time)
{
    FOR_EACH_KEY (const struct promise, lease, holder ? holder->lease_set : NULL)
        if (lease->terms.start <= time)
            return true;
    return false;
}
