/* A board is a pool's witness as it would be after a change: the calendar's placements, with some
 * replaced. The calendar itself is left alone. Private to src/plan. */
#ifndef EARMARK_PLACE_WITNESS_H
#define EARMARK_PLACE_WITNESS_H

#include "count/calendar.h"
#include "model/placement.h"
#include "place/node_use.h"

struct holding {
    const struct promise *promise;
    struct piece piece;
};

/* Slots that still need a place. */
struct want {
    const struct promise *promise;
    int64_t start, end, slots;
};

struct board {
    const struct calendar *calendar;
    const struct promise *subject;  /* a promise that is not in the calendar, or NULL */
    const struct promise *replaced; /* one in the calendar that is not on the board, or NULL */
    GHashTable *placements;         /* by promise, those that differ from the calendar's */
    GArray *wants;
};

void board_init(struct board *board, const struct calendar *calendar);
void board_copy(struct board *copy, const struct board *board);
void board_clear(struct board *board);

/* The promise's placement on this board, to be changed in place. */
GArray *board_edit(struct board *board, const struct promise *promise);

/* The pieces in force at some instant of [start, end), in an order that depends only on the
 * calendar's contents. A lease's last as long as it holds its nodes. The caller unrefs the array.
 */
GArray *board_holdings(const struct board *board, int64_t start, int64_t end);

/* The same, of one promise, appended to `holdings`. */
void board_holdings_of(const struct board *board, const struct promise *promise, int64_t start,
                       int64_t end, GArray *holdings);

/* Takes those of the holding's slots off the board. With `wanted`, they must be placed again. */
void board_lift(struct board *board, const struct holding *holding, const GArray *nodes,
                bool wanted);

void board_want(struct board *board, const struct promise *promise, int64_t start, int64_t end,
                int64_t slots);

/* The nodes that the promise is limited to, or NULL. Some may not be in the pool. */
const GArray *promise_pin(const struct promise *promise);

/* Whether it promises only a count, so that its nodes may be exchanged at any instant. */
bool promise_fluid(const struct promise *promise);

/* Whether the piece may be moved to make room for another. */
bool holding_movable(const struct holding *holding, int64_t now);

/* Whether it is a running reservation that could still move under a lease of its own holder. */
bool holding_yields(const struct holding *holding, int64_t now);

struct claim board_claim(const struct board *board, const struct promise *promise, int64_t start,
                         int64_t end, int64_t slots);

#endif
