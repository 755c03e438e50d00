/* A time index finds promises by time: those in force during an interval, and the next to end.
 *
 * It is a treap, linked through the promises themselves and ordered by (held_until, serial). Each
 * promise notes the first start beneath it, so a search visits little besides what it finds. Its
 * `next_start` is no later than any start beneath it from `asked_from` on. Priorities are hashed
 * from serials: the shape depends on the contents alone.
 */
#ifndef EARMARK_COUNT_TIME_INDEX_H
#define EARMARK_COUNT_TIME_INDEX_H

#include <glib.h>

#include "model/promise.h"

/* All zeroes is an empty time index. It owns no memory. */
struct time_index {
    struct promise *root;
    int64_t asked_from; /* the last `start` of time_index_changing() */
};

/* A promise's times, timing and serial must not change between these two. Both take O(log n). */
void time_index_add(struct time_index *time_index, struct promise *promise);
void time_index_remove(struct time_index *time_index, const struct promise *promise);

/* The promise that is held until the earliest time, or NULL. */
struct promise *time_index_first(const struct time_index *time_index);

/* Appends the promises held at some instant of [start, end), by the time they are held until. */
void time_index_during(const struct time_index *time_index, int64_t start, int64_t end,
                       GPtrArray *found);

/* The same, without those that hold their slots from before `start` until `end` or later. It is
 * quick while each `start` is no earlier than the last, and otherwise looks at all that had
 * started. */
void time_index_changing(struct time_index *time_index, int64_t start, int64_t end,
                         GPtrArray *found);

/* Appends the promises held until `time` or less, in the same order. */
void time_index_ending_by(const struct time_index *time_index, int64_t time, GPtrArray *found);

#endif
