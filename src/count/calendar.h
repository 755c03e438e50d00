/* A calendar holds the unfinished promises of one pool, and keeps their sums up to date. For each
 * resource:
 *
 *     demand(t) = down(t) + waiting(t) + the sum over holders of max(leased(t), reserved(t))
 *     in_use(t) = down(t) + leased(t)
 *
 * `waiting` is what first-available reservations don't have yet, held or leased. It keeps newcomers
 * out, but is owed to nobody. One that is pinned to only some nodes has no part in it. A node that
 * is down counts once, however many outages name it and whatever is stuck on it (stuck.h).
 *
 * While all promises are of whole nodes, the cores tell everything. So memory and GPUs are counted
 * only once a pool has had a part of a node, or been asked about one.
 *
 * It records whatever it is told; room.h and check.h decide what fits. The sums are true from
 * `now` on. Putting back a promise's old terms exactly undoes a change.
 */
#ifndef EARMARK_COUNT_CALENDAR_H
#define EARMARK_COUNT_CALENDAR_H

#include "base/budget.h"
#include "count/holder.h"
#include "count/occupancy.h"
#include "count/unbound.h"

/* The few promises that need more than counting are also kept in sets. */
enum promise_group {
    GROUP_NAMED_OUTAGES,
    GROUP_PLACEMENT_BROKEN,
    GROUP_PARTIAL,
    GROUP_FIRST_AVAILABLE,
    GROUP_SERIES,
    GROUP_CONTRACTS,
    GROUP_EARLY,    /* those that move up when room is freed */
    GROUP_UNSTEADY, /* reservations that may change nodes within a span, unasked */
    GROUP_OVERDUE,
    GROUP_LEFT_SHORT, /* by an outage, at any time */
    GROUPS,
};

/* The sums of one resource. */
struct counter {
    bool in_force; /* otherwise its timelines are empty */
    int64_t capacity;
    struct timeline demand, in_use, down, waiting;
    GArray *demand_batch, *in_use_batch; /* what is still to be added while it loads, or NULL */
};

struct calendar {
    int64_t capacity; /* in cores */
    struct shape node;
    GArray *nodes; /* the set of their numbers */
    bool named;
    bool until_released;   /* the owner may set it, after removing the overdue leases */
    int64_t overdue_grace; /* how long from now an overdue lease is taken to stay */
    GHashTable *staying;   /* the set of the serials of those that are taken never to go, or NULL */
    int64_t now;
    struct counter counters[RESOURCE_TYPES];
    bool counts_all; /* that its nodes have */
    struct time_index time_index;
    struct occupancy *occupancy;
    struct unbound unbound;
    GArray *down_nodes; /* the set of those that any outage names, or NULL */
    GHashTable *stuck;  /* by promise that is exposed to those: the curve that the sums leave out */
    GHashTable *ids;    /* a set of the promises' ids */
    GHashTable *holders; /* a set of the holders' names */
    GHashTable *groups[GROUPS];
    GHashTable *accounts;        /* a set of promises for each; NULL until it is first asked for */
    GArray *serials;             /* int64_t, in order; likewise */
    int64_t placed, constrained; /* how many promises have a placement, or terms_constrained() */
    struct budget *budget; /* the owner may set it, and all work on the calendar is charged to it */
};

/* The new calendar's `now` is 0, and its nodes have one core each. */
struct calendar *calendar_create(int64_t nodes);

/* An empty calendar of the same nodes, at the same time. */
struct calendar *calendar_create_like(const struct calendar *model);

/* NULL is allowed. */
void calendar_destroy(struct calendar *calendar);

/* `named` is the set of the nodes' numbers, or NULL if there is only a count of them. With another
 * shape, everything is counted anew. */
void calendar_set_nodes(struct calendar *calendar, int64_t count, struct shape shape,
                        GArray *named);

/* From now on it counts memory and GPUs too. That changes no answer, so any reader may ask for it.
 */
void calendar_count_all(const struct calendar *calendar);

/* Adding many promises is quicker between these two, but the sums are not up to date meanwhile. */
void calendar_begin_loading(struct calendar *calendar);
void calendar_finish_loading(struct calendar *calendar);

static inline bool calendar_is_loading(const struct calendar *calendar)
{
    return calendar->counters[RESOURCE_CORES].demand_batch != NULL;
}

/* Each gives NULL if there is none. */
const struct promise *calendar_find(const struct calendar *calendar, const char *project,
                                    const char *name);
const struct promise *calendar_find_id(const struct calendar *calendar, const char *id);
const struct holder *calendar_holder(const struct calendar *calendar, const char *name);

/* The promise that users know it as: for a child its contract, and otherwise itself. */
const struct promise *calendar_principal(const struct calendar *calendar,
                                         const struct promise *promise);

/* How many of the promises have a lower serial. */
int64_t calendar_count_older(struct calendar *calendar, int64_t serial);

/* The caller unrefs each of the arrays below. */

/* The promises that hold slots at some instant of [start, end). */
GPtrArray *calendar_during(const struct calendar *calendar, int64_t start, int64_t end);

/* Every promise, even a series with nothing left this side of the horizon. */
GPtrArray *calendar_all(const struct calendar *calendar);

