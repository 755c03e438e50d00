/* A pool's witness is a place for each of its promises. This is one as it would be after a change:
 * the calendar's placements, with some replaced. The calendar itself is left alone. Private to
 * src/place. */
#ifndef EARMARK_PLACE_WITNESS_H
#define EARMARK_PLACE_WITNESS_H

#include "count/calendar.h"
#include "model/placement.h"
#include "place/node_use.h"

/* Slots that still need a place. */
struct unplaced {
    const struct promise *promise;
    int64_t start, end, slots;
};

struct witness {
    const struct calendar *calendar;
    const struct promise *subject;  /* a promise that is not in the calendar, or NULL */
    const struct promise *replaced; /* one in the calendar that is not on the witness, or NULL */
    GHashTable *placements;         /* by promise, those that differ from the calendar's */
    GArray *unplaced;
};

void witness_init(struct witness *witness, const struct calendar *calendar);
void witness_copy(struct witness *copy, const struct witness *witness);
void witness_clear(struct witness *witness);

/* The promise's placement on this witness, to be changed in place. */
GArray *witness_edit(struct witness *witness, const struct promise *promise);

/* The pieces in force at some instant of [start, end), in an order that depends only on the
 * calendar's contents. A lease's last as long as it holds its nodes. The caller unrefs the array.
 */
GArray *witness_allocations(const struct witness *witness, int64_t start, int64_t end);

/* The same, but only those that have one of the nodes of `where`. The cost follows what is on those
 * nodes, and not the pool. */
GArray *witness_allocations_on(const struct witness *witness, struct piece where);

/* The same again, but appended to `allocations` in no order. */
void witness_find(const struct witness *witness, struct piece where, GArray *allocations);

/* The same, of one promise, appended to `allocations`. */
void witness_allocations_of(const struct witness *witness, const struct promise *promise,
                            int64_t start, int64_t end, GArray *allocations);

/* Takes those of the allocation's slots off the witness. With `wanted`, they must be placed again.
 */
void witness_lift(struct witness *witness, const struct allocation *allocation, const GArray *nodes,
                  bool wanted);

void witness_add_unplaced(struct witness *witness, const struct promise *promise, int64_t start,
                          int64_t end, int64_t slots);

/* The nodes that the promise is limited to, or NULL. Some may not be in the pool. */
const GArray *promise_pin(const struct promise *promise);

/* The set of the pool's nodes that it may have. The caller unrefs it. */
GArray *promise_allowed_nodes(const struct calendar *calendar, const struct promise *promise);

/* Whether it promises only a count, so that its nodes may be exchanged at any instant. */
bool promise_flexible(const struct promise *promise);

/* Whether the piece may be moved to make room for another. */
bool allocation_movable(const struct allocation *allocation, int64_t now);

/* Whether it is a running reservation that could still move under a lease of its own holder. */
bool allocation_yields(const struct allocation *allocation, int64_t now);

struct node_use witness_use(const struct witness *witness, const struct promise *promise,
                            int64_t start, int64_t end, int64_t slots);

/* Leaves each promise there once, oldest first. */
void promises_drop_repeats(GPtrArray *promises);

#endif
