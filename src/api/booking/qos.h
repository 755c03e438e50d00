/* Tying reservations to a QoS, so that nothing runs in one without it. */
#ifndef EARMARK_API_BOOKING_QOS_H
#define EARMARK_API_BOOKING_QOS_H

#include "api/booking/proposal.h"

/* Gives the proposal this QoS, unless it is NULL. Refuses a lease whose reservation is tied to
 * another, and a reservation that its policy or its leases tie to another. */
bool qos_settle(struct call *call, const char *qos, struct booking_part *proposal, json_t *reply);

#endif