/* What a promise on these terms holds from now on, as struct span: the one, a series' occurrences,
 * or a first-available reservation's slots as they arrive. No two have the same start. */
GArray *calendar_spans(const struct calendar *calendar, const struct terms *terms);

/* The group's promises, oldest first. */
GPtrArray *calendar_group(const struct calendar *calendar, enum promise_group group);

/* The promises that a project answers for (see terms_account()), in no order. */
GPtrArray *calendar_account(struct calendar *calendar, const char *project);

/* The project's leases that hold nodes at an instant of [start, end) when its reservations don't
 * cover them all: those that a new reservation would go to. */
GPtrArray *calendar_uncovered_leases(const struct calendar *calendar, const char *project,
                                     int64_t start, int64_t end);

static inline bool calendar_has(const struct calendar *calendar, enum promise_group group)
{
    return g_hash_table_size(calendar->groups[group]) > 0;
}

/* What each slot of a promise on these terms takes. */
static inline struct shape calendar_slot(const struct calendar *calendar, const struct terms *terms)
{
    return terms_partial(terms) ? terms->details->slot : calendar->node;
}

/* Whether the resource can tell more about such a slot than its cores do, or is the cores. */
static inline bool calendar_limits(const struct calendar *calendar, struct shape slot,
                                   enum resource resource)
{
    return resource == RESOURCE_CORES ||
           (calendar->counters[resource].in_force && shape_amount(slot, resource) > 0 &&
            (calendar_has(calendar, GROUP_PARTIAL) || !shape_equal(slot, calendar->node)));
}

/* Whether what a first-available reservation waits for is kept from others on its pin, and so not
 * across the pool. */
static inline bool calendar_awaits_on_pin(const struct calendar *calendar,
                                          const struct terms *terms)
{
    const GArray *on = terms_details(terms)->where.on;
    return on && ranges_total(on) < ranges_total(calendar->nodes);
}

/* When a promise on these terms would let go of its nodes. A lease that stays until released, and
 * is overdue, holds them for the grace from now. */
int64_t calendar_held_until(const struct calendar *calendar, const struct terms *terms);

void calendar_set_overdue_grace(struct calendar *calendar, int64_t grace);

/* From the first call until the second, overdue leases are taken never to end; but for the promise
 * `spared` and the leases of the holder `spared_holder`, which may each be NULL. */
void calendar_suppose_overdue_stay(struct calendar *calendar, const struct promise *spared,
                                   const struct holder *spared_holder);
void calendar_suppose_overdue_go(struct calendar *calendar);

/* Adds a promise whose id is not in use. */
const struct promise *calendar_add(struct calendar *calendar, const char *project, const char *name,
                                   const struct terms *terms);

/* The holder must stay the same. */
void calendar_change(struct calendar *calendar, const struct promise *promise,
                     const struct terms *terms);

/* Frees the promise. */
void calendar_remove(struct calendar *calendar, const struct promise *promise);

typedef void calendar_expiry(const struct promise *promise, void *context);

/* Sets the clock, forwards or back. Each promise that has ended by then is shown to `on_expiry`,
 * if that is not NULL, in order of end, and removed. Going back does not restore them. */
void calendar_set_now(struct calendar *calendar, int64_t now, calendar_expiry *on_expiry,
                      void *context);

/* The first instant of [start, end) at which more of the resource than `level` is owed, or `end`.
 */
int64_t counter_first_owing(const struct counter *counter, int64_t start, int64_t end,
                            int64_t level);

/* The same, of any resource: more than goes with `level` cores. */
int64_t calendar_first_owing(const struct calendar *calendar, int64_t start, int64_t end,
                             int64_t level);

/* The first stretch that starts in [start, end) in which more is owed than there is, and the most
 * that it is by. If there is none, that is 0. */
struct range counter_next_excess(const struct counter *counter, int64_t start, int64_t end);

/* The first instant after `start` at which something that is in force in [start, end) ends, or
 * NEVER. */
int64_t calendar_next_end(const struct calendar *calendar, int64_t start, int64_t end);

/* Demand, less what is only waited for. */
int64_t counter_owed_at(const struct counter *counter, int64_t time);

/* So much of one resource. */
struct amount {
    enum resource resource;
    int64_t value;
};

/* Whichever is more nodes' worth, and the first of equals. */
struct amount calendar_greater(const struct calendar *calendar, struct amount a, struct amount b);

/* The most that is owed at that instant beyond what so many nodes have. It may be negative. */
struct amount calendar_excess_at(const struct calendar *calendar, int64_t time, int64_t nodes);

/* The state of the pool from an instant until `end`, when it next differs. */
struct calendar_step {
    int64_t end;
    int64_t leased;
    int64_t reserved; /* and not in use by the holder */
    int64_t down;
    int64_t free; /* negative when oversubscribed */
};

/* Counts in units of so much of a resource. A unit that is partly taken is not free. It knows
 * nothing of nodes; availability.h tells what could be booked. */
struct calendar_step counter_step_at(const struct counter *counter, int64_t time, int64_t unit);

/* How many units of `unit` it takes to hold `amount`, which is not negative. */
static inline int64_t units_for(int64_t amount, int64_t unit)
{
    return (amount + unit - 1) / unit;
}

#endif
