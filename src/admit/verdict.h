/* What came of a request. It is typed: api/render/verdict.c alone puts it into words. */
#ifndef EARMARK_ADMIT_VERDICT_H
#define EARMARK_ADMIT_VERDICT_H

#include "admit/call.h"
#include "admit/limits/limits.h"
#include "base/text.h"

enum refusal {
    REFUSAL_NONE,
    REFUSAL_SHORTAGE, /* see the obstacle */
    REFUSAL_LIMIT,    /* see the violation */
    REFUSAL_START_BEYOND_HORIZON,
    REFUSAL_END_BEYOND_HORIZON,
    REFUSAL_FOLLOWED,
    REFUSAL_NO_LENDING,
    REFUSAL_PARTITION,

    REFUSAL_DEADLINE_BEYOND_HORIZON,
    REFUSAL_GANG_TOO_LARGE,
    REFUSAL_NO_PLAN,
    REFUSAL_NO_PLAN_WITH_NODES,

    REFUSAL_OPEN_TO_NOBODY,
    REFUSAL_NOT_LISTED,
    REFUSAL_GUEST_OFF_NODES,

    REFUSAL_QOS_OF_RESERVATION,
    REFUSAL_QOS_OF_LEASE,
    REFUSAL_QOS_OF_POLICY,
    REFUSAL_QOS_UNTIED,

    REFUSAL_POOL_TOO_SMALL,
    REFUSAL_POOL_NEEDS_NODES,
    REFUSAL_POOL_IN_USE,
};

/* Why a promise has more than was asked for: its pool's scheduler could not hold just that. */
enum widening {
    WIDENED_NOT,
    WIDENED_FOR_GPUS, /* these three to whole nodes */
    WIDENED_FOR_CORES,
    WIDENED_FOR_MEMORY,
    WIDENED_TO_CORES, /* that hold its memory */
};

/* Promises as users know them: the first ids in order, and how many more there are. */
struct blockers {
    GPtrArray *ids;
    int64_t more;
};

/* Where a pool first falls short, and against whom. It outlasts changes of the calendar. */
struct shortfall {
    struct blockers with; /* its ids are NULL if nothing is short */
    GPtrArray *overdue;   /* ids */
    int64_t at;
    area short_by;
    struct shortage worst;   /* if it is shorter still at some later instant; else zeroes */
    const char *unit;        /* as unit_of() gives it, or "MiB", "core-hour" or "GPU-hour" */
    enum resource resource;  /* that is lacking most */
    struct number stage;     /* of a contract */
    const struct pool *pool; /* only if the promise is in several */
};

/* Each is the request with one thing changed, and would be granted. A number is NEVER, and a text
 * empty, where there is none. */
struct offers {
    int64_t size, end, start;
    int64_t length;         /* what a later start keeps */
    struct number deadline; /* it is given for a contract */
    struct promise_id reservation;
    char qos[MAX_NAME_BYTES + 1];
    int64_t skips;   /* so many occurrences, with skip_conflicts */
    int64_t full_at; /* with first_available */
    bool asap, waitlist, preemptible;
    /* Which of them would wait for approval: */
    struct {
        bool size, end, start, deadline, option, asap, waitlist;
    } waits;
};

extern const struct offers no_offers;

/* It starts as zeroes. A request can also fail without a refusal, as when it is invalid. */
struct verdict {
    struct pool *pool;

    /* Why it is refused, or what it is granted in spite of: */
    struct shortfall shortfall;
    enum refusal refusal;
    enum obstacle obstacle;
    enum obstacle obstacle_for_admin;
    bool headroom_only; /* an admin would be granted it */
    bool confined;      /* to its reservation */
    bool violated;
    struct violation violation;

    /* What a refusal's sentence tells of, where it does: */
    struct terms asked; /* its count is 0 if nothing was drafted */
    bool shows_asked;
    bool in_gpus;    /* the request's size, and so the offer's, is */
    bool could_skip; /* it is a series without skip_conflicts */
    enum widening widening;
    const char *project, *reservation, *promise;
    const char *qos, *required_qos;
    int64_t time;  /* the one that is too late, or can't be met */
    int64_t count; /* of the nodes that the pool was to have, or of the promises that it has */

    struct shape node; /* that the pool was to have, if that is another */

    struct short_text unusable; /* why no partition will do */

    struct offers offers;

    /* Of a grant: */
    GArray *recorded;          /* struct promise_ref, by pool */
    GPtrArray *already_leased; /* the ids of leases that a new reservation goes to, or NULL */
    GPtrArray *preempted;      /* the ids of the loans that it ended, or NULL */
    bool needs_approval;       /* for the one that is recorded. It is the caller's to undo. */
};

void verdict_clear(struct verdict *verdict);

typedef struct verdict verdict_t;
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(verdict_t, verdict_clear)

/* Fails the call, and is false. */
bool refuse(struct call *call, struct verdict *verdict, enum refusal refusal, struct pool *pool);

/* Names at most `most` of the promises, but not those in the set `left_out`, which may be NULL. The
 * caller unrefs the ids. */
struct blockers blockers_among(const struct calendar *calendar, const GPtrArray *promises,
                               GHashTable *left_out, guint most);

void shortfall_clear(struct shortfall *shortfall);

/* Sets it, counted in nodes. It names `with` or, given NULL, all that are in force; `left_out` is
 * as above. */
void shortfall_set(struct shortfall *shortfall, const struct calendar *calendar,
                   struct shortage shortage, const GPtrArray *with, GHashTable *left_out);

/* The same, leaving out one promise, or none. */
void shortfall_set_beside(struct shortfall *shortfall, const struct calendar *calendar,
                          struct shortage shortage, const GPtrArray *with,
                          const struct promise *left_out);

/* Counts it in nodes or, where that is no whole number, in its resource. */
void shortfall_set_amount(struct shortfall *shortfall, const struct calendar *calendar,
                          struct amount amount);

/* Turns a count of these terms' slots or nodes into their GPUs, if they have any. */
void shortfall_count_in_gpus(struct shortfall *shortfall, const struct calendar *calendar,
                             const struct terms *terms);

/* Sets it to the first conflict that the calendar has in [start, end), and returns whether there is
 * one. Given a promise, it is the first that involves that one, which is not named. */
bool shortfall_find(struct shortfall *shortfall, const struct calendar *calendar, int64_t start,
                    int64_t end, const struct promise *promise);

#endif
