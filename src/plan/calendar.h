/* A calendar holds the unfinished promises of one pool, and keeps their sums up to date:
 *
 *     demand(t) = down(t) + the sum over holders of max(leased(t), reserved(t))
 *     in_use(t) = down(t) + leased(t)
 *
 * It records whatever it is told; room.h and check.h decide what fits. The sums are true from
 * `now` on. Putting back a promise's old terms exactly undoes a change.
 */
#ifndef EARMARK_PLAN_CALENDAR_H
#define EARMARK_PLAN_CALENDAR_H

#include "plan/agenda.h"
#include "plan/holder.h"

struct calendar {
    int64_t capacity;    /* the owner may set it at any time */
    bool until_released; /* the owner may set it, after removing the overdue leases */
    int64_t now;
    struct timeline demand, in_use, down;
    struct agenda agenda;
    GHashTable *ids;      /* a set of the promises' ids */
    GHashTable *projects; /* a set of the holders' projects */
};

/* The new calendar's `now` is 0. */
struct calendar *calendar_create(int64_t capacity);

/* NULL is allowed. */
void calendar_destroy(struct calendar *calendar);

/* Each gives NULL if there is none. */
const struct promise *calendar_find(const struct calendar *calendar, const char *project,
                                    const char *name);
const struct holder *calendar_holder(const struct calendar *calendar, const char *project);

/* The promises that hold nodes at some instant of [start, end). The caller unrefs the array. */
GPtrArray *calendar_during(const struct calendar *calendar, int64_t start, int64_t end);

/* The project's leases that hold nodes at an instant of [start, end) when its reservations don't
 * cover them all: those that a new reservation would go to. The caller unrefs the array. */
GPtrArray *calendar_uncovered_leases(const struct calendar *calendar, const char *project,
                                     int64_t start, int64_t end);

/* When a promise on these terms would let go of its nodes. A lease that stays until released
 * holds them at least through the current second. */
int64_t calendar_held_until(const struct calendar *calendar, const struct terms *terms);

/* Adds a promise whose id is not in use. */
const struct promise *calendar_add(struct calendar *calendar, const char *project, const char *name,
                                   const struct terms *terms);

void calendar_change(struct calendar *calendar, const struct promise *promise,
                     const struct terms *terms);

/* Frees the promise. */
void calendar_remove(struct calendar *calendar, const struct promise *promise);

typedef void calendar_expiry(const struct promise *promise, void *context);

/* Sets the clock, forwards or back. Each promise that has ended by then is shown to `on_expiry`,
 * if that is not NULL, in order of end, and removed. Going back does not restore them. */
void calendar_set_now(struct calendar *calendar, int64_t now, calendar_expiry *on_expiry,
                      void *context);

/* The state of the pool from an instant until `end`, when it next differs. */
struct calendar_step {
    int64_t end;
    int64_t leased;
    int64_t reserved; /* and not in use by the holder */
    int64_t down;
    int64_t free; /* negative when oversubscribed */
};

struct calendar_step calendar_step_at(const struct calendar *calendar, int64_t time);

#endif
