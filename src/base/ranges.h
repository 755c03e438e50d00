/* An amount for each number from 0 up, such as slots on each node, kept as runs.
 *
 * It is a GArray of struct range: ascending, disjoint, with no amount of 0, and with equal
 * neighbours joined. Where every amount is 1, it is a set. Combining two takes linear time.
 */
#ifndef EARMARK_BASE_RANGES_H
#define EARMARK_BASE_RANGES_H

#include <glib.h>
#include <stdbool.h>
#include <stdint.h>

#include "base/collections.h"

struct range {
    int64_t first, stop; /* [first, stop) */
    int64_t each;
};

GArray *ranges_new(void);
GArray *ranges_of(int64_t first, int64_t stop, int64_t each);

/* Adds a run that lies beyond all the others. An empty one is passed over. */
void ranges_append(GArray *ranges, int64_t first, int64_t stop, int64_t each);

/* Turns runs in any order, which may overlap, into their sum. */
void ranges_tidy(GArray *runs);

/* From the first number to the last, with an amount of 0. It is empty if they are. */
struct range ranges_hull(const GArray *ranges);

int64_t ranges_total(const GArray *ranges);
int64_t ranges_at(const GArray *ranges, int64_t number);

/* The amount at `number`, and where it next changes. `*next` is a cursor that only advances. */
struct range ranges_next(const GArray *ranges, guint *next, int64_t number);

/* NULL is equal to nothing at all. */
bool ranges_equal(const GArray *ranges, const GArray *other);

/* Whether both have something at some number. Either may be NULL. */
bool ranges_meet(const GArray *ranges, const GArray *other);

/* A copy of the part in [first, stop). */
GArray *ranges_between(const GArray *ranges, int64_t first, int64_t stop);

/* Each of these changes its first argument. */
void ranges_add(GArray *ranges, const GArray *other);
void ranges_subtract(GArray *ranges, const GArray *other); /* down to 0 at the least */
void ranges_limit(GArray *ranges, const GArray *other);    /* to the smaller amount */
void ranges_raise(GArray *ranges, const GArray *other);    /* to the larger amount */
void ranges_keep(GArray *ranges, const GArray *where);     /* only where the other has any */
void ranges_drop(GArray *ranges, const GArray *where);     /* only where it has none */
void ranges_level(GArray *ranges, int64_t each);           /* every amount becomes `each` */

/* Adds what `from` has beyond `ranges`, lowest numbers first, until the total is `total`. */
void ranges_fill(GArray *ranges, const GArray *from, int64_t total);

/* A set as "0-23,25". The caller frees it. */
char *ranges_text(const GArray *set);

/* The reverse, for numbers up to `most`. NULL if the text is no such set. */
GArray *ranges_parse(const char *text, int64_t most);

#endif
