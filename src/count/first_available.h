/* First available: when the slots of such a reservation arrive, going by the count alone. */
#ifndef EARMARK_COUNT_FIRST_AVAILABLE_H
#define EARMARK_COUNT_FIRST_AVAILABLE_H

#include "count/room.h"

/* The first instant, from `from` on, from which the query is admitted up to its end; or that end.
 */
int64_t arrivals_full_at(const struct count_query *query, int64_t from);

/* The spans of a reservation on these terms that keeps what `old`, which may be NULL, has been
 * given, as far as it still needs it, and gets the rest at `full_at`. The caller unrefs the array.
 */
GArray *arrivals_adjust(const struct calendar *calendar, const struct terms *old,
                        const struct terms *terms, int64_t full_at);

/* How many slots in all the reservation could have from each instant before it is full to its end,
 * as spans by start. It is junior to all that was promised before it. */
GArray *arrivals_possible(const struct calendar *calendar, const struct promise *promise);

/* Its spans, with `count` of the slots that come next after `time` coming then. */
GArray *arrivals_bring_forward(const struct calendar *calendar, const struct terms *terms,
                               int64_t time, int64_t count);

/* The first `most` instants at which it might gain a slot: its start, and then each at which
 * another promise ends before it is full. The caller unrefs the array of int64_t. */
GArray *arrivals_chances(const struct calendar *calendar, const struct terms *terms, guint most);

/* How many slots it has at `time`. */
int64_t arrivals_held(const struct terms *terms, int64_t time);

/* Where and when first-available reservations wait for nodes of their pins, which others are to
 * keep off, as struct allocation. The caller unrefs the array. */
GArray *arrivals_awaited_pins(const struct calendar *calendar);

#endif
