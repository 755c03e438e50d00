/* Followed pools: those whose promises a scheduler enforces, and whose leases are its jobs. */
#ifndef EARMARK_API_FOLLOWERS_FOLLOWED_H
#define EARMARK_API_FOLLOWERS_FOLLOWED_H

#include "admit/facts.h"
#include "api/call.h"
#include "api/operations.h"
#include "base/text.h"

enum {
    CLAIM_SECONDS = 60,    /* for which a follower's claim keeps others off its cluster */
    SILENCE_SECONDS = 300, /* after which what it last said no longer counts */
};

handler run_follower_claim, run_follower_plan, run_follower_report, run_follower_pool,
    run_follower_users, run_follower_move, run_pool_split;

/* The items of `marks`, `partitions` and `projects`. */
extern const struct field mark_fields[], partition_fields[], account_fields[];

/* When the follower of a loaded pool last saw its cluster, or 0. */
int64_t followed_seen_at(const struct call *call, struct pool *pool);

/* Sets a followed pool's `cluster`, `follower` and `scheduler`. */
void put_followed(json_t *object, const struct call *call, struct pool *pool);

/* Whether it is a reservation, contract or outage that the scheduler is to keep. */
bool followed_is_enforceable(const struct pool *pool, const struct promise_row *promise);

/* The promises that hold its slots: a contract's children, or else itself. The caller unrefs them.
 */
GPtrArray *followed_holders(struct promise_ref part);

/* It differs whenever what there is to enforce does, so that an older mark doesn't count. */
struct short_text followed_version(struct promise_ref part);

/* What its follower last said of this version of the promise, or NULL. The caller owns it. */
json_t *followed_mark(struct promise_ref part);

/* Sets `enforced`, `enforcement` and `core_ids_unverified`, where they apply. */
void put_enforcement(json_t *object, const struct call *call, const struct promise_row *promise);

/* Fails if a user would change what only records a fact of the scheduler's. */
bool followed_allows_change(struct call *call, struct promise_ref part);

/* Gives the terms the cores in a text such as "n1:0-3,8 n2:0-7", unless that is NULL. */
bool followed_set_core_ids(struct call *call, const struct pool *pool, const char *text,
                           struct terms *terms);

#endif
