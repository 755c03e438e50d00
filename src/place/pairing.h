/* Packing one holder's leases into its reservations before a search. Private to src/place.
 *
 * A pair is an item that stands for a run of leases and a run of reservations, which follow it to
 * its node. One sweep makes them, so that the search need not find the fit by chance:
 *
 *     reservations  [------r------)          pair   [---------------------)
 *     leases          [-a-) [------b------)
 *
 * From `handovers_from` on, a reservation is handed over to another pair wherever it would lie idle
 * beside a lease of its holder that has none. The holder then has max(leased, reserved) pairs at
 * every instant, which makes counting exact. It weakens the reservation, and so is only for a time
 * from which nothing is pinned or of parts.
 */
#ifndef EARMARK_PLACE_PAIRING_H
#define EARMARK_PLACE_PAIRING_H

#include "place/node_schedule.h"

/* `members` indexes items that are in no schedule: whole nodes, of one holder. Each gets a leader.
 */
void pairs_form(struct schedules *schedules, GArray *members, int64_t handovers_from);

#endif
