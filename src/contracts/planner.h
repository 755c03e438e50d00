/* Planning contracts against a calendar, which is left alone. A planner keeps its own load, so each
 * thing that it does builds on the last. It counts each resource; finding nodes is the caller's.
 *
 * One window of a contract may move until it starts, unless the contract is fixed, a lease is
 * booked in that window, or it lies where the pool is oversubscribed.
 */
#ifndef EARMARK_CONTRACTS_PLANNER_H
#define EARMARK_CONTRACTS_PLANNER_H

#include "contracts/job.h"
#include "count/calendar.h"

struct planner;

/* `except`, which may be NULL, is a contract that is not to be moved. The headroom is in nodes.
 * `parts` says that it will be told of parts of nodes, whether or not the calendar has any. */
struct planner *planner_create(const struct calendar *calendar, int64_t headroom,
                               const struct promise *except, bool parts);
void planner_destroy(struct planner *planner);

/* Takes as free only the cores of as many such slots as the nodes have room for, each on its own.
 * That may refuse what fits. Call it before anything else. */
void planner_pack(struct planner *planner, struct shape slot);

/* Supposes that so much more of a resource, or less, is taken during [start, end). */
void planner_suppose(struct planner *planner, enum resource resource, int64_t start, int64_t end,
                     int64_t amount);

/* Supposes that what is free during [start, end) is taken, but for so many cores. */
void planner_confine(struct planner *planner, int64_t start, int64_t end, int64_t cores);

/* Keeps the contract where it is. Call it before anything is planned. */
void planner_hold(struct planner *planner, const struct promise *contract);

struct delay {
    const struct promise *contract;
    int64_t window; /* its arrival */
    int64_t until;  /* before its deadline */
};

/* If that window of the contract moves, it starts no sooner. Call it before anything is planned. */
void planner_delay(struct planner *planner, struct delay delay);

/* The cores that are free at that instant. */
int64_t planner_free_at(struct planner *planner, int64_t time);

/* One window of a contract that is not in the calendar. */
struct assignment {
    const struct details *contract;
    int64_t arrival, deadline;
};

/* Appends the window's waves to `plan`, moving other contracts if it must. */
bool planner_assign(struct planner *planner, const struct assignment *assignment, GArray *plan);

/* Appends the waves of the plan that exceeds the limit by least, and returns where it first does:
 * an instant, with the cores of the slots that are short and the stage that needs them. */
struct wave planner_overbook(struct planner *planner, const struct assignment *assignment,
                             GArray *plan);

/* The earliest deadline, up to `latest`, that could be met without moving anything; or NEVER. */
int64_t planner_earliest_deadline(struct planner *planner, const struct assignment *assignment,
                                  int64_t latest);

/* Moves contracts so that what is taken during [start, end) is within the limit. */
bool planner_relieve(struct planner *planner, int64_t start, int64_t end);

/* Moves every contract that may move out of [start, end). */
bool planner_vacate(struct planner *planner, int64_t start, int64_t end);

/* Moves those that it can of the contracts that lie where [start, end) is over the limit, newest
 * first, until it no longer is. Given `only`, it is that contract that must leave the interval. */
void planner_rescue(struct planner *planner, int64_t start, int64_t end,
                    const struct promise *only);

struct replan {
    const struct promise *contract;
    GArray *plan; /* the whole of it, in no order */
};

/* The contracts that have moved, as struct replan. The caller unrefs the array. */
GArray *planner_moves(const struct planner *planner);

#endif
