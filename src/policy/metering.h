/* From what a holder held to what was used and what stood idle. */
#ifndef EARMARK_POLICY_METERING_H
#define EARMARK_POLICY_METERING_H

#include "base/ranges.h"

/* Its leases are sums of fractions of cores, which only take up room. Those whose they are have
 * them metered already. */
#define FRACTIONS_PROJECT "kubernetes.fractions"

/* Cores that one promise held. They are negative where they correct another interval of it. */
struct usage_interval {
    struct range run;
    int64_t serial;
    bool leased;
};

typedef void interval_visitor(const struct usage_interval *interval, void *context);

/* Visits each of one holder's leases' intervals as it is, and then, as intervals of its
 * reservations, what the leases left idle. Leases use the oldest reservation first. */
void meter_holder(const GArray *intervals, interval_visitor *visit, void *context);

#endif
