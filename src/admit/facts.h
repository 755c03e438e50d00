/* Recording what another system says is so. It is drafted and placed as a request is, but never
 * refused. */
#ifndef EARMARK_ADMIT_FACTS_H
#define EARMARK_ADMIT_FACTS_H

#include "admit/call.h"

/* The outage that stands for the down nodes that no other outage accounts for. */
#define SYNC_OUTAGE "sync-down"

/* Ends the name of a running lease whose own name is a reservation's. */
#define LEASE_SUFFIX "~lease"

enum sync_effect {
    SYNC_UNCHANGED,
    SYNC_ADDED,
    SYNC_CHANGED,
};

/* Records that the named lease runs now, overdue or not, whatever that breaks. `user`, who runs it,
 * may be NULL. */
bool facts_record_lease(struct call *call, struct pool *pool, const struct change_request *lease,
                        const char *user, enum sync_effect *effect);

/* Ends the running leases whose ids are not in the set, and returns those for the caller to unref.
 * What that frees is the caller's to repair. */
GPtrArray *facts_end_others(struct call *call, struct pool *pool, GHashTable *running);

/* `down` is a count, or else -1 and a hostlist; `*told` is how many that is. Outages that people
 * recorded stay: one may be for work on nodes that still look fine. */
bool facts_record_down(struct call *call, struct pool *pool, struct number down, int64_t *told);

int64_t nodes_down(const struct pool *pool);

#endif
