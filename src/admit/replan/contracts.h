/* Contracts in the ledger: recording plans, and changing them to make room. As with the ledger's
 * other changes, the pool must be loaded. */
#ifndef EARMARK_ADMIT_REPLAN_CONTRACTS_H
#define EARMARK_ADMIT_REPLAN_CONTRACTS_H

#include "admit/limits/limits.h"
#include "count/check.h"

/* A contract that is to be planned, and recorded. */
struct contract_change {
    struct pool *pool;
    const char *project, *name;
    const struct promise *replaces; /* NULL for a new one */
    struct terms terms;             /* whose plan has only what is to stay as it is */
    int64_t from;                   /* the windows that end after this need a plan */
    int64_t skip_after;             /* one that starts after this is left out if it has none */
    int64_t headroom;
    bool regardless;    /* if there is no plan, it gets the one that is least over the limit */
    bool unlimited;     /* by policy */
    bool holds_limited; /* other contracts that have limits stay where they are */
    /* What came of it: */
    const struct promise *promise;
    struct span stuck;      /* the first window that has no plan */
    struct wave bottleneck; /* as planner_overbook() gives it, or starting at NEVER */
    bool lacks_nodes;       /* there were plans by count, but no nodes for them */
    bool moved_others;
    bool violated; /* there was a plan, but it broke this limit: */
    struct violation violation;
};

/* As place_needed(), but for any of the contract's stages. */
bool contract_needs_places(const struct contract_change *change);

/* Returns whether it is recorded. If not, nothing has changed. */
bool replan_contract(struct ledger *ledger, struct contract_change *change,
                     const struct cause *cause);

/* The same, but nothing changes. */
bool replan_would_grant(struct ledger *ledger, struct contract_change change,
                        const struct cause *cause);

/* The earliest deadline, up to `latest`, for which the count allows a plan with nothing moved; or
 * NEVER. */
int64_t replan_earliest_deadline(struct ledger *ledger, const struct contract_change *change,
                                 int64_t latest, const struct cause *cause);

/* Gives a contract terms whose plan is part of its present one, or the same. */
void replan_trim_contract(struct ledger *ledger, struct promise_ref part, const struct terms *terms,
                          const struct cause *cause);

/* moves.c */

/* Moves contracts so that the count has room for the drafts. Returns whether it moved any. */
bool replan_make_room(struct ledger *ledger, struct pool *pool, const struct draft *drafts,
                      size_t count, int64_t headroom, const struct cause *cause);

/* As that for a series, but for as many of its occurrences as it can. */
void replan_make_some_room(struct ledger *ledger, struct pool *pool, const struct draft *series,
                           int64_t headroom, const struct cause *cause);

/* Moves all that may move out of [start, end). Returns whether it moved any. */
bool replan_make_way(struct ledger *ledger, struct pool *pool, int64_t start, int64_t end,
                     int64_t headroom, const struct cause *cause);

/* Moves the contracts that are in a conflict out of it, where it can. */
void replan_out_of_conflicts(struct ledger *ledger, struct pool *pool, const struct cause *cause);

/* own_limit.c: each moves a project's own contracts, so that its limits have room for the new or
 * changed promise, or for the contract. It returns whether it moved any. */
bool replan_under_limits(struct ledger *ledger, struct pool *pool, const struct draft *draft,
                         int64_t headroom, const struct cause *cause);
bool replan_under_limits_for_contract(struct ledger *ledger, const struct contract_change *change,
                                      const struct cause *cause);

#endif
