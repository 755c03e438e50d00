/* One pool as it is now, and the checks of it. Private to src/verify. */
#ifndef EARMARK_VERIFY_AUDIT_H
#define EARMARK_VERIFY_AUDIT_H

#include "verify/history.h"
#include "verify/holdings.h"

struct stored_promise {
    struct promise_row row;
    guint holder;  /* a number for its name */
    GArray *holds; /* those that are not over, cut to start no earlier than now */
};

struct pool_audit {
    struct findings *findings;
    const struct history *history;
    const struct pool_row *pool;
    struct shape node;
    int64_t now;
    GPtrArray *entries; /* the unfinished promises, oldest first */
    GArray *conflicts;  /* the engine's, as struct conflict */
    GArray *troubles;   /* runs of time in which the rows show that something can't be kept */
};

static inline struct subject audit_subject(const struct pool_audit *audit)
{
    return (struct subject){audit->pool->name, NULL};
}

static inline struct short_text audit_when(const struct pool_audit *audit, int64_t time)
{
    return findings_when(audit->findings, time);
}

static inline enum use use_of(const struct terms *terms)
{
    if (terms->kind == KIND_OUTAGE)
        return terms_details(terms)->where.on ? USE_DOWN_BY_NAME : USE_DOWN;
    return terms->kind == KIND_LEASE ? USE_LEASED : USE_RESERVED;
}

/* findings.c */

/* The nodes [first, stop). */
struct short_text nodes_short_text(const struct pool_audit *audit, int64_t first, int64_t stop);

/* The ids of the loads that are in force at that instant. The caller frees it. */
char *ids_at(const GArray *loads, int64_t instant);

/* counts.c: the pool's use over time is the engine's, and so are its shortages. */
void check_counts(struct pool_audit *audit, const struct calendar *calendar);

/* The set of the nodes that outages name throughout [start, end). */
struct downtime {
    int64_t start, end;
    GArray *nodes;
};

/* stuck.c: adds, as negative loads, the slots that can't leave nodes that are down. The downtimes
 * are apart and in order. */
void take_off_stuck(const struct pool_audit *audit, const GArray *downtimes, GArray *loads);

/* troubles.c */

/* Notes that something can't be kept in [start, end). Returns whether the engine reports a conflict
 * throughout that time or, without `throughout`, at any instant of it. */
bool trouble_is_known(struct pool_audit *audit, int64_t start, int64_t end, bool throughout);

/* Once all are noted: the engine reports no other conflict, and the log accounts for them. */
void check_troubles(struct pool_audit *audit);

/* nodes.c: each promise has its nodes, within its pin, and no node holds too much. */
void check_nodes(struct pool_audit *audit);

/* cores.c: each promise of parts has its cores, and no core is held twice. */
void check_cores(struct pool_audit *audit);

/* series.c: the occurrences, or a contract's windows, are those of the rule. */
void check_series(const struct pool_audit *audit, const struct promise_row *row);

/* contracts.c: each plan keeps to its terms, and the children hold just that. */
void check_contracts(const struct pool_audit *audit);

/* sharing.c: what waits holds nothing, and the loans fit beside what is firm. `others` are those,
 * as struct stored_promise without holds. */
void check_queue_and_loans(const struct pool_audit *audit, const GPtrArray *others);

#endif
