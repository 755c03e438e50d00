/* One request as it is carried out: who asks, when, and the steps that all decisions share. Each
 * function that can fail fills the call's failure. */
#ifndef EARMARK_ADMIT_CALL_H
#define EARMARK_ADMIT_CALL_H

#include "admit/repair/repair.h"
#include "admit/request.h"
#include "base/text.h"

/* Each has the rights of those before it. */
enum role {
    ROLE_MEMBER,       /* of the projects that list the user */
    ROLE_UNPRIVILEGED, /* a back end that acts for any project, under a member's limits */
    ROLE_ADMIN,
};

/* What one of YARN's routes adds to its request. */
struct yarn_context {
    const char *user, *submission; /* for the contract that it makes or updates, if any */
    int64_t deadline_after;        /* it lists only such finished ones */
};

struct call {
    struct ledger *ledger;
    struct moment moment;
    int64_t clock; /* the caller's time, which the moment's is ahead of if the last write was */
    enum role role;
    const char *groups; /* that a trusted proxy says the user is in, with commas between; or NULL */
    bool force;
    bool dry_run;     /* so a handler must write nothing to the store itself */
    bool terse;       /* a refusal needs no offers */
    bool unexplained; /* nor the names of those in its way */
    bool approved;    /* it is a request that waited for approval, and has it */
    int32_t revision; /* which that request had */
    bool for_member; /* it hands room on to what a member asked for, and so has a member's bounds */
    bool imported;   /* by an admin, so that its reservations are never reclaimed */
    bool provisional;      /* one of several settings, whose shares are added up after the last */
    bool real_clock;       /* so time will have passed before an offer is taken up */
    struct offers *offers; /* if it is set, it takes a copy of a refusal's */
    const struct yarn_context *yarn; /* NULL unless those routes ask */
    struct cause cause;
    const char *reason; /* for what it releases, or NULL */
    struct failure *failure;
};

/* Charges the request's budget, and fails once that is exceeded. The session says why. */
bool call_spend(struct call *call, int64_t work);

/* The pool, loaded. NULL on failure. */
struct pool *call_pool(struct call *call, const char *name);

/* That one pool or, given NULL, all of them, loaded. The caller unrefs the array. */
GPtrArray *call_pools(struct call *call, const char *name);

/* The unfinished parts of the promise `id`, narrowed by `pool`, as struct promise_ref. There may be
 * none. The caller unrefs the array. */
GArray *call_lookup(struct call *call, const struct id *id, const char *pool);

/* The same, but it fails if there are none. */
GArray *call_unfinished(struct call *call, const struct id *id, const char *pool);

/* membership.c: whether the caller's user is in a Unix group of this machine, or one that a proxy
 * named. */
bool call_is_in_group(const struct call *call, const char *group);

/* Whether the project lists the caller's user, admits a group of theirs, or admits everyone. False
 * too if the store fails. */
bool call_is_member(struct call *call, const char *project);

/* Fails unless the caller may change this promise of the project. */
bool call_may_change(struct call *call, const char *project, const struct terms *terms);

/* Fails unless the caller may act for the project, on promises of this kind. */
bool call_may_act(struct call *call, const char *project, enum kind kind);

/* The set of the projects that the caller's user is a member of. The caller unrefs it. */
GHashTable *call_projects(struct call *call);

/* How many of the pool's nodes are out of this caller's reach. */
int64_t call_headroom(const struct call *call, const struct pool *pool);

/* The time in the caller's zone, for a message. */
struct short_text call_when(const struct call *call, int64_t time);

/* The end that `end` or `duration` gives to something that starts at `start`. It is left alone if
 * neither is given. */
bool times_read_end(struct call *call, const struct time_request *times, int64_t start,
                    int64_t *end);

/* Gives the terms of a new promise their times. Without `endless`, it needs an end or duration. */
bool times_for_new(struct call *call, const struct time_request *times, bool endless,
                   struct terms *terms);

/* Applies the times that are given to an unfinished promise's terms. */
bool times_edit(struct call *call, const struct time_request *times, struct terms *terms);

#endif
