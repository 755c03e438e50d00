/* The operations' handlers, by the file that has them. */
#ifndef EARMARK_API_HANDLERS_H
#define EARMARK_API_HANDLERS_H

#include "api/call.h"
#include "api/operations.h"

/* booking.c */
handler run_lease, run_reserve, run_outage, run_update, run_release;

/* contract.c */
handler run_contract;

/* check.c, fit.c */
handler run_check, run_fit;

/* outlook.c */
handler run_forecast, run_conflicts;

/* nodes.c, gantt.c */
handler run_nodes, run_gantt;

/* records.c */
handler run_show, run_list, run_log;

/* pools.c */
handler run_pool_add, run_pool_set, run_pool_list, run_pool_remove;

/* site.c */
handler run_project_set, run_project_list, run_clock, run_clock_reset;

/* approval.c */
handler run_approve, run_reject;

/* policies.c, config_export.c, config_apply.c */
handler run_policy_set, run_policy_list, run_policy_remove, run_config_export, run_config_apply;

/* usage.c, usage_add.c, report.c */
handler run_usage, run_usage_add, run_report, run_shares;

/* verify.c */
handler run_verify;

/* sync.c, import.c, atomic.c, catalogue.c */
handler run_sync, run_import, run_atomic, run_operations;

/* The name that was given, which may be NULL, if it is free; or else one that starts with `stem`.
 */
bool choose_name(struct call *call, const struct pool *pool, const char *project, const char *given,
                 const char *stem, struct short_text *name);

/* Admits and records a new promise of this kind. */
bool book(struct call *call, const struct args *args, enum kind kind, json_t *reply);

/* Returns when the pool's promises first need more than `nodes`, or NEVER, and sets the conflict.
 */
int64_t pool_outgrows(const struct pool *pool, int64_t nodes, json_t *reply);

/* Changes the pool. Where it loses nodes, that is admitted like any change, and the offer for a
 * pool given by count is the smallest size that it can have. */
bool pool_change(struct call *call, struct pool *pool, const struct pool_row *row, json_t *reply);

/* Ends or cancels the promise, and returns what is left of it. */
struct promise_row release(struct call *call, struct promise_ref part);

enum sync_effect {
    SYNC_UNCHANGED,
    SYNC_ADDED,
    SYNC_CHANGED,
};

/* Records that the named lease runs now, overdue or not, whatever that breaks. */
bool record_running_lease(struct call *call, struct pool *pool, const struct args *lease,
                          enum sync_effect *effect);

/* server_tokens.c */
handler run_token_add, run_token_list, run_token_revoke, run_whoami;

/* server_feed.c */
handler run_feed;

#endif
