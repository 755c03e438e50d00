/* Admission of one new or changed promise: is there room, so that it makes no instant worse?
 *
 * Wherever it raises demand, the new demand must fit in the capacity less the headroom. Wherever
 * it raises what is leased, leased + down must fit in the capacity. Both rules only bound the
 * size, so each instant has a "room": the most slots that the promise may have then.
 * They hold for each resource. Nothing here changes the calendar.
 */
#ifndef EARMARK_COUNT_ROOM_H
#define EARMARK_COUNT_ROOM_H

#include "count/calendar.h"

struct count_query {
    const struct calendar *calendar;
    const struct holder *holder;    /* NULL if the project has no promises */
    const struct promise *replaces; /* NULL for a new promise */
    enum kind kind;
    int64_t headroom; /* in nodes */
    struct shape slot;
    int64_t start; /* never before the calendar's now */
    int64_t end;
    int64_t count;
    const GArray *occurrences; /* of a series, in place of the times and count */
};

/* The first instant that fails, and how many slots over the broken limit it is. */
struct shortage {
    int64_t at;
    int64_t short_by;
    enum resource resource; /* that is lacking most */
};

/* Asks for `terms`, from now on, in place of `replaces`, which is of the same holder and kind.
 * The headroom is in nodes. */
struct count_query count_query_for(const struct calendar *calendar, const char *project,
                                   const struct terms *terms, const struct promise *replaces,
                                   int64_t headroom);

/* The query for one occurrence, which may by now be empty. */
struct count_query count_query_for_occurrence(const struct count_query *series,
                                              const struct span *occurrence);

/* Returns whether the query is admitted. If not, fills `shortage`, which may be NULL. */
bool room_admits(const struct count_query *query, struct shortage *shortage);

/* How many of the query's slots the empty pool could hold, going by its totals. */
int64_t room_in_empty_pool(const struct count_query *query);

/* The functions below ignore the query's own times, and its occurrences. */

int64_t room_at(const struct count_query *query, int64_t time);

/* The first instant of [start, end) with no room for the query's slots, or `end`. */
int64_t room_first_lacking(const struct count_query *query, int64_t start, int64_t end);

/* The first instant of [start, end) with room for the query's slots, or `end`. */
int64_t room_first_enough(const struct count_query *query, int64_t start, int64_t end);

/* The first start from `start` to `latest` with room for `length`, which may be NEVER; or NEVER. */
int64_t room_first_start(const struct count_query *query, int64_t start, int64_t length,
                         int64_t latest);

#endif
