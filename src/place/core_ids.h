/* Which cores and GPUs of its nodes a promise of parts has. They are bound as they arrive, lowest
 * free first, and a lease keeps its own. A reservation's always take in those of its leases, so
 * that a holder has no more of a node than the witness gives it. */
#ifndef EARMARK_PLACE_CORE_IDS_H
#define EARMARK_PLACE_CORE_IDS_H

#include "count/calendar.h"

struct binding {
    const struct promise *promise;
    GArray *ids[RESOURCE_TYPES]; /* as in struct details; NULL for those that stay */
};

/* The bindings that must change for the calendar's now, as struct binding. The caller makes them,
 * and unrefs the array. It looks only at the nodes where something has changed since it was last
 * called, and is NULL if there are none. The IDs that `loans` has, unless that is NULL, are taken
 * only if need be, and the newest loan's first. */
GArray *ids_bind(struct calendar *calendar, const struct calendar *loans);

#endif
