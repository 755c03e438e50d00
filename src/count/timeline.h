/* A timeline is a step function of time that starts at 0, such as "nodes in demand".
 *
 * It is a B+tree of the instants where the value changes. A branch keeps, for each child, what
 * the child's changes add up to and the highest and lowest that they reach on the way:
 *
 *     branch   [first 10, sum +3, high +5, low +3]   [first 40, sum -3, high +1, low -3]
 *     leaves    (10,+4) (20,+1) (30,-2)               (40,+1) (50,-4)
 *
 * A search can so step over every subtree that stays within a band, and each function below takes
 * O(log n). No change is 0 and no node is empty. Intervals are half-open and may end at NEVER.
 */
#ifndef EARMARK_COUNT_TIMELINE_H
#define EARMARK_COUNT_TIMELINE_H

#include <glib.h>

#include "base/bounds.h"

/* All zeroes is an empty timeline. */
struct timeline {
    struct timeline_node *root;
};

/* A stretch of time, from an instant that the caller knows, with one value. */
struct run {
    int64_t value;
    int64_t end;
};

/* Frees the timeline's memory and leaves it empty. */
void timeline_clear(struct timeline *timeline);

/* Adds `amount` during [start, end). */
void timeline_add(struct timeline *timeline, int64_t start, int64_t end, int64_t amount);

/* Many additions, gathered to be made at once. For an empty timeline that takes linear time. */
GArray *timeline_batch_new(void);
void timeline_batch_add(GArray *batch, int64_t start, int64_t end, int64_t amount);

/* Frees the batch. */
void timeline_add_batch(struct timeline *timeline, GArray *batch);

int64_t timeline_at(const struct timeline *timeline, int64_t time);

/* The highest value during [start, end), which must not be empty. */
int64_t timeline_peak(const struct timeline *timeline, int64_t start, int64_t end);

/* Sees the timeline clamped to [floor, ceiling]. Returns its value at `start`, and the first
 * instant with another value, or `end` if that comes sooner. */
struct run timeline_run(const struct timeline *timeline, int64_t start, int64_t end, int64_t floor,
                        int64_t ceiling);

/* The first instant of [start, end) whose value is above `level`, or `end`. */
int64_t timeline_first_above(const struct timeline *timeline, int64_t start, int64_t end,
                             int64_t level);

/* The first instant of [start, end) whose value is at most `level`, or `end`. */
int64_t timeline_first_at_most(const struct timeline *timeline, int64_t start, int64_t end,
                               int64_t level);

/* `length` seconds in which the value is at most `level`, and when they may start. */
struct stretch {
    int64_t earliest, latest, length, level;
};

/* The start of the first such stretch, or NEVER. It takes O(log n) for each that is too short, and
 * adds their number to `*too_short`. */
int64_t timeline_first_stretch(const struct timeline *timeline, struct stretch wanted,
                               int64_t *too_short);

#endif
