/* Loans: preemptible leases, on whatever is neither leased nor down. They are in a calendar of
 * their own, so nothing that decides on firm promises knows of them. */
#ifndef EARMARK_ADMIT_REPAIR_LOANS_H
#define EARMARK_ADMIT_REPAIR_LOANS_H

#include "ledger/ledger.h"

/* The slots that a loan on these terms could have on each node, starting now: all that there are
 * or, if it is fewer, its count. It takes the nodes that nobody has booked before those that are
 * reserved, and the highest numbers first, since firm leases take the lowest. The caller unrefs
 * them. */
GArray *loans_find(const struct pool *pool, const struct terms *loan);

/* Gives the terms those slots, and IDs on them. */
void loans_settle(struct ledger *ledger, const struct pool *pool, struct terms *loan,
                  const GArray *slots);

/* For a loan whose end has changed: it has its nodes until then. */
void loans_keep_place(struct ledger *ledger, const struct pool *pool, struct terms *loan);

/* Leaves in the set only the nodes of which firm promises now have as much as of one of `like`. */
void loans_keep_as_full(const struct pool *pool, GArray *nodes, const GArray *like);

/* The set of the nodes on which a slot of this shape, from `start` on, would end one of the `kept`
 * oldest loans. The caller unrefs it. */
GArray *loans_in_the_way(const struct pool *pool, struct shape slot, int64_t start, guint kept);

/* Ends the loans whose place is needed now, newest first and no more than need be. `since` is a
 * mark before the changes that may have needed it. Their ids are added to `ended`, unless that is
 * NULL. */
void loans_take_back(struct ledger *ledger, struct pool *pool, size_t since,
                     const struct cause *cause, GPtrArray *ended);

#endif
